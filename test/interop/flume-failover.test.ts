import { expect, test, vi } from "vitest";
import { startJavaAgent } from "../../harness/peers/java-flume.ts";
import { freePort } from "../../harness/ports.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { receiver } from "../flume/support.ts";
import { tempDir } from "../support/temp.ts";

const TYPES = ["default_failover", "default_loadbalance"];
const BATCH = 20;

test("the failover and load-balancing clients lose no event when a Java agent is killed mid-stream", async () => {
  const end = await receiver();
  const [doomedPort, survivorPort] = [await freePort(), await freePort()];
  const dir = tempDir();
  // What an agent has accepted outlives it only in a file channel.
  const agentOn = (port) => {
    const config = `
      a1.sources = r
      a1.channels = c
      a1.sinks = k
      a1.sources.r.type = avro
      a1.sources.r.bind = 127.0.0.1
      a1.sources.r.port = ${port}
      a1.sources.r.channels = c
      a1.sources.r.interceptors = i
      a1.sources.r.interceptors.i.type = static
      a1.sources.r.interceptors.i.key = via
      a1.sources.r.interceptors.i.value = ${port}
      a1.channels.c.type = file
      a1.channels.c.capacity = 20000
      a1.channels.c.checkpointDir = ${dir}/${port}/checkpoint
      a1.channels.c.dataDirs = ${dir}/${port}/data
      a1.sinks.k.type = avro
      a1.sinks.k.hostname = 127.0.0.1
      a1.sinks.k.port = ${end.port}
      a1.sinks.k.channel = c`;
    return startJavaAgent({ config, ports: [port] });
  };
  const [doomed, survivor] = await Promise.all([agentOn(doomedPort), agentOn(survivorPort)]);
  await using _doomed = doomed;
  await using _survivor = survivor;

  const sent = [];
  const batches = TYPES.map(() => 0);
  let lastBatch = Infinity;
  const streams = TYPES.map(async (type, index) => {
    const hosts = {
      hosts: "a b",
      "hosts.a": `127.0.0.1:${doomedPort}`,
      "hosts.b": `127.0.0.1:${survivorPort}`,
    };
    await using client = createRpcClient({ "client.type": type, ...hosts, backoff: true });
    for (; batches[index] < lastBatch; batches[index]++) {
      const bodies = Array.from({ length: BATCH }, (_, at) => `${type} ${batches[index] * BATCH + at}`);
      sent.push(...bodies);
      await client.appendBatch(bodies.map((body) => ({ body })));
    }
  });
  await vi.waitFor(() => expect(Math.min(...batches)).toBeGreaterThan(10), { timeout: 60_000, interval: 5 });
  await doomed.stop("SIGKILL");
  lastBatch = Math.max(...batches) + 10;
  await Promise.all(streams);

  await using _restarted = await agentOn(doomedPort);
  await vi.waitFor(() => {
    const arrived = new Set(end.events.map(({ body }) => `${body}`));
    expect(sent.filter((body) => !arrived.has(body))).toEqual([]);
  }, 120_000);
  const routes = end.events.map(({ headers, body }) => `${`${body}`.split(" ")[0]} ${headers.get("via")}`);
  expect(new Set(routes).size).toBe(4);
});
