import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { examine } from "../../../src/agent/channels/file/repair.ts";
import { SpanSet } from "../../../src/agent/common/span-set.ts";
import { readWhole, replaceFile } from "../../../src/journal/files.ts";
import { numbered } from "../support.ts";
import { batchOf, drain, FOLDER, forever, openChannel } from "./file-channel-support.ts";
import { checkPowerCuts, newDisk } from "./power-cuts.ts";

test("after a power cut at any write, the channel holds what was acknowledged, and cursors agree", async () => {
  expect(await checkPowerCuts(6)).toBeGreaterThan(200);
});

async function filledDisk() {
  const disk = await newDisk();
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
