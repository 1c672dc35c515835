import { Writable } from "node:stream";
import { LONGEST_TIMER_MS, sleep } from "../../base/deadline.ts";
import { codeOf } from "../../base/errors.ts";
import { limitsOf } from "../../net/options.ts";
import { backoffMs } from "../../net/retry.ts";
import { BatchBuilder, type EventBatch } from "../events/batch.ts";
import { bodyOf, type EventInput, encodeHeaders } from "../events/event.ts";

export interface EventStreamOptions {
  /** The longest that an event waits for others to share its batch. Default: 100. */
  maxDelayMs?: number | undefined;
  /** A batch is sent once it has this many bytes. Default: 1 MiB. */
  maxBatchBytes?: number | undefined;
  /** How long a failing batch is sent again before the stream fails. Default: 60,000; 0 for never. */
  retryForMs?: number | undefined;
}

interface BatchDestination {
  readonly batchSize: number;
  appendBatch(batch: EventBatch, options: { signal: AbortSignal }): Promise<void>;
}

type Callback = (error?: Error | null) => void;

const RETRY_BACKOFF = { baseMs: 100, maxMs: 5000 };
/** Failures that waiting does not cure. */
const FINAL = ["ERR_CLOSED", "ERR_TOO_LARGE", "ERR_TLS_CONFIG", "ERR_INVALID_OPTION"];

/**
 * Takes events, or strings and bytes as bodies, and sends them in order. It holds one batch on its way and
 * one that is filling; beyond that, `write` returns false. `finish` means that every event was accepted.
 */
export class EventStream extends Writable {
  readonly #destination: BatchDestination;
  readonly #limits: { maxDelayMs: number; maxBatchBytes: number };
  readonly #retryForMs: number;
  readonly #filling = new BatchBuilder();
  readonly #destroyed = new AbortController();
  #accepted = 0;
  #isSending = false;
  #isDue = false;
  #isEnding = false;
  #timer: NodeJS.Timeout | undefined;
  /** The write that waits for room, or the end that waits for the last batch. */
  #waiting: Callback | undefined;

  /** @internal */
  constructor(destination: BatchDestination, options: EventStreamOptions = {}) {
    super({ objectMode: true });
    this.#destination = destination;
    this.#limits = limitsOf(options, { maxDelayMs: 100, maxBatchBytes: 1024 * 1024 });
    this.#retryForMs = options.retryForMs ?? 60_000;
  }

  /** How many events, from the first, the receiver has accepted. After an error, resume from here. */
  get accepted(): number {
    return this.#accepted;
  }

  override _write(chunk: EventInput | EventInput["body"], _encoding: string, callback: Callback): void {
    try {
      const event = typeof chunk === "string" || chunk instanceof Uint8Array ? { body: chunk } : chunk;
      const body = bodyOf(event);
      this.#filling.append(encodeHeaders(event.headers), body);
    } catch (error) {
      // The events before this one are good, and go out first.
      this.#end((failure) => callback(failure ?? (error as Error)));
      return;
    }
    this.#timer ??= setTimeout(
      () => {
        this.#isDue = true;
        this.#advance();
      },
      Math.min(this.#limits.maxDelayMs, LONGEST_TIMER_MS),
    );
    this.#waiting = callback;
    this.#advance();
  }

  override _final(callback: Callback): void {
    this.#end(callback);
  }

  override _destroy(error: Error | null, callback: Callback): void {
    clearTimeout(this.#timer);
    this.#destroyed.abort();
    this.#release(error ?? this.#destroyed.signal.reason);
    callback(error);
  }

  get #isFull(): boolean {
    const { length, byteLength } = this.#filling;
    return length >= this.#destination.batchSize || byteLength >= this.#limits.maxBatchBytes;
  }

  #end(callback: Callback): void {
    this.#isEnding = true;
    this.#waiting = callback;
    this.#advance();
  }

  #advance(): void {
    if (this.destroyed) return;
    const isReady = this.#filling.length > 0 && (this.#isFull || this.#isDue || this.#isEnding);
    if (isReady && !this.#isSending) this.#sendFilled().catch((error: Error) => this.destroy(error));
    if (this.#isEnding ? !this.#isSending : !this.#isFull) this.#release();
  }

  #release(error?: Error): void {
    const callback = this.#waiting;
    this.#waiting = undefined;
    callback?.(error);
  }

  async #sendFilled(): Promise<void> {
    const batch = this.#filling.build();
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isDue = false;
    this.#isSending = true;
    await this.#deliver(batch);
    this.#accepted += batch.length;
    this.#isSending = false;
    this.#advance();
  }

  async #deliver(batch: EventBatch): Promise<void> {
    const { signal } = this.#destroyed;
    const givesUpAt = performance.now() + this.#retryForMs;
    for (let failures = 0; ; failures++) {
      try {
        return await this.#destination.appendBatch(batch, { signal });
      } catch (error) {
        const leftMs = givesUpAt - performance.now();
        if (!(leftMs > 0) || FINAL.includes(codeOf(error) ?? "")) throw error;
        await sleep(Math.min(backoffMs(RETRY_BACKOFF, failures), leftMs), { signal });
      }
    }
  }
}
