/** A channel's watermark is the event time before which all its events have been delivered, and no more are expected. */
import type { EventBatch } from "../../flume/events/batch.ts";
import type { Origin, OriginOf } from "./rejection.ts";

/** Holds the senders that a channel knows, so that it waits for them after a restart. */
export const WATERMARK_CURSOR = "watermark";

export interface WatermarkReading {
  /** In milliseconds since 1970. It is `-Infinity` while nothing is known, and falls when a sender starts behind it. */
  readonly time: number;
  /** What keeps it from being later, such as `source r1`. */
  readonly heldBy: string;
  /** Every event that the channel had at this time of the clock has been delivered. */
  readonly deliveredAsOf: number;
}

/** A channel keeps a watermark only while a sink follows it. */
export interface FollowedWatermark {
  /** To be called about once a second. Time in which nobody reads it does not count as a sender's silence. */
  read(): WatermarkReading;
  release(): Promise<void>;
}

/** What a source's puts tell the watermark of one channel. */
export interface WatermarkIntake {
  /** How long a silent sender holds the watermark back. */
  readonly idleMs: number;
  /** Call the result with the events as they were stored, or with nothing if the put failed. */
  putting(source: string, batch: EventBatch, from: PutSender): (stored?: EventBatch) => void;
  /** Another agent has given its own watermark. */
  promised(source: string, sender: string, time: number): void;
}

export interface PutSender {
  /** A name for the sender that outlasts its connections. */
  readonly sender?: string | undefined;
  readonly origin?: Origin | OriginOf | undefined;
}
