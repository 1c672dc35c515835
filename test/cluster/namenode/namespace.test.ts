import { cpSync } from "node:fs";
import { dirname } from "node:path/posix";
import fc from "fast-check";
import { expect, test } from "vitest";
import { projectRoot } from "../../../harness/process.ts";
import { seeded } from "../../../harness/seeded.ts";
import { BlockReportBuilder, readBlockReport } from "../../../src/cluster/block-report.ts";
import { IdTable } from "../../../src/cluster/id-table.ts";
import { EditLog } from "../../../src/cluster/namenode/edits/edit-log.ts";
import { clientHandlers } from "../../../src/cluster/namenode/handlers/client-service.ts";
import { State } from "../../../src/cluster/namenode/state.ts";
import { Children, compareNames } from "../../../src/cluster/namenode/tree/children.ts";
import { File, walk } from "../../../src/cluster/namenode/tree/inodes.ts";
import { pathOf } from "../../../src/cluster/namenode/tree/paths.ts";
import { Quotas } from "../../../src/cluster/namenode/tree/quotas.ts";
import { diskFiles } from "../../../src/journal/files.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { tempDir } from "../../support/temp.ts";

const context = { user: "alice" };
const masked = { perm: 0o755 };
const newFile = { masked, clientName: "c", createFlag: 3, createParent: true, replication: 1, blockSize: 10 };

async function open(files: MemoryDisk, warn = () => {}) {
  const log = await EditLog.open({ folder: "/n", files, warn, checkpointBytes: 200 });
  const identity = { clusterId: "c", poolId: "p", namespaceId: 1, created: 1 };
  if (!log.namespace.identity) log.make({ identity });
  const state = new State(log, { owner: "alice", replication: 1 });
  state.datanodes.register({ datanodeUuid: "d" }, "", new AbortController().signal);
  state.datanodes.get("d").heard([{ remaining: 1000 }], new AbortController().signal);
  return { log, state, calls: clientHandlers(state) };
}

const describeTree = ({ namespace }: EditLog) =>
  JSON.stringify([
    namespace.counters,
    [...walk(namespace.root)].map((inode) => [
      [pathOf(inode), inode.id, inode.access, inode.modified, inode.accessed, inode.writer],
      [inode.tail, inode.replication, namespace.xattrs.get(inode)],
      [
        namespace.quotas.limitsOf(inode).map(({ kind, value }) => `${kind} ${value}`),
        namespace.quotas.usageOf(inode),
      ],
      inode.blocks?.map(({ id, stamp, length }) => [id, stamp, length]),
    ]),
  ]);

test("names sort by their UTF-8 bytes, taken as signed", () => {
  const signed = (name) => Buffer.from(name).map((byte) => byte ^ 0x80);
  const name = fc.string({ unit: fc.constantFrom("a", "b", "é", "\uffee", "😀", "😁", "中"), maxLength: 3 });
  const property = fc.property(
    name,
    name,
    (a, b) => Math.sign(compareNames(a, b)) === Buffer.compare(signed(a), signed(b)),
  );
  fc.assert(property, seeded);
});

test("a large folder stays sorted through adds and removes, and is listed in pages", () => {
  const children = new Children();
  const model = new Set<string>();
  for (const name of fc.sample(fc.nat(5000), { ...seeded, numRuns: 12_000 }).map(String)) {
    expect(children.get(name)?.name).toBe(model.has(name) ? name : undefined);
    if (model.delete(name)) children.remove({ name });
    else children.add({ name }, model.add(name));
  }
  const listed = [];
  while (listed.length < model.size) {
    const { entries, remaining } = children.page(listed.at(-1) ?? "", 700);
    listed.push(...entries.map(({ name }) => name));
    expect(remaining).toBe(model.size - listed.length);
  }
  expect(listed).toEqual([...model].sort());
});

test("a table of ids agrees with a Map through adds and removes", () => {
  const table = new IdTable();
  const model = new Map();
  for (const near of fc.sample(fc.nat(100), { ...seeded, numRuns: 2000 })) {
    const id = near % 3 === 0 ? near * 2 ** 33 : near;
    expect(table.get(id)).toBe(model.get(id));
    if (model.delete(id)) table.remove({ id });
    else table.add(model.set(id, { id }).get(id));
  }
  expect(new Set(table.values())).toEqual(new Set(model.values()));
});

