/**
 * Two agents with one position file would write over each other's positions. At a reload a source opens before its
 * predecessor is released, so within a process the lock passes from a source that has stopped to the next.
 */
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf, HowdahError } from "../../../base/errors.ts";
import { diskFiles } from "../../../journal/files.ts";
import { FolderLock } from "../../../journal/folder-lock.ts";

const holders = new Map<string, PositionLock>();

export class PositionLock {
  readonly #folder: string;
  readonly #lock: FolderLock;
  /** Once set, the next source of this process takes the lock over. */
  hasStopped = false;

  private constructor(folder: string, lock: FolderLock) {
    this.#folder = folder;
    this.#lock = lock;
    holders.set(folder, this);
  }

  /** `folder` is the one beside the position file, which is itself replaced at each save. */
  static async acquire(positionFile: string, folder: string): Promise<PositionLock> {
    await diskFiles.makeFolder(dirname(folder));
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const former = holders.get(folder);
    if (former?.hasStopped) return new PositionLock(folder, former.#lock);
    try {
      return new PositionLock(folder, await FolderLock.acquire(folder));
    } catch (cause) {
      if (codeOf(cause) !== "ERR_LOCKED") throw cause;
      const message = `${positionFile} is in use by another agent. Stop that one, or give this source a positionFile of its own.`;
      throw new HowdahError("ERR_LOCKED", message, { cause });
    }
  }

  async release(): Promise<void> {
    if (holders.get(this.#folder) !== this) return;
    holders.delete(this.#folder);
    await this.#lock.release();
  }
}
