import { ByteQueue } from "../base/byte-queue.ts";
import { HowdahError, messageOf } from "../base/errors.ts";

export type Chunks = AsyncIterable<Buffer>;

/** A file that can be read at any place. */
export interface RandomAccess {
  readonly size: number;
  fill(target: Uint8Array, position: number): Promise<unknown>;
}

/** The most that is held of one record or block, before or after decompression. */
export const MAX_BLOCK_BYTES = 256 * 1024 * 1024;

export function damaged(problem: string): HowdahError {
  return new HowdahError("ERR_DAMAGED", `The file is damaged or unfinished: ${problem}`);
}

/** For a call into a library, whose errors say what is wrong with the bytes. */
export function orDamaged<T>(decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    throw damaged(messageOf(error));
  }
}

export function unsupported(what: string): HowdahError {
  return new HowdahError("ENOTSUP", `${what} is not supported`);
}

export function overLimit(what: string, limit: string): HowdahError {
  return new HowdahError("ERR_TOO_LARGE", `The file has ${what} over the limit of ${limit}`);
}

export function checkLength(length: number): number {
  if (!(length >= 0)) throw damaged(`it gives a length of ${length}`);
  if (length <= MAX_BLOCK_BYTES) return length;
  throw overLimit("a record or block", "256 MiB");
}

/** Reads bytes that are at hand. */
export class Cursor {
  readonly #bytes: Buffer;
  position = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.position;
  }

  byte(): number {
    return this.#bytes[this.#advance(1)] as number;
  }

  take(count: number): Buffer {
    return this.#bytes.subarray(this.#advance(count), this.position);
  }

  skip(count: number): void {
    this.#advance(count);
  }

  #advance(count: number): number {
    if (!(count >= 0 && count <= this.remaining)) throw damaged("it ends inside a value");
    this.position += count;
    return this.position - count;
  }
}

/** Reads bytes as they arrive. */
export class Input {
  readonly queue = new ByteQueue();
  readonly #source: AsyncIterator<Buffer> | Iterator<Buffer>;

  constructor(source: Chunks | Buffer) {
    this.#source = Buffer.isBuffer(source) ? [source].values() : source[Symbol.asyncIterator]();
  }

  /** Waits until `count` bytes are queued. False if the file ends first. */
  async has(count: number): Promise<boolean> {
    while (this.queue.length < count) {
      const { done, value } = await this.#source.next();
      if (done) return false;
      this.queue.push(value);
    }
    return true;
  }

  /** As many as `count` bytes, which stay to be read. */
  async peek(count: number): Promise<Buffer> {
    await this.has(count);
    return this.queue.peek(Math.min(count, this.queue.length));
  }

  async take(count: number): Promise<Buffer> {
    if (!(await this.has(checkLength(count)))) throw damaged("it ends inside a record or block");
    return this.queue.take(count);
  }

  /** Holds none of the bytes, however many they are. */
  async skip(count: number): Promise<void> {
    if (!(count >= 0)) throw damaged(`it gives a length of ${count}`);
    for (let left = count; left > 0; ) {
      if (!(await this.has(1))) throw damaged("it ends inside a record or block");
      const some = Math.min(left, this.queue.length);
      this.queue.skip(some);
      left -= some;
    }
  }

  async int32(): Promise<number> {
    return (await this.take(4)).readInt32BE();
  }

  /** A number of variable length, which is 10 bytes at most. */
  async varying(read: (cursor: Cursor) => number | bigint): Promise<number> {
    const cursor = new Cursor(await this.peek(10));
    const value = Number(read(cursor));
    this.queue.skip(cursor.position);
    return value;
  }

  async *rest(): Chunks {
    while (await this.has(1)) yield this.queue.take(this.queue.length);
  }

  async close(): Promise<void> {
    await this.#source.return?.();
  }
}

export type Decompressor = (input: Input) => Chunks;

/** Above this, a block is measured before it is kept. */
const SMALL_BLOCK_BYTES = 16 * 1024 * 1024;

/** Bytes whose count is known before the work of making them is done. */
export interface Packed {
  readonly length: number;
  unpack(): Buffer;
}

const bytesOf = (part: Buffer | Packed): Buffer => (Buffer.isBuffer(part) ? part : part.unpack());

/** Decompresses a block. One that is over the limit is refused in little memory, however it swells. */
export async function expand(
  block: Buffer,
  decompress: (input: Input) => AsyncIterable<Buffer | Packed>,
): Promise<Buffer> {
  const parts: Buffer[] = [];
  let length = 0;
  for await (const part of decompress(new Input(block))) {
    length = checkLength(length + part.length);
    if (length <= SMALL_BLOCK_BYTES) parts.push(bytesOf(part));
  }
  if (length <= SMALL_BLOCK_BYTES) return Buffer.concat(parts, length);
  const plain = Buffer.allocUnsafe(length);
  let filled = 0;
  for await (const part of decompress(new Input(block))) filled += bytesOf(part).copy(plain, filled);
  return plain;
}
