import { type Deadline, watchDeadline } from "./deadline.ts";

/** A number of slots, handed out in the order in which they were asked for. */
export class Semaphore {
  readonly #waiters = new Set<() => void>();
  #free: number;

  constructor(slots: number) {
    this.#free = slots;
  }

  tryAcquire(): boolean {
    if (this.#free <= 0) return false;
    this.#free--;
    return true;
  }

  acquire(deadline: Deadline): Promise<void> {
    return new Promise((resolve, reject) => {
      deadline.signal?.throwIfAborted();
      if (this.tryAcquire()) return resolve();
      const grant = (): void => {
        stopWatching();
        resolve();
      };
      const stopWatching = watchDeadline(deadline, (error) => {
        this.#waiters.delete(grant);
        reject(error);
      });
      this.#waiters.add(grant);
    });
  }

  /** Adds slots, or takes some away. Those that are held go as they are released. */
  resizeBy(slots: number): void {
    if (slots < 0) this.#free += slots;
    for (let added = 0; added < slots; added++) this.release();
  }

  release(): void {
    const grant = this.#waiters.size > 0 ? this.#waiters.values().next().value : undefined;
    if (grant && this.#free >= 0) {
      this.#waiters.delete(grant);
      grant();
    } else {
      this.#free++;
    }
  }
}
