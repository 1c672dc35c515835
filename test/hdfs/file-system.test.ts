import { posix } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { run } from "../../harness/process.ts";
import { seeded } from "../../harness/seeded.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { fileSystemSuite } from "./file-system-suite.ts";
import { namespaceSuite } from "./namespace-suite.ts";

const cluster = await startCluster({ datanodes: 2 });
afterAll(() => cluster.stop());

fileSystemSuite(() => cluster);
namespaceSuite(() => cluster, { aclsAndSnapshots: false });

test("any path resolves as POSIX has it", async () => {
  await using fs = await connect(cluster.uri);
  const path = fc.string({ unit: fc.constantFrom("/", ".", "a", "\n"), minLength: 1 });
  const check = (text) => expect(fs.resolve(text)).toBe(posix.resolve(fs.resolve("."), text));
  fc.assert(
    fc.property(path, (text) => void check(text)),
    { ...seeded, numRuns: 2000 },
  );
});

test("an idle client lets the process end, even with a file open", async () => {
  const script = `
    import { connect } from "howdah/hdfs";
    const file = await (await connect()).open("/idle", "wx");
    await file.write("x");
    await file.hflush();
    console.log("flushed");`;
  const env = { HADOOP_CONF_DIR: cluster.confDir };
  const outcome = await run(process.execPath, ["--input-type=module", "-e", script], { env });
  expect(outcome).toMatchObject({ code: 0, stdout: "flushed\n" });
});

test("a write that cannot finish is never reported as done", async () => {
  await using doomed = await startCluster();
  const conf = { "ipc.client.connect.max.retries": 0 };
  await using fs = await connect(undefined, { confDir: doomed.confDir, conf });
  const file = await fs.open("/file", "wx");
  await file.write("before");
  await file.hflush();
  await doomed.stop();
  await expect(file.write("after").then(() => file.hflush())).rejects.toMatchObject({ code: "EIO" });
  await expect(file.close()).rejects.toMatchObject({ code: "EIO" });
});

test("a listing of several pages is whole, and one left early can lose its next page in silence", async () => {
  await using fs = await connect(cluster.uri);
  const names = Array.from({ length: 2001 }, (_, number) => String(10_000 + number));
  await Promise.all(names.map((name) => fs.mkdir(`/pages/${name}`, { recursive: true })));
  expect(await fs.readdir("/pages")).toEqual(names);

  const entries = fs.opendir("/pages");
  expect((await entries.next()).value).toMatchObject({ name: names[0], path: `/pages/${names[0]}` });
  await entries.return();
  // An unhandled rejection would fail the run.
  await fs.close();
});

test("a signal ends connect, and not the file system that connect gave", async () => {
  const reason = new Error("Enough");
  await expect(connect(cluster.uri, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);

  const [during, after] = [new AbortController(), new AbortController()];
  const connecting = connect(cluster.uri, { signal: during.signal });
  during.abort(reason);
  await expect(connecting).rejects.toBe(reason);

  await using fs = await connect(cluster.uri, { signal: after.signal });
  after.abort(reason);
  expect((await fs.stat("/")).isDirectory()).toBe(true);
});
