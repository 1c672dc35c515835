/** The rules that keep each event in a file once, on the embedded cluster and on a local folder. */
import * as local from "node:fs/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { loseReplyTo } from "../../../harness/proxy-faults.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { startNodes } from "../../../src/cluster/nodes.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { cluster, hdfs, shareCluster } from "../../support/shared-cluster.ts";
import { tempDir } from "../../support/temp.ts";
import { openChannel } from "../channels/file-channel-support.ts";
import { eventually } from "../support.ts";
import { crashWithTail, FILE_TYPES, folderOn, restart, startSink, text } from "./support.ts";

shareCluster();

describe.each([
  ["HDFS", () => folderOn(hdfs, cluster.uri)],
  ["a local folder", () => folderOn(local, "file://", tempDir())],
])("in %s", (_, newFolder) => {
  test("a restart cuts a file of any type back to the bytes that it had at its last commit", async () => {
    const runs = Object.entries(FILE_TYPES).map(async ([name, type]) => {
      const { keys, files } = newFolder();
      let committed: string[];
      const disk = await crashWithTail({ ...keys, ...type }, async () => {
        [committed] = await files();
      });
      expect((await files())[0][1].length, name).toBeGreaterThan(committed[1].length);
      const sink = await restart({ ...keys, ...type }, disk);
      expect(await files(), name).toEqual([[committed[0].replace(".tmp", ""), committed[1]]]);
      expect([sink.channel.size, sink.troubles()]).toEqual([10, []]);
    });
    await Promise.all(runs);
  });

  test.each([
    ["is made", (files) => files.length > 0],
    ["has its first events", (files) => files[0]?.[1]],
  ])("a crash as soon as a file %s leaves no file", async (_, isReached) => {
    const { keys, files } = newFolder();
    const sink = await startSink(keys);
    await sink.put(5);
    const disk = await sink.crashDuring(
      () => sink.deliver(5),
      async () => isReached(await files()),
    );
    expect(await files()).toHaveLength(1);
    await restart(keys, disk);
    expect(await files()).toEqual([]);
  });

  test("files that rolled inside a batch are not renamed before its commit", async () => {
    const { keys, files } = newFolder();
    const sink = await startSink({ ...keys, "hdfs.rollCount": 4 });
    await sink.put(12);
    await sink.deliver(2);
    const isWritten = async () => (await files()).map(([, lines]) => lines).join("") === text(12);
    const disk = await sink.crashDuring(() => sink.deliver(10), isWritten);
    expect((await files()).map(([name]) => name)).toEqual(["N.tmp", "N.tmp", "N.tmp"]);
    await restart(keys, disk);
    expect(await files()).toEqual([["N", text(2)]]);
  });

  test("a crash between the rename and the dropping of the cursor does no harm", async () => {
    const { keys, files } = newFolder();
    const sink = await startSink(keys);
    await sink.put(3);
    await sink.deliver(3);
    const disk = await sink.crashDuring(sink.close);
    expect(await files()).toEqual([["N", text(3)]]);
    expect((await restart(keys, disk)).troubles()).toEqual([]);
    expect(await files()).toEqual([["N", text(3)]]);
  });

  test("a file that is shorter than its cursor is reported, and keeps its in-use name", async () => {
    const { fs, keys, files, paths } = newFolder();
    const disk = await crashWithTail(keys);
    const [path] = await paths();
    await fs.recoverLease?.(path);
    await eventually(() => fs.truncate(path, 10));
    const sink = await restart(keys, disk);
    expect(sink.troubles()).toEqual([expect.stringMatching(/^error: .* has 10 bytes, but 70 were stored/)]);
    expect(await files()).toEqual([["N.tmp", "line 0\nlin"]]);
  });

  test.each([
    ["before", () => true],
    ["after", (files) => files[0]?.[1]],
  ])(
    "another writer's file is left alone, if it took the name %s ours was written",
    async (when, isReached) => {
      const { fs, dir, keys, files, paths } = newFolder();
      const sink = await startSink(keys);
      await sink.put(5);
      const hasFile = async () => (await files()).length > 0 && isReached(await files());
      const disk = await sink.crashDuring(() => sink.deliver(5), hasFile);
      const [path] = await paths();
      await fs.writeFile(`${dir}/theirs`, when);
      await fs.rename(`${dir}/theirs`, path);
      await restart(keys, disk);
      expect(await files()).toEqual([["N.tmp", when]]);
    },
  );

  test("a final name that is taken is not written over", async () => {
    const { fs, keys, files, paths } = newFolder();
    const disk = await crashWithTail(keys);
    await fs.writeFile((await paths())[0].replace(/_(FlumeData.*)\.tmp$/, "$1"), "theirs");
    await restart(keys, disk);
    expect(await files()).toEqual([
      ["N", "theirs"],
      ["N", text(10)],
    ]);
  });
});

