import { once } from "node:events";
import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import avsc from "avsc";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { seeded } from "../../../harness/seeded.ts";
import { Charset } from "../../../src/agent/keys/charset.ts";
import { startOf } from "../../../src/agent/sources/files/position.ts";
import { positionsIn } from "../../../src/agent/sources/files/position-store.ts";
import { LineDeserializer } from "../../../src/agent/sources/spool/line-deserializer.ts";
import spooldir from "../../../src/agent/sources/spooldir.ts";
import { ODD_SCHEMAS, oddFiles } from "../../support/avro-files.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, eventually, numbered, receiver, runFlow, spoolFile } from "../support.ts";
import {
  drainSource,
  failing,
  fileChannel,
  memoryChannel,
  nextBodies,
  runSource,
  takeBodies,
  takeEvents,
} from "./source-rig.ts";

const spoolTo = (port, spoolDir, keys) => ({
  source: { type: "spooldir", spoolDir, pollDelay: 10, ...keys },
  sink: avroSink(port),
});

const namesIn = (dir) =>
  readdirSync(dir)
    .filter((name) => name !== ".flumespool")
    .sort();

async function drain(files, keys = {}, dir = tempDir()) {
  for (const [name, content] of Object.entries(files)) {
    spoolFile(dir, name, content);
    utimesSync(join(dir, name), 1000, 1000);
  }
  const sent = await receiver();
  const { agent, troubles } = await runFlow(spoolTo(sent.port, dir, keys), { drain: true });
  return { ...sent, ...(await agent.stopped), dir, troubles: troubles(), left: namesIn(dir) };
}

test("lines are cut as Flume cuts them, in any charset", async () => {
  const text = fc.string({ unit: fc.constantFrom("a", "é", "中", "上", "\r", "\n"), size: "+1" });
  const charsets = fc.constantFrom("UTF-8", "GBK", "GB18030", "EUC-JP", "UTF-16", "UTF-16LE", "UTF-32");
  const small = fc.integer({ min: 1, max: 9 });
  const property = fc.asyncProperty(text, small, charsets, async (content, maxLineLength, name) => {
    const [input, output] = [new Charset(name), new Charset("UTF-8")];
    const bytes = input.encode(content);
    const file = {
      read: async (into, at, length, from) => ({
        bytesRead: bytes.subarray(from, from + length).copy(into, at),
      }),
    };
    const rules = { batchSize: 3, maxChars: maxLineLength, input, output, onDecodeError: "FAIL" };
    const reader = new LineDeserializer(rules, () => {});
    const lines = [];
    const reading = { file, from: startOf("a"), headers: new Map(), boundary: () => Infinity };
    for await (const [{ batch }] of reader.read(reading)) lines.push(...batch);
    const pieces = content.match(new RegExp(`[^\n]{${maxLineLength}}|[^\n]*\n|[^\n]+`, "g")) ?? [];
    expect(lines.map(({ body }) => body.toString())).toEqual(pieces.map((piece) => piece.replace("\n", "")));
  });
  await fc.assert(property, seeded);
});

test("charsets go by Java's names, and others are refused", () => {
  const names = [
    "utf8",
    "US-ASCII",
    "ISO8859_1",
    "Cp1252",
    "MS932",
    "SJIS",
    "EUC_KR",
    "x-windows-949",
    "Big5",
    "KOI8-R",
  ];
  for (const name of names) expect(new Charset(name).encode("a😀").toString()).toMatch(/^a(\?|😀)$/);
  for (const name of ["base64", "IBM037", "ISO-2022-JP", "constructor"])
    expect(() => new Charset(name)).toThrow(/not a charset/);
});

test("reads files in order with Flume's default capacities, and marks them", async () => {
  const lines = numbered(1234);
  const files = { b: "crlf\r\n\nlast", a: `${lines.join("\n")}\n`, c: "", ".hidden": "x", "d.part": "x" };
  const run = await drain(files, { basenameHeader: true, fileHeader: true, ignorePattern: ".*[.]part" });
  expect(run.bodies()).toEqual([...lines, "crlf\r", "", "last", ""]);
  expect(Object.fromEntries(run.events.at(-1).headers)).toEqual({ basename: "c", file: join(run.dir, "c") });
  expect(run.left).toEqual([".hidden", "a.COMPLETED", "b.COMPLETED", "c.COMPLETED", "d.part"]);
  expect([run.isComplete, run.troubles]).toEqual([true, []]);
});

