import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import type { JavaProcess } from "../../harness/peers/java.ts";
import { startJavaAgent } from "../../harness/peers/java-flume.ts";
import { freePort } from "../../harness/ports.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { avroSink, avroSource, runFlow } from "../agent/support.ts";
import { clientOf, receiver } from "../flume/support.ts";
import { password, tlsFile } from "../support/tls.ts";

const deflate = { "compression-type": "deflate" };
const serverTls = { ssl: true, keystore: tlsFile("server.jks"), "keystore-password": password };
const clientTls = { ssl: true, truststore: tlsFile("trust.jks"), "truststore-password": password };

/** The keys of a source and of a sink. Flume and howdah get the same. */
const modes = {
  plain: { source: {}, sink: {} },
  deflate: { source: deflate, sink: deflate },
  tls: { source: serverTls, sink: clientTls },
  both: { source: { ...serverTls, ...deflate }, sink: { ...clientTls, ...deflate } },
};
const names = Object.keys(modes);

const sample = Array.from({ length: 300 }, (_, index) => ({
  headers: new Map([
    ["__proto__", `${index}`],
    ["größe", "🐘"],
  ]),
  body: seededBytes(index === 7 ? 300_000 : index, index),
}));
const comparable = (events) => events.map(({ headers, body }) => [[...headers].sort(), body.toString("hex")]);

const keysOf = (prefix, keys) => Object.entries(keys).map(([key, value]) => `a1.${prefix}.${key} = ${value}`);

describe.each([
  ["1.11", "flume", 0x78],
  ["1.9", "flume-1.9", 0x16],
])("Flume %s", (_, peer, firstByteOfBoth) => {
  const ports = {};
  let java: JavaProcess;

  beforeAll(async () => {
    const lines = ["sources", "channels", "sinks"].map((kind) => `a1.${kind} = ${names.join(" ")}`);
    for (const [name, { source, sink }] of Object.entries(modes)) {
      ports[name] = { into: await freePort(), outOf: await freePort() };
      lines.push(
        ...keysOf(`sources.${name}`, { ...avroSource, port: ports[name].into, channels: name, ...source }),
        ...keysOf(`channels.${name}`, { type: "memory", capacity: 1000, "keep-alive": 0 }),
        ...keysOf(`sinks.${name}`, { ...avroSink(ports[name].outOf), channel: name, ...sink }),
      );
    }
    java = await startJavaAgent({
      peer,
      config: lines.join("\n"),
      ports: names.map((name) => ports[name].into),
    });
  });
  afterAll(() => java?.stop("SIGKILL"));

  test("our sink reaches its source, and its sink our source: plain, deflate, TLS and both", async () => {
    const channel = { capacity: 1000 };
    const paths = [];
    for (const [name, { source, sink }] of Object.entries(modes)) {
      const end = await receiver();
      await runFlow({
        source: { ...avroSource, port: ports[name].outOf, ...source },
        channel,
        sink: avroSink(end.port),
      });
      const edge = await runFlow({
        source: avroSource,
        channel,
        sink: { ...avroSink(ports[name].into), ...sink },
      });
      await clientOf(edge.agent.addresses.get("r").port).appendBatch(sample);
      paths.push({ name, end, edge });
    }
    for (const { name, end, edge } of paths) {
      await vi.waitFor(
        () => expect(end.events.length, `${name}: ${edge.troubles()}`).toBe(sample.length),
        60_000,
      );
      expect(comparable(end.events), name).toEqual(comparable(sample));
      expect(edge.troubles(), name).toEqual([]);
    }
  });

  test("our client finds its order of TLS and deflate, and keeps to it", async () => {
    const proxy = await tcpProxy(ports.both.into);
    const firstBytes = new Map();
    proxy.toServer = (chunk, link) => {
      if (!firstBytes.has(link)) firstBytes.set(link, chunk[0]);
      return chunk;
    };
    const client = clientOf(proxy.port, modes.both.sink);
    await client.append({ body: "" });
    proxy.cut();
    firstBytes.clear();
    await vi.waitFor(() => client.append({ body: "" }), 60_000);
    expect([...firstBytes.values()]).toEqual([firstByteOfBoth]);
  });

  test("our client gets through when its last handshake message and its first call arrive together", async () => {
    const proxy = await tcpProxy(ports.tls.into);
    const held = [];
    proxy.toServer = (chunk, { server }) => {
      if (held.push(chunk) === 1) setTimeout(() => server.write(Buffer.concat(held.splice(0))), 200);
      return undefined;
    };
    await expect(clientOf(proxy.port, modes.tls.sink).append({ body: "" })).resolves.toBeUndefined();
  });

  test("its certificate is checked", async () => {
    for (const name of ["tls", "both"]) {
      const client = clientOf(ports[name].into, { ...modes[name].sink, truststore: tlsFile("stranger.pem") });
      await expect(client.append({ body: "" })).rejects.toThrow(/certificate is not trusted/);
    }
  });
});
