import { type Deadline, LONGEST_TIMER_MS, watchSignal } from "./deadline.ts";

export interface Expectation extends Deadline {
  /** Called as the wait ends, which spares a caller who must tidy up a promise of its own. */
  onEnd?(hasReply: boolean): void;
}

interface Waiter<Reply> {
  readonly deadline: Expectation;
  readonly dueAt: number;
  readonly release: (() => void) | undefined;
  resolve(reply: Reply): void;
  reject(error: unknown): void;
}

/**
 * Matches replies, which come in any order, to the calls that wait for them on one connection. They share one
 * timer, since starting and stopping one for each call costs as much as encoding the call. It is the connection
 * that keeps the process alive.
 */
export class CallsInFlight<Reply> {
  readonly #waiters = new Map<number, Waiter<Reply>>();
  #timer: NodeJS.Timeout | undefined;
  /** No call is due before this. */
  #wakesAt = Infinity;

  get size(): number {
    return this.#waiters.size;
  }

  /** Waits for the reply to call `id`. A call that times out or aborts is forgotten, and harms no other. */
  expect(id: number, deadline: Expectation): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const { signal, timeoutMs } = deadline;
      signal?.throwIfAborted();
      const release = signal && watchSignal(signal, () => this.reject(id, signal.reason));
      const dueAt = performance.now() + timeoutMs;
      this.#waiters.set(id, { deadline, dueAt, release, resolve, reject });
      if (dueAt < this.#wakesAt) this.#wakeAt(dueAt);
    });
  }

  /** Ignores a reply that nobody waits for any more. */
  resolve(id: number, reply: Reply): void {
    this.#remove(id, true)?.resolve(reply);
  }

  reject(id: number, error: unknown): void {
    this.#remove(id, false)?.reject(error);
  }

  rejectAll(error: unknown): void {
    for (const id of this.#waiters.keys()) this.reject(id, error);
    this.#wakeAt(Infinity);
  }

  #remove(id: number, hasReply: boolean): Waiter<Reply> | undefined {
    const waiter = this.#waiters.get(id);
    this.#waiters.delete(id);
    waiter?.release?.();
    waiter?.deadline.onEnd?.(hasReply);
    return waiter;
  }

  #wakeAt(time: number): void {
    clearTimeout(this.#timer);
    this.#wakesAt = time;
    if (time === Infinity) return;
    const delayMs = Math.min(Math.ceil(time - performance.now()), LONGEST_TIMER_MS);
    this.#timer = setTimeout(() => this.#failOverdue(), Math.max(delayMs, 1)).unref();
  }

  #failOverdue(): void {
    const now = performance.now();
    let next = Infinity;
    for (const [id, { dueAt, deadline }] of this.#waiters) {
      if (dueAt > now) next = Math.min(next, dueAt);
      else this.reject(id, deadline.onTimeout());
    }
    this.#wakeAt(next);
  }
}
