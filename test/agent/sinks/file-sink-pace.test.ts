/** How long a file sink waits: for a slow store, for a fuller batch, and for DataNodes. */
import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterEach, describe, expect, test, vi } from "vitest";
import memoryChannel from "../../../src/agent/channels/memory.ts";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { OpenFileLimit } from "../../../src/agent/sinks/files/append/open-file-limit.ts";
import { StoreCalls } from "../../../src/agent/sinks/files/stores/store-calls.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { tempDir } from "../../support/temp.ts";
import { batchOf, forever, openChannel } from "../channels/file-channel-support.ts";
import { avroSource, eventually, numbered, runFlow, send } from "../support.ts";
import { folderOn, NO_ROLLS, text } from "./support.ts";

afterEach(() => vi.useRealTimers());

test("a call times out only once no file has made progress for callTimeout", async () => {
  vi.useFakeTimers();
  const calls = new StoreCalls(1000);
  let acknowledged = 0;
  calls.watchProgress(() => acknowledged);
  const failed = vi.fn();
  calls.wait("flush", new Promise(() => {})).catch(failed);
  for (; acknowledged < 20; acknowledged++) await vi.advanceTimersByTimeAsync(900);
  expect(failed).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1200);
  expect(failed).toHaveBeenCalledWith(expect.objectContaining({ code: "ERR_TIMEOUT" }));
});

test("running out of descriptors halves the open files, once for batches that fail together", () => {
  const limit = new OpenFileLimit(100, () => 80, new Reporter("sink k", () => {}));
  const shortage = new Error("No DataNode", { cause: new Error("connect EMFILE") });
  limit.noteFailure(new Error("EIO"));
  expect(limit.update()).toBe(100);
  for (const _ of [1, 2]) limit.noteFailure(shortage);
  expect(limit.update()).toBe(40);
  limit.noteFailure(shortage);
  expect(limit.update()).toBe(20);
  limit.close();
});

const sizes = { capacity: 100, transactionCapacity: 100, "keep-alive": 30 };

describe.each([
  ["memory", async () => memoryChannel.open(sizes, { name: "c" })],
  ["file", () => openChannel(new MemoryDisk(), sizes)],
])("a take that lingers on a %s channel", (_, open) => {
  test.each([
    ["its batch is full", 10, (channel) => channel.put(batchOf(8)), 10],
    ["the channel is nearly full", 100, (channel) => channel.put(batchOf(78)), expect.toBeOneOf([2, 80])],
    ["a put has no room", 100, (channel) => channel.put(batchOf(100)), 2],
    ["someone waits for it to empty", 100, (channel) => channel.emptied({}), 2],
  ])("ends when %s", async (_, events, cause, length) => {
    const channel = await open();
    const taking = channel.take(100, { ...forever, linger: { events, ms: Infinity } });
    for (const from of [0, 1]) await channel.put(batchOf(1, from));
    expect(await Promise.race([taking, "lingers"])).toBe("lingers");
    const caused = cause(channel);
    const take = await taking;
    expect(take.batch.length).toEqual(length);
    await Promise.all([take.commit(), caused]);
  });

  test("ends when its time is up", async () => {
    const channel = await open();
    await channel.put(batchOf(2));
    expect((await channel.take(100, { ...forever, linger: { events: 100, ms: 1 } })).batch.length).toBe(2);
  });
});

test.each(["memory", "file"])(
  "a stop stores what lingered in a %s channel, as one gzip member",
  async (type) => {
    const dir = tempDir();
    const { agent } = await runFlow({
      source: avroSource,
      channel: type === "file" ? { type, dataDirs: tempDir(), checkpointDir: tempDir() } : {},
      sink: {
        type: "hdfs",
        "hdfs.path": `file://${dir}`,
        "hdfs.fileType": "CompressedStream",
        "hdfs.codeC": "gzip",
        ...NO_ROLLS,
      },
    });
    for (const line of numbered(3)) await send(agent, [line]);
    expect(await agent.stop()).toEqual({ isComplete: true });
    const bytes = readFileSync(`${dir}/${readdirSync(dir)[0]}`);
    // A member ends with the length of what it holds.
    expect([`${gunzipSync(bytes)}`, bytes.readUInt32LE(bytes.length - 4)]).toEqual([text(3), text(3).length]);
  },
);

test("with too few replicas the sink goes on, degraded, and rolls once the DataNodes are back", async () => {
  await using cluster = await startCluster({ datanodes: 3 });
  await using fs = await connect(cluster.uri);
  const { keys, files } = folderOn(fs, cluster.uri);
  for (const node of [1, 2]) await cluster.stopDataNode(node);
  const { agent, troubles } = await runFlow(
    {
      source: avroSource,
      sink: { type: "hdfs", "hdfs.fileType": "DataStream", "hdfs.minBlockReplicas": 3, ...keys, ...NO_ROLLS },
    },
    { monitoring: { host: "127.0.0.1", port: 0 } },
  );
  const get = async (route) =>
    (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}/${route}`)).json();
  for (const from of [0, 2]) await send(agent, numbered(2, from));
  await eventually(async () => expect((await get("metrics"))["SINK.k"].EventUnderReplicatedCount).toBe("4"));
  const degraded = { "sink k": expect.stringContaining("1 of 3 replicas") };
  expect(await get("health")).toMatchObject({ isHealthy: true, degraded });
  expect(await files()).toEqual([["N.tmp", text(4)]]);

  await Promise.all([1, 2].map((node) => cluster.restartDataNode(node)));
  await eventually(async () => expect((await get("health")).degraded).toBeUndefined());
  await eventually(async () => expect(await files()).toEqual([["N", text(4)]]));
  await agent.stop();
  expect(troubles()).toEqual([expect.stringContaining("1 of 3 replicas")]);
});
