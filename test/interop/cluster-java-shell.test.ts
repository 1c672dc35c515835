import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startJava } from "../../harness/peers/java.ts";
import { startJavaShell } from "../../harness/peers/java-shell.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

let shell: Awaited<ReturnType<typeof startJavaShell>>;
beforeAll(async () => {
  shell = await startJavaShell();
});
afterAll(() => shell?.stop());

test.each([1, 3])("Java's shell keeps files on %i DataNodes, across a restart", async (datanodes) => {
  const [dir, local] = [tempDir(), join(tempDir(), "local")];
  const bytes = seededBytes(2_500_001);
  writeFileSync(local, bytes);
  const dfs = (...args: string[]) => shell.output(args, { confDir: join(dir, "conf"), user: "alice" });
  {
    await using _cluster = await startCluster({ dir, datanodes, permissions: false });
    await dfs("-mkdir", "-p", "/a/b", "/gone/below");
    await dfs("-D", "dfs.blocksize=1048576", "-put", local, "/a/first");
    await dfs("-mv", "/a/first", "/a/b");
    await dfs("-touchz", "/a/b/é");
    await dfs("-chmod", "600", "/a/b/é");
    await dfs("-cp", "/a/b/first", "/gone/copy");
    expect((await dfs("-cat", "/gone/copy")).equals(bytes)).toBe(true);
    await dfs("-rm", "-r", "/gone");
  }
  await using cluster = await startCluster({ dir });
  const rows = String(await dfs("-ls", "-R", "/"))
    .replace(/\d{4}-\S+ \S+ /g, "")
    .replace(/ +/g, " ");
  expect(rows.trimEnd().split("\n")).toEqual([
    "drwxr-xr-x - alice supergroup 0 /a",
    "drwxr-xr-x - alice supergroup 0 /a/b",
    `-rw------- ${datanodes} alice supergroup 0 /a/b/é`,
    `-rw-r--r-- ${datanodes} alice supergroup 2500001 /a/b/first`,
  ]);
  expect((await dfs("-cat", "/a/b/first")).equals(bytes)).toBe(true);
  expect(await dfs("-tail", "/a/b/first")).toEqual(bytes.subarray(-1024));
  await using fs = await connect(cluster.uri);
  expect((await fs.readFile("/a/b/first")).equals(bytes)).toBe(true);
});

test("Java's shell understands the refusals", async () => {
  await using cluster = await startCluster();
  const dfs = (...args: string[]) => shell.run(args, { confDir: cluster.confDir });
  await dfs("-touchz", "/file");
  expect((await dfs("-cat", "/absent")).stderr).toContain("No such file or directory");
  expect((await dfs("-mkdir", "/file")).stderr).toContain("Is not a directory");
  expect((await dfs("-mkdir", "-p", "/file/a/b")).stderr).toContain("/file (is not a directory)");
  expect((await dfs("-createSnapshot", "/")).stderr).toContain("Unknown method createSnapshot");
});

test("what Java has flushed can be read while the file is open, and after a restart", async () => {
  const dir = tempDir();
  const bytes = seededBytes(5000);
  await using java = await startJava({ peer: "hadoop", main: "FlushingWriter" });
  const expectOpenFile = async (length: number) =>
    expect(await shell.output(["-cat", "/open"], { confDir: join(dir, "conf") })).toEqual(
      bytes.subarray(0, length),
    );
  {
    await using cluster = await startCluster({ dir, datanodes: 2 });
    await java.ask("create", [`${cluster.uri}/open`]);
    let written = 0;
    for (const [end, flush] of [
      [10, "hflush"],
      [700, "hflush"],
      [700, "hsync"],
      [2048, "hflush"],
      [5000, "hsync"],
    ]) {
      await java.ask(flush, [bytes.subarray(written, end)]);
      written = end;
      await expectOpenFile(written);
    }
  }
  await using cluster = await startCluster({ dir });
  await expectOpenFile(5000);
  await using fs = await connect(cluster.uri);
  expect(await fs.readFile("/open")).toEqual(bytes);
});
