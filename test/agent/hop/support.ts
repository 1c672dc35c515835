import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { tcpProxy } from "../../../harness/servers.ts";
import { createEventServer } from "../../../src/flume/index.ts";
import { recordsIn } from "../../support/aside.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, avroSource, eventually, flow, keysOf, receiver, runConfig, runFlow } from "../support.ts";

export const fileChannel = (dataDirs = tempDir()) => ({
  type: "file",
  dataDirs,
  checkpointDir: dataDirs,
  minimumRequiredSpace: 0,
});

/** A howdah agent that receives, behind a proxy. `seen` is what has come out of it so far. */
export async function collector() {
  const end = await receiver();
  const { agent } = await runFlow({
    source: avroSource,
    channel: { capacity: 10_000 },
    sink: avroSink(end.port),
  });
  const proxy = await tcpProxy(agent.addresses.get("r").port);
  const pass = (chunk) => chunk;
  return {
    proxy,
    port: proxy.port,
    seen: end.bodies,
    bodies: async () => (await agent.stop()) && end.bodies(),
    /** From the request with `marker` on, it stores what it is sent, and no answer gets back. */
    fallSilentAt(marker) {
      proxy.toServer = (chunk) => {
        if (chunk.includes(marker)) proxy.toClient = () => undefined;
        return chunk;
      };
    },
    /** It stores the request with `marker`, and from then on hangs up in place of every answer. */
    dieAt(marker) {
      proxy.toServer = (chunk) => {
        if (chunk.includes(marker)) proxy.toClient = (_, { client }) => void client.end();
        return chunk;
      };
    },
    recover() {
      Object.assign(proxy, { toServer: pass, toClient: pass }).cut();
    },
  };
}

const twoSinks = (processor) => (first, second, keys, channel) =>
  flow({ source: avroSource, channel, sink: { ...avroSink(first), ...keys } }) +
  keysOf("sinks.l", { ...avroSink(second), ...keys, channel: "c" }) +
  "\na.sinks = k l" +
  (processor
    ? `\na.sinkgroups = g\na.sinkgroups.g.sinks = k l${keysOf("sinkgroups.g.processor", processor)}`
    : "");

const twoHosts = (type) => (first, second, keys, channel) => {
  const hosts = { hosts: "x y", "hosts.x": `127.0.0.1:${first}`, "hosts.y": `127.0.0.1:${second}` };
  return flow({
    source: avroSource,
    channel,
    sink: { type: "avro", "client.type": type, ...hosts, ...keys },
  });
};

/** The ways to give a channel two receivers. In each, the first batch goes to the first. */
export const layouts = {
  "a failover group": twoSinks({ type: "failover", maxpenalty: 100 }),
  "a load_balance group": twoSinks({ type: "load_balance" }),
  "two sinks in no group": twoSinks(),
  "a failover client": twoHosts("default_failover"),
  "a balancing client": twoHosts("default_loadbalance"),
};

export async function runSender(config) {
  const aside = join(tempDir(), "aside");
  const running = await runConfig(`${config}\na.aside.dir = ${aside}`, { monitoring: { port: 0 } });
  async function counter(name) {
    const response = await fetch(`http://127.0.0.1:${running.agent.monitoringAddress.port}/metrics`);
    return Object.values(await response.json()).reduce((sum, part) => sum + Number(part[name] ?? 0), 0);
  }
  return {
    ...running,
    counter,
    /** Waits until so many events have left the channel. */
    committed: (count) => eventually(async () => expect(await counter("EventTakeSuccessCount")).toBe(count)),
    /** The size of each event that was set aside, and the reason. */
    setAside: () => recordsIn(aside).map(({ event, reason }) => [event.body.length, reason.code]),
  };
}

export const alone = (port, keys = {}) =>
  flow({ source: avroSource, channel: fileChannel(), sink: { ...avroSink(port), ...keys } });

/** A receiver that, as Flume, answers FAILED to whatever `refuses` picks, and says nothing of its limits. */
export async function limited({ refuses = () => false, ...options }) {
  const state = { bodies: [], refusals: 0, port: 0 };
  function onBatch(batch) {
    if (refuses(batch, state)) throw new Error(`Refusal ${++state.refusals}`);
    state.bodies.push(...[...batch].map(({ body }) => body.toString()));
  }
  const server = await createEventServer({ onBatch, ...options });
  onTestFinished(() => server.close());
  return Object.assign(state, { port: server.address.port });
}

/** Small events with enough bytes to show that a receiver which takes them is draining. */
export const ballast = Array(15).fill("b".repeat(4000));
