import { existsSync, readFileSync } from "node:fs";
import { statfs } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf } from "../../../base/errors.ts";
import { OpenLogFile } from "./open-file.ts";
import type { SeenFile } from "./scene.ts";
import { isGone } from "./watched-folder.ts";

const MAX_OPEN = 8192;
const MIN_OPEN = 16;
/** Linux's numbers for ext2 to ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. A read from a server may hang. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630];

/** How many files the process may have open. Only Linux tells. */
function descriptorLimit(): number {
  const limits = existsSync("/proc/self/limits") ? readFileSync("/proc/self/limits", "latin1") : "";
  return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity);
}

/** Keeps files open, so that they can be read out after they are moved away or deleted. */
export class OpenLogFiles {
  /** By key. The least recently used come first. */
  readonly #files = new Map<string, OpenLogFile>();
  /** By device and folder, as a later mount may get the same device number. */
  readonly #isLocal = new Map<string, Promise<boolean>>();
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
    if (this.room >= 0) return opened;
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

  #isOnLocalDisk({ key, real }: SeenFile): Promise<boolean> {
    const place = `${key.slice(0, key.indexOf(":"))} ${dirname(real)}`;
    if (this.#isLocal.size > MAX_OPEN) this.#isLocal.clear();
    const isLocal =
      this.#isLocal.get(place) ??
      statfs(real).then(
        ({ type }) => LOCAL_FILE_SYSTEMS.includes(type),
        () => false,
      );
    this.#isLocal.set(place, isLocal);
    return isLocal;
  }

  async #open(seen: SeenFile): Promise<OpenLogFile | undefined> {
    const { real, inode, born } = seen;
    try {
      const { opened, file } = await OpenLogFile.open(real);
      opened.isLocal = await this.#isOnLocalDisk(seen);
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
