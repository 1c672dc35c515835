import { stat } from "node:fs/promises";
import { replayFolderIn, spaceUsedIn, unlessMissing } from "./folder.ts";

/**
 * Keeps count of the disk space that the local store takes. Operators free some behind its back. The replay queue has
 * an allowance of its own: it may wait for room in a channel whose sink waits for room here.
 */
export class SpaceMeter {
  readonly #folder: string;
  #used = 0;
  #queued = 0;
  /** Reserved for files that are not written yet, which a look at the folder would miss. */
  #unwritten = 0;
  /** When the folders had last changed, at the last look. */
  #seen: string | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Takes the space if the total stays within `maxBytes`. An empty store takes any amount. Calls must not overlap. */
  async reserve(bytes: number, maxBytes: number): Promise<boolean> {
    const fits = (): boolean => {
      const counted = this.#used + Math.max(0, this.#queued - maxBytes);
      return counted === 0 || counted + bytes <= maxBytes;
    };
    if (this.#seen === undefined || !fits()) await this.#measure();
    if (!fits()) return false;
    this.#used += bytes;
    this.#unwritten += bytes;
    return true;
  }

  /** Ends a reservation, whether or not its file was written. */
  settle(bytes: number): void {
    this.#unwritten -= bytes;
  }

  async #measure(): Promise<void> {
    const folders = [this.#folder, replayFolderIn(this.#folder)];
    const statuses = await Promise.all(folders.map((folder) => stat(folder).catch(unlessMissing(undefined))));
    const changed = Math.max(...statuses.map((status) => status?.mtimeMs ?? 0));
    const state = `${changed} ${this.#used}`;
    if (state === this.#seen) return;
    const used = this.#unwritten + (await spaceUsedIn(this.#folder));
    this.#queued = await spaceUsedIn(replayFolderIn(this.#folder));
    this.#used = used;
    // A folder's time is coarse: a further change within the same tick would not show.
    this.#seen = Date.now() - changed > 2000 ? `${changed} ${used}` : "";
  }
}
