import { existsSync, readFileSync } from "node:fs";
import { codeOf } from "../../../base/errors.ts";
import { OpenLogFile } from "./open-file.ts";
import type { SeenFile } from "./scene.ts";
import { isGone } from "./watched-folder.ts";

const MAX_OPEN = 8192;
const MIN_OPEN = 16;

/** How many files the process may have open. Only Linux tells. */
function descriptorLimit(): number {
  const limits = existsSync("/proc/self/limits") ? readFileSync("/proc/self/limits", "latin1") : "";
  return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity);
}

/** Keeps files open, so that they can be read out after they are moved away or deleted. */
export class OpenLogFiles {
  /** By key. The least recently used come first. */
  readonly #files = new Map<string, OpenLogFile>();
  #limit = Math.min(MAX_OPEN, descriptorLimit() / 2);

  get(file: SeenFile | undefined): OpenLogFile | undefined {
    return file && this.#files.get(file.key);
  }

  /** How many more may be open. */
  get room(): number {
    return this.#limit - this.#files.size;
  }

  add(file: SeenFile, opened: OpenLogFile): void {
    this.#files.delete(file.key);
    this.#files.set(file.key, opened);
  }

  /** Gives nothing if the file is not where it was seen. Once there is no room, it closes others but the last. */
  async use(file: SeenFile): Promise<OpenLogFile | undefined> {
    const opened = this.#files.get(file.key) ?? (await this.#open(file));
    if (!opened) return undefined;
    this.add(file, opened);
    let later = this.#files.size;
    for (const [key, other] of this.#files) {
      if (this.#files.size <= this.#limit || later-- <= 2) break;
      if (!other.isPinned) await this.close({ key });
    }
    return opened;
  }

  async close({ key }: Pick<SeenFile, "key">): Promise<void> {
    const opened = this.#files.get(key);
    this.#files.delete(key);
    await opened?.close();
  }

  async closeAllBut(keys: ReadonlySet<string | undefined>): Promise<void> {
    await Promise.all([...this.#files.keys()].map((key) => keys.has(key) || this.close({ key })));
  }

  async #open({ real, inode, born }: SeenFile): Promise<OpenLogFile | undefined> {
    try {
      const { opened, file } = await OpenLogFile.open(real);
      if (file.inode === inode && file.born === born) return opened;
      await opened.close();
    } catch (error) {
      // The rest of the agent needs descriptors too.
      if (codeOf(error) === "EMFILE") this.#limit = Math.max(MIN_OPEN, this.#files.size >> 1);
      if (!isGone(error)) throw error;
    }
    return undefined;
  }
}
