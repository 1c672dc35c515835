import { appendFileSync, existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startKafka } from "../../../harness/peers/kafka.ts";
import { freePort } from "../../../harness/ports.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { createRpcClient } from "../../../src/flume/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import {
  avroSink,
  avroSource,
  flow,
  keysOf,
  receiver,
  runConfig,
  runFlow,
  send,
  spoolFile,
} from "../../agent/support.ts";
import { eventually, kafkaSink, kafkaSource } from "../../interop/kafka-flows.ts";
import { fakeS3 } from "../../support/fake-s3.ts";
import { tempDir } from "../../support/temp.ts";

const hour = (count: number) => Date.UTC(2026, 0, 1) + count * 3_600_000;
const at = (...hours: number[]) =>
  hours.map((count) => ({ headers: { timestamp: `${hour(count)}` }, body: "x" }));
const fileChannel = () => ({ type: "file", dataDirs: tempDir(), checkpointDir: tempDir() });
const sinkTo = (root: string, more = {}) => ({
  type: "hdfs",
  "hdfs.path": `${root}/%Y%m%d/%H`,
  "hdfs.timeZone": "UTC",
  "hdfs.fileType": "DataStream",
  "hdfs.rollCount": 0,
  "hdfs.rollSize": 0,
  "hdfs.rollInterval": 0,
  "hdfs.recoveryDir": tempDir(),
  "hdfs.successFile": "_SUCCESS",
  "hdfs.successDelay": 0,
  "hdfs.successIdleTimeout": 1,
  ...more,
});

/** Notes how many lines each hour had when its marker was first seen. */
function watchedLake() {
  const dir = tempDir();
  const day = join(dir, "20260101");
  const linesAtMarker: Record<string, number> = {};
  const timer = setInterval(() => {
    for (const name of existsSync(day) ? readdirSync(day) : []) {
      if (name in linesAtMarker || !existsSync(join(day, name, "_SUCCESS"))) continue;
      const files = readdirSync(join(day, name)).filter((file) => !file.startsWith("_"));
      linesAtMarker[name] =
        files
          .map((file) => readFileSync(join(day, name, file)))
          .join("")
          .split("\n").length - 1;
    }
  }, 10);
  onTestFinished(() => clearInterval(timer));
  return { dir, root: `file://${dir}`, linesAtMarker };
}

