import { sleep } from "../../base/deadline.ts";
import { codeOf } from "../../base/errors.ts";
import { EventBatch } from "../../flume/events/batch.ts";
import type { Exit } from "../aside/exit.ts";
import { type AsideEntry, forChannels } from "../aside/record.ts";
import type { Draft } from "../aside/store.ts";
import { KEEP_ALIVE_SECONDS } from "../channels/rules.ts";
import { CATCH_UP } from "../common/catch-up.ts";
import type { CursorChannel, CursorPutOptions, Cursors, CursorUpdate } from "../contracts/cursors.ts";
import type { Part, Reporter } from "../contracts/reporter.ts";
import type { Selector } from "../contracts/selector.ts";
import type { OutputOptions, SourceOutput } from "../contracts/source.ts";
import type { WatermarkIntake } from "../contracts/watermark.ts";
import {
  type Intercepted,
  InterceptorChain,
  type NamedInterceptor,
  type Replay,
} from "./interceptor-chain.ts";
import { Turns } from "./turns.ts";
import type { WatermarkSlot } from "./watermark-slot.ts";

const STALL_RETRY_MS = 1000;

export interface SourceRoute {
  readonly interceptors: readonly NamedInterceptor[];
  readonly selector: Selector;
  readonly channels: readonly NamedChannel[];
  readonly replay?: Replay;
}

export type NamedChannel = Part<CursorChannel> & {
  readonly name: string;
  readonly watermark?: WatermarkSlot;
};

/** A batch that is ready for the channels. */
interface Prepared {
  readonly batch: EventBatch;
  readonly draft?: Draft;
}

/** As in Flume, takes a source's events through its interceptors, and to the channels that its selector picks. */
export class ChannelProcessor implements SourceOutput {
  readonly #route: SourceRoute;
  readonly #report: Reporter;
  /** The channels that a put waits for. Only they hold the source's cursors. */
  readonly #required: readonly CursorChannel[];
  readonly #exit: Exit;
  readonly #chain: InterceptorChain;
  /** A slow pattern or a write of bad events delays a put, and those behind it must not overtake it. */
  readonly #intercepting = new Turns();
  readonly #storing = new Turns();

  constructor(route: SourceRoute, report: Reporter, exit: Exit) {
    const shares = route.selector.share(EventBatch.empty);
    this.#route = route;
    this.#report = report;
    this.#exit = exit;
    this.#chain = new InterceptorChain(route.interceptors, exit, route.replay);
    this.#required = route.channels.filter((_, index) => shares[index]?.required).map(({ part }) => part);
  }

  get cursors(): readonly Cursors[] {
    return this.#required.length === 0 ? [new Map()] : this.#required.map((channel) => channel.cursors);
  }

  get persistsCursors(): boolean {
    return this.#required.length > 0 && this.#required.every((channel) => channel.persistsCursors);
  }

  get groupsCommits(): boolean {
    return this.#required.length > 0 && this.#required.every((channel) => channel.groupsCommits);
  }

