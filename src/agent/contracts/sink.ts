import type { Linger } from "./channel.ts";
import { type Context, type Define, define } from "./component.ts";
import type { CursorTake } from "./cursors.ts";
import type { SinkChannel } from "./reassignment.ts";
import type { Reason } from "./rejection.ts";
import type { FollowedWatermark } from "./watermark.ts";

export interface Sink {
  readonly batchSize: number;
  /** Set if it can deliver a batch of any size: how many events suit it while a backlog waits. It may change. */
  readonly catchUpSize?: number | undefined;
  /** How many calls of `deliver` may overlap; 1 if unset. They start in channel order. It may change at any time. */
  readonly maxInFlight?: number;
  /** For a sink that stores full batches in less space, and would have events wait in the channel for that. */
  readonly linger?: Linger | undefined;
  /**
   * Resolves once the events are safe, and the agent commits the take; a sink with cursors commits it itself.
   * After a rejection the events are offered again.
   */
  deliver(take: Delivery, signal: AbortSignal): Promise<void>;
  /** Asked after a failure, so that no batch has to find out: resolves if the sink is worth trying again. */
  probe?(signal: AbortSignal): Promise<void>;
  /** For a sink that stages events: resolves once all that it has taken is published, however long that takes. */
  flush?(signal: AbortSignal): Promise<void>;
  /** Called when no delivery is under way. The signal aborts when the agent can wait no longer. */
  close(signal: AbortSignal): Promise<void>;
}

/** A batch that the agent took from the channel for a sink, which may reject some of its events. */
export interface Delivery extends CursorTake {
  /**
   * Sets an event aside as a part of the take's commit, and not at all if the take is rolled back. It is only for
   * an event that can never be delivered: for what an operator can put right, fail the delivery.
   */
  reject(index: number, reason: Reason): void;
}

export interface SinkContext extends Context {
  /** For the sink's cursors. */
  readonly channel: SinkChannel;
  /** Does for a take of withheld events what the agent does around `Sink.deliver`. */
  deliverWithheld(
    take: CursorTake,
    deliver: (delivery: Delivery) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void>;
  /** Has the channel keep a watermark, which a sender holds back until it has been silent for `idleMs`. */
  followWatermark(idleMs: number): Promise<FollowedWatermark>;
  readonly channelName: string;
  /** The names of all the sinks that the config has on that channel, this one included. */
  readonly sinksOfChannel: readonly string[];
  /** The agent's dead letter store. Events go there through `Delivery.reject`. */
  readonly exit: {
    /** A user's module that fails on this many events in a row stalls the flow. */
    readonly maxFailuresInARow: number;
    /** Tells `howdah aside` of a folder in which the sink sets events aside itself. It never fails. */
    remember(location: string): Promise<void>;
  };
  /** Hadoop settings that override those in `HADOOP_CONF_DIR`. */
  readonly hadoopConf: Readonly<Record<string, string>>;
}

export const defineSink: Define<SinkContext, Sink> = define;
