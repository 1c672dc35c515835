import { getEventListeners } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { host, tcpServer } from "../../harness/servers.ts";
import { Condition } from "../../src/base/condition.ts";
import { sleep, withDeadline } from "../../src/base/deadline.ts";
import { parseAddress } from "../../src/net/address.ts";
import { CallsInFlight } from "../../src/net/calls-in-flight.ts";
import { dial } from "../../src/net/dial.ts";
import { listen } from "../../src/net/listen.ts";

const never = new Promise(() => {});
const onTimeout = () => new Error("late");

test("a wait ends with its deadline's error or its signal's reason, and leaves no listener", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  await expect(withDeadline(never, { timeoutMs: 1, onTimeout, signal })).rejects.toThrow("late");
  expect(await withDeadline(Promise.resolve(7), { timeoutMs: 1e6, onTimeout, signal })).toBe(7);
  await sleep(1, { signal });
  expect(getEventListeners(signal, "abort")).toEqual([]);

  const waits = Promise.allSettled([sleep(1e6, { signal }), sleep(2 ** 40, { signal })]);
  controller.abort("enough");
  expect((await waits).map((wait) => wait.reason)).toEqual(["enough", "enough"]);
});

test("a condition wakes the waiters whose state holds", async () => {
  const changed = new Condition();
  let tickets = 0;
  const take = () => tickets > 0 && tickets-- > 0;
  const waits = [changed.until(take, { timeoutMs: 1e6 }), changed.until(take, { timeoutMs: 5 })];
  tickets = 1;
  changed.notify();
  expect(await Promise.all(waits)).toEqual([true, false]);
});

test("a call that times out harms no other", async () => {
  const calls = new CallsInFlight();
  const patient = calls.expect(1, { timeoutMs: 1e6, onTimeout });
  await expect(calls.expect(2, { timeoutMs: 1, onTimeout })).rejects.toThrow("late");
  calls.resolve(2, "too late");
  calls.resolve(1, "reply");
  expect([await patient, calls.size]).toEqual(["reply", 0]);
});

test("calls that share a timer each time out when they are due", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const calls = new CallsInFlight();
  const start = performance.now();
  const ends = [30, 10, Infinity, 20, 2 ** 32].map((timeoutMs, id) =>
    calls.expect(id, { timeoutMs, onTimeout }).catch(() => performance.now() - start),
  );
  calls.resolve(1, "reply");
  await vi.advanceTimersByTimeAsync(2 ** 33);
  calls.rejectAll(new Error("closed"));
  expect(await Promise.all(ends)).toEqual([30, "reply", 2 ** 33, 20, 2 ** 32]);
});

test("a refused port and a taken port say what to do", async () => {
  await expect(dial({ host, port: await freePort() }, { timeoutMs: 1e4, peer: "it" })).rejects.toMatchObject({
    code: "ERR_CONNECT",
    mayHaveRun: false,
    message: expect.stringContaining("connection refused"),
  });
  await expect(listen(createServer(), { host, port: await tcpServer(() => {}) })).rejects.toThrow("in use");
});

test("addresses", () => {
  expect(parseAddress(" nn:9000 ")).toEqual({ host: "nn", port: 9000 });
  expect(parseAddress("[::1]", 8020)).toEqual({ host: "::1", port: 8020 });
  for (const bad of ["nn", "nn:x", "nn:70000", ":1", "a b:1"])
    expect(() => parseAddress(bad)).toThrow("host:port");
});

test("`await using` disposes", async () => {
  const log = [];
  {
    await using _ = { [Symbol.asyncDispose]: async () => log.push("closed") };
  }
  expect(log).toEqual(["closed"]);
});

test("waits that share a signal share one listener", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const waits = Promise.allSettled(Array.from({ length: 100 }, () => sleep(1e6, { signal })));
  await sleep(1, { signal });
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
  controller.abort("enough");
  expect((await waits).map((wait) => wait.reason)).toEqual(Array(100).fill("enough"));
  expect(getEventListeners(signal, "abort")).toEqual([]);
});
