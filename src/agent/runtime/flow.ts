import { untilAborted } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import type { Address } from "../../net/address.ts";
import { Exit } from "../aside/exit.ts";
import { spaceUsedIn } from "../aside/folder.ts";
import { shortHash } from "../aside/settings.ts";
import { AsideStore } from "../aside/store.ts";
import type { Planned } from "../config/configure.ts";
import type { Plan, PlannedChannel } from "../config/plan.ts";
import type { PlannedGroup } from "../config/plan-sinks.ts";
import type { PlannedSource } from "../config/plan-source.ts";
import type { CursorChannel } from "../contracts/cursors.ts";
import { isReassigned, type SinkChannel } from "../contracts/reassignment.ts";
import { type Log, type Part, Reporter, sentence } from "../contracts/reporter.ts";
import type { Sink } from "../contracts/sink.ts";
import type { Node } from "../monitoring/parts.ts";
import { ChannelProcessor, type NamedChannel, type SourceRoute } from "./channel-processor.ts";
import { type Entrances, entranceFor } from "./replay/entrances.ts";
import { Replayer } from "./replay/replayer.ts";
import { deliverTake, type NamedSink, SinkRunner } from "./sink-runner.ts";
import { SourceRunner } from "./source-runner.ts";
import { WatermarkSlot } from "./watermark-slot.ts";

export interface FlowOptions {
  readonly log: Log;
  readonly hideSecrets: (text: string) => string;
  readonly drain: boolean;
  /** Hears of each part that has stopped, and so is no longer among the nodes. */
  readonly onRetired?: (report: Reporter) => void;
  readonly hadoopConf: Readonly<Record<string, string>>;
}

/** When a change stops waiting for the parts that it retires. */
export interface Deadlines {
  /** For sources to find room, and for memory channels to empty. */
  readonly emptying: AbortSignal;
  /** For sinks to finish the batches in hand and their files. It is later, so that a backlog costs no file its name. */
  readonly closing: AbortSignal;
}

type RunningChannel = NamedChannel & { planned: PlannedChannel; readonly watermark: WatermarkSlot };
type RunningSource = Part<SourceRunner> & { readonly planned: PlannedSource; readonly route: SourceRoute };
interface RunningGroup {
  readonly planned: PlannedGroup;
  readonly sinks: NamedSink[];
  runner?: SinkRunner;
}

/** The running parts of an agent. Starting, reloading and stopping are all a change from one plan to another. */
export class Flow {
  readonly #options: FlowOptions;
  readonly #channels = new Map<string, RunningChannel>();
  readonly #sources = new Map<string, RunningSource>();
  /** The sources that are closed and not yet released. They stay through a plan that fails, for the next. */
  readonly #retired: RunningSource[] = [];
  readonly #groups = new Map<string, RunningGroup>();
  /** Each tells of one wait of the change that is under way. */
  readonly #waits = new Set<() => string>();
  #aside: AsideStore | undefined;
  #replayer: Replayer | undefined;

  constructor(options: FlowOptions) {
    this.#options = options;
  }

