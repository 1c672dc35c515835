import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import avsc from "avsc";
import { expect, test } from "vitest";
import spooldir from "../../../src/agent/sources/spooldir.ts";
import { tempDir } from "../../support/temp.ts";
import { drainSource, memoryChannel, takeBodies } from "./source-rig.ts";

const schema = { type: "record", name: "Meta", fields: [{ name: "offset", type: "long" }] };

function noteOf(path, offsets) {
  const long = avsc.Type.forSchema("long");
  const meta = { "avro.schema": Buffer.from(JSON.stringify(schema)), file: Buffer.from(path) };
  const sync = Buffer.alloc(16, 7);
  const blocks = offsets
    .map((offset) => long.toBuffer(offset))
    .flatMap((record) => [long.toBuffer(1), long.toBuffer(record.length), record, sync]);
  return Buffer.concat([
    Buffer.from("Obj\x01"),
    avsc.Type.forSchema({ type: "map", values: "bytes" }).toBuffer(meta),
    sync,
    ...blocks,
  ]);
}

test.each([
  ["is later than the file", 60, (note) => note, ["c"]],
  ["is of an earlier file with that name", -60, (note) => note, ["a", "b", "c"]],
  ["is damaged", 60, (note) => note.subarray(0, 20), ["a", "b", "c"]],
])("Flume's note of its place in a file %s", async (_, seconds, change, bodies) => {
  const [spoolDir, channel] = [tempDir(), memoryChannel()];
  const tracker = join(spoolDir, ".flumespool/.flumespool-main.meta");
  mkdirSync(join(spoolDir, ".flumespool"));
  writeFileSync(join(spoolDir, "log"), "a\nb\nc\n");
  writeFileSync(tracker, change(noteOf(join(spoolDir, "log"), [2, 4])));
  utimesSync(tracker, 0, Date.now() / 1000 + seconds);
  await drainSource(spooldir, { spoolDir }, [channel]);
  expect(await takeBodies(channel)).toEqual(bodies);
});

test.each([
  ["the marker after a block", 0, ["\x06"]],
  ["no marker", 1, ["\x02", "\x04", "\x06"]],
])("in an Avro file, Flume's note names %s", async (_, shift, bodies) => {
  const [spoolDir, channel] = [tempDir(), memoryChannel()];
  const tracker = join(spoolDir, ".flumespool/.flumespool-main.meta");
  mkdirSync(join(spoolDir, ".flumespool"));
  writeFileSync(join(spoolDir, "log"), noteOf("", [1, 2, 3]));
  writeFileSync(tracker, noteOf(join(spoolDir, "log"), [noteOf("", [1, 2]).length - 16 + shift]));
  utimesSync(tracker, 0, Date.now() / 1000 + 60);
  await drainSource(spooldir, { spoolDir, deserializer: "AVRO" }, [channel]);
  expect(await takeBodies(channel)).toEqual(bodies);
});
