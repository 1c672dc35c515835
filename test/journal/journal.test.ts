import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { projectRoot } from "../../harness/process.ts";
import { seeded, seededBytes } from "../../harness/seeded.ts";
import { diskFiles } from "../../src/journal/files.ts";
import { Journal } from "../../src/journal/journal.ts";
import { readSnapshot, writeSnapshot } from "../../src/journal/snapshot.ts";
import { MemoryDisk } from "../support/memory-disk.ts";
import { tempDir } from "../support/temp.ts";

const FIRST = "0000000000000000.log";

async function textsOf(journal: Journal, position?: number) {
  const texts = [];
  for await (const { payload } of journal.records(position)) texts.push(payload.toString());
  return texts;
}

async function reopened(dir: string, files?) {
  const journal = await Journal.open(dir, { files });
  return textsOf(journal).finally(() => journal.close());
}

async function written(texts: string[], segmentBytes?: number) {
  const dir = tempDir();
  const journal = await Journal.open(dir, { segmentBytes });
  for (const text of texts) await journal.append(Buffer.from(text));
  await journal.close();
  return dir;
}

function change(path: string, edit: (bytes: Buffer) => unknown) {
  const bytes = readFileSync(path);
  edit(bytes);
  writeFileSync(path, bytes);
}

test("records are read from any position, across segments, and old segments are dropped", async () => {
  const dir = tempDir();
  const journal = await Journal.open(dir, { segmentBytes: 40 });
  const texts = Array.from({ length: 9 }, (_, index) => `record ${index}`);
  const extents = [];
  for (const text of texts)
    extents.push(
      await journal.append(Buffer.from(text.slice(0, 3)), Buffer.alloc(0), Buffer.from(text.slice(3))),
    );
  for (const [index, extent] of extents.entries()) {
    expect(await textsOf(journal, extent.position)).toEqual(texts.slice(index));
    expect(await journal.read(extent.position, 1)).toEqual([
      { ...extent, payload: Buffer.from(texts[index]) },
    ]);
  }
  await journal.dropBefore(extents[5].position);
  await expect(journal.read(0)).rejects.toMatchObject({ code: "ERR_JOURNAL_POSITION" });
  await journal.close();
  await expect(journal.append(Buffer.from("late"))).rejects.toMatchObject({ code: "ERR_CLOSED" });
  expect(await reopened(dir)).toEqual(texts.slice(4));
});

test("a record may be larger than a segment and than one read", async () => {
  const text = seededBytes(1_500_000).toString("hex");
  expect(await reopened(await written(["a", text, "b"], 100))).toEqual(["a", text, "b"]);
});

test("appends that wait together share one sync", async () => {
  const files = new MemoryDisk();
  const journal = await Journal.open("/j", { files });
  const operations = [];
  files.beforeChange = (operation) => operations.push(operation);
  await Promise.all(Array.from({ length: 100 }, () => journal.append(Buffer.from("x"))));
  expect(operations).toEqual(["write", "sync"]);
});

test("a power cut at any moment keeps all that was acknowledged, and adds nothing out of order", async () => {
  const groups = fc.array(
    fc.array(fc.string({ minLength: 1, maxLength: 60 }), { minLength: 1, maxLength: 4 }),
    { maxLength: 6 },
  );
  const property = fc.asyncProperty(groups, fc.infiniteStream(fc.boolean()), async (groups, coins) => {
    const files = new MemoryDisk();
    const cuts = [];
    let acknowledged = 0;
    files.beforeChange = () =>
      cuts.push({ acknowledged, disk: files.afterPowerCut(() => coins.next().value) });
    const journal = await Journal.open("/j", { files, segmentBytes: 100 });
    for (const group of groups) {
      await Promise.all(group.map((text) => journal.append(Buffer.from(text)).then(() => acknowledged++)));
    }
    await journal.close();
    for (const cut of cuts) {
      const after = await Journal.open("/j", { files: cut.disk });
      await after.append(Buffer.from("after"));
      const texts = await textsOf(after);
      expect(texts.length - 1).toBeGreaterThanOrEqual(cut.acknowledged);
      expect(texts).toEqual([...groups.flat().slice(0, texts.length - 1), "after"]);
    }
  });
  await fc.assert(property, { ...seeded, numRuns: 60 });
});

test("a full disk fails the append, leaves no trace of it, and is got over", async () => {
  for (let room = 0; room < 100; room += 7) {
    const files = new MemoryDisk();
    const journal = await Journal.open("/j", { files, segmentBytes: room % 2 ? 10 : 1000 });
    await journal.append(Buffer.from("before"));
    files.capacity = files.usedBytes + room;
    const refused = await Promise.allSettled([
      journal.append(Buffer.from("fits")),
      journal.append(Buffer.alloc(100)),
    ]);
    expect(refused.map((outcome) => outcome.reason.code)).toEqual(["ERR_DISK_FULL", "ERR_DISK_FULL"]);
    expect(
      await reopened(
        "/j",
        files.afterPowerCut(() => true),
      ),
    ).toEqual(["before"]);
    files.capacity = Infinity;
    await journal.append(Buffer.from("after"));
    expect(await reopened("/j", files.afterPowerCut())).toEqual(["before", "after"]);
  }
});

