import { Readable } from "node:stream";
import type { Abortable } from "../../base/deadline.ts";
import { HdfsError, type Operation } from "../errors.ts";
import type { ByteSource } from "./byte-source.ts";

export interface ReadRange extends Abortable {
  start?: number | undefined;
  /** The last byte to read, as in `node:fs`: both ends are included. */
  end?: number | undefined;
  /** Default: true. With false, bytes are given even if their checksum is wrong, to save what is left of a file. */
  verify?: boolean | undefined;
}

export interface ChunksOptions extends ReadRange {
  /** Default: false. With true, which is faster, each piece is good only until the next is asked for. */
  reuse?: boolean | undefined;
}

export interface ReadStreamOptions extends ReadRange {
  /** Makes the stream give strings. */
  encoding?: BufferEncoding | undefined;
}

/** Each request costs a round trip, so small reads that follow each other are served from one of this size. */
const READ_AHEAD_BYTES = 1024 * 1024;
/** As in `node:fs`. */
const LARGEST_WHOLE_READ_BYTES = 2 ** 31;

/** A file that is open for reading. It sees the bytes that were there when it was opened. */
export class FileReader {
  readonly path: string;
  /** Unlike the size from `stat`, this counts all the flushed bytes of a file that is being written. */
  readonly size: number;
  readonly #source: ByteSource;
  readonly #operation: Operation;
  #position = 0;
  #ahead: { start: number; bytes: Buffer } | undefined;
  #isClosed = false;

  /** @internal */
  constructor(path: string, source: ByteSource) {
    this.path = path;
    this.size = source.size;
    this.#source = source;
    this.#operation = { syscall: "read", path };
  }

  /** Fills `buffer` as far as the file goes. With no `position`, goes on from the last such read. */
  async read<T extends Uint8Array>(
    buffer: T,
    offset = 0,
    length: number = buffer.length - offset,
    position: number | null = null,
    { signal }: Abortable = {},
  ): Promise<{ bytesRead: number; buffer: T }> {
    if (typeof offset !== "number") {
      throw new HdfsError("EINVAL", this.#operation, "Give the offset, length and position as arguments");
    }
    if (!(offset >= 0 && length >= 0 && offset + length <= buffer.length)) {
      throw new HdfsError("EINVAL", this.#operation, `${length} bytes at ${offset} do not fit the buffer`);
    }
    const target = buffer.subarray(offset, offset + length);
    if (position !== null && position !== -1)
      return { bytesRead: await this.#fill(target, position, signal), buffer };
    const start = this.#position;
    // Moved at once, so that reads which overlap get one range after another.
    const end = Math.min(start + target.length, this.size);
    this.#position = end;
    try {
      const bytesRead = await (length < READ_AHEAD_BYTES
        ? this.#fillFromAhead(target, start, signal)
        : this.#fill(target, start, signal));
      return { bytesRead, buffer };
    } catch (error) {
      this.#position = Math.min(this.#position, start);
      throw error;
    }
  }

  async readFile({ signal }: Abortable = {}): Promise<Buffer> {
    if (this.size > LARGEST_WHOLE_READ_BYTES) {
      throw new HdfsError("EINVAL", this.#operation, "The file is over 2 GiB. Read it as a stream");
    }
    const bytes = Buffer.allocUnsafe(this.size);
    await this.#fill(bytes, 0, signal);
    return bytes;
  }

  createReadStream(options: ReadStreamOptions | BufferEncoding = {}): Readable {
    return byteStream((range) => this.chunks(range), options);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#ahead = undefined;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** The bytes of a range, in the pieces in which they arrive, with no copy and no stream. */
  async *chunks({
    start = 0,
    end: last = Infinity,
    verify = true,
    reuse = false,
    signal,
  }: ChunksOptions = {}): AsyncGenerator<Buffer> {
    if (this.#isClosed) throw new HdfsError("EBADF", this.#operation);
    const end = Math.min(last + 1, this.size);
    if (!Number.isSafeInteger(start) || start < 0 || !Number.isSafeInteger(end)) {
      throw new HdfsError("EINVAL", this.#operation, `${start} to ${last} is not a range of bytes`);
    }
    if (start >= end) return;
    for await (const pieces of this.#source.read({ start, end, verify, reuse, signal })) {
      for (const piece of pieces) yield piece;
    }
  }

  async #fill(target: Uint8Array, start: number, signal: AbortSignal | undefined): Promise<number> {
    let filled = 0;
    for await (const chunk of this.chunks({ start, end: start + target.length - 1, reuse: true, signal })) {
      target.set(chunk, filled);
      filled += chunk.length;
    }
    return filled;
  }

  async #fillFromAhead(target: Uint8Array, start: number, signal: AbortSignal | undefined): Promise<number> {
    const end = Math.min(start + target.length, this.size);
    let ahead = this.#ahead;
    if (!ahead || start < ahead.start || end > ahead.start + ahead.bytes.length) {
      ahead = { start, bytes: Buffer.allocUnsafe(Math.min(READ_AHEAD_BYTES, this.size - start)) };
      await this.#fill(ahead.bytes, start, signal);
      this.#ahead = ahead;
    }
    return ahead.bytes.copy(target, 0, start - ahead.start, end - ahead.start);
  }
}

/** A stream of what `source` gives. The signal that `source` gets aborts when the stream is destroyed. */
export function byteStream(
  source: (range: ReadRange) => AsyncIterable<Buffer>,
  given: ReadStreamOptions | BufferEncoding,
): Readable {
  const { signal, encoding, start, end, verify }: ReadStreamOptions =
    typeof given === "string" ? { encoding: given } : given;
  const destroyed = new AbortController();
  const chunks = source({ start, end, verify, signal: destroyed.signal })[Symbol.asyncIterator]();
  return new Readable({
    signal,
    encoding,
    read(): void {
      chunks.next().then(
        ({ done, value }) => this.push(done ? null : value),
        (error: Error) => this.destroy(error),
      );
    },
    destroy(error, done): void {
      destroyed.abort();
      Promise.resolve(chunks.return?.()).then(() => done(error), done);
    },
  });
}
