import { once, setMaxListeners } from "node:events";
import { setImmediate } from "node:timers/promises";
import { codeOf, HowdahError } from "../../../base/errors.ts";
import { EventBatch } from "../../../flume/events/batch.ts";
import type { OriginOf, Rejection } from "../../contracts/rejection.ts";
import { sentence } from "../../contracts/reporter.ts";
import type { SourceContext } from "../../contracts/source.ts";

const PUTS_AT_ONCE = 16;
/** How long a stop waits for events to be set aside. */
const CLOSING_MS = 3000;

/** What a source was sent. */
export interface Received {
  readonly batch: EventBatch;
  readonly originOf?: OriginOf;
  /** What cannot be an event, and is to be set aside. */
  readonly rejected?: readonly Rejection[];
}

/** What became of some of a batch's events. They come in the batch's order. */
export interface Outcome {
  readonly count: number;
  /** Why they are neither stored nor set aside. */
  readonly error?: unknown;
}

export interface StreamIntakeOptions {
  readonly batchSize?: number;
  /** Whether senders hear of the events that no channel takes. If not, those are set aside. */
  readonly canRefuse?: boolean;
}

/** Stores events that cannot be fetched again. It waits for room until it is closed, and so slows its caller. */
export class StreamIntake {
  readonly #context: SourceContext;
  readonly #options: StreamIntakeOptions;
  readonly #closing = new AbortController();
  readonly #closed = new AbortController();
  #lost = 0;

  constructor(context: SourceContext, options: StreamIntakeOptions = {}) {
    this.#context = context;
    this.#options = options;
    setMaxListeners(0, this.#closing.signal, this.#closed.signal);
    context.report.count("EventDroppedCount", 0);
  }

  /** Takes a batch of any size, and never fails. */
  async put({ batch, originOf, rejected = [] }: Received): Promise<Outcome[]> {
    const size = Math.min(this.#options.batchSize ?? Infinity, this.#context.output.maxBatchSize);
    const outcomes: Outcome[] = [];
    for (let at = 0; at < batch.length; ) {
      const puts: Promise<Outcome>[] = [];
      for (; at < batch.length && puts.length < PUTS_AT_ONCE; at += size) {
        const first = at;
        puts.push(this.#putOne(batch.slice(at, at + size), (index) => originOf?.(first + index)));
      }
      outcomes.push(...(await Promise.all(puts)));
    }
    if (rejected.length > 0) await this.#setAside(rejected);
    return outcomes;
  }

  /** Waits for room no longer. `finished` settles once the caller has put all that it holds. */
  async close(finished: Promise<unknown> | undefined): Promise<void> {
    const stopping = new HowdahError("ERR_CLOSED", "The agent stopped before its channels had room.");
    this.#closing.abort(stopping);
    const timer = setTimeout(() => this.#closed.abort(stopping), CLOSING_MS);
    // Once time is up, what is left fails within a turn of the event loop.
    const outOfTime = once(this.#closed.signal, "abort").then(() => setImmediate());
    await Promise.race([Promise.allSettled([finished]), outOfTime]);
    clearTimeout(timer);
    if (this.#lost > 0)
      this.#context.report.lost(
        this.#lost,
        `Events that found no room before the stop are lost: ${this.#lost}.`,
      );
  }

  async #putOne(batch: EventBatch, origin: OriginOf): Promise<Outcome> {
    const { output, report } = this.#context;
    const { signal } = this.#closing;
    const count = batch.length;
    try {
      // Backpressure: these events cannot be fetched again, so it waits for room until the source closes.
      await output.put(batch, { signal, timeoutMs: Infinity, origin });
      report.working("Storing events again.");
      return { count };
    } catch (error) {
      if (this.#options.canRefuse) return this.#giveUp(count, error, "Those events are refused and counted.");
      const reason = { code: codeOf(error) ?? "ERR_NOT_STORED", message: sentence(error) };
      return this.#setAside(Array.from(batch, (event, index) => ({ event, reason, origin: origin(index) })));
    }
  }

  async #setAside(rejected: readonly Rejection[]): Promise<Outcome> {
    const { signal } = this.#closed;
    try {
      // The signal aborts `CLOSING_MS` after a stop begins.
      await this.#context.output.put(EventBatch.empty, { rejected, signal, timeoutMs: Infinity });
      return { count: rejected.length };
    } catch (error) {
      return this.#giveUp(rejected.length, error, "Events that cannot be set aside are dropped and counted.");
    }
  }

  #giveUp(count: number, error: unknown, consequence: string): Outcome {
    const { report } = this.#context;
    report.count("EventDroppedCount", count);
    if (this.#closing.signal.aborted) this.#lost += count;
    else report.refused(error, consequence);
    return { count, error };
  }
}