test("a cursor of version 1 is read, and one of a later version is refused", async () => {
  const { dir, keys, files } = folderOn(local, "file://", tempDir());
  const target = `${dir}/FlumeData.1700000000000`;
  await local.writeFile(`${target}.tmp`, "kept\ncut");
  const { ino } = await local.stat(`${target}.tmp`);
  const sample = JSON.parse(
    await local.readFile(new URL("../../fixtures/agent/sink-cursor-v1.json", import.meta.url), "utf8"),
  );
  async function diskWith(version) {
    const disk = new MemoryDisk();
    const channel = await openChannel(disk);
    const value = JSON.stringify({ ...sample, version, store: "file://", target, id: ino });
    await channel.setCursors(() => [[`sink k file ${target}.tmp`, value]]);
    await channel.close();
    return disk;
  }
  await expect(restart(keys, await diskWith(2))).rejects.toThrow(/has format version 2/);
  await restart(keys, await diskWith(1));
  expect(await files()).toEqual([
    ["N", "kept\n"],
    ["N.tmp.cut", "cut"],
  ]);
});

test("a leftover on a file system that the sink no longer uses is named, with what to do", async () => {
  const disk = await crashWithTail(folderOn(hdfs, cluster.uri).keys);
  const sink = await restart({ "hdfs.path": `file://${tempDir()}` }, disk);
  expect(sink.troubles()).toEqual([
    expect.stringMatching(/If hdfs:.*tmp is still there, truncate it to 70 bytes/),
  ]);
});

test("after a close that timed out, the file is cut back and its batch is stored once", async () => {
  const proxy = await tcpProxy(Number(new URL(cluster.uri).port));
  const { keys, files } = folderOn(hdfs, `hdfs://127.0.0.1:${proxy.port}`);
  const sink = await startSink({ ...keys, "hdfs.rollCount": 4, "hdfs.callTimeout": 2000 });
  await sink.put(4);
  await eventually(() => sink.deliver(2));
  proxy.toServer = (chunk) => (chunk.includes("complete") ? undefined : chunk);
  await expect(sink.deliver(2)).rejects.toThrow(/within hdfs.callTimeout/);
  proxy.toServer = (chunk) => chunk;
  await eventually(() => sink.deliver(2));
  await sink.close();
  expect(await files()).toEqual([
    ["N", text(2)],
    ["N", text(2, 2)],
  ]);
});

test("new files are written while a leftover waits for its recovery", async () => {
  const proxy = await tcpProxy(Number(new URL(cluster.uri).port));
  const { keys, files } = folderOn(hdfs, `hdfs://127.0.0.1:${proxy.port}`);
  const disk = await crashWithTail(keys);
  const held = [];
  proxy.toServer = (chunk, { server }) =>
    chunk.includes("recoverLease") ? void held.push(() => server.write(chunk)) : chunk;
  const sink = await startSink(keys, { disk });
  await eventually(() => expect(held).toHaveLength(1));
  await sink.deliver(10);
  expect(await files()).toEqual([
    ["N.tmp", text(20)],
    ["N.tmp", text(10, 10)],
  ]);
  held[0]();
  await sink.close();
  expect(await files()).toEqual([
    ["N", text(10)],
    ["N", text(10, 10)],
  ]);
});

