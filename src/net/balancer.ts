import { backoffMs } from "./retry.ts";

/** Puts the targets of one call in the order in which to try them. */
export type Selector<Target> = (targets: readonly Target[]) => Iterable<Target>;

/** Starts one further along for each call. */
export function roundRobin<Target>(): Selector<Target> {
  let calls = 0;
  return (targets) => {
    const first = calls++ % targets.length;
    return [...targets.slice(first), ...targets.slice(0, first)];
  };
}

export function* randomOrder<Target>(targets: readonly Target[]): Iterable<Target> {
  const left = [...targets];
  while (left.length > 0) yield* left.splice(Math.floor(Math.random() * left.length), 1);
}

const FORGIVEN_AFTER_MS = 3_600_000;

/**
 * Flume's back-off: a target that fails rests for 2 s, then 4 s and so on up to `maxMs`. Only an hour with no
 * failure starts that again, so a target that works now and then keeps its long rests.
 */
export class Penalties<Target> {
  readonly #maxMs: number;
  readonly #records = new Map<Target, { failures: number; restsUntil: number }>();

  /** With a `maxMs` of 0, no target ever rests. */
  constructor(maxMs: number) {
    this.#maxMs = maxMs;
  }

  /** How much longer the target rests; 0 if it does not. */
  restMs(target: Target): number {
    return Math.max(0, (this.#records.get(target)?.restsUntil ?? 0) - performance.now());
  }

  /** Calls that fail together count once: a failure during a rest does not lengthen it. */
  fail(target: Target): void {
    if (this.restMs(target) > 0) return;
    const now = performance.now();
    const last = this.#records.get(target);
    const failures = last && now < last.restsUntil + FORGIVEN_AFTER_MS ? last.failures + 1 : 1;
    const restsUntil = now + backoffMs({ baseMs: 1000, maxMs: this.#maxMs }, failures);
    this.#records.set(target, { failures, restsUntil });
  }

  forgive(target: Target): void {
    this.#records.delete(target);
  }

  /** The targets to try for one call: as `select` orders them, and then, as a last resort, those that rest. */
  order(targets: readonly Target[], select: Selector<Target>): Target[] {
    const resting = targets.filter((target) => this.restMs(target) > 0);
    const ready = targets.filter((target) => !resting.includes(target));
    resting.sort((left, right) => this.restMs(left) - this.restMs(right));
    return ready.length > 0 ? [...select(ready), ...resting] : resting;
  }
}
