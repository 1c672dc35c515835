import { Condition } from "../../base/condition.ts";
import type { Abortable } from "../../base/deadline.ts";
import { CATCH_UP } from "../common/catch-up.ts";
import { type Run, RunQueue, sliceOf, spanOf } from "../common/run-queue.ts";
import { overlap, SpanSet } from "../common/span-set.ts";
import type { Linger, TakeOptions } from "../contracts/channel.ts";
import type { CursorTake, CursorUpdate, Span, Withheld } from "../contracts/cursors.ts";

/** What the loans ask of their channel. */
export interface Lender {
  /** Whether the channel is about to close, and would lose its events. */
  isAboutToLose?(): boolean;
  /** Carries out a commit. If it fails, the events are offered again. */
  remove(run: Run, cursors: CursorUpdate | undefined): Promise<void>;
  /** The share of the channel's room that is used or asked for. */
  fill(): number;
  /** Hears that events were withheld, which leaves room for others. */
  madeRoom(): void;
  /** Offers more of what lies on disk. */
  readAhead?(): void;
}

interface Hold extends Span {
  readonly queue: RunQueue;
}

/** How much a file channel keeps in memory ahead of the sinks. To read a line back costs only about 0.1 µs. */
export const READ_AHEAD_BYTES: number = 4 * 1024 * 1024;
/** More than this compresses no better. */
const LINGER_BYTES = 1024 * 1024;
/** The share of a channel's capacity at which takes stop lingering. */
const NEARLY_FULL = 0.8;

/** The events in memory that sinks can take, and those that they have taken and not yet committed. */
export class Loans {
  readonly #waiting = new RunQueue();
  readonly #lent = new Set<Run>();
  readonly #changed = new Condition();
  readonly #lender: Lender;
  /** The latest first. */
  #holds: Hold[] = [];
  /** Every event of the channel with a lower number has been offered. */
  #offeredBelow = Infinity;
  #failure: { error: unknown } | undefined;
  #hurries = 0;

  constructor(lender: Lender) {
    this.#lender = lender;
  }

  get waitingBytes(): number {
    return this.#waiting.bytes;
  }