  get channels(): CursorChannel[] {
    return Array.from(this.#channels.values(), ({ part }) => part);
  }

  get addresses(): Map<string, Address> {
    const pairs = [...this.#sources].map(([name, { part }]) => [name, part.source.address] as const);
    return new Map(pairs.flatMap(([name, address]) => (address ? [[name, address] as const] : [])));
  }

  get nodes(): Node[] {
    const nodeOf = (
      kind: Node["kind"],
      { name, type }: Planned & { type: string },
      channels: readonly string[],
      report: Reporter,
    ): Node => ({ kind, name, type, channels, report });
    return [
      ...Array.from(this.#sources.values(), ({ planned, report, part, route }) => ({
        ...nodeOf("source", planned, planned.channels, report),
        hasEnded: part.hasEnded,
        interceptors: planned.interceptors.map((each, index) =>
          nodeOf("interceptor", each, [], route.interceptors[index]?.report as Reporter),
        ),
      })),
      ...Array.from(this.#channels.values(), ({ planned, report }) => nodeOf("channel", planned, [], report)),
      ...[...this.#groups.values()].flatMap(({ planned, sinks }) =>
        sinks.map(({ report }, index) =>
          nodeOf("sink", planned.sinks[index] as PlannedGroup["sinks"][0], [planned.channel], report),
        ),
      ),
    ];
  }

  /** What a start, a reload or a stop is waiting for, as in `sink k1 to close`. */
  get waits(): string[] {
    return Array.from(this.#waits, (describe) => describe());
  }

  get asideMaxBytes(): number | undefined {
    return this.#aside?.settings.maxBytes;
  }

  async asideBytes(): Promise<number | undefined> {
    return this.#aside && spaceUsedIn(this.#aside.settings.folder);
  }

  /** Lets the sources fetch, and resolves once none has more. */
  async read(): Promise<void> {
    await Promise.all(Array.from(this.#sources.values(), ({ part }) => part.read()));
  }

  /** Resolves once the sinks have published what they have staged, or `signal` aborts. */
  async flush(signal: AbortSignal): Promise<void> {
    const sinks = [...this.#groups.values()].flatMap((group) => group.sinks);
    await Promise.allSettled(sinks.map(({ part }) => part.flush?.(signal)));
  }

  /** Stops the parts that `plan` lacks or has otherwise, and opens the others. After a failure, apply another. */
  async apply(plan: Plan, deadlines: Deadlines): Promise<void> {
    await untilAborted(this.#replayer?.stop() ?? Promise.resolve(), deadlines.emptying).catch(() => {});
    await this.#retire(plan, deadlines);
    if (plan.aside) {
      this.#aside ??= new AsideStore(plan.aside);
      this.#aside.adjust(plan.aside);
    }
    for (const planned of plan.channels) await this.#openChannel(planned);
    await this.#aside?.recover(
      Array.from(this.#channels.values(), ({ name, part, planned: { component, settings } }) => ({
        name,
        part,
        identity: component.claims?.(settings)[0]?.what ?? name,
      })),
    );
    const groups = plan.groups.filter(({ name }) => !this.#groups.has(name));
    for (const planned of groups) await this.#openGroup(planned, plan);
    for (const planned of plan.sources)
      if (!this.#sources.has(planned.name)) await this.#openSource(planned, plan);
    const released = this.#retired.splice(0);
    await this.#stopEach(released, "close", ({ source }) => source.release?.());
    for (const { report } of released) this.#options.onRetired?.(report);
    for (const { name, watermark } of this.#channels.values()) {
      const feeding = [...this.#sources].filter(([, { planned }]) => planned.channels.includes(name));
      watermark.sources = new Map(feeding.map(([source, { part }]) => [source, part]));
    }
    // Nothing is delivered until every part has opened.
    for (const group of this.#groups.values()) this.#run(group);
    if (plan.aside) this.#replayer = this.#startReplayer(this.#aside as AsideStore);
  }

  #startReplayer(store: AsideStore): Replayer {
    const entrances: Entrances = {
      store,
      report: new Reporter("replay", this.#options.log),
      source: (name) => {
        const source = this.#sources.get(name);
        return source && { part: source.route, report: source.report };
      },
      channel: (name) => this.#channels.get(name),
      channelOfSink: (name) => {
        const group = [...this.#groups.values()].find(({ sinks }) =>
          sinks.some((sink) => sink.name === name),
        );
        return group && this.#channel(group.planned.channel);
      },
    };
    return new Replayer(
      store.settings.folder,
      {
        channels: this.channels,
        outputFor: (component, through) => entranceFor(entrances, component, through),
      },
      entrances.report,
    );
  }

  #run(group: RunningGroup): void {
    group.runner ??= new SinkRunner(group.sinks, this.#channel(group.planned.channel), group.planned.policy);
  }

  async #retire(plan: Plan, { emptying, closing }: Deadlines): Promise<void> {
    const channels = [...this.#channels.values()].filter(({ planned }) => {
      const next = plan.channels.find(({ name }) => name === planned.name);
      return !(next?.component === planned.component && (next.component.adjust || isIn([next], planned)));
    });
    const isClosing = (name: string): boolean => channels.includes(this.#channel(name));
    const sources = [...this.#sources.values()].filter(
      ({ planned }) => !isIn(plan.sources, planned) || planned.channels.some(isClosing),
    );
    const groups = [...this.#groups.values()].filter(
      ({ planned, runner }) => !runner || !isIn(plan.groups, planned) || isClosing(planned.channel),
    );
    await this.#stopEach(sources, "store the events that it has read", (runner) => runner.stop(emptying));
    await Promise.all(
      groups.map(async (group) => {
        const { part: channel } = this.#channel(group.planned.channel);
        const empties = isClosing(group.planned.channel) && !channel.persistsEvents;
        // A source may have accepted events before a later one failed to open.
        if (empties && channel.size > 0 && group.sinks.length > 0) this.#run(group);
        const describe = (): string =>
          `sink ${group.sinks.map(({ name }) => name).join(" or ")} to deliver ${
            empties && !emptying.aborted
              ? `the events that channel ${group.planned.channel} has only in memory (${channel.size})`
              : "the events in hand"
          }`;
        await this.#waitFor(describe, () => group.runner?.stop(closing, empties ? emptying : undefined));
        await this.#stopEach(group.sinks, "close", (sink) => sink.close(closing));
      }),
    );
    await this.#stopEach(sources, "close", ({ source }) => source.close?.());
    this.#retired.push(...sources);
    await this.#stopEach(channels, "close", closeChannel);
    for (const { report } of [...groups.flatMap(({ sinks }) => sinks), ...channels])
      this.#options.onRetired?.(report);
    for (const { planned } of sources) this.#sources.delete(planned.name);
    for (const { planned } of groups) this.#groups.delete(planned.name);
    for (const { planned } of channels) this.#channels.delete(planned.name);
  }

  async #openChannel(planned: PlannedChannel): Promise<void> {
    const { name } = planned;
    const running = this.#channels.get(name);
    if (running) {
      planned.component.adjust?.(running.part, planned.settings);
      running.planned = planned;
      return;
    }
    const { part, report } = await this.#open(`channel ${name}`, (report) => {
      const exit = this.#exitOf(name, report);
      return planned.open({ name, report, setAside: (...args) => exit.setAside(...args) });
    });
    report.gauge("ChannelSize", () => part.size);
    if (part.capacity < Infinity) report.gauge("ChannelCapacity", () => part.capacity);
    report.gauge("ChannelFillPercentage", () => (100 * part.size) / part.capacity);
    report.gauge("OldestEventAgeSeconds", () => {
      const { size, oldestTime } = part;
      return oldestTime === undefined
        ? size === 0
          ? 0
          : undefined
        : Math.max(Math.round(Date.now() - oldestTime), 0) / 1000;
    });
    this.#channels.set(name, { name, part, report, planned, watermark: new WatermarkSlot(part) });
  }

  async #openGroup(planned: PlannedGroup, plan: Plan): Promise<void> {
    const { hadoopConf } = this.#options;
    const { part: channel, report: channelReport, watermark } = this.#channel(planned.channel);
    const sinksOfChannel = plan.groups
      .filter((other) => other.channel === planned.channel)
      .flatMap(({ sinks }) => sinks.map(({ name }) => name));
    const group: RunningGroup = { planned, sinks: [] };
    this.#groups.set(planned.name, group);
    for (const { name, open } of planned.sinks) {
      const { part, report } = await this.#open(`sink ${name}`, async (report) => {
        const exit = this.#exitOf(name, report);
        const deliveryOf: NamedSink["deliveryOf"] = (take, signal) =>
          exit.deliveryOf(
            take,
            { name: planned.channel, part: isReassigned(channel) ? undefined : channel },
            signal,
          );
        const openOn = (view: SinkChannel): Sink | Promise<Sink> =>
          open({
            name,
            report,
            channel: view,
            followWatermark: (idleMs) => watermark.follow(idleMs),
            channelName: planned.channel,
            sinksOfChannel,
            exit,
            hadoopConf,
            deliverWithheld: (...args) => deliverTake({ report, deliveryOf }, channelReport, ...args),
          });
        if (!isReassigned(channel)) return { sink: await openOn(channel), deliveryOf };
        const { ReassignedSink } = await import("./reassigned-sink.ts");
        return { sink: await ReassignedSink.open(channel, openOn, report), deliveryOf };
      });
      group.sinks.push({ part: part.sink, report, name, deliveryOf: part.deliveryOf });
    }
  }

