import { expect, vi } from "vitest";
import { type JavaAgentOptions, startJavaAgent } from "../../harness/peers/java-flume.ts";
import { freePort } from "../../harness/ports.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { runSender } from "../agent/hop/support.ts";
import { avroSink, avroSource, flow, keysOf, receiver, runFlow, send } from "../agent/support.ts";
import { thriftSink, thriftSource } from "../thrift/support.ts";

/** The keys of a Thrift source and of a Thrift sink. Flume and howdah get the same. */
type Modes = Record<string, { source: object; sink: object }>;

const sample = Array.from({ length: 300 }, (_, index) => ({
  headers: new Map(
    index % 3 === 0
      ? []
      : [
          ["__proto__", `${index}`],
          ["größe", "🐘".repeat(index)],
        ],
  ),
  body: seededBytes(index === 7 ? 300_000 : index, index),
}));
const comparable = (events) => events.map(({ headers, body }) => [[...headers].sort(), body.toString("hex")]);

/** One Java agent with a Thrift source, a channel and a Thrift sink for each mode. */
export async function startThriftRelays(modes: Modes, options: Partial<JavaAgentOptions> = {}) {
  const names = Object.keys(modes);
  const ports = {};
  let config = ["sources", "channels", "sinks"].map((kind) => `a.${kind} = ${names.join(" ")}`).join("\n");
  for (const [name, { source, sink }] of Object.entries(modes)) {
    ports[name] = { into: await freePort(), outOf: await freePort() };
    config +=
      keysOf(`sources.${name}`, { ...thriftSource, port: ports[name].into, channels: name, ...source }) +
      keysOf(`channels.${name}`, { type: "memory", capacity: 1000, "keep-alive": 0 }) +
      keysOf(`sinks.${name}`, { ...thriftSink(ports[name].outOf), channel: name, ...sink });
  }
  const java = await startJavaAgent({
    ...options,
    config,
    name: "a",
    ports: names.map((name) => ports[name].into),
  });

  /** Runs our sink in front of Flume's source, and our source behind its sink. */
  async function surround(name: string) {
    const [end, channel] = [await receiver(), { capacity: 1000 }];
    const source = { ...thriftSource, port: ports[name].outOf, ...modes[name].source };
    const behind = await runFlow({ source, channel, sink: avroSink(end.port) });
    const sink = { ...thriftSink(ports[name].into), ...modes[name].sink };
    const front = await runSender(flow({ source: avroSource, channel, sink }));
    const troubles = () => [...front.troubles(), ...behind.troubles()];
    const arrived = (count) =>
      vi.waitFor(
        () => expect(end.events.length, `${name}: ${troubles()}\n${java.stderr.slice(-3000)}`).toBe(count),
        60_000,
      );
    return { front, end, troubles, arrived };
  }

  async function expectRoundTrip(name: string) {
    const { front, end, troubles, arrived } = await surround(name);
    await send(front.agent, sample);
    await arrived(sample.length);
    expect([comparable(end.events), troubles()], name).toEqual([comparable(sample), []]);
  }

  return { java, ports, surround, expectRoundTrip };
}
