import { type Deadline, LONGEST_TIMER_MS, watchSignal } from "../base/deadline.ts";

export interface Expectation extends Deadline {
  /** Called as the wait ends, which spares a caller who must tidy up a promise of its own. */
  onEnd?(hasReply: boolean): void;
}

interface Waiter<Reply> {
  readonly id: number;
  /** The call that was made after this one. */
  next: Waiter<Reply> | undefined;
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
 *
 * The calls are a list, oldest first, which is about the order of their replies. A `Map` would make a new table each
 * time that it empties or fills, and the old tables keep ended calls in memory until a full collection.
 */
export class CallsInFlight<Reply> {
  #oldest: Waiter<Reply> | undefined;
  #newest: Waiter<Reply> | undefined;
  #size = 0;
  #timer: NodeJS.Timeout | undefined;
  /** No call is due before this. */
  #wakesAt = Infinity;
  readonly #isQueue: boolean;
  /** When the oldest call was last answered. */
  #advancedAt = 0;

  /**
   * With `isQueue`, waiting behind earlier calls does not count against a call's time, which starts again whenever
   * the oldest is answered. On a slow link that wait is most of the time, and says nothing about the peer.
   */
  constructor({ isQueue = false } = {}) {
    this.#isQueue = isQueue;
  }

  get size(): number {
    return this.#size;
  }

  /** Waits for the reply to call `id`. A call that times out or aborts is forgotten, and harms no other. */
  expect(id: number, deadline: Expectation): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const { signal, timeoutMs } = deadline;
      signal?.throwIfAborted();
      const release = signal && watchSignal(signal, () => this.reject(id, signal.reason));
      const dueAt = performance.now() + timeoutMs;
      const waiter = { id, next: undefined, deadline, dueAt, release, resolve, reject };
      if (this.#newest) this.#newest.next = waiter;
      else this.#oldest = waiter;
      this.#newest = waiter;
      this.#size++;
      if (dueAt < this.#wakesAt) this.#wakeAt(dueAt);
    });
  }

  /** Ignores a reply that nobody waits for any more. */
  resolve(id: number, reply: Reply): void {
    if (this.#isQueue && this.#oldest?.id === id) this.#advance();
    this.#remove(id, true)?.resolve(reply);
  }

  reject(id: number, error: unknown): void {
    this.#remove(id, false)?.reject(error);
  }

  rejectAll(error: unknown): void {
    while (this.#oldest) this.reject(this.#oldest.id, error);
    this.#wakeAt(Infinity);
  }

  #remove(id: number, hasReply: boolean): Waiter<Reply> | undefined {
    let before: Waiter<Reply> | undefined;
    let waiter = this.#oldest;
    for (; waiter && waiter.id !== id; waiter = waiter.next) before = waiter;
    if (!waiter) return undefined;
    if (before) before.next = waiter.next;
    else this.#oldest = waiter.next;
    if (waiter === this.#newest) this.#newest = before;
    // Or one ended call that has reached the old generation would keep all later ones alive.
    waiter.next = undefined;
    this.#size--;
    waiter.release?.();
    waiter.deadline.onEnd?.(hasReply);
    return waiter;
  }

  #advance(): void {
    this.#advancedAt = performance.now();
    // The next call may have less time than the one that the timer was set for.
    const next = this.#oldest?.next;
    const dueAt = this.#advancedAt + (next?.deadline.timeoutMs ?? Infinity);
    if (dueAt < this.#wakesAt) this.#wakeAt(dueAt);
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
    const waiters: Waiter<Reply>[] = [];
    for (let waiter = this.#oldest; waiter; waiter = waiter.next) waiters.push(waiter);
    for (const waiter of waiters) {
      // A timeout may end the connection, and so every call.
      if (this.#size === 0) break;
      const dueAt = Math.max(waiter.dueAt, this.#advancedAt + waiter.deadline.timeoutMs);
      if (dueAt <= now) this.reject(waiter.id, waiter.deadline.onTimeout());
      else next = Math.min(next, dueAt);
      if (dueAt > now && this.#isQueue) break;
    }
    this.#wakeAt(next);
  }
}
