/** What the fuzzer has found, each with its right outcome. */
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { decodeRecord, encodeRecord } from "../../src/agent/aside/record.ts";
import { examine } from "../../src/agent/channels/file/repair.ts";
import { spansIn } from "../../src/agent/hop/receipts.ts";
import { sentIn } from "../../src/agent/hop/sent-record.ts";
import { parseLog } from "../../src/agent/sinks/files/append/cursor-mirror.ts";
import { parseCursor } from "../../src/agent/sinks/files/append/file-cursors.ts";
import { positionsIn } from "../../src/agent/sources/files/position-store.ts";
import { decodeCursor } from "../../src/agent/sources/files/progress.ts";
import { loadWithFlumes } from "../../src/agent/sources/spool/flume-tracker.ts";
import { flumePositionFile } from "../../src/agent/sources/tail/position-file.ts";
import { TailState } from "../../src/agent/sources/tail/tail-state.ts";
import { parsePeerProtocol } from "../../src/avro/schema/schemas.ts";
import { IpFilter } from "../../src/avro/server/ip-filter.ts";
import { parseModeChange } from "../../src/cli/dfs/mode-change.ts";
import { expandXz } from "../../src/formats/codecs/xz.ts";
import { dateParser } from "../../src/formats/java/dates/parse.ts";
import { readSecrets } from "../../src/formats/java/jceks.ts";
import { JavaPattern } from "../../src/formats/java/regex/pattern.ts";
import { compileName, expandBraces } from "../../src/hdfs/namespace/glob-pattern.ts";
import { replaceFile } from "../../src/journal/files.ts";
import { MemoryDisk } from "../support/memory-disk.ts";
import { tempDir } from "../support/temp.ts";
import { fixture } from "./target.ts";

test.each([-20, -2, 2, 20])(
  "a channel's file that has grown by %i bytes in the middle is repaired",
  async (added) => {
    const disk = new MemoryDisk();
    await disk.makeFolder("/c");
    for (const name of ["ledger", "0000000000000454.log", "0000000000000928.log"]) {
      const bytes = fixture(`file-channel-v1/${name}`);
      const shifted = [bytes.subarray(0, 100), bytes.subarray(100 - added)];
      await replaceFile(disk, `/c/${name}`, name.includes("454") ? shifted : [bytes]);
    }
    const found = await examine(disk, "/c", { mends: true });
    expect(found.lostEvents).toBeGreaterThan(0);
    expect(await examine(disk, "/c", { mends: false })).toMatchObject({ damage: [], events: found.events });
  },
);

test("a protocol that lacks a part, or has no end of them, is refused in plain words", () => {
  const withType = (type) => `{"protocol":"P","messages":{"m":{"request":[{"name":"a"${type}}]}}}`;
  expect(() => parsePeerProtocol(withType(""))).toThrow(/lacks a part/);
  expect(() => parsePeerProtocol(withType(`,"type":${"[".repeat(1e5)}${"]".repeat(1e5)}`))).toThrow(
    /nested too deep/,
  );
});

test("a peer's protocol is counted before any of it is compiled", () => {
  const parse = (parts) => () => parsePeerProtocol(JSON.stringify({ protocol: "P", ...parts }));
  const types = (length, parts) => Array.from({ length }, (_, at) => ({ name: `t${at}`, ...parts }));
  expect(parse({ types: types(2001, { type: "record", fields: [] }) })).toThrow(/2,000 records/);
  expect(parse({ types: types(10_000, { type: "fixed", size: 1 }) })).toThrow(/10,000 objects/);
  expect(parse({ namespace: "n".repeat(1025) })).toThrow(/1,024 characters/);
});

