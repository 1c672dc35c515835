import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { howdah, startHowdah } from "../../../harness/process.ts";
import { tcpProxy, tcpServer } from "../../../harness/servers.ts";
import { gate } from "../../support/gate.ts";
import { tempDir } from "../../support/temp.ts";
import {
  avroSink,
  avroSource,
  configFile,
  eventually,
  flow,
  keysOf,
  receiver,
  runConfig,
  runFlow,
  send,
} from "../support.ts";

test("a reload restarts only what changed, and a memory channel keeps its events", async () => {
  const sent = await receiver();
  const { agent, file } = await runFlow({ source: avroSource, sink: avroSink(await freePort()) });
  const client = connect(agent.addresses.get("r"));
  await once(client, "connect");
  await send(agent, ["held"]);
  writeFileSync(file, flow({ source: avroSource, channel: { capacity: 500 }, sink: avroSink(sent.port) }));
  await agent.reload();
  await eventually(() => expect(sent.bodies()).toEqual(["held"]));
  expect([client.remotePort, client.readyState]).toEqual([agent.addresses.get("r").port, "open"]);
  client.destroy();
});

test("a memory channel that goes away is emptied first", async () => {
  const reloading = gate();
  const sent = await receiver({ before: () => reloading.opened });
  const parts = { source: avroSource, sink: { ...avroSink(sent.port), "batch-size": 1 } };
  const { agent, file } = await runFlow(parts);
  const client = connect(agent.addresses.get("r")).on("error", () => {});
  await once(client, "connect");
  await send(agent, ["1", "2", "3"]);
  const dataDirs = tempDir();
  writeFileSync(file, flow({ ...parts, channel: { type: "file", dataDirs, checkpointDir: dataDirs } }));
  // The old source closes just before the reload turns to the channel, which is still full then.
  client.resume().on("close", reloading.open);
  await agent.reload();
  await send(agent, ["4"]);
  await eventually(() => expect(sent.bodies()).toEqual(["1", "2", "3", "4"]));
  expect(await agent.stop()).toEqual({ isComplete: true });
});

test.each([
  ["a wrong key", async () => ({ port: "eighty" }), /flume.conf:\d+: a.sources.r.port is "eighty"/],
  ["a port in use", async () => ({ port: await tcpServer(() => {}) }), /port is in use/],
])("a config with %s leaves the old flow running", async (_, change, message) => {
  const [sent, unused] = [await receiver(), await receiver()];
  const { agent, file, troubles } = await runFlow({ source: avroSource, sink: avroSink(sent.port) });
  writeFileSync(file, flow({ source: { ...avroSource, ...(await change()) }, sink: avroSink(unused.port) }));
  await expect(agent.reload()).rejects.toThrow(message);
  await send(agent, ["after"]);
  expect(await agent.stop()).toEqual({ isComplete: true });
  expect([sent.bodies(), unused.bodies()]).toEqual([["after"], []]);
  expect(troubles()).toEqual([expect.stringMatching(/the old flow goes on/)]);
});

test("a changed file is noticed", async () => {
  const sent = await receiver();
  const { agent, file } = await runFlow(
    { source: avroSource, sink: avroSink(await freePort()) },
    { reloadIntervalMs: 10 },
  );
  await send(agent, ["held"]);
  writeFileSync(file, flow({ source: avroSource, sink: avroSink(sent.port) }));
  await eventually(() => expect(sent.bodies()).toEqual(["held"]));
});

test("SIGHUP reloads", async () => {
  const file = configFile(flow({ source: avroSource, sink: avroSink(await freePort()) }));
  await using agent = startHowdah(["agent", "-n", "a", "-f", file, "--no-reload-conf"]);
  await agent.printed(/Started/);
  writeFileSync(file, flow({ source: avroSource, sink: avroSink(2) }));
  agent.child.kill("SIGHUP");
  await agent.printed(/Sending to 127.0.0.1:2\b.*Reloaded/s);
  expect((await agent.stop()).code).toBe(0);
});

test("a stop waits for a receiver that comes back", async () => {
  const sent = await receiver();
  const proxy = await tcpProxy(await freePort());
  const { agent, log, troubles } = await runFlow({ source: avroSource, sink: avroSink(proxy.port) });
  await send(agent, ["held"]);
  await eventually(() => expect(troubles()).toHaveLength(1));
  const stopped = agent.stop();
  await eventually(() => expect(log.at(-1)).toMatch(/Waiting for its sinks to take the 1 events/));
  proxy.targetPort = sent.port;
  expect([await stopped, sent.bodies()]).toEqual([{ isComplete: true }, ["held"]]);
});

function moduleFile(code) {
  const file = join(tempDir(), "module.mjs");
  writeFileSync(file, code);
  return file;
}

test("a stop that waits in vain for one channel still renames the files of another", async () => {
  const dir = tempDir();
  const source = { type: "exec", command: "seq 3", batchSize: 1, channels: "c d" };
  const { agent } = await runConfig(
    `${flow({ source, sink: { type: "hdfs", "hdfs.path": `file://${dir}` } })}\na.channels = c d` +
      keysOf("channels.d", { type: "memory", capacity: 1, transactionCapacity: 1 }),
    { stopTimeoutMs: 50 },
  );
  await eventually(() => expect(readdirSync(dir)).toHaveLength(1));
  expect(await agent.stop()).toEqual({ isComplete: false });
  expect(readdirSync(dir)).toEqual([expect.stringMatching(/^FlumeData\.\d+$/)]);
});

test("events that one source accepts before another fails to open are delivered", async () => {
  const [sent, port] = [await receiver(), await freePort()];
  const late = moduleFile(
    `export default async () => { await fetch("http://127.0.0.1:${port}", { method: "POST", body: '[{"body":"early"}]' }); throw new Error("no"); };`,
  );
  const config =
    `${flow({ source: { ...avroSource, type: "http", port }, sink: avroSink(sent.port) })}\na.sources = r s` +
    keysOf("sources.s", { type: "seq", channels: "c", interceptors: "i", "interceptors.i.type": late });
  await expect(runConfig(config)).rejects.toThrow(/source s: Cannot use the module/);
  expect(sent.bodies()).toEqual(["early"]);
});

test("the command ends although a module holds a timer", async () => {
  const type = moduleFile("export default () => { setInterval(() => {}, 1000); return { deliver() {} }; };");
  const file = configFile(flow({ source: { type: "seq", totalEvents: 1 }, sink: { type } }));
  expect((await howdah(["agent", "-n", "a", "-f", file, "--drain"])).code).toBe(0);
});