test("searches folders, deletes, and keeps a line longer than one read whole", async () => {
  const dir = tempDir();
  mkdirSync(join(dir, "inner"));
  const long = "x".repeat(2_500_000);
  const keys = { recursiveDirectorySearch: true, deletePolicy: "immediate" };
  const run = await drain({ "inner/a": `${long}\nshort` }, keys, dir);
  expect(run.bodies()).toEqual([long, "short"]);
  expect(readdirSync(join(dir, "inner"))).toEqual([]);
});

const mixed = Buffer.concat([Buffer.from("good\ncaf"), Buffer.of(0xe9), Buffer.from(" \ufffd\n")]);

test.each([
  [{ decodeErrorPolicy: "REPLACE" }, "caf\ufffd \ufffd"],
  [{ decodeErrorPolicy: "IGNORE" }, "caf \ufffd"],
  [{ inputCharset: "ISO-8859-1" }, "café ï¿½"],
])("decodes with %j", async (keys, line) => {
  expect((await drain({ a: mixed }, keys)).bodies()).toEqual(["good", line]);
});

test("a file in another charset is reported and left, and goes on once the config is put right", async () => {
  const lines = [...numbered(100), ...Array(150).fill("café")];
  const run = await drain({ a: Buffer.from(lines.join("\n"), "latin1"), b: "next" });
  expect(run.bodies()).toEqual([...numbered(100), "next"]);
  expect(run.troubles).toEqual([
    expect.stringMatching(/^error source r: Leaving .*a where it is.*not UTF-8/),
  ]);
  expect(run.isComplete).toBe(false);
  expect((await drain({}, { inputCharset: "latin1" }, run.dir)).bodies()).toEqual(lines.slice(100));
});

test("a name that is used again is a new file", async () => {
  const [dir, sent] = [tempDir(), await receiver()];
  await runFlow(spoolTo(sent.port, dir));
  spoolFile(dir, "a", "first");
  await eventually(() => expect(namesIn(dir)).toEqual(["a.COMPLETED"]));
  spoolFile(dir, "a", "second");
  await eventually(() => expect(namesIn(dir)).toEqual(["a.1.COMPLETED", "a.COMPLETED"]));
  await eventually(() => expect(sent.bodies()).toEqual(["first", "second"]));
  expect(readFileSync(join(dir, "a.COMPLETED"), "utf8")).toBe("first");
});

test("a stop in the middle of a file neither loses nor repeats a line", async () => {
  const [dir, lines] = [tempDir(), numbered(5000)];
  spoolFile(dir, "a", lines.join("\n"));
  const sent = await receiver({ before: async () => void (await started).agent.stop() });
  const started = runFlow(spoolTo(sent.port, dir));
  await (await started).agent.stopped;
  expect(sent.events.length).toBeLessThan(5000);
  expect([...sent.bodies(), ...(await drain({}, {}, dir)).bodies()]).toEqual(lines);
});

test("lines that a stop could not deliver are read again", async () => {
  const [dir, lines] = [tempDir(), numbered(500)];
  spoolFile(dir, "a", lines.join("\n"));
  const { agent, troubles } = await runFlow(spoolTo(await freePort(), dir));
  await eventually(() => expect(troubles()).toHaveLength(1));
  expect(await agent.stop({ signal: AbortSignal.timeout(200) })).toEqual({ isComplete: false });
  expect(troubles()[1]).toMatch(/^error channel c: .* lost: 100\./);
  expect((await drain({}, {}, dir)).bodies()).toEqual(lines);
});

function spool(files, more = {}) {
  const dir = tempDir();
  const keys = { spoolDir: dir, pollDelay: 10, batchSize: 10, ...more };
  for (const [name, content] of Object.entries(files)) spoolFile(dir, name, content);
  return { dir, keys, drain: (...channels) => drainSource(spooldir, keys, channels) };
}

