/** Prints a Parquet file as a JSON object for each row, a row group at a time. */
import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { decompress as unzstd } from "fzstd";
import {
  type AsyncBuffer,
  type Compressors,
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type RowGroup,
  snappyUncompress,
} from "hyparquet";
import { codeOf, messageOf } from "../../base/errors.ts";
import { checkLength, damaged, overLimit, type RandomAccess, unsupported } from "../input.ts";

const MAX_ROW_GROUP_BYTES = 2 ** 30;
/** A larger row group is decoded in several passes, since each value becomes an object. */
const PASS = { values: 2_000_000, bytes: 128 * 1024 * 1024 };
const ROWS_AT_ONCE = 256;

const compressors: Compressors = {
  SNAPPY(bytes, length): Uint8Array {
    const plain = new Uint8Array(checkLength(length));
    snappyUncompress(bytes, plain);
    return plain;
  },
  GZIP: (bytes, length) => gunzipSync(bytes, { maxOutputLength: checkLength(length) || 1 }),
  BROTLI: (bytes, length) => brotliDecompressSync(bytes, { maxOutputLength: checkLength(length) || 1 }),
  ZSTD: (bytes, length) => unzstd(bytes, new Uint8Array(checkLength(length))),
};

const utf8 = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();

const parsers = {
  timestampFromMilliseconds: (count: bigint): string => isoTime(count, 3),
  timestampFromMicroseconds: (count: bigint): string => isoTime(count, 6),
  timestampFromNanoseconds: (count: bigint): string => isoTime(count, 9),
  dateFromDays: (days: number): string => isoTime(BigInt(days) * 86_400n, 0).replace(/T.*/, ""),
  stringFromBytes: utf8,
  jsonFromBytes: utf8,
};

export async function* parquetText(file: RandomAccess): AsyncIterable<string> {
  const metadata = await decoding(parquetMetadataAsync(keepingReads(file)));
  const columns = printersOf(metadata);
  let groupStart = 0;
  for (const group of metadata.row_groups) {
    const rows = Number(group.num_rows);
    const step = Math.ceil(rows / passesFor(group));
    const options = { file: keepingReads(file), metadata, compressors, parsers, utf8: false };
    for (let done = 0; done < rows; done += step) {
      const range = { rowStart: groupStart + done, rowEnd: groupStart + Math.min(done + step, rows) };
      const objects = await decoding(parquetReadObjects({ ...options, ...range }));
      for (let at = 0; at < objects.length; at += ROWS_AT_ONCE) {
        const lines = objects
          .slice(at, at + ROWS_AT_ONCE)
          .map((row) => `{${columns.map((print) => print(row)).join(",")}}\n`);
        yield lines.join("");
      }
    }
    groupStart += rows;
  }
}

function passesFor({ columns, total_byte_size: plainBytes }: RowGroup): number {
  const chunks = columns.flatMap(({ meta_data: chunk }) => chunk ?? []);
  const other = chunks.find(({ codec }) => codec !== "UNCOMPRESSED" && !(codec in compressors));
  if (other) throw unsupported(`Parquet's codec ${other.codec}`);
  const storedBytes = chunks.reduce((sum, chunk) => sum + Number(chunk.total_compressed_size), 0);
  if (storedBytes > MAX_ROW_GROUP_BYTES) throw overLimit("a row group", "1 GiB");
  const values = chunks.reduce((sum, chunk) => sum + Number(chunk.num_values), 0);
  return Math.ceil(Math.max(1, values / PASS.values, Number(plainBytes) / PASS.bytes));
}

/** So that the passes over a row group read it once. */
function keepingReads(file: RandomAccess): AsyncBuffer {
  const reads = new Map<string, Promise<ArrayBuffer>>();
  async function read(start: number, end: number): Promise<ArrayBuffer> {
    if (!(start >= 0 && start <= end && end <= file.size)) throw damaged("it points outside itself");
    if (end - start > MAX_ROW_GROUP_BYTES) throw overLimit("a row group or footer", "1 GiB");
    const bytes = new Uint8Array(end - start);
    await file.fill(bytes, start);
    return bytes.buffer;
  }
  return {
    byteLength: file.size,
    slice(start, end = file.size): Promise<ArrayBuffer> {
      const bytes = reads.get(`${start} ${end}`) ?? read(start, end);
      reads.set(`${start} ${end}`, bytes);
      return bytes;
    },
  };
}

/** The library's own errors say what is wrong with the bytes, and have no code. */
function decoding<T>(work: Promise<T>): Promise<T> {
  return work.catch((error) => {
    const isOfBytes = error.name !== "AbortError" && /^(Z_|ERR__|ERR_BUFFER|$)/.test(codeOf(error) ?? "");
    throw isOfBytes ? damaged(messageOf(error)) : error;
  });
}

/** The library would round a decimal to a double, so it is told that each is a plain integer. */
function printersOf(metadata: FileMetaData): ((row: Record<string, unknown>) => string)[] {
  const printers = parquetSchema(metadata).children.map(({ element }) => {
    const start = `${JSON.stringify(element.name)}:`;
    if (element.converted_type !== "DECIMAL")
      return (row: Record<string, unknown>) => start + json(row[element.name]);
    Object.assign(element, { converted_type: undefined, logical_type: undefined });
    return (row: Record<string, unknown>) => start + decimal(row[element.name], element.scale ?? 0);
  });
  if (metadata.schema.some((element) => element.converted_type === "DECIMAL")) {
    throw unsupported("A decimal inside a list, map or struct");
  }
  return printers;
}

function json(value: unknown): string {
  if (value === undefined || value === null) return "null";
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number" && !Number.isFinite(value)) return `"${value}"`;
  if (typeof value !== "object") return JSON.stringify(value);
  if (value instanceof Uint8Array) return JSON.stringify(utf8(value));
  if (Array.isArray(value)) return `[${value.map(json).join(",")}]`;
  return `{${Object.entries(value)
    .map(([name, each]) => `${JSON.stringify(name)}:${json(each)}`)
    .join(",")}}`;
}

function decimal(value: unknown, scale: number): string {
  if (value === undefined || value === null) return "null";
  const unscaled =
    value instanceof Uint8Array
      ? BigInt.asIntN(8 * value.length, BigInt(`0x0${Buffer.from(value).toString("hex")}`))
      : BigInt(value as number);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  return `${unscaled < 0n ? "-" : ""}${scale > 0 ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits}`;
}

/** `count` is in units of a second with this many decimal places. */
function isoTime(count: bigint, places: number): string {
  const unit = 10n ** BigInt(places);
  const fraction = ((count % unit) + unit) % unit;
  const second = new Date(Number((count - fraction) / unit) * 1000).toJSON();
  return second ? `${second.slice(0, -4)}${String(fraction).padStart(places, "0")}Z` : String(count);
}
