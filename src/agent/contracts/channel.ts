/** A channel is a queue of events between sources and sinks. `cursors.ts` has what some channels can do besides. */
import type { Abortable } from "../../base/deadline.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import { type Component, type Context, define } from "./component.ts";
import type { Rejection } from "./rejection.ts";
import type { Keys } from "./settings.ts";

export interface Channel {
  /** Whether the events that it has accepted outlive the process. */
  readonly persistsEvents: boolean;
  /** Whether puts that overlap share one slow step, such as a sync, so that a source gains by overlapping them. */
  readonly groupsCommits: boolean;
  /** Events that were put and are not committed as taken. */
  readonly size: number;
  readonly capacity: number;
  /** When the oldest of its events was put, as a time of `Date.now()`, if it has any and knows. */
  readonly oldestTime?: number | undefined;
  /** The most events in one put. */
  readonly transactionCapacity: number;
  /**
   * Stores all the events, or none. Puts are stored in the order of their calls.
   * Fails with `ERR_CHANNEL_FULL` or `ERR_BATCH_TOO_LARGE`.
   */
  put(batch: EventBatch, options?: PutOptions): Promise<void>;
  /**
   * Lends the oldest events as soon as there are any, or gives nothing when the time is up. Any number of
   * takes may be outstanding, and they may end in any order.
   */
  take(maxEvents: number, options: TakeOptions): Promise<Take | undefined>;
  /** Only on a channel that does not persist events: calls back once all that it holds now is committed as taken. */
  whenDelivered?(callback: () => void): void;
  /** Resolves once `size` is 0. */
  emptied(options: Abortable): Promise<void>;
  close(): Promise<void>;
}

export interface PutOptions extends Abortable {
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
  /** While a backlog waits, it may lend up to this many events, if that is more than were asked for. */
  catchUpSize?: number | undefined;
}

/** Flume's take transaction. Its events hold their room until `commit`. Only the first commit or rollback counts. */
export interface Take {
  readonly batch: EventBatch;
  /** Removes the events. If it fails, they are offered again. */
  commit(): Promise<void>;
  /** Offers the events again, ahead of later ones. */
  rollback(): void;
}

export interface ChannelContext extends Context {
  /** Stores dead letters at once, waiting for room. A crash before the channel has moved past them repeats them. */
  setAside(rejections: readonly Rejection[], options: Abortable): Promise<void>;
}

/** Keeps the channel's own type, so that the catalog can ask for the abilities that the agent needs. */
export const defineChannel: <K extends Keys, C extends Channel>(
  component: Component<K, ChannelContext, C>,
) => Component<Keys, ChannelContext, C> = define;