test("tracker_dir leaves files as they are, and honours Flume's markers", async () => {
  const { dir, drain } = spool({ a: "first", b: "read by Flume" }, { trackingPolicy: "tracker_dir" });
  const channel = await fileChannel();
  mkdirSync(join(dir, ".flumespool"));
  writeFileSync(join(dir, ".flumespool/b.COMPLETED"), "");
  utimesSync(join(dir, "a"), 1000, 1000);
  await drain(channel);
  await drain(channel);
  expect(readFileSync(join(dir, ".flumespool/a.COMPLETED"))).toEqual(
    readFileSync(fixture("spool-marker-v1.json")),
  );
  spoolFile(dir, "a", "second");
  await drain(channel);
  expect([await takeBodies(channel), namesIn(dir)]).toEqual([
    ["first", "second"],
    ["a", "b"],
  ]);
});

test("a passing error does not make it skip a file", async () => {
  const [{ dir, keys }, channel] = [spool({ a: "line" }), memoryChannel()];
  const handle = await open(join(dir, "a"));
  const read = vi.spyOn(Object.getPrototypeOf(handle), "read");
  onTestFinished(() => read.mockRestore());
  read.mockRejectedValueOnce(Object.assign(new Error("EIO: i/o error"), { code: "EIO" }));
  await handle.close();
  const source = await runSource(spooldir, keys, [channel]);
  expect(await nextBodies(channel, 1)).toEqual(["line"]);
  expect(source.troubles()).toEqual([expect.stringMatching(/^warn EIO.*keeps trying/)]);
});

test("a file that grows after it was read goes on from there", async () => {
  const [{ dir, keys }, channel] = [spool({ a: "one\n" }), memoryChannel()];
  await runSource(spooldir, keys, [channel]);
  await eventually(() => expect(channel.size).toBe(1));
  appendFileSync(join(dir, "a"), "two\n");
  expect(await nextBodies(channel, 2)).toEqual(["one", "two"]);
  await eventually(() => expect(namesIn(dir)).toEqual(["a.COMPLETED"]));
});

/** A channel that refuses its third batch. */
function failingLater(channel) {
  let batches = 0;
  return failing(channel, ({ length }) => length > 0 && ++batches === 3);
}

test("a line that does not decode is set aside with its place, and the file is finished", async () => {
  const [{ dir, drain }, channel] = [
    spool({ a: Buffer.concat([mixed, Buffer.from("last")]) }),
    await fileChannel(),
  ];
  const { setAside } = await drain(channel);
  expect([await takeBodies(channel), namesIn(dir)]).toEqual([["good", "last"], ["a.COMPLETED"]]);
  expect(await setAside()).toMatchObject([
    {
      event: { body: mixed.subarray(5, -1) },
      reason: { code: "ERR_DECODE" },
      origin: { file: join(dir, "a"), offset: 5 },
    },
  ]);
});

test("a line is whole up to 8 MiB, and a longer one is cut with a warning", async () => {
  const [{ drain }, channel] = [
    spool({ a: `${"a".repeat(8 << 20)}\n${"b".repeat((8 << 20) + 1)}` }),
    memoryChannel(),
  ];
  const { troubles } = await drain(channel);
  expect((await takeEvents(channel)).map(({ body }) => body.length)).toEqual([8 << 20, 8 << 20, 1]);
  expect(troubles()).toEqual([expect.stringMatching(/a has a line that reaches 8 MiB/)]);
});

test("a byte order mark decides the charset, unless the bytes are to pass unchanged", async () => {
  const wide = Buffer.from("\ufeffé\n", "utf16le");
  const channel = memoryChannel();
  await spool({ a: wide, b: "\ufeffé" }).drain(channel);
  expect(await takeBodies(channel)).toEqual(["é", "é"]);
  await spool({ a: wide }, { inputCharset: "ISO-8859-1", "deserializer.outputCharset": "latin1" }).drain(
    channel,
  );
  expect((await takeEvents(channel))[0].body).toEqual(wide.subarray(0, 4));
});

test("a name on which a pattern runs out of time is left, and the others are read", async () => {
  const files = { [`${"a".repeat(60)}!`]: "stuck", aa: "read" };
  const [{ drain }, channel] = [spool(files, { includePattern: "(a+)+" }), memoryChannel()];
  expect((await drain(channel)).troubles()).toEqual([
    expect.stringMatching(/Leaving .*a! .*used up its time/),
  ]);
  expect(await takeBodies(channel)).toEqual(["read"]);
});

