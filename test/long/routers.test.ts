import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { clientConfigOf, startJavaHdfs, writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { createZones, PROVIDER_KEY, startKms } from "../../harness/peers/kms.ts";
import { flow, hdfsSink, spoolSource, startOurAgent } from "../../harness/peers/main-job.ts";
import { startRouter } from "../../harness/peers/router.ts";
import { howdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

const PATIENT = { timeout: 300_000, interval: 100 };
const started: AsyncDisposable[] = [];
const keep = <T extends AsyncDisposable>(peer: T) => started[started.push(peer) - 1] as T;
let routers = [];
let confDir: string;
/** Through the routers, and each cluster by itself. */
let fs: FileSystem;
let near: FileSystem;
let far: FileSystem;

beforeAll(async () => {
  const kms = keep(await startKms());
  const config = { [PROVIDER_KEY]: kms.uri, "fs.trash.interval": 60 };
  const clusters = {
    near: keep(await startJavaHdfs({ config })),
    far: keep(await startJavaHdfs({ config })),
  };
  near = keep(await connect(undefined, { confDir: clusters.near.confDir }));
  far = keep(await connect(undefined, { confDir: clusters.far.confDir }));
  for (const folder of ["/store", "/vault"]) await far.mkdir(folder);
  await createZones(clusters.far.clientConfig, { "/vault": "key" });
  const mounts = { "/data/logs": ["far", "/store"], "/secret": ["far", "/vault"] };
  routers = [keep(await startRouter(clusters, mounts)), keep(await startRouter(clusters, mounts))];
  confDir = await writeSiteFiles(
    join(clusters.near.confDir, "routers"),
    clientConfigOf(
      routers.map(({ port }) => port),
      1,
    ),
  );
  fs = keep(await connect(undefined, { confDir }));
});

afterAll(async () => {
  for (const peer of started.reverse()) await peer[Symbol.asyncDispose]();
});

test("files go to the cluster that the router names, with every verb that moves data", async () => {
  const bytes = seededBytes(200_000);
  await fs.writeFile("/data/logs/a", bytes.subarray(0, 150_001), { blockSize: 65_536 });
  await fs.truncate("/data/logs/a", 70_000);
  await fs.appendFile("/data/logs/a", bytes.subarray(70_000));
  await fs.rename("/data/logs/a", "/data/logs/b");
  await fs.writeFile("/plain", "near");
  expect((await far.readFile("/store/b")).equals(bytes)).toBe(true);
  expect((await fs.readFile("/data/logs/b")).equals(bytes)).toBe(true);
  expect(await fs.checksum("/data/logs/b")).toEqual(await far.checksum("/store/b"));
  expect(await near.readFile("/plain", "utf8")).toBe("near");
  expect(await fs.readdir("/")).toEqual(["data", "plain", "secret"]);
  expect((await fs.glob("/*/l*/b").next()).value).toBe("/data/logs/b");
  expect((await fs.contentSummary("/data")).size).toBe(bytes.length);
  await expect(fs.rename("/plain", "/data/logs/plain")).rejects.toMatchObject({ code: "EXDEV" });
  await expect(fs.readFile("/data/logs/none")).rejects.toMatchObject({ code: "ENOENT" });
  await expect(fs.rm("/data/logs", { recursive: true })).rejects.toMatchObject({ code: "EACCES" });
});

test("-rm finds the trash of another cluster, and of a zone that has another path there", async () => {
  await fs.writeFile("/secret/deep/file", "plain", { createParents: true });
  await fs.writeFile("/data/logs/old", "");
  const env = { HADOOP_CONF_DIR: confDir };
  const { code, stderr } = await howdah(["dfs", "-rm", "/secret/deep/file", "/data/logs/old"], { env });
  expect(code, stderr).toBe(0);
  const user = fs.home.split("/").at(-1);
  expect(await far.readFile(`/vault/.Trash/${user}/Current/secret/deep/file`, "utf8")).toBe("plain");
  expect(await far.readdir(".Trash/Current/data/logs")).toEqual(["old"]);
  await fs.expungeTrash();
});

test("the sink stores each line once while it is killed, and then its router", async () => {
  const [dir, spool] = [tempDir(), tempDir()];
  const logs = [0, 1].map((log) => Array.from({ length: 30_000 }, (_, line) => `${log} ${line}\n`).join(""));
  const sink = { ...hdfsSink("/data/logs/sink"), "hdfs.batchSize": 100, "hdfs.rollCount": 7000 };
  const start = () => startOurAgent({ config: flow(spoolSource(spool), sink, "file"), dir, confDir });
  const names = () => far.readdir("/store/sink").catch(() => []);
  const stored = async () =>
    (await Promise.all((await names()).map((name) => far.readFile(`/store/sink/${name}`, "utf8")))).join("");
  const untilStored = (line: string) =>
    expect.poll(async () => (await stored()).includes(line), PATIENT).toBe(true);

  writeFileSync(join(spool, "0.log"), logs[0]);
  await using first = await start();
  await untilStored("\n0 1000\n");
  await first.stop("SIGKILL");
  writeFileSync(join(spool, "1.log"), logs[1]);
  await using second = await start();
  await untilStored("\n1 1000\n");
  await routers[0].stop();
  await untilStored("\n1 29999\n");
  await expect
    .poll(async () => (await names()).filter((name) => name.endsWith(".tmp")).length, PATIENT)
    .toBeLessThan(2);
  expect((await second.stop()).code, second.stderr).toBe(0);
  expect((await names()).filter((name) => name.endsWith(".tmp"))).toEqual([]);
  expect((await stored()) === logs[0] + logs[1]).toBe(true);
});
