import type { Abortable } from "../../base/deadline.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { Span } from "../channels/span-set.ts";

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

export interface PutOptions extends Abortable {
  cursors?: CursorUpdate | undefined;
  /** How long to wait for room. The default is the channel's `keep-alive`. */
  timeoutMs?: number | undefined;
}

/** How long a take waits for a fuller batch, once there is an event. */
export interface Linger {
  /** A batch of this many events is full enough. */
  readonly events: number;
  readonly ms: number;
}

export interface TakeOptions extends Abortable {
  timeoutMs: number;
  /** It ends early when the channel is nearly full, or someone waits for it to empty. */
  linger?: Linger | undefined;
}

/** Events on loan to a sink. They hold their room until `commit`. Only the first commit or rollback counts. */
export interface Take {
  readonly batch: EventBatch;
  /** The first event's identity. The others follow it in the same epoch, with no gap. */
  readonly first: EventId;
  /** Removes the events and changes the cursors, as one step. If it fails, the events are offered again. */
  commit(cursors?: CursorUpdate): Promise<void>;
  /** Offers the events again, under the same identities and ahead of later ones. */
  rollback(): void;
}

/** Events that a sink has kept back for itself, while the channel's later events go on. */
export interface Withheld {
  /** Whether the channel is about to close, and would lose them. */
  readonly isUrgent: boolean;
  /** Lends the oldest of them, or gives nothing once all are committed. */
  take(options: Abortable): Promise<Take | undefined>;
  /** Offers those that are left to every sink again. */
  release(): void;
}

export interface Channel {
  /** Whether events and cursors outlive the process. */
  readonly isDurable: boolean;
  /** Events that were put and are not committed as taken. */
  readonly size: number;
  readonly capacity: number;
  /** The most events in one put. */
  readonly transactionCapacity: number;
  readonly cursors: Cursors;
  /**
   * Stores all the events and the cursors, or nothing. Puts are stored in the order of their calls.
   * Fails with `ERR_CHANNEL_FULL` or `ERR_BATCH_TOO_LARGE`.
   */
  put(batch: EventBatch, options?: PutOptions): Promise<void>;
  /**
   * Lends the oldest events as soon as there are any, or gives nothing when the time is up. Any number of
   * takes may be outstanding, and they may end in any order.
   */
  take(maxEvents: number, options: TakeOptions): Promise<Take | undefined>;
  /**
   * Keeps the events with these sequence numbers from `take`, also those that are on loan now and get rolled back.
   * Meanwhile they do not count against the capacity. Of two calls that name one event, the later has it.
   */
  withhold(span: Span): Withheld;
  /** A commit with no events. */
  setCursors(cursors: CursorUpdate): Promise<void>;
  /** The sequence number below which no event of `epoch` will be offered again. */
  lowestUncommitted(epoch: string): number;
  /** Only on a channel that is not durable: calls back once all that it holds now is committed as taken. */
  whenDelivered?(callback: () => void): void;
  /** Resolves once `size` is 0. */
  emptied(options: Abortable): Promise<void>;
  close(): Promise<void>;
}
