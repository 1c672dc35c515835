import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { seeded, seededBytes } from "../../../harness/seeded.ts";
import { tcpServer } from "../../../harness/servers.ts";
import { BlockStore } from "../../../src/cluster/datanode/block-store.ts";
import { startNodes } from "../../../src/cluster/nodes.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { BlockOpResponse, PipelineAck } from "../../../src/hdfs/proto/data-transfer.gen.ts";
import { ClientProtocol } from "../../../src/hdfs/protocols.ts";
import { computeSums } from "../../../src/hdfs/transfer/checksum.ts";
import { TransferConnection } from "../../../src/hdfs/transfer/connection.ts";
import { freeBuffers } from "../../../src/hdfs/transfer/free-buffers.ts";
import { encodeOp } from "../../../src/hdfs/transfer/ops.ts";
import { IpcClient } from "../../../src/ipc/index.ts";
import { dial } from "../../../src/net/dial.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";

const checksum = { type: "CHECKSUM_CRC32C", bytesPerChecksum: 32 };
const openStore = (files) => BlockStore.open({ folder: "/b", files, warn: () => {} });

async function contentOf(store: BlockStore) {
  const replica = store.replicas.get(1);
  if (!replica?.length) return Buffer.alloc(0);
  const reader = await store.read(replica);
  const { data, sums } = await reader.read(0, reader.length);
  expect(sums).toEqual(computeSums(reader.checksum, data));
  return data;
}

test("a power cut keeps what was synced, and a kill keeps what was flushed", async () => {
  const steps = fc.array(
    fc.tuple(fc.integer({ min: 1, max: 70 }), fc.constantFrom("stage", "flush", "sync")),
    { maxLength: 8 },
  );
  const property = fc.asyncProperty(steps, fc.infiniteStream(fc.boolean()), async (steps, coins) => {
    const bytes = seededBytes(600);
    const files = new MemoryDisk();
    const writer = await (await openStore(files)).create({ id: 1, stamp: 1001, checksum });
    let [length, flushed, synced] = [0, 0, 0];
    const cuts = [];
    files.beforeChange = () => {
      cuts.push([synced, files.afterPowerCut(() => coins.next().value)]);
      // Once its name is synced, a replica with every sector kept is what a kill leaves.
      if (synced > 0) cuts.push([flushed, files.afterPowerCut(() => true)]);
    };
    for (const [count, action] of [...steps, [1, "flush"]]) {
      const start = length - (length % 32);
      length += count;
      const data = bytes.subarray(start, length);
      writer.stage(start, data, computeSums(checksum, data));
      if (action !== "stage") flushed = await writer.flush().then(() => length);
      if (action === "sync") synced = await writer.sync().then(() => length);
    }
    await writer.finish();
    await files.syncFolder("/b/00");
    cuts.push([length, files]);
    if (synced > 0) cuts.push([length, files.afterPowerCut()]);
    files.beforeChange = () => {};
    for (const [promised, disk] of cuts) {
      const content = await contentOf(await openStore(disk));
      expect(content.length).toBeGreaterThanOrEqual(promised);
      expect(content).toEqual(bytes.subarray(0, content.length));
    }
  });
  await fc.assert(property, { ...seeded, numRuns: 60 });
});

test("an hsync waits for the disk once, and not at all when nothing is new", async () => {
  const files = new MemoryDisk();
  const [open, syncs] = [files.open.bind(files), []];
  let running = 0;
  files.open = async (...args) => {
    const file = await open(...args);
    const sync = file.sync.bind(file);
    file.sync = () => {
      syncs.push(running++ === 0 ? "wait" : "alongside");
      return sync().finally(() => running--);
    };
    return file;
  };
  const writer = await (await openStore(files)).create({ id: 1, stamp: 1001, checksum });
  for (const data of [seededBytes(5), seededBytes(50), seededBytes(50)]) {
    writer.stage(0, data, computeSums(checksum, data));
    await writer.flush();
    await writer.sync();
  }
  expect(syncs).toEqual(["wait", "alongside", "wait", "alongside"]);
});

async function start(datanodes: number) {
  const files = new MemoryDisk();
  await files.makeFolder("/c");
  const nodes = await startNodes({ dir: "/c", files, datanodes, warn: () => {} });
  const client = new IpcClient();
  const fs = await connect(nodes.uri);
  onTestFinished(async () => {
    client.close();
    await fs[Symbol.asyncDispose]();
    await nodes.stop();
  });
  return { files, fs, namenode: client.stub(ClientProtocol, new URL(nodes.uri).host) };
}