/** A journal that holds enough for its next small group to be given padding. */
async function readyToPad(files: MemoryDisk, segmentBytes?: number) {
  const journal = await Journal.open("/j", { files, segmentBytes });
  await journal.append(Buffer.alloc(70_000, "x"));
  return journal;
}

test("small groups do not lengthen the file, and a roll or a stop leaves no padding", async () => {
  const files = new MemoryDisk();
  const journal = await readyToPad(files);
  await journal.append(Buffer.from("one"));
  const padded = files.usedBytes;
  await journal.append(Buffer.from("two"));
  expect(files.usedBytes).toBe(padded);
  await journal.rollAt(0);
  expect(files.usedBytes).toBe(2 * 24 + journal.end);
  for (const length of [70_000, 1]) await journal.append(Buffer.alloc(length, "x"));
  expect(files.usedBytes).toBeGreaterThan(2 * 24 + journal.end);
  await journal.close();
  expect(files.usedBytes).toBe(2 * 24 + journal.end);
});

test("a power cut while padding is written, overwritten or cut off keeps all that was acknowledged", async () => {
  const files = new MemoryDisk();
  const journal = await readyToPad(files);
  const texts = ["one", "t".repeat(3000), "three", "four"];
  const coins = seededBytes(1000);
  const cuts = [];
  let [acknowledged, tosses] = [0, 0];
  files.beforeChange = () =>
    cuts.push({ acknowledged, disk: files.afterPowerCut(() => coins[tosses++ % 1000] < 128, 512) });
  for (const text of texts) {
    if (text === "four") await journal.rollAt(0);
    await journal.append(Buffer.from(text));
    acknowledged++;
  }
  await journal.close();
  for (const cut of cuts) {
    const found = (await reopened("/j", cut.disk)).slice(1);
    expect(found).toEqual(texts.slice(0, Math.max(found.length, cut.acknowledged)));
  }
});

test("padding does not count as a torn write", async () => {
  const files = new MemoryDisk();
  await (await readyToPad(files)).append(Buffer.from("one"));
  expect((await Journal.open("/j", { files: files.afterPowerCut() })).repairedBytes).toBe(0);
});

test.each(["little space", "a quota"])("with %s, a group that fits is written unpadded", async (limit) => {
  const files = new MemoryDisk();
  const journal = await readyToPad(files);
  files.capacity = files.usedBytes + (limit === "a quota" ? 100 : 10_000_000);
  if (limit === "a quota") files.space = async () => ({ totalBytes: 2 ** 40, freeBytes: 2 ** 40 });
  await journal.append(Buffer.from("one"));
  expect(files.usedBytes).toBe(24 + journal.end);
});

test("a torn tail is cut off and counted", async () => {
  const dir = await written(["one", "two"]);
  truncateSync(join(dir, FIRST), 24 + 19 + 17);
  const journal = await Journal.open(dir);
  expect([journal.repairedBytes, await textsOf(journal)]).toEqual([17, ["one"]]);
  await journal.close();
});

test("a flipped bit in any header or record is reported with its file and offset", async () => {
  const dir = await written(["one", "two"]);
  const file = join(dir, FIRST);
  for (let at = 0; at < 24 + 19 + 19; at++) {
    const flip = () => change(file, (bytes) => bytes.writeUInt8(bytes[at] ^ 4, at));
    flip();
    const offset = [0, 24, 43].findLast((start) => start <= at);
    await expect(reopened(dir)).rejects.toMatchObject({ code: "ERR_DAMAGED", file, offset });
    flip();
  }
  expect(await reopened(dir)).toEqual(["one", "two"]);
});

test("a missing segment is reported", async () => {
  const dir = await written(["one", "two", "three"], 1);
  rmSync(join(dir, readdirSync(dir).sort()[1]));
  await expect(reopened(dir)).rejects.toThrow(`${FIRST} is damaged at offset 43: the file ends early`);
});

test("version 1 opens, and a later version is refused", async () => {
  const dir = tempDir();
  cpSync(`${projectRoot}test/fixtures/journal-v1`, dir, { recursive: true });
  expect(await reopened(dir)).toEqual(["one", "two", "three"]);
  change(join(dir, FIRST), (bytes) => {
    bytes.writeUInt32BE(2, 4);
    bytes.writeUInt32BE(crc32(bytes.subarray(0, 20)), 20);
  });
  await expect(reopened(dir)).rejects.toMatchObject({ code: "ERR_FORMAT_VERSION" });
});

test("a snapshot gives back its position and records, and one cut short is reported", async () => {
  const path = join(tempDir(), "snapshot");
  const texts = [];
  const read = () => readSnapshot(diskFiles, path, (payload) => texts.push(payload.toString()));
  expect(await read()).toBeUndefined();
  await writeSnapshot(diskFiles, path, 77, [Buffer.from("one"), Buffer.from("two")]);
  expect([await read(), texts]).toEqual([77, ["one", "two"]]);
  truncateSync(path, 24 + 19);
  await expect(read()).rejects.toMatchObject({ code: "ERR_DAMAGED", offset: 43 });
});
