import { AvroReader } from "../../../flume/events/encoding.ts";
import { At, Attribute, badBatch, checkRecordCount, readLong } from "./layout.ts";

/** A fetched record. Its parts are ranges of `bytes`, so that a record costs one object and no copy. */
export interface FetchedRecord {
  readonly offset: number;
  readonly timestamp: number;
  readonly bytes: Buffer;
  /** -1 if it has no key. */
  readonly keyStart: number;
  readonly keyEnd: number;
  /** A null value is empty. */
  readonly valueStart: number;
  readonly valueEnd: number;
  readonly headerCount: number;
  readonly headersStart: number;
}

const MIN_RECORD_BYTES = 7;

/** Moves past a key, value or header, and gives its start, or -1 if it is null. */
function skipNullable(reader: AvroReader): number {
  const length = reader.int();
  return length === -1 ? -1 : reader.skip(length);
}

/**
 * Reads the records of `batch` out of `bytes`, which is its body after decompression. It checks them all first, and then
 * reads them again one by one: a whole batch of objects would outlive the young generation, which costs more.
 */
export function readRecords(batch: Buffer, bytes: Buffer): Iterable<FetchedRecord> {
  for (const _ of walkRecords(batch, bytes));
  return { [Symbol.iterator]: () => walkRecords(batch, bytes) };
}

function* walkRecords(batch: Buffer, bytes: Buffer): Generator<FetchedRecord> {
  const baseOffset = readLong(batch, At.baseOffset);
  const lastDelta = batch.readInt32BE(At.lastOffsetDelta);
  const hasAppendTime = batch.readInt16BE(At.attributes) & Attribute.appendTime;
  const baseTimestamp = readLong(batch, hasAppendTime ? At.maxTimestamp : At.baseTimestamp);
  const count = batch.readInt32BE(At.count);
  checkRecordCount(count);
  if (count * MIN_RECORD_BYTES > bytes.length) throw badBatch(`${count} records in ${bytes.length} bytes`);
  const reader = new AvroReader(bytes);
  for (let previous = -1, left = count; left > 0; left--) {
    const end = reader.int() + reader.position;
    reader.skip(1);
    const timeDelta = reader.int();
    const delta = reader.int();
    if (delta <= previous || delta > lastDelta) throw badBatch("its offsets are out of order");
    previous = delta;
    const keyStart = skipNullable(reader);
    const keyEnd = reader.position;
    const valueStart = skipNullable(reader);
    const valueEnd = reader.position;
    const headerCount = reader.int();
    const headersStart = reader.position;
    for (let parts = 2 * headerCount; parts > 0; parts--) skipNullable(reader);
    if (reader.position !== end) throw badBatch("a record does not have the length that it gives");
    yield {
      offset: baseOffset + delta,
      timestamp: hasAppendTime ? baseTimestamp : baseTimestamp + timeDelta,
      bytes,
      keyStart,
      keyEnd,
      valueStart: valueStart < 0 ? valueEnd : valueStart,
      valueEnd,
      headerCount,
      headersStart,
    };
  }
  if (reader.remaining > 0) throw badBatch(`${reader.remaining} bytes follow its last record`);
}

/** A record's key as Java reads it, in UTF-8. */
export function keyTextOf({ bytes, keyStart, keyEnd }: FetchedRecord): string | undefined {
  return keyStart < 0 ? undefined : bytes.toString("utf8", keyStart, keyEnd);
}

/** The last value of each of a record's headers, as UTF-8. Those that are null are left out. */
export function headersOf({ bytes, headerCount, headersStart }: FetchedRecord): Map<string, string> {
  const reader = new AvroReader(bytes);
  reader.position = headersStart;
  const text = (): string | undefined => {
    const start = skipNullable(reader);
    return start < 0 ? undefined : bytes.toString("utf8", start, reader.position);
  };
  const headers = new Map<string, string>();
  for (let left = headerCount; left > 0; left--) {
    const [name, value] = [text(), text()];
    if (name !== undefined && value !== undefined) headers.set(name, value);
  }
  return headers;
}
