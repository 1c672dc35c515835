import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { howdah, projectRoot, startHowdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { tcpServer } from "../../harness/servers.ts";
import { openCluster, startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { FolderLock } from "../../src/journal/folder-lock.ts";
import { tempDir } from "../support/temp.ts";

test("files of several blocks on three DataNodes outlast a restart", async () => {
  const dir = tempDir();
  const bytes = seededBytes(3_000_001);
  {
    await using cluster = await startCluster({ dir, datanodes: 3 });
    await using fs = await connect(cluster.uri);
    await fs.mkdir("/logs");
    await fs.writeFile("/logs/a", bytes, { blockSize: 1024 * 1024 });
    expect((await fs.readFile("/logs/a")).equals(bytes)).toBe(true);
  }
  await expect(startCluster({ dir, datanodes: 1 })).rejects.toThrow("holds 3 DataNodes");
  rmSync(join(dir, "datanode-0"), { recursive: true });
  rmSync(join(dir, "datanode-1"), { recursive: true });
  await using cluster = await startCluster({ dir });
  await using fs = await connect(cluster.uri);
  expect((await fs.readFile("/logs/a")).equals(bytes)).toBe(true);
  expect(readFileSync(join(cluster.confDir, "hdfs-site.xml"), "utf8")).toContain("<value>3</value>");
});

test("with no folder it answers while its caller blocks, and leaves nothing behind", async () => {
  const cluster = await startCluster();
  const script = `import { connect } from "howdah/hdfs"; console.log(await (await connect(process.argv[1])).readdir("/"))`;
  const args = ["--input-type=module", "--eval", script, cluster.uri];
  expect(execFileSync(process.execPath, args, { cwd: projectRoot, encoding: "utf8" })).toBe("[]\n");
  expect(readFileSync(join(cluster.confDir, "core-site.xml"), "utf8")).toContain(cluster.uri);
  await Promise.all([cluster.stop(), cluster.stop()]);
  expect(existsSync(join(cluster.confDir, ".."))).toBe(false);
});

test("openCluster starts one cluster on a folder, and shares it", async () => {
  const dir = join(tempDir(), "new", "folder");
  const both = await Promise.all([openCluster({ dir }), openCluster({ dir })]);
  expect(both[0].uri).toBe(both[1].uri);
  await (await openCluster({ dir })).stop();
  await expect(startCluster({ dir })).rejects.toMatchObject({ code: "ERR_LOCKED" });
  await Promise.all(both.map((cluster) => cluster.stop()));
  await (await startCluster({ dir })).stop();
});

test("a start that is aborted or too slow leaves no thread and no temporary folder", async () => {
  const temporary = tempDir();
  vi.stubEnv("TMPDIR", temporary);
  onTestFinished(() => void vi.unstubAllEnvs());
  const reason = new Error("Enough");
  await expect(startCluster({ signal: AbortSignal.abort(reason) })).rejects.toBe(reason);

  const controller = new AbortController();
  const starting = startCluster({ signal: controller.signal });
  const [worker] = await once(process, "worker");
  expect(readdirSync(temporary)).toHaveLength(1);
  controller.abort(reason);
  await expect(starting).rejects.toBe(reason);
  expect(worker.threadId).toBe(-1);

  await expect(startCluster({ startTimeoutMs: 1 })).rejects.toMatchObject({
    code: "ERR_TIMEOUT",
    message: expect.stringContaining("raise startTimeoutMs"),
  });
  expect(readdirSync(temporary)).toEqual([]);
});

test("an aborted start frees its folder, and a signal does nothing to a cluster that has started", async () => {
  const dir = tempDir();
  const [during, after] = [new AbortController(), new AbortController()];
  const starting = openCluster({ dir, signal: during.signal });
  await once(process, "worker");
  during.abort();
  await expect(starting).rejects.toMatchObject({ name: "AbortError" });

  await using cluster = await startCluster({ dir, signal: after.signal });
  after.abort();
  await using fs = await connect(cluster.uri);
  expect(await fs.readdir("/")).toEqual([]);
});

test("openCluster's wait for the holder of a folder can be ended", async () => {
  const dir = tempDir();
  const lock = await FolderLock.acquire(dir);
  onTestFinished(() => lock.release());
  await expect(openCluster({ dir, signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
  await expect(openCluster({ dir, startTimeoutMs: 20 })).rejects.toThrow("gave no answer in 20 ms");
});

test("blocks are not handed to another cluster's NameNode", async () => {
  const dir = tempDir();
  await (await startCluster({ dir })).stop();
  rmSync(join(dir, "namenode", "edits"), { recursive: true });
  await expect(startCluster({ dir })).rejects.toMatchObject({ code: "ERR_WRONG_CLUSTER" });
});

test("the command refuses a second process, and keeps its files through kill -9", async () => {
  const args = ["cluster", "--dir", tempDir(), "--port", "0"];
  await using first = startHowdah(args);
  await using before = await connect((await first.printed(/hdfs:\S+(?=\n)/))[0]);
  await before.writeFile("/kept", "text");
  expect(await howdah(args)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^howdah: .* is in use.*\n$/),
  });
  await first.stop("SIGKILL");
  await using second = startHowdah(args);
  await using after = await connect((await second.printed(/hdfs:\S+(?=\n)/))[0]);
  expect(await after.readFile("/kept", "utf8")).toBe("text");
  expect((await second.stop()).code).toBe(0);
});

test("a mistake gets one line and a failing exit code", async () => {
  const dir = tempDir();
  mkdirSync(join(dir, "conf"));
  writeFileSync(join(dir, "file"), "");
  const cases = [
    [["--dir", tempDir(), "--port", String(await tcpServer(() => {}))], "the port is in use"],
    [["--dir", dir, "--port", "http"], "whole number"],
    [["--dir", dir, "--datanodes", "0"], "from 1 to 64"],
    [["--dir", dir, "--port", "0"], "not a cluster's"],
    [["--dir", join(dir, "file"), "--port", "0"], "Cannot write in"],
  ];
  for (const [args, text] of cases) {
    const { code, stderr } = await howdah(["cluster", ...args]);
    expect([code, stderr.trimEnd().split("\n")]).toEqual([1, [expect.stringContaining(text)]]);
  }
});

test("a folder in version 1 of the formats opens", async () => {
  const dir = tempDir();
  cpSync(`${projectRoot}test/fixtures/cluster-v1`, dir, { recursive: true });
  await using cluster = await startCluster({ dir });
  await using fs = await connect(cluster.uri);
  expect(await fs.readdir("/logs")).toEqual(["closed", "open"]);
  expect(await fs.readFile("/logs/closed", "utf8")).toBe("In the checkpoint\n");
  expect(await fs.readFile("/logs/open", "utf8")).toBe("In the journal\n");
});
