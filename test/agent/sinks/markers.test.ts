import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { applyCursors, changesOf } from "../../../src/agent/channels/rules.ts";
import { checkConfig } from "../../../src/agent/index.ts";
import { MarkerCursors } from "../../../src/agent/sinks/files/markers/marker-cursors.ts";
import { nextStep } from "../../../src/agent/sinks/files/markers/rule.ts";
import { SenderTable } from "../../../src/agent/watermark/senders.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSource, configFile, eventually, flow } from "../support.ts";
import { startSink } from "./support.ts";

const HOUR_MS = 3_600_000;
const hour = (count: number) => Date.UTC(2026, 0, 1) + count * HOUR_MS;

/** A sink whose watermark the test sets. */
function lake(more = {}) {
  const dir = tempDir();
  const reading = { time: -Infinity, heldBy: "the test", deliveredAsOf: -Infinity };
  const keys = {
    "hdfs.path": `file://${dir}/%Y%m%d%H`,
    "hdfs.timeZone": "UTC",
    "hdfs.successFile": "_SUCCESS",
    "hdfs.successIdleTimeout": 1,
    "hdfs.recoveryDir": tempDir(),
    ...more,
  };
  async function start(options = {}) {
    const followWatermark = async () => ({ read: () => reading, release: async () => {} });
    const sink = await startSink(keys, { followWatermark, ...options });
    const store = async (...hours: number[]) => {
      await sink.channel.put(
        EventBatch.from(hours.map((at) => ({ headers: { timestamp: `${hour(at)}` }, body: "x" }))),
      );
      await sink.deliver(hours.length);
    };
    return { ...sink, store, count: (name: string) => sink.report.readings().counts.get(name) };
  }
  const marked = () => readdirSync(dir).filter((folder) => existsSync(join(dir, folder, "_SUCCESS")));
  return { dir, reading, start, marked };
}

test("a first marker needs both the watermark and final files", () => {
  const time = fc.integer({ min: 0, max: 20 });
  const folder = fc.record({ end: time, hasMarker: fc.boolean(), hasUnfinishedFiles: fc.boolean() });
  fc.assert(
    fc.property(folder, time, time, (each, watermark, delayMs) => {
      const step = nextStep(each, watermark, delayMs);
      if (step === "mark") expect(each.hasUnfinishedFiles).toBe(false);
      if (!each.hasMarker) expect(step === "wait").toBe(watermark - delayMs < each.end);
      else expect(step).not.toBe("wait");
    }),
    seeded,
  );
});

test("rolls and marks a folder once the delay has passed, and again after a late event", async () => {
  const { dir, reading, start, marked } = lake({ "hdfs.filePrefix": "%M" });
  const sink = await start();
  await sink.store(0, 0.5, 1);
  reading.time = hour(2) + 59_999;
  await eventually(() => expect(sink.count("MarkerWrittenCount")).toBe(1));
  expect(marked()).toEqual(["2026010100"]);
  expect(readdirSync(join(dir, "2026010100")).map((name) => name.slice(0, 2))).toEqual(["00", "30", "_S"]);

  const marker = join(dir, "2026010100", "_SUCCESS");
  utimesSync(marker, 1, 1);
  await sink.store(0, 0, 1);
  await sink.close();
  expect([sink.count("EventLateCount"), sink.count("MarkerWrittenCount")]).toEqual([2, 2]);
  expect(statSync(marker).mtimeMs).toBeGreaterThan(1000);
  expect(marked()).toEqual(["2026010100"]);
});

test.each([false, true])(
  "a restart keeps the folders that are owed a marker (in memory: %s)",
  async (inMemory) => {
    const { reading, start, marked } = lake();
    const first = await start({ inMemory });
    await first.store(0, 1);
    await first.close();
    expect(marked()).toEqual([]);
    reading.time = hour(1.5);
    await (await start({ inMemory, disk: first.disk, name: "renamed" })).close();
    expect(marked()).toEqual(["2026010100"]);
  },
);

