import { withDefaults } from "../../base/defaults.ts";

export interface RetryCacheOptions {
  /** How long a result is kept. Default: 600,000, which outlasts a Java client's retries. */
  ttlMs?: number | undefined;
  /** The oldest results go first past this many. Default: 100,000. */
  maxEntries?: number | undefined;
}

interface CachedReply {
  /** As a string, which takes a fraction of a small Buffer's memory and pins no larger one. */
  readonly result: string;
  readonly time: number;
}

/**
 * The results of at-most-once calls, so that a retry gets the first answer and does not run again. A server
 * that must keep this promise across a restart stores each `retryKey` with its change, and calls `remember`.
 */
export class RetryCache {
  readonly #limits: { ttlMs: number; maxEntries: number };
  readonly #running = new Map<string, Promise<unknown>>();
  readonly #done = new Map<string, CachedReply>();
  /** A Map's iterator sees later additions, and unlike a new one need not pass over what was deleted. */
  #oldestFirst = this.#done.entries();
  #oldest: [string, CachedReply] | undefined;

  constructor(options: RetryCacheOptions = {}) {
    this.#limits = withDefaults({ ttlMs: 600_000, maxEntries: 100_000 }, options);
  }

  /** Stores the encoded result of a call that succeeded at `time` (epoch milliseconds). */
  remember(key: string, result: Uint8Array, time: number = Date.now()): void {
    if (!this.#done.has(key)) this.#done.set(key, { result: latin1Of(result), time });
    this.#evict();
  }

  /** The stored results, oldest first, as arguments for `remember`. */
  *entries(): Generator<[key: string, result: Uint8Array, time: number]> {
    this.#evict();
    for (const [key, { result, time }] of this.#done) yield [key, Buffer.from(result, "latin1"), time];
  }

  /** @internal Runs `call` unless it has succeeded before. A duplicate waits for the one in progress. */
  async once(key: string, call: () => Promise<Uint8Array>): Promise<Uint8Array> {
    while (this.#running.has(key)) await this.#running.get(key)?.catch(() => {});
    this.#evict();
    const done = this.#done.get(key);
    if (done) return Buffer.from(done.result, "latin1");
    const running = call();
    this.#running.set(key, running);
    try {
      const result = await running;
      this.remember(key, result);
      return result;
    } finally {
      this.#running.delete(key);
    }
  }

  #evict(): void {
    const { ttlMs, maxEntries } = this.#limits;
    while (this.#done.size > 0) {
      this.#oldest ??= this.#oldestFirst.next().value as [string, CachedReply];
      const [key, { time }] = this.#oldest;
      if (this.#done.size <= maxEntries && Date.now() - time < ttlMs) return;
      this.#done.delete(key);
      this.#oldest = undefined;
    }
  }
}

function latin1Of(bytes: Uint8Array): string {
  return (Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes)).toString("latin1");
}
