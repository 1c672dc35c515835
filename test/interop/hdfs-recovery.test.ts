import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { proxyHdfs } from "../../harness/peers/hdfs-proxy.ts";
import { type JavaHdfs, startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { type JavaShell, startJavaShell } from "../../harness/peers/java-shell.ts";
import { Process } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";

const SOCKET_TIMEOUT_MS = 3000;
const ON_FAILURE = "dfs.client.block.write.replace-datanode-on-failure";
const NODES = [0, 1, 2, 3];

let hdfs: JavaHdfs;
let shell: JavaShell;
let fs: FileSystem;
const stopped = new Set<number>();

const connectWith = (conf) => connect(undefined, { confDir: hdfs.confDir, conf });

beforeAll(async () => {
  const config = { "dfs.client.socket-timeout": SOCKET_TIMEOUT_MS };
  [hdfs, shell] = await Promise.all([
    startJavaHdfs({ dataNodes: NODES.length, ha: true, config }),
    startJavaShell(),
  ]);
  fs = await connectWith({});
});
afterEach(restartAll);
afterAll(() => Promise.all([fs?.close(), shell?.stop(), hdfs?.stop()]));

async function stop(node) {
  stopped.add(node);
  await hdfs.stopDataNode(node);
}

async function restartAll() {
  for (const node of stopped) await hdfs.restartDataNode(node);
  stopped.clear();
}

async function expectJavaToRead(path, bytes) {
  const read = await shell.output(["-cat", path], { confDir: hdfs.confDir });
  expect(read.length).toBe(bytes.length);
  expect(read.equals(Buffer.from(bytes))).toBe(true);
}

/** The DataNodes that have a finished block of exactly these bytes. */
const holdersOf = (bytes) =>
  NODES.filter((node) =>
    readdirSync(hdfs.dataNodeDirs[node], { recursive: true }).some(
      (name) =>
        /finalized.*blk_\d+$/.test(name) && readFileSync(join(hdfs.dataNodeDirs[node], name)).equals(bytes),
    ),
  );

async function flushed(client, path, data, options = {}) {
  const file = await client.open(path, "wx", options);
  await file.write(data);
  await file.hflush();
  return file;
}

test.each(["first", "middle", "last"].map((name, place) => [name, place]))(
  "a write survives the loss of the %s DataNode in mid-block, and a spare takes its place",
  async (name, place) => {
    const [path, blockSize] = [`/lose-${name}`, 4 << 20];
    const bytes = seededBytes(blockSize + 1_000_003, place);
    const file = await flushed(fs, path, bytes.subarray(0, 100_001), { blockSize });
    const victim = (await hdfs.pipelineOf(path))[place];
    const stopping = stop(victim).then(() => true);
    // Packets are on their way as the node goes.
    while (!(await Promise.race([stopping, setTimeout(2)])) && file.size < blockSize / 2) {
      await file.write(bytes.subarray(file.size, file.size + 20_011));
    }
    await stopping;
    await file.write(bytes.subarray(file.size, blockSize - 1));
    await file.hsync();
    expect(file).toMatchObject({ replicas: 3, acknowledgedLength: blockSize - 1 });
    await file.write(bytes.subarray(file.size));
    await file.close();

    const survivors = NODES.filter((node) => node !== victim);
    expect(holdersOf(bytes.subarray(0, blockSize))).toEqual(survivors);
    expect(holdersOf(bytes.subarray(blockSize))).toEqual(survivors);
    await expectJavaToRead(path, bytes);
  },
);

test("with a node down, new blocks, appends and reads go round it; with no spare, the settings decide", async () => {
  await using strict = await connectWith({ [`${ON_FAILURE}.best-effort`]: false });
  const onAll = { replication: NODES.length };
  await fs.writeFile("/down-appended", "one", onAll);
  await expect
    .poll(async () => (await fs.blockLocations("/down-appended"))[0].replicas.length, { timeout: 60_000 })
    .toBe(4);
  const lenient = await flushed(fs, "/down-lenient", "one", onAll);
  const doomed = await flushed(strict, "/down-strict", "one", onAll);
  await stop(0);

  for (let reads = 0; reads < 20; reads++) expect(await fs.readFile("/down-appended", "utf8")).toBe("one");
  await fs.appendFile("/down-appended", "two");
  await fs.writeFile("/down-new", "onetwo", onAll);
  await lenient.write("two");
  await lenient.close();
  expect(lenient.replicas).toBe(3);
  for (const name of ["appended", "new", "lenient"]) await expectJavaToRead(`/down-${name}`, "onetwo");

  await expect(doomed.write("two").then(() => doomed.close())).rejects.toThrow(/^EIO.*3 of 4 replicas/);
  expect(doomed.acknowledgedLength).toBe(3);
  expect(await fs.isFileClosed("/down-strict")).toBe(false);
});

test("a write waits while its only DataNode is upgraded", async () => {
  await using patient = await connectWith({ "dfs.client.datanode-restart.timeout": "2m" });
  const file = await flushed(patient, "/upgraded", "one", { replication: 1 });
  const [node] = await hdfs.pipelineOf(file.path);
  await hdfs.stopDataNodeForUpgrade(node);
  await file.write("two");
  await Promise.all([file.close(), hdfs.restartDataNode(node)]);
  await expectJavaToRead(file.path, "onetwo");
});

test("a write whose only DataNode is gone is never reported as done", async () => {
  await using impatient = await connectWith({ "dfs.client.datanode-restart.timeout": 0 });
  const file = await flushed(impatient, "/doomed", "one", { replication: 1 });
  await stop((await hdfs.pipelineOf(file.path))[0]);
  await expect(file.write("two").then(() => file.close())).rejects.toMatchObject({ code: "EIO" });
  expect(await fs.isFileClosed(file.path)).toBe(false);
});

/** Calls `write` with a link cut at the first reply, then at the second and so on. Gives the number of cuts. */
async function cutAtEachReply(dataNodes, name, write) {
  let repliesLeft = 0;
  for (const proxy of dataNodes) {
    proxy.toClient = (chunk, link) => (repliesLeft-- === 0 ? void link.client.destroy() : chunk);
  }
  for (let cuts = 0; ; cuts++) {
    repliesLeft = cuts;
    const [path, bytes] = [`/${name}-${cuts}`, seededBytes(1500, cuts + 1)];
    await write(path, bytes);
    await expectJavaToRead(path, bytes);
    if (repliesLeft >= 0) return cuts;
  }
}

/** Takes ten replies from each DataNode of a pipeline: three setups, four packets and three ends of a block. */
async function writeAndAppend(client, path, bytes) {
  const file = await flushed(client, path, bytes.subarray(0, 700), { blockSize: 1024 });
  await file.write(bytes.subarray(700, 1100));
  await file.close();
  await client.appendFile(path, bytes.subarray(1100));
}

test("a write and an append survive a cut link at every reply of every DataNode", async () => {
  const { uri, dataNodes } = await proxyHdfs(hdfs);
  const cuts = await cutAtEachReply(dataNodes, "cut", async (path, bytes) => {
    // A client avoids the nodes that it blamed for earlier cuts, so only a new one is sure of a whole pipeline.
    await using client = await connect(uri);
    await writeAndAppend(client, path, bytes);
  });
  expect(cuts).toBeGreaterThan(20);
});

test("one client survives a cut link in file after file, however many DataNodes it comes to avoid", async () => {
  const { uri, dataNodes } = await proxyHdfs(hdfs);
  await using client = await connect(uri);
  const cuts = await cutAtEachReply(dataNodes, "recut", (path, bytes) => writeAndAppend(client, path, bytes));
  expect(cuts).toBeGreaterThanOrEqual(10);
});

test("bytes that are damaged on the way are sent again, up and down", async () => {
  const { uri, dataNodes } = await proxyHdfs(hdfs);
  await using client = await connect(uri);
  const bytes = seededBytes(20_000, 99);
  const damageOnce = (direction) => {
    const state = { isDone: false };
    for (const proxy of dataNodes) {
      proxy[direction] = (chunk) => {
        const at = state.isDone ? -1 : chunk.indexOf(bytes.subarray(9000, 9008));
        if (at < 0) return chunk;
        state.isDone = true;
        return chunk.fill(0, at, at + 8);
      };
    }
    return state;
  };
  const up = damageOnce("toServer");
  await client.writeFile("/garbled", bytes);
  await expectJavaToRead("/garbled", bytes);
  const down = damageOnce("toClient");
  expect(await client.readFile("/garbled")).toEqual(bytes);
  expect([up.isDone, down.isDone]).toEqual([true, true]);
});

test("a read goes on from the next replica when its DataNode stops in mid-block", async () => {
  const { uri, dataNodes } = await proxyHdfs(hdfs);
  await using client = await connect(uri, { conf: { "dfs.client.socket-timeout": 1000 } });
  const bytes = seededBytes(1_000_000, 98);
  await fs.writeFile("/stalled", bytes);
  let [passed, stalled] = [0, undefined];
  for (const proxy of dataNodes) {
    proxy.toClient = (chunk) => {
      passed += chunk.length;
      if (passed > bytes.length / 2) stalled ??= proxy;
      return stalled === proxy ? undefined : chunk;
    };
  }
  expect((await client.readFile("/stalled")).equals(bytes)).toBe(true);
  expect(stalled).toBeDefined();
});

test("a write survives a pause past the socket timeout and the soft lease, idle or frozen", async () => {
  const script = `
    import { once } from "node:events";
    import { connect } from "howdah/hdfs";
    const file = await (await connect()).open("/pause-frozen", "wx");
    await file.write("one");
    await file.hflush();
    console.log("flushed");
    await once(process.stdin.resume(), "end");
    await file.write("two");
    await file.close();`;
  const env = { HADOOP_CONF_DIR: hdfs.confDir };
  await using frozen = new Process(process.execPath, ["--input-type=module", "-e", script], { env });
  const { uri, dataNodes } = await proxyHdfs(hdfs);
  await using client = await connect(uri, { conf: { "dfs.client.socket-timeout": SOCKET_TIMEOUT_MS / 10 } });
  const idle = await flushed(client, "/pause-idle", "one");
  await frozen.printed(/flushed/);
  frozen.child.kill("SIGSTOP");
  hdfs.java.stderr = "";
  await hdfs.setLeasePeriod(1000, 1_200_000);
  await hdfs.java.printed(/SocketTimeoutException/);
  await setTimeout(1000);
  frozen.child.kill("SIGCONT");
  frozen.child.stdin.end();

  await idle.write("two");
  await idle.close();
  const links = dataNodes.reduce((sum, { connections }) => sum + connections, 0);
  expect(links, "heartbeats keep the first pipeline").toBe(3);
  expect(await frozen.exited).toMatchObject({ code: 0, stderr: "" });
  for (const name of ["idle", "frozen"]) await expectJavaToRead(`/pause-${name}`, "onetwo");
});

test("a writer whose lease was taken fails, even if it is only disposed of", async () => {
  await using rival = await connectWith({});
  const file = await flushed(fs, "/taken", "kept");
  await rival.recoverLease("/taken");
  await expect.poll(() => rival.isFileClosed("/taken"), { timeout: 60_000 }).toBe(true);
  await expect(file[Symbol.asyncDispose]()).rejects.toMatchObject({ code: "EIO" });
  await expect(file.write("lost")).rejects.toThrow();
  await expectJavaToRead("/taken", "kept");
});

// Last, as it leaves the cluster with one NameNode.
test("a write survives a NameNode failover in mid-block, a recovery after it, and the loss of the active", async () => {
  const bytes = seededBytes(10_000, 97);
  const file = await flushed(fs, "/failover", bytes.subarray(0, 1000), { blockSize: 2048 });
  const [first] = await hdfs.pipelineOf(file.path);
  await hdfs.transitionToStandby(0);
  await hdfs.transitionToActive(1);
  await stop(first);
  await file.write(bytes.subarray(1000, 5000));
  await file.hflush();
  expect(await fs.readFile(file.path)).toEqual(bytes.subarray(0, 5000));
  await restartAll();

  await hdfs.stopNameNode(1);
  await file.write(bytes.subarray(5000));
  await Promise.all([file.close(), hdfs.transitionToActive(0)]);
  await expectJavaToRead(file.path, bytes);
});
