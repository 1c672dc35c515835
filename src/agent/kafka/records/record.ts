import { AvroReader } from "../../../flume/events/encoding.ts";
import { At, Attribute, badBatch, checkRecordCount, readLong } from "./layout.ts";

/** A fetched record. Its parts are ranges of `bytes`, so that it costs no copy. */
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

/** Stands for each record in turn, which spares the garbage collector an object for each. */
export interface RecordCursor extends FetchedRecord {
  /** Moves to the next record, at first to the first, and says whether there is one. */
  next(): boolean;
}

const MIN_RECORD_BYTES = 7;

/** Moves past a key, value or header, and gives its start, or -1 if it is null. */
function skipNullable(reader: AvroReader): number {
  const length = reader.int();
  return length === -1 ? -1 : reader.skip(length);
}

/** Reads the records of `batch` out of `bytes`, which is its body after decompression. It checks them all first. */
export function readRecords(batch: Buffer, bytes: Buffer): RecordCursor {
  const checker = new BatchCursor(batch, bytes);
  while (checker.next());
  return new BatchCursor(batch, bytes);
}

export function cursorOver(records: readonly FetchedRecord[]): RecordCursor {
  let index = 0;
  const cursor = {
    ...(records[0] as FetchedRecord),
    next(): boolean {
      Object.assign(cursor, records[index]);
      return index++ < records.length;
    },
  };
  return cursor;
}

class BatchCursor implements RecordCursor {
  offset: number;
  timestamp: number;
  readonly bytes: Buffer;
  keyStart = -1;
  keyEnd = 0;
  valueStart = 0;
  valueEnd = 0;
  headerCount = 0;
  headersStart = 0;
  readonly #reader: AvroReader;
  readonly #baseOffset: number;
  readonly #baseTimestamp: number;
  readonly #hasAppendTime: boolean;
  readonly #lastDelta: number;
  #delta = -1;
  #left: number;

  constructor(batch: Buffer, bytes: Buffer) {
    const count = batch.readInt32BE(At.count);
    checkRecordCount(count);
    if (count * MIN_RECORD_BYTES > bytes.length) throw badBatch(`${count} records in ${bytes.length} bytes`);
    this.bytes = bytes;
    this.#reader = new AvroReader(bytes);
    this.#left = count;
    this.#lastDelta = batch.readInt32BE(At.lastOffsetDelta);
    this.#hasAppendTime = (batch.readInt16BE(At.attributes) & Attribute.appendTime) !== 0;
    this.#baseOffset = readLong(batch, At.baseOffset);
    this.#baseTimestamp = readLong(batch, this.#hasAppendTime ? At.maxTimestamp : At.baseTimestamp);
    this.offset = this.#baseOffset;
    this.timestamp = this.#baseTimestamp;
  }

  next(): boolean {
    const reader = this.#reader;
    if (this.#left-- <= 0) {
      if (reader.remaining > 0) throw badBatch(`${reader.remaining} bytes follow its last record`);
      return false;
    }
    const end = reader.int() + reader.position;
    reader.skip(1);
    const timeDelta = reader.int();
    const delta = reader.int();
    if (delta <= this.#delta || delta > this.#lastDelta) throw badBatch("its offsets are out of order");
    this.#delta = delta;
    this.offset = this.#baseOffset + delta;
    this.timestamp = this.#baseTimestamp + (this.#hasAppendTime ? 0 : timeDelta);
    this.keyStart = skipNullable(reader);
    this.keyEnd = reader.position;
    const valueStart = skipNullable(reader);
    this.valueEnd = reader.position;
    this.valueStart = valueStart < 0 ? this.valueEnd : valueStart;
    this.headerCount = reader.int();
    this.headersStart = reader.position;
    for (let parts = 2 * this.headerCount; parts > 0; parts--) skipNullable(reader);
    if (reader.position !== end) throw badBatch("a record does not have the length that it gives");
    return true;
  }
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
