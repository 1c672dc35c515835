/** Takes down the facts about a running agent as plain data, with ages in place of times. It judges nothing. */
import { untilAborted } from "../../base/deadline.ts";
import type { Incident, Reporter } from "../contracts/reporter.ts";
import type { AgentParts, Node, Phase } from "./parts.ts";

export interface AgedIncident {
  readonly ageMs: number;
  readonly message: string;
}

/** What a reporter has to tell. */
export interface Observation {
  readonly startTime: number;
  readonly counts: Readonly<Record<string, number>>;
  /** How long ago each counter last rose. */
  readonly countAgesMs: Readonly<Record<string, number>>;
  readonly gauges: Readonly<Record<string, number | boolean>>;
  readonly isFailing: boolean;
  readonly lastError?: AgedIncident | undefined;
  readonly lastGivenUp?: AgedIncident | undefined;
  readonly degradation?: string | undefined;
}

export interface ObservedNode extends Observation, Pick<Node, "kind" | "name" | "type" | "channels"> {
  readonly hasEnded: boolean;
  /** For how long its puts or deliveries have been waiting, with none finished. */
  readonly waitMs: number;
  /** The events of each of the last seconds, oldest first. */
  readonly history: readonly number[];
  readonly interceptors: readonly ObservedNode[];
}

export interface ObservedAgent extends Observation {
  readonly name: string;
  readonly phase: Phase;
  readonly waits: readonly string[];
  readonly retired: readonly (AgedIncident & { readonly component: string; readonly lostEvents: number })[];
  readonly nodes: readonly ObservedNode[];
}

const WITHHELD = "The reason is in the agent's log.";
const REFRESH_MS = 500;

/** Brings up to date the figures that take I/O. One that takes too long keeps its last value for now. */
export async function refresh({ report, nodes }: AgentParts): Promise<void> {
  const refreshing = Promise.all([report, ...nodes.map((node) => node.report)].map((each) => each.refresh()));
  await untilAborted(refreshing, AbortSignal.timeout(REFRESH_MS)).catch(() => {});
}

/** Errors name paths and hosts, so a reader who is not trusted gets none of their texts. */
export function observe(agent: AgentParts, { seesTexts }: { seesTexts: boolean }): ObservedAgent {
  const now = performance.now();
  const show = (text: string): string => (seesTexts ? agent.hideSecrets(text) : WITHHELD);
  const aged = ({ at, message }: Incident): AgedIncident => ({ ageMs: now - at, message: show(message) });

  function observationOf(report: Reporter): Observation {
    const { startTime, isFailing, lastError, lastGivenUp, degradation } = report;
    const { counts, countedAt, gauges } = report.readings();
    return {
      startTime,
      counts: Object.fromEntries(counts),
      countAgesMs: Object.fromEntries(Array.from(countedAt, ([name, at]) => [name, now - at])),
      gauges: Object.fromEntries(gauges),
      isFailing,
      lastError: lastError && aged(lastError),
      lastGivenUp: lastGivenUp && aged(lastGivenUp),
      degradation: degradation && show(degradation),
    };
  }

  function observeNode({ kind, name, type, channels, report, ...rest }: Node): ObservedNode {
    const observation = observationOf(report);
    const quietMs = observation.countAgesMs.EventDrainSuccessCount ?? Date.now() - report.startTime;
    const lag = kind === "sink" && { LastDeliveryAgeSeconds: Math.max(Math.round(quietMs), 0) / 1000 };
    return {
      ...observation,
      gauges: { ...observation.gauges, ...lag },
      kind,
      name,
      // The type of a user's module is its path.
      type: seesTexts || /^\w+$/.test(type) ? type : "module",
      channels,
      hasEnded: rest.hasEnded ?? false,
      waitMs: report.traffic.waitMs,
      history: report.traffic.history,
      interceptors: rest.interceptors?.map(observeNode) ?? [],
    };
  }

  return {
    ...observationOf(agent.report),
    name: agent.name,
    phase: agent.phase,
    waits: agent.waits,
    retired: agent.retired.map(({ component, lostEvents, ...incident }) => ({
      component,
      lostEvents,
      ...aged(incident),
    })),
    nodes: agent.nodes.map(observeNode),
  };
}