test.each([
  ["hdfs", "DataStream"],
  ["hdfs", "Parquet"],
  ["webhdfs", "DataStream"],
  ["s3a", "DataStream"],
  ["s3a", "Parquet"],
])("a quiet flow to %s as %s gets its marker, and a late event another", async (scheme, fileType) => {
  const s3 = await fakeS3();
  await using cluster = await startCluster({ port: 0, httpPort: 0 });
  await using fs = await connect(cluster.uri);
  const root = { s3a: "s3a://lake", hdfs: cluster.uri, webhdfs: cluster.webhdfsUri }[scheme];
  const sink = sinkTo(root, { "hdfs.fileType": fileType, ...(scheme === "s3a" && s3.keys) });
  const names = async () =>
    scheme === "s3a" ? [...s3.objects.keys()].map((key) => key.slice(12)).sort() : fs.readdir("/20260101/00");
  const { agent } = await runFlow(
    { source: avroSource, channel: fileChannel(), sink },
    { monitoring: { port: 0 } },
  );
  const metrics = async () =>
    (await (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}/metrics`)).json())["SINK.k"];
  const file = expect.stringMatching(/^FlumeData\./);
  await send(agent, at(0, 0.5));
  await eventually(async () =>
    expect(await metrics()).toMatchObject({ MarkerWrittenCount: "1", MarkersPending: "0" }),
  );
  expect(await names()).toEqual([file, "_SUCCESS"]);
  await send(agent, at(0.7));
  await eventually(async () =>
    expect(await metrics()).toMatchObject({ MarkerWrittenCount: "2", EventLateCount: "1" }),
  );
  expect(await names()).toEqual([file, file, "_SUCCESS"]);
});

test.each(["file", "memory"])(
  "a sender that is behind holds markers back, through a restart of a %s channel",
  async (type) => {
    const { root, linesAtMarker } = watchedLake();
    const parts = {
      source: { ...avroSource, port: await freePort() },
      channel: type === "file" ? fileChannel() : {},
      sink: sinkTo(root, { "hdfs.successIdleTimeout": 600 }),
    };
    const client = () => createRpcClient({ hosts: [`127.0.0.1:${parts.source.port}`] });
    const first = await runFlow(parts);
    await using fast = client();
    await fast.appendBatch(at(0, 1, 2, 3));
    await send(first.agent, at(0, 1.5));
    await first.agent.stop();

    // Hour 0 shows that the agent has begun to write markers, and so that hour 1 is held.
    const second = await runFlow(parts);
    await send(second.agent, at(4));
    await eventually(() => expect(linesAtMarker).toHaveProperty("00"));
    await second.agent.stop();
    expect(linesAtMarker).toEqual({ "00": 2 });
  },
);

const LINES = 400;
/** Each covers the same three hours, so reading the first to its end passes hours that the second has more of. */
const logText = Array.from({ length: 3 * LINES }, (_, line) => `${hour(Math.floor(line / LINES))}\n`).join(
  "",
);
const timeOfLine = {
  interceptors: "i",
  "interceptors.i.type": "regex_extractor",
  "interceptors.i.regex": "(.+)",
  "interceptors.i.serializers": "t",
  "interceptors.i.serializers.t.name": "timestamp",
};
const COMPLETE = { "00": 2 * LINES, "01": 2 * LINES, "02": 2 * LINES };

async function expectComplete(linesAtMarker: object) {
  await eventually(() => expect(Object.keys(linesAtMarker)).toHaveLength(3));
  expect(linesAtMarker).toEqual(COMPLETE);
}

function fileSource(type: string) {
  const dir = tempDir();
  for (const name of ["a", "b"]) spoolFile(dir, name, logText);
  const tail = {
    filegroups: "g",
    "filegroups.g": `${dir}/[ab]`,
    positionFile: join(tempDir(), "at"),
    maxBackoffSleep: 500,
  };
  return { type, batchSize: 10, ...(type === "spooldir" ? { spoolDir: dir } : tail) };
}

/** A second, small channel with a slow receiver keeps the source behind for longer than the idle timeout. */
async function runSlowly({ source, sink }) {
  const { port } = await receiver({ before: () => setTimeout(15) });
  const config = flow({ source: { ...source, channels: "c small" }, sink })
    .replace("a.channels = c", "a.channels = c small")
    .replace("a.sinks = k", "a.sinks = k slow");
  return runConfig(
    config +
      keysOf("channels.small", { type: "memory", capacity: 10, transactionCapacity: 10 }) +
      keysOf("sinks.slow", { ...avroSink(port), channel: "small", "batch-size": 10 }),
  );
}

test.each(["spooldir", "taildir"])("a %s source that is behind holds markers back", async (type) => {
  const { root, linesAtMarker } = watchedLake();
  await runSlowly({ source: { ...fileSource(type), ...timeOfLine }, sink: sinkTo(root) });
  await expectComplete(linesAtMarker);
});

test("a rotated log's last event holds markers back while it waits for more lines", async () => {
  const { dir, root, linesAtMarker } = watchedLake();
  const logs = tempDir();
  const append = (name: string, ...hours: number[]) =>
    appendFileSync(join(logs, name), hours.map((each) => `${hour(each)}\n`).join(""));
  const untilStored = (name: string) => eventually(() => readdirSync(join(dir, "20260101", name)));
  const source = { ...fileSource("taildir"), ...timeOfLine, "filegroups.g": `${logs}/.*` };
  append("other", 0, 5);
  append("app", 1, 1);
  await runFlow({
    source: { ...source, multiline: "java", "multiline.timeout": 1e6 },
    sink: sinkTo(root, { "hdfs.successIdleTimeout": 600 }),
  });
  await untilStored("01");
  renameSync(join(logs, "app"), join(logs, "app.1"));
  append("app", 4, 4);
  await untilStored("04");
  append("other", 5);
  await eventually(() => expect(linesAtMarker).toHaveProperty("00"));
  expect(readdirSync(join(dir, "20260101/01"))).toEqual([expect.stringMatching(/\.tmp$/)]);
});

test("a backlog in an edge agent holds markers back across a relay, though only the collector reads times", async () => {
  const { root, linesAtMarker } = watchedLake();
  const portOf = ({ agent }) => agent.addresses.get("r").port;
  const collector = await runSlowly({ source: { ...avroSource, ...timeOfLine }, sink: sinkTo(root) });
  const relay = await runFlow({
    source: avroSource,
    sink: { ...avroSink(portOf(collector)), "batch-size": 10 },
  });
  await runFlow({ source: fileSource("spooldir"), channel: fileChannel(), sink: avroSink(portOf(relay)) });
  await expectComplete(linesAtMarker);
});

test("a batch that a second sink holds keeps back the markers of the first", async () => {
  const { root, linesAtMarker } = watchedLake();
  const s3 = await fakeS3();
  const held = { isAsked: false, letGo: () => {} };
  const released = new Promise<undefined>((resolve) => {
    held.letGo = resolve;
  });
  s3.proxy.faultFor = () => {
    held.isAsked = true;
    return released;
  };
  const config = flow({ source: avroSource, channel: fileChannel(), sink: sinkTo(root) }).replace(
    "a.sinks = k",
    "a.sinks = k j",
  );
  const { agent } = await runConfig(
    config + keysOf("sinks.j", { ...sinkTo("s3a://lake", s3.keys), channel: "c" }),
  );
  while (!held.isAsked) await send(agent, at(0));
  await send(agent, at(0, 5));
  // Three idle timeouts, in which nothing may happen.
  await setTimeout(3000);
  expect(linesAtMarker).toEqual({});
  held.letGo();
  await eventually(() => expect(Object.keys(linesAtMarker)).toContain("00"));
});

test("with the sink's own clock, a sender that is behind holds nothing back, and no event is late", async () => {
  const dir = tempDir();
  const local = { "hdfs.path": `file://${dir}/%s`, "hdfs.useLocalTimeStamp": true };
  const sink = sinkTo("", { ...local, "hdfs.successIdleTimeout": 600 });
  const { agent, troubles } = await runFlow({ source: avroSource, channel: fileChannel(), sink });
  const folders = () => readdirSync(dir).map((name) => readdirSync(join(dir, name)));
  while (folders().length < 3) await send(agent, at(0));
  const complete = [expect.stringMatching(/^FlumeData\.\d+$/), "_SUCCESS"];
  await eventually(() => expect(folders()).toEqual(folders().map(() => complete)));
  expect(troubles()).toEqual([]);
});

test("a drain writes its markers before it ends", async () => {
  const { root, linesAtMarker } = watchedLake();
  const sink = sinkTo(root, { "hdfs.successIdleTimeout": 600 });
  const { agent } = await runFlow(
    { source: { ...fileSource("taildir"), ...timeOfLine }, sink },
    { drain: true },
  );
  await agent.stopped;
  await expectComplete(linesAtMarker);
});

test("a kafka source that is behind holds markers back", async () => {
  const kafka = await startKafka();
  onTestFinished(kafka.stop);
  const { root, linesAtMarker } = watchedLake();
  const writer = await runFlow(
    { source: fileSource("spooldir"), sink: kafkaSink(kafka.servers, "logs") },
    { drain: true },
  );
  await writer.agent.stopped;
  await runSlowly({
    source: { ...kafkaSource(kafka.servers, "logs"), batchSize: 10, ...timeOfLine },
    sink: sinkTo(root),
  });
  await expectComplete(linesAtMarker);
});
