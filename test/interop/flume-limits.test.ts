import { expect, test, vi } from "vitest";
import { startJavaAgent } from "../../harness/peers/java-flume.ts";
import { freePort } from "../../harness/ports.ts";
import { alone, ballast, runSender } from "../agent/hop/support.ts";
import { avroSink, avroSource, flow, numbered, receiver, send } from "../agent/support.ts";

test.each([
  { limit: "byteCapacity", bytes: 150_000, channel: { byteCapacity: 100_000 }, jvmFlags: [] },
  { limit: "heap", bytes: 30_000_000, channel: {}, jvmFlags: ["-Xms20m", "-Xmx20m"] },
])(
  "batches are split for Flume, and an event above its $limit is set aside",
  async ({ bytes, channel, jvmFlags }) => {
    const [end, port] = [await receiver(), await freePort()];
    const config = flow({
      source: { ...avroSource, port },
      channel: { capacity: 1000, transactionCapacity: 60, "keep-alive": 1, ...channel },
      sink: { ...avroSink(end.port), "batch-size": 60 },
    });
    await using _flume = await startJavaAgent({ config, name: "a", ports: [port], jvmFlags });
    const sender = await runSender(alone(port));
    await send(sender.agent, [...numbered(150), "x".repeat(bytes), ...numbered(150, 150)]);
    await vi.waitFor(() => expect(end.events.length).toBe(300), 120_000);
    expect(end.bodies()).toEqual(numbered(300));
    // One batch at a time, so that Flume is never full.
    for (let count = 300; sender.setAside().length === 0; count += ballast.length) {
      await send(sender.agent, ballast);
      await vi.waitFor(() => expect(end.events.length).toBe(count + ballast.length), 120_000);
    }
    expect(sender.setAside()).toEqual([[bytes, "ERR_TOO_LARGE"]]);
  },
);
