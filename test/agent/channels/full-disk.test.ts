import { expect, test } from "vitest";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { numbered } from "../support.ts";
import { batchOf, drain, FOLDER, forever, openChannel } from "./file-channel-support.ts";

const MIB = 2 ** 20;
const settings = { maxFileSize: 32 * MIB };

/** Cursors of the size that `taildir` keeps for each file. */
const positions =
  (count, from = 0) =>
  () =>
    numbered(count, from).map((name) => [name, "p".repeat(300)]);

/** Drains as a file sink does, which records each write before it makes it. */
async function drainWithCursors(channel) {
  const sizes = [];
  while (channel.size > 0) {
    const take = await channel.take(10, forever);
    await channel.setCursors(() => [[`sink file ${sizes.length}`, "open"]]);
    await take.commit(() => [[`sink file ${sizes.length}`, undefined]]);
    sizes.push(take.batch.length);
  }
  return sizes;
}

test.each([
  [5000, "a put", (channel, cursors) => channel.put(batchOf(30), { cursors })],
  [
    5000,
    "a later commit",
    (channel, cursors) => channel.put(batchOf(30)).then(() => channel.setCursors(cursors)),
  ],
  [15_000, "a put", (channel, cursors) => channel.put(batchOf(30), { cursors })],
])("sinks drain a full disk with %i cursors from %s, also after a power cut", async (count, _, fill) => {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk, settings);
  await fill(channel, positions(count));
  disk.capacity = disk.usedBytes;
  await expect(channel.put(batchOf(1))).rejects.toThrow(/is full/);
  await (await channel.take(10, forever)).commit();

  const restarted = disk.afterPowerCut();
  restarted.capacity = disk.capacity;
  const reopened = await openChannel(restarted, settings);
  expect([await drainWithCursors(reopened), reopened.cursors.size]).toEqual([[10, 10], count]);
  expect(await drainWithCursors(channel)).toEqual([10, 10]);
  await Promise.all([channel.close(), reopened.close()]);
});

test("the small reserve of an earlier release grows at the start", async () => {
  const disk = new MemoryDisk();
  const before = await openChannel(disk, settings);
  await before.put(batchOf(20), { cursors: positions(5000) });
  await before.close();
  await (await disk.open(`${FOLDER}/reserve`, "update")).truncate(MIB);
  const channel = await openChannel(disk, settings);
  disk.capacity = disk.usedBytes;
  expect(await drain(channel, 10)).toEqual(numbered(20));
  await channel.close();
});

test("cursors that grow on a full disk are refused before they take the room for commits", async () => {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk, settings);
  await channel.put(batchOf(30));
  disk.capacity = disk.usedBytes;
  async function grow() {
    for (let from = 0; ; from += 200) await channel.setCursors(positions(200, from));
  }
  await expect(grow()).rejects.toMatchObject({ code: "ERR_DISK_FULL" });
  expect(await drain(channel, 10)).toEqual(numbered(30));
  await channel.close();
});
