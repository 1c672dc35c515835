import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createEventServer } from "../../../src/flume/index.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, avroSource, eventually, numbered, runFlow } from "../support.ts";

const LINES = numbered(40_000);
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

async function collect(channel) {
  const dir = tempDir();
  const sink = { type: "file_roll", "sink.directory": dir, "sink.rollInterval": 0 };
  const collector = await runFlow({ source: avroSource, channel, sink }, monitored);
  const sender = await sendBacklog(collector.agent.addresses.get("r").port);
  await eventually(async () =>
    expect(Number((await metricsOf(collector.agent))["SINK.k"].EventDrainSuccessCount)).toBe(LINES.length),
  );
  const [sent, received] = [await metricsOf(sender), await metricsOf(collector.agent)];
  await collector.agent.stop();
  expect(readFileSync(join(dir, readdirSync(dir)[0]), "utf8")).toBe(`${LINES.join("\n")}\n`);
  return {
    reads: Number(sent["SOURCE.r"].AppendBatchAcceptedCount),
    calls: Number(received["SOURCE.r"].AppendBatchAcceptedCount),
    writes: Number(received["SINK.k"].BatchCompleteCount) + Number(received["SINK.k"].BatchUnderflowCount),
  };
}

test("a backlog is read, sent to another agent and written in larger batches", async () => {
  const { reads, calls, writes } = await collect(roomy);
  expect(Math.max(reads, calls, writes)).toBeLessThan(LINES.length / 400);
});

test("an agent with a small channel is sent batches of the configured size", async () => {
  expect((await collect({})).calls).toBeGreaterThanOrEqual(LINES.length / 100);
});

test("a receiver that is no agent is sent batches of the configured size", async () => {
  const sizes = [];
  const server = await createEventServer({ port: 0, onBatch: (batch) => void sizes.push(batch.length) });
  onTestFinished(() => server.close());
  await sendBacklog(server.address.port);
  await eventually(() => expect(sizes.reduce((sum, size) => sum + size, 0)).toBe(LINES.length));
  expect(Math.max(...sizes)).toBe(100);
});
