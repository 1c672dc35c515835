import { expect, test, vi } from "vitest";
import { startJavaAgent, startJavaFlumeSdk } from "../../harness/peers/java-flume.ts";
import { freePort } from "../../harness/ports.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { createClient, createServer } from "../../src/avro/index.ts";
import { flumeProtocol } from "../../src/flume/protocol.ts";
import { clientOf, receiver } from "../flume/support.ts";

const sample = Array.from({ length: 250 }, (_, index) => ({
  headers: { index: `${index}`, größe: "🐘" },
  body: seededBytes(index === 7 ? 300_000 : index, index),
}));
const comparable = (events) =>
  events.map(({ headers, body }) => [
    headers instanceof Map ? Object.fromEntries(headers) : { ...headers },
    body.toString("hex"),
  ]);

test("Flume's SDK reaches our servers, with its own hash and with another", async () => {
  await using sdk = await startJavaFlumeSdk();
  const { port, events } = await receiver();
  const client = await sdk.connect({ port });
  await client.append(sample[0]);
  await client.appendBatch(sample.slice(1));
  expect(comparable(events)).toEqual(comparable(sample));

  const full = await receiver({ onBatch: () => Promise.reject(new Error("full")) });
  await expect((await sdk.connect({ port: full.port })).append(sample[1])).rejects.toThrow(/FAILED/);

  const append = vi.fn(() => "OK");
  await using generic = await createServer(flumeProtocol, { append, appendBatch: append });
  await (await sdk.connect({ port: generic.address.port })).append(sample[9]);
  expect(comparable(append.mock.calls.map(([{ event }]) => event))).toEqual(comparable([sample[9]]));
});

test("our clients reach a Java agent, which passes each event on to our server", async () => {
  const { port: sinkPort, events } = await receiver();
  const port = await freePort();
  const config = `
    a1.sources = r
    a1.channels = c
    a1.sinks = k
    a1.sources.r.type = avro
    a1.sources.r.bind = 127.0.0.1
    a1.sources.r.port = ${port}
    a1.sources.r.channels = c
    a1.channels.c.type = memory
    a1.channels.c.capacity = 1000
    a1.channels.c.keep-alive = 1
    a1.sinks.k.type = avro
    a1.sinks.k.hostname = 127.0.0.1
    a1.sinks.k.port = ${sinkPort}
    a1.sinks.k.channel = c`;
  await using _agent = await startJavaAgent({ config, name: "a1", ports: [port] });
  const client = clientOf(port);
  await client.append(sample[0], { metadata: new Map([["ignored", seededBytes(100)]]) });
  await Promise.all([
    client.appendBatch(sample.slice(1, 150)),
    ...sample.slice(150, -1).map((event) => client.appendBatch([event])),
  ]);
  const aboveCapacity = clientOf(port, { "batch-size": 250 }).appendBatch(sample);
  await expect(aboveCapacity).rejects.toMatchObject({ code: "ERR_FLUME_FAILED" });

  await using generic = createClient(flumeProtocol, { port });
  await generic.ping();
  await generic.ping();
  expect(await generic.methods.append({ event: sample.at(-1) })).toBe("OK");
  await vi.waitFor(() => expect(events).toHaveLength(sample.length), 60_000);
  expect(comparable(events)).toEqual(comparable(sample));
});
