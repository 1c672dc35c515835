import type { Sink, SinkContext } from "../contracts/sink.ts";
import type { Policy } from "../contracts/sink-processor.ts";
import { names, text } from "../keys/keys.ts";
import { alone, processorTypes } from "../sink-groups/processors.ts";
import { sinkTypes } from "./catalog.ts";
import type { Planned } from "./configure.ts";
import { type Configured, configure } from "./configure.ts";
import type { Section } from "./section.ts";
import { notAmong, type Wiring } from "./wiring.ts";

export interface PlannedSink extends Planned, Configured<SinkContext, Sink> {
  readonly channel: string;
}

/** Sinks that take turns at one channel. */
export interface PlannedGroup extends Planned {
  readonly channel: string;
  readonly sinks: readonly PlannedSink[];
  readonly policy: Policy;
}

export const commonSinkKeys = { channel: text("The channel to take events from.") };
export const groupKeys = { sinks: names("The group's sinks. A sink can be in one group only.") };

interface Lists {
  readonly sinks: readonly string[] | undefined;
  readonly sinkgroups: readonly string[] | undefined;
}

export async function planSinks(agent: Section, lists: Lists, wiring: Wiring): Promise<PlannedGroup[]> {
  const { sinks: listed = [], sinkgroups = [] } = lists;
  const sinks = new Map<string, PlannedSink>();
  for (const name of listed) {
    const sink = await planSink(name, agent, sinkgroups, wiring);
    if (sink) sinks.set(name, sink);
  }
  const groups: PlannedGroup[] = [];
  const ungrouped = new Set(listed);
  for (const name of sinkgroups) {
    const section = agent.part("sinkgroups", name);
    const members = section.read(groupKeys)?.sinks ?? [];
    for (const member of members) {
      if (!listed.includes(member)) section.error("sinks", notAmong(member, "agent's sinks", listed));
      else if (!ungrouped.delete(member))
        section.error("sinks", `names ${member}, which is in another group.`);
    }
    const processorSection = section.part("processor");
    const processor = await configure(processorSection, processorTypes, {
      defaultType: "default",
      keysInUse: {
        "priority.*": false,
        ...Object.fromEntries(members.map((sink) => [`priority.${sink}`, true])),
      },
    });
    const priorities = processor?.settings["priority.*"] as ReadonlyMap<string, number> | undefined;
    for (const sink of priorities?.keys() ?? []) {
      if (!members.includes(sink))
        processorSection.warn(
          `priority.${sink}`,
          `is ignored. It ${notAmong(sink, "group's sinks", members)}`,
        );
    }
    section.warnOfUnknownKeys();
    if (processor?.type === "default" && members.length > 1)
      section.error("sinks", "has several sinks, so processor.type must be failover or load_balance.");
    const policy = await processor?.open();
    const planned = members.flatMap((member) => sinks.get(member) ?? []);
    if (policy) groups.push(...byChannel(planned, policy, section.fingerprint));
  }
  for (const name of ungrouped) {
    const sink = sinks.get(name);
    if (sink) groups.push(...byChannel([sink], alone, ""));
  }
  return groups;
}

async function planSink(
  name: string,
  agent: Section,
  groups: readonly string[],
  wiring: Wiring,
): Promise<PlannedSink | undefined> {
  const section = agent.part("sinks", name);
  if (groups.includes(name) && section.values.length === 0) {
    agent.error("sinks", `names ${name}, which is a sink group and no sink. Take it off this list.`);
    return undefined;
  }
  const channel = section.read(commonSinkKeys)?.channel;
  const channels = channel === undefined ? [] : [channel];
  wiring.checkNames(section, "channel", channels);
  const sink = await configure(section, sinkTypes, {
    onBatch: (batch) => wiring.checkBatch(section, batch, channels),
  });
  if (sink) wiring.checkClaims(section, sink);
  if (channel === undefined) return undefined;
  if (sink) wiring.checkSharing(section, sink, channel);
  return sink && { ...sink, name, fingerprint: section.fingerprint, channel };
}

/** A sink can stand in only for one that reads the same channel. */
function byChannel(members: readonly PlannedSink[], policy: Policy, fingerprint: string): PlannedGroup[] {
  return [...new Set(members.map(({ channel }) => channel))].map((channel) => {
    const sinks = members.filter((sink) => sink.channel === channel);
    return {
      name: sinks.map(({ name }) => name).join(" "),
      fingerprint: [fingerprint, ...sinks.map((sink) => sink.fingerprint)].join("\n"),
      channel,
      sinks,
      policy,
    };
  });
}
