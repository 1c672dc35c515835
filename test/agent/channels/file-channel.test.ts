import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { diskFiles } from "../../../src/journal/files.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, avroSource, eventually, numbered, runFlow } from "../support.ts";
import { batchOf, bodiesOf, drain, FOLDER, forever, openChannel } from "./file-channel-support.ts";

const MIB = 2 ** 20;
const bulk = (bytes) => EventBatch.from([{ body: Buffer.alloc(bytes, "x") }]);

test("an event keeps its identity across a restart, and new ones get a new epoch", async () => {
  const disk = new MemoryDisk();
  const first = await openChannel(disk);
  await first.put(batchOf(3));
  const before = await first.take(10, forever);
  await first.close();
  const second = await openChannel(disk);
  await second.put(batchOf(2, 3));
  // On this disk, both runs are read back within the turn.
  await setImmediate();
  const [old, fresh] = [await second.take(10, forever), await second.take(10, forever)];
  expect([old.first, bodiesOf(old)]).toEqual([before.first, numbered(3)]);
  expect(fresh.first.epoch).not.toBe(old.first.epoch);
});

test("only events that are on disk can be taken, and puts share a sync", async () => {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk, { maxFileSize: MIB });
  await channel.put(batchOf(1));
  await drain(channel);
  const syncs = [];
  disk.beforeChange = (operation) => operation === "sync" && new Promise((resolve) => syncs.push(resolve));
  const puts = [1, 2, 3].map((from) => channel.put(batchOf(1, from)));
  expect(await channel.take(10, { timeoutMs: 20 })).toBeUndefined();
  expect([channel.size, syncs.length]).toEqual([0, 1]);
  syncs[0]();
  await Promise.all(puts);
  expect(bodiesOf(await channel.take(10, forever))).toEqual(numbered(3, 1));
});

test("space is given back as the sink advances, and a restart reads little of a long backlog", async () => {
  const folder = tempDir();
  let bytesRead = 0;
  const files = {
    ...diskFiles,
    async open(path, mode) {
      const file = await diskFiles.open(path, mode);
      const read = file.read.bind(file);
      file.read = async (...request) => {
        const bytes = await read(...request);
        bytesRead += bytes.length;
        return bytes;
      };
      return file;
    },
  };
  const segments = async () => (await files.list(folder)).filter((name) => name.endsWith(".log")).length;
  const crashed = await openChannel(files, { folder, maxFileSize: MIB });
  for (let count = 0; count < 160; count++) await crashed.put(bulk(MIB / 4));
  await eventually(async () => expect(await files.list(folder)).not.toContain("ledger.tmp"));
  const channel = await openChannel(files, { folder, maxFileSize: MIB });
  expect([channel.size, await segments()]).toEqual([160, 40]);
  expect(bytesRead).toBeLessThan(8 * MIB);
  const take = await channel.take(1, forever);
  take.rollback();
  await eventually(() => expect(bytesRead).toBeGreaterThan(2 * MIB));
  expect(bytesRead).toBeLessThan(8 * MIB);
  expect(await drain(channel, 3)).toHaveLength(160);
  await channel.close();
  expect(await segments()).toBe(1);
  await crashed.close().catch(() => {});
});

test.each([
  [MIB / 4, 72],
  [1, 34_000],
])("puts of %i bytes stay in memory only up to a limit", async (bytes, count) => {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk, { maxFileSize: MIB });
  const batch = bulk(bytes);
  await Promise.all(Array.from({ length: count }, () => channel.put(batch, forever)));
  await setImmediate();
  disk.open = () => Promise.reject(new Error("not in memory"));
  let inMemory = 0;
  await expect(async () => {
    while (inMemory < count) inMemory += (await channel.take(1000, forever)).batch.length;
  }).rejects.toThrow("not in memory");
  expect(inMemory).toBeLessThan(count);
});

/** A channel with 30 events, on a disk that is full and of whose reserve 1,000 bytes are left. */
async function onFullDisk() {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk, { maxFileSize: MIB });
  await channel.put(batchOf(30));
  disk.capacity = disk.usedBytes;
  await channel.setCursors(() => [["sink", "0"]]);
  disk.capacity = disk.usedBytes + 1000;
  return { disk, channel };
}

test("on a full disk, a sink's commits do not use up the space that is left", async () => {
  const { disk, channel } = await onFullDisk();
  const cursor = (count) => String(count).repeat(50);
  for (let count = 1; count <= 25; count++)
    await (await channel.take(1, forever)).commit(() => [["sink", cursor(count)]]);
  const reopened = await openChannel(disk.afterPowerCut());
  expect([reopened.cursors.get("sink"), await drain(reopened)]).toEqual([cursor(25), numbered(5, 25)]);
});

test("a commit that failed on a full disk is undone before the next change", async () => {
  const { disk, channel } = await onFullDisk();
  disk.beforeChange = (operation) => {
    if (operation === "syncFolder") throw new Error("EIO");
  };
  await expect((await channel.take(30, forever)).commit()).rejects.toMatchObject({ code: "ERR_DISK" });
  disk.beforeChange = () => {};
  disk.capacity = Infinity;
  await channel.put(batchOf(1, 30), forever);
  expect(await drain(await openChannel(disk.afterPowerCut()))).toEqual(numbered(31));
});

