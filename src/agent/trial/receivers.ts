/** Finds the source that an RPC sink sends to among a config's agents. It goes by the text, and looks up no name. */
import { parseAddress } from "../../net/address.ts";
import type { Plan } from "../config/plan.ts";
import type { PlannedSink } from "../config/plan-sinks.ts";
import type { PlannedSource } from "../config/plan-source.ts";

export interface NamedPlan {
  readonly name: string;
  readonly plan: Plan;
}

const isLoopback = (host: string): boolean => /^(localhost|127\.[\d.]+|::1)$/i.test(host);

/** A source that names the host goes before one that listens on all its machine's addresses. */
export function findReceiver(
  sink: PlannedSink,
  receivers: readonly string[],
  sender: string,
  agents: readonly NamedPlan[],
): { agent: NamedPlan; source: PlannedSource } | undefined {
  const addresses = receivers.map((receiver) => parseAddress(receiver));
  const candidates = agents.flatMap((agent) =>
    agent.plan.sources.flatMap((source) => {
      const hosts = addresses.filter(({ port }) => port === source.settings.port).map(({ host }) => host);
      return source.type === sink.type
        ? hosts.map((host) => ({ agent, source, host, bind: String(source.settings.bind) }))
        : [];
    }),
  );
  return (
    candidates.find(({ host, bind }) => host === bind || (isLoopback(host) && isLoopback(bind))) ??
    // A relay often listens on the port that it sends to, on another machine.
    candidates.find(
      ({ agent, host, bind }) =>
        /^(0\.0\.0\.0|::)$/.test(bind) && (agent.name !== sender || isLoopback(host)),
    )
  );
}

export function mismatchesOf(sink: PlannedSink, source: PlannedSource): string[] {
  return [sink.type === "avro" ? "compression-type" : "kerberos", "ssl"]
    .filter((key) => sink.settings[key] !== source.settings[key])
    .map(
      (key) =>
        `Its ${key} is ${sink.settings[key]}, and that of source ${source.name} is ${source.settings[key]}. They must match.`,
    );
}
