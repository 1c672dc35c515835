import { readdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { jsonLog } from "../../harness/json-log.ts";
import { cachedFolder } from "../../harness/peers/cache.ts";
import { type JavaProcess, startJava } from "../../harness/peers/java.ts";
import { jarsOf } from "../../harness/peers/maven.ts";
import { run } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { EventBatch } from "../../src/flume/events/batch.ts";
import { startSink } from "../agent/sinks/support.ts";
import { tempDir } from "../support/temp.ts";

const CLASSES = { zstd: "ZStandardCodec", lz4: "Lz4Codec", bzip2: "BZip2Codec" };
const logged = Buffer.concat([...jsonLog(900)])
  .toString()
  .split("\n")
  .slice(0, -1);
/** A batch of one short line, ordinary ones, and one with a line that is longer than any codec's block and hardly shrinks. */
const BATCHES = [
  ["a"],
  logged.slice(0, 450),
  [seededBytes(900_000).toString("base64"), ""],
  logged.slice(450),
];

let java: JavaProcess;

beforeAll(async () => {
  const [jar] = await jarsOf("libhadoop");
  const platform = `nativelib/Linux-${process.arch === "x64" ? "amd64" : "aarch64"}`;
  const unpacked = await cachedFolder(
    { name: "libhadoop-unpacked", inputs: [jar, platform] },
    async (cwd) => {
      expect((await run("jar", ["xf", jar, platform], { cwd })).code).toBe(0);
      await symlink("libzstd.so", join(cwd, platform, "libzstd.so.1"));
    },
  );
  java = await startJava({
    peer: "hadoop-codecs",
    main: "CodecReader",
    sources: ["SinkFileReader.java", "CodecReader.java"],
    env: { LD_LIBRARY_PATH: join(unpacked, platform) },
  });
}, 600_000);
afterAll(() => java?.stop());

async function written(fileType, codec) {
  const dir = tempDir();
  const sink = await startSink(
    { "hdfs.path": `file://${dir}`, "hdfs.fileType": fileType, "hdfs.codeC": codec },
    { inMemory: true },
  );
  for (const bodies of BATCHES) {
    await sink.channel.put(EventBatch.from(bodies.map((body) => ({ body, headers: { timestamp: "7" } }))));
    await sink.deliver(bodies.length);
  }
  await sink.close();
  return `file://${dir}/${await readdir(dir)}`;
}

async function expectRead(kind, uri, expected) {
  const [description, ...records] = (await java.ask(kind, [uri])).map(String);
  expect([records.length, records.findIndex((record, at) => record !== expected[at])], kind).toEqual([
    expected.length,
    -1,
  ]);
  return description;
}

test.each(Object.keys(CLASSES))(
  "Hadoop reads a CompressedStream in %s, as a stream and as a job does",
  async (codec) => {
    const uri = await written("CompressedStream", codec);
    for (const kind of ["text", "lines"])
      await expectRead(
        kind,
        uri,
        BATCHES.flat().map((line) => `${line}\n`),
      );
  },
);

test.each(Object.values(CLASSES))("Hadoop reads a SequenceFile in %s", async (name) => {
  const records = BATCHES.flat().map((line) => `7 ${line}`);
  expect(await expectRead("sequence", await written("SequenceFile", name), records)).toContain(
    `BLOCK org.apache.hadoop.io.compress.${name}`,
  );
});