  /** How much sinks have withheld, also of what they have on loan. */
  get withheld(): { events: number; bytes: number } {
    const sum = { events: 0, bytes: 0 };
    for (const { queue } of this.#holds) {
      sum.events += queue.events;
      sum.bytes += queue.eventBytes;
    }
    for (const run of this.#holds.length > 0 ? this.#lent : []) {
      if (!this.#holds.some((hold) => overlap(spanOf(run), hold))) continue;
      sum.events += run.batch.length;
      sum.bytes += run.batch.bytes.length;
    }
    return sum;
  }

  /** Whether a sink has withheld events that are still on disk. */
  get lacksWithheld(): boolean {
    return this.#holds.some(({ end }) => end > this.#offeredBelow);
  }

  /** The lowest sequence number that waits, or that a sink holds and has not begun to commit. */
  get lowest(): number | undefined {
    const runs = [...this.#queues.flatMap(({ first }) => first ?? []), ...this.#lent];
    return runs.length === 0 ? undefined : Math.min(...runs.map(({ sequence }) => sequence));
  }

  offer(run: Run): void {
    if (this.#holds.length === 0) this.#waiting.push(run);
    else for (const rest of this.#divert(run)) this.#waiting.push(rest);
    this.#changed.notify();
  }

  get offeredBelow(): number {
    return this.#offeredBelow;
  }

  /** For a channel that offers its events only as it reads them from disk. */
  setOfferedBelow(sequence: number): void {
    this.#offeredBelow = sequence;
    if (this.#holds.length > 0) this.#changed.notify();
  }

  withhold(span: Span): Withheld {
    const runs = this.#queues.flatMap((queue) => queue.shiftBelow(span.end));
    const hold = { ...span, queue: new RunQueue() };
    this.#holds.unshift(hold);
    this.#restore(runs);
    const isUrgent = (): boolean => this.#lender.isAboutToLose?.() ?? false;
    return {
      get isUrgent(): boolean {
        return isUrgent();
      },
      take: (options) => this.#takeWithheld(hold, options),
      release: () => {
        this.#holds = this.#holds.filter((other) => other !== hold);
        this.#restore(hold.queue.shiftBelow(Infinity));
      },
    };
  }

  /** Fails the takes that are waiting for events now. */
  interrupt(error: unknown): void {
    this.#failure = { error };
    this.#changed.notify();
    this.#failure = undefined;
  }

  /** Has the takes that linger look at the channel's fill again. */
  fillChanged(): void {
    this.#changed.notify();
  }

  /** No take lingers until `work` ends. */
  hurryUntil<T>(work: Promise<T>): Promise<T> {
    this.#hurries++;
    this.#changed.notify();
    return work.finally(() => this.#hurries--);
  }

  async take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined> {
    if (options.linger && !(await this.#linger(options.linger, options))) return undefined;
    let run: Run | undefined;
    let failure: { error: unknown } | undefined;
    await this.#changed.until(() => {
      run = this.#waiting.shift(Math.max(maxEvents, this.#catchUpSize(options)));
      if (run) this.#lent.add(run);
      else failure = this.#failure;
      return Boolean(run ?? failure);
    }, options);
    if (failure) throw failure.error;
    return run && this.#lend(run);
  }

  #catchUpSize({ catchUpSize = 0 }: TakeOptions): number {
    const { events, eventBytes } = this.#waiting;
    const maxBytes = CATCH_UP.bytes * Math.max(1, catchUpSize / CATCH_UP.events);
    if (events < CATCH_UP.from) return 0;
    const size = Math.min(catchUpSize, Math.floor((maxBytes * events) / eventBytes));
    // To join runs that are large already costs more than the batches that it saves, unless those go to many files.
    const first = this.#waiting.first?.batch.length ?? 0;
    if (first >= CATCH_UP.from && catchUpSize <= CATCH_UP.events) return Math.min(size, first);
    return this.#waiting.wholeRunsWithin(size);
  }

  /** Waits for an event, and then for more. False if none came in time. */
  async #linger({ events, ms }: Linger, options: TakeOptions): Promise<boolean> {
    const waiting = this.#waiting;
    const isDue = (): boolean =>
      waiting.events >= events ||
      waiting.eventBytes >= LINGER_BYTES ||
      // Many small puts can fill the read-ahead first, and then no more events come until some are taken.
      waiting.bytes >= READ_AHEAD_BYTES ||
      this.#hurries > 0 ||
      this.#lender.fill() >= NEARLY_FULL;
    let failure: { error: unknown } | undefined;
    const hasBegun = (): boolean => {
      failure = waiting.first ? undefined : this.#failure;
      return Boolean(waiting.first ?? failure);
    };
    do {
      if (!(await this.#changed.until(hasBegun, options))) return false;
      if (failure) throw failure.error;
      await this.#changed.until(() => !waiting.first || isDue(), { signal: options.signal, timeoutMs: ms });
      // Another sink may have taken the events meanwhile.
    } while (!waiting.first);
    return true;
  }

  async #takeWithheld(hold: Hold, { signal }: Abortable): Promise<CursorTake | undefined> {
    let run: Run | undefined;
    let failure: { error: unknown } | undefined;
    const isDecided = (): boolean => {
      run = hold.queue.shift(Infinity);
      if (run) this.#lent.add(run);
      else failure = this.#failure;
      const mayCome =
        hold.end > this.#offeredBelow || [...this.#lent].some((lent) => overlap(spanOf(lent), hold));
      return Boolean(run ?? failure) || !mayCome;
    };
    this.#lender.readAhead?.();
    // These events may be lent to another sink, whose delivery cannot be cut short. The caller's signal ends the wait.
    await this.#changed.until(isDecided, { signal, timeoutMs: Infinity });
    if (failure) throw failure.error;
    return run && this.#lend(run);
  }

  get #queues(): RunQueue[] {
    return [this.#waiting, ...this.#holds.map(({ queue }) => queue)];
  }

  #restore(runs: readonly Run[]): void {
    for (const rest of runs.flatMap((run) => this.#divert(run))) this.#waiting.restore(rest);
    this.#changed.notify();
    if (this.#holds.length > 0) this.#lender.madeRoom();
  }

  /** Moves the withheld parts of a run to their queues, and gives the others. */
  #divert(run: Run): Run[] {
    let rest = [run];
    for (const hold of this.#holds) {
      rest = rest.flatMap((part) => {
        const shared = overlap(spanOf(part), hold);
        if (!shared) return [part];
        hold.queue.restore(sliceOf(part, shared));
        return new SpanSet([shared]).missingFrom(spanOf(part)).map((span) => sliceOf(part, span));
      });
    }
    return rest;
  }

  #lend(run: Run): CursorTake {
    const restore = (): void => this.#restore([run]);
    let committed = Promise.resolve();
    return {
      batch: run.batch,
      first: { epoch: run.epoch, sequence: run.sequence },
      commit: (cursors) => {
        if (!this.#lent.delete(run)) return committed;
        committed = this.#lender.remove(run, cursors).catch((error: unknown) => {
          restore();
          throw error;
        });
        if (this.#holds.length > 0) this.#changed.notify();
        return committed;
      },
      rollback: () => {
        if (this.#lent.delete(run)) restore();
      },
    };
  }
}
