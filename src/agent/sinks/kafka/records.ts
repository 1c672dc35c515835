import type { EventBatch } from "../../../flume/events/batch.ts";
import { systemZone } from "../../../formats/java/dates/zone.ts";
import type { Reason } from "../../contracts/rejection.ts";
import { TOPIC_RULE } from "../../kafka/config/client-keys.ts";
import { BAD_PARTITION, isPartitionNumber } from "../../kafka/flume-records.ts";
import { isTopicName } from "../../kafka/partitions.ts";
import type { OutgoingRun } from "../../kafka/producer/producer.ts";
import { endOfAlike, indexesOf } from "../../kafka/records/run.ts";
import { timeEscapes } from "../files/routing/local-time.ts";
import type { PathTemplate } from "../files/routing/path-template.ts";
import { readTimestamp } from "../files/routing/timestamps.ts";

export interface RecordFormat {
  readonly topic: PathTemplate;
  readonly topicHeader: string | undefined;
  readonly partitionHeader: string | undefined;
  readonly partition: number | undefined;
  readonly timestampHeader: string | undefined;
  /** For some of an event's headers, the record's header that gets it. */
  readonly headerNames: ReadonlyMap<string, string>;
  /** Whether a value is the whole `AvroFlumeEvent`, and not just the body. */
  readonly isFlumeEvent: boolean;
}

const BAD_TOPIC: Reason = {
  code: "ERR_KAFKA_TOPIC",
  message: `Its headers give no valid topic: ${TOPIC_RULE}. Mend the header with an interceptor.`,
};
const NO_TIME = "kafka.topic has time escapes, and its timestamp header is missing or not in milliseconds.";

/** Makes records of events, as Flume's sink does. */
export class EventConverter {
  readonly #format: RecordFormat;
  readonly #isOrigin: (topic: string) => boolean;
  /** The headers whose values matter to a record. */
  readonly #headerNames: Buffer[];
  #lastTopic = "";
  #letters = { second: Number.NaN, texts: {} as Record<string, string> };

  /** `isOrigin` says whether a Kafka source reads that topic into the sink's channel. */
  constructor(format: RecordFormat, isOrigin: (topic: string) => boolean) {
    this.#format = format;
    this.#isOrigin = isOrigin;
    const { topic, topicHeader, partitionHeader, timestampHeader, headerNames } = format;
    const inTopic = [...topic.headers, topic.usesTime ? "timestamp" : undefined];
    const names = ["key", topicHeader, partitionHeader, timestampHeader, ...inTopic, ...headerNames.keys()];
    this.#headerNames = names.flatMap((name) => (name === undefined ? [] : [Buffer.from(name)]));
  }

  convert(
    batch: EventBatch,
    isSkipped: (index: number) => boolean,
  ): { runs: OutgoingRun[]; rejected: Map<number, Reason> } {
    const runs: OutgoingRun[] = [];
    const rejected = new Map<number, Reason>();
    const now = Date.now();
    for (let start = 0, end = 1, alikeUntil = 0; start < batch.length; start = end++) {
      if (isSkipped(start)) continue;
      const headers = batch.headers(start);
      if (start >= alikeUntil) alikeUntil = endOfAlike(batch, start, headers, this.#headerNames);
      while (end < alikeUntil && !isSkipped(end)) end++;
      const run = this.#runOf({ batch, start, end }, headers, now);
      if ("code" in run) for (const index of indexesOf({ start, end })) rejected.set(index, run);
      else runs.push(run);
    }
    return { runs, rejected };
  }

  #runOf(
    { batch, start, end }: Pick<OutgoingRun, "batch" | "start" | "end">,
    headers: ReadonlyMap<string, string>,
    now: number,
  ): OutgoingRun | Reason {
    const { isFlumeEvent, partitionHeader, timestampHeader, headerNames } = this.#format;
    const header = (name: string | undefined): string | undefined =>
      name === undefined ? undefined : headers.get(name);
    const topic = this.#topicOf(headers);
    if (typeof topic !== "string") return topic;
    if (topic !== this.#lastTopic || topic === "") {
      if (!isTopicName(topic)) return BAD_TOPIC;
      this.#lastTopic = topic;
    }
    const [partition, time, key] = [header(partitionHeader), header(timestampHeader), headers.get("key")];
    if (partition !== undefined && !isPartitionNumber(partition)) return BAD_PARTITION;
    const own: [Buffer, Buffer][] = [];
    for (const [name, ownName] of headerNames) {
      const value = headers.get(name);
      if (value !== undefined) own.push([Buffer.from(ownName), Buffer.from(value)]);
    }
    return {
      batch,
      start,
      end,
      isFlumeEvent,
      topic,
      partition: partition === undefined ? this.#format.partition : Number(partition),
      key: key === undefined ? undefined : Buffer.from(key),
      // As in Flume, a record whose header is no time gets the time of its sending.
      timestamp: time !== undefined && /^\+?\d{1,15}$/.test(time) ? Number(time) : now,
      headers: own,
    };
  }

  #topicOf(headers: ReadonlyMap<string, string>): string | Reason {
    const { topic: template, topicHeader } = this.#format;
    const named = topicHeader === undefined ? undefined : headers.get(topicHeader);
    // Flume would send a Kafka source's event back to where it came from, without end.
    if (named !== undefined && !(headers.has("offset") && this.#isOrigin(named))) return named;
    if (!template.usesTime) return template.fill(headers, {});
    const time = readTimestamp(headers.get("timestamp"));
    if (typeof time !== "number")
      return { code: time.code, message: `${NO_TIME} Add the timestamp interceptor.` };
    const second = Math.floor(time / 1000);
    if (second !== this.#letters.second) this.#letters = { second, texts: timeEscapes(time, systemZone) };
    this.#letters.texts.t = String(time);
    return template.fill(headers, this.#letters.texts);
  }
}