test("among many finished files, a new one is read first, and every name that was used again is found", async () => {
  const { dir, keys, drain } = spool({ new: "new" }, { trackingPolicy: "tracker_dir" });
  mkdirSync(join(dir, ".flumespool"));
  const marker = readFileSync(fixture("spool-marker-v1.json"));
  for (let index = 0; index < 2100; index++) {
    writeFileSync(join(dir, `${index}`), index % 700 === 0 ? "again" : "first");
    utimesSync(join(dir, `${index}`), 1000, index % 700 === 0 ? 4e9 : 1000);
    writeFileSync(join(dir, `.flumespool/${index}.COMPLETED`), marker);
  }
  const channel = await fileChannel();
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["new", "again", "again", "again"]);
  await runSource(spooldir, keys, [channel]);
  spoolFile(dir, "1", "replaced");
  expect(await nextBodies(channel, 1)).toEqual(["replaced"]);
});

test("Avro files with the schemas that Java's reader takes are read, also from gzip", async () => {
  const files = { ...oddFiles(), "z.gz": gzipSync(oddFiles()["error.avro"]) };
  const [{ drain }, channel] = [spool(files, { deserializer: "avro" }), memoryChannel()];
  expect((await drain(channel)).troubles()).toEqual([]);
  const bodies = (await takeEvents(channel)).map(({ body }) => body.toString("hex"));
  expect(bodies.sort()).toEqual([...Object.values(ODD_SCHEMAS).map(([, hex]) => hex), "0278"].sort());
});

describe("gzip files", () => {
  const lines = numbered(3000);
  const packed = gzipSync(lines.join("\n"));

  test("are read whatever their names, with all their members", async () => {
    const members = Buffer.concat([gzipSync("one\ntw"), gzipSync("o\n"), Buffer.alloc(9)]);
    const [{ dir, drain }, channel] = [spool({ a: members, "b.gz": gzipSync("") }), await fileChannel()];
    await drain(channel);
    expect([await takeBodies(channel), namesIn(dir)]).toEqual([
      ["one", "two", ""],
      ["a.COMPLETED", "b.gz.COMPLETED"],
    ]);
  });

  test("that are cut short give whole lines and stay, and go on when the rest comes", async () => {
    const [{ dir, drain }, channel] = [
      spool({ "a.gz": packed.subarray(0, 3000) }, { batchSize: 500 }),
      await fileChannel(),
    ];
    expect((await drain(channel)).troubles()).toEqual([expect.stringMatching(/Leaving .*unfinished/)]);
    expect([channel.size > 500, namesIn(dir)]).toEqual([true, ["a.gz"]]);
    appendFileSync(join(dir, "a.gz"), packed.subarray(3000));
    await drain(channel);
    expect(await takeBodies(channel)).toEqual(lines);
  });

  test("with stray bytes give every line once, and stay", async () => {
    const file = Buffer.concat([packed, Buffer.from("stray")]);
    const [{ drain }, channel] = [spool({ "a.gz": file }, { batchSize: 500 }), await fileChannel()];
    await drain(channel);
    expect((await drain(channel)).troubles()).toEqual([expect.stringMatching(/Leaving .*not gzip/)]);
    expect(await takeBodies(channel)).toEqual(lines);
  });
});

