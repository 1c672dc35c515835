/** The publish strategy in the `hdfs` sink, on stores that have folders. */
import { readFileSync } from "node:fs";
import * as local from "node:fs/promises";
import { decompress } from "fzstd";
import { parquetReadObjects } from "hyparquet";
import { describe, expect, test } from "vitest";
import { EventBatch } from "../../../../../src/flume/index.ts";
import { cluster, hdfs, shareCluster } from "../../../../support/shared-cluster.ts";
import { tempDir } from "../../../../support/temp.ts";
import { numbered, runFlow } from "../../../support.ts";
import { crashBeforeCommit, crashWithTail, restart, startSink } from "../../support.ts";

let folders = 0;

shareCluster();

function lakeOn(fs, uri, dir) {
  const namesIn = async (folder) => (await fs.readdir(folder).catch(() => [])).sort();
  const names = async () => (await namesIn(dir)).filter((name) => !["_staging", "_set-aside"].includes(name));
  async function bodiesIn(name) {
    const file = Uint8Array.from(await fs.readFile(`${dir}/${name}`)).buffer;
    const rows = await parquetReadObjects({ file, compressors: { ZSTD: (bytes) => decompress(bytes) } });
    return rows.map(({ body }) => body);
  }
  return {
    fs,
    dir,
    names,
    keys: { "hdfs.path": uri + dir, "hdfs.fileType": "Parquet" },
    staged: async () => (await namesIn(`${dir}/_staging`)).map((name) => `${dir}/_staging/${name}`),
    files: async () => Promise.all((await names()).map(bodiesIn)),
  };
}

const onHdfs = () => lakeOn(hdfs, cluster.uri, `/lake-${folders++}`);
const onDisk = (dir = `${tempDir()}/logs`) => lakeOn(local, "file://", dir);
const until = (read) => expect.poll(read, { timeout: 30_000, interval: 5 });

describe.each([
  ["HDFS", onHdfs],
  ["a local folder", onDisk],
])("in %s", (_, newLake) => {
  test("events are staged privately, and no file shows until the roll, which is not at ten events", async () => {
    const { fs, keys, names, staged, files } = newLake();
    const defaults = {
      "hdfs.rollCount": undefined,
      "hdfs.rollSize": undefined,
      "hdfs.rollInterval": undefined,
    };
    const sink = await startSink({ ...keys, ...defaults });
    await sink.put(300);
    for (const count of [100, 200]) await sink.deliver(count);
    expect([sink.channel.size, await names()]).toEqual([0, []]);
    expect((await fs.stat((await staged())[0])).mode & 0o777).toBe(0o600);
    await sink.close();
    expect(await names()).toEqual([expect.stringMatching(/^FlumeData\.\d{13}-[0-9a-f]{8}\.parquet$/)]);
    expect([await files(), await staged(), sink.unfinished()]).toEqual([[numbered(300)], [], []]);
  });

  test("a batch that was staged and not committed is published once", async () => {
    const { keys, staged, files } = newLake();
    const sink = await crashBeforeCommit(keys);
    expect([await files(), await staged(), sink.troubles()]).toEqual([
      [numbered(10), numbered(10, 10)],
      [],
      [],
    ]);
  });

  test("a header that gives a path which cannot be made is set aside, and not staged", async () => {
    const { fs, dir, keys, staged } = newLake();
    await fs.mkdir(dir);
    await fs.writeFile(`${dir}/taken`, "");
    const sink = await startSink({ ...keys, "hdfs.path": `${keys["hdfs.path"]}/%{app}` });
    await sink.channel.put(
      EventBatch.from(["taken", "_staging"].map((app) => ({ headers: { app }, body: app }))),
    );
    await expect(sink.deliver(2)).rejects.toMatchObject({ code: "ENOTDIR" });
    await sink.deliver(2);
    await sink.close();
    const [name] = await fs.readdir(`${dir}/_set-aside`);
    const records = (await fs.readFile(`${dir}/_set-aside/${name}`, "utf8")).trim().split("\n");
    expect([records.map((line) => JSON.parse(line).body), await staged()]).toEqual([
      ["taken", "_staging"],
      [],
    ]);
  });
});

test.each([
  ["other columns", { "hdfs.columns": "other int" }],
  ["another file type", { "hdfs.fileType": "DataStream" }],
  ["another staging folder", { "hdfs.stagingDir": "/nowhere" }],
])("staged events are published as they were checked, by a sink that now has %s", async (_, change) => {
  const { keys, files } = onHdfs();
  await restart({ ...keys, ...change }, await crashWithTail(keys));
  expect(await files()).toEqual([numbered(10)]);
});

