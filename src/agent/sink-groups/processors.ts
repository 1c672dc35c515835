/** Which sink of a group gets the next batch. */
import { randomOrder } from "../../net/balancer.ts";
import { RETRY_BACKOFF } from "../common/backoff.ts";
import type { Catalog } from "../contracts/catalog.ts";
import type { Policy, SinkCandidate } from "../contracts/sink-processor.ts";
import { defineProcessor } from "../contracts/sink-processor.ts";
import { choice, flag, integer } from "../keys/keys.ts";

export const alone: Policy = { rest: RETRY_BACKOFF, order: (ready) => ready };

const single = defineProcessor({ summary: "A group of one sink.", keys: {}, open: () => alone });

const failover = defineProcessor({
  summary: "Uses the sink of highest priority that works, and goes back to a better one once it works again.",
  keys: {
    "priority.*": integer(
      "A sink's priority, by its name. Sinks with none come last, and equal ones in the order of the list.",
      { min: -(2 ** 31) },
    ),
    maxpenalty: integer(
      "The longest backoff of a failed sink, in milliseconds. It starts at 2 s and doubles.",
    ).default(30_000),
  },
  open({ "priority.*": priorities, maxpenalty }) {
    const priorityOf = ({ name }: SinkCandidate): number => priorities.get(name) ?? -(2 ** 32);
    return {
      rest: { baseMs: 2000, maxMs: Math.max(maxpenalty, RETRY_BACKOFF.baseMs) },
      order: (ready) => ready.toSorted((a, b) => priorityOf(b) - priorityOf(a)).slice(0, 1),
    };
  },
});

const loadBalance = defineProcessor({
  summary: "Shares the batches among the sinks, which work at the same time.",
  keys: {
    selector: choice("The order of the sinks.", ["round_robin", "random"]).default("round_robin"),
    backoff: flag(
      "Whether a failed sink's backoff starts at 2 s. Otherwise it runs from 0.1 s to 5 s.",
    ).default(false),
    "selector.maxTimeOut": integer("The longest backoff, in milliseconds, if `backoff` is on.").default(
      30_000,
    ),
  },
  open: ({ selector, backoff, "selector.maxTimeOut": maxMs }) => ({
    rest: backoff ? { baseMs: 2000, maxMs: Math.max(maxMs, RETRY_BACKOFF.baseMs) } : RETRY_BACKOFF,
    order: (ready) =>
      selector === "random" ? [...randomOrder(ready)] : ready.toSorted((a, b) => a.lastTurn - b.lastTurn),
  }),
});

export const processorTypes: Catalog<void, Policy> = {
  kind: "sink processor",
  types: [
    {
      alias: "default",
      javaClass: "org.apache.flume.sink.DefaultSinkProcessor",
      load: async () => ({ default: single }),
    },
    {
      alias: "failover",
      javaClass: "org.apache.flume.sink.FailoverSinkProcessor",
      load: async () => ({ default: failover }),
    },
    {
      alias: "load_balance",
      javaClass: "org.apache.flume.sink.LoadBalancingSinkProcessor",
      load: async () => ({ default: loadBalance }),
    },
  ],
  notBuilt: [],
};
