/** Every built-in policy, on one real cluster of 14 DataNodes with block tokens. The last tests stop nodes for good. */
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { groupsOf } from "../../harness/peers/block-groups.ts";
import { proxyHdfs } from "../../harness/peers/hdfs-proxy.ts";
import { type JavaHdfs, startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { type JavaShell, startJavaShell } from "../../harness/peers/java-shell.ts";
import { silence } from "../../harness/proxy-faults.ts";
import { seeded, seededBytes } from "../../harness/seeded.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";
import { CELL, damage, expectBytes, smallBlocks } from "../hdfs/striped/support.ts";

const POLICIES = [
  { name: "XOR-2-1-1024k", data: 2, parity: 1 },
  { name: "RS-3-2-1024k", data: 3, parity: 2 },
  { name: "RS-6-3-1024k", data: 6, parity: 3 },
  { name: "RS-10-4-1024k", data: 10, parity: 4 },
];
const LEGACY = { name: "RS-LEGACY-6-3-1024k", data: 6, parity: 3 };
const RS_3_2 = POLICIES[1];

const source = seededBytes(42 * CELL);
const first = (length) => source.subarray(0, length);
/** Two full block groups, and a third of a cell and a bit. */
const longest = ({ data }) => (4 * data + 1) * CELL + 7;
const lengthsOf = (policy) => [
  0,
  1,
  ...[CELL, policy.data * CELL].flatMap((length) => [length - 1, length, length + 1]),
  longest(policy),
];

const conf = { ...smallBlocks, "dfs.client.retry.window.base": "10" };
const local = mkdtempSync(join(tmpdir(), "howdah-striped-"));
let hdfs: JavaHdfs;
let java: JavaShell;
let fs: FileSystem;

beforeAll(async () => {
  // Damage and losses must stay as the tests leave them, so the NameNode has nothing rebuilt.
  const config = { "dfs.block.access.token.enable": true, "dfs.namenode.redundancy.interval.seconds": 3600 };
  [hdfs, java] = await Promise.all([startJavaHdfs({ dataNodes: 14, config }), startJavaShell()]);
  fs = await connect(hdfs.uri, { conf });
  for (const { name } of [...POLICIES, LEGACY]) {
    await fs.enableErasureCodingPolicy(name);
    await fs.mkdir(`/${name}/ours`, { recursive: true });
    await fs.setErasureCodingPolicy(`/${name}`, name);
  }
});
afterAll(async () => {
  await Promise.all([fs?.close(), java?.stop(), hdfs?.stop()]);
  rmSync(local, { recursive: true, force: true });
});

const javaDoes = (...args) => java.output(args, { ...hdfs, config: conf });

async function javaWritesAll(policy) {
  const dir = join(local, policy.name);
  mkdirSync(dir);
  for (const length of lengthsOf(policy)) writeFileSync(join(dir, String(length)), first(length));
  await javaDoes("-put", dir, `/${policy.name}/theirs`);
}

async function javaReads(path) {
  await javaDoes("-get", "-f", path, join(local, "got"));
  return readFileSync(join(local, "got"));
}

/** Reads seeded ranges that start and end near the edges of cells, and others anywhere. */
async function checkRanges(client, path, size) {
  const file = await client.open(path);
  const nearEdge = fc.tuple(fc.nat(Math.floor(size / CELL)), fc.integer({ min: -600, max: 600 }));
  const offset = fc.oneof(
    nearEdge.map(([cell, by]) => Math.max(0, cell * CELL + by)),
    fc.nat(size),
  );
  const length = fc.oneof(fc.nat(1200), fc.nat(4 * CELL));
  for (const [start, count] of fc.sample(fc.tuple(offset, length), { ...seeded, numRuns: 25 })) {
    const { bytesRead, buffer } = await file.read(Buffer.alloc(count), 0, count, start);
    expectBytes(
      buffer.subarray(0, bytesRead),
      first(size).subarray(start, start + count),
      `${count} at ${start}`,
    );
  }
}

const blockFilesOf = async (path) =>
  (await groupsOf(hdfs, path)).flatMap((group) => Array.from(group, (block) => block?.file()));

test.each(POLICIES)("$name: each side reads the other's files, whose blocks are the same", async (policy) => {
  await javaWritesAll(policy);
  for (const length of lengthsOf(policy)) {
    const [ours, theirs] = [`/${policy.name}/ours/${length}`, `/${policy.name}/theirs/${length}`];
    await fs.writeFile(ours, first(length));
    expect(await fs.getErasureCodingPolicy(ours)).toMatchObject({
      name: policy.name,
      dataUnits: policy.data,
    });
    expectBytes(await fs.readFile(theirs), first(length), theirs);
    expectBytes(await javaReads(ours), first(length), ours);

    await vi.waitFor(async () => {
      const [ourBlocks, theirBlocks] = [await blockFilesOf(ours), await blockFilesOf(theirs)];
      expect(ourBlocks.map(Boolean), ours).toEqual(theirBlocks.map(Boolean));
      for (const [at, file] of ourBlocks.entries())
        if (file) expectBytes(readFileSync(file), readFileSync(theirBlocks[at]), `${ours}, block ${at}`);
    }, 30_000);
    for (const combineMode of ["MD5MD5CRC", "COMPOSITE_CRC"]) {
      const printed = await javaDoes("-D", `dfs.checksum.combine.mode=${combineMode}`, "-checksum", theirs);
      const { algorithm, bytes } = await fs.checksum(ours, { combineMode });
      expect(String(printed)).toContain(`\t${algorithm}\t${bytes.toString("hex")}`);
    }
  }
  await checkRanges(fs, `/${policy.name}/theirs/${longest(policy)}`, longest(policy));
});

test("RS-LEGACY is read while its data blocks are whole, and a new file in its folder is replicated", async () => {
  await javaWritesAll(LEGACY);
  for (const length of lengthsOf(LEGACY))
    expectBytes(await fs.readFile(`/${LEGACY.name}/theirs/${length}`), first(length));
  const path = `/${LEGACY.name}/theirs/${CELL + 1}`;
  await expect(fs.appendFile(path, "x", { newBlock: true })).rejects.toThrow(/^ENOTSUP: .*can only be read/);
  damage((await groupsOf(hdfs, path))[0][0], 9);
  await expect(fs.readFile(path)).rejects.toThrow(/^EIO: .*cannot decode RS-LEGACY-6-3-1024k/);

  await fs.writeFile(`/${LEGACY.name}/new`, "kept", { flag: "wx" });
  expect(await fs.stat(`/${LEGACY.name}/new`)).toMatchObject({ isErasureCoded: false, replication: 3 });
  expect(String(await javaReads(`/${LEGACY.name}/new`))).toBe("kept");
});

test("short groups in mid-file, after appends and with a block size that is no multiple of a cell", async () => {
  const path = `/${RS_3_2.name}/appended`;
  await fs.writeFile(path, first(CELL + 5), { blockSize: 1.5 * CELL });
  await fs.appendFile(path, source.subarray(CELL + 5, 9 * CELL), { newBlock: true });
  expectBytes(await javaReads(path), first(9 * CELL));
  await checkRanges(fs, path, 9 * CELL);
});

test("a file that is being written shows its complete groups, and its lease can be recovered", async () => {
  const path = `/${RS_3_2.name}/open`;
  const file = await fs.open(path, "w", { replicated: false });
  await file.write(first(10 * CELL));
  await vi.waitUntil(() => file.acknowledgedLength === 9 * CELL, 60_000);
  expectBytes(await fs.readFile(path), first(6 * CELL));
  file.abandon();
  await fs.recoverLease(path);
  await vi.waitUntil(() => fs.isFileClosed(path), { timeout: 60_000, interval: 200 });
  expectBytes(await fs.readFile(path), first(9 * CELL));
});

test.each(POLICIES)(
  "$name: as many damaged blocks as it has parity are decoded and reported",
  async (policy) => {
    const [path, size] = [`/${policy.name}/damaged`, 2 * policy.data * CELL];
    const writeDamaged = async (count) => {
      await fs.writeFile(path, first(size));
      const group = await vi.waitFor(async () => {
        const [blocks] = await groupsOf(hdfs, path);
        expect(Object.keys(blocks)).toHaveLength(policy.data + policy.parity);
        return blocks;
      }, 30_000);
      for (let index = 0; index < count; index++) damage(group[index], CELL + 100_000 * index);
    };
    await writeDamaged(policy.parity);
    expectBytes(await fs.readFile(path), first(size));
    expect(Object.keys((await groupsOf(hdfs, path))[0])).toHaveLength(policy.data);

    await writeDamaged(policy.parity + 1);
    const pieces = [];
    const readAll = async () => {
      for await (const piece of (await fs.open(path)).chunks()) pieces.push(piece);
    };
    await expect(readAll()).rejects.toThrow(`than the ${policy.parity} that ${policy.name} can make up for`);
    const given = Buffer.concat(pieces);
    expectBytes(given, first(given.length));
  },
);

test("a reader outlives its block tokens", async () => {
  await hdfs.setBlockTokenLifetime(3000);
  const file = await fs.open(`/${RS_3_2.name}/ours/${longest(RS_3_2)}`);
  await hdfs.setBlockTokenLifetime(600 * 60_000);
  await new Promise((resolve) => setTimeout(resolve, 3100));
  expectBytes(await file.readFile(), first(longest(RS_3_2)));
});

describe("through proxies", () => {
  const size = longest(RS_3_2);
  /** Has a silence probed after two seconds. */
  const impatient = { ...conf, "dfs.client.socket-timeout": "12000" };

  test("a read goes on when two nodes are silent, or hang up in mid-stream again and again", async () => {
    const path = `/${RS_3_2.name}/ours/${size}`;
    const [group] = await groupsOf(hdfs, path);
    const hangUp = (proxy) => {
      proxy.toClient = (chunk, { client }) => (client.bytesWritten > 300_000 ? void client.end() : chunk);
    };
    for (const faults of [
      [silence, silence],
      [hangUp, silence],
    ]) {
      const { uri, dataNodes } = await proxyHdfs(hdfs);
      await using proxied = await connect(uri, { conf: impatient });
      for (const [index, fault] of faults.entries()) fault(dataNodes[group[index].node]);
      expectBytes(await proxied.readFile(path), first(size));
    }
  });

  async function writeWith(path, faults) {
    const { uri, dataNodes } = await proxyHdfs(hdfs);
    await using proxied = await connect(uri, { conf: impatient });
    const file = await proxied.open(path, "w", { replicated: false });
    await file.write(first(4 * CELL));
    await vi.waitUntil(() => file.acknowledgedLength > 0, 60_000);
    const nodes = await hdfs.pipelineOf(path);
    for (const [index, fault] of Object.entries(faults)) fault(dataNodes[nodes[index]]);
    await file.write(source.subarray(4 * CELL, size));
    await file.close();
  }
  const cut = (proxy) => proxy.cut();

  test("a write goes on with one node silent and one cut off, whose blocks are left out", async () => {
    const path = `/${RS_3_2.name}/survived`;
    await writeWith(path, { 0: silence, 3: cut });
    await hdfs.triggerBlockReports();
    expect(Object.keys((await groupsOf(hdfs, path))[0])).toEqual(["1", "2", "4"]);
    expectBytes(await javaReads(path), first(size));
    expectBytes(await fs.readFile(path), first(size));
  });

  test("a third loss fails the write", async () => {
    await expect(writeWith(`/${RS_3_2.name}/failed`, { 0: cut, 2: cut, 4: cut })).rejects.toThrow(
      /^EIO: More blocks of a group are lost than the 2 that RS-3-2-1024k/,
    );
  });
});

describe("with DataNodes stopped", () => {
  const stopped = new Set();

  // Each policy has one more parity block than the one before, and so stops one more node.
  test.each(POLICIES)("$name: both sides read all our files with $parity stopped", async (policy) => {
    const size = longest(policy);
    const dying = `/${policy.name}/while-stopping`;
    const file = await fs.open(dying, "w", { replicated: false });
    await file.write(first(policy.data * CELL));
    await vi.waitUntil(() => file.acknowledgedLength > 0, 60_000);
    // It has data of the longest file, and if possible of the one that is being written.
    const holders = (await groupsOf(hdfs, `/${policy.name}/ours/${size}`))
      .flatMap((group) => group.slice(0, policy.data).map(({ node }) => node))
      .filter((node) => !stopped.has(node));
    const writing = await hdfs.pipelineOf(dying);
    const victim = holders.find((node) => writing.includes(node)) ?? holders[0];
    stopped.add(victim);
    await hdfs.stopDataNode(victim);
    await file.write(source.subarray(policy.data * CELL, size));
    await file.close();

    const files = [
      [dying, size],
      ...lengthsOf(policy).map((length) => [`/${policy.name}/ours/${length}`, length]),
    ];
    for (const [path, length] of files) {
      expectBytes(await javaReads(path), first(length), `Java reads ${path}`);
      expectBytes(await fs.readFile(path), first(length), path);
    }
    await using fresh = await connect(hdfs.uri, { conf });
    await checkRanges(fresh, `/${policy.name}/theirs/${size}`, size);
    const [ours, theirs] = [`/${policy.name}/ours/${size}`, `/${policy.name}/theirs/${size}`];
    const { bytes } = await fresh.checksum(ours);
    expect(String(await javaDoes("-checksum", theirs))).toContain(bytes.toString("hex"));
  });

  test("a fifth is too many for RS-10-4", async () => {
    await hdfs.stopDataNode(hdfs.dataNodePorts.findIndex((_, node) => !stopped.has(node)));
    await using fresh = await connect(hdfs.uri, { conf });
    const tooMany = /^EIO: .*than the 4 that RS-10-4-1024k can make up for/;
    await expect(fresh.readFile(`/RS-10-4-1024k/ours/${10 * CELL}`)).rejects.toThrow(tooMany);
    await expect(fresh.writeFile("/RS-10-4-1024k/refused", first(10 * CELL))).rejects.toThrow(tooMany);
  });
});