test("a full disk pushes back, lets the sink commit, and recovers by itself", async () => {
  const disk = new MemoryDisk();
  const log = [];
  const channel = await openChannel(disk, { maxFileSize: 32 * MIB }, log);
  for (let count = 0; count < 8; count++) await channel.put(bulk(100_000));
  disk.capacity = disk.usedBytes;
  await expect(channel.put(bulk(1.5 * MIB))).rejects.toThrow(
    /c is full: The disk that holds \/channel is full/,
  );
  const waiting = channel.put(bulk(500_000), forever);
  const take = await channel.take(8, forever);
  await take.commit();
  await waiting;
  expect((await drain(channel)).map(({ length }) => length)).toEqual([500_000]);
  expect(log.slice(1)).toEqual([expect.stringContaining("is full"), "Taking events again."]);
});

test("it leaves minimumRequiredSpace free", async () => {
  const disk = new MemoryDisk();
  disk.capacity = 4 * MIB;
  const channel = await openChannel(disk, { minimumRequiredSpace: 2 * MIB });
  await channel.put(bulk(0.6 * MIB));
  await expect(channel.put(bulk(0.6 * MIB))).rejects.toThrow(/minimumRequiredSpace is 2097152/);
  await channel.close();
});

test("a commit that cannot be written offers its events again", async () => {
  const disk = new MemoryDisk();
  const channel = await openChannel(disk);
  await channel.put(batchOf(2));
  const take = await channel.take(2, forever);
  disk.beforeChange = (operation) => {
    if (operation === "write") throw Object.assign(new Error("EIO"), { code: "EIO" });
  };
  await expect(take.commit(() => [["sink", "2"]])).rejects.toMatchObject({ code: "ERR_DISK" });
  disk.beforeChange = () => {};
  await setImmediate();
  await channel.setCursors((current) => [["seen", current.get("sink")]]);
  expect([channel.cursors.size, await drain(channel)]).toEqual([0, numbered(2)]);
  await channel.close();
});

test("what a killed agent wrote and did not sync is synced before it can be taken", async () => {
  const disk = new MemoryDisk();
  const killed = await openChannel(disk);
  await killed.put(batchOf(1));
  await new Promise((reached) => {
    disk.beforeChange = (operation) => operation === "sync" && new Promise(() => reached());
    void killed.put(batchOf(1, 1), forever).catch(() => {});
  });
  disk.beforeChange = () => {};
  expect((await openChannel(disk)).size).toBe(2);
  expect(await drain(await openChannel(disk.afterPowerCut()))).toEqual(numbered(2));
});

test("a segment that was begun on a failing disk hides no later commit", async () => {
  const disk = new MemoryDisk();
  const settings = { maxFileSize: 32 * MIB, minimumRequiredSpace: MIB };
  disk.capacity = 2.2 * MIB;
  const channel = await openChannel(disk, settings);
  await channel.put(bulk(100_000));
  disk.beforeChange = (operation) => {
    if (operation === "syncFolder") throw Object.assign(new Error("EIO"), { code: "EIO" });
  };
  await expect(channel.put(bulk(MIB))).rejects.toThrow(/is full/);
  disk.beforeChange = () => {};
  await channel.setCursors(() => [["sink", "1"]]);
  await disk.syncFolder(FOLDER);
  expect((await openChannel(disk.afterPowerCut(), settings)).cursors.get("sink")).toBe("1");
  await channel.close();
});

test("a folder of Flume's is refused with the steps to drain it, and so is one in use", async () => {
  const dir = tempDir();
  const channel = { type: "FILE", dataDirs: `${dir}/one, ${dir}/two`, checkpointDir: `${dir}/checkpoint` };
  const parts = { source: avroSource, channel, sink: avroSink(await freePort()) };
  await runFlow(parts);
  await expect(runFlow(parts)).rejects.toMatchObject({ code: "ERR_LOCKED" });
  mkdirSync(join(dir, "two"));
  writeFileSync(join(dir, "two", "log-1"), "");
  await expect(runFlow(parts)).rejects.toThrow(/two holds files of Flume's.*ChannelSize is 0/);
});

test("a folder in format version 1 opens whole", async () => {
  const folder = tempDir();
  cpSync(join(import.meta.dirname, "../../fixtures/file-channel-v1"), folder, { recursive: true });
  const channel = await openChannel(diskFiles, { folder });
  expect(Object.fromEntries(channel.cursors)).toEqual({ read: "50", written: "é" });
  expect(await drain(channel)).toEqual([...numbered(5, 20), ...numbered(20, 30)]);
  await channel.close();
});

test("a commit that follows a put shares the next put's sync, and is not lost at a close", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const disk = new MemoryDisk();
  const channel = await openChannel(disk, { maxFileSize: MIB });
  await channel.put(batchOf(1));
  const operations = [];
  disk.beforeChange = (operation) => operations.push(operation);
  const committed = (await channel.take(1, forever)).commit();
  await setImmediate();
  await Promise.all([committed, channel.put(batchOf(2, 1))]);
  expect(operations).toEqual(["write", "sync"]);
  await Promise.all([(await channel.take(1, forever)).commit(), channel.close()]);
  vi.useRealTimers();
  expect(await drain(await openChannel(disk.afterPowerCut()))).toEqual(["line 2"]);
});

test("a take does not linger for events that a backlog of small puts keeps on the disk", async () => {
  const channel = await openChannel(new MemoryDisk(), { capacity: 100_000 });
  const batch = batchOf(1);
  await Promise.all(Array.from({ length: 10_000 }, () => channel.put(batch)));
  const take = await channel.take(10_000, { timeoutMs: Infinity, linger: { events: 10_000, ms: Infinity } });
  expect(take.batch.length).toBeGreaterThan(1000);
  await channel.close();
});
