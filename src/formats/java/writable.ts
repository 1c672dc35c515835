/**
 * The parts that Hadoop's `Writable` classes are made of. A variable-length integer from -112 to 127 is one byte.
 * For any other, the first byte gives the sign and the count of big-endian bytes that follow.
 */
import { HowdahError } from "../../base/errors.ts";

export function vlong(value: number | bigint): Buffer {
  if (value >= -112 && value <= 127) return Buffer.of(Number(value));
  const digits = (value < 0 ? ~BigInt(value) : BigInt(value)).toString(16);
  const bytes = Buffer.from(digits.length % 2 ? `0${digits}` : digits, "hex");
  return Buffer.concat([Buffer.of((value < 0 ? -120 : -112) - bytes.length), bytes]);
}

/** A length and the bytes, which for a string is a `Text`. */
export function sized(value: string | Uint8Array): Buffer {
  const bytes = Buffer.from(value);
  return Buffer.concat([vlong(bytes.length), bytes]);
}

export function readVlong(source: { take(count: number): Buffer }): number | bigint {
  const first = source.take(1).readInt8();
  if (first >= -112) return first;
  const isNegative = first < -120;
  const value = BigInt(`0x${source.take((isNegative ? -120 : -112) - first).toString("hex")}`);
  return isNegative ? ~value : value;
}

/** Throws `ERR_MALFORMED` where the bytes run out. */
export class WritableReader {
  #rest: Buffer;

  constructor(bytes: Uint8Array) {
    this.#rest = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  take(count: number): Buffer {
    if (count < 0 || count > this.#rest.length)
      throw new HowdahError("ERR_MALFORMED", "It is cut short or damaged.");
    const bytes = this.#rest.subarray(0, count);
    this.#rest = this.#rest.subarray(count);
    return bytes;
  }

  number(): number {
    return Number(readVlong(this));
  }

  bigint(): bigint {
    return BigInt(readVlong(this));
  }

  bytes(): Buffer {
    return this.take(this.number());
  }

  text(): string {
    return this.bytes().toString();
  }
}
