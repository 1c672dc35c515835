import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { examine } from "../../../src/agent/channels/file/repair.ts";
import { SpanSet } from "../../../src/agent/common/span-set.ts";
import { readWhole, replaceFile } from "../../../src/journal/files.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { numbered } from "../support.ts";
import { batchOf, bodiesOf, drain, FOLDER, forever, openChannel } from "./file-channel-support.ts";

const steps = fc.array(
  fc.tuple(
    fc.constantFrom("put", "put", "take", "take", "commit", "commit", "rollback", "restart"),
    fc.integer({ min: 1, max: 9 }),
  ),
  { minLength: 15, maxLength: 40 },
);

test("after a power cut at any write, the channel holds what was acknowledged, and cursors agree", async () => {
  let cuts = 0;
  const property = fc.asyncProperty(steps, fc.infiniteStream(fc.boolean()), async (actions, coins) => {
    const disk = new MemoryDisk();
    // A state is the bodies held and a step's number, which the step also stores as a cursor.
    let acknowledged = { held: [], step: undefined };
    let underWay = acknowledged;
    const crashes = [];
    disk.beforeChange = () => {
      crashes.push({
        found: disk.afterPowerCut(() => coins.next().value),
        allowed: [acknowledged, underWay],
      });
    };
    let channel = await openChannel(disk);
    let lent = [];
    let count = 0;
    async function change(held, step, run) {
      underWay = { held, step: String(step) };
      await run(() => [["step", String(step)]]);
      acknowledged = underWay;
    }
    for (const [step, [action, number]] of actions.entries()) {
      const waiting = acknowledged.held.filter((body) => !lent.flatMap(bodiesOf).includes(body));
      if (action === "put") {
        const held = [...acknowledged.held, ...numbered(number, count)];
        await change(held, step, (cursors) => channel.put(batchOf(number, count), { cursors }));
        count += number;
      } else if (action === "take" && waiting.length > 0) {
        const take = await channel.take(number, forever);
        expect(bodiesOf(take)).toEqual(waiting.slice(0, take.batch.length));
        expect(bodiesOf(take)).toEqual(numbered(take.batch.length, take.first.sequence));
        lent.push(take);
      } else if (action === "restart") {
        await channel.close();
        channel = await openChannel(disk);
        lent = [];
      } else if (action !== "take" && lent.length > 0) {
        const [take] = lent.splice(number % lent.length, 1);
        const held = acknowledged.held.filter((body) => !bodiesOf(take).includes(body));
        if (action === "rollback") take.rollback();
        else await change(held, step, (cursors) => take.commit(cursors));
      }
      expect(channel.size).toBe(acknowledged.held.length);
      expect(`line ${channel.lowestUncommitted()}`).toBe(acknowledged.held[0] ?? `line ${count}`);
    }
    await channel.close();
    for (const { found, allowed } of crashes) {
      const reopened = await openChannel(found);
      expect(allowed).toContainEqual({ step: reopened.cursors.get("step"), held: await drain(reopened) });
      await reopened.close();
      cuts++;
    }
  });
  await fc.assert(property, { ...seeded, numRuns: 30 });
  expect(cuts).toBeGreaterThan(1000);
});

async function filledDisk() {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk);
  for (let from = 0; from < 100; from += 5) await channel.put(batchOf(5, from));
  await (await channel.take(7, forever)).commit(() => [["sink", "7"]]);
  await channel.close();
  return disk;
}

const logsOn = async (disk) =>
  (await disk.list(FOLDER))
    .filter((name) => name.endsWith(".log"))
    .sort()
    .map((name) => `${FOLDER}/${name}`);

test("a repair keeps every batch that damage has not touched", async () => {
  const property = fc.asyncProperty(
    fc.nat(),
    fc.nat(),
    fc.integer({ min: 1, max: 120 }),
    async (which, at, length) => {
      const disk = await filledDisk();
      const paths = await logsOn(disk);
      const path = paths[which % (paths.length - 1)];
      const bytes = await readWhole(disk, path);
      const start = at % bytes.length;
      const isTouched = (from) => {
        const record = bytes.lastIndexOf(bytes.subarray(16, 20), bytes.indexOf(`line ${from}\0`));
        return (
          bytes.includes(`line ${from}\0`) &&
          start < record + 16 + bytes.readUInt32BE(record + 8) &&
          start + length > record
        );
      };
      const kept = numbered(100).filter((_, index) => index >= 7 && !isTouched(index - (index % 5)));
      await replaceFile(disk, path, [
        bytes.map((byte, index) => (index >= start && index < start + length ? ~byte : byte)),
      ]);

      const found = await examine(disk, FOLDER, { mends: false });
      expect(found).toMatchObject({ events: kept.length, lostEvents: 93 - kept.length });
      expect(found.damage[0].file).toBe(path);
      expect(await examine(disk, FOLDER, { mends: true })).toEqual(found);
      expect(await examine(disk, FOLDER, { mends: false })).toMatchObject({ damage: [], lostEvents: 0 });
      const channel = await openChannel(disk);
      await channel.put(batchOf(1, 100));
      expect([channel.cursors.get("sink"), await drain(channel)]).toEqual(["7", [...kept, "line 100"]]);
    },
  );
  await fc.assert(property, seeded);
});

test("damage is reported with file and offset once the events before it are delivered", async () => {
  const disk = await filledDisk();
  const path = (await logsOn(disk))[1];
  const bytes = await readWhole(disk, path);
  await replaceFile(disk, path, [bytes.fill(1, 60, 70)]);
  const channel = await openChannel(disk);
  await expect(drain(channel)).rejects.toThrow(`${path} is damaged at offset 24`);
  await expect(drain(channel)).rejects.toThrow("howdah channel repair /channel");
  expect(channel.size).toBe(80);
});

test.each([
  ["the first segment", async (disk) => disk.remove((await logsOn(disk))[0]), 80],
  ["a middle segment", async (disk) => disk.remove((await logsOn(disk))[2]), 73],
  ["the checkpoint's content", (disk) => replaceFile(disk, `${FOLDER}/ledger`, [Buffer.alloc(50)]), 93],
])("the loss of %s is an error, and a repair keeps the rest", async (_, lose, left) => {
  const disk = await filledDisk();
  await lose(disk);
  await expect(openChannel(disk).then(drain)).rejects.toThrow("howdah channel repair");
  const fresh = await filledDisk();
  await lose(fresh);
  expect(await examine(fresh, FOLDER, { mends: true })).toMatchObject({
    events: left,
    lostEvents: 93 - left,
  });
  expect(await drain(await openChannel(fresh))).toHaveLength(left);
});

test("a set of spans holds what a set of numbers does", () => {
  const span = fc.tuple(fc.nat(40), fc.nat(8)).map(([start, length]) => ({ start, end: start + length }));
  const numbersOf = (spans) =>
    spans.flatMap(({ start, end }) => Array.from({ length: end - start }, (_, at) => start + at));
  const property = fc.property(fc.array(span), span, (spans, probe) => {
    const [set, numbers] = [new SpanSet(spans), new Set(numbersOf(spans))];
    expect(numbersOf(set.spans)).toEqual([...numbers].sort((a, b) => a - b));
    expect(numbersOf(set.missingFrom(probe))).toEqual(
      numbersOf([probe]).filter((number) => !numbers.has(number)),
    );
    expect(set.firstMissing).toBe(numbersOf([{ start: 0, end: 50 }]).find((number) => !numbers.has(number)));
  });
  fc.assert(property, seeded);
});
