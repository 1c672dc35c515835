import { constants } from "node:fs";
import { type FileHandle, mkdir, open, readdir, rename, rm, stat, statfs } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { byteLengthOf } from "../base/byte-queue.ts";

export interface OpenFile {
  /** Gives fewer bytes than asked for only at the end of the file. It may use `into` to spare a new buffer. */
  read(position: number, length: number, into?: Buffer): Promise<Buffer>;
  /** Writes every byte or throws, perhaps having written some. */
  write(position: number, parts: readonly Uint8Array[]): Promise<void>;
  truncate(length: number): Promise<void>;
  /** Makes the content durable. A new name is durable only after `syncFolder`. */
  sync(): Promise<void>;
  close(): Promise<void>;
}

export type OpenMode = "read" | "update" | "log" | "create";

/** All that the stores ask of a disk, so that a test can pass one that fills up or loses power. */
export interface Files {
  /** `create` empties a file that exists. `log` is `update` for a caller who syncs after every write. */
  open(path: string, mode: OpenMode): Promise<OpenFile>;
  size(path: string): Promise<number>;
  list(folder: string): Promise<string[]>;
  rename(from: string, to: string): Promise<void>;
  /** Does nothing when there is no such file. */
  remove(path: string): Promise<void>;
  /** Makes a folder and those above it, durably. */
  makeFolder(folder: string): Promise<void>;
  syncFolder(folder: string): Promise<void>;
  space(folder: string): Promise<{ totalBytes: number; freeBytes: number }>;
}

class DiskFile implements OpenFile {
  readonly #handle: FileHandle;

  constructor(handle: FileHandle) {
    this.#handle = handle;
  }

  async read(position: number, length: number, into?: Buffer): Promise<Buffer> {
    const bytes = into ?? Buffer.allocUnsafe(length);
    let filled = 0;
    while (filled < length) {
      const { bytesRead } = await this.#handle.read(bytes, filled, length - filled, position + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return bytes.subarray(0, filled);
  }

  async write(position: number, parts: readonly Uint8Array[]): Promise<void> {
    const length = byteLengthOf(parts);
    if (length === 0) return;
    const { bytesWritten } = await this.#handle.writev(parts as Uint8Array[], position);
    // A disk that fills up first takes what fits, and names the error only at the next write.
    if (bytesWritten < length) {
      await this.write(position + bytesWritten, [Buffer.concat(parts).subarray(bytesWritten)]);
    }
  }

  truncate(length: number): Promise<void> {
    return this.#handle.truncate(length);
  }

  sync(): Promise<void> {
    return this.#handle.datasync();
  }

  close(): Promise<void> {
    return this.#handle.close();
  }
}

/** A file whose writes are durable when they return, which spares each commit a second trip to another thread. */
class WriteThroughFile extends DiskFile {
  #wasCut = false;

  override truncate(length: number): Promise<void> {
    this.#wasCut = true;
    return super.truncate(length);
  }

  override async sync(): Promise<void> {
    if (this.#wasCut) await super.sync();
    this.#wasCut = false;
  }
}

const OPEN_FLAGS = { read: "r", update: "r+", log: "r+", create: "w+" };

export const diskFiles: Files = {
  async open(path, mode) {
    // Elsewhere, this flag promises less than a sync does.
    if (mode === "log" && process.platform === "linux")
      return new WriteThroughFile(await open(path, constants.O_RDWR | constants.O_DSYNC));
    return new DiskFile(await open(path, OPEN_FLAGS[mode]));
  },

  size: async (path) => (await stat(path)).size,
  list: (folder) => readdir(folder),
  rename,
  remove: (path) => rm(path, { force: true }),

  async makeFolder(folder) {
    const topmost = await mkdir(resolve(folder), { recursive: true });
    if (topmost === undefined) return;
    for (let made = resolve(folder); made.length >= topmost.length; made = dirname(made)) {
      await this.syncFolder(dirname(made));
    }
  },

  async syncFolder(folder) {
    // Windows cannot sync a folder; NTFS journals the names by itself.
    if (process.platform === "win32") return;
    const handle = await open(folder, "r");
    await handle.sync().finally(() => handle.close());
  },

  async space(folder) {
    const { bsize, blocks, bavail } = await statfs(folder);
    return { totalBytes: blocks * bsize, freeBytes: bavail * bsize };
  },
};

/** The same disk, on which only their owner can read the files that are created. */
export const privateFiles: Files = {
  ...diskFiles,
  open: async (path, mode) =>
    mode === "create" ? new DiskFile(await open(path, OPEN_FLAGS.create, 0o600)) : diskFiles.open(path, mode),
};

export async function readWhole(files: Files, path: string): Promise<Buffer> {
  const length = await files.size(path);
  const file = await files.open(path, "read");
  return file.read(0, length).finally(() => file.close());
}

/** Writes a file so that a crash at any moment leaves either what was there before, or all of `parts`. */
export async function replaceFile(files: Files, path: string, parts: readonly Uint8Array[]): Promise<void> {
  const draft = `${path}.tmp`;
  const file = await files.open(draft, "create");
  try {
    await file.write(0, parts);
    await file.sync();
  } catch (error) {
    await file.close();
    await files.remove(draft);
    throw error;
  }
  await file.close();
  await files.rename(draft, path);
  await files.syncFolder(dirname(path));
}