test("a local staging folder can be moved while the agent is down", async () => {
  const { keys, files, staged } = onHdfs();
  const dir = tempDir();
  const disk = await crashWithTail({ ...keys, "hdfs.stagingDir": `${dir}/old` });
  expect(await staged()).toEqual([]);
  await local.rename(`${dir}/old`, `${dir}/new`);
  await restart({ ...keys, "hdfs.stagingDir": `${dir}/new` }, disk);
  expect(await files()).toEqual([numbered(10)]);
});

test("an open file of a sink that now writes Parquet is finished", async () => {
  const { fs, dir, keys, names } = onHdfs();
  await restart(keys, await crashWithTail({ ...keys, "hdfs.fileType": "DataStream" }));
  expect(await fs.readFile(`${dir}/${await names()}`, "utf8")).toBe(`${numbered(10).join("\n")}\n`);
});

test("with its channel lost, a staged file is published once it is renamed", async () => {
  const { fs, keys, files, staged } = onHdfs();
  await crashWithTail(keys);
  const [path] = await staged();
  await fs.rename(path, path.replace(".staged", ".until-0.staged"));
  await startSink(keys);
  await until(staged).toEqual([]);
  expect(await files()).toEqual([numbered(20)]);
});

test.each([
  ["a payload", (bytes) => bytes.indexOf("line 5")],
  ["a length", (bytes) => bytes.indexOf("line 3") + "line 3".length + 1],
])("damage to %s of a staged file costs one batch, and is reported", async (_, offsetIn) => {
  const { keys, files, staged } = onDisk();
  const sink = await startSink(keys);
  await sink.put(12);
  for (const count of [4, 4, 4]) await sink.deliver(count);
  const [path] = await staged();
  const bytes = await local.readFile(path);
  bytes[offsetIn(bytes)] ^= 0xff;
  await local.writeFile(path, bytes);
  await sink.close();
  expect([await files(), await staged()]).toEqual([[[...numbered(4), ...numbered(4, 8)]], [path]]);
  expect(sink.troubles()).toEqual([expect.stringMatching(/^error: \d+ bytes of the staged file .* damaged/)]);
});

test("a drain waits until the last file is published, through an outage", async () => {
  const { dir, keys, files } = onDisk();
  const disk = tempDir();
  const staging = {
    ...keys,
    type: "hdfs",
    "hdfs.stagingDir": `${disk}/staging`,
    "hdfs.recoveryDir": `${disk}/open`,
  };
  const killed = await startSink(staging, { inMemory: true });
  await killed.put(10);
  await killed.deliver(10);
  await killed.kill();
  await local.rmdir(dir);
  await local.writeFile(dir, "in the way");
  const { agent, troubles } = await runFlow(
    { source: { type: "spooldir", spoolDir: tempDir() }, sink: staging },
    { drain: true },
  );
  await until(troubles).toEqual([expect.stringMatching(/Cannot publish/)]);
  await local.rm(dir);
  expect([await agent.stopped, await files()]).toEqual([{ isComplete: true }, [numbered(10)]]);
});

describe("a staged file of version 1", () => {
  const fixture = (name) => readFileSync(new URL(`../../../../fixtures/staged-v1/${name}`, import.meta.url));

  test("is published by its cursor", async () => {
    const { fs, keys, files } = lakeOn(hdfs, cluster.uri, "/staged-v1");
    const path = "/staged-v1/_staging/1798704000000-0a1b2c3d.staged";
    await fs.mkdir("/staged-v1/_staging", { recursive: true });
    await fs.writeFile(path, fixture("events.staged"));
    const { channel, disk, close } = await startSink(keys);
    await channel.setCursors(() => [[`sink k file ${path}`, String(fixture("cursor.json"))]]);
    await close();
    expect([(await restart(keys, disk)).troubles(), await files()]).toEqual([[], [numbered(10)]]);
  });

  test("is not adopted by a sink that writes to another folder", async () => {
    const { fs, dir, keys, staged } = onHdfs();
    await fs.mkdir(`${dir}/_staging`, { recursive: true });
    await fs.writeFile(`${dir}/_staging/1-a.until-0.staged`, fixture("events.staged"));
    const sink = await startSink(keys);
    await until(sink.troubles).toEqual([expect.stringMatching(/outside this sink's folder/)]);
    expect(await staged()).toHaveLength(1);
  });
});
