import { SHORT_TEXT, writeAscii } from "../ascii.ts";

const LONG_MAX = 2n ** 63n - 1n;

/** Appends protobuf values to a buffer that grows. A field is its tag, written by `uint32`, then its value. */
export class Writer {
  #buffer: Buffer;
  #length = 0;

  constructor(expectedBytes = 256) {
    this.#buffer = Buffer.allocUnsafe(expectedBytes);
  }

  get length(): number {
    return this.#length;
  }

  finish(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }

  /** Keeps only the first bytes. The rest, which `finish` may have given out, will be written over. */
  truncate(length: number): this {
    this.#length = length;
    return this;
  }

  uint32(value: number): this {
    this.#reserve(5);
    this.#length = this.#putVarint(value, this.#length);
    return this;
  }

  int32(value: number): this {
    return (value | 0) >= 0 ? this.uint32(value) : this.int64(value | 0);
  }

  sint32(value: number): this {
    return this.uint32((value << 1) ^ (value >> 31));
  }

  bool(value: boolean): this {
    return this.uint32(value ? 1 : 0);
  }

  int64(value: number | bigint): this {
    if (typeof value === "number" && value >= 0 && value <= Number.MAX_SAFE_INTEGER) {
      return this.#varint64(value >>> 0, (value / 2 ** 32) >>> 0);
    }
    const bits = BigInt.asUintN(64, toLong(value));
    return this.#varint64(Number(bits & 0xffff_ffffn), Number(bits >> 32n));
  }

  sint64(value: number | bigint): this {
    if (typeof value === "number" && value >= 0 && value < 2 ** 52) return this.int64(value * 2);
    const long = toLong(value);
    return this.int64((long << 1n) ^ (long >> 63n));
  }

  fixed32(value: number): this {
    this.#length = this.#reserve(4).writeInt32LE(value | 0, this.#length);
    return this;
  }

  fixed64(value: number | bigint): this {
    this.#length = this.#reserve(8).writeBigInt64LE(toLong(value), this.#length);
    return this;
  }

  float(value: number): this {
    this.#length = this.#reserve(4).writeFloatLE(value, this.#length);
    return this;
  }

  double(value: number): this {
    this.#length = this.#reserve(8).writeDoubleLE(value, this.#length);
    return this;
  }

  string(value: string): this {
    const start = this.begin();
    const buffer = this.#reserve(value.length * 3);
    const isPut = value.length <= SHORT_TEXT && writeAscii(buffer, this.#length, value);
    this.#length += isPut ? value.length : buffer.write(value, this.#length);
    return this.end(start);
  }

  bytes(value: Uint8Array): this {
    return this.uint32(value.length).raw(value);
  }

  /** Bytes with no length before them. */
  raw(value: Uint8Array): this {
    this.#reserve(value.length).set(value, this.#length);
    this.#length += value.length;
    return this;
  }

  /** A message behind its length: a nested field, or what Hadoop calls "delimited". */
  message<T>(type: { write(writer: Writer, value: T): void }, value: T): this {
    const start = this.begin();
    type.write(this, value);
    return this.end(start);
  }

  /** Leaves one byte for the length of what follows, which is enough for most. */
  begin(): number {
    this.#reserve(1);
    return ++this.#length;
  }

  /** Fills in the length of all that was written since `begin`, making room if it needs more bytes. */
  end(start: number): this {
    const size = this.#length - start;
    if (size > 0x7f) {
      const extra = Math.floor((31 - Math.clz32(size)) / 7);
      this.#reserve(extra).copyWithin(start + extra, start, this.#length);
      this.#length += extra;
    }
    this.#putVarint(size, start - 1);
    return this;
  }

  /** Fills the four bytes at `start` with the big-endian length of all that follows them. */
  endFrame(start: number): void {
    this.#buffer.writeInt32BE(this.#length - start - 4, start);
  }

  #varint64(low: number, high: number): this {
    const buffer = this.#reserve(10);
    for (; high !== 0; high >>>= 7) {
      buffer[this.#length++] = low | 0x80;
      low = (low >>> 7) | (high << 25);
    }
    this.#length = this.#putVarint(low, this.#length);
    return this;
  }

  #putVarint(value: number, at: number): number {
    let rest = value >>> 0;
    for (; rest > 0x7f; rest >>>= 7) this.#buffer[at++] = rest | 0x80;
    this.#buffer[at] = rest;
    return at + 1;
  }

  #reserve(count: number): Buffer {
    if (this.#length + count > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.#buffer.length * 2, this.#length + count + 64));
      this.#buffer.copy(larger, 0, 0, this.#length);
      this.#buffer = larger;
    }
    return this.#buffer;
  }
}

/** Java's `Long.MAX_VALUE` rounds up to 2^63 as a number, and has to come back as itself. */
function toLong(value: number | bigint): bigint {
  return typeof value === "number" && value >= 2 ** 63 ? LONG_MAX : BigInt.asIntN(64, BigInt(value));
}
