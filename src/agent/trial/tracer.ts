import { EventBatch, type FlumeEvent } from "../../flume/events/batch.ts";
import type { Configured } from "../config/configure.ts";
import type { Plan } from "../config/plan.ts";
import type { PlannedGroup, PlannedSink } from "../config/plan-sinks.ts";
import type { PlannedSource } from "../config/plan-source.ts";
import type { Interceptor } from "../contracts/interceptor.ts";
import type { Destination, DestinationPreview, Explanation } from "../contracts/preview.ts";
import type { Reason } from "../contracts/rejection.ts";
import { Reporter } from "../contracts/reporter.ts";
import type { Selector } from "../contracts/selector.ts";
import { findReceiver, mismatchesOf, type NamedPlan } from "./receivers.ts";
import type { TriedStep } from "./steps.ts";

export interface TracerOptions {
  readonly hadoopConf: Readonly<Record<string, string>>;
  /** Every agent of the config. It is asked only once an event reaches an RPC sink. */
  agents(): Promise<readonly NamedPlan[]>;
  hideSecrets(text: string): string;
}

/** Where an event has got to. */
interface Place extends NamedPlan {
  readonly depth: number;
  /** The sources that it has been through. */
  readonly visited: readonly PlannedSource[];
}

type Component = Pick<TriedStep, "kind" | "name" | "type">;
type StepDetails = Partial<Pick<TriedStep, "outcome" | "destination" | "reason" | "event">>;

const firstOf = (batch: EventBatch): FlumeEvent => ({ headers: batch.headers(0), body: batch.body(0) });

