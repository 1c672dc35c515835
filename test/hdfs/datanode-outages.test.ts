import { expect, onTestFinished, test, vi } from "vitest";
import { proxyHdfs } from "../../harness/peers/hdfs-proxy.ts";
import { hangWrites, loseFirstToCarry, silence } from "../../harness/proxy-faults.ts";
import { DatanodeHealth } from "../../src/hdfs/datanode-health.ts";
import { connect } from "../../src/hdfs/index.ts";
import { StalledTransferError } from "../../src/hdfs/transfer/watch.ts";
import { patiently, startParts } from "../cluster/parts.ts";
import { flushLine } from "./flush-line.ts";

/** A probe is sent after half a second. An ack is waited for 18 s, and then the first node would be blamed. */
const conf = { "dfs.client.socket-timeout": 3000, "dfs.replication": 3 };
const portsOf = async (fs, path) => (await fs.blockLocations(path))[0].replicas.map(({ port }) => port);

test("a silent DataNode is dropped from every open file, read around, avoided by later ones, and taken back", async () => {
  await using parts = await startParts({ datanodes: 3 });
  const dataNodePorts = parts.datanodes.map(({ ports }) => ports.xferPort);
  const { uri, dataNodes } = await proxyHdfs({ nameNodePorts: [parts.addresses[0].port], dataNodePorts });
  await using fs = await connect(uri, { conf });
  // Nodes take turns to come first, so each has a place of its own in these.
  const files = await Promise.all(["/a", "/b", "/c"].map((path) => fs.open(path, "wx")));
  for (const file of files) await flushLine(file, "one");

  await using reader = await connect(uri, { conf });
  const readAll = () => Promise.all(files.map(({ path }) => reader.readFile(path, "utf8")));
  await readAll();

  const end = silence(dataNodes[1]);
  const [texts] = await Promise.all([readAll(), ...files.map((file) => flushLine(file, "two"))]);
  for (const text of texts) expect(text).toMatch(/^one\n/);
  const others = [dataNodes[0].port, dataNodes[2].port].sort();
  for (const { path } of files) expect((await portsOf(fs, path)).sort()).toEqual(others);
  const writes = [];
  dataNodes[1].toServer = (chunk) => void (chunk[2] === 80 && writes.push(chunk));
  await fs.writeFile("/later", "text");
  expect(writes).toEqual([]);

  end();
  await expect.poll(() => files.map(({ replicas }) => replicas), patiently).toEqual([3, 3, 3]);
  for (const file of files) await file.close();
  await Promise.all([0, 2].map((index) => parts.datanodes[index].stop()));
  for (const { path } of files) expect(await fs.readFile(path, "utf8")).toBe("one\ntwo\n");
});

/** A transfer that is left to its timeout outlasts the test. */
async function connectThroughProxies({ datanodes, addresses }) {
  const dataNodePorts = datanodes.map(({ ports }) => ports.xferPort);
  const { uri, dataNodes } = await proxyHdfs({ nameNodePorts: [addresses[0].port], dataNodePorts });
  const options = { conf: { "dfs.client.socket-timeout": 600_000 }, callerTimeoutMs: 1500 };
  return { fs: await connect(uri, options), dataNodes };
}

test.each([1, 3])("a connection that drops its bytes is replaced, and %i nodes stay", async (datanodes) => {
  await using parts = await startParts({ datanodes });
  const { fs, dataNodes } = await connectThroughProxies(parts);
  await using _ = fs;
  await fs.writeFile("/read", "text");
  const file = await fs.open("/f", "wx");
  await flushLine(file, "one");
  for (const text of ["two", "text"]) loseFirstToCarry(dataNodes, text);
  const [text] = await Promise.all([fs.readFile("/read", "utf8"), flushLine(file, "two")]);
  expect([text, file.replicas]).toEqual(["text", datanodes]);
  await file.close();
  expect(await parts.fs.readFile("/f", "utf8")).toBe("one\ntwo\n");
});

test("a DataNode that answers probes and stores nothing is dropped, wherever it is in a pipeline", async () => {
  await using parts = await startParts({ datanodes: 3 });
  const { fs, dataNodes } = await connectThroughProxies(parts);
  await using _ = fs;
  const files = await Promise.all(["/a", "/b", "/c"].map((path) => fs.open(path, "wx")));
  for (const file of files) await flushLine(file, "one");
  hangWrites(dataNodes[1]);
  await Promise.all(files.map((file) => flushLine(file, "two")));
  // It stays open, since the NameNode has a finished block copied to the third node, and not through the proxy.
  const later = await fs.open("/later", "wx");
  await flushLine(later, "text");
  const others = [dataNodes[0].port, dataNodes[2].port].sort();
  for (const { path } of [...files, later]) expect((await portsOf(fs, path)).sort()).toEqual(others);
  for (const file of [...files, later]) await file.close();
  for (const { path } of files) expect(await fs.readFile(path, "utf8")).toBe("one\ntwo\n");
});

test("a write waits for each DataNode that says it is restarting, and keeps all its replicas", async () => {
  await using parts = await startParts({ datanodes: 3 });
  const file = await parts.fs.open("/f", "wx");
  await flushLine(file, "start");
  for (const [index, node] of parts.datanodes.entries()) {
    await node.announceRestart();
    await node.stop();
    const flushed = flushLine(file, String(index));
    await parts.startDatanode(index, node.ports);
    await flushed;
    expect(file.replicas).toBe(3);
  }
  await file.close();
  expect(await parts.fs.readFile("/f", "utf8")).toBe("start\n0\n1\n2\n");
});

