import { MAX_INT_BYTES, writeInt } from "../../../flume/events/encoding.ts";
import { crc32c } from "../../../formats/crc/crc.ts";
import { compress } from "./codecs.ts";
import { At, Attribute, CODECS, type KafkaCodec, MAGIC } from "./layout.ts";

export interface RecordContent {
  readonly key: Uint8Array | undefined;
  readonly value: Uint8Array;
  /** For a record that makes its `value` anew each time. */
  readonly valueLength?: number;
  readonly timestamp: number;
  readonly headers: readonly (readonly [name: Uint8Array, value: Uint8Array])[];
}

/** Lets a broker recognise a batch that it has had. */
export interface BatchStamp {
  readonly producerId: bigint;
  readonly producerEpoch: number;
  readonly sequence: number;
  readonly isTransactional: boolean;
}

export const NO_STAMP: BatchStamp = {
  producerId: -1n,
  producerEpoch: -1,
  sequence: -1,
  isTransactional: false,
};

/** The attributes, a timestamp of up to 8 bytes, and five lengths or counts. */
const MAX_RECORD_OVERHEAD = 1 + 8 + 5 * MAX_INT_BYTES;

/** An upper bound on what a record adds to a batch. */
export function recordBytes(record: RecordContent): number {
  const { key, headers, valueLength = record.value.length } = record;
  let bytes = MAX_RECORD_OVERHEAD + (key?.length ?? 0) + valueLength;
  for (const header of headers) bytes += 2 * MAX_INT_BYTES + header[0].length + header[1].length;
  return bytes;
}

/** Encodes one or more records as a batch, which needs `stampBatch` before it is sent. */
export async function encodeBatch(records: readonly RecordContent[], codec: KafkaCodec): Promise<Buffer> {
  const baseTimestamp = (records[0] as RecordContent).timestamp;
  let batch = Buffer.allocUnsafe(records.reduce<number>((sum, each) => sum + recordBytes(each), At.records));
  let [at, maxTimestamp]: [number, number] = [At.records, baseTimestamp];
  for (let index = 0; index < records.length; index++) {
    const record = records[index] as RecordContent;
    at = writeRecord(batch, at, record, index, record.timestamp - baseTimestamp);
    maxTimestamp = Math.max(maxTimestamp, record.timestamp);
  }
  batch = batch.subarray(0, at);
  if (codec !== "none")
    batch = Buffer.concat([batch.subarray(0, At.records), await compress(codec, batch.subarray(At.records))]);
  batch.fill(0, 0, At.records);
  batch.writeInt32BE(batch.length - At.leaderEpoch, At.length);
  batch.writeInt32BE(-1, At.leaderEpoch);
  batch.writeInt8(MAGIC, At.magic);
  batch.writeInt16BE(CODECS.indexOf(codec), At.attributes);
  batch.writeInt32BE(records.length - 1, At.lastOffsetDelta);
  batch.writeBigInt64BE(BigInt(baseTimestamp), At.baseTimestamp);
  batch.writeBigInt64BE(BigInt(maxTimestamp), At.maxTimestamp);
  batch.writeInt32BE(records.length, At.count);
  return batch;
}

export function stampBatch(batch: Buffer, stamp: BatchStamp): void {
  const codec = batch.readInt16BE(At.attributes) & Attribute.codec;
  batch.writeInt16BE(codec | (stamp.isTransactional ? Attribute.transactional : 0), At.attributes);
  batch.writeBigInt64BE(stamp.producerId, At.producerId);
  batch.writeInt16BE(stamp.producerEpoch, At.producerEpoch);
  batch.writeInt32BE(stamp.sequence, At.baseSequence);
  batch.writeUInt32BE(crc32c(batch.subarray(At.attributes)), At.crc);
}

function writeRecord(
  target: Buffer,
  start: number,
  { key, value, headers }: RecordContent,
  offsetDelta: number,
  timeDelta: number,
): number {
  let length = 1 + sizeOf(timeDelta) + sizeOf(offsetDelta) + sizeOf(headers.length);
  length += partSize(key) + partSize(value);
  for (const header of headers) length += partSize(header[0]) + partSize(header[1]);
  let at = writeInt(target, start, length);
  target[at++] = 0;
  at = writeInt(target, writeLong(target, at, timeDelta), offsetDelta);
  at = writeInt(target, writePart(target, writePart(target, at, key), value), headers.length);
  for (const header of headers) at = writePart(target, writePart(target, at, header[0]), header[1]);
  return at;
}

const zigzag = (value: number): number => (value < 0 ? -2 * value - 1 : 2 * value);

function sizeOf(value: number): number {
  let size = 1;
  for (let limit = 0x80, coded = zigzag(value); limit <= coded; limit *= 0x80) size++;
  return size;
}

/** Unlike `writeInt`, takes a negative number, and one that is beyond 32 bits. */
function writeLong(target: Buffer, start: number, value: number): number {
  let at = start;
  let rest = zigzag(value);
  for (; rest > 0x7f; rest = Math.floor(rest / 0x80)) target[at++] = (rest % 0x80) | 0x80;
  target[at] = rest;
  return at + 1;
}

function partSize(part: Uint8Array | undefined): number {
  return part ? sizeOf(part.length) + part.length : 1;
}

function writePart(target: Buffer, start: number, part: Uint8Array | undefined): number {
  const at = writeLong(target, start, part ? part.length : -1);
  if (!part) return at;
  target.set(part, at);
  return at + part.length;
}
