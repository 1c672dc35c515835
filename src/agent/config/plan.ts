import { dirname } from "node:path";
import { type AsideSettings, asideKeys, asideSettings } from "../aside/settings.ts";
import type { ChannelContext } from "../contracts/channel.ts";
import type { CursorChannel } from "../contracts/cursors.ts";
import { linesToWrite, warnIfRelative } from "../keys/advice.ts";
import { names, text } from "../keys/keys.ts";
import { withHome } from "../keys/paths.ts";
import { channelTypes } from "./catalog.ts";
import { type Configured, configure, type Planned } from "./configure.ts";
import { Entries } from "./entries.ts";
import { FilteredValues } from "./filters/apply.ts";
import { filterTypes } from "./filters/catalog.ts";
import type { Filter } from "./filters/filter.ts";
import { type ConfigText, type LocationOptions, readConfigs } from "./locations.ts";
import { type PlannedGroup, planSinks } from "./plan-sinks.ts";
import { type PlannedSource, planSource } from "./plan-source.ts";
import { listed, type Problem } from "./problem.ts";
import { Secrets } from "./secrets.ts";
import { Section } from "./section.ts";
import { strayAgents } from "./strays.ts";
import { type Environment, expander, MAX_REFERRED_LENGTH } from "./substitute.ts";
import { Wiring } from "./wiring.ts";

export interface PlannedChannel extends Planned, Configured<ChannelContext, CursorChannel> {}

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
  /** Hadoop settings that override those in `HADOOP_CONF_DIR`, such as `fs.defaultFS`. */
  hadoopConf?: Readonly<Record<string, string>> | undefined;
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

const MAX_PROBLEMS = 1000;

/** Finds every problem of a config. It opens no port, writes nothing, and runs none of the user's commands or code. */
export async function checkConfig(options: CheckOptions): Promise<{ agents: string[]; problems: Problem[] }> {
  const secrets = secretsOf(options);
  try {
    const texts = await readConfigs({ ...options, http: { ...options.http, backupDirectory: undefined } });
    const planner = new Planner(texts, { ...options, secrets, isCheck: true });
    const agents = options.name === undefined ? [...planner.entries.agents] : [options.name];
    const plans: Plan[] = [];
    for (const name of agents.length > 0 ? agents : [""]) plans.push(await planner.plan(name));
    return { agents, problems: planner.report(plans) };
  } catch (error) {
    throw secrets.hideIn(error);
  }
}

/** Checks one agent of a config. It loads only the components in use, and opens nothing. */
export async function planAgent(
  texts: readonly ConfigText[],
  options: PlannerOptions & { name: string },
): Promise<Plan> {
  const planner = new Planner(texts, options);
  const plan = await planner.plan(options.name);
  return { ...plan, problems: planner.report([plan]) };
}

/** The secrets that an agent is given from outside its config. */
export function secretsOf({ env, properties, hadoopConf, http }: CheckOptions): Secrets {
  const secrets = new Secrets();
  secrets.add(http?.password);
  for (const settings of [properties, hadoopConf, env, process.env]) {
    for (const [name, value] of Object.entries(settings ?? {})) secrets.addSetting(name, value);
  }
  return secrets;
}

interface PlannerOptions extends VariableOptions {
  /** Is given the secrets that the config has or fetches. */
  secrets?: Secrets;
  isCheck?: boolean;
}

/** Plans the agents of one config. */
class Planner {
  readonly entries: Entries;
  readonly #options: PlannerOptions;
  readonly #secrets: Secrets;
  readonly #budget = { length: MAX_REFERRED_LENGTH };

  constructor(texts: readonly ConfigText[], options: PlannerOptions) {
    this.entries = new Entries(texts);
    this.#options = options;
    this.#secrets = options.secrets ?? new Secrets();
    for (const { key, value } of this.entries.all()) this.#secrets.addSetting(key, value);
  }

