/**
 * Only a sink's commit frees space in a channel, and a commit needs space: so a full disk would stay full. The
 * reserve is a file that is deleted at that moment. It grows with the cursors, since a checkpoint holds them all.
 */
import { randomBytes } from "node:crypto";
import { dirname, join } from "node:path";
import type { Files } from "../../../journal/files.ts";

export const MIN_RESERVE_BYTES = 1024 * 1024;
const STEP_BYTES = MIN_RESERVE_BYTES / 4;

/** Room for a checkpoint, for the draft of the next one beside it, and as much again for records. */
export function reserveFor(checkpointBytes: number): number {
  return Math.max(MIN_RESERVE_BYTES, (Math.ceil((3 * checkpointBytes) / STEP_BYTES) + 2) * STEP_BYTES);
}

export class Reserve {
  readonly #files: Files;
  readonly #path: string;
  #bytes = 0;

  constructor(files: Files, folder: string) {
    this.#files = files;
    this.#path = join(folder, "reserve");
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Looks at what is on the disk. */
  async measure(): Promise<void> {
    this.#bytes = await this.#files.size(this.#path).catch(() => 0);
  }

  /** After a failure, it keeps what it got. */
  async growTo(bytes: number): Promise<void> {
    if (bytes <= this.#bytes) return;
    await this.measure();
    const file = await this.#files.open(this.#path, this.#bytes > 0 ? "update" : "create");
    try {
      // Random, so that a file system that compresses cannot shrink it.
      for (let at = this.#bytes; at < bytes; at += MIN_RESERVE_BYTES)
        await file.write(at, [randomBytes(Math.min(MIN_RESERVE_BYTES, bytes - at))]);
      await file.sync();
      await this.#files.syncFolder(dirname(this.#path));
    } finally {
      await file.close();
      await this.measure();
    }
  }

  /** Gives the space back, and says whether there was any. */
  async release(): Promise<boolean> {
    const hadSpace = this.#bytes > 0;
    this.#bytes = 0;
    await this.#files.remove(this.#path).catch(() => {});
    return hadSpace;
  }
}
