import { chmod, lchown, lstat, readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { codeOf, HowdahError } from "../../../base/errors.ts";
import { diskFiles } from "../../../journal/files.ts";
import { FolderLock } from "../../../journal/folder-lock.ts";
import { isSegmentName } from "../../../journal/journal.ts";
import { withHome } from "../../keys/paths.ts";

const FLUME_FILE = /^(log-\d+(\.meta)?|checkpoint(\.meta)?|inflightputs|inflighttakes)$/;
const OWN_FILE = /^(\d{16}\.log|ledger|reserve|lock)(\.damaged)?(\.tmp)?$/;
const OWN_FOLDERS = ["aside", "staging", "lost+found"];
/** Marks a folder that is meant for everyone, such as /tmp. */
const STICKY = 0o1000;

interface Folders {
  readonly dataDirs: string;
  readonly checkpointDir: string;
}

/** The folders as they are listed, of which some may be relative. */
export function listedDirs({ dataDirs }: Folders): string[] {
  return dataDirs.split(",").map(withHome).filter(Boolean);
}

export function dataDirsOf(keys: Folders): string[] {
  return [...new Set(listedDirs(keys).map((path) => resolve(path)))];
}

/** Finds or makes the one folder that a channel keeps its files in, and locks it. */
export async function claimFolder(
  keys: Folders,
): Promise<{ folder: string; lock: FolderLock; isNew: boolean }> {
  const dataDirs = dataDirsOf(keys);
  for (const folder of [...dataDirs, resolve(withHome(keys.checkpointDir))]) await refuseFlumeFiles(folder);
  const inUse: string[] = [];
  for (const folder of dataDirs) if ((await namesIn(folder)).some(isSegmentName)) inUse.push(folder);
  const folder = inUse[0] ?? dataDirs[0];
  if (folder === undefined) throw new HowdahError("ERR_CONFIG", "dataDirs names no folder. Give it one.");
  if (inUse.length > 1) {
    const message = `${inUse.join(" and ")} each hold a channel. Keep one of them in dataDirs, and give the other a channel of its own.`;
    throw new HowdahError("ERR_CONFIG", message);
  }
  await diskFiles.makeFolder(folder);
  await restrictToOwner(folder);
  return { folder, lock: await FolderLock.acquire(folder), isNew: inUse.length === 0 };
}

/** When the oldest segment was last written to. None of its events is younger. */
export async function oldestSegmentTime(folder: string): Promise<number | undefined> {
  const [name] = (await namesIn(folder)).filter(isSegmentName).sort();
  return name === undefined ? undefined : (await stat(join(folder, name))).mtimeMs;
}

/**
 * Closes a channel's files to other users, and its folder too unless that holds something else. What root has
 * written in another's folder, as in a repair, goes to the folder's owner.
 */
export async function restrictToOwner(folder: string): Promise<void> {
  const owner = await stat(folder);
  const names = await readdir(folder);
  if (names.every((name) => OWN_FILE.test(name) || OWN_FOLDERS.includes(name)) && !(owner.mode & STICKY))
    await chmod(folder, 0o700).catch(unlessBeyondUs);
  for (const path of names.filter((name) => OWN_FILE.test(name)).map((name) => join(folder, name))) {
    const file = await lstat(path).catch(unlessBeyondUs);
    if (!file?.isFile()) continue;
    if (file.mode & 0o077) await chmod(path, 0o600).catch(unlessBeyondUs);
    if (file.uid === 0 && owner.uid !== 0) await lchown(path, owner.uid, owner.gid).catch(unlessBeyondUs);
  }
}

/** A volume is often another user's, as when Kubernetes lends it through a group, or has no modes at all. */
function unlessBeyondUs(error: unknown): undefined {
  if (!["EPERM", "ENOTSUP", "ENOSYS", "ENOENT"].includes(codeOf(error) ?? "")) throw error;
}

async function refuseFlumeFiles(folder: string): Promise<void> {
  const found = (await namesIn(folder)).find((name) => FLUME_FILE.test(name));
  if (found === undefined) return;
  throw new HowdahError(
    "ERR_FLUME_FILES",
    `${folder} holds files of Flume's file channel, such as ${found}, which may have undelivered events. To drain them: run Flume with the agent's sources line removed, wait until the channel's ChannelSize is 0, stop Flume, and move checkpointDir and dataDirs aside.`,
  );
}

function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error;
    return [];
  });
}
