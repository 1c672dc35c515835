/** What the source, the sink and the channel agree on about records that hold events. */
import { messageOf } from "../../base/errors.ts";
import { EventBatch } from "../../flume/events/batch.ts";
import type { Reason, Rejection } from "../contracts/rejection.ts";
import type { TopicPartition } from "./partitions.ts";
import type { FetchedBatch } from "./records/fetched.ts";

export const TOO_LARGE: Reason = {
  code: "ERR_TOO_LARGE",
  message:
    "It is over the limits of an event, 64 MiB and 65,536 headers. Have its producer send smaller records.",
};

export const BAD_PARTITION: Reason = {
  code: "ERR_KAFKA_PARTITION",
  message: "Its partition header is not a whole number from 0. Mend the header, or unset partitionIdHeader.",
};

export function isPartitionNumber(header: string): boolean {
  return /^\+?\d{1,9}$/.test(header);
}

/** `key` is the one that asks for Flume's format. */
export function notAnEvent(key: string): Reason {
  return {
    code: "ERR_NOT_FLUME_EVENT",
    message: `Its value is not an event in Flume's Avro format. Check ${key}, and who writes to the topic.`,
  };
}

export function flumeEventIn(value: Buffer): EventBatch | undefined {
  try {
    return EventBatch.fromBytes(value, 1);
  } catch {
    return undefined;
  }
}

/** A batch whose CRC is right and whose content is not can never be read, so it is set aside as it came. */
export function unreadable(
  { topic, partition }: TopicPartition,
  { bytes, end }: FetchedBatch,
  error: unknown,
): Rejection {
  return {
    event: {
      headers: { topic, partition: String(partition), offset: String(end - 1) },
      body: Buffer.from(bytes),
    },
    reason: {
      code: "ERR_MALFORMED",
      message: `${messageOf(error)} The body is the whole batch. Check its producer.`,
    },
    origin: { topic, partition, offset: end - 1 },
  };
}