test("after a plain restart of each DataNode in turn, none stays out of the open block or of new ones", async () => {
  await using parts = await startParts({ datanodes: 3 });
  await using fs = await connect(undefined, { conf: { ...parts.conf, ...conf } });
  const file = await fs.open("/f", "wx");
  await flushLine(file, "start");
  for (const [index, node] of parts.datanodes.entries()) {
    await node.stop();
    await flushLine(file, String(index));
    expect(file.replicas).toBe(2);
    await parts.startDatanode(index, node.ports);
    await expect.poll(() => file.replicas, patiently).toBe(3);
  }
  await file.close();
  await fs.writeFile("/later", "text");
  expect(await portsOf(fs, "/later")).toHaveLength(3);
  expect(await fs.readFile("/f", "utf8")).toBe("start\n0\n1\n2\n");
});

test("a last block with no location is skipped if it is empty, and never if it was flushed", async () => {
  await using parts = await startParts({ ha: true });
  const [empty, flushed] = [await parts.fs.open("/empty", "wx"), await parts.fs.open("/flushed", "wx")];
  await flushLine(flushed, "one");
  const file = { src: "/empty", fileId: empty.ino, excludeNodes: [], flags: [] };
  empty.abandon();
  await parts.fs.recoverLease("/empty");
  await parts.calls[0].append({ src: "/empty", clientName: "gone" });
  await parts.calls[0].addBlock({ ...file, clientName: "gone" });
  flushed.abandon();
  await parts.datanodes[0].stop();
  await parts.namenodes[1].becomeActive();

  expect(await parts.fs.isLastBlockLocated("/empty")).toBe(false);
  expect(await parts.fs.readFile("/empty", "utf8")).toBe("");
  await expect(parts.fs.readFile("/flushed")).rejects.toThrow("none has reported its last block");
  await parts.startDatanode(0);
  expect(await parts.fs.readFile("/flushed", "utf8")).toBe("one\n");
});

/** Three nodes, of which the `mute` leave a probe unanswered. */
function fakeHealth(mute: number[]) {
  vi.useFakeTimers();
  const locs = [0, 1, 2].map((xferPort) => ({ id: { ipAddr: "node", xferPort } }));
  const probe = ({ id }) =>
    mute.includes(id.xferPort)
      ? new Promise((resolve) => setTimeout(resolve, 10_000, false))
      : Promise.resolve(true);
  const health = new DatanodeHealth({ probeMs: 10_000, exclusionMs: 600_000, probe });
  onTestFinished(() => {
    health.close();
    vi.useRealTimers();
  });
  const watch = (signal?: AbortSignal) => {
    const transfer = health.watch({ locs }, locs, signal);
    transfer.expect();
    return transfer;
  };
  return { watch, avoided: () => locs.filter((node) => health.isAvoided(node)).map(({ id }) => id.xferPort) };
}

test("a slow link costs one new connection, and no node is blamed", async () => {
  const { watch, avoided } = fakeHealth([]);
  const first = watch();
  await vi.advanceTimersByTimeAsync(27_000);
  expect(first.verdict).toBeInstanceOf(StalledTransferError);
  first.stop();
  const second = watch();
  second.patienceMs = Infinity;
  for (let acks = 0; acks < 5; acks++) {
    await vi.advanceTimersByTimeAsync(50_000);
    second.heard();
    second.expect();
  }
  expect([second.verdict, avoided()]).toEqual([undefined, []]);
});

test.each([[[]], [[0]]])(
  "a read that gets parts of a packet goes on, with probes of %j stuck",
  async (mute) => {
    const { watch, avoided } = fakeHealth(mute);
    const read = watch();
    read.connection = { bytesReceived: 0, destroy() {} };
    for (let second = 0; second < 50; second++) {
      await vi.advanceTimersByTimeAsync(1000);
      read.connection.bytesReceived += 1200;
    }
    expect([read.verdict, avoided()]).toEqual([undefined, []]);
  },
);

test("no node is blamed if none answers, as when this machine is cut off", async () => {
  const { watch, avoided } = fakeHealth([0, 1, 2]);
  const { signal } = watch();
  await vi.advanceTimersByTimeAsync(70_000);
  expect([signal.aborted, avoided()]).toEqual([false, []]);
});

test("a node that acknowledges another file's packets is not blamed for a probe that is stuck behind them", async () => {
  const { watch, avoided } = fakeHealth([0]);
  const [starved, busy] = [watch(), watch()];
  for (let step = 0; step < 12; step++) {
    await vi.advanceTimersByTimeAsync(5000);
    busy.heard();
  }
  expect([starved.signal.aborted, avoided()]).toEqual([false, []]);
});

test("a silent node is found although the caller gave up before the first probe", async () => {
  const { watch, avoided } = fakeHealth([2]);
  const caller = new AbortController();
  const transfer = watch(caller.signal);
  await vi.advanceTimersByTimeAsync(2000);
  caller.abort();
  transfer.stop();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(avoided()).toEqual([2]);
});
