import { type FSWatcher, watch } from "node:fs";
import { join } from "node:path";

/** Past this, further notices are dropped until the next listing. */
const MAX_PATHS = 100_000;

/** The paths that the system says were written to or replaced. It is a hint: NFS, for one, says nothing. */
export class TouchedFiles {
  readonly #watches = new Map<string, { inode: number; watcher: FSWatcher | undefined; isListed: boolean }>();
  #paths = new Set<string>();

  /** To be called for each folder of each listing, before it is read. */
  watch(folder: string, inode: number): void {
    const known = this.#watches.get(folder);
    if (known?.inode !== inode) known?.watcher?.close();
    const watcher = known?.inode === inode ? known.watcher : this.#open(folder);
    this.#watches.set(folder, { inode, watcher, isListed: true });
  }

  /** Gives the paths that were touched since the last call, and lets go of the folders that were not listed since. */
  take(): Set<string> {
    for (const [folder, known] of this.#watches) {
      if (known.isListed) known.isListed = false;
      else {
        known.watcher?.close();
        this.#watches.delete(folder);
      }
    }
    const paths = this.#paths;
    this.#paths = new Set();
    return paths;
  }

  close(): void {
    for (const { watcher } of this.#watches.values()) watcher?.close();
    this.#watches.clear();
  }

  #open(folder: string): FSWatcher | undefined {
    try {
      return watch(folder, { persistent: false }, (_, name) => {
        if (name && this.#paths.size < MAX_PATHS) this.#paths.add(join(folder, name));
      }).on("error", () => this.#watches.delete(folder));
    } catch {
      // The system has no watches left, and the files wait for their turns.
      return undefined;
    }
  }
}
