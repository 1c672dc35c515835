import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readlink, rename, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const cacheRoot = (): string =>
  join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "howdah");

/**
 * The folder that `fill` made for these inputs, now or in an earlier run. It appears whole or not at all.
 * Processes take turns at each `lock`, so that they do not do the same work twice.
 */
export async function cachedFolder(
  { name, inputs, lock = name }: { name: string; inputs: unknown; lock?: string },
  fill: (folder: string) => Promise<void>,
): Promise<string> {
  const hash = createHash("sha256").update(JSON.stringify(inputs)).digest("hex").slice(0, 16);
  const folder = join(cacheRoot(), `${name}-${hash}`);
  if (existsSync(folder)) return folder;

  await mkdir(cacheRoot(), { recursive: true });
  await using _turn = await takeTurn(join(cacheRoot(), `${lock}.lock`));
  if (existsSync(folder)) return folder;
  const draft = await mkdtemp(`${folder}.draft-`);
  try {
    await fill(draft);
    await rename(draft, folder);
  } catch (error) {
    // Two processes that both found a lock abandoned both get here.
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return folder;
}

/** The lock is a symbolic link to its holder's process id, since a link is made with its content in one step. */
async function takeTurn(lock: string): Promise<AsyncDisposable> {
  const release = () => rm(lock, { force: true });
  for (;;) {
    try {
      await symlink(String(process.pid), lock);
      return { [Symbol.asyncDispose]: release };
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
    const holder = await readlink(lock).catch(() => undefined);
    if (holder && !isRunning(Number(holder))) await release();
    else await setTimeout(100);
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code === "EPERM";
  }
}
