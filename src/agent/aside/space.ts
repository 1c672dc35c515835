import { stat } from "node:fs/promises";
import { replayFolderIn, spaceUsedIn, unlessMissing } from "./folder.ts";

/** Keeps count of the disk space that the local store takes. Operators free some behind its back. */
export class SpaceMeter {
  readonly #folder: string;
  #used = 0;
  /** Reserved for files that are not written yet, which a look at the folder would miss. */
  #unwritten = 0;
  /** When the folders had last changed, at the last look. */
  #seen: string | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Takes the space if the total stays within `maxBytes`. An empty store takes any amount. Calls must not overlap. */
  async reserve(bytes: number, maxBytes: number): Promise<boolean> {
    const fits = (): boolean => this.#used === 0 || this.#used + bytes <= maxBytes;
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
    let used = this.#unwritten;
    for (const folder of folders) used += await spaceUsedIn(folder);
    this.#used = used;
    // A folder's time is coarse: a further change within the same tick would not show.
    this.#seen = Date.now() - changed > 2000 ? `${changed} ${used}` : "";
  }
}
