import { type FileHandle, open } from "node:fs/promises";
import { codeOf } from "../../../rpc/errors.ts";
import { HEAD_BYTES } from "../../framing/decoding.ts";
import { GzipContent } from "../files/gzip-content.ts";
import { CHUNK_BYTES, type ReadableFile, SPAN } from "../files/position.ts";
import type { Encoding, SeenFile } from "./identity.ts";
import { seenFile } from "./watched-folder.ts";

const GZIP = /^1f8b08/;
/** Zstandard, bzip2, xz, LZ4, zip and `compress`. */
const FOREIGN = /^(28b52ffd|425a683.314159265359|fd377a585a00|04224d18|504b0304|1f9d90)/;

export async function readAt(file: ReadableFile, position: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, (await file.read(bytes, 0, length, position)).bytesRead);
}

/** An open log file. Reads give the log's own bytes, also if the file is compressed. */
export class OpenLogFile implements ReadableFile {
  readonly handle: FileHandle;
  encoding: Encoding = "text";
  /** The log's first bytes, as of the last `examine`. */
  head: Buffer = Buffer.alloc(0);
  /** Whether its log's position has been compared with its content since it was opened. */
  isConfirmed = false;
  /** Whether it could not be opened again, as it has no name that the source can see. */
  isPinned = false;
  #gzip: { content: GzipContent; stamp: string } | undefined;
  #isExamined = false;

  private constructor(handle: FileHandle) {
    this.handle = handle;
  }

  static async open(path: string): Promise<{ opened: OpenLogFile; file: SeenFile }> {
    const opened = new OpenLogFile(await open(path));
    try {
      return { opened, file: seenFile(path, await opened.handle.stat({ bigint: true })) };
    } catch (error) {
      await opened.close();
      throw error;
    }
  }

  /** Why a compressed file's content ended early, once it has been read that far. */
  get fault(): unknown {
    const fault = this.#gzip?.content.fault;
    return codeOf(fault) === "ERR_STRAY_BYTES" ? undefined : fault;
  }

  /** Looks at the file's start, if it has not yet or the start may have changed. */
  async examine(isAgain = false): Promise<void> {
    if (this.#isExamined && !isAgain && this.encoding === "text") return;
    const start = await readAt(this.handle, 0, SPAN);
    const magic = start.toString("hex", 0, 10);
    this.encoding = GZIP.test(magic) ? "gzip" : FOREIGN.test(magic) ? "foreign" : "text";
    this.#isExamined = start.length >= HEAD_BYTES && start[0] !== 0;
    if (this.encoding !== "gzip") {
      this.head = start;
      return;
    }
    const { size, mtimeMs } = await this.handle.stat();
    const stamp = `${size}:${mtimeMs}`;
    if (this.#gzip?.stamp === stamp) return;
    await this.#gzip?.content.close();
    this.#gzip = { content: new GzipContent(this.handle), stamp };
    this.head = await readAt(this, 0, SPAN);
  }

  read(into: Buffer, at: number, length: number, position: number): Promise<{ bytesRead: number }> {
    const source: ReadableFile = (this.encoding === "gzip" && this.#gzip?.content) || this.handle;
    return source.read(into, at, length, position);
  }

  /** How many bytes the log has. A compressed file is unpacked for that, but no further than `limit`. */
  async length(limit = Infinity): Promise<number> {
    if (this.encoding !== "gzip") return Math.min((await this.handle.stat()).size, limit);
    for (let at = 0; ; at += CHUNK_BYTES) {
      const { length } = await readAt(this, at, CHUNK_BYTES);
      if (length < CHUNK_BYTES || at + length >= limit) return Math.min(at + length, limit);
    }
  }

  /** Whether a gzip file's last bytes give that length for its content. */
  async declaresLength(length: number): Promise<boolean> {
    const trailer = await readAt(this.handle, Math.max((await this.handle.stat()).size - 4, 0), 4);
    return trailer.length === 4 && trailer.readUInt32LE() === length % 2 ** 32;
  }

  async close(): Promise<void> {
    await this.#gzip?.content.close().catch(() => {});
    await this.handle.close().catch(() => {});
  }
}
