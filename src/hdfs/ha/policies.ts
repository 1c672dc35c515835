import { codeOf } from "../../base/errors.ts";
import { failoverPolicy } from "../../ipc/client/policies.ts";
import { isRemote, JavaClass } from "../../ipc/errors.ts";
import type { Failure, RetryDecision, RetryPolicy } from "../../net/retry.ts";
import type { Configuration } from "../conf/configuration.ts";
import { count } from "./keys.ts";

const SAFE_MODE = "org.apache.hadoop.hdfs.server.namenode.SafeModeException";
/** Outlasts the 30 s that a NameNode stays in safe mode after its DataNodes have reported. */
const START_UP_RETRIES = 60;

export const CONNECT_RETRIES_KEY = "ipc.client.connect.max.retries";
export const MAX_FAILOVERS_KEY = "dfs.client.failover.max.attempts";

export function nameservicePolicy(conf: Configuration): RetryPolicy {
  return failoverPolicy({
    maxFailovers: count(conf, MAX_FAILOVERS_KEY),
    maxRetries: count(conf, "dfs.client.retry.max.attempts"),
    baseDelayMs: count(conf, "dfs.client.failover.sleep.base.millis"),
    maxDelayMs: count(conf, "dfs.client.failover.sleep.max.millis"),
  });
}

/** Carries a call through the restart of a NameNode that has no partner. */
export function restartPolicy(conf: Configuration): RetryPolicy {
  const connectRetries = count(conf, CONNECT_RETRIES_KEY) ?? 10;
  const timeoutRetries = count(conf, "ipc.client.connect.max.retries.on.timeouts") ?? 2;
  const intervalMs = count(conf, "ipc.client.connect.retry.interval") ?? 1_000;

  function retriesAfter(error: unknown): number {
    const code = codeOf(error);
    if (code === "ERR_CONNECT") return connectRetries;
    if (code === "ERR_CONNECT_TIMEOUT") return timeoutRetries;
    // The first loss may only mean that the server found the connection idle.
    if (code === "ERR_CONNECTION_LOST") return Math.max(connectRetries, 1);
    return isStartingUp(error) && connectRetries > 0 ? Math.max(connectRetries, START_UP_RETRIES) : 0;
  }

  return ({ error, retries }) => {
    const limit = retriesAfter(error);
    if (retries >= limit) return { action: "fail", exhausted: limit > 0 };
    const isFirstLoss = retries === 0 && codeOf(error) === "ERR_CONNECTION_LOST";
    return { action: "retry", delayMs: isFirstLoss ? 0 : intervalMs };
  };
}

/** Safe mode that an operator or a full disk brought on does not pass by waiting. */
function isStartingUp(error: unknown): boolean {
  if (isRemote(error, SAFE_MODE)) return error.message.includes("turned off automatically");
  return isRemote(error, JavaClass.retriable);
}

/** For someone at a terminal: gives up once all `addresses` have proved dead, unless one has ever answered. */
export function impatient(policy: RetryPolicy, addresses: number, hasAnswered: () => boolean): RetryPolicy {
  return (failure: Failure): RetryDecision => {
    const { error, errors, retries } = failure;
    if (retries === 0 && isRemote(error, SAFE_MODE)) return { action: "fail" };
    const isNobodyThere = !hasAnswered() && errors.size >= addresses && [...errors.values()].every(isDeadEnd);
    return isNobodyThere ? { action: "fail", exhausted: addresses > 1 } : policy(failure);
  };
}

function isDeadEnd(error: unknown): boolean {
  const codes = ["ERR_CONNECT", "ERR_CONNECT_TIMEOUT", "ERR_CONNECTION_LOST", "ERR_WRONG_PROTOCOL"];
  return codes.includes(codeOf(error) ?? "");
}