test("a journal in version 1, with every kind of edit, opens", async () => {
  const folder = tempDir();
  cpSync(`${projectRoot}test/fixtures/namenode-v1`, folder, { recursive: true });
  const log = await EditLog.open({ folder, files: diskFiles, warn() {} });
  await log.close();
  const state = new State(log, { owner: "alice" });
  const calls = clientHandlers(state);
  expect([...walk(log.namespace.root)].map(pathOf)).toEqual(["/", "/q", "/q/joined"]);
  expect(calls.getQuotaUsage({ path: "/q" }, context).usage).toMatchObject({ quota: 9n, spaceQuota: 99n });
  expect(calls.listXAttrs({ src: "/q" }, context).xAttrs).toEqual([
    { namespace: "USER", name: "a", value: Buffer.from("b") },
  ]);
  expect(state.locate("/q/joined").inode).toMatchObject({
    blocks: [{ length: 10 }, { length: 2 }],
    tail: { pipeline: ["d"], isTruncated: true, recoveryId: 1004 },
  });
});

test("after a power cut at any write, checkpoints included, a call is all there or not yet acknowledged", async () => {
  const path = fc
    .array(fc.constantFrom("/a", "/b"), { minLength: 1, maxLength: 3 })
    .map((names) => names.join(""));
  const verb = fc.constantFrom(
    "mkdirs",
    "create",
    "create",
    "addBlock",
    "fsync",
    "complete",
    "delete",
    "rename",
    "rename2",
    "setOwner",
    "append",
    "truncate",
    "concat",
    "recoverLease",
    "setReplication",
    "setQuota",
    "setXAttr",
  );
  let checkpoints = 0;
  const property = fc.asyncProperty(
    fc.array(fc.tuple(verb, path, path), { minLength: 30, maxLength: 40 }),
    async (steps) => {
      const files = new MemoryDisk();
      const { log, state, calls } = await open(files);
      await log.durable();
      const trees = [describeTree(log)];
      const cuts = [];
      files.beforeChange = (operation, path) => {
        if (operation === "rename" && path.endsWith("checkpoint")) checkpoints++;
        cuts.push({ acknowledged: trees.length - 1, disk: files.afterPowerCut() });
      };
      for (const [verb, src, dst] of steps) {
        const block = state.locate(src).inode?.blocks?.at(-1);
        const last = block && { blockId: BigInt(block.id), generationStamp: block.stamp, numBytes: 10 };
        const request = {
          ...newFile,
          src,
          dst,
          last,
          previous: last,
          excludeNodes: [],
          client: "c",
          lastBlockLength: 5,
          ...{ newLength: 3, trg: src, srcs: [dst], replication: dst.length / 2 },
          ...{ path: dirname(src), namespaceQuota: 5n, storagespaceQuota: 100n },
          xAttr: { namespace: "USER", name: dst, value: Buffer.from(src) },
        };
        await calls[verb]({ ...request, recursive: true, overwriteDest: true, username: dst }, context).catch(
          (error) => {
            expect(error.code).toBe("ERR_REMOTE");
          },
        );
        trees.push(describeTree(log));
        for (const [folder] of log.namespace.quotas.entries()) {
          expect(log.namespace.quotas.usageOf(folder)).toEqual(new Quotas().usageOf(folder));
        }
      }
      await log.close();
      for (const { acknowledged, disk } of cuts) {
        expect(trees.slice(acknowledged, acknowledged + 2)).toContain(describeTree((await open(disk)).log));
      }
    },
  );
  await fc.assert(property, { ...seeded, numRuns: 15 });
  expect(checkpoints).toBeGreaterThan(15);
});

test("a call that is sent again after a restart gets its first answer", async () => {
  const files = new MemoryDisk();
  const { log, calls } = await open(files);
  await calls.mkdirs({ src: "/a", masked }, context);
  await calls.delete({ src: "/a" }, { ...context, retryKey: "key" });
  const answer = async () =>
    (await open(files.afterPowerCut())).log.namespace.replies.once("key", () => expect.fail());
  expect(await answer()).toEqual(Buffer.of(8, 1));
  for (let index = 0; index < 30; index++) await calls.mkdirs({ src: `/${index}`, masked }, context);
  await log.close();
  expect(await files.list("/n/edits")).not.toContain("0000000000000000.log");
  expect(await answer()).toEqual(Buffer.of(8, 1));
});

