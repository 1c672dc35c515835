import { expect, test, vi } from "vitest";
import { alone, runSender } from "../agent/hop/support.ts";
import { avroSink, avroSource, flow, numbered, receiver, send } from "../agent/support.ts";
import { freePort } from "../support/ports.ts";
import { startJavaAgent } from "./support/java-flume.ts";

test.each([
  { limit: "byteCapacity", bytes: 500_000, channel: { byteCapacity: 100_000 }, jvmFlags: [] },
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
    await vi.waitFor(() => {
      expect([end.events.length, sender.setAside()]).toEqual([300, [[bytes, "ERR_TOO_LARGE"]]]);
    }, 120_000);
    expect(end.bodies()).toEqual(numbered(300));
  },
);
