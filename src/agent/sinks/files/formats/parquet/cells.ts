/** For each type of column: which texts fit it, and the Parquet value that each gives. */
import type { Zone } from "../../../../../formats/java/dates/zone.ts";
import type { ParquetType } from "../../../../../formats/parquet/file-writer.ts";
import type { ByteBuilder } from "../../../../../formats/spans/builder.ts";
import { ByteNames } from "../../../../../formats/spans/names.ts";
import { readDouble, readLong } from "../../../../../formats/spans/numbers.ts";
import type { ByteSpan } from "../../../../../formats/spans/span.ts";
import { LogTimes } from "../../../../../formats/spans/times.ts";
import type { ColumnType } from "./columns.ts";

export interface CellType {
  readonly parquet: ParquetType;
  /** Completes "is not …". */
  readonly expects: string;
  /** Gives whether the text fits. If so, it adds the value to `out`, when that is given. */
  convert(text: ByteSpan, out: ByteBuilder | undefined): boolean;
}

const BOOLEANS = new ByteNames<number>();
for (const [value, word] of ["false", "true"].entries()) {
  for (const spelling of [word, word.toUpperCase(), word.replace(/./, (first) => first.toUpperCase())]) {
    BOOLEANS.add(spelling, value);
  }
}

function addBytes(text: ByteSpan, out: ByteBuilder | undefined): true {
  out?.int32(text.length);
  out?.span(text);
  return true;
}

const FIXED_TYPES: Record<Exclude<ColumnType, "timestamp">, CellType> = {
  string: {
    parquet: { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } },
    expects: "text in UTF-8",
    convert: (text, out) => text.isUtf8() && addBytes(text, out),
  },
  binary: { parquet: { type: "BYTE_ARRAY" }, expects: "bytes", convert: addBytes },
  int: {
    parquet: { type: "INT32" },
    expects: "a whole number of 32 bits",
    convert(text, out): boolean {
      const value = Number(readLong(text));
      if ((value | 0) !== value) return false;
      out?.int32(value);
      return true;
    },
  },
  bigint: {
    parquet: { type: "INT64" },
    expects: "a whole number of 64 bits",
    convert(text, out): boolean {
      const value = readLong(text);
      if (value === undefined) return false;
      out?.int64(value);
      return true;
    },
  },
  float: {
    parquet: { type: "FLOAT" },
    expects: "a number within a float's range",
    convert(text, out): boolean {
      const value = Math.fround(readDouble(text));
      if (!Number.isFinite(value)) return false;
      out?.float32(value);
      return true;
    },
  },
  double: {
    parquet: { type: "DOUBLE" },
    expects: "a finite number",
    convert(text, out): boolean {
      const value = readDouble(text);
      if (!Number.isFinite(value)) return false;
      out?.float64(value);
      return true;
    },
  },
  boolean: {
    parquet: { type: "BOOLEAN" },
    expects: "true or false",
    convert({ bytes, start, end }, out): boolean {
      const value = BOOLEANS.get(bytes, start, end);
      if (value === undefined) return false;
      out?.byte(value);
      return true;
    },
  },
};

function timestamp(zone: Zone): CellType {
  const times = new LogTimes(zone);
  return {
    parquet: {
      type: "INT64",
      converted_type: "TIMESTAMP_MICROS",
      logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" },
    },
    expects: "a time in ISO 8601, or a number since 1970 whose size shows its unit",
    convert(text, out): boolean {
      if (!times.read(text)) return false;
      const { milliseconds, microseconds } = times;
      const value = milliseconds * 1000 + microseconds;
      out?.int64(Number.isSafeInteger(value) ? value : BigInt(milliseconds) * 1000n + BigInt(microseconds));
      return true;
    },
  };
}

/** `zone` is that of times which name none. */
export function cellType(type: ColumnType, zone: Zone): CellType {
  return type === "timestamp" ? timestamp(zone) : FIXED_TYPES[type];
}
