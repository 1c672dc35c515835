import { cpSync, readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { loseReplyTo } from "../../../harness/proxy-faults.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import { applyCursors, changesOf } from "../../../src/agent/channels/rules.ts";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { AvroSink } from "../../../src/agent/hop/avro-sink.ts";
import { HopIntake } from "../../../src/agent/hop/intake.ts";
import {
  MAX_EPOCHS,
  MAX_IDLE_MS,
  MAX_SPANS,
  receiptName,
  recording,
  spansIn,
} from "../../../src/agent/hop/receipts.ts";
import { ChannelProcessor } from "../../../src/agent/runtime/channel-processor.ts";
import { decodeIdentities, encodeIdentities } from "../../../src/flume/identities.ts";
import { createEventServer, createRpcClient } from "../../../src/flume/index.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { tempDir } from "../../support/temp.ts";
import { batchOf, drain, forever, openChannel } from "../channels/file-channel-support.ts";
import { avroSink, avroSource, eventually, numbered, receiver, runFlow, send } from "../support.ts";

const epoch = "e".repeat(32);
const { signal } = new AbortController();

/** An intake that feeds file channels, through a selector that replicates unless it is given. */
async function intakeOn(disks, { interceptors = [], selector = {}, settings = [] } = {}) {
  const report = new Reporter("source r", () => {});
  const channels = await Promise.all(disks.map((disk, index) => openChannel(disk, settings[index])));
  const route = {
    interceptors: interceptors.map((intercept) => ({ name: "i", intercept, report })),
    selector: { isRepeatable: true, share: (batch) => disks.map(() => ({ required: batch })), ...selector },
    channels: channels.map((part) => ({ part, report })),
  };
  function open() {
    const intake = new HopIntake({ name: "r", output: new ChannelProcessor(route, report), report });
    return (start, end, lowest = 0) =>
      intake.put(batchOf(end - start, start), { epoch, sequence: start, lowest }, { signal });
  }
  return { channels, put: open(), reload: open };
}

test("a receipt in version 1 of the channel's format keeps its events from being stored again", async () => {
  const receipt = readFileSync(new URL("../../fixtures/agent/hop-cursor-v1.txt", import.meta.url), "utf8");
  const { channels, put } = await intakeOn([new MemoryDisk()]);
  await channels[0].setCursors(() => [[`hop r ${epoch}`, receipt]]);
  await put(0, 30);
  expect(await drain(channels[0])).toEqual(numbered(10, 10));
});

test("a batch that a later one has passed is still stored, also across a power cut", async () => {
  const disk = new MemoryDisk();
  await (await intakeOn([disk])).put(10, 20);
  const { channels, put } = await intakeOn([disk.afterPowerCut()]);
  for (const start of [0, 10, 0]) await put(start, start + 10);
  expect(await drain(channels[0])).toEqual([...numbered(10, 10), ...numbered(10)]);
});

test("duplicates are found by event, whatever the boundaries, and before interceptors", async () => {
  const { channels, put } = await intakeOn([new MemoryDisk()], { interceptors: [(batch) => batch.slice(1)] });
  await put(3, 6);
  await put(0, 9);
  expect(await drain(channels[0])).toEqual([4, 5, 1, 2, 7, 8].map((number) => `line ${number}`));
});

test.each([
  ["succeeds", () => {}],
  ["fails", () => Promise.reject(new Error("EIO"))],
])("a retry is answered only once the sync of its original is over, and that %s", async (_, outcome) => {
  const disk = new MemoryDisk();
  const { channels, put } = await intakeOn([disk], { settings: [{ maxFileSize: 1e6 }] });
  await put(0, 1);
  let endSync = () => {};
  const syncing = new Promise((begun) => {
    disk.beforeChange = (operation) => {
      if (operation !== "sync") return;
      disk.beforeChange = () => {};
      begun();
      return new Promise((resolve) => {
        endSync = resolve;
      }).then(outcome);
    };
  });
  const [original, retry] = [put(1, 5), put(1, 5)];
  await syncing;
  // The disk is in memory, so whatever does not wait for the sync has ended within this turn of the event loop.
  expect(await Promise.race([retry, setImmediate("waiting")])).toBe("waiting");
  endSync();
  await original.catch(() => {});
  await retry.catch(() => eventually(() => put(1, 5)));
  expect(await drain(channels[0])).toEqual(numbered(5));
});

test("a retry after a reload does not repeat an original that is still under way", async () => {
  const { channels, put, reload } = await intakeOn([new MemoryDisk()]);
  const putAfterReload = reload();
  await Promise.allSettled([put(0, 5), putAfterReload(0, 5)]);
  await putAfterReload(0, 5);
  expect(await drain(channels[0])).toEqual(numbered(5));
});

test("when only one channel of two took a batch, the retry goes to the other alone", async () => {
  const { channels, put } = await intakeOn([new MemoryDisk(), new MemoryDisk()], {
    settings: [{}, { capacity: 5 }],
  });
  await put(0, 3);
  await expect(put(3, 6)).rejects.toThrow(/is full/);
  const first = await drain(channels[1]);
  await put(3, 8);
  expect([await drain(channels[0]), [...first, ...(await drain(channels[1]))]]).toEqual([
    numbered(8),
    numbered(8),
  ]);
});

test("a batch above the channel's transactionCapacity is stored in parts", async () => {
  const { channels, put } = await intakeOn([new MemoryDisk()], { settings: [{ transactionCapacity: 4 }] });
  await put(0, 10);
  expect(await drain(channels[0])).toEqual(numbered(10));
});

test("a selector that may choose anew loses nothing in such a retry", async () => {
  let turn = 0;
  const share = (batch) =>
    [0, 1].map((channel) => ({ required: channel === turn % 2 ? batch : batch.slice(0, 0) }));
  const options = { selector: { isRepeatable: false, share }, settings: [{ capacity: 1 }, {}] };
  const { channels, put } = await intakeOn([new MemoryDisk(), new MemoryDisk()], options);
  await expect(put(0, 3)).rejects.toThrow(/is full/);
  turn++;
  await put(0, 3);
  expect(await drain(channels[1])).toEqual(numbered(3));
});

test("receipts stay small: below the sender's lowest, in spans, in count and in age", async () => {
  const { channels, put } = await intakeOn([new MemoryDisk()]);
  for (let start = 0; start < 100; start += 10) await put(start, start + 5, Math.max(0, start - 5));
  expect(channels[0].cursors.get(receiptName("r", epoch))).toMatch(/^\d+ 0-85 90-95$/);

  const cursors = new Map([["another's", "1"]]);
  const record = (name, span) =>
    applyCursors(cursors, changesOf(recording(receiptName("r", name), [span]), cursors));
  for (let start = 0; start < 2 * MAX_SPANS + 20; start += 2) record("gappy", { start, end: start + 1 });
  expect(spansIn(cursors.get(receiptName("r", "gappy"))).spans).toHaveLength(MAX_SPANS);
  for (let count = 0; count < MAX_EPOCHS; count++) cursors.set(receiptName("r", count), `${Date.now()} 0-1`);
  record("new", { start: 0, end: 1 });
  expect(cursors.size).toBe(MAX_EPOCHS + 1);
  vi.setSystemTime(Date.now() + MAX_IDLE_MS + 1000);
  onTestFinished(() => void vi.useRealTimers());
  record("newer", { start: 0, end: 1 });
  expect([...cursors.keys()]).toEqual(["another's", receiptName("r", "newer")]);
});

/** An Avro sink on a file channel with 10 events, and the identities of each call that it makes. */
async function sinkOn(disk) {
  const calls = [];
  const onBatch = ({ length }, { metadata }) => calls.push({ ...decodeIdentities(metadata), length });
  const server = await createEventServer({ port: 0, onBatch });
  const channel = await openChannel(disk);
  const context = { name: "k", sinksOfChannel: ["k"], channel, report: new Reporter("sink k", () => {}) };
  const sink = new AvroSink({ hosts: [server.address], resetMs: Infinity }, context);
  onTestFinished(() => sink.close().then(() => server.close()));
  await channel.put(batchOf(10));
  async function deliver(count) {
    const take = await channel.take(count, forever);
    await sink.deliver(take, signal);
    return take;
  }
  return { calls, deliver };
}

test("the sink names the lowest event that it has not committed", async () => {
  const { calls, deliver } = await sinkOn(new MemoryDisk());
  const first = await deliver(3);
  await deliver(3);
  await first.commit();
  await deliver(3);
  expect(calls.map(({ sequence, lowest }) => `${sequence} ${lowest}`)).toEqual(["0 0", "3 0", "6 3"]);
});

test("what a receiver has accepted is not sent again when its commit fails", async () => {
  const disk = new MemoryDisk();
  const { calls, deliver } = await sinkOn(disk);
  disk.beforeChange = () => Promise.reject(new Error("EIO"));
  await expect((await deliver(4)).commit()).rejects.toThrow("EIO");
  await deliver(10);
  expect(calls.map(({ sequence, length }) => `${sequence}+${length}`)).toEqual(["0+4", "4+6"]);
});

/** A howdah agent that receives, behind a proxy. */
async function collector() {
  const end = await receiver();
  const { agent } = await runFlow({
    source: avroSource,
    channel: { capacity: 1000 },
    sink: avroSink(end.port),
  });
  const proxy = await tcpProxy(agent.addresses.get("r").port);
  return { proxy, bodies: async () => (await agent.stop()) && end.bodies() };
}

const fileChannel = (dataDirs) => ({
  type: "file",
  dataDirs,
  checkpointDir: dataDirs,
  minimumRequiredSpace: 0,
});

test("a lost answer repeats nothing, with batches in flight", async () => {
  const { proxy, bodies } = await collector();
  const { agent, troubles } = await runFlow({
    source: avroSource,
    sink: { ...avroSink(proxy.port), "batch-size": 5 },
  });
  loseReplyTo(proxy, "line 50");
  await send(agent, numbered(100));
  await agent.stop();
  expect([await bodies(), troubles().length]).toEqual([numbered(100), 1]);
});

test("a sender whose folder was copied or wiped is not taken for its former self", async () => {
  const { proxy, bodies } = await collector();
  const [original, copy] = [tempDir(), tempDir()];
  async function run(folder, port, lines) {
    const { agent } = await runFlow({
      source: avroSource,
      channel: fileChannel(folder),
      sink: avroSink(port),
    });
    await send(agent, lines);
    await agent.stop();
    if (port === proxy.port)
      await (
        await runFlow(
          { source: avroSource, channel: fileChannel(folder), sink: avroSink(port) },
          { drain: true },
        )
      ).agent.stopped;
  }
  await run(original, await freePort(), ["shared"]);
  cpSync(original, copy, { recursive: true });
  await run(original, proxy.port, ["original"]);
  await run(copy, proxy.port, ["copy"]);
  await run(tempDir(), proxy.port, ["wiped"]);
  expect(await bodies()).toEqual(["shared", "original", "copy", "wiped"]);
});

test("identities that make no sense are refused", async () => {
  const { agent, troubles } = await runFlow({ source: avroSource, sink: avroSink(await freePort()) });
  await using client = createRpcClient({ hosts: [agent.addresses.get("r")] });
  const metadata = encodeIdentities({ epoch, sequence: 1, lowest: 2 });
  await expect(client.appendBatch([{ body: "x" }], { metadata })).rejects.toThrow(/FAILED/);
  expect(troubles()).toEqual([expect.stringMatching(/no howdah sink writes/)]);
});
