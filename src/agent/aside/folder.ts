/** The local store's files. Only their owner can read them, since they hold what no interceptor has masked. */
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf } from "../../base/errors.ts";
import { diskFiles } from "../../journal/files.ts";

const BLOCK_BYTES = 4096;

/** Where files wait for the agent to replay them. */
export const replayFolderIn = (folder: string): string => join(folder, "replay");

/** What a file of this length takes on disk. */
export const spaceFor = (length: number): number => Math.ceil(length / BLOCK_BYTES) * BLOCK_BYTES;

export function unlessMissing<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return fallback;
    throw error;
  };
}

/** Sorted, which for the store's own files is oldest first. */
export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(unlessMissing([]))).sort();
}

export async function spaceUsedIn(folder: string): Promise<number> {
  let total = 0;
  for (const name of await namesIn(folder)) {
    const status = await stat(join(folder, name)).catch(unlessMissing(undefined));
    if (status?.isFile()) total += spaceFor(status.size);
  }
  return total;
}

export async function makePrivateFolder(folder: string): Promise<void> {
  const topmost = await mkdir(folder, { recursive: true, mode: 0o700 });
  for (let made = folder; topmost !== undefined && made.length >= topmost.length; made = dirname(made))
    await diskFiles.syncFolder(dirname(made));
}

/** Makes a durable file, or none. */
export async function writePrivateFile(
  path: string,
  parts: Iterable<Buffer> | AsyncIterable<Buffer>,
): Promise<void> {
  await makePrivateFolder(dirname(path));
  const file = await open(path, "w", 0o600);
  try {
    for await (const part of parts) await file.writeFile(part);
    await file.datasync();
  } catch (error) {
    await rm(path, { force: true });
    throw error;
  } finally {
    await file.close();
  }
  await diskFiles.syncFolder(dirname(path));
}

export async function renameDurably(from: string, to: string): Promise<void> {
  await rename(from, to);
  await diskFiles.syncFolder(dirname(to));
}

export async function removeDurably(path: string): Promise<void> {
  await rm(path, { force: true });
  await diskFiles.syncFolder(dirname(path));
}
