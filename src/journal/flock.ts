/**
 * Linux's flock(2), which Node does not offer. Such a lock belongs to the open file and not to the process that
 * took it. So the `flock` command can take it on a descriptor that it inherits, and it stays with us after the
 * command has ended, until we close the file or die.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type FileHandle, open, statfs } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { codeOf, HowdahError, messageOf } from "../base/errors.ts";

/** NFS, SMB2, CIFS and FUSE, which tell their server of a lock on a file, but not of one on a folder. */
const REMOTE_FILE_SYSTEMS = [0x6969, 0xfe534d42, 0xff534d42, 0x65735546];
const TIMEOUT_MS = 60_000;
const LOCK_EX = 2;
const LOCK_NB = 4;

/** Gives the handle that holds a folder's lock until it is closed, or nothing if someone else holds it. */
export async function flockFolder(folder: string): Promise<FileHandle | undefined> {
  const isRemote = REMOTE_FILE_SYSTEMS.includes((await statfs(folder)).type);
  const handle = await (isRemote ? open(join(folder, "lock"), "a", 0o600) : open(folder, "r"));
  let isOurs = false;
  try {
    isOurs = await lockByCommand(handle.fd).catch((error: unknown) => {
      if (codeOf(error) !== "ENOENT") throw error;
      return lockByLibrary(handle.fd);
    });
    return isOurs ? handle : undefined;
  } catch (cause) {
    const message = `Cannot lock ${folder}: ${messageOf(cause)}. It needs a file system with locks, and the flock command or the optional package koffi.`;
    throw new HowdahError("ERR_CANNOT_LOCK", message, { cause });
  } finally {
    if (!isOurs) await handle.close();
  }
}

async function lockByCommand(fd: number): Promise<boolean> {
  const child = spawn("flock", ["-x", "-n", "3"], {
    stdio: ["ignore", "ignore", "pipe", fd],
    signal: AbortSignal.timeout(TIMEOUT_MS),
    // Or else Ctrl-C at a terminal would reach it too.
    detached: true,
  });
  const [[status], complaint] = await Promise.all([once(child, "close"), text(child.stderr as Readable)]);
  if (status === 0 || (status === 1 && complaint === "")) return status === 0;
  throw new Error(complaint.trim() || `flock ended with ${status ?? child.signalCode}`);
}

/** For an image with no tools in it. It comes second because it is optional, and stays in memory. */
async function lockByLibrary(fd: number): Promise<boolean> {
  const { default: koffi } = await import("koffi");
  if (koffi.load(null).func("int flock(int, int)")(fd, LOCK_EX | LOCK_NB) === 0) return true;
  if (koffi.errno() === constants.errno.EAGAIN) return false;
  throw new Error(`flock failed with errno ${koffi.errno()}`);
}
