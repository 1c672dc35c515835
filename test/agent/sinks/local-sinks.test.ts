import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import avsc from "avsc";
import { expect, test } from "vitest";
import { recordsIn } from "../../support/aside.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSource, eventually, numbered, runFlow, send } from "../support.ts";

/** An agent with a sink that is given a new folder. */
async function sinkIn(keysOf) {
  const dir = tempDir();
  const run = await runFlow(
    { source: avroSource, sink: keysOf(dir) },
    { monitoring: { host: "127.0.0.1", port: 0 } },
  );
  const paths = () =>
    readdirSync(dir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .sort();
  const nameOf = (path) => relative(dir, path).replace(/\d{13}/, "N");
  return {
    ...run,
    dir,
    paths,
    files: () => paths().map((path) => [nameOf(path), readFileSync(path, "utf8")]),
  };
}

const hdfs = (path, keys = {}) => ({
  type: "hdfs",
  "hdfs.path": path,
  "hdfs.fileType": "DataStream",
  ...keys,
});

test("file_roll makes its folder, and starts a new file after each interval that had events", async () => {
  const { agent, files } = await sinkIn((dir) => ({
    type: "file_roll",
    "sink.directory": `${dir}/new`,
    "sink.rollInterval": 1,
  }));
  await send(agent, ["a", "b"]);
  const counters = async () =>
    (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}/metrics`)).json();
  const counts = { ConnectionCreatedCount: "1", ConnectionClosedCount: "1", ConnectionFailedCount: "0" };
  await eventually(async () => expect((await counters())["SINK.k"]).toMatchObject(counts));
  await send(agent, ["c"]);
  await agent.stop();
  expect(files()).toEqual([
    ["new/N-1", "a\nb\n"],
    ["new/N-2", "c\n"],
  ]);
});

test.each([
  [{}, ".N-1.log.tmp"],
  [{ "sink.hideOpenFiles": false }, "N-1.log"],
  [{ "sink.rollInterval": 0 }, "N-1.log"],
  [{ "sink.rollInterval": 0, "sink.hideOpenFiles": true }, ".N-1.log.tmp"],
])("with %o the open file of file_roll is %s", async (keys, inUseName) => {
  const { agent, files } = await sinkIn((dir) => ({
    type: "file_roll",
    "sink.directory": dir,
    "sink.pathManager.extension": "log",
    ...keys,
  }));
  await send(agent, ["a"]);
  await eventually(() => expect(files()).toEqual([[inUseName, "a\n"]]));
  await agent.stop();
  expect(files()).toEqual([["N-1.log", "a\n"]]);
});

test("logger shows headers and the start of each body as Flume does", async () => {
  const { agent, log } = await sinkIn(() => ({ type: "logger" }));
  await send(agent, [{ headers: { b: "2", a: "1" }, body: "Hello world!\r" }, "", "0123456789abcdefgh"]);
  await agent.stop();
  expect(log.flatMap((line) => /Event: .*/.exec(line) ?? [])).toEqual([
    "Event: { headers:{a=1, b=2} body: 48 65 6C 6C 6F 20 77 6F 72 6C 64 21 0D          Hello world!. }",
    "Event: { headers:{} body: }",
    "Event: { headers:{} body: 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66 0123456789abcdef }",
  ]);
});

test("null empties its channel, and logs the count", async () => {
  const { agent, log } = await sinkIn(() => ({ type: "NULL", batchSize: 4, logEveryNEvents: 10 }));
  await send(agent, numbered(21));
  expect(await agent.stop()).toEqual({ isComplete: true });
  expect(log.flatMap((line) => /Discarded (\d+)/.exec(line)?.[1] ?? [])).toEqual(["12", "20"]);
});

test("a header cannot lead out of a relative folder", async () => {
  const { agent, files } = await sinkIn((dir) => hdfs(`${relative(".", dir)}/in/%{app}`));
  await send(
    agent,
    ["/abs", "../out"].map((app) => ({ headers: { app }, body: app })),
  );
  await eventually(async () => {
    const metrics = await (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}/metrics`)).json();
    expect(metrics["SINK.k"]).toMatchObject({ EventDrainSuccessCount: "2", EventSetAsideCount: "1" });
  });
  await agent.stop();
  expect(files()).toEqual([
    ["in/_set-aside/FlumeData.N.aside", expect.stringContaining('"body":"../out"')],
    ["in/abs/FlumeData.N", "/abs\n"],
  ]);
});

test("an event whose header names a file as its folder is set aside, and the rest are stored once", async () => {
  const { agent, dir, files } = await sinkIn((dir) => hdfs(`file://${dir}/%{app}`));
  writeFileSync(`${dir}/taken`, "");
  await send(
    agent,
    ["free", "taken"].map((app) => ({ headers: { app }, body: app })),
  );
  expect(await agent.stop()).toEqual({ isComplete: true });
  expect(files()).toEqual([
    ["_set-aside/FlumeData.N.aside", expect.stringContaining('"body":"taken"')],
    ["free/FlumeData.N", "free\n"],
    ["taken", ""],
  ]);
});

test("each Avro schema gets its own file, and a body with no schema that fits is set aside", async () => {
  const serializer = "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder";
  const { agent, dir, paths, troubles } = await sinkIn((dir) => hdfs(`file://${dir}`, { serializer }));
  const event = (schema, body) => ({ headers: { "flume.avro.schema.literal": schema }, body });
  await send(agent, [
    event('"string"', "\x02a"),
    event('"int"', "\x0e"),
    event(' "string" ', "\x02b"),
    event('"string"', "\x08short"),
    event("{", "bad schema"),
    { headers: { "flume.avro.schema.url": `file://${dir}/absent` }, body: "absent schema" },
    "no schema",
  ]);
  expect(await agent.stop()).toEqual({ isComplete: true });
  const stored = paths().filter((path) => !path.includes("_set-aside"));
  const records = await Promise.all(stored.map((path) => avsc.createFileDecoder(path).toArray()));
  expect(records).toEqual([["a", "b"], [7]]);
  expect(recordsIn(dir).map(({ event, reason }) => [`${event.body}`, reason.code])).toEqual([
    ["\x08short", "ERR_SCHEMA_MISMATCH"],
    ["bad schema", "ERR_SCHEMA_INVALID"],
    ["absent schema", "ERR_SCHEMA_ADDRESS"],
    ["no schema", "ERR_NO_SCHEMA"],
  ]);
  expect(troubles()).toHaveLength(4);
});

test("a header of dots in filePrefix stays the start of a name", async () => {
  const { agent, files } = await sinkIn((dir) =>
    hdfs(`file://${dir}/a/b/c`, { "hdfs.filePrefix": "%{app}" }),
  );
  await send(
    agent,
    [".", "..", "d/.."].map((app) => ({ headers: { app }, body: app })),
  );
  await agent.stop();
  expect(files()).toEqual([
    ["a/b/c/...N", "..\n"],
    ["a/b/c/..N", ".\n"],
    ["a/b/c/d/...N", "d/..\n"],
  ]);
});

test("a negative roll rule is off, as in Flume", async () => {
  const rules = {
    "hdfs.rollCount": -1,
    "hdfs.rollSize": -1,
    "hdfs.rollInterval": -1,
    "hdfs.idleTimeout": -1,
  };
  const { agent, files } = await sinkIn((dir) => hdfs(`file://${dir}`, { ...rules, "hdfs.callTimeout": -1 }));
  await send(agent, numbered(20));
  await agent.stop();
  expect(files()).toEqual([["FlumeData.N", `${numbered(20).join("\n")}\n`]]);
});
