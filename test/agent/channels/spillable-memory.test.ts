import { expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { problemsOf } from "../config/support.ts";
import { fileChannel } from "../hop/support.ts";
import { avroSink, avroSource, eventually, numbered, receiver, runFlow, send } from "../support.ts";

test("it holds both capacities' worth of events, and keeps all of them over a restart", async () => {
  const sizes = { memoryCapacity: 3, overflowCapacity: 4, overflowTimeout: 0 };
  const channel = { ...fileChannel(), type: "SPILLABLEMEMORY", ...sizes };
  const before = await runFlow({ source: avroSource, channel, sink: avroSink(await freePort()) });
  await send(before.agent, numbered(7));
  await expect(send(before.agent, ["one more"])).rejects.toThrow(/FAILED/);
  await before.agent.stop();
  const end = await receiver();
  await runFlow({ source: avroSource, channel, sink: avroSink(end.port) });
  await eventually(() => expect(end.bodies()).toEqual(numbered(7)));
});

test.each([
  { memoryCapacity: 0, overflowCapacity: 0 },
  { memoryCapacity: 100, overflowCapacity: 0 },
  {
    byteCapacity: 800_000,
    byteCapacityBufferPercentage: 20,
    avgEventSize: 500,
    overflowDeactivationThreshold: 5,
  },
  {
    type: "org.apache.flume.channel.SpillableMemoryChannel",
    capacity: 1,
    "keep-alive": 1,
    checkpointDir: "/c",
  },
])("the keys %j pass the check", async (keys) => {
  expect(await problemsOf({ channel: { type: "spillablememory", dataDirs: "/data", ...keys } })).toEqual([]);
});
