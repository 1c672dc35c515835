/** The folders that the collectors write to, on HDFS or on this machine. */
import { basename, dirname } from "node:path";
import type { Checker } from "./checker.ts";

/** As much of `node:fs/promises` as howdah's client has too. */
export type Files = Pick<
  typeof import("node:fs/promises"),
  "readdir" | "readFile" | "rename" | "rm" | "mkdir"
>;

export interface Output {
  readonly files: Files;
  /** Holds the sinks' `out…` folders. */
  readonly root: string;
}

/** The sinks' files, open ones too, but not their dead letters. A name holds the time at which its file was begun. */
export async function filesUnder(files: Files, folder: string): Promise<string[]> {
  const found = [];
  for (const entry of await files.readdir(folder, { withFileTypes: true })) {
    const path = `${folder}/${entry.name}`;
    if (!entry.name.startsWith("_") || entry.name.endsWith(".tmp"))
      found.push(...(entry.isDirectory() ? await filesUnder(files, path) : [path]));
  }
  return found.sort();
}

export async function judge({ files, root }: Output, checker: Checker) {
  for (const path of await filesUnder(files, root)) await checker.read(path, await files.readFile(path));
}

let moved = 0;

/**
 * Moves or deletes a file that is in use, or its folder, once the checker has seen what goes with it. The sink
 * must be frozen meanwhile. Tells whether there was such a file.
 */
export async function takeAway(
  { files, root }: Output,
  checker: Checker,
  what: "file" | "folder",
  how: "move" | "delete",
) {
  const paths = await filesUnder(files, root);
  const inUse = paths.findLast((path) => path.endsWith(".tmp"));
  if (!inUse) return false;
  const victim = what === "file" ? inUse : dirname(inUse);
  for (const path of paths.filter((path) => path === victim || path.startsWith(`${victim}/`))) {
    const content = await files.readFile(path);
    await (path.endsWith(".tmp") ? checker.excuse(path, content) : checker.read(path, content));
  }
  if (how === "delete") await files.rm(victim, { recursive: true });
  else {
    const elsewhere = `${root}/_moved/${moved++}`;
    await files.mkdir(elsewhere, { recursive: true });
    await files.rename(victim, `${elsewhere}/${basename(victim)}`);
  }
  return true;
}
