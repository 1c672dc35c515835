/**
 * Several agents can share a Kafka channel's topic. Its cursors then travel with the partitions: after a rebalance, an
 * agent may have those that a dead agent left, and may have lost its own. A sink reads its cursors when it opens, so the
 * agent closes the channel's sinks before each rebalance and opens them again after it.
 */
import type { CursorChannel } from "./cursors.ts";

/** What a sink may use of its channel. The agent does the taking. */
export type SinkChannel = Pick<
  CursorChannel,
  | "cursors"
  | "folder"
  | "persistsEvents"
  | "persistsCursors"
  | "lowestUncommitted"
  | "setCursors"
  | "withhold"
>;

/** The channel between two rebalances. Once it has ended, its commits fail with `ERR_REASSIGNED`. */
export interface ChannelShare extends SinkChannel {
  /** The epoch of all its events. */
  readonly epoch: string;
}

/** Neither call may fail. */
export interface ShareListener {
  /** No event of the share is lent until this resolves. */
  assigned(share: ChannelShare): Promise<void>;
  /** No more events are lent. The share takes commits until this resolves, which it should before the signal aborts. */
  revoked(signal: AbortSignal): Promise<void>;
}

export interface ReassignedChannel extends CursorChannel {
  /** Between two shares, this is one that has no cursors and has ended. */
  readonly share: ChannelShare;
  addListener(listener: ShareListener): void;
  /** With the last listener, the agent gives up its partitions. */
  removeListener(listener: ShareListener): Promise<void>;
}

export function isReassigned(channel: CursorChannel): channel is ReassignedChannel {
  return "share" in channel;
}
