/** Values in Parquet's PLAIN encoding, back to back. A boolean takes a byte here, and is packed when its page ends. */
import type { ByteBuilder } from "../spans/builder.ts";

export type PhysicalType = "BOOLEAN" | "INT32" | "INT64" | "FLOAT" | "DOUBLE" | "BYTE_ARRAY";

export type PlainValue = boolean | number | bigint | Buffer;

export interface PlainEncoding {
  /** The size of each value, or 0 if each has its length before it. */
  readonly width: number;
  /** Orders the values at two offsets. */
  compare(values: ByteBuilder, a: number, b: number): number;
  read(values: ByteBuilder, at: number): PlainValue;
}

export const LENGTH_BYTES = 4;

/** The offset of the value after the one at `at`. */
export function nextValue({ view }: ByteBuilder, at: number, width: number): number {
  return at + (width || LENGTH_BYTES + view.getInt32(at, true));
}

export const plainEncodings: Record<PhysicalType, PlainEncoding> = {
  BOOLEAN: {
    width: 1,
    compare: ({ view }, a, b) => view.getUint8(a) - view.getUint8(b),
    read: ({ view }, at) => view.getUint8(at) !== 0,
  },
  INT32: {
    width: 4,
    compare: ({ view }, a, b) => view.getInt32(a, true) - view.getInt32(b, true),
    read: ({ view }, at) => view.getInt32(at, true),
  },
  INT64: {
    width: 8,
    compare: ({ view }, a, b) =>
      view.getInt32(a + 4, true) - view.getInt32(b + 4, true) ||
      view.getUint32(a, true) - view.getUint32(b, true),
    read: ({ view }, at) => view.getBigInt64(at, true),
  },
  FLOAT: {
    width: 4,
    compare: ({ view }, a, b) => view.getFloat32(a, true) - view.getFloat32(b, true),
    read: ({ view }, at) => view.getFloat32(at, true),
  },
  DOUBLE: {
    width: 8,
    compare: ({ view }, a, b) => view.getFloat64(a, true) - view.getFloat64(b, true),
    read: ({ view }, at) => view.getFloat64(at, true),
  },
  BYTE_ARRAY: {
    width: 0,
    compare({ bytes, view }, a, b): number {
      const aLength = view.getInt32(a, true);
      const bLength = view.getInt32(b, true);
      const end = LENGTH_BYTES + Math.min(aLength, bLength);
      for (let at = LENGTH_BYTES; at < end; at++) {
        const difference = (bytes[a + at] as number) - (bytes[b + at] as number);
        if (difference !== 0) return difference;
      }
      return aLength - bLength;
    },
    read: (values, at) => Buffer.from(values.bytes.subarray(at + LENGTH_BYTES, nextValue(values, at, 0))),
  },
};

/** The least and the greatest of a column chunk's values, by which a query skips its row group. */
export class ValueBounds {
  readonly #encoding: PlainEncoding;
  #min: PlainValue | undefined;
  #max: PlainValue | undefined;

  constructor(encoding: PlainEncoding) {
    this.#encoding = encoding;
  }

  add(values: ByteBuilder): void {
    if (values.length === 0) return;
    const { width, compare, read } = this.#encoding;
    let least = 0;
    let greatest = 0;
    for (let at = 0; at < values.length; at = nextValue(values, at, width)) {
      if (compare(values, at, greatest) > 0) greatest = at;
      else if (compare(values, at, least) < 0) least = at;
    }
    const [min, max] = [read(values, least), read(values, greatest)];
    if (this.#min === undefined || isLess(min, this.#min)) this.#min = min;
    if (this.#max === undefined || isLess(this.#max, max)) this.#max = max;
  }

  /** The two zeros are equal, so the format asks that bounds hold both. */
  get statistics(): { min_value?: PlainValue; max_value?: PlainValue } {
    return { min_value: this.#min === 0 ? -0 : this.#min, max_value: this.#max === 0 ? 0 : this.#max };
  }
}

function isLess(a: PlainValue, b: PlainValue): boolean {
  return Buffer.isBuffer(a) ? a.compare(b as Buffer) < 0 : a < b;
}
