/** What an agent tells of itself, in each format. */

import type { Reporter } from "../contracts/reporter.ts";

/** A running source, channel or sink, as monitoring sees it. */
export interface Node {
  readonly kind: "source" | "channel" | "sink";
  readonly name: string;
  readonly type: string;
  /** The channels that it feeds or takes from. */
  readonly channels: readonly string[];
  readonly report: Reporter;
}

export interface AgentParts {
  readonly name: string;
  readonly report: Reporter;
  readonly nodes: readonly Node[];
}

export interface AgentView extends AgentParts {
  /** Makes a text fit to show. It is missing for a reader who gets no texts, since they name paths and hosts. */
  readonly show: ((text: string) => string) | undefined;
}

const WITHHELD = "The reason is in the agent's log.";

function textFor({ show }: AgentView, text: string | undefined): string | undefined {
  return text === undefined ? undefined : (show?.(text) ?? WITHHELD);
}

/** The type of a user's module is its path. */
function typeFor({ show }: AgentView, { type }: Node): string {
  return show || /^\w+$/.test(type) ? type : "module";
}

/** Flume shows these for every component of a kind, also while they are 0. */
const FLUME_COUNTERS: Record<Node["kind"], string> = {
  source:
    "EventReceivedCount EventAcceptedCount AppendReceivedCount AppendAcceptedCount AppendBatchReceivedCount AppendBatchAcceptedCount EventReadFail ChannelWriteFail GenericProcessingFail",
  channel: "EventPutAttemptCount EventPutSuccessCount EventTakeAttemptCount EventTakeSuccessCount",
  sink: "ConnectionCreatedCount ConnectionClosedCount ConnectionFailedCount BatchEmptyCount BatchUnderflowCount BatchCompleteCount EventDrainAttemptCount EventDrainSuccessCount EventWriteFail ChannelReadFail",
};

/** The counter of the events that have passed through. */
const THROUGHPUT = {
  source: "EventAcceptedCount",
  channel: "EventTakeSuccessCount",
  sink: "EventDrainSuccessCount",
};

function readingsOf({ kind, report }: Node): ReturnType<Reporter["readings"]> {
  const { counts, gauges } = report.readings();
  const zeros = FLUME_COUNTERS[kind].split(" ").map((name) => [name, 0] as const);
  const connections = kind === "source" ? [["OpenConnectionCount", 0] as const] : [];
  return { counts: new Map([...zeros, ...counts]), gauges: new Map([...connections, ...gauges]) };
}

/** Flume's JSON, in which every value is a string. */
export function flumeMetrics({ nodes }: AgentView): Record<string, Record<string, string>> {
  const entries = nodes.map((node) => {
    const { counts, gauges } = readingsOf(node);
    const type = node.kind.toUpperCase();
    const values = [
      ["Type", type],
      ["StartTime", node.report.startTime],
      ["StopTime", 0],
      ...counts,
      ...gauges,
    ];
    const textOf = (name: unknown, value: unknown): string =>
      name === "ChannelFillPercentage" && Number.isInteger(value) ? `${value}.0` : String(value);
    return [
      `${type}.${node.name}`,
      Object.fromEntries(values.map(([name, value]) => [name, textOf(name, value)])),
    ];
  });
  return Object.fromEntries(entries);
}

/** Prometheus's text format: `EventAcceptedCount` of a source is `howdah_source_event_accepted_total`. */
export function prometheusMetrics(view: AgentView): string {
  const { name: agent, nodes } = view;
  const families = new Map<string, string[]>();
  for (const node of nodes) {
    const { counts, gauges } = readingsOf(node);
    const labels = `agent=${label(agent)},name=${label(node.name)},type=${label(typeFor(view, node))}`;
    const add = (name: string, value: number | boolean, type: "counter" | "gauge"): void => {
      const words = name
        .replace(/Count$/, "")
        .replace(/(?<=[a-z])(?=[A-Z])/g, "_")
        .toLowerCase();
      const stem = words.startsWith(`${node.kind}_`) ? words : `${node.kind}_${words}`;
      const metric = `howdah_${stem}${type === "counter" ? "_total" : ""}`;
      const lines = families.get(metric) ?? [`# TYPE ${metric} ${type}`];
      families.set(metric, [...lines, `${metric}{${labels}} ${Number(value)}`]);
    };
    for (const [name, value] of counts) add(name, value, "counter");
    for (const [name, value] of gauges) add(name, value, "gauge");
    add("Failing", node.report.isFailing, "gauge");
    add("Degraded", node.report.degradation !== undefined, "gauge");
  }
  return `${[...families.values()].flat().join("\n")}\n`;
}

function label(text: string): string {
  return `"${text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** A degraded agent is healthy: a balancer that sent it nothing, or a restart, would make no event safer. */
export function health(view: AgentView): {
  isHealthy: boolean;
  failing: Record<string, string | undefined>;
  degraded?: Record<string, string>;
} {
  const { name, report, nodes } = view;
  const failing = [{ kind: "agent", name, report }, ...nodes]
    .filter((node) => node.report.isFailing)
    .map((node) => [`${node.kind} ${node.name}`, textFor(view, node.report.lastError?.message)]);
  const degraded = nodes.flatMap(({ kind, name, report: { degradation } }) =>
    degradation === undefined ? [] : [[`${kind} ${name}`, textFor(view, degradation)]],
  );
  return {
    isHealthy: failing.length === 0,
    failing: Object.fromEntries(failing),
    ...(degraded.length > 0 && { degraded: Object.fromEntries(degraded) }),
  };
}

/** What the live page draws. */
export function drawing(view: AgentView): unknown {
  const { name, report, nodes } = view;
  return {
    name,
    time: Date.now(),
    problem: report.isFailing ? textFor(view, report.lastError?.message) : undefined,
    nodes: nodes.map((node) => {
      const { counts, gauges } = readingsOf(node);
      const {
        report: { isFailing, lastError, degradation },
        ...place
      } = node;
      const fill = { size: gauges.get("ChannelSize"), capacity: gauges.get("ChannelCapacity") };
      return {
        ...place,
        ...fill,
        type: typeFor(view, node),
        isFailing,
        lastError: lastError && { time: lastError.time, message: textFor(view, lastError.message) },
        degradation: textFor(view, degradation),
        events: counts.get(THROUGHPUT[node.kind]),
      };
    }),
  };
}
