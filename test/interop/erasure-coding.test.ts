/** XOR-2-1, which the shared cluster's three DataNodes can hold. `test/long/` has every policy. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { groupsOf } from "../../harness/peers/block-groups.ts";
import { proxyHdfs } from "../../harness/peers/hdfs-proxy.ts";
import type { HdfsLocation } from "../../harness/peers/java-hdfs.ts";
import { type JavaShell, startJavaShell } from "../../harness/peers/java-shell.ts";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { howdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";
import { avroSource, eventually, runFlow } from "../agent/support.ts";
import { CELL, damage, expectBytes, smallBlocks } from "../hdfs/striped/support.ts";
import { tempDir } from "../support/temp.ts";

const XOR = "XOR-2-1-1024k";
const root = "/erasure-coding";
const bytes = seededBytes(7 * CELL + 123);
let hdfs: HdfsLocation;
let java: JavaShell;
let fs: FileSystem;

beforeAll(async () => {
  [hdfs, java] = await Promise.all([sharedHdfs(), startJavaShell()]);
  fs = await connect(hdfs.uri, { conf: smallBlocks });
  await fs.mkdir(root);
  await fs.enableErasureCodingPolicy(XOR);
  await fs.setErasureCodingPolicy(root, XOR);
});
afterAll(() => Promise.all([fs?.close(), java?.stop()]));

const javaReads = (path) => java.output(["-cat", path], hdfs);
const ours = (args, options) => howdah(args, { env: { HADOOP_CONF_DIR: hdfs.confDir }, ...options });

test("each side reads what the other wrote, and both give the same checksums", async () => {
  await java.output(["-put", "-", `${root}/theirs`], { ...hdfs, config: smallBlocks, input: bytes });
  await fs.writeFile(`${root}/ours`, bytes);
  expect((await fs.stat(`${root}/ours`)).isErasureCoded).toBe(true);
  expectBytes(await fs.readFile(`${root}/theirs`), bytes);
  expectBytes(await javaReads(`${root}/ours`), bytes);
  for (const mode of ["MD5MD5CRC", "COMPOSITE_CRC"]) {
    const args = ["-D", `dfs.checksum.combine.mode=${mode}`, "-checksum", `${root}/ours`, `${root}/theirs`];
    expect((await ours(["dfs", ...args])).stdout).toBe(String(await java.output(args, hdfs)));
  }
});

test("both sides decode a damaged block from our parity, and a second is an error", async () => {
  for (const [name, read] of Object.entries({ java: javaReads, howdah: (path) => fs.readFile(path) })) {
    const path = `${root}/damaged-for-${name}`;
    await fs.writeFile(path, bytes);
    const [first, second] = await groupsOf(hdfs, path);
    damage(first[0], CELL + 70_000);
    damage(second[1], 5);
    expectBytes(await read(path), bytes, name);
  }
  await fs.writeFile(`${root}/lost`, bytes);
  const [group] = await groupsOf(hdfs, `${root}/lost`);
  for (const index of [1, 2]) damage(group[index], 100);
  await expect(fs.readFile(`${root}/lost`)).rejects.toThrow(
    /^EIO: .* than the 1 that XOR-2-1-1024k .*checksum error/,
  );
});

test("a write goes on when a DataNode's link is cut", async () => {
  const { uri, dataNodes } = await proxyHdfs(hdfs);
  await using proxied = await connect(uri, { conf: smallBlocks });
  const file = await proxied.open(`${root}/cut`, "w", { replicated: false });
  await file.write(bytes.subarray(0, 3 * CELL));
  await vi.waitUntil(() => file.acknowledgedLength === 2 * CELL, { timeout: 60_000 });
  dataNodes[0].cut();
  await file.write(bytes.subarray(3 * CELL));
  await file.close();
  expectBytes(await javaReads(`${root}/cut`), bytes);
});

test("what a striped file cannot do is refused, and a file that needs it is replicated", async () => {
  const path = `${root}/striped`;
  const file = await fs.open(path, "w", { replicated: false });
  await file.write("one,");
  await expect(file.hsync()).rejects.toThrow(/^ENOTSUP: .*replicated: true/);
  await file.close();
  await expect(fs.appendFile(path, "two")).rejects.toThrow(/^ENOTSUP: .*newBlock/);
  await expect(fs.truncate(path, 1)).rejects.toMatchObject({ code: "ENOTSUP" });
  await fs.appendFile(path, "two", { newBlock: true });
  expect([await fs.readFile(path, "utf8"), String(await javaReads(path))]).toEqual(["one,two", "one,two"]);

  await fs.writeFile(`${root}/asked`, "", { replicated: true });
  await fs.appendFile(`${root}/appended`, "");
  await using flushed = await fs.open(`${root}/flushed`, "w");
  await flushed.write("seen");
  await flushed.hflush();
  expect(await fs.readFile(flushed.path, "utf8")).toBe("seen");
  for (const name of ["asked", "appended", "flushed"])
    expect((await fs.stat(`${root}/${name}`)).replication).toBe(3);
});

test("a policy that an administrator added, with small cells, is written, summed and decoded", async () => {
  const file = join(tempDir(), "policies.xml");
  const schema = '<schema id="s"><codec>rs</codec><k>2</k><m>1</m><options> </options></schema>';
  const policy = "<policy><schema>s</schema><cellsize>4096</cellsize></policy>";
  const parts = `<layoutversion>1</layoutversion><schemas>${schema}</schemas><policies>${policy}</policies>`;
  writeFileSync(file, `<configuration>${parts}</configuration>`);
  await java.output(["ec", "-addPolicies", "-policyFile", file], hdfs);
  await fs.enableErasureCodingPolicy("RS-2-1-4k");
  await fs.mkdir(`${root}/added`);
  await fs.setErasureCodingPolicy(`${root}/added`, "RS-2-1-4k");
  const some = bytes.subarray(0, 300_001);
  for (const [name, read] of Object.entries({ java: javaReads, howdah: (path) => fs.readFile(path) })) {
    const path = `${root}/added/${name}`;
    await fs.writeFile(path, some);
    const sum = (await fs.checksum(path)).bytes.toString("hex");
    expect(String(await java.output(["-checksum", path], hdfs))).toContain(sum);
    damage((await groupsOf(hdfs, path))[0][0], 70_000);
    expectBytes(await read(path), some, name);
  }
});

test("the files that the sink flushes are replicated", async () => {
  const dir = `${root}/sink`;
  const { agent, troubles } = await runFlow({
    source: avroSource,
    sink: { type: "hdfs", "hdfs.path": hdfs.uri + dir, "hdfs.fileType": "DataStream", "hdfs.rollCount": 0 },
  });
  await using client = createRpcClient({ hosts: [`127.0.0.1:${agent.addresses.get("r").port}`] });
  await client.append({ body: "flushed" });
  await eventually(async () => {
    const [open] = await fs.readdir(dir, { withFileTypes: true });
    expect([open.isErasureCoded, await fs.readFile(open.path, "utf8")]).toEqual([false, "flushed\n"]);
  });
  expect(troubles()).toEqual([]);
});

test("a file that the sink publishes whole takes the folder's policy", async () => {
  const dir = `${root}/published`;
  const { agent, troubles } = await runFlow({
    source: avroSource,
    sink: {
      type: "hdfs",
      "hdfs.path": hdfs.uri + dir,
      "hdfs.fileType": "Parquet",
      "hdfs.rollCount": 1,
      "hdfs.recoveryDir": tempDir(),
    },
  });
  await using client = createRpcClient({ hosts: [`127.0.0.1:${agent.addresses.get("r").port}`] });
  await client.append({ body: "published" });
  const file = await eventually(async () => {
    const found = (await fs.readdir(dir, { withFileTypes: true })).find(({ name }) =>
      /^\w.*\.parquet$/.test(name),
    );
    expect(found).toBeDefined();
    return found;
  });
  expect(file.isErasureCoded).toBe(true);
  expect(String(await javaReads(file.path))).toMatch(/^PAR1.*PAR1$/s);
  expect(troubles()).toEqual([]);
});

test("howdah ec prints what hdfs ec does", async () => {
  const dir = `${root}/policies`;
  await fs.mkdir(`${dir}/empty`, { recursive: true });
  for (const line of [
    `-setPolicy -path ${dir} -replicate`,
    `-getPolicy -path ${dir}`,
    `-setPolicy -path ${dir}/empty`,
    `-getPolicy -path ${hdfs.uri}${dir}/empty`,
    `-setPolicy -policy ${XOR} -path ${dir}`,
    `-enablePolicy -policy ${XOR}`,
    "-disablePolicy -policy RS-10-4-1024k",
    "-listPolicies",
  ]) {
    const args = ["ec", ...line.split(" ")];
    const { stdout, code } = await ours(args);
    expect([stdout, code], line).toEqual([String(await java.output(args, hdfs)), 0]);
  }
  expect((await ours(["ec", "-unsetPolicy", "-path", `${dir}/empty`])).code).toBe(0);
  expect((await fs.getErasureCodingPolicy(`${dir}/empty`)).name).toBe(XOR);
  expect(await ours(["ec", "-setPolicy", "-path", dir, "-policy", "RS-1-1"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^ec: Policy 'RS-1-1' does not match any enabled/),
  });
  expect(await ours(["ec", "-getPolicy"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/needs -path/),
  });
});
