/** Java's DataNode, its client and Flume's HDFS sink, with our nodes. */
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { HdfsNode } from "../../harness/peers/ha-nodes.ts";
import { startJava } from "../../harness/peers/java.ts";
import { startJavaAgent } from "../../harness/peers/java-flume.ts";
import { SERVER_DEFAULTS } from "../../harness/peers/java-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { connect } from "../../src/hdfs/index.ts";

const patiently = { timeout: 120_000 };
const dir = mkdtempSync(join(tmpdir(), "howdah-java-datanode-"));
const cluster = await startCluster({ ha: true });
const fs = await connect(undefined, { conf: cluster.conf });
const port = await freePort();
const config = {
  ...SERVER_DEFAULTS,
  ...cluster.conf,
  "hadoop.tmp.dir": dir,
  "dfs.datanode.hostname": "127.0.0.1",
  "dfs.datanode.address": `127.0.0.1:${port}`,
  "dfs.datanode.ipc.address": "127.0.0.1:0",
  "dfs.datanode.http.address": "127.0.0.1:0",
};
const java = new HdfsNode("DataNode", { port, dir, config }, {});

const holdersOf = async (path) => (await fs.blockLocations(path)).map(({ replicas }) => replicas.length);
const javaHolds = (bytes) =>
  readdirSync(dir, { recursive: true }).some(
    (name) => /finalized.*blk_\d+$/.test(name) && readFileSync(join(dir, name)).equals(bytes),
  );

async function withJavaAlone(work) {
  await cluster.stopDataNode(0);
  await work().finally(() => cluster.restartDataNode(0));
}

beforeAll(async () => {
  await fs.writeFile("/early", seededBytes(3000, 1), { replication: 2 });
  await java.start();
});
afterAll(async () => {
  await Promise.all([fs.close(), java.kill()]);
  await cluster.stop();
  rmSync(dir, { recursive: true });
});

test("a Java DataNode is sent the copies that were missing", async () => {
  await expect.poll(() => holdersOf("/early"), patiently).toEqual([2]);
  expect(javaHolds(seededBytes(3000, 1))).toBe(true);
});

test("a Java DataNode stores blocks, copies them to ours, and deletes them", async () => {
  const bytes = seededBytes(5000, 2);
  await withJavaAlone(async () => {
    await fs.writeFile("/theirs", bytes, { replication: 2, blockSize: 4096 });
    expect(await fs.readFile("/theirs")).toEqual(bytes);
  });
  await expect.poll(() => holdersOf("/theirs"), patiently).toEqual([2, 2]);
  expect(javaHolds(bytes.subarray(4096))).toBe(true);
  await fs.rm("/theirs");
  await expect.poll(() => javaHolds(bytes.subarray(4096)), patiently).toBe(false);
});

// The NameNode has the nodes take turns to come first, so two files meet both orders.
test("the two kinds share pipelines, appends, truncation and recovery, across a failover", async () => {
  const files = [3, 4].map((seed) => ({ path: `/mixed-${seed}`, bytes: seededBytes(3000, seed) }));
  for (const { path, bytes } of files) await fs.writeFile(path, bytes.subarray(0, 900), { replication: 2 });
  await cluster.failover();
  for (const { path, bytes } of files) {
    await fs.truncate(path, 700);
    const file = await fs.open(path, "a");
    await file.write(bytes.subarray(700));
    await file.hsync();
    expect(file.replicas).toBe(2);
    file.abandon();
    await fs.recoverLease(path);
    await expect.poll(() => fs.isFileClosed(path), patiently).toBe(true);
    expect([await holdersOf(path), javaHolds(bytes)]).toEqual([[2], true]);
  }
  const checksums = () =>
    Promise.all(
      ["MD5MD5CRC", "COMPOSITE_CRC"].map((combineMode) => fs.checksum("/mixed-3", { combineMode })),
    );
  let theirs: unknown;
  await withJavaAlone(async () => {
    theirs = await checksums();
  });
  await java.kill();
  expect(await checksums()).toEqual(theirs);
  for (const { path, bytes } of files) expect(await fs.readFile(path)).toEqual(bytes);
});

test("Flume's HDFS sink writes and rolls files, across a failover", async () => {
  await java.kill();
  const port = await freePort();
  const config = `
    a1.sources = r
    a1.channels = c
    a1.sinks = k
    a1.sources.r.type = avro
    a1.sources.r.bind = 127.0.0.1
    a1.sources.r.port = ${port}
    a1.sources.r.channels = c
    a1.channels.c.type = memory
    a1.channels.c.capacity = 1000
    a1.channels.c.keep-alive = 1
    a1.sinks.k.type = hdfs
    a1.sinks.k.channel = c
    a1.sinks.k.hdfs.path = ${cluster.uri}/flume
    a1.sinks.k.hdfs.fileType = DataStream
    a1.sinks.k.hdfs.callTimeout = 120000
    a1.sinks.k.hdfs.rollCount = 60
    a1.sinks.k.hdfs.rollSize = 0
    a1.sinks.k.hdfs.rollInterval = 0`;
  await using _agent = await startJavaAgent({ config, ports: [port], confDir: cluster.confDir });
  await using client = await createRpcClient({ hosts: "h1", "hosts.h1": `127.0.0.1:${port}` });
  await fs.mkdir("/flume");
  const names = async () => (await fs.readdir("/flume")).sort();
  const stored = async () =>
    (await Promise.all((await names()).map((name) => fs.readFile(`/flume/${name}`, "utf8")))).join("");
  const lines = Array.from({ length: 200 }, (_, index) => `line ${index}`);
  for (const end of [100, 200]) {
    await client.appendBatch(lines.slice(end - 100, end).map((body) => ({ body })));
    await expect.poll(stored, patiently).toBe(`${lines.slice(0, end).join("\n")}\n`);
    await cluster.failover();
  }
  expect((await names()).map((name) => name.endsWith(".tmp"))).toEqual([false, false, false, true]);
});

test("Java's client mends a pipeline of our DataNodes, and appends with another kind of checksum", async () => {
  await using four = await startCluster({ datanodes: 4 });
  await using client = await startJava({ peer: "hadoop", main: "HdfsClient", confDir: four.confDir });
  const ask = (command, ...fields) => client.ask(command, [{}, "/f", ...fields]);
  const bytes = seededBytes(200_000);
  await four.stopDataNode(3);
  await client.ask("create", [{ "dfs.checksum.type": "CRC32" }, "/f"]);
  await ask("hflush", bytes.subarray(0, 70_001));
  await four.restartDataNode(3);
  await four.stopDataNode(1);
  await ask("hflush", bytes.subarray(70_001, 150_001));
  await ask("close");
  await ask("append");
  await ask("hflush", bytes.subarray(150_001));
  await ask("close");
  await Promise.all([four.stopDataNode(0), four.stopDataNode(2)]);
  expect((await ask("read"))[0].equals(bytes)).toBe(true);
});
