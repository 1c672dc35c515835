import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type JavaHdfs, startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { type JavaShell, startJavaShell } from "../../harness/peers/java-shell.ts";
import { createZones, type Kms, PROVIDER_KEY, startKms } from "../../harness/peers/kms.ts";
import { flow, hdfsSink, spoolSource, startOurAgent } from "../../harness/peers/main-job.ts";
import { howdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { EventBatch } from "../../src/flume/index.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";
import { startSink } from "../agent/sinks/support.ts";
import { tempDir } from "../support/temp.ts";

const BLOCK = 64 * 1024;
const BYTES = seededBytes(5 * BLOCK + 7);
let kms: Kms;
let hdfs: JavaHdfs;
let shell: JavaShell;
let fs: FileSystem;
const java = (args: string[], input?: Buffer) => shell.output(args, { confDir: hdfs.confDir, input });
const dfs = (...args: string[]) => howdah(["dfs", ...args], { env: { HADOOP_CONF_DIR: hdfs.confDir } });
const same = (got: Buffer, wanted: Buffer) => expect(got.equals(wanted), `${wanted.length} bytes`).toBe(true);

beforeAll(async () => {
  kms = await startKms({
    keys: { aes128: [128], aes192: [192], aes256: [256] },
    acls: { "hadoop.kms.blacklist.DECRYPT_EEK": "mallory" },
  });
  hdfs = await startJavaHdfs({ dataNodes: 3, config: { [PROVIDER_KEY]: kms.uri, "fs.trash.interval": 60 } });
  shell = await startJavaShell();
  fs = await connect(undefined, { confDir: hdfs.confDir, conf: { "dfs.blocksize": BLOCK } });
  const zones = { "/zone": "aes128", "/aes192": "aes192", "/aes256": "aes256", "/spare": "aes128" };
  for (const zone of Object.keys(zones)) await fs.mkdir(zone);
  await createZones(hdfs.clientConfig, zones);
});

afterAll(async () => {
  await fs?.close();
  await Promise.all([shell?.stop(), hdfs?.stop(), kms?.stop()]);
});

test("each side reads what the other wrote, and the stored bytes are not the plain ones", async () => {
  const lengths = [0, 1, 15, 16, 17, BLOCK - 1, BLOCK, BLOCK + 1];
  const cases = [...lengths.map((length) => ["/zone", length]), ["/aes192", 99], ["/aes256", BYTES.length]];
  for (const [zone, length] of cases) {
    const [bytes, ours, theirs] = [
      BYTES.subarray(0, length),
      `${zone}/ours-${length}`,
      `${zone}/java-${length}`,
    ];
    await fs.writeFile(ours, bytes);
    same(await java(["-cat", ours]), bytes);
    await java(["-D", `dfs.blocksize=${BLOCK}`, "-put", "-", theirs], bytes);
    same(await fs.readFile(theirs), bytes);
    const raw = await fs.readFile(`/.reserved/raw${ours}`);
    expect(raw.length).toBe(length);
    if (length >= 15) expect(raw.includes(bytes.subarray(-15))).toBe(false);
  }
  expect([(await fs.stat("/zone/ours-1")).isEncrypted, (await fs.stat("/")).isEncrypted]).toEqual([
    true,
    false,
  ]);
  await using web = await connect(`webhdfs://127.0.0.1:${hdfs.httpPorts[0]}`, { confDir: hdfs.confDir });
  expect([(await web.stat("/zone")).isEncrypted, (await web.stat("/")).isEncrypted]).toEqual([true, false]);
  const file = await fs.open(`/aes256/java-${BYTES.length}`);
  for (const at of [1, 15, 16, 513, BLOCK - 3, 4 * BLOCK + 17])
    same(
      (await file.read(Buffer.alloc(BLOCK - 20), 0, BLOCK - 20, at)).buffer,
      BYTES.subarray(at, at + BLOCK - 20),
    );
  const { bytes } = await fs.checksum(file.path);
  expect(String(await java(["-checksum", file.path]))).toContain(bytes.toString("hex"));
});

test("flushes, appends and truncation keep the key stream in step with Java's", async () => {
  const path = "/zone/growing";
  const file = await fs.open(path, "wx");
  await file.write(BYTES.subarray(0, 5));
  await file.hflush();
  same(await java(["-cat", path]), BYTES.subarray(0, 5));
  await file.write(BYTES.subarray(5, 1003));
  await file.close();
  await java(["-appendToFile", "-", path], BYTES.subarray(1003, BLOCK + 9));
  await fs.appendFile(path, "to be cut off");
  await fs.truncate(path, BLOCK + 3);
  await fs.appendFile(path, BYTES.subarray(BLOCK + 3, 2 * BLOCK + 1));
  await fs.appendFile(path, BYTES.subarray(2 * BLOCK + 1), { newBlock: true });
  same(await java(["-cat", path]), BYTES);
  same(await fs.readFile(path), BYTES);
});

test("an erasure-coded file in a zone", async () => {
  await fs.mkdir("/zone/cold");
  await fs.enableErasureCodingPolicy("XOR-2-1-1024k");
  await fs.setErasureCodingPolicy("/zone/cold", "XOR-2-1-1024k");
  const bytes = seededBytes(3 * 2 ** 20 + 5);
  await fs.writeFile("/zone/cold/ours", bytes, { blockSize: 2 ** 20 });
  expect(await fs.stat("/zone/cold/ours")).toMatchObject({ isErasureCoded: true, isEncrypted: true });
  await java(["-cp", "/zone/cold/ours", "/zone/cold/theirs"]);
  same(await java(["-cat", "/zone/cold/ours"]), bytes);
  same(await fs.readFile("/zone/cold/theirs"), bytes);
});

test("a published file takes its folder's zone and policy, and its staged events are in the zone and replicated", async () => {
  const folder = "/aes192/lake";
  await fs.mkdir(folder);
  await fs.enableErasureCodingPolicy("XOR-2-1-1024k");
  await fs.setErasureCodingPolicy(folder, "XOR-2-1-1024k");
  const keys = { "hdfs.path": `${hdfs.uri}/%{zone}/lake`, "hdfs.fileType": "Parquet" };
  const sink = await startSink(keys, { hadoopConf: { [PROVIDER_KEY]: kms.uri } });
  const files = async () =>
    (await fs.readdir(folder, { withFileTypes: true })).map((file) => [
      file.name,
      file.isEncrypted,
      file.isErasureCoded,
    ]);
  await sink.channel.put(EventBatch.from([{ headers: { zone: "aes192" }, body: "secret" }]));
  await sink.deliver(1);
  expect(await files()).toEqual([[expect.stringMatching(/^_.*\.staged\.tmp$/), true, false]]);
  await sink.close();
  expect(await files()).toEqual([[expect.stringMatching(/\.parquet$/), true, true]]);
  expect((await dfs("-text", `${folder}/*`)).stdout).toContain('"body":"secret"');
});

test("a user whom the KMS refuses gets no bytes, and leaves no file and no lease", async () => {
  await fs.mkdir("/zone/open");
  await fs.writeFile("/zone/open/file", "secret");
  for (const path of ["/zone/open", "/zone/open/file"]) await fs.chmod(path, 0o777);
  await using mallory = await connect(undefined, { confDir: hdfs.confDir, user: "mallory" });
  const refusal = /^EACCES: The KMS at localhost:\d+ refused: .*mallory/;
  await expect(mallory.readFile("/zone/open/file")).rejects.toThrow(refusal);
  await expect(mallory.appendFile("/zone/open/file", "more")).rejects.toThrow(refusal);
  await expect(mallory.writeFile("/zone/open/new", "more")).rejects.toThrow(refusal);
  expect(await fs.readdir("/zone/open")).toEqual(["file"]);
  expect(await fs.isFileClosed("/zone/open/file")).toBe(true);
  expect(await fs.readFile("/zone/open/file", "utf8")).toBe("secret");
});

test("-rm uses the zone's trash, -mv stays inside the zone, and a raw copy keeps its key", async () => {
  const user = fs.home.split("/").at(-1);
  await fs.writeFile("/zone/doomed", "plain");
  expect(await dfs("-mv", "/zone/doomed", "/out")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/can't be moved/),
  });
  await expect(fs.rename("/zone/doomed", "/aes192/in")).rejects.toMatchObject({ code: "EXDEV" });
  expect((await dfs("-cp", "/.reserved/raw/zone/doomed", "/zone/copy")).stderr).toMatch(/or neither/);
  expect((await dfs("-cp", "/.reserved/raw/zone/doomed", "/.reserved/raw/zone/copy")).stderr).toBe("");
  expect(String(await java(["-cat", "/zone/copy"]))).toBe("plain");

  const trashed = `/zone/.Trash/${user}/Current/zone/doomed`;
  expect((await dfs("-rm", "/zone/doomed")).stderr).toContain(`to trash at: ${hdfs.uri}${trashed}\n`);
  await java(["-rm", "/zone/copy"]);
  expect(await fs.readdir(join(trashed, ".."))).toEqual(["copy", "doomed"]);
  expect(await fs.moveToTrash(trashed)).toBeUndefined();
  expect(await fs.moveToTrash("/spare")).toBe(`${fs.home}/.Trash/Current/spare`);
  await fs.expungeTrash({ immediate: true });
  expect(await fs.readdir(`/zone/.Trash/${user}`)).toEqual([]);
});

