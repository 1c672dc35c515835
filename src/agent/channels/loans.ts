import { Condition } from "../../rpc/condition.ts";
import type { CursorUpdate, Linger, Take, TakeOptions } from "./channel.ts";
import { type Run, RunQueue } from "./run-queue.ts";

type Remove = (run: Run, cursors: CursorUpdate | undefined) => Promise<void>;

/** More than this compresses no better. */
const LINGER_BYTES = 1024 * 1024;
/** The share of a channel's capacity at which takes stop lingering. */
const NEARLY_FULL = 0.8;

/** The events in memory that sinks can take, and those that they have taken and not yet committed. */
export class Loans {
  readonly #waiting = new RunQueue();
  readonly #lent = new Set<Run>();
  readonly #changed = new Condition();
  readonly #remove: Remove;
  readonly #fill: () => number;
  #failure: { error: unknown } | undefined;
  #hurries = 0;

  /**
   * `remove` carries out a commit. If it fails, the events are offered again. `fill` gives the share of the
   * channel's room that is used or asked for.
   */
  constructor(remove: Remove, fill: () => number) {
    this.#remove = remove;
    this.#fill = fill;
  }

  get waitingBytes(): number {
    return this.#waiting.bytes;
  }

  /** The lowest sequence number that waits, or that a sink holds and has not begun to commit. */
  get lowest(): number | undefined {
    const runs = this.#waiting.first ? [this.#waiting.first, ...this.#lent] : [...this.#lent];
    return runs.length === 0 ? undefined : Math.min(...runs.map(({ sequence }) => sequence));
  }

  offer(run: Run): void {
    this.#waiting.push(run);
    this.#changed.notify();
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

  async take(maxEvents: number, options: TakeOptions): Promise<Take | undefined> {
    if (options.linger && !(await this.#linger(options.linger, options))) return undefined;
    let run: Run | undefined;
    let failure: { error: unknown } | undefined;
    await this.#changed.until(() => {
      run = this.#waiting.shift(maxEvents);
      if (run) this.#lent.add(run);
      else failure = this.#failure;
      return Boolean(run ?? failure);
    }, options);
    if (failure) throw failure.error;
    return run && this.#lend(run);
  }

  /** Waits for an event, and then for more. False if none came in time. */
  async #linger({ events, ms }: Linger, options: TakeOptions): Promise<boolean> {
    const waiting = this.#waiting;
    const isDue = (): boolean =>
      waiting.events >= events ||
      waiting.eventBytes >= LINGER_BYTES ||
      this.#hurries > 0 ||
      this.#fill() >= NEARLY_FULL;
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

  #lend(run: Run): Take {
    const restore = (): void => {
      this.#waiting.restore(run);
      this.#changed.notify();
    };
    let committed = Promise.resolve();
    return {
      batch: run.batch,
      first: { epoch: run.epoch, sequence: run.sequence },
      commit: (cursors) => {
        if (!this.#lent.delete(run)) return committed;
        committed = this.#remove(run, cursors).catch((error: unknown) => {
          restore();
          throw error;
        });
        return committed;
      },
      rollback: () => {
        if (this.#lent.delete(run)) restore();
      },
    };
  }
}