test("another sink's unfinished file holds the marker back", async () => {
  const { dir, reading, start, marked } = lake();
  const sink = await start({ sinksOfChannel: ["k", "other"] });
  const file = JSON.stringify({
    version: 1,
    store: "file://",
    target: `${dir}/2026010100/deeper/x`,
    length: 1,
  });
  await sink.channel.setCursors(() => [["sink other file /staged", file]]);
  await sink.store(0, 1);
  reading.time = hour(9);
  await sink.close();
  expect(marked()).toEqual(["2026010101"]);
});

test("a marker that cannot be written is reported and kept, and a deleted folder is not made again", async () => {
  const { dir, reading, start } = lake();
  const first = await start();
  await first.store(0, 1, 2);
  await first.close();
  mkdirSync(join(dir, "2026010100", "_SUCCESS"));
  rmSync(join(dir, "2026010101"), { recursive: true });
  reading.time = hour(9);
  const second = await start({ disk: first.disk });
  await second.close();
  expect(second.troubles()).toEqual([expect.stringMatching(/Cannot write a marker.*EISDIR/)]);
  expect([readdirSync(dir), second.count("MarkerWrittenCount")]).toEqual([["2026010100", "2026010102"], 1]);
  expect([...second.channel.cursors.keys()].filter((name) => name.startsWith("marker "))).toHaveLength(1);
});

test("events that come while a marker is written are late, and keep its cursor", () => {
  const [cursors, marks, late] = [new Map(), new MarkerCursors("k", "s", "t"), []];
  const apply = (update) => applyCursors(cursors, changesOf(update, cursors));
  const store = (sequence, events) =>
    apply(
      marks.storing(new Map([["/a/_S", { end: 5, events }]]), { epoch: "e", sequence }, (count) =>
        late.push(count),
      ),
    );
  store(0, 7);
  const written = marks.all(cursors);
  store(7, 2);
  apply(marks.marked(written, (count) => late.push(count)));
  expect([late, marks.all(cursors)]).toMatchObject([[0, 0, 2], [["/a/_S", { events: 2, isLate: true }]]]);
});

test("reads the cursors of version 1", () => {
  const text = readFileSync(new URL("../../fixtures/agent/marker-cursors-v1.json", import.meta.url), "utf8");
  const cursors = new Map<string, string>(Object.entries(JSON.parse(text)));
  const marks = new MarkerCursors("k", "s3a://lake", "/logs/%Y%m%d%H");
  expect(marks.all(cursors)).toMatchObject([
    ["/logs/2026010101/_SUCCESS", { sink: "k", end: hour(2), events: 3 }],
  ]);
  let late = 0;
  marks.storing(
    new Map([["/x", { end: hour(1), events: 4 }]]),
    { epoch: "e", sequence: 9 },
    (count) => (late = count),
  )(cursors);
  expect(late).toBe(4);
  const senders = Object.assign(new SenderTable(cursors.get("watermark")), { idleMs: 1 });
  expect(senders.holds().map(({ time }) => time)).toEqual([hour(1.5), -Infinity]);
});

test.each([
  [{ "hdfs.path": "file:///logs/%H" }, {}, /names no time that could be complete/],
  [{ "hdfs.path": "file:///logs", "hdfs.filePrefix": "%Y" }, {}, /names no time/],
  [{ "hdfs.successFile": "done" }, {}, /starts with _ or a dot/],
  [{ "hdfs.successFile": "../_SUCCESS" }, {}, /plain name/],
  [{}, { type: "kafka", "kafka.bootstrap.servers": "127.0.0.1:9092" }, /other agents fill too/],
])("check refuses %o %o", async (keys, channel, message) => {
  const sink = { type: "hdfs", "hdfs.path": "file:///logs/%Y", "hdfs.successFile": "_SUCCESS", ...keys };
  const { problems } = await checkConfig({ file: configFile(flow({ source: avroSource, channel, sink })) });
  const errors = problems.filter(({ severity }) => severity === "error");
  expect(errors.map((error) => error.message)).toEqual([expect.stringMatching(message)]);
});
