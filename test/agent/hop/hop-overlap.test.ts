import { expect, onTestFinished, test, vi } from "vitest";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { HopIntake } from "../../../src/agent/hop/intake.ts";
import { ChannelProcessor } from "../../../src/agent/runtime/channel-processor.ts";
import { decodeIdentities, encodeIdentities } from "../../../src/flume/identities.ts";
import { CallChain, createEventServer, createRpcClient } from "../../../src/flume/index.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { batchOf, drain, openChannel } from "../channels/file-channel-support.ts";
import { numbered } from "../support.ts";

const epoch = "e".repeat(32);

/** A hop into a file channel that has taken events 0 to 10. Its disk then holds the next sync until `endSync`. */
async function hop(settings = {}, others = []) {
  const disk = new MemoryDisk();
  const report = new Reporter("source r", () => {});
  const channel = await openChannel(disk, { maxFileSize: 1e6, ...settings });
  const channels = [channel, ...others].map((part) => ({ part, report }));
  const selector = { isRepeatable: true, share: (batch) => channels.map(() => ({ required: batch })) };
  const output = new ChannelProcessor({ interceptors: [], selector, channels }, report);
  const intake = new HopIntake({ name: "r", output, report });
  const onBatch = vi.fn((batch, call) => intake.put(batch, decodeIdentities(call.metadata), call));
  const server = await createEventServer({ port: 0, onBatch });
  const client = createRpcClient({ hosts: [`127.0.0.1:${server.address.port}`] });
  onTestFinished(() => client.close().then(() => server.close()));
  const send = (chain, sequence, metadata = encodeIdentities({ epoch, sequence, lowest: 0 })) =>
    client.appendBatch(batchOf(10, sequence), { chain, metadata }).then(
      () => "stored",
      () => "refused",
    );
  await send(undefined, 0);
  onBatch.mockClear();
  let endSync = () => {};
  const held = new Promise<void>((resolve) => {
    endSync = resolve;
  });
  const sync = vi.fn().mockReturnValueOnce(held);
  disk.beforeChange = (operation) => operation === "sync" && sync();
  const started = (count) =>
    vi.waitFor(() => expect([onBatch.mock.calls.length, sync.mock.calls.length]).toEqual([count, 1]), 30_000);
  return { channel, send, sync, endSync, started };
}

test("the batches of a chain share a sync, and keep their order", async () => {
  const { channel, send, sync, endSync, started } = await hop();
  const chain = new CallChain();
  const sent = [10, 20, 30, 40].map((sequence) => send(chain, sequence));
  await started(4);
  endSync();
  expect(await Promise.all(sent)).toEqual(Array(4).fill("stored"));
  expect(sync.mock.calls.length).toBeLessThanOrEqual(2);
  expect(await drain(channel)).toEqual(numbered(50));
});

test.each([
  ["with identities", undefined],
  ["without identities", new Map()],
])("a batch %s that waits behind one that fails is not stored", async (_, metadata) => {
  const { channel, send, endSync, started } = await hop({ "keep-alive": 60 });
  // The channel itself refuses the second batch, at its turn, and would take the third.
  const put = channel.put.bind(channel);
  const refuse = () => {
    throw new Error("Not this one.");
  };
  vi.spyOn(channel, "put")
    .mockImplementationOnce(put)
    .mockImplementationOnce((events, options) => put(events, { ...options, cursors: refuse }));
  const chain = new CallChain();
  const first = send(chain, 10);
  await started(1);
  const sent = [first, send(chain, 20), send(chain, 30, metadata)];
  await started(3);
  endSync();
  expect(await Promise.all(sent)).toEqual(["stored", "refused", "refused"]);
  const anew = new CallChain();
  expect(await Promise.all([send(anew, 20), send(anew, 30)])).toEqual(["stored", "stored"]);
  expect(await drain(channel)).toEqual(numbered(40));
});

test("a batch that would find no room starts only once the one before is stored", async () => {
  const { channel, send, endSync, started } = await hop({ capacity: 35 });
  const chain = new CallChain();
  const sent = [10, 20, 30].map((sequence) => send(chain, sequence));
  await started(2);
  endSync();
  expect(await Promise.all(sent)).toEqual(["stored", "stored", "refused"]);
  expect(await drain(channel)).toEqual(numbered(30));
});

test("with two channels, a batch starts only once the one before is stored", async () => {
  const { channel, send, endSync, started } = await hop({}, [await openChannel(new MemoryDisk())]);
  const chain = new CallChain();
  const sent = [10, 20, 30].map((sequence) => send(chain, sequence));
  await started(1);
  endSync();
  expect(await Promise.all(sent)).toEqual(Array(3).fill("stored"));
  expect(await drain(channel)).toEqual(numbered(40));
});
