/** Events as records and records as events, the way Flume's Kafka channel has them. */
import { BatchBuilder, type EventBatch, encodeHeaders } from "../../../flume/events/batch.ts";
import { isWithinEventLimit, MAX_HEADERS } from "../../../flume/events/event.ts";
import type { Span } from "../../contracts/cursors.ts";
import type { Reason, Rejection } from "../../contracts/rejection.ts";
import type { Fetched } from "../../kafka/consumer/fetcher.ts";
import {
  BAD_PARTITION,
  flumeEventIn,
  isPartitionNumber,
  notAnEvent,
  TOO_LARGE,
  unreadable,
} from "../../kafka/flume-records.ts";
import type { OutgoingRun } from "../../kafka/producer/producer.ts";
import { recordsOf } from "../../kafka/records/fetched.ts";
import { type FetchedRecord, keyTextOf } from "../../kafka/records/record.ts";
import { endOfAlike } from "../../kafka/records/run.ts";
import type { KafkaChannelOptions } from "./options.ts";

const NOT_AN_EVENT = notAnEvent("parseAsFlumeEvent");
const NO_HEADERS = encodeHeaders(new Map());
const NONE: [] = [];
/** A fetch can expand a hundredfold, so its events come in parts of about this size. */
const PART_BYTES = 2 * 1024 * 1024;
/** A part ends after so many runs of rejected records, since each is a span in the checkpoint for a while. */
const PART_REJECTED_SPANS = 100;

export function recordsOfEvents(
  batches: readonly EventBatch[],
  {
    topic,
    isFlumeEvent,
    puts,
  }: Pick<KafkaChannelOptions, "topic" | "isFlumeEvent"> & {
    puts: Pick<KafkaChannelOptions["puts"], "partitionHeader" | "partition">;
  },
): { runs: OutgoingRun[]; rejected: [OutgoingRun, Reason][] } {
  const { partitionHeader } = puts;
  const names = ["key", ...(partitionHeader === undefined ? [] : [partitionHeader])].map((name) =>
    Buffer.from(name),
  );
  const runs: OutgoingRun[] = [];
  const rejected: [OutgoingRun, Reason][] = [];
  const timestamp = Date.now();
  for (const batch of batches) {
    for (let start = 0, end = 0; start < batch.length; start = end) {
      const headers = batch.headers(start);
      end = endOfAlike(batch, start, headers, names);
      const text = headers.get("key");
      const key = text === undefined ? undefined : Buffer.from(text);
      const named = partitionHeader === undefined ? undefined : headers.get(partitionHeader);
      const partition = named === undefined ? puts.partition : Number(named);
      const run = { batch, start, end, isFlumeEvent, topic, partition, key, timestamp, headers: NONE };
      if (named === undefined || isPartitionNumber(named)) runs.push(run);
      else rejected.push([run, BAD_PARTITION]);
    }
  }
  return { runs, rejected };
}

/** All that a partition has to deliver from offset `from` up to `end`. */
export interface FetchedEvents {
  readonly from: number;
  readonly end: number;
  readonly batch: EventBatch;
  /** Each event's offset. */
  readonly offsets: readonly number[];
  /** The first event's record's timestamp. */
  readonly time: number;
  readonly rejected: readonly Rejection[];
  /** The offsets of those. */
  readonly rejectedSpans: readonly Span[];
}

export async function* eventsOfFetch(
  fetched: Fetched,
  isFlumeEvent: boolean,
  isDelivered: (offset: number) => boolean,
): AsyncGenerator<FetchedEvents> {
  const { topic, partition } = fetched;
  const builder = new BatchBuilder();
  let part = newPart(fetched.from);
  let bytes = 0;
  function reject(rejection: Rejection, offset: number): void {
    const { rejected, rejectedSpans } = part;
    const start = rejectedSpans.at(-1)?.end === offset ? (rejectedSpans.pop() as Span).start : offset;
    rejected.push(rejection);
    rejectedSpans.push({ start, end: offset + 1 });
  }
  for (const batch of fetched.batches) {
    const record = await recordsOf(batch).catch((error: unknown) => {
      if (!isDelivered(batch.end - 1)) reject(unreadable(fetched, batch, error), batch.end - 1);
      return undefined;
    });
    while (record?.next()) {
      const { offset, valueStart, valueEnd } = record;
      if (offset < part.from || isDelivered(offset)) continue;
      if (bytes >= PART_BYTES || part.rejectedSpans.length >= PART_REJECTED_SPANS) {
        yield { ...part, end: offset, batch: builder.build() };
        [part, bytes] = [newPart(offset), 0];
      }
      bytes += valueEnd - valueStart;
      const reason = append(record, isFlumeEvent, builder);
      if (!reason) {
        if (part.offsets.push(offset) === 1) part.time = record.timestamp;
        continue;
      }
      const key = keyTextOf(record);
      const event = {
        headers: new Map(key === undefined ? [] : [["key", key]]),
        body: Buffer.from(record.bytes.subarray(valueStart, valueEnd)),
      };
      reject({ event, reason, origin: { topic, partition, offset } }, offset);
    }
  }
  yield { ...part, end: fetched.end, batch: builder.build() };
}

function newPart(from: number) {
  return { from, offsets: [] as number[], time: 0, rejected: [] as Rejection[], rejectedSpans: [] as Span[] };
}

/** Appends the record's event, or gives the reason to set it aside. The record's key overwrites the `key` header. */
function append(record: FetchedRecord, isFlumeEvent: boolean, builder: BatchBuilder): Reason | undefined {
  const value = record.bytes.subarray(record.valueStart, record.valueEnd);
  const event = isFlumeEvent ? flumeEventIn(value) : undefined;
  if (isFlumeEvent && !event) return NOT_AN_EVENT;
  const key = keyTextOf(record);
  const keyed =
    key === undefined ? undefined : (event?.headers(0) ?? new Map<string, string>()).set("key", key);
  if (keyed && keyed.size > MAX_HEADERS) return TOO_LARGE;
  const headers = keyed ? encodeHeaders(keyed) : (event?.encodedHeaders(0) ?? NO_HEADERS);
  const body = event?.body(0) ?? value;
  if (!isWithinEventLimit(headers, body.length)) return TOO_LARGE;
  builder.append(headers, body);
  return undefined;
}