  async plan(name: string): Promise<Plan> {
    const { entries } = this;
    const { env = process.env, properties = {}, hadoopConf = {} } = this.#options;
    const plan = emptyPlan();
    const wholeFile = { file: entries.files.join(", "), line: undefined };
    if (!["sources", "channels", "sinks"].some((list) => entries.get(`${name}.${list}`))) {
      const advice =
        entries.agents.length > 0 ? `It has ${listed(entries.agents)}.` : "It has no NAME.channels line.";
      const message = `There is no agent${name && ` ${JSON.stringify(name)}`} in this config. ${advice}`;
      plan.problems.push({ severity: "error", ...wholeFile, message });
      return plan;
    }
    const filtered = new FilteredValues();
    const variables = { env, properties, filtered: (reference: string) => filtered.get(reference) };
    const expand = expander(variables, (key) => entries.get(key), this.#budget);
    const config = { entries, expand, problems: plan.problems, context: { hadoopConf } };
    const agent = new Section(config, `${name}.`, wholeFile);
    const references = agent.values.filter((value) => value.includes("]}"));
    for (const filterName of agent.read(filterListKeys)?.configfilters ?? []) {
      await filtered.fetch(
        filterName,
        await this.#openFilter(agent.part("configfilters", filterName)),
        references,
      );
    }
    for (const { key, value } of entries.under(`${name}.`)) {
      if (value.includes("${"))
        this.#secrets.addSetting(key, agent.peek(key.slice(name.length + 1), text("")));
    }
    await planParts(agent, plan, { name, configFile: entries.files[0] ?? "" });
    return plan;
  }

  /** The problems of some plans and of the config as a whole, in the order of their lines. */
  report(plans: readonly Plan[]): Problem[] {
    const { files } = this.entries;
    const all = [...plans.flatMap(({ problems }) => problems), ...strayAgents(this.entries)];
    return (["error", "warning"] as const)
      .flatMap((severity) => all.filter((problem) => problem.severity === severity).slice(0, MAX_PROBLEMS))
      .map((problem) => ({ ...problem, message: this.#secrets.hide(problem.message) }))
      .sort((a, b) => files.indexOf(a.file) - files.indexOf(b.file) || (a.line ?? 0) - (b.line ?? 0));
  }

  /** What a filter fetches is a secret. Of the environment, only what is named like one is. */
  async #openFilter(section: Section): Promise<Filter | undefined> {
    const { env = process.env, isCheck } = this.#options;
    const configured = await configure(section, filterTypes);
    if (!configured || (isCheck && configured.type === "external")) return undefined;
    const filter = await configured.open({ env, folder: dirname(section.file) });
    return async (key) => {
      const value = await filter(key);
      if (configured.type !== "env") this.#secrets.add(value);
      return value;
    };
  }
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
    if (channel.component.isShared) wiring.shared.add(name);
    plan.channels.push({ ...channel, name, fingerprint: section.fingerprint });
  }
  for (const name of lists.sources ?? []) {
    const source = await planSource(name, agent.part("sources", name), wiring);
    if (source) plan.sources.push(source);
  }
  const aside = agent.read(asideKeys);
  const [dataDir] = plan.channels.flatMap(({ component, settings }) => component.claims?.(settings) ?? []);
  const asideDir = aside?.["aside.dir"];
  if (asideDir) warnIfRelative(agent, "aside.dir", [withHome(asideDir)], "loses track of what it set aside");
  if (aside) plan.aside = asideSettings(aside, { ...identity, dataDir: dataDir?.what });
  plan.groups.push(...(await planSinks(agent, lists, wiring)));
  for (const list of Object.keys({ ...agentKeys, ...filterListKeys })) agent.warnOfUnlisted(list);
  agent.warnOfUnknownKeys();
  // A sink with an error is missing from the plan.
  if (plan.problems.some(({ severity }) => severity === "error")) return;
  for (const name of new Set(plan.sources.flatMap(({ channels }) => channels))) {
    warnOfMemoryChannel(agent, plan, name);
    if (!plan.groups.some(({ channel }) => channel === name))
      agent.warn("channels", `names ${name}, which no sink takes from, so it will fill up.`);
  }
}

function warnOfMemoryChannel(agent: Section, { channels, sources }: Plan, name: string): void {
  if (channels.find((channel) => channel.name === name)?.type !== "memory") return;
  const source = sources.find(
    ({ channels, component }) => channels.includes(name) && !component.canReadAgain,
  );
  if (!source) return;
  const section = agent.part("channels", name);
  const line = linesToWrite(section, { type: "file", dataDirs: `~/.flume/${agent.nameOf(name)}` });
  section.warn(
    "type",
    `is memory, and source ${source.name} cannot read its events again, so a crash loses those in the channel. ${line}`,
  );
}
