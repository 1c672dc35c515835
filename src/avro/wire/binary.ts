import { HowdahError } from "../../base/errors.ts";
import { SHORT_TEXT, writeAscii } from "../../formats/ascii.ts";

export const NO_BYTES: Buffer = Buffer.alloc(0);

/** The most bytes that a length or count takes. */
export const MAX_INT_BYTES = 5;

export function malformed(problem: string): HowdahError {
  return new HowdahError("ERR_MALFORMED", `Malformed Avro data: ${problem}.`);
}

/** A cursor over Avro's binary encoding. It checks each length and count against the bytes left. */
export class AvroReader {
  readonly buffer: Buffer;
  position = 0;

  constructor(buffer: Buffer) {
    this.buffer = buffer;
  }

  get remaining(): number {
    return this.buffer.length - this.position;
  }

  /** A zigzag varint. It is exact up to 2^52, far beyond any length or count. */
  int(): number {
    let byte = this.#byte();
    let zigzag = byte & 0x7f;
    for (let scale = 0x80; byte > 0x7f; scale *= 0x80) {
      if (scale > 2 ** 63) throw malformed("a number is longer than 10 bytes");
      byte = this.#byte();
      zigzag += (byte & 0x7f) * scale;
    }
    if (zigzag < 2 ** 31) return (zigzag >> 1) ^ -(zigzag & 1);
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }

  boolean(): boolean {
    return this.#byte() !== 0;
  }

  /** The index of a union's branch or an enum's symbol. */
  index(choices: number): number {
    const index = this.int();
    if (index < 0 || index >= choices) throw malformed(`choice ${index} where there are ${choices}`);
    return index;
  }

  /** Moves past `length` bytes, and gives their start. */
  skip(length: number): number {
    if (length < 0 || length > this.remaining) {
      throw malformed(`a length of ${length} with ${this.remaining} bytes left`);
    }
    this.position += length;
    return this.position - length;
  }

  /** Moves past a string or bytes, and gives the start of the content. */
  skipBytes(): number {
    return this.skip(this.int());
  }

  fixed(length: number): Buffer {
    return this.buffer.subarray(this.skip(length), this.position);
  }

  bytes(): Buffer {
    return this.fixed(this.int());
  }

  string(): string {
    return this.buffer.toString("utf8", this.skipBytes(), this.position);
  }

  /** The number of items in the next block of an array or map; 0 at its end. */
  blockCount(minItemBytes: number): number {
    let count = this.int();
    // A negative count is followed by the block's size in bytes.
    if (count < 0) {
      count = -count;
      this.int();
    }
    if (count * minItemBytes > this.remaining) {
      throw malformed(`a count of ${count} with ${this.remaining} bytes left`);
    }
    return count;
  }

  map<Value>(readValue: (reader: AvroReader) => Value, maxEntries = Infinity): Map<string, Value> {
    const map = new Map<string, Value>();
    for (let count = this.blockCount(2); count > 0; count = this.blockCount(2)) {
      if (map.size + count > maxEntries) throw malformed(`a map has more than ${maxEntries} entries`);
      while (count-- > 0) map.set(this.string(), readValue(this));
    }
    return map;
  }

  #byte(): number {
    if (this.position >= this.buffer.length) throw malformed("it ends in the middle of a value");
    return this.buffer[this.position++] as number;
  }
}

/** Writes a length, count or index, and gives the position after it. */
export function writeInt(target: Uint8Array, position: number, value: number): number {
  let at = position;
  let zigzag = (value << 1) >>> 0;
  for (; zigzag > 0x7f; zigzag >>>= 7) target[at++] = zigzag | 0x80;
  target[at++] = zigzag;
  return at;
}

export function encodeInt(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(MAX_INT_BYTES);
  return bytes.subarray(0, writeInt(bytes, 0, value));
}

/** The most bytes that a string or bytes can take, with the length. */
function roomFor(value: string | Uint8Array): number {
  if (typeof value !== "string") return MAX_INT_BYTES + value.length;
  return MAX_INT_BYTES + (value.length <= SHORT_TEXT ? 3 * value.length : Buffer.byteLength(value));
}

/** Writes a string or bytes, and gives the position after it. The two differ only in their schema. */
function writeBytes(target: Buffer, position: number, value: string | Uint8Array): number {
  let start = writeInt(target, position, value.length);
  if (typeof value !== "string") {
    target.set(value, start);
  } else if (value.length > SHORT_TEXT || !writeAscii(target, start, value)) {
    start = writeInt(target, position, Buffer.byteLength(value));
    return start + target.write(value, start);
  }
  return start + value.length;
}

export function encodeBytes(value: string | Uint8Array): Buffer {
  const bytes = Buffer.allocUnsafe(roomFor(value));
  return bytes.subarray(0, writeBytes(bytes, 0, value));
}

/** The int 0, which is also false, an empty map, the end of an array and a union's first branch. */
export const ZERO: Buffer = Buffer.of(0);

export function encodeMap(
  map: ReadonlyMap<string, string | Uint8Array> | readonly [string, string][],
): Buffer {
  let count = 0;
  let room = MAX_INT_BYTES + ZERO.length;
  for (const [key, value] of map) {
    count++;
    room += roomFor(key) + roomFor(value);
  }
  if (count === 0) return ZERO;
  const bytes = Buffer.allocUnsafe(room);
  let at = writeInt(bytes, 0, count);
  for (const [key, value] of map) at = writeBytes(bytes, writeBytes(bytes, at, key), value);
  return bytes.subarray(0, writeInt(bytes, at, 0));
}
