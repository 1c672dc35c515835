import { fstatSync, readSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { crc32 } from "node:zlib";
import { codeOf } from "../../../base/errors.ts";
import { GzipContent } from "../files/gzip-content.ts";
import { type ReadableFile, SPAN, tailAt } from "../files/position.ts";
import type { Encoding, SeenFile } from "./scene.ts";
import { seenFile } from "./watched-folder.ts";

const GZIP = /^1f8b08/;
/** Zstandard, bzip2, xz, LZ4, zip and `compress`. */
const FOREIGN = /^(28b52ffd|425a683.314159265359|fd377a585a00|04224d18|504b0304|1f9d90)/;

function encodingOf(start: Buffer): Encoding {
  const magic = start.toString("hex", 0, 10);
  return GZIP.test(magic) ? "gzip" : FOREIGN.test(magic) ? "foreign" : "text";
}

/** More than any charset has in a row of text. */
export const ZERO_RUN: Buffer = Buffer.alloc(8);

/** Whether bytes have zeros that a writer may yet fill, so that their checksum tells nothing. */
export const mayBeFilled = (bytes: Buffer): boolean => bytes.at(-1) === 0 || bytes.includes(ZERO_RUN);

export async function readAt(file: ReadableFile, position: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, (await file.read(bytes, 0, length, position)).bytesRead);
}

/** How long reads may block the event loop before it gets a turn. Bytes that have left the cache come slowly. */
const MAX_BLOCKED_MS = 2;
let blockedMs = 0;

type ReadRange = [into: Buffer, at: number, length: number, position: number];

function readUnlessSlow(handle: FileHandle, ...range: ReadRange): { bytesRead: number } | undefined {
  if (blockedMs > MAX_BLOCKED_MS) {
    blockedMs = 0;
    return undefined;
  }
  const startedAt = performance.now();
  const bytesRead = readSync(handle.fd, ...range);
  blockedMs += performance.now() - startedAt;
  return { bytesRead };
}

/** An open log file. Reads give the log's own bytes, also if the file is compressed. */
export class OpenLogFile implements ReadableFile {
  readonly handle: FileHandle;
  encoding: Encoding = "text";
  /** The log's first bytes, as of the last `examine`. */
  head: Buffer = Buffer.alloc(0);
  /** The file's size at that time. */
  size = 0;
  /** The fingerprint of the log's end at that time, if it is text that will stay as it is. */
  tail: number | undefined;
  /** Whether its log's position has been compared with its content since it was opened. */
  isConfirmed = false;
  /** Whether it could not be opened again, as it has no name that the source can see. */
  isPinned = false;
  /** Whether it is on a file system that answers from memory for what was just written. */
  isLocal = false;
  /** Where the bytes begin that were read or written lately, if the last read reached the end. */
  #freshFrom = Infinity;
  #gzip: { content: GzipContent; stamp: string } | undefined;
  /** The same for any file. Nothing if it was cut while it was examined. */
  #rawTail: number | undefined;
  /** As it was when it was opened, until it is first examined. */
  #opening: SeenFile | undefined;

  private constructor(handle: FileHandle) {
    this.handle = handle;
  }

  static async open(path: string): Promise<{ opened: OpenLogFile; file: SeenFile }> {
    const opened = new OpenLogFile(await open(path));
    try {
      // The open has just fetched these, so the call seldom has to ask a server.
      const file = seenFile(path, fstatSync(opened.handle.fd, { bigint: true }));
      opened.#opening = file;
      return { opened, file };
    } catch (error) {
      await opened.close();
      throw error;
    }
  }

  get isExamined(): boolean {
    return this.#opening === undefined;
  }

  /** Why a compressed file's content ended early, once it has been read that far. */
  get fault(): unknown {
    const fault = this.#gzip?.content.fault;
    return codeOf(fault) === "ERR_STRAY_BYTES" ? undefined : fault;
  }

  /** Looks at the file's size, end and start. */
  async examine(): Promise<void> {
    const { size, modified } = this.#opening ?? seenFile("", await this.handle.stat({ bigint: true }));
    const length = Math.min(size, SPAN);
    const end = await readAt(this.handle, size - length, length);
    const start = size > SPAN ? await readAt(this.handle, 0, SPAN) : end;
    this.#opening = undefined;
    this.encoding = encodingOf(start);
    this.size = size;
    this.#rawTail = end.length === length ? crc32(end) : undefined;
    this.tail = this.encoding === "text" && !mayBeFilled(end) ? this.#rawTail : undefined;
    if (this.encoding !== "gzip") {
      this.head = start;
      return;
    }
    const stamp = `${size}:${modified}`;
    if (this.#gzip?.stamp === stamp) return;
    await this.#gzip?.content.close();
    this.#gzip = { content: new GzipContent(this.handle), stamp };
    this.head = await readAt(this, 0, SPAN);
  }

  /** Whether it has at most grown since then. */
  async isAsExamined(): Promise<boolean> {
    return this.#rawTail !== undefined && (await tailAt(this.handle, this.size)) === this.#rawTail;
  }

  /** Takes the log's start from a read that was made anyway. False if the file has to be examined again. */
  takeHead(start: Buffer): boolean {
    if (this.encoding !== "text") return true;
    this.head = Buffer.from(start.subarray(0, SPAN));
    return encodingOf(start) === "text";
  }

  /** A log that is kept up with gives a few lines at a time. Copying them costs far less than a trip to another thread. */
  async read(into: Buffer, at: number, length: number, position: number): Promise<{ bytesRead: number }> {
    if (this.encoding === "gzip" && this.#gzip) return this.#gzip.content.read(into, at, length, position);
    const isFresh = this.isLocal && position >= this.#freshFrom;
    const result =
      (isFresh && readUnlessSlow(this.handle, into, at, length, position)) ||
      (await this.handle.read(into, at, length, position));
    if (result.bytesRead < length) this.#freshFrom = position + result.bytesRead - SPAN;
    else if (length > SPAN) this.#freshFrom = Infinity;
    return result;
  }

  /** How many bytes the log has. A compressed file is unpacked for that, but no further than `limit`. */
  async length(limit = Infinity): Promise<number> {
    if (this.encoding !== "gzip") return Math.min((await this.handle.stat()).size, limit);
    const scratch = Buffer.allocUnsafe(Math.min(limit, 64 * 1024));
    for (let at = 0; ; at += scratch.length) {
      const { bytesRead } = await this.read(scratch, 0, scratch.length, at);
      if (bytesRead < scratch.length || at + bytesRead >= limit) return Math.min(at + bytesRead, limit);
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
