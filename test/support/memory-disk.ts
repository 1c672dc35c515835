import { basename, dirname } from "node:path";
import type { Files, OpenFile } from "../../src/journal/files.ts";

interface Content {
  written: Buffer;
  synced: Buffer;
}

const failure = (code: string, path = "") => Object.assign(new Error(`${code}: ${path}`), { code });

function resized(bytes: Buffer, length: number) {
  const copy = Buffer.alloc(length);
  bytes.copy(copy);
  return copy;
}

/** A disk in memory that fills up, and that forgets what was not synced when its power is cut. */
export class MemoryDisk implements Files {
  /** Writes past this many bytes in all are cut short, and fail with ENOSPC. */
  capacity = Infinity;
  /** Called before each operation that changes something. It may throw, wait, or look at the disk. */
  beforeChange: (operation: string, path: string) => unknown = () => {};
  readonly #names = new Map<string, Content>();
  readonly #syncedNames = new Map<string, Content>();
  readonly #folders = new Set<string>();

  get usedBytes() {
    return [...this.#names.values()].reduce((sum, { written }) => sum + written.length, 0);
  }

  /**
   * The disk as it would be found after a power cut now. Of each sector that was not synced, `keeps` says
   * whether it reached the disk all the same.
   */
  afterPowerCut(keeps = () => false, sectorBytes = 16): MemoryDisk {
    const disk = new MemoryDisk();
    for (const folder of this.#folders) disk.#folders.add(folder);
    for (const [path, { written, synced }] of this.#syncedNames) {
      // No content is changed in place, so disks can share a file that is all synced, such as a channel's reserve.
      let bytes = written === synced ? synced : Buffer.from(synced);
      for (let at = 0; written !== synced && at < written.length; at += sectorBytes) {
        const sector = written.subarray(at, at + sectorBytes);
        if (sector.equals(synced.subarray(at, at + sectorBytes)) || !keeps()) continue;
        if (bytes.length < at + sector.length) bytes = resized(bytes, at + sector.length);
        sector.copy(bytes, at);
      }
      const content = { written: bytes, synced: bytes };
      disk.#names.set(path, content);
      disk.#syncedNames.set(path, content);
    }
    return disk;
  }

  async open(path: string, mode: string): Promise<OpenFile> {
    if (mode === "create") {
      await this.beforeChange("create", path);
      if (!this.#folders.has(dirname(path))) throw failure("ENOENT", path);
      this.#names.set(path, { written: Buffer.alloc(0), synced: Buffer.alloc(0) });
    }
    const content = this.#find(path);
    return {
      read: async (position, length) => Buffer.from(content.written.subarray(position, position + length)),
      write: async (position, parts) => {
        await this.beforeChange("write", path);
        const bytes = Buffer.concat(parts);
        const { length } = content.written;
        const limit = length + Math.max(0, this.capacity - this.usedBytes);
        content.written = resized(
          content.written,
          Math.min(limit, Math.max(length, position + bytes.length)),
        );
        if (position <= limit) bytes.copy(content.written, position);
        if (position + bytes.length > limit) throw failure("ENOSPC", path);
      },
      truncate: async (length) => {
        await this.beforeChange("truncate", path);
        content.written = resized(content.written, length);
      },
      sync: async () => {
        await this.beforeChange("sync", path);
        content.synced = content.written;
      },
      close: async () => {},
    };
  }

  async size(path: string) {
    return this.#find(path).written.length;
  }

  async list(folder: string) {
    if (!this.#folders.has(folder)) throw failure("ENOENT", folder);
    const paths = [...this.#names.keys(), ...this.#folders];
    return paths.filter((path) => path !== folder && dirname(path) === folder).map((path) => basename(path));
  }

  async rename(from: string, to: string) {
    await this.beforeChange("rename", to);
    this.#names.set(to, this.#find(from));
    this.#names.delete(from);
  }

  async remove(path: string) {
    await this.beforeChange("remove", path);
    this.#names.delete(path);
  }

  async makeFolder(folder: string) {
    for (let path = folder; !this.#folders.has(path); path = dirname(path)) this.#folders.add(path);
  }

  async syncFolder(folder: string) {
    await this.beforeChange("syncFolder", folder);
    for (const path of this.#syncedNames.keys()) if (dirname(path) === folder) this.#syncedNames.delete(path);
    for (const [path, content] of this.#names)
      if (dirname(path) === folder) this.#syncedNames.set(path, content);
  }

  async space() {
    const totalBytes = Math.min(this.capacity, 2 ** 40);
    return { totalBytes, freeBytes: Math.max(0, totalBytes - this.usedBytes) };
  }

  #find(path: string) {
    const content = this.#names.get(path);
    if (!content) throw failure("ENOENT", path);
    return content;
  }
}