  get room(): number {
    return Math.min(...this.#required.map(({ capacity, size }) => capacity - size));
  }

  get maxBatchSize(): number {
    return Math.min(...this.#route.channels.map(({ part }) => part.transactionCapacity));
  }

  /** Replayed events are late by nature, and hold nothing back. */
  get watermarks(): WatermarkIntake[] {
    if (this.#route.replay) return [];
    return this.#route.channels
      .map(({ watermark }) => watermark?.intake)
      .filter((each) => each !== undefined);
  }

  /** A batch near a channel's capacity would have to wait until that is empty. */
  get catchUpSize(): number {
    const capacity = Math.min(...this.#route.channels.map(({ part }) => part.capacity));
    return Math.min(this.maxBatchSize, Math.floor(capacity / 4), CATCH_UP.events);
  }

  async put(batch: EventBatch, options: OutputOptions = {}): Promise<void> {
    if (options.alreadyHeld?.every(Boolean)) return;
    const { traffic } = this.#report;
    this.#report.count("EventReceivedCount", batch.length);
    traffic.show(batch);
    const { failuresInARow } = this.#chain;
    const intercepted = this.#intercepting.take(undefined, () => this.#intercept(batch, options));
    const prepared =
      intercepted instanceof Promise
        ? intercepted.then((result) => this.#prepare(result, options))
        : this.#prepare(intercepted, options);
    const putEnds = this.watermarks.map((each) => each.putting(this.#exit.name, batch, options));
    traffic.began();
    try {
      const { stored, events } = await this.#storing.take(prepared, (ready) => ({
        events: ready.batch,
        stored: this.#store(ready, options),
      }));
      await stored;
      for (const end of putEnds) end(events);
    } catch (error) {
      for (const end of putEnds) end();
      // Its events will come again, and must not count twice towards a stall.
      this.#chain.failuresInARow = failuresInARow;
      traffic.failed();
      throw error;
    }
    traffic.finished();
    traffic.passed(batch.length);
    this.#report.count("EventAcceptedCount", batch.length);
  }

  #intercept(batch: EventBatch, options: OutputOptions): Intercepted | Promise<Intercepted> {
    const { origin, signal, timeoutMs } = options;
    // A source that would wait for room for ever waits for its module too. Another's sender is refused.
    const waitOutStall = async (error: unknown): Promise<Intercepted> => {
      for (let failure = error; ; ) {
        if (timeoutMs !== Infinity || codeOf(failure) !== "ERR_MODULE_STALLED") throw failure;
        this.#report.failing(failure, "The flow waits, and keeps trying.");
        await sleep(STALL_RETRY_MS, { signal });
        try {
          const result = await run();
          this.#report.working("Storing events again.");
          return result;
        } catch (again) {
          failure = again;
        }
      }
    };
    const run = (): Intercepted | Promise<Intercepted> =>
      this.#chain.run(batch, typeof origin === "function" ? origin : () => origin);
    try {
      const result = run();
      return result instanceof Promise ? result.catch(waitOutStall) : result;
    } catch (error) {
      return waitOutStall(error);
    }
  }

  /** Writes the records of the batch's bad events, for the channels that do not have the batch yet. */
  #prepare({ batch, rejected }: Intercepted, options: OutputOptions): Prepared | Promise<Prepared> {
    if (rejected.length === 0 && !options.rejected?.length) return { batch };
    const { signal, timeoutMs = KEEP_ALIVE_SECONDS * 1000, origin, alreadyHeld } = options;
    const { channels, replay } = this.#route;
    const lacking = channels.filter(({ part }) => !alreadyHeld?.[this.#required.indexOf(part)]);
    const committing = lacking.filter(({ part }) => this.#required.includes(part));
    const names = lacking.length < channels.length ? lacking.map(({ name }) => name) : replay?.channels;
    const own = (options.rejected ?? []).map(
      (rejection): AsideEntry => ({
        ...rejection,
        origin: rejection.origin ?? (typeof origin === "function" ? undefined : origin),
        component: { kind: "source", name: this.#exit.name },
      }),
    );
    const entries = [...own, ...rejected].map((entry) => forChannels(entry, names));
    return this.#exit
      .draft(entries, committing, { signal, timeoutMs, isReplay: replay !== undefined })
      .then((draft) => ({ batch, draft }));
  }

  async #store({ batch, draft }: Prepared, options: OutputOptions): Promise<void> {
    const { selector, channels } = this.#route;
    const shares = selector.share(batch);
    const committing = draft ? { ...options, cursors: draft.along(options.cursors) } : options;
    const puts = channels.map((channel, index) => {
      const events = shares[index]?.required;
      const isHeld = options.alreadyHeld?.[this.#required.indexOf(channel.part)];
      // If the events were shared out differently then, this channel may not have these ones.
      if (!events || (isHeld && selector.isRepeatable)) return undefined;
      return putInto(channel, events, isHeld ? { ...options, cursors: undefined } : committing);
    });
    try {
      await (puts.length === 1 ? puts[0] : settleAll(puts));
    } catch (error) {
      this.#report.count("ChannelWriteFail");
      throw error;
    } finally {
      if (draft) await draft.settle();
    }
    if (!shares.some(({ optional }) => optional?.length)) return;
    await Promise.all(
      channels.map((channel, index) => offer(channel, shares[index]?.optional, options.signal)),
    );
  }

  setCursors(cursors: CursorUpdate): Promise<void> {
    return settleAll(this.#required.map((channel) => channel.setCursors(cursors)));
  }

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
  { part, report }: Part<CursorChannel>,
  events: EventBatch,
  options: CursorPutOptions,
): Promise<void> {
  if (events.length === 0 && !options.cursors) return;
  report.count("EventPutAttemptCount", events.length);
  report.traffic.began();
  try {
    await part.put(events, options);
  } catch (error) {
    if (codeOf(error) === "ERR_CHANNEL_FULL") report.traffic.turnedAway();
    else report.traffic.failed();
    throw error;
  }
  report.traffic.finished();
  report.traffic.show(events);
  report.count("EventPutSuccessCount", events.length);
}

async function offer(
  channel: Part<CursorChannel>,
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
