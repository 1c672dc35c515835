import type { EventBatch } from "../../flume/events/batch.ts";
import type { Address } from "../../net/address.ts";
import { type Context, type Define, define } from "./component.ts";
import type { CursorPutOptions, Cursors, CursorUpdate } from "./cursors.ts";
import type { Origin, OriginOf, Rejection } from "./rejection.ts";
import type { WatermarkIntake } from "./watermark.ts";

export interface Source {
  /** Where it listens. */
  readonly address?: Address;
  /** For a source that fetches its events: reads until the signal aborts. It is called again if it fails. */
  run?(signal: AbortSignal): Promise<void>;
  /** For a source that can fall behind its input: the latest time of the clock as of which it has stored all of that. */
  caughtUpAt?(): number;
  /** For a source that is sent its events: accepts no more, and answers for those in hand. */
  stop?(): Promise<void>;
  /** Called once the sinks have delivered what they could. */
  close?(): Promise<void>;
  /** Called last, once any successors have opened. It lets go of what none of them has taken. */
  release?(): Promise<void>;
}

export interface SourceContext extends Context {
  readonly output: SourceOutput;
  /** Whether `run` should return once it has read what is there now. */
  readonly drain: boolean;
  /** The names of all the sources that the config has, this one included. */
  readonly sourceNames: readonly string[];
  /** The sources that this reload has closed. One of its own type may have open files to hand on. */
  readonly predecessors: readonly Source[];
}

/** Where a source's events go: through its interceptors, and to the channels that its selector picks. */
export interface SourceOutput {
  /** Each required channel's cursors. They differ after a put that only some channels committed. */
  readonly cursors: readonly Cursors[];
  /** Whether those cursors outlive the process. */
  readonly persistsCursors: boolean;
  /** Whether puts that overlap share a sync in every required channel. */
  readonly groupsCommits: boolean;
  /** How many more events every required channel has room for. */
  readonly room: number;
  /** The most events that every channel takes in one put. */
  readonly maxBatchSize: number;
  /** Of the channels that keep a watermark. */
  readonly watermarks: readonly WatermarkIntake[];
  /** How many events suit a put while a backlog waits, if that is more than the source's batch size. */
  readonly catchUpSize: number;
  /**
   * Resolves once every required channel has its events, and the bad ones are set aside. After a rejection, some
   * channels may have theirs. Puts are stored in the order of their calls.
   */
  put(batch: EventBatch, options?: OutputOptions): Promise<void>;
  /** Commits cursors, with no events, in every required channel. */
  setCursors(cursors: CursorUpdate): Promise<void>;
  /**
   * Calls back once the events of every finished put would outlive this process: they are in a durable
   * channel, or its sinks have committed them. That may be at once, or never. Callbacks keep their order.
   */
  whenSafe(callback: () => void): void;
}

export interface OutputOptions extends CursorPutOptions {
  /**
   * For each channel, in the order of `cursors`, whether it got this batch earlier. It then gets neither
   * events nor cursors. Every other channel gets the cursors, even if none of the events are for it.
   */
  alreadyHeld?: readonly boolean[] | undefined;
  /** Where the events came from. A function is asked only about one that is rejected, before the put ends. */
  origin?: Origin | OriginOf | undefined;
  /** For the watermark: a name for their sender that outlasts its connections. */
  sender?: string | undefined;
  /** Events that the source itself sets aside. They are stored if and only if this put's commit is. */
  rejected?: readonly Rejection[] | undefined;
}

export const defineSource: Define<SourceContext, Source> = define;
