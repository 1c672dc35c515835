/**
 * What exactly-once delivery needs from a channel, beyond being a queue.
 *
 * A source or sink that saves its checkpoint in a file of its own can crash between that write and the channel's
 * commit, and then repeats or loses a batch. So the checkpoint is a cursor: a named value that the channel commits
 * atomically with the events. The channel also gives each event an identity that stays the same when the event is
 * delivered again, by which a receiver can deduplicate.
 *
 * Every channel in the catalog has this ability. One that cannot store cursors keeps them in memory, as the memory
 * channel does, and says so with `persistsCursors`.
 */
import type { Abortable } from "../../base/deadline.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { Channel, PutOptions, Take, TakeOptions } from "./channel.ts";

export interface CursorChannel extends Channel {
  /** Whether its cursors outlive the process, together with the commits that carried them. */
  readonly persistsCursors: boolean;
  /** Its own folder on this machine, if it keeps its events in one. What a sink stages there is as safe as they are. */
  readonly folder?: string | undefined;
  readonly cursors: Cursors;
  /** Stores all the events and the cursors, or nothing. */
  put(batch: EventBatch, options?: CursorPutOptions): Promise<void>;
  take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined>;
  /** A commit with no events. */
  setCursors(cursors: CursorUpdate): Promise<void>;
  /** Every event that was put has a lower sequence number. A channel that other agents fill too cannot say. */
  readonly nextSequence?: number;
  /** The sequence number below which no event of `epoch` will be offered again. */
  lowestUncommitted(epoch: string): number;
  /**
   * Keeps the events with these sequence numbers from `take`, also those that are taken now and get rolled back.
   * Meanwhile they do not count against the capacity. Of two calls that name one event, the later has it.
   */
  withhold(span: Span): Withheld;
}

export interface CursorPutOptions extends PutOptions {
  cursors?: CursorUpdate | undefined;
}

export interface CursorTake extends Take {
  /** The first event's identity, which a rollback keeps. The others follow it in the same epoch, with no gap. */
  readonly first: EventId;
  /** Removes the events and changes the cursors, as one step. If it fails, the events are offered again. */
  commit(cursors?: CursorUpdate): Promise<void>;
}

/** Cursors by name: small values that say how far a source or sink has got. */
export type Cursors = ReadonlyMap<string, string>;

/**
 * Gives the cursors that change along with a commit; `undefined` removes one. It runs when the commit gets
 * its place in the channel's order, so `current` holds every earlier commit and none that was refused.
 */
export type CursorUpdate = (current: Cursors) => Iterable<readonly [name: string, value: string | undefined]>;

/** An event's identity, fixed when it is put. */
export interface EventId {
  /** Random for each opening of a channel, so that a wiped or copied one never repeats an identity. */
  readonly epoch: string;
  /** Rises by one with each event that is put. */
  readonly sequence: number;
}

/** The sequence numbers from `start` up to `end`. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Events that a sink has kept back for itself, while the channel's later events go on. */
export interface Withheld {
  /** Whether the channel is about to close, and would lose them. */
  readonly isUrgent: boolean;
  /** Lends the oldest of them, or gives nothing once all are committed. */
  take(options: Abortable): Promise<CursorTake | undefined>;
  /** Offers those that are left to every sink again. */
  release(): void;
}
