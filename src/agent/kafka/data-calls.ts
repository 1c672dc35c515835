/** Fetch and Produce, with their record batches left as bytes. The library's own calls decode and encode them. */
import { type API, createAPI, type Reader, Writer } from "#kafka-library";
import { NO_BYTES } from "../../flume/events/encoding.ts";
import type { FetchOptions } from "./options.ts";
import { byTopic, type TopicPartition } from "./partitions.ts";

export const READ_COMMITTED = 1;
/** In place of a replica's id, or of a leader's epoch. */
export const NONE = -1;

export interface PartitionOffset extends TopicPartition {
  readonly offset: number;
}

export interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: number;
}

export interface FetchAnswer extends TopicPartition {
  readonly errorCode: number;
  readonly aborted: readonly AbortedTransaction[];
  /** It may begin before the offset that was asked for, and end inside a batch. */
  readonly batches: Buffer;
}

export interface PartitionBatch extends TopicPartition {
  readonly bytes: Buffer;
}

export interface ProduceTerms {
  readonly transactionalId: string | undefined;
  readonly acks: number;
  readonly timeoutMs: number;
}

export interface ProduceAnswer extends TopicPartition {
  readonly errorCode: number;
}

function writePartitions<T extends TopicPartition>(
  writer: Writer,
  items: readonly T[],
  write: (item: T) => void,
): Writer {
  const topics = byTopic(items, (item) => item);
  writer.appendInt32(topics.length);
  for (const { name, partitions } of topics) {
    writer.appendString(name, false).appendInt32(partitions.length);
    for (const item of partitions) {
      writer.appendInt32(item.partition);
      write(item);
    }
  }
  return writer;
}

function readPartitions<T>(reader: Reader, read: (head: ProduceAnswer) => T): T[] {
  const list = <Item>(item: () => Item): Item[] => reader.readArray(item, false, false);
  return list(() => {
    const topic = reader.readString(false);
    return list(() => read({ topic, partition: reader.readInt32(), errorCode: reader.readInt16() }));
  }).flat();
}

function fetchRequest(limits: FetchOptions, from: readonly PartitionOffset[]): Writer {
  const writer = Writer.create().appendInt32(NONE).appendInt32(limits.maxWaitMs).appendInt32(limits.minBytes);
  // A session id of 0 and an epoch of -1 ask for no fetch session, so no topics are forgotten at the end.
  writer.appendInt32(limits.maxBytes).appendInt8(READ_COMMITTED).appendInt32(0).appendInt32(NONE);
  return writePartitions(writer, from, ({ offset }) =>
    writer
      .appendInt32(NONE)
      .appendInt64(BigInt(offset))
      .appendInt64(-1n)
      .appendInt32(limits.maxPartitionBytes),
  ).appendInt32(0);
}

export function fetchAnswers(reader: Reader): FetchAnswer[] {
  // The throttle time, and the session's error and id.
  reader.skip(10);
  return readPartitions(reader, (head) => {
    // The high watermark, the last stable offset and the log's start.
    reader.skip(24);
    const aborted = reader.readArray(
      () => ({ producerId: reader.readInt64(), firstOffset: Number(reader.readInt64()) }),
      false,
      false,
    );
    return { ...head, aborted, batches: reader.readNullableBytes(false) ?? NO_BYTES };
  });
}

function produceRequest(terms: ProduceTerms, batches: readonly PartitionBatch[]): Writer {
  const writer = Writer.create().appendString(terms.transactionalId, false);
  writer.appendInt16(terms.acks).appendInt32(terms.timeoutMs);
  writer.context.noResponse = terms.acks === 0;
  return writePartitions(writer, batches, ({ bytes }) => writer.appendBytes(bytes, false));
}

function produceAnswers(reader: Reader): ProduceAnswer[] {
  return readPartitions(reader, (head) => {
    // The batch's offset, the time of its append and the log's start.
    reader.skip(24);
    return head;
  });
}

function define<Args extends unknown[], Answer>(
  [key, version]: [number, number],
  request: (...args: Args) => Writer,
  answer: (reader: Reader) => Answer,
): API<Args, Answer> {
  return createAPI(key, version, request, (_id, _key, _version, reader) => answer(reader), false, false);
}

// These are the first versions that allow zstd, and came with Kafka 2.1.
export const fetchApi = define([1, 10], fetchRequest, fetchAnswers);
export const produceApi = define([0, 7], produceRequest, produceAnswers);
