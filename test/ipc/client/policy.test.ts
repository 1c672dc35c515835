import { expect, test } from "vitest";
import { failoverPolicy, RemoteError, TransportError } from "../../../src/ipc/index.ts";

const remote = (name) => new RemoteError(name.includes(".") ? name : `org.apache.hadoop.ipc.${name}`, "");
const local = (code, cause?) => new TransportError(code, "", { address: "nn:1", mayHaveRun: true, cause });
const fallback = () => ({ action: "retry", delayMs: 7 });
const decide = (error, failure = {}, options = {}) =>
  failoverPolicy(options)({ error, retries: 0, failovers: 0, repeatable: true, ...failure });

const sasl = remote("javax.security.sasl.SaslException");
const denied = remote("org.apache.hadoop.security.AccessControlException");

test.each([
  ["a SASL failure", sasl, "fail", "fail"],
  ["a SASL failure as the cause", local("ERR_CONNECT", sasl), "fail", "fail"],
  ["a refused connection", local("ERR_CONNECT"), "failover", "failover"],
  ["a connect timeout", local("ERR_CONNECT_TIMEOUT"), "failover", "failover"],
  ["the end of the stream", local("ERR_CONNECTION_LOST"), "failover", "failover"],
  ["a standby", remote("StandbyException"), "failover", "failover"],
  ["an observer that defers", remote("ObserverRetryOnActiveException"), "failover", "failover"],
  ["a retriable exception", remote("RetriableException"), "retry", "retry"],
  ["an invalid token", remote("org.apache.hadoop.security.token.SecretManager$InvalidToken"), "fail", "fail"],
  ["access denied", denied, "fail", "fail"],
  ["access denied as the cause", local("ERR_CONNECTION_LOST", denied), "fail", "fail"],
  ["a reset", local("ERR_CONNECTION_LOST", new Error("ECONNRESET")), "failover", "fail"],
  ["a timeout", local("ERR_TIMEOUT"), "failover", "fail"],
  ["a closed client", local("ERR_CLOSED"), "fail", "fail"],
])("%s", (_, error, ifRepeatable, ifNot) => {
  const actions = [true, false].map((repeatable) => decide(error, { repeatable }, { fallback }).action);
  expect(actions).toEqual([ifRepeatable, ifNot]);
});

test("any other remote exception goes to the fallback, which is to fail", () => {
  const error = remote("org.apache.hadoop.hdfs.server.namenode.SafeModeException");
  expect(decide(error)).toEqual({ action: "fail" });
  expect(decide(error, {}, { fallback })).toEqual({ action: "retry", delayMs: 7 });
});

test("the limits: 15 failovers, and 11 retries beside them", () => {
  const standby = remote("StandbyException");
  const exhausted = { action: "fail", exhausted: true };
  expect(decide(standby, { retries: 24, failovers: 14 }).action).toBe("failover");
  expect(decide(standby, { retries: 15, failovers: 15 })).toEqual(exhausted);
  expect(decide(standby, { retries: 14, failovers: 3 })).toEqual(exhausted);
  expect(decide(denied, { retries: 15, failovers: 15 })).toEqual({ action: "fail" });
});

test.each([
  [remote("StandbyException"), { retries: 5, failovers: 0 }, 0],
  [remote("StandbyException"), { retries: 5, failovers: 1 }, 1000],
  [remote("StandbyException"), { retries: 9, failovers: 9 }, 15_000],
  [remote("RetriableException"), { retries: 2, failovers: 1 }, 2000],
  [local("ERR_TIMEOUT"), { retries: 3, failovers: 1 }, 4000],
])("the pause doubles up to a cap, and the jitter comes after it (%#)", (error, counts, centre) => {
  const pauses = Array.from({ length: 2000 }, () => decide(error, counts).delayMs);
  const within = (low, high) => expect.toSatisfy((ms) => ms >= centre * low && ms <= centre * high);
  expect([Math.min(...pauses), Math.max(...pauses)]).toEqual([within(0.5, 0.6), within(1.4, 1.5)]);
});
