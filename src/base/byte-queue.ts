import { Fifo } from "./fifo.ts";
import { CHUNK_OVERHEAD_BYTES } from "./frame-budget.ts";

/** Bytes that arrived in chunks, read from the front. A read copies only when it spans chunks that lie apart. */
export class ByteQueue {
  readonly #chunks = new Fifo<Buffer>();
  /** How much of the first chunk has been read. */
  #offset = 0;
  #length = 0;
  /** While this is set, each chunk that has been read to its end is added to it. */
  spent: Buffer[] | undefined;

  get length(): number {
    return this.#length;
  }

  /** The memory that the bytes take. */
  get heldBytes(): number {
    return this.#length + this.#chunks.length * CHUNK_OVERHEAD_BYTES;
  }

  push(chunk: Buffer): void {
    if (chunk.length === 0) return;
    this.#chunks.push(chunk);
    this.#length += chunk.length;
  }

  /** The first `count` bytes, left in the queue. */
  peek(count: number): Buffer {
    if (count > this.#length) throw new RangeError(`Asked for ${count} bytes of ${this.#length}`);
    const first = this.#chunks.at(0);
    if (first && this.#offset + count <= first.length)
      return first.subarray(this.#offset, this.#offset + count);
    if (first && this.#areAdjacent(first, count)) {
      return Buffer.from(first.buffer, first.byteOffset + this.#offset, count);
    }
    const joined = Buffer.allocUnsafe(count);
    for (let index = 0, filled = 0; filled < count; index++) {
      filled += (this.#chunks.at(index) as Buffer).copy(joined, filled, index === 0 ? this.#offset : 0);
    }
    return joined;
  }

  /** The big-endian integer `at` bytes from the front, left in the queue. */
  peekInt32(at = 0): number {
    const first = this.#chunks.at(0);
    const isWhole = first && this.#offset + at + 4 <= first.length;
    return isWhole ? first.readInt32BE(this.#offset + at) : this.peek(at + 4).readInt32BE(at);
  }

  take(count: number): Buffer {
    const bytes = this.peek(count);
    this.skip(count);
    return bytes;
  }

  /** Moves the first `count` bytes to `pieces`, and never copies. */
  takeInto(pieces: Buffer[], count: number): void {
    for (let left = count; left > 0; ) {
      const length = Math.min(left, (this.#chunks.at(0) as Buffer).length - this.#offset);
      pieces.push(this.take(length));
      left -= length;
    }
  }

  skip(count: number): void {
    this.#length -= count;
    this.#offset += count;
    for (let first = this.#chunks.at(0); first && this.#offset >= first.length; first = this.#chunks.at(0)) {
      this.#offset -= first.length;
      this.#chunks.shift();
      this.spent?.push(first);
    }
  }

  /** Whether the chunks that hold the first `count` bytes follow each other in one buffer. */
  #areAdjacent(first: Buffer, count: number): boolean {
    for (let index = 1, length = first.length; length < this.#offset + count; index++) {
      const next = this.#chunks.at(index) as Buffer;
      if (next.byteOffset !== first.byteOffset + length || next.buffer !== first.buffer) return false;
      length += next.length;
    }
    return true;
  }
}

export function byteLengthOf(parts: readonly Uint8Array[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}
