import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { tempDir } from "../../support/temp.ts";
import { FILE_TYPES, startSink } from "./support.ts";

test("writes an object on a line for each event, in UTF-8 whatever the body", async () => {
  const dir = await tempDir();
  const sink = await startSink({
    "hdfs.path": `file://${dir}`,
    serializer: "JSON",
    ...FILE_TYPES["text gzip"],
  });
  const events = [
    { headers: { 'a"': "\n", b: "é" }, body: '{"x":"\\"}\r\n\0' },
    { body: Buffer.of(0x61, 0xff) },
  ];
  await sink.channel.put(EventBatch.from(events));
  await sink.deliver(2);
  await sink.close();
  const [name] = await readdir(dir);
  const lines = [events[0], { headers: {}, body: "a\ufffd" }].map((event) => `${JSON.stringify(event)}\n`);
  expect(gunzipSync(await readFile(join(dir, name)))).toEqual(Buffer.from(lines.join("")));
  expect(sink.report.readings().counts.get("EventInvalidUtf8Count")).toBe(1);
  expect(sink.troubles()).toEqual([expect.stringMatching(/not UTF-8/)]);
});
