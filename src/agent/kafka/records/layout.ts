/**
 * A record batch, in the format that Kafka has had since 0.11. Its records use the same zigzag varints as Avro.
 *
 *     | header | records, compressed together |
 *     record: | length | attributes | timestamp delta | offset delta | key | value | header count | headers |
 */
import { HowdahError } from "../../../base/errors.ts";

/** Where each field of the header starts. The CRC covers all that follows it. */
export const At = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  baseSequence: 53,
  count: 57,
  records: 61,
} as const;

export const MAGIC = 2;
export const Attribute = { codec: 0x07, appendTime: 0x08, transactional: 0x10, control: 0x20 } as const;

/** In the order of their numbers in the attributes. */
export const CODECS = ["none", "gzip", "snappy", "lz4", "zstd"] as const;
export type KafkaCodec = (typeof CODECS)[number];

/** The most that one batch may expand to. */
export const MAX_BATCH_BYTES = 256 * 1024 * 1024;

/** Each becomes an object, so their number has a limit of its own. */
export function checkRecordCount(count: number): void {
  if (count > 1_000_000) throw badBatch("it is over the limit of 1,000,000 records");
}

export function badBatch(problem: string): HowdahError {
  return new HowdahError("ERR_MALFORMED", `Malformed record batch: ${problem}.`);
}

/** Exact up to 2^53, which no offset or timestamp reaches. */
export function readLong(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
}
