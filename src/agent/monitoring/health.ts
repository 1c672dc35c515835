/**
 * The health model: a pure function from what is observed to states. The page, `/health`, the metrics and
 * `howdah status` all show its result, so they cannot disagree.
 *
 * Errors alone do not tell an agent's health, because the worst faults raise none: a receiver that hangs, a full
 * channel that blocks its source, events that are dropped by design. So the model also looks at waits and counters.
 * A part can be in several states at once, and each is listed, so that none hides another.
 */
import type { AgedIncident, Observation, ObservedAgent, ObservedNode } from "./observe.ts";
import { counted, duration } from "./words.ts";

/** From the worst. `past` is for what went wrong and is over, and `note` for what is neither good nor bad. */
const LEVELS = ["failing", "warning", "note", "ok", "past"] as const;
export type Level = (typeof LEVELS)[number];

export type State =
  | ("starting" | "reloading" | "stopping" | "reload failed")
  | ("failing" | "stalled" | "full" | "blocked" | "behind" | "degraded")
  | ("lost" | "dropped" | "set aside" | "gave up" | "last error")
  | ("ended" | "idle" | "waiting" | "flowing");

export interface Finding {
  readonly state: State;
  readonly level: Level;
  readonly message?: string;
  /** How long ago it last happened. */
  readonly ageMs?: number | undefined;
}

/** Its findings come worst first. */
export type Assessed<T> = T & { readonly findings: readonly Finding[] };

export interface Health extends Assessed<Omit<ObservedAgent, "nodes">> {
  /** The worst level of the agent's own findings and of its nodes'. */
  readonly level: Level;
  readonly nodes: readonly Assessed<ObservedNode>[];
}

const LIMITS_MS = {
  /** A put that waits this long is blocked. Shorter waits are ordinary backpressure. */
  blocked: 1000,
  /** A channel fails once it has taken nothing for this long. */
  full: 10_000,
  stalled: 7000,
  idle: 10_000,
  behind: 15 * 60_000,
  /** For this long a drop or a loss is a warning. After that it is past. */
  recent: 5 * 60_000,
};
const NEARLY_FULL_PERCENT = 90;

/** The counter of the events that have passed through. */
export const THROUGHPUT: Record<ObservedNode["kind"], string> = {
  source: "EventAcceptedCount",
  interceptor: "EventSeenCount",
  channel: "EventTakeSuccessCount",
  sink: "EventDrainSuccessCount",
};

type Findings = (Finding | false | undefined)[];

export function assess(agent: ObservedAgent): Health {
  const nodes = agent.nodes.map((node) => ({
    ...node,
    findings: ranked([...ofWaits(node, agent), ...ofErrors(node), ...ofCounters(node), ofActivity(node)]),
  }));
  const findings = ranked(ofAgent(agent));
  const [worst] = ranked([...findings, ...nodes.flatMap((node) => node.findings)]);
  const level = worst?.level === "failing" || worst?.level === "warning" ? worst.level : "ok";
  return { ...agent, level, findings, nodes };
}

function ranked(findings: Findings): Finding[] {
  return findings
    .filter((finding) => !!finding)
    .sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}

function ofAgent({ phase, waits, isFailing, lastError, retired }: ObservedAgent): Findings {
  return [
    // A balancer should send nothing to an agent that starts or stops. Most of a flow runs on through a reload.
    phase !== "running" && {
      state: phase,
      level: phase === "reloading" ? "note" : "failing",
      message: waits.length > 0 ? `Waiting for ${waits.join(", and for ")}.` : `The agent is ${phase}.`,
    },
    isFailing && { state: "reload failed", level: "failing", ...lastError },
    ...retired.map(({ component, lostEvents, ageMs, message }) =>
      lostEvents > 0
        ? happened("lost", {
            ageMs,
            message: `${counted(lostEvents, "event")} of ${component}, when it was closed.`,
          })
        : happened("gave up", { ageMs, message: `${component}: ${message}` }),
    ),
  ];
}

