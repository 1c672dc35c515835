import { type Abortable, sleep } from "../base/deadline.ts";
import { HowdahError, messageOf } from "../base/errors.ts";
import type { Failure, RetryDecision, RetryPolicy } from "./retry.ts";

/** Chooses where each attempt of a call goes. */
export interface Route<Target> {
  current(): Target;
  /** Moves on, after an attempt on the target last given by `current` failed. */
  failOver(): void;
}

/** Stays with one target until it fails, then goes to the next, wrapping round. */
export function rotation<Target>(targets: readonly Target[]): Route<Target> {
  let index = 0;
  return {
    current: () => targets[index] as Target,
    failOver(): void {
      index = (index + 1) % targets.length;
    },
  };
}

/** A route that many calls follow at once. Calls that fail together move it once: the first finds it unmoved. */
export class SharedRoute<Target> {
  readonly #route: Route<Target>;
  #failovers = 0;

  constructor(route: Route<Target>) {
    this.#route = route;
  }

  forCall(): Route<Target> {
    let seen = this.#failovers;
    return {
      current: (): Target => {
        seen = this.#failovers;
        return this.#route.current();
      },
      failOver: (): void => {
        if (this.#failovers !== seen) return;
        this.#failovers++;
        this.#route.failOver();
      },
    };
  }
}

/** A call that ran out of attempts. Its `cause` is the last error. */
export class RetriesExhaustedError extends HowdahError {
  /** The last error from each address that was tried. */
  readonly errors: ReadonlyMap<string, unknown>;

  constructor(attempts: number, errors: ReadonlyMap<string, unknown>, cause: unknown) {
    const causes = [...errors].map(([address, error]) => `${address}: ${messageOf(error).split("\n")[0]}`);
    super("ERR_RETRIES_EXHAUSTED", `Gave up after ${attempts} attempts. ${causes.join(" | ")}`, { cause });
    this.name = "RetriesExhaustedError";
    this.errors = errors;
  }
}

export interface RetriedCall<Target, Result> extends Abortable {
  readonly route: Route<Target>;
  readonly policy: RetryPolicy;
  readonly repeatable: boolean;
  /** The last error from each address, which `attempt` notes: one attempt may try several. */
  readonly errors: ReadonlyMap<string, unknown>;
  attempt(target: Target, retries: number): Promise<Result>;
  onRetry?(failure: Failure, decision: RetryDecision): void;
  /** Aborts when the call's client closes, which ends a pause between attempts. */
  readonly closed?: AbortSignal;
}

/** Makes attempts along a route until one succeeds or the policy gives up. */
export async function callWithRetries<Target, Result>(call: RetriedCall<Target, Result>): Promise<Result> {
  try {
    return await call.attempt(call.route.current(), 0);
  } catch (error) {
    return retryAfter(error, call);
  }
}

/** The rest of `callWithRetries`, for a caller who has made the first attempt itself to save a promise. */
export async function retryAfter<Target, Result>(
  firstError: unknown,
  call: RetriedCall<Target, Result>,
): Promise<Result> {
  const { route, repeatable, signal } = call;
  for (let error = firstError, retries = 0, failovers = 0; ; ) {
    signal?.throwIfAborted();
    const failure = { error, retries, failovers, repeatable, errors: call.errors };
    const decision = call.policy(failure);
    if (decision.action === "fail") {
      throw decision.exhausted ? new RetriesExhaustedError(retries + 1, call.errors, error) : error;
    }
    call.onRetry?.(failure, decision);
    if (decision.action === "failover") {
      route.failOver();
      failovers++;
    }
    const signals = [signal, call.closed].filter((one) => one !== undefined);
    if (decision.delayMs > 0) await sleep(decision.delayMs, { signal: AbortSignal.any(signals) });
    try {
      return await call.attempt(route.current(), ++retries);
    } catch (thrown) {
      error = thrown;
    }
  }
}
