import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import memory from "../../../src/agent/channels/memory.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { numbered } from "../support.ts";

const open = (settings = {}) =>
  memory.open(
    { capacity: 10, transactionCapacity: 10, "keep-alive": 0, byteCapacity: 0, ...settings },
    { name: "c" },
  );
const batchOf = (count, from) => EventBatch.from(numbered(count, from).map((body) => ({ body })));
const bodiesOf = ({ batch }) => [...batch].map(({ body }) => body.toString());
const now = { timeoutMs: 0 };
const forever = { timeoutMs: Infinity };

test("takes keep their identities and order through any commits and rollbacks", async () => {
  const steps = fc.array(
    fc.tuple(fc.constantFrom("put", "take", "commit", "rollback"), fc.integer({ min: 1, max: 9 })),
    { size: "+1" },
  );
  const property = fc.asyncProperty(steps, async (actions) => {
    const channel = open({ capacity: 10_000 });
    const states = [];
    const lent = [];
    const mark = ({ first, batch }, state) =>
      states.fill(state, first.sequence, first.sequence + batch.length);
    for (const [action, number] of actions) {
      if (action === "put") {
        await channel.put(batchOf(number, states.length));
        states.push(...Array(number).fill("waiting"));
      } else if (action === "take" && states.includes("waiting")) {
        const take = await channel.take(number, now);
        const start = states.indexOf("waiting");
        const length = [...states.slice(start, start + number), "end"].findIndex(
          (state) => state !== "waiting",
        );
        expect([take.first.sequence, bodiesOf(take)]).toEqual([start, numbered(length, start)]);
        mark(take, "lent");
        lent.push(take);
      } else if (action !== "take" && lent.length > 0) {
        const [take] = lent.splice(number % lent.length, 1);
        await take[action]();
        mark(take, action === "commit" ? "gone" : "waiting");
      }
      expect(channel.size).toBe(states.filter((state) => state !== "gone").length);
      expect(channel.lowestUncommitted()).toBe([...states, "next"].findIndex((state) => state !== "gone"));
    }
  });
  await fc.assert(property, seeded);
});

test("a put wakes a take, and each opening has its own epoch", async () => {
  const channels = [open(), open()];
  const takes = Promise.all(channels.map((channel) => channel.take(5, forever)));
  for (const channel of channels) await channel.put(batchOf(1));
  const [first, second] = await takes;
  expect(bodiesOf(first)).toEqual(["line 0"]);
  expect(first.first.epoch).not.toBe(second.first.epoch);
});

test("taken events hold their room, and a small put does not pass a waiting one", async () => {
  const channel = open();
  await channel.put(batchOf(8));
  const take = await channel.take(8, now);
  const puts = [channel.put(batchOf(5, 8), forever), channel.put(batchOf(1, 13), forever)];
  expect(await channel.take(10, now)).toBeUndefined();
  await take.commit();
  await Promise.all(puts);
  expect(bodiesOf(await channel.take(10, now))).toEqual(numbered(6, 8));
});

test("cursors change with a commit, and not with a refused put", async () => {
  const channel = open({ byteCapacity: 20 });
  await channel.put(batchOf(3), { cursors: () => [["read", "3"]] });
  await expect(channel.put(batchOf(1), { cursors: () => [["read", "4"]] })).rejects.toThrow(/c is full/);
  await expect(channel.put(batchOf(11))).rejects.toThrow(/11 events is above the transactionCapacity/);
  await (await channel.take(3, now)).commit((current) => [
    ["written", current.get("read")],
    ["read", undefined],
  ]);
  expect([...channel.cursors]).toEqual([["written", "3"]]);
});

test("a take of large events stays small, also when they were put together", async () => {
  const channel = open();
  await channel.put(EventBatch.from(Array(8).fill({ body: Buffer.alloc(1.5e6) })));
  const lengths = [];
  for (let take = await channel.take(8, now); take; take = await channel.take(8, now))
    lengths.push(take.batch.length);
  expect([Math.max(...lengths), lengths.reduce((sum, length) => sum + length)]).toEqual([2, 8]);
});
