import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { howdah, startHowdah } from "../../../harness/process.ts";
import { repairChannel, startAgent } from "../../../src/agent/index.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { tempDir } from "../../support/temp.ts";
import {
  avroSink,
  avroSource,
  configFile,
  eventually,
  flow,
  numbered,
  receiver,
  runFlow,
  send,
} from "../support.ts";

const good = flow({ source: avroSource, sink: avroSink(await freePort()) });

test("check prints each problem with its line, and fails only for errors", async () => {
  const warned = configFile(`${good.replace("memory", "file")}\na.sinks.k.batchSize = 1`);
  expect(await howdah(["check", "-f", warned])).toMatchObject({
    code: 0,
    stdout: `${warned}:13: warning: a.sinks.k.batchSize is ignored. Did you mean batch-size?\na: no errors, 1 warning.\n`,
  });
  const broken = configFile(`${good}\nb.channels = c\nb.sinks = k\nb.channels.c.type = jdbc`);
  expect(await howdah(["check", "-f", broken])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/:15: error: b.channels.c.type.*\na, b: 3 errors/),
  });
});

test("a flume-ng command line runs as it is, with flume-env.sh and monitoring", async () => {
  const [conf, port] = [tempDir(), await freePort()];
  const options = `-Xmx1g -Dflume.monitoring.type=http -Dflume.monitoring.host=127.0.0.1 -Dflume.monitoring.port=${port}`;
  writeFileSync(join(conf, "flume-env.sh"), `echo hello\nexport SIZE=7\nJAVA_OPTS="${options}"`);
  const file = configFile(`${good}\na.channels.c.capacity = \${env:SIZE}\${sys:zeros}`);
  const flags = [
    "--conf",
    conf,
    "--conf-file",
    file,
    "--name",
    "a",
    "-Dflume.root.logger=INFO,console",
    "-Dzeros=00",
    "-Xmx2g",
  ];
  await using agent = startHowdah(["agent", ...flags, "--log-format", "json"]);
  await agent.printed(/Started/);
  const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).json();
  expect(metrics["CHANNEL.c"]).toMatchObject({ ChannelCapacity: "700", ChannelFillPercentage: "0.0" });
  const { stderr } = await agent.stop();
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toContainEqual({
    time: expect.any(String),
    level: "info",
    component: "agent a",
    message: "Ignoring -X: there is no JVM to set up.",
  });
});