test("the sink stores each line once across a kill, and never writes to a file that it has cut", async () => {
  const [dir, spool] = [tempDir(), tempDir()];
  const lines = Array.from({ length: 40_000 }, (_, number) => `line ${number}`);
  writeFileSync(join(spool, "app.log"), `${lines.join("\n")}\n`);
  const config = flow(spoolSource(spool), { ...hdfsSink("/zone/logs"), "hdfs.batchSize": 500 }, "file");
  const names = () => fs.readdir("/zone/logs").catch(() => []);
  const stored = async () =>
    (await Promise.all((await names()).map((name) => fs.readFile(`/zone/logs/${name}`, "utf8")))).join("");
  await using first = await startOurAgent({ config, dir, confDir: hdfs.confDir });
  await expect.poll(stored, { timeout: 60_000, interval: 10 }).not.toBe("");
  await first.stop("SIGKILL");
  const [cut] = await names();
  const before = await fs.readFile(`/.reserved/raw/zone/logs/${cut}`);

  await using second = await startOurAgent({ config, dir, confDir: hdfs.confDir });
  await expect.poll(async () => (await names()).includes(cut), { timeout: 60_000 }).toBe(false);
  await expect.poll(stored, { timeout: 60_000, interval: 200 }).toMatch(/line 39999\n$/);
  expect((await second.stop()).code, second.stderr).toBe(0);
  same(await java(["-cat", "/zone/logs/*"]), Buffer.from(`${lines.join("\n")}\n`));
  // Other bytes at the same offsets would use the key stream twice.
  const after = await fs
    .readFile(`/.reserved/raw/zone/logs/${cut.replace(/^_|\.tmp$/g, "")}`)
    .catch(() => Buffer.of());
  same(after, before.subarray(0, after.length));
});