/** Follows one event at a time through an agent's plan, and over its hops into the config's other agents. */
export class EventTracer {
  readonly #options: TracerOptions;
  readonly #interceptors = new Map<object, Interceptor>();
  readonly #selectors = new Map<object, Selector>();
  readonly #previews = new Map<object, DestinationPreview | undefined>();
  /** What components have reported since the last step. */
  readonly #warnings: string[] = [];
  readonly #report = new Reporter(
    "",
    ({ level, message }) => level !== "info" && this.#warnings.push(message),
  );
  #steps: TriedStep[] = [];

  constructor(options: TracerOptions) {
    this.#options = options;
  }

  /** `rejection` is given for an event that the source itself sets aside. */
  async trace(
    agent: NamedPlan,
    source: PlannedSource,
    event: FlumeEvent,
    rejection?: Reason,
  ): Promise<TriedStep[]> {
    this.#steps = [];
    const place = { ...agent, depth: 0, visited: [] };
    if (rejection) this.#add(place, { ...source, kind: "source" }, { ...setAside(rejection), event });
    else await this.#enter(place, source, EventBatch.from([event]));
    return this.#steps;
  }

  async #enter(before: Place, source: PlannedSource, received: EventBatch): Promise<void> {
    const place = { ...before, visited: [...before.visited, source] };
    let batch = received;
    this.#add(place, { ...source, kind: "source" }, { event: firstOf(batch) });
    for (const interceptor of source.interceptors) {
      batch = await this.#intercept(place, interceptor, batch);
      if (batch.length === 0) return;
    }
    for (const { name, isOptional } of await this.#select(place, source, batch))
      await this.#store(place, name, isOptional, batch);
  }

  async #intercept(
    place: Place,
    planned: PlannedSource["interceptors"][number],
    batch: EventBatch,
  ): Promise<EventBatch> {
    const intercept =
      this.#interceptors.get(planned) ?? (await planned.open({ name: planned.name, report: this.#report }));
    this.#interceptors.set(planned, intercept);
    let rejection: Reason | undefined;
    const remove = (_: number, reason?: Reason): void => {
      rejection = reason;
    };
    const uncounted = (): void => {};
    const output = await intercept(batch, remove, uncounted, uncounted);
    // A built-in one warns only of the first event with a fault, so the next event gets a new one. A module may keep state.
    if (this.#warnings.length > 0 && !planned.type.includes(".")) this.#interceptors.delete(planned);
    const component = { ...planned, kind: "interceptor" } as const;
    if (rejection) {
      this.#add(place, component, setAside(rejection));
      return output;
    }
    const event = output.length > 0 ? firstOf(output) : undefined;
    const reason = this.#note(planned.component.explain?.(planned.settings, firstOf(batch), event));
    this.#add(place, component, { outcome: event ? "passed" : "dropped", reason, event });
    return output;
  }

  async #select(
    place: Place,
    { selector: planned, channels, name }: PlannedSource,
    batch: EventBatch,
  ): Promise<{ name: string; isOptional: boolean }[]> {
    const selector =
      this.#selectors.get(planned) ?? (await planned.open({ channels, report: new Reporter("", () => {}) }));
    this.#selectors.set(planned, selector);
    const chosen = selector
      .share(batch)
      .flatMap(({ required, optional }, index) =>
        required?.length || optional?.length
          ? { name: channels[index] as string, isOptional: !required?.length }
          : [],
      );
    const event = firstOf(batch);
    const reason = this.#note(planned.component.explain?.(planned.settings, event, chosen[0] && event));
    if (reason || !chosen[0])
      this.#add(
        place,
        { kind: "selector", name, type: planned.type },
        { outcome: chosen[0] ? "passed" : "dropped", reason },
      );
    return chosen;
  }

  async #store(place: Place, name: string, isOptional: boolean, batch: EventBatch): Promise<void> {
    const planned = place.plan.channels.find((each) => each.name === name) as Plan["channels"][number];
    const component = { ...planned, kind: "channel" } as const;
    const found = await this.#preview(place, planned, name, batch);
    if (found && "code" in found) return this.#add(place, component, setAside(found));
    const groups = place.plan.groups.filter(({ channel }) => channel === name);
    if (groups.length === 0) this.#warnings.push("No sink takes from this channel, so the event stays here.");
    const event = found?.kept ?? firstOf(batch);
    const reasons = [isOptional && "optional, so skipped while it is full", sharingOf(groups)].filter(
      Boolean,
    );
    this.#add(place, component, {
      destination: found?.where,
      reason: reasons.join("; ") || undefined,
      event,
    });
    for (const sink of groups.flatMap(({ sinks }) => sinks))
      await this.#deliver({ ...place, depth: place.depth + 1 }, sink, EventBatch.from([event]));
  }

  async #deliver(place: Place, sink: PlannedSink, batch: EventBatch): Promise<void> {
    const component = { ...sink, kind: "sink" } as const;
    const found = await this.#preview(place, sink, sink.channel, batch);
    if (found && "code" in found) return this.#add(place, component, setAside(found));
    const destination = found?.where;
    const receiver =
      found?.receivers && findReceiver(sink, found.receivers, place.name, await this.#options.agents());
    if (!receiver) return this.#add(place, component, { outcome: "delivered", destination });
    const { agent, source } = receiver;
    const error = agent.plan.problems.find(({ severity }) => severity === "error");
    const isLoop = place.visited.includes(source);
    if (error)
      this.#warnings.push(`Agent ${agent.name} listens there, and would not start: ${error.message}`);
    if (isLoop)
      this.#warnings.push(`That is source ${source.name} again, so the event would go round for ever.`);
    this.#warnings.push(...mismatchesOf(sink, source));
    this.#add(place, component, { outcome: error || isLoop ? "delivered" : "passed", destination });
    if (!error && !isLoop) await this.#enter({ ...place, ...agent, depth: place.depth + 1 }, source, batch);
  }

  async #preview<In, Out>(
    { plan }: Place,
    planned: Configured<In, Out>,
    channel: string,
    batch: EventBatch,
  ): Promise<Destination | Reason | undefined> {
    if (!this.#previews.has(planned)) {
      const feeders = plan.sources.filter(({ channels }) => channels.includes(channel));
      const isOrigin = (topic: string): boolean =>
        feeders.some(({ component, settings }) => component.readsTopic?.(settings, topic));
      const context = { hadoopConf: this.#options.hadoopConf, isOrigin };
      this.#previews.set(planned, await planned.component.previewDestination?.(planned.settings, context));
    }
    return this.#previews.get(planned)?.(batch, this.#report);
  }

  /** Gives the explanation's text, unless that becomes a warning. One that the component has reported says more. */
  #note(explanation: Explanation | undefined): string | undefined {
    if (!explanation?.isWarning) return explanation?.text;
    if (this.#warnings.length === 0) this.#warnings.push(explanation.text);
    return undefined;
  }

  #add({ name: agent, depth }: Place, { kind, name, type }: Component, details: StepDetails): void {
    const { hideSecrets } = this.#options;
    const { outcome = "passed", destination, reason, event } = details;
    this.#steps.push({
      ...{ agent, kind, name, type, depth, outcome },
      destination: destination && hideSecrets(destination),
      reason: reason && hideSecrets(reason),
      warnings: this.#warnings.splice(0).map(hideSecrets),
      event,
    });
  }
}

function setAside({ code, message }: Reason): StepDetails {
  return { outcome: "set aside", reason: `${message.replaceAll("\n", " ")} (${code})` };
}

/** Sinks on one channel each take some of its events, which surprises those who expect copies. */
function sharingOf(groups: readonly PlannedGroup[]): string | undefined {
  const names = groups.flatMap(({ sinks }) => sinks.map(({ name }) => name));
  return names.length > 1 ? `only one of the sinks ${names.join(", ")} gets the event` : undefined;
}
