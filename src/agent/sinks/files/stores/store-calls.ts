import { LONGEST_TIMER_MS, longLivedController } from "../../../../base/deadline.ts";
import { HowdahError } from "../../../../base/errors.ts";

interface PendingCall {
  readonly what: string;
  readonly since: number;
  reject(error: unknown): void;
}

type StoreCall<T> = (options: { signal: AbortSignal }) => Promise<T>;

const CHECKS_PER_TIMEOUT = 10;

/**
 * Puts a time limit on a sink's calls to its store, and ends them all when the agent can wait no longer. The limit
 * counts time in which none of the sink's files made progress: on a slow link, a call waits behind all earlier bytes.
 */
export class StoreCalls {
  readonly #timeoutMs: number;
  readonly #interrupted = new AbortController();
  readonly #waits = new Set<PendingCall>();
  /** Each gauge of progress, and its latest reading. */
  readonly #gauges = new Map<() => number, number>();
  readonly #spareControllers: AbortController[] = [];
  #progressedAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  get signal(): AbortSignal {
    return this.#interrupted.signal;
  }

  /** Fails every call, now and later. */
  interrupt(reason: unknown): void {
    this.#interrupted.abort(reason);
    for (const wait of this.#waits) wait.reject(reason);
  }

  /** Counts each change of `gauge` as progress, until the returned function is called. */
  watchProgress(gauge: () => number): () => void {
    this.#gauges.set(gauge, gauge());
    return () => this.#gauges.delete(gauge);
  }

  /** For work that is stopped by other means. `what` completes "Could not …". */
  async wait<T>(what: string, work: Promise<T>): Promise<T> {
    let wait!: PendingCall;
    try {
      return await new Promise<T>((resolve, reject) => {
        work.then(resolve, reject);
        this.signal.throwIfAborted();
        wait = { what, since: performance.now(), reject };
        this.#waits.add(wait);
        const intervalMs = Math.min(this.#timeoutMs / CHECKS_PER_TIMEOUT, LONGEST_TIMER_MS);
        this.#timer ??= setInterval(() => this.#failOverdue(), intervalMs);
      });
    } finally {
      this.#waits.delete(wait);
      if (this.#waits.size === 0) {
        clearInterval(this.#timer);
        this.#timer = undefined;
      }
    }
  }

  async run<T>(what: string, call: StoreCall<T>, controller = new AbortController()): Promise<T> {
    this.signal.throwIfAborted();
    try {
      return await this.wait(what, call({ signal: controller.signal }));
    } catch (error) {
      controller.abort(error);
      throw error;
    }
  }

  /** For a call that is made for each batch and keeps no hold on its signal. A new signal costs a good part of one. */
  async runFrequent<T>(what: string, call: StoreCall<T>): Promise<T> {
    const controller = this.#spareControllers.pop() ?? longLivedController();
    const result = await this.run(what, call, controller);
    this.#spareControllers.push(controller);
    return result;
  }

  /** Puts the limit on the wait for each chunk. */
  async *stream(
    what: string,
    open: (options: { signal: AbortSignal }) => AsyncIterable<Buffer>,
  ): AsyncGenerator<Buffer> {
    const controller = new AbortController();
    const chunks = open({ signal: controller.signal })[Symbol.asyncIterator]();
    try {
      for (;;) {
        const next = await this.wait(what, chunks.next());
        if (next.done) return;
        yield next.value;
      }
    } finally {
      controller.abort();
    }
  }

  #failOverdue(): void {
    const now = performance.now();
    for (const [gauge, before] of this.#gauges) {
      if (gauge() === before) continue;
      this.#gauges.set(gauge, gauge());
      this.#progressedAt = now;
    }
    for (const { what, since, reject } of this.#waits) {
      if (now - Math.max(since, this.#progressedAt) < this.#timeoutMs) continue;
      const message = `Could not ${what}: nothing moved within hdfs.callTimeout (${this.#timeoutMs} ms).`;
      reject(new HowdahError("ERR_TIMEOUT", message));
    }
  }
}
