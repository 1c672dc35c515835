/** What is known about a call when one of its attempts has failed. */
export interface Failure {
  readonly error: unknown;
  /** Attempts made before this one. A failover counts here too. */
  readonly retries: number;
  readonly failovers: number;
  /** True when running the call twice does no harm: it is idempotent, or the server drops duplicates. */
  readonly repeatable: boolean;
  /** The last error from each address that the call has tried. */
  readonly errors: ReadonlyMap<string, unknown>;
}

export type RetryDecision =
  | {
      readonly action: "fail" /** Set when the error would have been retried but for a limit. */;
      readonly exhausted?: boolean;
    }
  | { readonly action: "retry" | "failover"; readonly delayMs: number };

/** Decides what follows a failed attempt. A policy holds no state, so one value serves any number of calls. */
export type RetryPolicy = (failure: Failure) => RetryDecision;

export interface Backoff {
  readonly baseMs: number;
  readonly maxMs: number;
}

/** `baseMs` doubled `times` times, up to `maxMs`. */
export function backoffMs({ baseMs, maxMs }: Backoff, times: number): number {
  return Math.min(baseMs * 2 ** Math.min(times, 31), maxMs);
}
