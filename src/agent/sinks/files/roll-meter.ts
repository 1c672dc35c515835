import { LONGEST_TIMER_MS } from "../../../base/deadline.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";

/** When a file is closed. `Infinity` switches a rule off. */
export interface RollRules {
  readonly maxEvents: number;
  /** Of bodies alone, before compression, as in Flume. */
  readonly maxBytes: number;
  readonly maxAgeMs: number;
  readonly maxIdleMs: number;
}

/** Tells when one file is due to roll. */
export class RollMeter {
  readonly #rules: RollRules;
  readonly #ageTimer: NodeJS.Timeout | undefined;
  readonly #idleTimer: NodeJS.Timeout | undefined;
  #events = 0;
  #bytes = 0;

  /** `onDue` is called when the file has grown too old or too idle. */
  constructor(rules: RollRules, onDue: () => void) {
    const dueIn = (ms: number): NodeJS.Timeout | undefined =>
      ms === Infinity ? undefined : setTimeout(onDue, Math.min(ms, LONGEST_TIMER_MS));
    this.#rules = rules;
    this.#ageTimer = dueIn(rules.maxAgeMs);
    this.#idleTimer = dueIn(rules.maxIdleMs);
  }

  get isFull(): boolean {
    return this.#events >= this.#rules.maxEvents || this.#bytes >= this.#rules.maxBytes;
  }

  /** Counts and returns the events that still fit in the file, including the one that reaches a limit. */
  admit(batch: EventBatch): EventBatch {
    let count = 0;
    for (; count < batch.length && !this.isFull; count++) {
      this.#events++;
      this.#bytes += batch.bodyLength(count);
    }
    this.#idleTimer?.refresh();
    return batch.slice(0, count);
  }

  stop(): void {
    clearTimeout(this.#ageTimer);
    clearTimeout(this.#idleTimer);
  }
}