test("a pattern that is too large to compile is refused before it is used", () => {
  expect(() => new JavaPattern("s".repeat(100_000))).toThrow(/too large/);
  expect(() => new JavaPattern("\\ba".repeat(2001))).toThrow(/2,000 word boundaries/);
  expect(() => new JavaPattern("a$".repeat(40_000))).toThrow(/over 24,000/);
  expect(() => new IpFilter(`deny:ip:${"1*".repeat(50_000)}`)).toThrow(/1,000 characters/);
  expect(() => dateParser("yyyy-MM ".repeat(10_000))).toThrow(/over 1000 characters/);
});

test("a glob is refused at its first open bracket, or before it swells", () => {
  for (const parse of [expandBraces, compileName])
    expect(() => parse("[a".repeat(1e5))).toThrow(/\[ is not finished/);
  expect(() => expandBraces("x".repeat(1000) + "{a,b}".repeat(13))).toThrow(/over 4000000 characters/);
});

test("a mode with a long run of blanks is refused, and does not hang", () => {
  expect(() => parseModeChange(`u${" ".repeat(1e6)}+x`)).toThrow(/does not match/);
});

test("empty xz data is refused in plain words", async () => {
  await expect(expandXz(Buffer.alloc(0))).rejects.toThrow(/xz data is empty/);
});

test("a credential store whose entry lacks a field is refused", () => {
  const entries = fixture("agent/credentials.jceks").subarray(0, -20).toString("latin1");
  const store = Buffer.from(entries.replace("encodedParams", "encodedParamz"), "latin1");
  const digest = createHash("sha1")
    .update(Buffer.from("none", "utf16le").swap16())
    .update("Mighty Aphrodite");
  expect(() => readSecrets(Buffer.concat([store, digest.update(store).digest()]), "none")).toThrow(
    /not a sealed credential/,
  );
});

test.each([
  [positionsIn, '{"version":1}', /no list of entries/],
  [flumePositionFile, "[null]", /no list of entries/],
  [flumePositionFile, '[{"pos":1,"file":"/a"}]', /lacks its inode/],
])("a position file says what it lacks: %#", async (formatOf, text, problem) => {
  const file = join(tempDir(), "positions");
  writeFileSync(file, text);
  await expect(formatOf(file).load()).rejects.toThrow(problem);
});

test("taildir's notes say that they lack a part", async () => {
  const folder = tempDir();
  writeFileSync(join(folder, "logs.json"), '{"version":1}');
  await expect(TailState.load(folder)).rejects.toThrow(/a part is missing/);
});

test("a tracker of Flume's that claims a vast header is passed over", async () => {
  const dir = tempDir();
  writeFileSync(join(dir, ".flumespool-main.meta"), Buffer.from("4f626a01feffffff0f0000", "hex"));
  expect(await loadWithFlumes(positionsIn(join(dir, "own")), { spoolDir: dir, trackerDir: dir })).toEqual([]);
});

test.each([{ time: "never" }, { origin: 7 }])("a set-aside record with %j is damaged", (change) => {
  const entry = {
    event: { body: "" },
    reason: { code: "E", message: "" },
    component: { kind: "sink", name: "k" },
  };
  const line = JSON.stringify({ ...JSON.parse(encodeRecord(entry)), ...change });
  expect(() => decodeRecord(line, "line 1")).toThrow(/line 1 is not a record/);
});

test.each([
  "{",
  "null",
  '{"version":1}',
  '{"version":1,"store":"s","target":"t","length":-1,"path":"p","offset":"1","sent":[null]}',
])("the cursor %s is damaged, and nothing is cut or skipped by it", (text) => {
  expect(() => parseCursor("/a", text)).toThrow(/is damaged/);
  expect(() => decodeCursor("a", text)).toThrow(/is damaged/);
  expect(() => sentIn(new Map([["avro sent", text]]))).toThrow(/is damaged/);
  expect(() => parseLog(`["/a",null]\n${text}\n`)).toThrow(/Line 2 of its log is damaged/);
});

test("a receipt's damaged span makes no event a duplicate", () => {
  expect(spansIn("1700000000000 0-5 6-7x").missingFrom({ start: 0, end: 9 })).toEqual([{ start: 5, end: 9 }]);
});
