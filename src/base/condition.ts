import { type Abortable, watchDeadline } from "./deadline.ts";

/** Lets tasks sleep until some state changes, with no polling. Whoever changes the state calls `notify`. */
export class Condition {
  readonly #waiters = new Set<() => void>();

  notify(): void {
    for (const check of this.#waiters) check();
  }

  /**
   * Resolves to true once `holds` does, and to false when the time is up first. Several waiters may wake
   * for one change, so one that competes for something takes it inside `holds`.
   */
  until(holds: () => boolean, { timeoutMs, signal }: Abortable & { timeoutMs: number }): Promise<boolean> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (holds()) return resolve(true);
      const check = (): void => {
        if (!holds()) return;
        this.#waiters.delete(check);
        release();
        resolve(true);
      };
      const release = watchDeadline({ signal, timeoutMs, onTimeout: () => undefined }, () => {
        this.#waiters.delete(check);
        if (signal?.aborted) reject(signal.reason);
        else resolve(false);
      });
      this.#waiters.add(check);
    });
  }
}
