import type { EventBatch } from "../../flume/events/batch.ts";
import { type Define, define } from "./component.ts";
import type { Reporter } from "./reporter.ts";

/** What one channel gets of a batch. */
export interface Share {
  /** Absent for a channel that the source never waits for, which therefore keeps no cursors of the source's. */
  readonly required?: EventBatch;
  /** Dropped if the channel has no room. */
  readonly optional?: EventBatch;
}

export interface Selector {
  /** False if an event that is put again may go to another channel. */
  readonly isRepeatable: boolean;
  /** Gives a share for each of the source's channels, in their order. */
  share(batch: EventBatch): Share[];
}

export interface SelectorContext {
  readonly channels: readonly string[];
  readonly report: Reporter;
}

export const defineSelector: Define<SelectorContext, Selector> = define;
