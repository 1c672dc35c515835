/** A sink's `_set-aside/` moves when its path is mended, so the local store has a note of each that was used. */
import { randomUUID } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { HowdahError } from "../../base/errors.ts";
import { requireVersion } from "../../journal/format.ts";
import { namesIn, renameDurably, unlessMissing, writePrivateFile } from "./folder.ts";
import { shortHash } from "./settings.ts";

const VERSION = 1;

export interface KnownFolder {
  readonly sink: string;
  /** As `hdfs.path` would have it: with no scheme, it is on Hadoop's default file system. */
  readonly location: string;
}

export async function rememberFolder(storeFolder: string, folder: KnownFolder): Promise<void> {
  const text = JSON.stringify({ version: VERSION, ...folder });
  const path = join(storeFolder, "folders", `${shortHash(text)}.json`);
  if (await stat(path).catch(unlessMissing(undefined))) return;
  const unfinished = `${path}.${randomUUID()}`;
  await writePrivateFile(unfinished, [Buffer.from(`${text}\n`)]);
  await renameDurably(unfinished, path);
}

export async function folderNotesIn(storeFolder: string): Promise<string[]> {
  const folder = join(storeFolder, "folders");
  return (await namesIn(folder)).filter((name) => name.endsWith(".json")).map((name) => join(folder, name));
}

export async function readFolderNote(path: string): Promise<KnownFolder> {
  const { version, sink, location } = JSON.parse(await readFile(path, "utf8"));
  requireVersion(path, version, VERSION);
  if (typeof sink === "string" && typeof location === "string") return { sink, location };
  throw new HowdahError("ERR_DAMAGED", "It names no sink and location.");
}
