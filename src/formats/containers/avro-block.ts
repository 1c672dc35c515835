import { Cursor, damaged, overLimit } from "../input.ts";
import type { AvroSchema } from "./avro-schema.ts";

const MAX_DEPTH = 1000;
const MAX_VALUES = 4_000_000;
/** Nulls and records take no bytes, so a block's size alone does not bound the work that it makes. */
const MAX_VALUES_PER_BYTE = 64;

const WIDTHS = { null: 0, boolean: 1, float: 4, double: 8 };

/** Walks the records of one block of a container, and counts what they hold as it goes. */
export class AvroBlock extends Cursor {
  #valuesInRecord = 0;
  #valuesLeft = MAX_VALUES + MAX_VALUES_PER_BYTE * this.remaining;

  /** To be called for each value. A record's own has depth 0. */
  count(depth: number): void {
    if (depth === 0) this.#valuesInRecord = 0;
    if (depth > MAX_DEPTH) throw overLimit("a record", "1,000 levels of nesting");
    if (++this.#valuesInRecord > MAX_VALUES) throw overLimit("a record", "4,000,000 values");
    if (--this.#valuesLeft < 0) throw overLimit("a block", "64 values for each byte");
  }

  /** Calls back for each item of an array or a map. */
  items(read: () => void): void {
    for (let count = Number(zigzag(this)); count !== 0; count = Number(zigzag(this))) {
      // A negative count has the size of its items after it.
      if (count < 0) zigzag(this);
      if (Math.abs(count) > MAX_VALUES) throw overLimit("a record", "4,000,000 values");
      for (let left = Math.abs(count); left > 0; left--) read();
    }
  }

  choose<T>(choices: readonly T[]): T {
    const choice = choices[Number(zigzag(this))];
    if (choice === undefined) throw damaged("a value does not fit the schema");
    return choice;
  }

  sized(): Buffer {
    return this.take(Number(zigzag(this)));
  }

  skipValue(schema: AvroSchema, depth = 0): void {
    this.count(depth);
    switch (schema.type) {
      case "record":
        for (const field of schema.fields) this.skipValue(field.type, depth + 1);
        break;
      case "union":
        this.skipValue(this.choose(schema.branches), depth + 1);
        break;
      case "array":
        this.items(() => this.skipValue(schema.items, depth + 1));
        break;
      case "map":
        this.items(() => {
          this.skip(Number(zigzag(this)));
          this.skipValue(schema.values, depth + 1);
        });
        break;
      case "enum":
        this.choose(schema.symbols);
        break;
      case "int":
      case "long":
        zigzag(this);
        break;
      case "string":
      case "bytes":
        this.skip(Number(zigzag(this)));
        break;
      default:
        this.skip(schema.type === "fixed" ? schema.size : WIDTHS[schema.type]);
    }
  }
}

/** Avro's int and long. One of up to four bytes is a number. */
export function zigzag(cursor: Cursor): number | bigint {
  let small = 0;
  for (let shift = 0; shift < 28; shift += 7) {
    const byte = cursor.byte();
    small |= (byte & 0x7f) << shift;
    if (byte < 0x80) return (small >> 1) ^ -(small & 1);
  }
  let large = BigInt(small);
  for (let shift = 28n; shift < 70n; shift += 7n) {
    const byte = cursor.byte();
    large |= BigInt(byte & 0x7f) << shift;
    if (byte < 0x80) return (large >> 1n) ^ -(large & 1n);
  }
  throw damaged("a number has no end");
}