function ofWaits(node: ObservedNode, agent: ObservedAgent): Findings {
  const { kind, waitMs } = node;
  if (kind === "channel") return ofChannel(node, agent);
  const full = agent.nodes.filter((other) => isBlocking(other) && node.channels.includes(other.name));
  if (kind === "source" && waitMs >= LIMITS_MS.blocked && full.length > 0)
    return [{ state: "blocked", level: "warning", message: `Waiting for room in ${namesOf(full)}.` }];
  const work = kind === "sink" ? "delivery" : "put";
  const message = `No ${work} has finished for ${duration(waitMs)}.`;
  return [waitMs >= LIMITS_MS.stalled && { state: "stalled", level: "failing", message }];
}

function ofChannel(channel: ObservedNode, { nodes }: ObservedAgent): Findings {
  const { name, waitMs, gauges } = channel;
  const sources = nodes.filter((node) => node.kind === "source" && node.channels.includes(name));
  const blocked = sources.filter((source) => source.waitMs >= LIMITS_MS.blocked);
  const fill = Number(gauges.ChannelFillPercentage);
  const ageMs = 1000 * Number(gauges.OldestEventAgeSeconds);
  const victims = blocked.length > 0 ? `, and blocks ${namesOf(blocked)}` : "";
  return [
    isBlocking(channel)
      ? {
          // An empty channel has room, so it is its disk that takes nothing.
          state: gauges.ChannelSize === 0 ? "stalled" : "full",
          level: waitMs >= LIMITS_MS.full ? "failing" : "warning",
          message: `It has taken no events for ${duration(waitMs)}${victims}.`,
        }
      : fill >= NEARLY_FULL_PERCENT && {
          state: "full",
          level: "warning",
          message: `${Math.floor(fill)}% of its capacity is in use.`,
        },
    ageMs >= LIMITS_MS.behind && {
      state: "behind",
      level: "warning",
      message: `Its oldest event has waited for ${duration(ageMs)}.`,
    },
  ];
}

const isBlocking = ({ kind, waitMs }: ObservedNode): boolean =>
  kind === "channel" && waitMs >= LIMITS_MS.blocked;

const namesOf = (nodes: readonly ObservedNode[]): string =>
  nodes.map(({ kind, name }) => `${kind} ${name}`).join(", ");

function ofErrors({ isFailing, lastError, lastGivenUp, degradation }: Observation): Findings {
  return [
    lastError && {
      ...lastError,
      ...(isFailing ? { state: "failing", level: "failing" } : { state: "last error", level: "past" }),
    },
    lastGivenUp && happened("gave up", lastGivenUp),
    degradation !== undefined && { state: "degraded", level: "warning", message: degradation },
  ];
}

function ofCounters({ counts, countAgesMs }: Observation): Findings {
  const tally = (state: State, counter: string, noun: string): Finding | undefined => {
    const [count = 0, ageMs] = [counts[counter], countAgesMs[counter]];
    const message = `${counted(count, noun)} in all.`;
    return ageMs === undefined ? undefined : happened(state, { ageMs, message });
  };
  return [
    tally("lost", "LostByteCount", "byte"),
    tally("dropped", "EventDroppedCount", "event"),
    tally("set aside", "EventSetAsideCount", "event"),
  ];
}

function ofActivity({ kind, hasEnded, countAgesMs, gauges }: ObservedNode): Finding {
  if (hasEnded) return { state: "ended", level: "note" };
  const quietMs = Math.min(
    countAgesMs[THROUGHPUT[kind]] ?? Infinity,
    countAgesMs.EventPutSuccessCount ?? Infinity,
  );
  if (quietMs < LIMITS_MS.idle) return { state: "flowing", level: "ok" };
  return { state: gauges.ChannelSize ? "waiting" : "idle", level: "note" };
}

function happened(state: State, incident: AgedIncident): Finding {
  return { state, level: incident.ageMs < LIMITS_MS.recent ? "warning" : "past", ...incident };
}
