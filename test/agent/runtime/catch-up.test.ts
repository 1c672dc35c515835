import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import memoryChannel from "../../../src/agent/channels/memory.ts";
import { createEventServer, EventBatch } from "../../../src/flume/index.ts";
import { tempDir } from "../../support/temp.ts";
import { startSink } from "../sinks/support.ts";
import { avroSink, avroSource, eventually, flow, numbered, receiver, runFlow } from "../support.ts";

const LINES = numbered(10_000).map((line) => line.padEnd(40, "."));
const roomy = { capacity: 100_000, transactionCapacity: 10_000 };

const monitored = { monitoring: { port: 0 } };
const metricsOf = async ({ monitoringAddress }) =>
  (await fetch(`http://127.0.0.1:${monitoringAddress.port}/metrics`)).json();

/** Sends a backlog with the default batch sizes. */
async function sendBacklog(port) {
  const dir = tempDir();
  writeFileSync(join(dir, "app.log"), `${LINES.join("\n")}\n`);
  const positionFile = join(dir, "positions.json");
  const source = { type: "taildir", filegroups: "g", "filegroups.g": join(dir, "app.log"), positionFile };
  return (await runFlow({ source, channel: roomy, sink: avroSink(port) }, monitored)).agent;
}

/** Gives the counters of both agents, once the second has delivered it all. */
async function collect(channel, sink) {
  const { agent } = await runFlow({ source: avroSource, channel, sink }, monitored);
  const sender = await sendBacklog(agent.addresses.get("r").port);
  await eventually(async () =>
    expect((await metricsOf(agent))["SINK.k"].EventDrainSuccessCount).toBe(`${LINES.length}`),
  );
  const metrics = { sent: await metricsOf(sender), received: await metricsOf(agent) };
  await agent.stop();
  return metrics;
}

test("a backlog is read and sent to another agent in larger batches, and keeps its order", async () => {
  const dir = tempDir();
  const { sent, received } = await collect(roomy, {
    type: "file_roll",
    "sink.directory": dir,
    "sink.rollInterval": 0,
  });
  expect(readFileSync(join(dir, readdirSync(dir)[0]), "utf8")).toBe(`${LINES.join("\n")}\n`);
  const batches = [sent["SOURCE.r"].AppendBatchAcceptedCount, received["SOURCE.r"].AppendBatchAcceptedCount];
  expect(Math.max(...batches)).toBeLessThan(LINES.length / 400);
});

test("a backlog that is spread over many buckets is taken in larger batches still", async () => {
  const sink = await startSink({ "hdfs.path": `file://${tempDir()}/%{app}` }, { inMemory: true });
  const sizeAfter = async (buckets) => {
    const events = numbered(buckets).map((body, app) => ({ headers: { app: `${app}` }, body }));
    await sink.channel.put(EventBatch.from(events));
    await sink.deliver(buckets);
    return sink.catchUpSize();
  };
  expect([await sizeAfter(60), await sizeAfter(1)]).toEqual([3000, 2000]);

  const channel = memoryChannel.open(roomy, { name: "c" });
  await channel.put(EventBatch.from(LINES.map((line) => ({ body: line.padEnd(200) }))));
  const take = await channel.take(100, { timeoutMs: 1000, catchUpSize: 3000 });
  expect(take.batch.length).toBe(3000);
});

test.each([
  { puts: [1200, 700, 1200], catchUpSize: 2000, taken: 1200 },
  { puts: [700, 700, 700], catchUpSize: 2000, taken: 1400 },
  { puts: [1200, 1200, 1200], catchUpSize: 3000, taken: 2400 },
])("a take of a backlog cuts no later put, and joins large ones only for many buckets: %j", async (row) => {
  const channel = memoryChannel.open(roomy, { name: "c" });
  for (const count of row.puts) await channel.put(EventBatch.from(numbered(count).map((body) => ({ body }))));
  const take = await channel.take(100, { timeoutMs: 1000, catchUpSize: row.catchUpSize });
  expect(take.batch.length).toBe(row.taken);
});

test("an agent with a small channel is sent batches of the configured size", async () => {
  const { received } = await collect({}, { type: "null" });
  expect(Number(received["SOURCE.r"].AppendBatchAcceptedCount)).toBeGreaterThanOrEqual(LINES.length / 100);
});

test("a receiver that is no agent is sent batches of the configured size", async () => {
  const sizes = [];
  const server = await createEventServer({ port: 0, onBatch: (batch) => void sizes.push(batch.length) });
  onTestFinished(() => server.close());
  await sendBacklog(server.address.port);
  await eventually(() => expect(sizes.reduce((sum, size) => sum + size, 0)).toBe(LINES.length));
  expect(Math.max(...sizes)).toBe(100);
});

test("a source that runs on through a reload keeps to its channel's new transactionCapacity", async () => {
  const [dir, { port, events }] = [tempDir(), await receiver()];
  const [log, positionFile] = [join(dir, "app.log"), join(dir, "positions.json")];
  writeFileSync(log, "");
  const source = { type: "taildir", filegroups: "g", "filegroups.g": log, positionFile };
  const sink = avroSink(port);
  const { agent, file, troubles } = await runFlow({ source, channel: roomy, sink });
  writeFileSync(file, flow({ source, channel: { ...roomy, transactionCapacity: 100 }, sink }));
  await agent.reload();
  appendFileSync(log, `${LINES.join("\n")}\n`);
  await eventually(() => expect(events.length).toBe(LINES.length));
  expect(troubles()).toEqual([]);
});
