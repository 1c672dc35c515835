/** Puts the agent's health into words: for the page and `howdah status`, which only lay them out, and for `/health`. */
import { type Assessed, type Finding, type Health, type Level, THROUGHPUT } from "./health.ts";
import type { ObservedNode } from "./observe.ts";
import { counted, duration, number, size } from "./words.ts";

/** The seconds that the rate covers, and those of each point of a chart. */
const SECONDS = { rate: 10, point: 5 };

/** One state, such as `Stalled`, with its explanation. */
export interface Remark {
  readonly label: string;
  readonly level: Level;
  readonly message: string;
  /** Such as `3 min ago`. */
  readonly age?: string | undefined;
}

export interface NodeStatus extends Pick<ObservedNode, "kind" | "name" | "type" | "channels"> {
  /** Its worst state. */
  readonly label: string;
  readonly level: Level;
  /** Events in a second. */
  readonly rate: string;
  /** The same over the last minutes, oldest first. */
  readonly chart: readonly number[];
  /** The share of a channel's capacity that is in use. */
  readonly fill?: number | undefined;
  readonly facts: readonly string[];
  readonly remarks: readonly Remark[];
  readonly interceptors: readonly Pick<NodeStatus, "name" | "type" | "facts">[];
}

export interface AgentStatus {
  readonly name: string;
  /** `Healthy`, `Warning`, `Failing`, `Starting`, `Reloading` or `Stopping`. */
  readonly label: string;
  readonly level: Level;
  readonly facts: readonly string[];
  readonly remarks: readonly Remark[];
  readonly nodes: readonly NodeStatus[];
}

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function statusOf(health: Health): AgentStatus {
  const { name, phase, level, findings, gauges, startTime } = health;
  const { SetAsideBytes: asideBytes } = gauges;
  return {
    name,
    label: capitalized(phase !== "running" ? phase : level === "ok" ? "healthy" : level),
    level: phase !== "running" && level === "ok" ? "note" : level,
    facts: [
      `up for ${duration(Math.max(Date.now() - startTime, 0))}`,
      ...(asideBytes ? [`${size(Number(asideBytes))} of dead letters`] : []),
    ],
    remarks: remarksOf(findings),
    nodes: health.nodes.map(nodeStatusOf),
  };
}

function nodeStatusOf(node: Assessed<ObservedNode>): NodeStatus {
  const { kind, name, type, channels, findings, history, gauges } = node;
  const { state, level } = findings[0] as Finding;
  const rate = mean(history.slice(-SECONDS.rate));
  return {
    kind,
    name,
    type,
    channels,
    label: capitalized(state),
    level,
    rate: rate > 0 && rate < 10 ? rate.toFixed(1) : number(rate),
    chart: Array.from({ length: history.length / SECONDS.point }, (_, point) =>
      mean(history.slice(point * SECONDS.point, (point + 1) * SECONDS.point)),
    ),
    fill: kind === "channel" ? Number(gauges.ChannelFillPercentage) / 100 : undefined,
    facts: factsOf(node),
    remarks: remarksOf(findings),
    interceptors: node.interceptors.map(({ name, type, counts }) => ({
      name,
      type,
      facts: ["Seen", "Changed", "Dropped", "Failed"].map(
        (what) => `${number(counts[`Event${what}Count`] ?? 0)} ${what.toLowerCase()}`,
      ),
    })),
  };
}

const mean = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

function factsOf({ kind, counts, countAgesMs, gauges }: ObservedNode): string[] {
  const gauge = (name: string, describe: (value: number) => string): string | false =>
    name in gauges && describe(Number(gauges[name]));
  const ageMs = countAgesMs[THROUGHPUT[kind]];
  const capacity = Number(gauges.ChannelCapacity);
  const facts = [
    gauge(
      "ChannelSize",
      (held) => `holds ${number(held)}${capacity < Infinity ? ` of ${number(capacity)}` : ""}`,
    ),
    kind !== "channel" && `${number(counts[THROUGHPUT[kind]] ?? 0)} in all`,
    ageMs !== undefined && kind === "sink" && `last delivery ${ago(ageMs)}`,
    ageMs !== undefined && kind === "source" && ageMs >= 1000 * SECONDS.rate && `last event ${ago(ageMs)}`,
    gauge("StagedBytes", (bytes) => `${size(bytes)} staged`),
    gauge("UnreadBytes", (bytes) => `${size(bytes)} unread`),
    gauge("OffsetLag", (lag) => `${counted(lag, "offset")} behind`),
    gauge("OldestEventAgeSeconds", (age) =>
      gauges.ChannelSize === 0 ? "no event waits" : `oldest waits ${duration(1000 * age)}`,
    ),
    gauge("DiskUsedBytes", (bytes) => `${size(bytes)} on disk`),
    gauge("DiskFreeBytes", (bytes) => `${size(bytes)} free`),
  ];
  return facts.filter((fact) => fact !== false);
}

const ago = (ms: number): string => (ms < 1000 ? "just now" : `${duration(ms)} ago`);

function remarksOf(findings: readonly Finding[]): Remark[] {
  return findings.flatMap(({ state, level, message, ageMs }) =>
    message === undefined
      ? []
      : { label: capitalized(state), level, message, age: ageMs === undefined ? undefined : ago(ageMs) },
  );
}

/** An agent with warnings is healthy: a balancer that sent it nothing, or a restart, would make no event safer. */
export function healthAnswer(health: Health): {
  isHealthy: boolean;
  phase: Health["phase"];
  failing: Record<string, string>;
  degraded?: Record<string, string>;
} {
  const entriesAt = (level: Level): [string, string][] =>
    [{ ...health, kind: "agent" }, ...health.nodes].flatMap(({ kind, name, findings }) => {
      const texts = findings
        .filter((finding) => finding.level === level)
        .map(({ state, message }) =>
          ["failing", "degraded"].includes(state) ? message : `${capitalized(state)}: ${message}`,
        );
      return texts.length > 0 ? [[`${kind} ${name}`, texts.join(" ")]] : [];
    });
  const degraded = entriesAt("warning");
  return {
    isHealthy: health.level !== "failing",
    phase: health.phase,
    failing: Object.fromEntries(entriesAt("failing")),
    ...(degraded.length > 0 && { degraded: Object.fromEntries(degraded) }),
  };
}