test("while a checkpoint is encoded, reads are answered, and changes wait and are kept once", async () => {
  const files = new MemoryDisk();
  const { log, state, calls } = await open(files);
  await calls.create({ ...newFile, src: "/file" }, context);
  await calls.setTimes({ src: "/file", mtime: 1, atime: 1 }, context);
  await Promise.all(
    Array.from({ length: 40 }, (_, top) =>
      calls.mkdirs({ src: `/${top}${"/a".repeat(900)}`, masked, createParent: true }, context),
    ),
  );
  const stored = log.checkpoint();
  for (let turn = 0; turn < 1000 && !log.pause; turn++) await new Promise(setImmediate);
  expect(log.pause).toBeDefined();
  const moved = calls.rename({ src: "/0", dst: "/moved" }, context);
  state.tend();
  const { locations } = calls.getBlockLocations({ src: "/file", offset: 0, length: 1 }, context);
  expect([locations.underConstruction, state.locate("/moved").inode]).toEqual([true, undefined]);
  await Promise.all([stored, moved]);
  await log.close();
  const restarted = await open(files.afterPowerCut());
  const idsOf = ({ namespace }) => [...walk(namespace.root)].map(({ id, name }) => id + name).join();
  expect(restarted.state.locate("/moved").inode).toBeDefined();
  expect(idsOf(restarted.log) === idsOf(log)).toBe(true);
});

test("on a full disk new changes are refused, and those under way finish once there is room", async () => {
  const files = new MemoryDisk();
  const warnings = [];
  const { log, calls } = await open(files, (message) => warnings.push(message));
  files.capacity = 0;
  const underWay = calls.mkdirs({ src: "/a", masked }, context);
  await expect.poll(() => warnings, { timeout: 30_000 }).toEqual([expect.stringContaining("is full")]);
  await expect(calls.mkdirs({ src: "/b", masked }, context)).rejects.toMatchObject({
    className: expect.stringMatching(/SafeModeException$/),
  });
  files.capacity = Infinity;
  await underWay;
  await calls.mkdirs({ src: "/a/c", masked }, context);
  expect(describeTree((await open(files.afterPowerCut())).log)).toBe(describeTree(log));
});

test("addBlock and complete may be repeated, and follow a file that was renamed", async () => {
  const { calls } = await open(new MemoryDisk());
  const { fs } = await calls.create({ ...newFile, src: "/a" }, context);
  await calls.rename({ src: "/a", dst: "/b" }, context);
  const request = { src: "/a", fileId: fs.fileId, clientName: "c", excludeNodes: [] };
  const { block } = await calls.addBlock(request, context);
  expect(await calls.addBlock(request, context)).toEqual({ block });
  const closing = { ...request, last: { ...block.b, numBytes: 7 } };
  await expect(calls.complete({ ...closing, clientName: "rival" }, context)).rejects.toThrow("does not hold");
  expect([await calls.complete(closing, context), await calls.complete(closing, context)]).toEqual([
    { result: true },
    { result: true },
  ]);
});

test.each([
  ["relative", "InvalidPathException"],
  ["", "InvalidPathException"],
  ["/a/../b", "InvalidPathException"],
  ["/a//b", "InvalidPathException"],
  ["/a:b", "InvalidPathException"],
  ["/file", "FileAlreadyExistsException"],
  ["/file/below", "ParentNotDirectoryException"],
  [`/new/${"é".repeat(128)}`, "PathComponentTooLongException"],
  ["/a".repeat(1001), "IOException"],
])("mkdirs of bad path %# is refused under Java's class name, and makes nothing", async (src, name) => {
  const { log, calls } = await open(new MemoryDisk());
  await calls.create({ ...newFile, src: "/file" }, context);
  const before = describeTree(log);
  await expect(calls.mkdirs({ src, masked, createParent: true }, context)).rejects.toMatchObject({
    className: expect.stringContaining(name),
  });
  expect(describeTree(log)).toBe(before);
});

