import type { Catalog } from "../contracts/catalog.ts";
import type { Selector, SelectorContext } from "../contracts/selector.ts";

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
