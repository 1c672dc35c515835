/** Bad days on real Hadoop, with the client's and the agent's default settings. */
import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type HaCluster, startHaCluster } from "../../harness/peers/ha-cluster.ts";
import { proxyHdfs } from "../../harness/peers/hdfs-proxy.ts";
import { type JavaHdfs, startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { avroSource, flow, hdfsSink, startOurAgent } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { hangWrites, loseFirstToCarry, throttle, trickle } from "../../harness/proxy-faults.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { ClientProtocol } from "../../src/hdfs/protocols.ts";
import { IpcClient } from "../../src/ipc/index.ts";
import { flushLine } from "../hdfs/flush-line.ts";
import { published } from "../support/published.ts";
import { tempDir } from "../support/temp.ts";

const MINUTE = { timeout: 60_000, interval: 250 };

async function secondsFor(work: Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work;
  return (performance.now() - startedAt) / 1000;
}

describe("with a process for each node", () => {
  let cluster: HaCluster;
  beforeAll(async () => {
    cluster = await startHaCluster();
  });
  afterAll(() => cluster?.stop());

  /** The kernel goes on accepting connections for a stopped process. */
  function freeze({ java }) {
    const thaw = () => void java.child.kill("SIGCONT");
    java.child.kill("SIGSTOP");
    onTestFinished(thaw);
    return thaw;
  }

  test("with a DataNode frozen, the agent delivers within 60 s, and later files and reads go round it", async () => {
    const { confDir } = cluster;
    const port = await freePort();
    const config = flow(avroSource(port), { ...hdfsSink("/frozen/%{to}"), "hdfs.filePrefix": "log" });
    await using agent = await startOurAgent({ config, dir: tempDir(), confDir, ports: [port] });
    await using client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${port}` });
    await using fs = await connect(undefined, { confDir });
    const send = (to, body) => client.append({ headers: { to }, body });
    async function stored(to) {
      const names = await fs.readdir(`/frozen/${to}`);
      return (await Promise.all(names.map((name) => fs.readFile(`/frozen/${to}/${name}`, "utf8")))).join("");
    }
    // Between them, these have the node at each place of a pipeline, or very nearly always.
    const folders = [..."abcdefgh"];
    for (const to of folders) await send(to, "one");
    for (const to of folders) await expect.poll(() => stored(to), MINUTE).toBe("one\n");
    await fs.writeFile("/frozen-read", "text");
    await using reader = await connect(undefined, { confDir });

    const thaw = freeze(cluster.dataNodes[0]);
    for (const to of folders) await send(to, "two");
    const delivered = folders.map((to) => expect.poll(() => stored(to), MINUTE).toBe("one\ntwo\n"));
    const reads = Array.from({ length: 20 }, () => reader.readFile("/frozen-read"));
    const seconds = await Promise.all([Promise.all(delivered), Promise.all(reads)].map(secondsFor));
    console.log(`Delivered after ${seconds[0].toFixed(1)} s, read after ${seconds[1].toFixed(1)} s`);
    expect(Math.max(...seconds)).toBeLessThan(60);
    await send("later", "three");
    await expect.poll(() => stored("later"), { timeout: 9000 }).toBe("three\n");

    thaw();
    const [name] = await fs.readdir("/frozen/a");
    await expect
      .poll(async () => (await fs.blockLocations(`/frozen/a/${name}`))[0].replicas, MINUTE)
      .toHaveLength(3);
    await agent.stop();
    for (const to of folders) expect(await stored(to)).toBe("one\ntwo\n");
  });

  test("when the active NameNode freezes, calls and lease renewals move to the other", async () => {
    const [active, standby] = cluster.nameNodes;
    await using idle = await connect(undefined, { confDir: cluster.confDir });
    await using busy = await connect(undefined, { confDir: cluster.confDir });
    const file = await idle.open("/leased", "wx");
    await flushLine(file, "one");
    await busy.stat("/");

    freeze(active);
    const calls = published("call");
    await standby.become("active");
    const seconds = await secondsFor(busy.mkdir("/moved"));
    console.log(`A call moved after ${seconds.toFixed(1)} s`);
    expect(seconds).toBeLessThan(30);
    // By now the lease that the new active granted has lapsed, unless it was renewed there.
    await setTimeout(65_000 - 1000 * seconds);
    await expect(busy.open("/leased", "a")).rejects.toThrow(/currently owned by/);
    const latest = calls.findLast(({ method }) => method === "renewLease");
    expect(latest).toMatchObject({ address: { port: standby.port }, error: undefined });
    await file.close();
  });
});

describe("in one process", () => {
  let hdfs: JavaHdfs;
  const NODES = [0, 1, 2];
  beforeAll(async () => {
    hdfs = await startJavaHdfs({
      dataNodes: NODES.length,
      config: { "dfs.namenode.safemode.threshold-pct": 0 },
    });
  });
  afterAll(() => hdfs?.stop());

  test("a write keeps all its replicas through a rolling upgrade", async () => {
    await using fs = await connect(hdfs.uri);
    const file = await fs.open("/upgraded", "wx");
    await flushLine(file, "start");
    for (const node of NODES) {
      await hdfs.stopDataNodeForUpgrade(node);
      await Promise.all([flushLine(file, String(node)), hdfs.restartDataNode(node)]);
      expect(file.replicas).toBe(3);
    }
    await file.close();
    expect(await fs.readFile(file.path, "utf8")).toBe("start\n0\n1\n2\n");
  });

  test("after plain restarts in turn, each node is taken back into the open block and into new ones", async () => {
    await using fs = await connect(hdfs.uri);
    const file = await fs.open("/restarted", "wx");
    await flushLine(file, "start");
    for (const node of NODES) {
      await hdfs.stopDataNode(node);
      await flushLine(file, String(node));
      expect(file.replicas).toBe(2);
      await hdfs.restartDataNode(node);
      await expect.poll(() => file.replicas, MINUTE).toBe(3);
    }
    await file.close();
    await fs.writeFile("/after", "text");
    for (const path of [file.path, "/after"])
      await expect.poll(async () => (await fs.blockLocations(path))[0].replicas, MINUTE).toHaveLength(3);
    expect(await fs.readFile(file.path, "utf8")).toBe("start\n0\n1\n2\n");
  });

  test("a NameNode connection that answers a byte a second is replaced", async () => {
    const proxy = await tcpProxy(hdfs.nameNodePorts[0]);
    await using fs = await connect(`hdfs://127.0.0.1:${proxy.port}`);
    await fs.stat("/");
    using _ = trickle(proxy, 1000);
    expect(await secondsFor(fs.mkdir("/trickled"))).toBeLessThan(20);
  });

  test("over 50 KB/s, with acks further apart than a probe waits, no node is blamed", async () => {
    const { uri, dataNodes } = await proxyHdfs(hdfs);
    await using fs = await connect(uri, { conf: { "dfs.client-write-packet-size": "1m" } });
    const bytes = seededBytes(1 << 20);
    const file = await fs.open("/slow", "wx");
    await flushLine(file, "");
    const first = dataNodes[(await hdfs.pipelineOf("/slow"))[0]];
    const calls = published("call");
    using _ = throttle(first, "toServer", { bytes: 5000, everyMs: 100 });
    await file.write(bytes);
    await file.close();
    expect(first.connections, "it was probed").toBeGreaterThan(1);
    expect(calls.map(({ method }) => method)).not.toContain("updateBlockForPipeline");
    expect((await fs.readFile("/slow")).subarray(1).equals(bytes)).toBe(true);
  });

  test("with acks so far apart that the link counts as stalled, it is replaced once and keeps its nodes", async () => {
    const { uri, dataNodes } = await proxyHdfs(hdfs);
    await using fs = await connect(uri, { callerTimeoutMs: 4500 });
    const bytes = seededBytes(1 << 20);
    const file = await fs.open("/slower", "wx");
    await flushLine(file, "");
    const calls = published("call");
    const first = dataNodes[(await hdfs.pipelineOf("/slower"))[0]];
    using _ = throttle(first, "toServer", { bytes: 5000, everyMs: 100 });
    await file.write(bytes);
    await file.hflush();
    expect(calls.filter(({ method }) => method === "updateBlockForPipeline")).toHaveLength(1);
    expect(file.replicas).toBe(3);
    await file.close();
    expect((await fs.readFile("/slower")).subarray(1).equals(bytes)).toBe(true);
  });

  test.each([
    ["a DataNode answers probes and stores nothing", (nodes) => hangWrites(nodes[1]), 2],
    ["a connection drops its bytes", (nodes) => loseFirstToCarry(nodes, "two"), 3],
  ])("a flush takes less than 60 s when %s", async (_, inject, replicas) => {
    const { uri, dataNodes } = await proxyHdfs(hdfs);
    await using fs = await connect(uri);
    const file = await fs.open(`/stalled-${replicas}`, "wx");
    await flushLine(file, "one");
    inject(dataNodes);
    const seconds = await secondsFor(flushLine(file, "two"));
    console.log(`Flushed after ${seconds.toFixed(1)} s`);
    expect(seconds).toBeLessThan(60);
    expect(file.replicas).toBe(replicas);
    await file.close();
    expect(await fs.readFile(file.path, "utf8")).toBe("one\ntwo\n");
  });

  test("after a restart, an empty last block with no location is skipped, and a flushed one is kept", async () => {
    await using fs = await connect(hdfs.uri);
    await fs.writeFile("/empty-last", "whole");
    using ipc = new IpcClient();
    const namenode = ipc.stub(ClientProtocol, `127.0.0.1:${hdfs.nameNodePorts[0]}`);
    const held = { src: "/empty-last", clientName: "gone" };
    const { block, stat } = await namenode.append({ ...held, flag: 0x24 });
    await namenode.addBlock({ ...held, fileId: stat.fileId, previous: block.b, excludeNodes: [], flags: [] });
    const file = await fs.open("/flushed", "wx", { replication: 1 });
    await flushLine(file, "one");
    const [holder] = await hdfs.pipelineOf(file.path);
    file.abandon();
    await hdfs.stopDataNode(holder);
    await hdfs.restartNameNode(0);

    expect(await fs.isLastBlockLocated("/empty-last")).toBe(false);
    await expect.poll(() => fs.readFile("/empty-last", "utf8"), MINUTE).toBe("whole");
    expect(await fs.recoverLease(file.path)).toBe(false);
    await hdfs.restartDataNode(holder);
    await expect.poll(() => fs.recoverLease(file.path), { timeout: 120_000, interval: 2000 }).toBe(true);
    expect(await fs.readFile(file.path, "utf8")).toBe("one\n");
  });
});

test.each([
  ["Hadoop 3.5", () => startJavaHdfs({ dataNodes: 3 })],
  ["Hadoop 2.10", () => startJavaHdfs({ dataNodes: 3, peer: "hadoop2" })],
  ["the embedded cluster", () => startCluster({ datanodes: 3 })],
])(
  "on %s, a busy writer loses nothing as nodes restart in turn, with notice or without",
  async (_, start) => {
    await using hdfs = await start();
    await using fs = await connect(hdfs.uri);
    const file = await fs.open("/busy", "wx", { blockSize: 4 << 20 });
    const hash = createHash("sha256");
    let isDone = false;
    async function keepWriting() {
      for (let step = 0; !isDone; step++) {
        const bytes = seededBytes((step * 7919) % 20_000, step);
        hash.update(bytes);
        await file.write(bytes);
        await (step % 3 === 0 ? file.hflush() : setTimeout(5));
      }
      await file.close();
    }
    async function restartInTurn() {
      for (const stop of [hdfs.stopDataNode, hdfs.stopDataNodeForUpgrade, hdfs.stopDataNode]) {
        for (const node of [0, 1, 2]) {
          await expect.poll(() => file.replicas, MINUTE).toBe(3);
          await stop(node);
          await setTimeout(500);
          await hdfs.restartDataNode(node);
          const { size } = file;
          await expect.poll(() => file.acknowledgedLength, MINUTE).toBeGreaterThan(size);
        }
      }
      isDone = true;
    }
    await Promise.all([keepWriting(), restartInTurn()]);
    const stored = createHash("sha256").update(await fs.readFile(file.path));
    expect(stored.digest("hex")).toBe(hash.digest("hex"));
  },
);
