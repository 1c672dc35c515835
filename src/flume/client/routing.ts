import { TransportError } from "../../base/errors.ts";
import { Penalties, randomOrder, roundRobin } from "../../net/balancer.ts";
import { rotation, SharedRoute } from "../../net/failover.ts";
import { invalidOption, limitsOf } from "../../net/options.ts";
import type { HostSelector, RpcClientOptions } from "./options.ts";

/** Gives the hosts to try for one batch. It is resumed with the error from each that fails. */
export type Routing = () => Generator<string, void, unknown>;

/** Stays with a host until it fails. As in Flume, a host that cannot be reached does not use up an attempt. */
export function failover(hosts: readonly string[], options: RpcClientOptions): Routing {
  const { maxAttempts } = limitsOf(options, { maxAttempts: hosts.length });
  const shared = new SharedRoute(rotation(hosts));
  return function* () {
    const route = shared.forCall();
    for (let attempts = 0, unreachable = 0; attempts < maxAttempts && unreachable < hosts.length; ) {
      const error = yield route.current();
      route.failOver();
      const wasSent = !(error instanceof TransportError) || error.mayHaveRun;
      unreachable = wasSent ? 0 : unreachable + 1;
      if (wasSent) attempts++;
    }
  };
}

/** Tries each host once, in the selector's order. */
export function loadBalance(hosts: readonly string[], options: RpcClientOptions): Routing {
  if (hosts.length < 2) throw invalidOption("Load balancing needs two hosts or more.");
  const select = selectorOf(options);
  const { maxBackoffMs } = limitsOf(options, { maxBackoffMs: 30_000 });
  const penalties = new Penalties<string>(options.backoff ? maxBackoffMs : 0);
  return function* () {
    const order = penalties.order(hosts, select);
    if (order.length === 0 || !order.every((host) => hosts.includes(host))) {
      throw invalidOption(
        `hostSelector gave ${JSON.stringify(order)}. It must give some of the hosts it is given.`,
      );
    }
    for (const host of order) {
      yield host;
      penalties.fail(host);
    }
  };
}

function selectorOf({ hostSelector = "round_robin" }: RpcClientOptions): HostSelector {
  if (typeof hostSelector === "function") return hostSelector;
  if (hostSelector === "round_robin") return roundRobin();
  if (hostSelector === "random") return randomOrder;
  throw invalidOption(
    `hostSelector must be round_robin, random or a function, not ${JSON.stringify(hostSelector)}.`,
  );
}
