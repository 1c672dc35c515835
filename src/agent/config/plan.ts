import { dirname } from "node:path";
import { type AsideSettings, asideKeys, asideSettings } from "../aside/settings.ts";
import { channelTypes } from "../catalog.ts";
import type { Channel } from "../channels/channel.ts";
import type { Context } from "../component.ts";
import { filterTypes } from "../filters/catalog.ts";
import { type Configured, configure } from "./configure.ts";
import { agentNames, entriesOf } from "./entries.ts";
import { FilteredValues } from "./filters.ts";
import { names } from "./keys.ts";
import { type ConfigText, type LocationOptions, readConfigs } from "./locations.ts";
import { type PlannedGroup, planSinks } from "./plan-sinks.ts";
import { type PlannedSource, planSource } from "./plan-source.ts";
import type { Problem } from "./problem.ts";
import { Section } from "./section.ts";
import { strayAgents } from "./strays.ts";
import { type Environment, substitute, type Variables } from "./substitute.ts";
import { Wiring } from "./wiring.ts";

/** A named part of a flow. A reload leaves it running while its fingerprint stays the same. */
export interface Planned {
  readonly name: string;
  readonly fingerprint: string;
}

export interface PlannedChannel extends Planned, Configured<Context, Channel> {}

export interface Plan {
  readonly channels: PlannedChannel[];
  readonly sources: PlannedSource[];
  /** A sink that is in no group is a group of one. */
  readonly groups: PlannedGroup[];
  aside?: AsideSettings;
  /** The plan is whole only if none of these is an error. */
  readonly problems: Problem[];
}

export interface VariableOptions {
  /** The values of `${env:…}`. The default is this process's environment. */
  env?: Environment | undefined;
  /** The values of `${sys:…}`, which `flume-ng` takes as `-D` flags. */
  properties?: Environment | undefined;
}

export interface PlanOptions extends LocationOptions, VariableOptions {
  /** The agent's name in the config: `a1` for `a1.sources`. */
  name: string;
}

export interface CheckOptions extends LocationOptions, VariableOptions {
  /** The agent to check. The default is every agent in the config. */
  name?: string | undefined;
}

export const agentKeys = {
  sources: names("The agent's sources.").optional(),
  channels: names("List the agent's channels."),
  sinks: names("The agent's sinks.").optional(),
  sinkgroups: names("The agent's sink groups.").optional(),
};
export const filterListKeys = { configfilters: names("The agent's config filters.").optional() };

export const emptyPlan = (): Plan => ({ channels: [], sources: [], groups: [], problems: [] });

/** Finds every problem of a config. It opens no port, writes nothing, and runs none of the user's commands or code. */
export async function checkConfig(options: CheckOptions): Promise<{ agents: string[]; problems: Problem[] }> {
  const texts = await readConfigs({ ...options, http: { ...options.http, backupDirectory: undefined } });
  const agents = options.name === undefined ? agentNames(entriesOf(texts)) : [options.name];
  const problems: Problem[] = [];
  for (const name of agents.length > 0 ? agents : [""]) {
    problems.push(...(await planAgent(texts, { ...options, name, isCheck: true })).problems);
  }
  // A stray key is found with each agent.
  return { agents, problems: [...new Map(problems.map((each) => [JSON.stringify(each), each])).values()] };
}

/** Checks one agent of a config. It loads only the components in use, and opens nothing. */
export async function planAgent(
  texts: readonly ConfigText[],
  options: VariableOptions & { name: string; isCheck?: boolean },
): Promise<Plan> {
  const { name, env = process.env, properties = {} } = options;
  const files = texts.map(({ file }) => file);
  const entries = entriesOf(texts);
  const plan = emptyPlan();
  const wholeFile = { file: files.join(", "), line: undefined };
  const agents = agentNames(entries);
  if (!agents.includes(name)) {
    const advice = agents.length > 0 ? `It has ${agents.join(", ")}.` : "It has no NAME.channels line.";
    const message = `There is no agent${name && ` ${JSON.stringify(name)}`} in this config. ${advice}`;
    plan.problems.push({ severity: "error", ...wholeFile, message });
    return plan;
  }
  const filtered = new FilteredValues();
  const variables: Variables = {
    env,
    properties,
    entry: (key) => entries.get(key)?.value,
    filtered: (reference) => filtered.get(reference),
  };
  const expand = (value: string): string => substitute(value, variables);
  const agent = new Section({ entries, expand, problems: plan.problems }, `${name}.`, wholeFile);
  for (const filterName of agent.read(filterListKeys)?.configfilters ?? []) {
    const section = agent.part("configfilters", filterName);
    const configured = await configure(section, filterTypes);
    const mayRun = !options.isCheck || configured?.type !== "external";
    const filter = mayRun ? await configured?.open({ env, folder: dirname(section.file) }) : undefined;
    await filtered.fetch(filterName, filter, agent.values);
  }
  await planParts(agent, plan, { name, configFile: files[0] ?? "" });
  plan.problems.push(...strayAgents(entries, agents));
  plan.problems.sort(
    (a, b) => files.indexOf(a.file) - files.indexOf(b.file) || (a.line ?? 0) - (b.line ?? 0),
  );
  return plan;
}

async function planParts(
  agent: Section,
  plan: Plan,
  identity: { name: string; configFile: string },
): Promise<void> {
  const lists = agent.read(agentKeys);
  if (!lists) return;
  if (!lists.sources && !lists.sinks) agent.error("sources", "is missing, and so is the list of sinks.");
  const wiring = new Wiring();
  for (const name of lists.channels) {
    const section = agent.part("channels", name);
    wiring.declare(name);
    const channel = await configure(section, channelTypes, {
      onBatch: ({ size }) => wiring.declare(name, size),
    });
    if (!channel) continue;
    wiring.checkClaims(section, channel);
    plan.channels.push({ ...channel, name, fingerprint: section.fingerprint });
  }
  for (const name of lists.sources ?? []) {
    const source = await planSource(name, agent.part("sources", name), wiring);
    if (source) plan.sources.push(source);
  }
  const aside = agent.read(asideKeys);
  const [dataDir] = plan.channels.flatMap(({ component, settings }) => component.claims?.(settings) ?? []);
  if (aside) plan.aside = asideSettings(aside, { ...identity, dataDir: dataDir?.what });
  plan.groups.push(...(await planSinks(agent, lists, wiring)));
  for (const list of Object.keys({ ...agentKeys, ...filterListKeys })) agent.warnOfUnlisted(list);
  agent.warnOfUnknownKeys();
  // A sink with an error is missing from the plan.
  if (plan.problems.some(({ severity }) => severity === "error")) return;
  for (const name of new Set(plan.sources.flatMap(({ channels }) => channels))) {
    if (!plan.groups.some(({ channel }) => channel === name))
      agent.warn("channels", `names ${name}, which no sink takes from, so it will fill up.`);
  }
}