  async #openSource(planned: PlannedSource, plan: Plan): Promise<void> {
    const { name } = planned;
    const { part, report } = await this.#open(`source ${name}`, async (report) => {
      const interceptors = [];
      for (const each of planned.interceptors) {
        const intercept = await each.open({ name: each.name, report });
        const own = new Reporter(`interceptor ${name}.${each.name}`, this.#options.log);
        interceptors.push({ name: each.name, identity: shortHash(each.fingerprint), intercept, report: own });
      }
      const selector = await planned.selector.open({ channels: planned.channels, report });
      const channels = planned.channels.map((channel) => this.#channel(channel));
      const route = { interceptors, selector, channels };
      const output = new ChannelProcessor(route, report, this.#exitOf(name, report));
      const { drain } = this.#options;
      const sourceNames = plan.sources.map((each) => each.name);
      const predecessors = this.#retired.map((each) => each.part.source);
      const source = await planned.open({ name, report, output, drain, sourceNames, predecessors });
      return { route, runner: new SourceRunner(source, report) };
    });
    this.#sources.set(name, { part: part.runner, route: part.route, report, planned });
  }

  async #open<T>(title: string, open: (report: Reporter) => T | Promise<T>): Promise<Part<T>> {
    const report = new Reporter(title, this.#options.log, this.#options.hideSecrets);
    try {
      return {
        part: await this.#waitFor(
          () => `${title} to open`,
          () => open(report),
        ),
        report,
      };
    } catch (cause) {
      const code = codeOf(cause);
      throw code === undefined ? cause : new HowdahError(code, `${title}: ${messageOf(cause)}`, { cause });
    }
  }

  /** One part's failure to stop does not keep the others from stopping. */
  async #stopEach<T>(
    parts: readonly Part<T>[],
    task: string,
    stop: (part: T, report: Reporter) => unknown,
  ): Promise<void> {
    const stopOne = ({ part, report }: Part<T>): Promise<unknown> =>
      this.#waitFor(
        () => `${report.component} to ${task}`,
        () => stop(part, report),
      ).catch((error: unknown) => report.gaveUp(`Did not stop cleanly: ${sentence(error)}`));
    await Promise.all(parts.map(stopOne));
  }

  async #waitFor<T>(describe: () => string, work: () => T | Promise<T>): Promise<T> {
    this.#waits.add(describe);
    try {
      return await work();
    } finally {
      this.#waits.delete(describe);
    }
  }

  #exitOf(name: string, report: Reporter): Exit {
    return new Exit(name, this.#aside as AsideStore, report);
  }

  #channel(name: string): RunningChannel {
    return this.#channels.get(name) as RunningChannel;
  }
}

function isIn(parts: readonly Planned[], { name, fingerprint }: Planned): boolean {
  return parts.some((part) => part.name === name && part.fingerprint === fingerprint);
}

function closeChannel(channel: CursorChannel, report: Reporter): Promise<void> {
  if (channel.size > 0 && channel.persistsEvents)
    report.info(`Keeps ${channel.size} undelivered events on disk.`);
  else if (channel.size > 0)
    report.lost(
      channel.size,
      `Events that were only in memory and could not be delivered are lost: ${channel.size}.`,
    );
  return channel.close();
}