test("a quota's totals follow a file through its life, and refuse what would pass them", async () => {
  const { calls } = await open(new MemoryDisk());
  const used = () => {
    const { usage } = calls.getQuotaUsage({ path: "/q" }, context);
    return [usage.fileAndDirectoryCount, usage.spaceConsumed];
  };
  async function write(src: string, numBytes: number) {
    await calls.create({ ...newFile, src }, context);
    const { block } = await calls.addBlock({ src, clientName: "c", excludeNodes: [] }, context);
    await calls.complete({ src, clientName: "c", last: { ...block.b, numBytes } }, context);
  }
  const refused = (name) => ({ className: `org.apache.hadoop.hdfs.protocol.${name}QuotaExceededException` });
  await write("/q/a", 4);
  await calls.setQuota({ path: "/q", namespaceQuota: 3n, storagespaceQuota: 20n }, context);
  await write("/q/b", 3);
  await write("/outside", 9);
  expect(used()).toEqual([3, 7]);
  await expect(calls.rename({ src: "/outside", dst: "/q" }, context)).rejects.toMatchObject(refused("NS"));
  await calls.concat({ trg: "/q/a", srcs: ["/q/b"] }, context);
  await calls.setReplication({ src: "/q/a", replication: 2 }, context);
  expect(used()).toEqual([2, 14]);
  for (const call of [
    calls.rename({ src: "/outside", dst: "/q" }, context),
    calls.setReplication({ src: "/q/a", replication: 3 }, context),
    calls.append({ src: "/q/a", clientName: "c" }, context),
  ]) {
    await expect(call).rejects.toMatchObject(refused("DS"));
  }
  await calls.truncate({ src: "/q/a", newLength: 4 }, context);
  expect(used()).toEqual([2, 8]);
  await calls.rename2({ src: "/outside", dst: "/q/a", overwriteDest: true }, context);
  expect(used()).toEqual([2, 9]);
});

test("groups and the sticky bit decide who may make and remove names", async () => {
  const groups = { bob: ["staff"], carol: ["staff"], erin: ["supergroup"] };
  const { log } = await open(new MemoryDisk());
  const calls = clientHandlers(new State(log, { owner: "alice", groups }));
  const as = (user, verb, request) =>
    calls[verb]({ masked, ...request }, { user }).then(
      () => "done",
      (error) => error.message,
    );
  await as("alice", "setPermission", { src: "/", permission: { perm: 0o1775 } });
  await as("alice", "setOwner", { src: "/", username: "alice", groupname: "staff" });
  expect([
    await as("constructor", "mkdirs", { src: "/b" }),
    await as("bob", "mkdirs", { src: "/b" }),
    await as("carol", "delete", { src: "/b" }),
    await as("carol", "rename", { src: "/b", dst: "/c" }),
    await as("erin", "delete", { src: "/b" }),
  ]).toEqual([
    'Permission denied: user=constructor, access=WRITE, inode="/":alice:staff:drwxrwxr-t',
    "done",
    expect.stringContaining("sticky bit"),
    expect.stringContaining("sticky bit"),
    "done",
  ]);
});

test("a block report has Hadoop's layout", () => {
  const replicas = [
    { id: 1, length: 2, stamp: 3 },
    { id: 4, length: 5, stamp: 6 },
    { id: 7, length: 8, stamp: 9 },
  ];
  const read = (report) => {
    const found = [];
    readBlockReport({ blocks: [], blocksBuffers: [], ...report }, (replica) => found.push(replica));
    return found;
  };
  const builder = new BlockReportBuilder();
  for (const [index, replica] of replicas.entries()) builder.add({ ...replica, open: index > 0 });
  const bytes = Buffer.of(2, 2, 3, 0, 8, 5, 6, 1, 14, 8, 9, 1);
  expect(builder.build()).toEqual({ blocks: [], numberOfBlocks: 3, blocksBuffers: [bytes] });
  expect(read({ blocksBuffers: [bytes.subarray(0, 5), bytes.subarray(5)] })).toEqual(replicas);
  expect(read({ blocks: [1, 2, 1, 2, 3, -1, -1, -1, 4, 5, 6, 1, 7, 8, 9, 1] })).toEqual(replicas);
});

test("a file keeps any time exactly", () => {
  const content = { replication: 1, blockSize: 1, blocks: [] };
  const check = (modified, accessed) => {
    const file = new File({ id: 1, name: "", modified, accessed } as never, undefined, content);
    expect([file.modified, file.accessed]).toEqual([modified, accessed]);
  };
  const time = fc.oneof(fc.maxSafeInteger(), fc.integer(), fc.constantFrom(2 ** 63, -(2 ** 63)));
  fc.assert(fc.property(time, time, check), seeded);
});

test("a folder finds its entries by name while it grows large, and shrinks again", () => {
  const children = new Children();
  const entries = Array.from({ length: 5000 }, (_, index) => ({ name: `${(index * 7919) % 5000}` }));
  const wrong = [];
  for (const entry of entries) {
    if (children.get(entry.name)) wrong.push(entry);
    children.add(entry);
  }
  for (const entry of entries) {
    if (children.get(entry.name) !== entry) wrong.push(entry);
    children.remove(entry);
    if (children.get(entry.name)) wrong.push(entry);
  }
  expect(wrong).toEqual([]);
});
