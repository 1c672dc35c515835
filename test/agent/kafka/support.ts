import { crc32, gzipSync } from "node:zlib";
import { recordsOf } from "../../../src/agent/kafka/records/fetched.ts";
import { At, Attribute } from "../../../src/agent/kafka/records/layout.ts";
import { NO_STAMP, RecordBatchWriter, stampBatch } from "../../../src/agent/kafka/records/writer.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { crc32c } from "../../../src/formats/crc/crc.ts";

export const record = (value, { key = undefined, timestamp = 1e12, headers = {} } = {}) => ({
  key: key === undefined ? undefined : Buffer.from(key),
  batch: EventBatch.from([{ body: value }]),
  start: 0,
  end: 1,
  isFlumeEvent: false,
  timestamp,
  headers: Object.entries(headers).map((pair) => pair.map((text: string) => Buffer.from(text))),
});

/** A batch as a broker would send it. With a producer it is transactional. */
export async function batchOf(
  records,
  { codec = "none", baseOffset = 0, producer = undefined, isControl = false } = {},
) {
  const batch = await new RecordBatchWriter().write(records, codec);
  stampBatch(batch, producer ? { ...NO_STAMP, producerId: producer, isTransactional: true } : NO_STAMP);
  batch.writeBigInt64BE(BigInt(baseOffset));
  if (isControl) batch[At.attributes + 1] |= Attribute.control;
  return withCrc(batch);
}

export function withCrc(batch: Buffer) {
  batch.writeUInt32BE(crc32c(batch.subarray(At.attributes)), At.crc);
  return batch;
}

function int(bytes: number, value: number) {
  const all = Buffer.alloc(8);
  all.writeBigInt64BE(BigInt(value));
  return all.subarray(8 - bytes);
}

/** A message from before Kafka 0.11, with no key. */
export function legacyMessage({ offset, value, magic = 1, codec = 0 }) {
  const time = magic === 1 ? [int(8, 1e12)] : [];
  const body = Buffer.concat([
    Buffer.of(magic, codec),
    ...time,
    int(4, -1),
    int(4, value.length),
    Buffer.from(value),
  ]);
  return Buffer.concat([int(8, offset), int(4, body.length + 4), int(4, crc32(body)), body]);
}

export function legacyWrapper(lastOffset: number, values: string[]) {
  const inner = Buffer.concat(values.map((value, offset) => legacyMessage({ offset, value })));
  return legacyMessage({ offset: lastOffset, value: gzipSync(inner), codec: 1 });
}

export async function recordsIn(batch) {
  const records = [];
  for (const cursor = await recordsOf(batch); cursor.next(); ) records.push({ ...cursor });
  return records;
}
