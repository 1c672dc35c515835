import { withDefaults } from "../../base/defaults.ts";
import { codeOf, TransportError } from "../../base/errors.ts";
import { backoffMs, type Failure, type RetryDecision, type RetryPolicy } from "../../net/retry.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import { isRemote, JavaClass, RemoteError } from "../errors.ts";

const FAIL: RetryDecision = { action: "fail" };
const EXHAUSTED: RetryDecision = { action: "fail", exhausted: true };

/** For how long a call waits for a KDC that is away. */
export const KDC_PATIENCE_MS = 15_000;
const KDC_BACKOFF = { baseMs: 250, maxMs: 2000 };
const MOST_REFUSALS = 2;

/** Makes one attempt. */
export const noRetry: RetryPolicy = () => FAIL;

/** Tries once more when the connection is lost, which may only mean that the server found it idle. */
export const reconnectOnce: RetryPolicy = ({ error, retries }) =>
  retries === 0 && codeOf(error) === "ERR_CONNECTION_LOST" ? { action: "retry", delayMs: 0 } : FAIL;

export interface FailoverPolicyOptions {
  /** `dfs.client.failover.max.attempts`. Default: 15. */
  maxFailovers?: number | undefined;
  /** `dfs.client.retry.max.attempts`. Default: 10. */
  maxRetries?: number | undefined;
  /** `dfs.client.failover.sleep.base.millis`. Default: 500. */
  baseDelayMs?: number | undefined;
  /** `dfs.client.failover.sleep.max.millis`. Default: 15,000. */
  maxDelayMs?: number | undefined;
  /** Decides on every other error. Default: `noRetry`. */
  fallback?: RetryPolicy | undefined;
}

/** Hadoop's policy for HA. `docs/ipc.md` has it as a table. */
export function failoverPolicy(options: FailoverPolicyOptions = {}): RetryPolicy {
  const defaults = {
    maxFailovers: 15,
    maxRetries: 10,
    baseDelayMs: 500,
    maxDelayMs: 15_000,
    fallback: noRetry,
  };
  const { maxFailovers, maxRetries, baseDelayMs, maxDelayMs, fallback } = withDefaults(defaults, options);
  const pause = (times: number): number =>
    times === 0 ? 0 : backoffMs({ baseMs: baseDelayMs, maxMs: maxDelayMs }, times) * (0.5 + Math.random());

  function decide(failure: Failure): RetryDecision {
    const { error, retries, failovers, repeatable } = failure;
    if (isDenied(error) || codeOf(error) === "ERR_CLOSED") return FAIL;
    if (isUnavailable(error)) return { action: "failover", delayMs: pause(failovers) };
    if (isRemote(error, JavaClass.retriable)) return { action: "retry", delayMs: pause(retries) };
    if (error instanceof TransportError)
      return repeatable ? { action: "failover", delayMs: pause(retries) } : FAIL;
    return fallback(failure);
  }

  return (failure) => {
    const decision = decide(failure);
    const isOverLimit = failure.failovers >= maxFailovers || failure.retries - failure.failovers > maxRetries;
    return isOverLimit && decision.action !== "fail" ? EXHAUSTED : decision;
  };
}

/** Asks `policy` only about calls that are safe to send again. No policy can lift this rule. */
export function neverTwice(policy: RetryPolicy): RetryPolicy {
  return (failure) => (failure.repeatable || !isInDoubt(failure.error) ? policy(failure) : FAIL);
}

/**
 * How long to wait before logging in again after `error`, if that may help. Like Java's, these tries come below
 * any policy: the call has not been sent, and no other server would do better.
 */
export function loginDelayMs(error: unknown, tries: number, waitedMs: number): number | undefined {
  if (!(error instanceof AuthenticationError)) return undefined;
  if (error.code === "ERR_KDC_UNREACHABLE")
    return waitedMs < KDC_PATIENCE_MS ? backoffMs(KDC_BACKOFF, tries) : undefined;
  // The ticket that was refused has been thrown away. A server whose key was rolled takes a new one.
  const isRefusal = error.code === "ERR_AUTHENTICATION" && isRemote(error.cause, JavaClass.sasl);
  return isRefusal && tries < MOST_REFUSALS ? tries * KDC_BACKOFF.baseMs : undefined;
}

/** True when the server, and not the network or its being on standby, is why a call failed. */
export function isAnswer(error: unknown): boolean {
  return error instanceof RemoteError && !isUnavailable(error) && error.className !== JavaClass.retriable;
}

function isInDoubt(error: unknown): boolean {
  if (error instanceof TransportError || error instanceof AuthenticationError) return error.mayHaveRun;
  return error instanceof RemoteError ? error.inDoubt : true;
}

/** Unreachable, not the active, or gone with a clean end of stream: a reset has a `cause`. */
function isUnavailable(error: unknown): boolean {
  if (!(error instanceof TransportError)) {
    return isRemote(error, JavaClass.standby) || isRemote(error, JavaClass.retryOnActive);
  }
  if (error.code === "ERR_CONNECTION_LOST") return error.cause === undefined;
  return error.code === "ERR_CONNECT" || error.code === "ERR_CONNECT_TIMEOUT";
}

function isDenied(error: unknown): boolean {
  const classes = [JavaClass.sasl, JavaClass.invalidToken, JavaClass.accessControl];
  return error instanceof Error && (classes.some((name) => isRemote(error, name)) || isDenied(error.cause));
}
