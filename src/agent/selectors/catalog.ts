import type { EventBatch } from "../../flume/events/batch.ts";
import type { Catalog } from "../config/catalog.ts";
import type { Reporter } from "../contracts/reporter.ts";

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

export const selectorTypes: Catalog<SelectorContext, Selector> = {
  kind: "selector",
  types: [
    {
      alias: "replicating",
      javaClass: "org.apache.flume.channel.ReplicatingChannelSelector",
      load: () => import("./replicating.ts"),
    },
    {
      alias: "multiplexing",
      javaClass: "org.apache.flume.channel.MultiplexingChannelSelector",
      load: () => import("./multiplexing.ts"),
    },
    {
      alias: "load_balancing",
      javaClass: "org.apache.flume.channel.LoadBalancingChannelSelector",
      load: () => import("./load-balancing.ts"),
    },
  ],
  notBuilt: [],
};