/** Opens a pipeline by hand, as a client would. */
async function pipeline(namenode, changes = (_targets) => ({})) {
  const file = { src: "/f", clientName: "c", masked: { perm: 0o644 }, createFlag: 3, createParent: false };
  await namenode.create({ ...file, cryptoProtocolVersion: [], replication: 3, blockSize: 1024 });
  const { b: block, locs } = (await namenode.addBlock({ ...file, excludeNodes: [], flags: [] })).block;
  const [first, ...targets] = locs;
  const options = { peer: "the DataNode", address: "", timeoutMs: 30_000 };
  const socket = await dial({ host: first.id.ipAddr, port: first.id.xferPort }, options);
  const connection = new TransferConnection(socket, options);
  onTestFinished(() => connection.destroy());
  const sizes = { pipelineSize: locs.length, minBytesRcvd: 0, maxBytesRcvd: 0, latestGenerationStamp: 0 };
  const request = {
    header: { baseHeader: { block }, clientName: "c" },
    stage: "PIPELINE_SETUP_CREATE",
    requestedChecksum: checksum,
  };
  connection.send(
    encodeOp("writeBlock", {
      ...request,
      ...sizes,
      targets,
      targetStorageTypes: [],
      targetStorageIds: [],
      ...changes(targets),
    }),
  );
  async function send(text: string, { hangsUp = false, ...packet } = {}) {
    const data = Buffer.from(text);
    connection.sendPacket({ offsetInBlock: 0, seqno: 0, data, sums: computeSums(checksum, data), ...packet });
    if (hangsUp) socket.end();
    return (await connection.receiveMessage(PipelineAck)).reply;
  }
  return { response: await connection.receiveMessage(BlockOpResponse), send };
}

test("what the pipeline has acknowledged can be read while the block is open", async () => {
  const { fs, namenode } = await start(3);
  const { send } = await pipeline(namenode);
  expect(await send("one ")).toEqual(["SUCCESS", "SUCCESS", "SUCCESS"]);
  expect(await fs.readFile("/f", "utf8")).toBe("one ");
  expect(await send("", { seqno: -1 })).toEqual(["SUCCESS", "SUCCESS", "SUCCESS"]);
  await send("one two", { seqno: 1 });
  expect(await fs.readFile("/f", "utf8")).toBe("one two");
});

test("a writer that closes its half of the connection still gets its last ack", async () => {
  const { send } = await pipeline((await start(2)).namenode);
  await send("text");
  const last = { seqno: 1, offsetInBlock: 4, last: true, hangsUp: true };
  expect(await send("", last)).toEqual(["SUCCESS", "SUCCESS"]);
});

test("a bad packet is refused, and the ack says by which node", async () => {
  const { namenode } = await start(2);
  expect(await (await pipeline(namenode)).send("x", { sums: Buffer.alloc(4) })).toEqual([
    "SUCCESS",
    "ERROR_CHECKSUM",
  ]);
  expect(await (await pipeline(namenode)).send("x", { offsetInBlock: 64 })).toEqual(["ERROR"]);
});

test("a node that cannot be reached, or that hangs up, is named", async () => {
  const { namenode } = await start(3);
  for (const xferPort of [await freePort(), await tcpServer((socket) => socket.destroy())]) {
    const { response } = await pipeline(namenode, ([second, third]) => ({
      targets: [second, { id: { ...third.id, xferPort } }],
    }));
    expect(response).toMatchObject({ status: "ERROR", firstBadLink: `127.0.0.1:${xferPort}` });
  }
});

test("what is not built is refused by name", async () => {
  const { namenode } = await start(1);
  const { response } = await pipeline(namenode, () => ({ stage: "DATA_STREAMING" }));
  expect(response).toMatchObject({
    status: "ERROR_UNSUPPORTED",
    message: expect.stringContaining("DATA_STREAMING"),
  });
  await expect(namenode.allowSnapshot({ snapshotRoot: "/" })).rejects.toThrow("allowSnapshot");
});

test("a full disk fails the write and harms no other block, and deleting gives the space back", async () => {
  const { files, fs, namenode } = await start(1);
  await fs.writeFile("/kept", "text");
  const { send } = await pipeline(namenode);
  files.capacity = files.usedBytes + 10;
  expect(await send("x".repeat(100))).toEqual(["ERROR"]);
  expect(await fs.readFile("/kept", "utf8")).toBe("text");
  files.capacity = Infinity;
  for (const src of ["/f", "/kept"]) await namenode.delete({ src, recursive: false });
  await expect.poll(() => files.list("/c/datanode-0/blocks/00"), { timeout: 30_000 }).toEqual([]);
});

test("only a buffer that has its memory to itself is freed", () => {
  const [whole, shared, pooled] = [Buffer.alloc(65_536), Buffer.alloc(65_536), Buffer.allocUnsafe(100)];
  freeBuffers([whole, whole, shared.subarray(1), pooled]);
  expect([whole, shared, pooled].map(({ length }) => length)).toEqual([0, 65_536, 100]);
});
