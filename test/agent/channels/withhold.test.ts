import fc from "fast-check";
import { expect, test } from "vitest";
import memory from "../../../src/agent/channels/memory.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { diskFiles } from "../../../src/journal/files.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { tempDir } from "../../support/temp.ts";
import { numbered } from "../support.ts";
import { batchOf, bodiesOf, drain, forever, openChannel } from "./file-channel-support.ts";

const inMemory = (capacity) =>
  memory.open({ capacity, transactionCapacity: capacity, "keep-alive": 0, byteCapacity: 0 }, { name: "c" });

async function commitAll(take) {
  const bodies = [];
  for (let each = await take(); each; each = await take()) {
    bodies.push(...bodiesOf(each));
    await each.commit();
  }
  return bodies;
}

test("each event goes once to whoever withheld it last, and the others to any sink, in order", async () => {
  const spans = fc.array(fc.record({ start: fc.nat(35), length: fc.nat(12) }), { maxLength: 4 });
  const property = fc.asyncProperty(spans, fc.integer({ min: 1, max: 20 }), async (drawn, onLoan) => {
    const channel = inMemory(100);
    for (const from of [0, 10]) await channel.put(batchOf(10, from));
    const lent = await channel.take(onLoan, forever);
    const holds = drawn.map(({ start, length }) => channel.withhold({ start, end: start + length }));
    await channel.put(batchOf(10, 20));
    lent.rollback();
    expect(channel.lowestUncommitted()).toBe(0);
    const owner = (at) => drawn.findLastIndex(({ start, length }) => at >= start && at < start + length);
    const shareOf = (index) => numbered(30).filter((_, at) => owner(at) === index);
    expect(await commitAll(() => channel.take(7, { timeoutMs: 0 }))).toEqual(shareOf(-1));
    for (const [index, hold] of holds.entries())
      expect(await commitAll(() => hold.take({}))).toEqual(shareOf(index));
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test.each([
  ["memory", inMemory],
  ["file", (capacity) => openChannel(new MemoryDisk(), { capacity })],
])("withheld events leave room in a %s channel, and come first once released", async (_, open) => {
  const channel = await open(10);
  await channel.put(batchOf(10));
  const waiting = channel.put(batchOf(10, 10), forever);
  const withheld = channel.withhold({ start: 0, end: 10 });
  await waiting;
  await expect(channel.put(batchOf(1))).rejects.toMatchObject({ code: "ERR_CHANNEL_FULL" });
  withheld.release();
  expect(await drain(channel)).toEqual(numbered(20));
});

test("withheld events are urgent when a memory channel stops, and not when it is only full", async () => {
  const channel = inMemory(10);
  await channel.put(batchOf(10));
  const withheld = channel.withhold({ start: 0, end: 1 });
  const waiting = channel.put(batchOf(10, 10), forever);
  expect(withheld.isUrgent).toBe(false);
  const emptied = channel.emptied({});
  expect(withheld.isUrgent).toBe(true);
  withheld.release();
  await Promise.all([commitAll(() => channel.take(10, { timeoutMs: 0 })), waiting]);
  await drain(channel);
  await emptied;
});

test("after a restart they are found behind more than a file channel reads ahead, unless they are gone", async () => {
  const settings = { folder: tempDir(), maxFileSize: 2 ** 25 };
  const before = await openChannel(diskFiles, settings);
  await before.put(EventBatch.from([{ body: Buffer.alloc(17 * 2 ** 20) }]));
  await before.put(batchOf(2));
  await before.close();
  const channel = await openChannel(diskFiles, settings);
  const [held, gone] = [channel.withhold({ start: 1, end: 3 }), channel.withhold({ start: 50, end: 60 })];
  expect([await commitAll(() => held.take({})), await gone.take({})]).toEqual([numbered(2), undefined]);
  await channel.close();
});
