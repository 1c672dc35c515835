const MIN_PAUSE_MS = 500;
/** However often it is asked for, a measurement is under way for no more than this share of the time. */
const MAX_SHARE = 0.05;
/** A timeout takes long and costs little, and must not keep the figure away for long. */
const MAX_PAUSE_MS = 30_000;

/** A figure that takes I/O to find, such as the size of a folder. It is found only when someone asks for it. */
export class Measurement {
  /** The last result. There is none after a failure. */
  value: number | undefined;
  readonly #find: () => Promise<number | undefined>;
  #finding: Promise<void> | undefined;
  #dueAt = 0;

  constructor(find: () => Promise<number | undefined>) {
    this.#find = find;
  }

  async refresh(): Promise<void> {
    if (performance.now() >= this.#dueAt) this.#finding ??= this.#findAgain();
    await this.#finding;
  }

  async #findAgain(): Promise<void> {
    const startedAt = performance.now();
    this.value = await this.#find().catch(() => undefined);
    const pauseMs = (performance.now() - startedAt) / MAX_SHARE;
    this.#dueAt = startedAt + Math.min(Math.max(pauseMs, MIN_PAUSE_MS), MAX_PAUSE_MS);
    this.#finding = undefined;
  }
}