describe("exactly once", () => {
  test.each([
    ["plain", (text) => text],
    ["gzip", gzipSync],
  ])("a crash in a %s file neither splits nor repeats a trace", async (_, pack) => {
    const traces = numbered(95).map((line) => `${line}\n\tat ${"x".repeat(20_000)}\n\tat y`);
    const { keys } = spool({ a: pack(traces.join("\n").replaceAll("\n", "\r\n")) }, { multiline: "java" });
    // Small channels keep the batches of a backlog small too, so that there is a third.
    const [ahead, behind] = [await fileChannel(100), await fileChannel(100)];
    await drainSource(spooldir, keys, [ahead, failingLater(behind)], "crash");
    expect([behind.size >= 20, behind.size < traces.length]).toEqual([true, true]);
    await drainSource(spooldir, { ...keys, batchSize: 7 }, [ahead, behind]);
    expect([await takeBodies(ahead), await takeBodies(behind)]).toEqual([traces, traces]);
  });

  const lines = numbered(95);

  test("a file is marked only once a memory channel has delivered it, also across a reload", async () => {
    const [{ dir, keys, drain }, channel] = [spool({ a: lines.join("\n"), b: "" }), memoryChannel()];
    await drain(channel);
    expect([channel.size, namesIn(dir)]).toEqual([96, ["a", "b"]]);
    await runSource(spooldir, keys, [channel]);
    expect(await takeBodies(channel)).toHaveLength(96);
    await eventually(() => expect(namesIn(dir)).toEqual(["a.COMPLETED", "b.COMPLETED"]));
    await eventually(() => expect([channel.size, channel.cursors.size]).toEqual([0, 0]));
  });

  test("a crash goes on from each channel's cursor, and marks nothing before the last commit", async () => {
    const { dir, keys } = spool({ a: lines.join("\n") });
    const [ahead, behind] = [await fileChannel(), await fileChannel()];
    await drainSource(spooldir, keys, [ahead, failingLater(behind)], "crash");
    expect([ahead.size > 20, behind.size, namesIn(dir)]).toEqual([true, 20, ["a"]]);
    await drainSource(spooldir, { ...keys, batchSize: 7 }, [ahead, behind]);
    expect([await takeBodies(ahead), await takeBodies(behind)]).toEqual([lines, lines]);
    expect([namesIn(dir), ahead.cursors.size]).toEqual([["a.COMPLETED"], 0]);
  });

  test.each([
    ["other content, and the same size and time", lines.join("\n").toUpperCase(), 1000],
    ["the same content, and another time", lines.join("\n"), 2000],
  ])("a file with a known name and inode, %s, is a new file", async (_, content, time) => {
    const [{ dir, drain }, channel] = [spool({ a: lines.join("\n") }), await fileChannel()];
    const path = join(dir, "a");
    const { ino } = statSync(path);
    utimesSync(path, 1000, 1000);
    await drain(failingLater(channel));
    await takeBodies(channel);
    writeFileSync(path, content);
    utimesSync(path, time, time);
    expect(statSync(path).ino).toBe(ino);
    await drain(channel);
    expect((await takeBodies(channel)).join("\n")).toBe(content);
  });

  test("an Avro container goes on from the middle of a block, and a damaged one is left", async () => {
    const { dir, drain } = spool({ bad: "text" }, { deserializer: "avro" });
    const encoder = new avsc.streams.BlockEncoder("string", { codec: "deflate", blockSize: 400 });
    const parts = [];
    encoder.on("data", (part) => parts.push(part));
    for (const line of lines) encoder.write(line);
    await once(encoder.end(), "end");
    spoolFile(dir, "a", Buffer.concat(parts));
    const [ahead, behind] = [await fileChannel(), await fileChannel()];
    await drain(ahead, failingLater(behind));
    expect((await drain(ahead, behind)).troubles()).toEqual([
      expect.stringMatching(/Leaving .*bad.*Avro container/),
    ]);
    for (const channel of [ahead, behind]) {
      expect((await takeEvents(channel)).map(({ body }) => body.subarray(1).toString())).toEqual(lines);
    }
  });
});

const fixture = (name) => join(import.meta.dirname, "../../fixtures/agent", name);

test("opens version 1 of the tracker file and of a cursor", async () => {
  const [[id, position]] = await positionsIn(fixture("spool-tracker-v1.json")).load();
  expect([id, position]).toEqual([
    "131@/var/spool/a",
    { path: "/var/spool/a", offset: 4, head: 4162300063, tail: 4162300063, stamp: "8:1000000000000" },
  ]);
  const [{ dir, drain }, channel] = [spool({ a: "one\ntwo\n" }), memoryChannel()];
  const path = join(dir, "a");
  utimesSync(path, 1000, 1000);
  const cursor = readFileSync(fixture("file-cursor-v1.json"), "utf8").replace("/var/spool/a", path);
  await channel.setCursors(() => [[`source/r/${statSync(path).ino}@${path}`, cursor]]);
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["two"]);
});

test("a tracker file or a marker of a later version is refused, and its file is not read again", async () => {
  const { dir, keys } = spool({ a: "read before" }, { trackingPolicy: "tracker_dir" });
  const later = join(dir, ".flumespool/a.COMPLETED");
  mkdirSync(join(dir, ".flumespool"));
  writeFileSync(later, '{"version":2}');
  await expect(positionsIn(later).load()).rejects.toMatchObject({ code: "ERR_FORMAT_VERSION" });
  const channel = memoryChannel();
  const { troubles } = await drainSource(spooldir, keys, [channel]);
  expect([channel.size, troubles().at(-1)]).toEqual([0, expect.stringMatching(/Leaving .*version 2/)]);
});
