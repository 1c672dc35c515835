import { HowdahError } from "../../base/errors.ts";
import { decodeText } from "./text.ts";

export function malformed(why: string): HowdahError {
  return new HowdahError("ERR_MALFORMED", `A protobuf message is malformed: ${why}.`);
}

/** In all the repeated fields of one message. Two bytes make an item, which may take a hundred in memory. */
export const MAX_ITEMS = 1_000_000;
const NUMBERS_PER_ITEM = 8;

/** The class of what `subarray` gives. That method asks V8's runtime for the memory anew at each call. */
const BufferView: new (memory: ArrayBufferLike, offset: number, length: number) => Buffer = Reflect.get(
  Buffer,
  Symbol.species,
);

/** Reads protobuf values, never past the end of the message that they are in. Integers are signed, as in Java. */
export class Reader {
  readonly #buffer: Buffer;
  #memory: ArrayBufferLike | undefined;
  #position = 0;
  #end: number;
  /** The upper half of the varint read last. */
  #high = 0;
  #room = MAX_ITEMS * NUMBERS_PER_ITEM;

  constructor(bytes: Uint8Array) {
    this.#buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#end = bytes.length;
  }

  get remaining(): number {
    return this.#end - this.#position;
  }

  int32(): number {
    const first = this.#buffer[this.#position] as number;
    this.#high = 0;
    // Most tags and lengths have one byte, and without the loop this is small enough to be inlined.
    if (first >= 0x80 || this.#position >= this.#end) return this.#longVarint();
    this.#position++;
    return first;
  }

  #longVarint(): number {
    const buffer = this.#buffer;
    const end = this.#end;
    for (let at = this.#position, low = 0, high = 0, shift = 0; shift < 70; shift += 7) {
      if (at >= end) throw malformed("it ends inside a number");
      const byte = buffer[at++] as number;
      if (shift < 32) low |= (byte & 0x7f) << shift;
      if (shift >= 28) high |= shift === 28 ? (byte & 0x7f) >> 4 : (byte & 0x7f) << (shift - 32);
      if (byte >= 0x80) continue;
      this.#position = at;
      this.#high = high;
      return low;
    }
    throw malformed("a number is longer than 10 bytes");
  }

  sint32(): number {
    const zigzag = this.int32();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  bool(): boolean {
    return (this.int32() | this.#high) !== 0;
  }

  int64(): number {
    const low = this.int32();
    // V8 stores a small integer in place, and the result of arithmetic on doubles in an object of its own.
    return this.#high === 0 && low >= 0 ? low : this.#high * 2 ** 32 + (low >>> 0);
  }

  int64Big(): bigint {
    const low = this.int32() >>> 0;
    return this.#high === 0 ? BigInt(low) : (BigInt(this.#high) << 32n) + BigInt(low);
  }

  sint64(): number {
    const low = this.int32();
    const half = (this.#high >>> 0) * 2 ** 31 + (low >>> 1);
    return low & 1 ? -half - 1 : half;
  }

  sint64Big(): bigint {
    const zigzag = BigInt.asUintN(64, this.int64Big());
    return (zigzag >> 1n) ^ -(zigzag & 1n);
  }

  fixed32(): number {
    return this.#buffer.readInt32LE(this.#advance(4));
  }

  fixed64(): number {
    const low = this.fixed32() >>> 0;
    return this.fixed32() * 2 ** 32 + low;
  }

  fixed64Big(): bigint {
    return this.#buffer.readBigInt64LE(this.#advance(8));
  }

  float(): number {
    return this.#buffer.readFloatLE(this.#advance(4));
  }

  double(): number {
    return this.#buffer.readDoubleLE(this.#advance(8));
  }

  string(): string {
    return decodeText(this.#buffer, this.#advance(this.#size()), this.#position);
  }

  /** A view of the input, which it keeps in memory: copy what is stored for long. */
  bytes(): Buffer {
    const size = this.#size();
    this.#memory ??= this.#buffer.buffer;
    return new BufferView(this.#memory, this.#buffer.byteOffset + this.#advance(size), size);
  }

  /** A message behind its length: a nested field, or what Hadoop calls "delimited". */
  message<T>(type: { read(reader: Reader): T }): T {
    const outerEnd = this.#end;
    const size = this.#size();
    this.#end = this.#position + size;
    const value = type.read(this);
    this.#end = outerEnd;
    return value;
  }

  /** Adds a value to a repeated field, and counts it. */
  add<T>(list: T[], value: T): void {
    this.#room -= typeof value === "number" ? 1 : NUMBERS_PER_ITEM;
    if (this.#room < 0) {
      const limit = `${MAX_ITEMS} items or ${MAX_ITEMS * NUMBERS_PER_ITEM} numbers`;
      throw new HowdahError(
        "ERR_TOO_LARGE",
        `The lists of a protobuf message are over the limit of ${limit}.`,
      );
    }
    list.push(value);
  }

  /** Calls `readOne` for each value of a packed field. */
  packed(readOne: () => void): void {
    const outerEnd = this.#end;
    const size = this.#size();
    this.#end = this.#position + size;
    while (this.remaining > 0) readOne();
    this.#end = outerEnd;
  }

  /** Passes over the value of a field that the schema does not list. */
  skip(tag: number): void {
    const wireType = tag & 7;
    if (tag >>> 3 === 0) throw malformed("a field has the number 0");
    if (wireType === 0) this.int32();
    else if (wireType === 1) this.#advance(8);
    else if (wireType === 2) this.#advance(this.#size());
    else if (wireType === 5) this.#advance(4);
    else throw malformed(`a field has wire type ${wireType}`);
  }

  #size(): number {
    const size = this.int32();
    if (this.#high !== 0 || size < 0 || size > this.remaining)
      throw malformed("a field is longer than the bytes left");
    return size;
  }

  #advance(count: number): number {
    if (count > this.remaining) throw malformed("it ends inside a field");
    this.#position += count;
    return this.#position - count;
  }
}
