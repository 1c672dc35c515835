import { expect, test, vi } from "vitest";
import { FairCallQueue } from "../../../src/ipc/server/fair-queue.ts";
import { DecayScheduler } from "../../../src/ipc/server/scheduler.ts";
import { gate } from "../../support/gate.ts";
import { Echo, newClient, serve } from "../echo.ts";
import { call, context, firstReplies, preamble, send } from "../raw.ts";

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

test("levels are served 8:4:2:1, and a full one spills downwards only", () => {
  const queue = new FairCallQueue(64, [8, 4, 2, 1]);
  const offer = (count, level) => times(count, () => queue.offer({ level })).filter(Boolean).length;
  expect([offer(20, 3), offer(16, 2), offer(16, 0), offer(20, 0), offer(1, 1)]).toEqual([16, 16, 16, 16, 0]);
  expect(times(17, () => queue.poll().level).join("")).toBe("00000000000022300");
});

test("a user's level follows their share, holds between sweeps, and recovers as the counts decay", () => {
  const scheduler = new DecayScheduler({ serviceUsers: ["hdfs"] });
  const calls = { heavy: 520, large: 280, medium: 140, light: 60, hdfs: 9000 };
  for (const [user, count] of Object.entries(calls)) times(count, () => scheduler.levelFor(user, 0));
  const levels = (now) => Object.keys(calls).map((user) => scheduler.levelFor(user, now));
  expect(levels(5000)).toEqual([3, 2, 1, 0, 0]);
  expect(new Set(times(1000, () => scheduler.levelFor("light", 6000)))).toEqual(new Set([0]));
  expect(levels(10_000)).toEqual([1, 0, 0, 3, 0]);
  expect(levels(100_000)).toEqual([0, 0, 0, 0, 0]);
});

test("a slow level sheds its own calls and those below it", () => {
  const scheduler = new DecayScheduler({ responseTimeLimitsMs: [10, 20, 30, 40] });
  scheduler.levelFor("a", 0);
  scheduler.answered(0, 9);
  scheduler.answered(1, 21);
  scheduler.levelFor("a", 5000);
  expect(times(4, (level) => scheduler.shouldShed(level))).toEqual([false, true, true, true]);
  scheduler.levelFor("a", 10_000);
  expect(scheduler.shouldShed(3)).toBe(false);
});

/** How many of a flooding user's calls run between a light user's first and twentieth. */
async function floodServedMeanwhile(options) {
  const order = [];
  const read = (_, { user }) => new Promise((resolve) => order.push(user) && setImmediate(resolve, ""));
  const { address } = await serve({ read }, { handlers: 1, queueSize: 400, ...options });
  const flood = await send(
    address,
    preamble,
    context("flood"),
    ...times(20_000, (id) => call(id, "read", "")),
  );
  flood.resume();
  await vi.waitUntil(() => order.length > 0, { interval: 1, timeout: 30_000 });
  const light = newClient({ user: "light" }).stub(Echo, address);
  for (let i = 0; i < 20; i++) await light.read("");
  return order.lastIndexOf("light") - order.indexOf("light") - 19;
}

test("under the fair queue a flooding user does not starve a light one", async () => {
  expect(await floodServedMeanwhile({})).toBeGreaterThan(19 * 390);
  expect(await floodServedMeanwhile({ fairQueue: true })).toBeLessThan(19 * 40);
});

test("back-off is fatal only on the lowest level, and can ask for a failover", async () => {
  const options = { handlers: 1, queueSize: 4, backoff: "failover", fairQueue: { serviceUsers: ["hdfs"] } };
  const { address } = await serve({ read: () => gate().opened }, options);
  const refusal = async (user) =>
    (
      await firstReplies(
        1,
        await send(address, preamble, context(user), ...times(9, (id) => call(id, "read", ""))),
      )
    )[0];
  const busy = {
    exceptionClassName: "org.apache.hadoop.ipc.StandbyException",
    errorDetail: "ERROR_RPC_SERVER",
  };
  expect(await refusal("heavy")).toMatchObject({ ...busy, status: "FATAL" });
  expect(await refusal("hdfs")).toMatchObject({ ...busy, status: "ERROR" });
});

test("options that cannot work are refused", async () => {
  await expect(serve({}, { fairQueue: { weights: [1, 0] } })).rejects.toThrow("weights of 1 or more");
  await expect(serve({}, { handlers: 0 })).rejects.toThrow("handlers is 0");
});
