/** An agent's counters and gauges, in Flume's format and in Prometheus's. */
import type { Finding, Health } from "./health.ts";
import type { Observation, ObservedAgent, ObservedNode } from "./observe.ts";

type Kind = ObservedNode["kind"] | "agent";

/** Flume shows these for every component of a kind, also while they are 0. */
const FLUME_COUNTERS: Record<ObservedNode["kind"], string> = {
  source:
    "EventReceivedCount EventAcceptedCount AppendReceivedCount AppendAcceptedCount AppendBatchReceivedCount AppendBatchAcceptedCount EventReadFail ChannelWriteFail GenericProcessingFail",
  interceptor: "EventSeenCount EventChangedCount EventDroppedCount EventFailedCount",
  channel: "EventPutAttemptCount EventPutSuccessCount EventTakeAttemptCount EventTakeSuccessCount",
  sink: "ConnectionCreatedCount ConnectionClosedCount ConnectionFailedCount BatchEmptyCount BatchUnderflowCount BatchCompleteCount EventDrainAttemptCount EventDrainSuccessCount EventWriteFail ChannelReadFail",
};

/** Prometheus sees no increase in a counter that first appears above 0, so those that alerts watch start at 0. */
const WATCHED_COUNTERS: Partial<Record<Kind, string>> = {
  agent: "EventLostCount",
  source: "EventDroppedCount EventSetAsideCount LostByteCount",
  channel: "EventDroppedCount",
  sink: "EventSetAsideCount",
};

const zeros = (names: string | undefined): Record<string, number> =>
  Object.fromEntries(names?.split(" ").map((name) => [name, 0]) ?? []);

function readingsOf({ kind, counts, gauges }: ObservedNode): Pick<Observation, "counts" | "gauges"> {
  return {
    counts: { ...zeros(FLUME_COUNTERS[kind]), ...counts },
    gauges: { ...(kind === "source" && { OpenConnectionCount: 0 }), ...gauges },
  };
}

/** Flume's JSON, in which every value is a string. */
export function flumeMetrics({ nodes }: ObservedAgent): Record<string, Record<string, string>> {
  const textOf = (name: string, value: unknown): string =>
    name === "ChannelFillPercentage" && Number.isInteger(value) ? `${value}.0` : String(value);
  function entryOf(node: ObservedNode, name: string): [string, Record<string, string>] {
    const { counts, gauges } = readingsOf(node);
    const type = node.kind.toUpperCase();
    const values = Object.entries({
      Type: type,
      StartTime: node.startTime,
      StopTime: 0,
      ...counts,
      ...gauges,
    });
    return [
      `${type}.${name}`,
      Object.fromEntries(values.map(([name, value]) => [name, textOf(name, value)])),
    ];
  }
  return Object.fromEntries(
    nodes.flatMap((node) => [
      entryOf(node, node.name),
      ...node.interceptors.map((each) => entryOf(each, `${node.name}.${each.name}`)),
    ]),
  );
}

/** Prometheus's text format: `EventAcceptedCount` of a source is `howdah_source_event_accepted_total`. */
export function prometheusMetrics(health: Health): string {
  const families = new Map<string, string[]>();
  function add(metric: string, labels: Record<string, string>, value: number | boolean): void {
    const lines = families.get(metric) ?? [
      `# TYPE ${metric} ${metric.endsWith("_total") ? "counter" : "gauge"}`,
    ];
    const pairs = Object.entries({ agent: health.name, ...labels }).map(
      ([name, text]) => `${name}=${quoted(text)}`,
    );
    lines.push(`${metric}{${pairs.join(",")}} ${Number(value)}`);
    families.set(metric, lines);
  }
  function addReadings(
    kind: Kind,
    labels: Record<string, string>,
    readings: Pick<Observation, "counts" | "gauges">,
  ): void {
    for (const [name, value] of Object.entries({ ...zeros(WATCHED_COUNTERS[kind]), ...readings.counts }))
      add(`${metricName(kind, name)}_total`, labels, value);
    for (const [name, value] of Object.entries(readings.gauges)) add(metricName(kind, name), labels, value);
  }
  function addStates(kind: Kind, name: string, findings: readonly Finding[]): void {
    const current = new Map(
      findings.filter(({ level }) => level !== "past").map(({ state, level }) => [state, level]),
    );
    for (const [state, level] of current) add("howdah_state", { kind, name, state, level }, 1);
  }

  add("howdah_agent_healthy", {}, health.level !== "failing");
  addReadings("agent", {}, health);
  addStates("agent", health.name, health.findings);
  for (const node of health.nodes) {
    const { kind, name, type, findings } = node;
    addReadings(kind, { name, type }, readingsOf(node));
    add(
      `howdah_${kind}_failing`,
      { name, type },
      findings.some(({ level }) => level === "failing"),
    );
    add(
      `howdah_${kind}_degraded`,
      { name, type },
      findings.some(({ level }) => level === "warning"),
    );
    addStates(kind, name, findings);
    for (const each of node.interceptors)
      addReadings("interceptor", { source: name, name: each.name, type: each.type }, readingsOf(each));
  }
  return `${[...families.values()].flat().join("\n")}\n`;
}

function metricName(kind: Kind, reading: string): string {
  const words = reading
    .replace(/Count$/, "")
    .replace(/(?<=[a-z])(?=[A-Z])/g, "_")
    .toLowerCase();
  return `howdah_${words.startsWith(`${kind}_`) ? words : `${kind}_${words}`}`;
}

function quoted(text: string): string {
  return `"${text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
