export const DEFAULT_MAX_FRAME_BYTES = 64 * 1024 * 1024;

/** About what a Buffer costs beside its bytes. It matters for a peer that sends a byte at a time. */
export const CHUNK_OVERHEAD_BYTES = 200;

interface BudgetHolder {
  /** Ends the connection, and with that gives its bytes back. */
  evict(): void;
}

/** Bounds the memory that all of a server's half-received frames take together. */
export class FrameBudget {
  readonly limit: number;
  readonly #held = new Map<BudgetHolder, number>();
  #total = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  /** Notes what a connection holds now. Past the limit the largest holder goes, so small calls carry on. */
  set(holder: BudgetHolder, bytes: number): void {
    const before = this.#held.get(holder) ?? 0;
    if (bytes === before) return;
    this.#total += bytes - before;
    if (bytes === 0) this.#held.delete(holder);
    else this.#held.set(holder, bytes);
    if (this.#total <= this.limit) return;
    const [largest] = [...this.#held].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
    this.set(largest, 0);
    largest.evict();
  }
}