test.each([
  [["-z", "zk:2181"], /does not support --zkConnString/],
  [["-Dflume.monitoring.type=ganglia"], /does not support flume.monitoring.type=ganglia/],
])("%j is refused by name", async (flags, message) => {
  expect(await howdah(["agent", "-n", "a", "-f", configFile(good), ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test.each([
  ["GMT+08:00", "+0800"],
  ["GMT-3", "-0300"],
  ["Asia/Kolkata", "+0530"],
])("-Duser.timezone=%s sets the zone of paths", async (zone, offset) => {
  const dir = tempDir();
  const sink = { type: "hdfs", "hdfs.path": `file://${dir}/%z`, "hdfs.useLocalTimeStamp": true };
  const file = configFile(flow({ source: { type: "seq", totalEvents: 1 }, sink }));
  await howdah(["agent", "-n", "a", "-f", file, "--drain", `-Duser.timezone=${zone}`]);
  expect(readdirSync(dir)).toEqual([offset]);
});

test("-D flags give the keystore and the Hadoop user, and an unknown zone is refused", async () => {
  const file = configFile(flow({ source: { ...avroSource, ssl: true }, sink: avroSink(await freePort()) }));
  expect((await howdah(["check", "-f", file, "-Djavax.net.ssl.keyStore=/a.jks"])).code).toBe(0);
  expect((await howdah(["check", "-f", file, "-Duser.timezone=Mars"])).stderr).toMatch(/timezone is "Mars"/);
  await using cluster = await startCluster();
  const sink = { type: "hdfs", "hdfs.path": `${cluster.uri}/open/logs` };
  await using fs = await connect(cluster.uri);
  await fs.mkdir("/open");
  await fs.chmod("/open", 0o777);
  const writing = configFile(flow({ source: { type: "seq", totalEvents: 1 }, sink }));
  await howdah(["agent", "-n", "a", "-f", writing, "--drain", "-DHADOOP_USER_NAME=ingest"]);
  expect((await fs.stat("/open/logs")).owner).toBe("ingest");
});

test("a config is fetched over HTTP, and its copy serves while the server is down", async () => {
  const server = createServer(({ headers }, response) => {
    response.writeHead(headers.authorization === `Basic ${btoa("me:secret")}` ? 200 : 401).end(good);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const file = `http://127.0.0.1:${server.address().port}/flume.conf`;
  const start = (http) => startAgent({ name: "a", file, http, log: () => {} });
  await expect(start({})).rejects.toThrow(/answered 401/);
  const http = { user: "me", password: "secret", backupDirectory: tempDir() };
  await (await start(http)).stop();
  server.close().closeAllConnections();
  await using agent = await start(http);
  expect([...agent.addresses.keys()]).toEqual(["r"]);
});

test("monitoring counts events in both formats, and health follows the sink", async () => {
  let isDown = false;
  const sent = await receiver({ before: () => (isDown ? Promise.reject(new Error("full")) : undefined) });
  const { agent } = await runFlow(
    { source: avroSource, sink: avroSink(sent.port) },
    { monitoring: { port: 0 } },
  );
  const get = (path) => fetch(`http://127.0.0.1:${agent.monitoringAddress.port}${path}`);
  await send(agent, numbered(30));
  await eventually(async () =>
    expect(await (await get("/metrics")).json()).toMatchObject({
      "SOURCE.r": { Type: "SOURCE", EventAcceptedCount: "30" },
      "CHANNEL.c": { EventPutSuccessCount: "30", EventTakeSuccessCount: "30", ChannelSize: "0" },
      "SINK.k": { EventDrainSuccessCount: "30", BatchUnderflowCount: "1", EventWriteFail: "0" },
    }),
  );
  expect(await (await get("/prometheus")).text()).toContain(
    '# TYPE howdah_sink_event_drain_success_total counter\nhowdah_sink_event_drain_success_total{agent="a",name="k",type="avro"} 30\n',
  );
  expect([(await get("/health")).status, (await get("/nothing")).status]).toEqual([200, 404]);
  isDown = true;
  await send(agent, ["x"]);
  await eventually(async () => expect((await get("/health")).status).toBe(503));
  expect(Object.keys((await (await get("/health")).json()).failing)).toEqual(["sink k"]);
  isDown = false;
  await eventually(async () => expect((await get("/health")).status).toBe(200));
});

test("the example's own source, interceptor and sink run", async () => {
  const file = join(import.meta.dirname, "../../../examples/modules/flume.conf");
  const { code, stdout } = await howdah(["agent", "-n", "a", "-f", file, "--drain"]);
  expect([code, stdout]).toEqual([0, [1, 2, 3].map((id) => `order {"id":${id},"card":"***"}\n`).join("")]);
});

test("a module that fails is tried again, and one that cannot load is named", async () => {
  const dir = tempDir();
  const module = (name, code) => {
    writeFileSync(join(dir, name), code);
    return { type: join(dir, name), out: join(dir, "out") };
  };
  const sink = module(
    "sink.mjs",
    `import fs from "node:fs"; let calls = 0;
     export default ({ settings }) => ({ deliver(events) { if (calls++ === 0) throw new Error("not yet"); fs.appendFileSync(settings.out, events[0].body); } });`,
  );
  const source = module(
    "source.mjs",
    `let calls = 0; export default async function* () { if (calls++ === 0) throw new Error("later"); yield [{ body: "x" }]; }`,
  );
  const { agent, troubles } = await runFlow({ source, sink }, { drain: true });
  onTestFinished(() =>
    expect(troubles()).toEqual([expect.stringContaining("later"), expect.stringContaining("not yet")]),
  );
  await agent.stopped;
  expect(readFileSync(sink.out, "utf8")).toBe("x");
  await expect(runFlow({ source, sink: module("bad.mjs", "export const a = 1;") })).rejects.toThrow(
    /sink k: Cannot use the module .*bad.mjs: its default export/,
  );
});

test("channel inspect finds damage, and repair lets the agent go on", async () => {
  const dataDirs = tempDir();
  const channel = { type: "file", dataDirs, checkpointDir: dataDirs };
  const first = await runFlow({ source: avroSource, channel, sink: avroSink(await freePort()) });
  for (const body of ["first", "second", "third"]) await send(first.agent, [body]);
  expect((await howdah(["channel", "inspect", dataDirs])).stdout).toMatch(/^Events to deliver: 3\n/);
  await expect(repairChannel(dataDirs)).rejects.toThrow(/in use by a running howdah/);
  await first.agent.stop();
  const path = join(dataDirs, "0000000000000000.log");
  writeFileSync(path, readFileSync(path, "latin1").replace("second", "SECOND"), "latin1");
  const sent = await receiver();
  const parts = { source: avroSource, channel, sink: avroSink(sent.port) };
  await expect(runFlow(parts)).rejects.toThrow(`howdah channel repair ${dataDirs}`);
  expect(await howdah(["channel", "inspect", dataDirs])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /Events to deliver: 2\n.*Damaged: \S+0.log at offset \d+\nEvents lost with the damage: 1/s,
    ),
  });
  expect((await howdah(["channel", "repair", dataDirs])).code).toBe(0);
  await (await runFlow(parts, { drain: true })).agent.stopped;
  expect(sent.bodies()).toEqual(["first", "third"]);
});
