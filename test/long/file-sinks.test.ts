/** The HDFS sink on bad days, against real Hadoop. */
import { writeFileSync } from "node:fs";
import * as local from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { proxyHdfs } from "../../harness/peers/hdfs-proxy.ts";
import { startJava } from "../../harness/peers/java.ts";
import { type JavaHdfs, startJavaHdfs, writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import { howdahScript, Process } from "../../harness/process.ts";
import { throttle } from "../../harness/proxy-faults.ts";
import { connect } from "../../src/hdfs/index.ts";
import { openChannel } from "../agent/channels/file-channel-support.ts";
import { folderOn, NO_ROLLS, restart, startSink, text } from "../agent/sinks/support.ts";
import { avroSource, flow, numbered, runFlow, send } from "../agent/support.ts";
import { MemoryDisk } from "../support/memory-disk.ts";
import { tempDir } from "../support/temp.ts";

const PATIENTLY = { timeout: 180_000, interval: 250 };
const MONITORED = { monitoring: { host: "127.0.0.1", port: 0 } };

const sinkOf = (keys) => ({ type: "hdfs", "hdfs.fileType": "DataStream", ...NO_ROLLS, ...keys });
const fileChannel = () => ({ type: "file", dataDirs: tempDir(), checkpointDir: tempDir() });
const ask = async (agent, route) =>
  (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}/${route}`)).json();
const countOf = async (agent, name) => Number((await ask(agent, "metrics"))["SINK.k"][name]);

/** An agent in a process of its own, with at most 1,024 descriptors. */
async function startProcess(home, parts) {
  const port = await freePort();
  writeFileSync(`${home}/flume.conf`, flow({ source: { ...avroSource, port }, ...parts }));
  const command = [process.execPath, howdahScript, "agent", "-n", "a", "-f", "flume.conf"];
  // A DataNode reserves a whole block on its disk for each open file.
  const confDir = await writeSiteFiles(`${home}/conf`, { "dfs.blocksize": "1m" });
  const options = { cwd: home, env: { HOME: home, HADOOP_CONF_DIR: confDir } };
  const agent = new Process("bash", ["-c", 'ulimit -n 1024 && exec "$@"', "bash", ...command], options);
  await agent.printed(/Started\./);
  return Object.assign(agent, { addresses: new Map([["r", { port }]]) });
}

test("after a restart of the whole cluster, the sink waits 45 s for the DataNodes of its open files", async () => {
  const config = { "dfs.namenode.safemode.threshold-pct": 0 };
  await using hdfs = await startJavaHdfs({ dataNodes: 4, config });
  await using fs = await connect(hdfs.uri);
  await hdfs.stopDataNode(3);
  const { keys, files } = folderOn(fs, hdfs.uri);
  const parts = { source: avroSource, channel: fileChannel(), sink: sinkOf(keys) };
  const { agent, log } = await runFlow(parts, MONITORED);
  await send(agent, numbered(1000));
  await expect.poll(() => countOf(agent, "EventDrainSuccessCount"), PATIENTLY).toBe(1000);

  // Like the first release, Java's client does not tell the NameNode how much it has flushed.
  const old = folderOn(fs, hdfs.uri);
  const target = `${old.dir}/FlumeData.1700000000000`;
  await using java = await startJava({ peer: "hadoop", main: "FlushingWriter" });
  await java.ask("create", [`${hdfs.uri}${target}.tmp`]);
  await java.ask("hsync", [text(1000)]);
  await java.stop("SIGKILL");
  const { ino: id } = await fs.stat(`${target}.tmp`);
  const cursor = JSON.stringify({ version: 1, store: hdfs.uri, target, id, length: text(1000).length });
  const disk = new MemoryDisk();
  const channel = await openChannel(disk);
  await channel.setCursors(() => [[`sink k file ${target}.tmp`, cursor]]);
  await channel.close();

  await hdfs.stopNameNode(0);
  for (const node of [0, 1, 2]) await hdfs.stopDataNode(node);
  await hdfs.restartNameNode(0);
  await hdfs.restartDataNode(3);
  const upgraded = await startSink(old.keys, { disk });
  await send(agent, numbered(10, 1000));
  await setTimeout(45_000);
  for (const node of [0, 1, 2]) await hdfs.restartDataNode(node);

  await expect.poll(() => countOf(agent, "EventDrainSuccessCount"), PATIENTLY).toBe(1010);
  await expect.poll(upgraded.unfinished, PATIENTLY).toEqual([]);
  expect(await old.files()).toEqual([["N", text(1000)]]);
  await expect.poll(async () => (await files())[0], PATIENTLY).toEqual(["N", text(1000)]);
  expect(await agent.stop(), log.join("\n")).toEqual({ isComplete: true });
  expect(await files()).toEqual([
    ["N", text(1000)],
    ["N", text(10, 1000)],
  ]);
});

describe("with three DataNodes", () => {
  let hdfs: JavaHdfs;
  let fs: Awaited<ReturnType<typeof connect>>;
  beforeAll(async () => {
    hdfs = await startJavaHdfs({ dataNodes: 3 });
    fs = await connect(hdfs.uri);
  });
  afterAll(() => Promise.all([fs?.close(), hdfs?.stop()]));

  test("when an open file's folder is deleted, later events go to a new file", async () => {
    const { dir, keys, files } = folderOn(fs, hdfs.uri);
    const { agent } = await runFlow({ source: avroSource, sink: sinkOf(keys) }, MONITORED);
    await send(agent, numbered(5));
    await expect.poll(() => countOf(agent, "EventDrainSuccessCount"), PATIENTLY).toBe(5);
    await fs.rm(dir, { recursive: true });
    await send(agent, numbered(5, 5));
    expect(await agent.stop()).toEqual({ isComplete: true });
    expect(await files()).toEqual([["N", text(5, 5)]]);
  });

  test("a batch is cut out of a file that is moved under it", async () => {
    const { dir, keys, files } = folderOn(fs, hdfs.uri);
    const sink = await startSink(keys);
    await sink.put(10);
    await sink.deliver(5);
    sink.disk.beforeChange = async () => {
      sink.disk.beforeChange = () => {};
      // By then the sink has looked for the file, and the batch is about to be written.
      await setTimeout(2000);
      await fs.rename(dir, `${dir}-old`);
    };
    await expect(sink.deliver(5)).rejects.toMatchObject({ code: "ERR_FILE_MOVED" });
    await sink.deliver(5);
    await sink.close();
    expect(await folderOn(fs, "", `${dir}-old`).files()).toEqual([["N.tmp", text(5)]]);
    expect([await files(), sink.unfinished()]).toEqual([[["N", text(5, 5)]], []]);
  });

  test("a restored copy of the channel does not cut a finished file that never had an in-use name", async () => {
    const { keys, files } = folderOn(fs, hdfs.uri);
    const sink = await startSink({ ...keys, "hdfs.emptyInUseSuffix": true });
    let copy: MemoryDisk;
    await sink.put(10);
    await sink.deliver(5);
    await sink.deliver(5, () => (copy = sink.disk.afterPowerCut(undefined, 4096)));
    await sink.close();
    await restart(keys, copy);
    expect(await files()).toEqual([["N", text(10)]]);
  });

  test("after kill -9 with a memory channel, the next start finishes its files and no live agent's", async () => {
    const { keys, files } = folderOn(fs, hdfs.uri);
    const [home, parts] = [tempDir(), { sink: sinkOf(keys) }];
    const texts = async () => (await files()).map(([, lines]) => lines);
    await using living = await startProcess(home, parts);
    await send(living, numbered(5));
    await expect.poll(texts, PATIENTLY).toEqual([text(5)]);
    await using killed = await startProcess(home, parts);
    await send(killed, numbered(5, 5));
    await expect.poll(texts, PATIENTLY).toEqual([text(5), text(5, 5)]);
    await killed.stop("SIGKILL");
    await using next = await startProcess(home, parts);
    expect((await next.stop()).code).toBe(0);
    expect(await files()).toEqual([
      ["N.tmp", text(5)],
      ["N", text(5, 5)],
    ]);
  });

  test.each([
    ["HDFS", () => folderOn(fs, hdfs.uri)],
    ["a local folder", () => folderOn(local, "file://", tempDir())],
  ])("1,500 buckets in %s need no more than 1,024 descriptors", async (_, newFolder) => {
    const { fs: store, keys, paths } = newFolder();
    const sink = sinkOf({ ...keys, "hdfs.filePrefix": "%{app}" });
    await using agent = await startProcess(tempDir(), { channel: fileChannel(), sink });
    const events = numbered(1500).map((body, app) => ({ headers: { app: `${app}-` }, body }));
    await send(agent, events);
    await expect.poll(async () => (await paths()).length, PATIENTLY).toBe(1500);
    const { code, stderr } = await agent.stop();
    expect([code, stderr.match(/ (WARN|ERROR) +sink.*/g)]).toEqual([0, [expect.stringMatching(/ulimit -n/)]]);
    const stored = (await paths()).filter((path) => !path.endsWith(".tmp"));
    const lines = [];
    for (const path of stored) lines.push(`${await store.readFile(path)}`.trim());
    expect(lines.sort()).toEqual(numbered(1500).sort());
  });

  test("with two DataNodes down it goes on, degraded, and rolls once they are back", async () => {
    const { keys, files, paths } = folderOn(fs, hdfs.uri);
    const sink = sinkOf({ ...keys, "hdfs.minBlockReplicas": 3 });
    for (const node of [1, 2]) await hdfs.stopDataNode(node);
    const { agent, troubles } = await runFlow({ source: avroSource, sink }, MONITORED);
    await send(agent, numbered(5));
    await expect.poll(() => countOf(agent, "EventUnderReplicatedCount"), PATIENTLY).toBe(5);
    expect((await ask(agent, "health")).degraded).toEqual({ "sink k": expect.stringContaining("1 of 3") });
    for (const node of [1, 2]) await hdfs.restartDataNode(node);
    await expect.poll(files, PATIENTLY).toEqual([["N", text(5)]]);
    await expect.poll(async () => (await ask(agent, "health")).degraded, PATIENTLY).toBeUndefined();
    const [path] = await paths();
    await expect.poll(async () => (await fs.blockLocations(path))[0].replicas, PATIENTLY).toHaveLength(3);
    expect(troubles()).toEqual([expect.stringContaining("1 of 3 replicas")]);
  });
});

test("a backlog uses 90% of a link of 50 or 100 KB/s", async () => {
  await using hdfs = await startJavaHdfs();
  const LINE_BYTES = 200;
  async function shareOfLink(bytesPerSecond, keys) {
    const { uri, dataNodes } = await proxyHdfs(hdfs);
    using _ = throttle(dataNodes[0], "toServer", { bytes: bytesPerSecond / 10, everyMs: 100 });
    const channel = { ...fileChannel(), transactionCapacity: 50_000 };
    const sink = sinkOf({ "hdfs.path": `${uri}/slow-${dataNodes[0].port}`, ...keys });
    const { agent, troubles } = await runFlow({ source: avroSource, channel, sink }, MONITORED);
    // What the link could have carried since its first use. On a busy machine this is as late as the link's timer.
    let capacity = 0;
    const clock = setInterval(
      () => (capacity += dataNodes[0].connections > 0 ? bytesPerSecond / 10 : 0),
      100,
    );
    const body = "x".repeat(LINE_BYTES - 1);
    await send(
      agent,
      Array.from({ length: 50_000 }, (_, at) => ({ headers: { app: `${at % 8}` }, body })),
    );
    let last = { events: 0, capacity };
    for (; capacity < 75 * bytesPerSecond; await setTimeout(100)) {
      const events = await countOf(agent, "EventDrainSuccessCount");
      if (events > last.events) last = { events, capacity };
    }
    clearInterval(clock);
    expect(await agent.stop()).toEqual({ isComplete: true });
    expect(troubles()).toEqual([]);
    return (last.events * LINE_BYTES) / last.capacity;
  }
  const shares = await Promise.all([
    shareOfLink(50_000, {}),
    shareOfLink(50_000, { "hdfs.batchSize": 1000, "hdfs.rollInterval": 30 }),
    shareOfLink(100_000, { "hdfs.batchSize": 1000, "hdfs.filePrefix": "%{app}", "hdfs.callTimeout": 10_000 }),
  ]);
  console.log(`Shares of the link: ${shares.map((share) => share.toFixed(3)).join(", ")}`);
  expect(Math.min(...shares)).toBeGreaterThanOrEqual(0.9);
});
