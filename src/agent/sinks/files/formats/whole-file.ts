import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { Reason } from "../../../contracts/rejection.ts";
import type { AfterCommit } from "./encoder.ts";

/**
 * A format, such as Parquet, whose files can be read only once they are complete. Its events are checked as they
 * arrive and staged, and the file is written from them after the roll.
 */
export interface WholeFileFormat {
  /**
   * JSON from which the format can be made again. It is staged with the events, so that they are written as they were
   * checked, even if the config has changed by then.
   */
  readonly settings: unknown;
  /** Splits off the events that no file can hold, with the reason. The others keep their order. */
  check(batch: EventBatch, afterCommit: AfterCommit): [Reason | undefined, EventBatch][];
  /** Gives one file's bytes, and holds a bounded part of it in memory. It fails on no event that passed `check`. */
  write(events: AsyncIterable<EventBatch>): AsyncIterable<Buffer>;
}