test.each(["create", "rename2"])("a lost answer to %s leaves nothing behind", async (method) => {
  const proxy = await tcpProxy(Number(new URL(cluster.uri).port));
  const { keys, files } = folderOn(hdfs, `hdfs://127.0.0.1:${proxy.port}`);
  const sink = await startSink({ ...keys, "hdfs.rollCount": 3 });
  loseReplyTo(proxy, method);
  await sink.put(3);
  await eventually(() => sink.deliver(3));
  await eventually(() => expect(sink.unfinished()).toEqual([]));
  expect([await files(), sink.troubles()]).toEqual([[["N", text(3)]], []]);
});

test.each([
  ["an open file", {}, {}],
  ["files that rolled", { "hdfs.rollCount": 100 }, {}],
  ["a file of several blocks", {}, { "dfs.blocksize": "1024" }],
])(
  "the DataNodes lose what they had not synced, and no committed line of %s",
  async (_, rolls, hadoopConf) => {
    async function startOn(files) {
      await files.makeFolder("/hdfs");
      const nodes = await startNodes({ dir: "/hdfs", files, warn() {} });
      onTestFinished(() => nodes.stop());
      return nodes;
    }
    const clusterDisk = new MemoryDisk();
    const before = await startOn(clusterDisk);
    const sink = await startSink({ "hdfs.path": `${before.uri}/logs`, ...rolls }, { hadoopConf });
    await sink.put(350);
    await sink.deliver(350);
    const [found, disk] = [
      clusterDisk.afterPowerCut(undefined, 4096),
      sink.disk.afterPowerCut(undefined, 4096),
    ];

    const after = await startOn(found);
    await using fs = await connect(after.uri);
    const { keys, files } = folderOn(fs, after.uri, "/logs");
    expect((await restart(keys, disk)).troubles()).toEqual([]);
    const stored = await files();
    expect(stored.map(([, lines]) => lines).join("")).toBe(text(350));
    expect(new Set(stored.map(([name]) => name))).toEqual(new Set(["N"]));
  },
);

test.each([
  [undefined, 2],
  [1, 1],
])("with minBlockReplicas %s, the loss of a DataNode gives %i file(s)", async (least, count) => {
  await using pair = await startCluster({ datanodes: 2 });
  await using fs = await connect(pair.uri);
  const { keys, files } = folderOn(fs, pair.uri);
  const sink = await startSink({ ...keys, "hdfs.minBlockReplicas": least }, { hadoopConf: pair.conf });
  await sink.put(8);
  await sink.deliver(2);
  await pair.stopDataNode(1);
  for (let batch = 0; batch < 3; batch++) await sink.deliver(2);
  await sink.close();
  expect((await files()).map(([, lines]) => lines).join("")).toBe(text(8));
  expect(await files()).toHaveLength(count);
});

test("a file is not cut back while a commit that failed may yet be on the channel's disk", async () => {
  const { keys, files } = folderOn(local, "file://", tempDir());
  const sink = await startSink(keys);
  await sink.put(20);
  await sink.deliver(10);
  let found: MemoryDisk;
  const failDisk = (operation) => {
    if (operation === "sync") found ??= sink.disk.afterPowerCut(() => true, 4096);
    if (found) throw new Error("The disk has failed");
  };
  const inCommit = () => Object.assign(sink.disk, { beforeChange: failDisk });
  await expect(sink.deliver(10, inCommit)).rejects.toThrow(/The disk has failed/);
  await sink.close();
  expect((await restart(keys, found)).channel.size).toBe(0);
  expect(await files()).toEqual([["N", text(20)]]);
});
