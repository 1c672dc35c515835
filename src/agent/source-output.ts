import { EventBatch } from "../flume/event-batch.ts";
import type { Channel, Cursors, CursorUpdate, PutOptions } from "./channels/channel.ts";
import type { Interceptor } from "./interceptors/catalog.ts";
import type { Part, Reporter } from "./reporter.ts";
import type { Selector } from "./selectors/catalog.ts";

export interface OutputOptions extends PutOptions {
  /**
   * For each channel, in the order of `cursors`, whether it got this batch earlier. It then gets neither
   * events nor cursors. Every other channel gets the cursors, even if none of the events are for it.
   */
  alreadyHeld?: readonly boolean[] | undefined;
}

export interface Route {
  readonly interceptors: readonly Interceptor[];
  readonly selector: Selector;
  readonly channels: readonly Part<Channel>[];
}

/** Where a source's events go: through its interceptors, and to the channels that its selector picks. */
export class SourceOutput {
  readonly #route: Route;
  readonly #report: Reporter;
  /** The channels that a put waits for. Only they hold the source's cursors. */
  readonly #required: readonly Channel[];

  constructor(route: Route, report: Reporter) {
    const shares = route.selector.share(EventBatch.empty);
    this.#route = route;
    this.#report = report;
    this.#required = route.channels.filter((_, index) => shares[index]?.required).map(({ part }) => part);
  }

  /** Each required channel's cursors. They differ after a put that only some channels committed. */
  get cursors(): readonly Cursors[] {
    return this.#required.length === 0 ? [new Map()] : this.#required.map((channel) => channel.cursors);
  }

  /** Whether what a put has stored, cursors included, outlives the process. */
  get isDurable(): boolean {
    return this.#required.length > 0 && this.#required.every((channel) => channel.isDurable);
  }

  /** How many more events every required channel has room for. */
  get room(): number {
    return Math.min(...this.#required.map(({ capacity, size }) => capacity - size));
  }

  /** The most events that every channel takes in one put. */
  get maxBatchSize(): number {
    return Math.min(...this.#route.channels.map(({ part }) => part.transactionCapacity));
  }

  /** Resolves once every required channel has its events. After a rejection, some of them may have. */
  async put(batch: EventBatch, options: OutputOptions = {}): Promise<void> {
    if (options.alreadyHeld?.every(Boolean)) return;
    this.#report.count("EventReceivedCount", batch.length);
    const { interceptors, selector, channels } = this.#route;
    const shares = selector.share(interceptors.reduce((events, intercept) => intercept(events), batch));
    const puts = channels.map((channel, index) => {
      const events = shares[index]?.required;
      const isHeld = options.alreadyHeld?.[this.#required.indexOf(channel.part)];
      // If the events were shared out differently then, this channel may not have these ones.
      if (!events || (isHeld && selector.isRepeatable)) return undefined;
      return putInto(channel, events, isHeld ? { ...options, cursors: undefined } : options);
    });
    await settleAll(puts).catch((error: unknown) => {
      this.#report.count("ChannelWriteFail");
      throw error;
    });
    this.#report.count("EventAcceptedCount", batch.length);
    if (!shares.some(({ optional }) => optional?.length)) return;
    await Promise.all(
      channels.map((channel, index) => offer(channel, shares[index]?.optional, options.signal)),
    );
  }

  setCursors(cursors: CursorUpdate): Promise<void> {
    return settleAll(this.#required.map((channel) => channel.setCursors(cursors)));
  }

  /**
   * Calls back once the events of every finished put would outlive this process: they are in a durable
   * channel, or its sinks have committed them. That may be at once, or never. Callbacks keep their order.
   */
  whenSafe(callback: () => void): void {
    let waiting = this.#required.length + 1;
    const arrive = (): void => {
      if (--waiting === 0) callback();
    };
    for (const channel of this.#required) {
      if (channel.whenDelivered) channel.whenDelivered(arrive);
      else arrive();
    }
    arrive();
  }
}

async function putInto(
  { part, report }: Part<Channel>,
  events: EventBatch,
  options: PutOptions,
): Promise<void> {
  if (events.length === 0 && !options.cursors) return;
  report.count("EventPutAttemptCount", events.length);
  await part.put(events, options);
  report.count("EventPutSuccessCount", events.length);
}

async function offer(
  channel: Part<Channel>,
  events: EventBatch | undefined,
  signal: AbortSignal | undefined,
): Promise<void> {
  if (!events?.length) return;
  try {
    await putInto(channel, events, { signal });
    channel.report.working("Taking optional events again.");
  } catch (error) {
    channel.report.count("EventDroppedCount", events.length);
    channel.report.refused(error, "It is optional, so its events are dropped and counted.");
  }
}

/** Unlike `Promise.all`, leaves nothing under way when it rejects. */
async function settleAll(commits: (Promise<void> | undefined)[]): Promise<void> {
  for (const outcome of await Promise.allSettled(commits)) {
    if (outcome.status === "rejected") throw outcome.reason;
  }
}
