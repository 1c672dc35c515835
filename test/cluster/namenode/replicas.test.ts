import { expect, test } from "vitest";
import { seededBytes } from "../../../harness/seeded.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { patiently, startParts } from "../parts.ts";

/** The stamp and length of the finished replica on each DataNode's disk, for a cluster with one block. */
const onDisk = ({ files, datanodes }) =>
  Promise.all(
    datanodes.map(async (_, index) => {
      const names = await files.list(`/datanode-${index}/blocks/00`).catch(() => []);
      return names.find((name) => name.endsWith(".sums"))?.replace(/^\d+_|\.sums$/g, "");
    }),
  );
const countOf = async (parts) => (await onDisk(parts)).filter(Boolean).length;
const locate = async ({ calls }, src) =>
  (await calls[0].getBlockLocations({ src, offset: 0, length: 1 })).locations.blocks[0];

test("replicas are copied and deleted to follow the file's replication, and go with the file", async () => {
  await using parts = await startParts({ datanodes: 3 });
  await parts.fs.writeFile("/f", "text", { replication: 1 });
  for (const [replication, count] of [
    [5, 3],
    [1, 1],
  ]) {
    await parts.fs.setReplication("/f", replication);
    await expect.poll(() => countOf(parts), patiently).toBe(count);
  }
  expect(await parts.fs.readFile("/f", "utf8")).toBe("text");
  await parts.fs.rm("/f");
  await expect.poll(() => countOf(parts), patiently).toBe(0);
});

test("a dead node's blocks are copied, and it is reported dead", async () => {
  await using parts = await startParts({ datanodes: 3, timing: { deadAfterMs: 1000 } });
  await parts.fs.writeFile("/f", "text", { replication: 2 });
  const victim = parts.datanodes[(await onDisk(parts)).findIndex(Boolean)];
  await victim.stop();
  await expect.poll(() => countOf(parts), patiently).toBe(3);
  const { di } = await parts.calls[0].getDatanodeReport({ type: "DEAD" });
  expect(di).toContainEqual(
    expect.objectContaining({ id: expect.objectContaining(victim.ports), numBlocks: 1 }),
  );
});

test("a write goes on without a node that stops, whose stale replica is replaced when it is back", async () => {
  await using parts = await startParts({ datanodes: 2 });
  const bytes = seededBytes(3000);
  const file = await parts.fs.open("/f", "wx");
  await file.write(bytes.subarray(0, 1000));
  await file.hflush();
  await parts.datanodes[0].stop();
  await file.write(bytes.subarray(1000));
  await file.close();
  await parts.startDatanode(0);
  const current = `${(await locate(parts, "/f")).b.generationStamp}_3000`;
  await expect.poll(() => onDisk(parts), patiently).toEqual([current, current]);
  await expect.poll(async () => (await locate(parts, "/f")).locs, patiently).toHaveLength(2);
  await parts.datanodes[1].stop();
  expect(await parts.fs.readFile("/f")).toEqual(bytes);
});

/** Flips a byte of the one block on a DataNode's disk. */
async function damage({ files }, node: number, at: number) {
  const folder = `/datanode-${node}/blocks/00`;
  const name = (await files.list(folder)).find((name) => !name.endsWith(".sums"));
  const file = await files.open(`${folder}/${name}`, "update");
  await file.write(at, [Buffer.of(~(await file.read(at, 1))[0])]);
  await file.close();
}

test("a report of bad replicas costs only the one that its DataNode finds damaged, which is replaced", async () => {
  await using parts = await startParts({ datanodes: 2 });
  const bytes = seededBytes(2000);
  await parts.fs.writeFile("/f", bytes);
  await damage(parts, 1, 0);
  const changes = [];
  parts.files.beforeChange = (operation, path) => changes.push(`${operation} ${path}`);
  await parts.calls[0].reportBadBlocks({ blocks: [await locate(parts, "/f")] });
  await expect.poll(() => changes.join(), patiently).toMatch(/remove .datanode-1.*rename .datanode-1/);
  await expect.poll(async () => (await locate(parts, "/f")).locs, patiently).toHaveLength(2);
  expect(changes.join()).not.toContain("datanode-0");
  await parts.datanodes[0].stop();
  expect(await parts.fs.readFile("/f")).toEqual(bytes);
});

test("a damaged replica stays while no other is known to be sound, so that two can still give the whole", async () => {
  await using parts = await startParts({ datanodes: 2 });
  await parts.fs.writeFile("/f", seededBytes(2000));
  await Promise.all([damage(parts, 0, 0), damage(parts, 1, 1999)]);
  const block = await locate(parts, "/f");
  await parts.calls[0].reportBadBlocks({ blocks: [{ ...block, locs: block.locs.slice(1) }] });
  await expect
    .poll(() => locate(parts, "/f"), patiently)
    .toMatchObject({ corrupt: true, locs: { length: 2 } });
  expect(await parts.calls[0].getFsStats({})).toMatchObject({ corruptBlocks: 1, pendingDeletionBlocks: 0 });
  expect(await countOf(parts)).toBe(2);
});

test("a lease that has lapsed yields to the next writer, and one that has run out is recovered unasked", async () => {
  for (const timing of [{ softLeaseMs: 0 }, { hardLeaseMs: 1 }]) {
    await using parts = await startParts({ timing });
    const request = { src: "/f", clientName: "gone", masked: { perm: 0o644 }, createParent: true };
    await parts.calls[0].create({
      ...request,
      createFlag: 1,
      cryptoProtocolVersion: [],
      replication: 1,
      blockSize: 1024,
    });
    if (timing.hardLeaseMs) await expect.poll(() => parts.fs.isFileClosed("/f"), patiently).toBe(true);
    else await parts.fs.appendFile("/f", "next");
    expect(await parts.fs.isFileClosed("/f")).toBe(true);
  }
});

test("recovery waits for the DataNode that has the flushed bytes, also across a failover", async () => {
  await using parts = await startParts({ ha: true });
  const writer = await connect(undefined, { conf: parts.conf });
  const file = await writer.open("/f", "wx");
  await file.write("flushed");
  await file.hflush();
  await file.abandon();
  await writer.close();
  await parts.datanodes[0].stop();
  await parts.namenodes[1].becomeActive();
  expect([await parts.fs.recoverLease("/f"), await parts.fs.recoverLease("/f")]).toEqual([false, false]);
  await parts.startDatanode(0);
  await expect.poll(() => parts.fs.isFileClosed("/f"), patiently).toBe(true);
  expect(await parts.fs.readFile("/f", "utf8")).toBe("flushed");
});

test("safe mode refuses changes and serves reads, and allows a checkpoint", async () => {
  await using parts = await startParts();
  const [calls] = parts.calls;
  await expect(calls.saveNamespace({})).rejects.toThrow("safe mode");
  expect(await calls.setSafeMode({ action: "SAFEMODE_ENTER" })).toEqual({ result: true });
  await expect(parts.fs.mkdir("/a")).rejects.toMatchObject({ code: "EROFS" });
  expect(await parts.fs.readdir("/")).toEqual([]);
  await calls.saveNamespace({});
  expect(await parts.files.list("/namenode")).toContain("checkpoint");
  expect(await calls.setSafeMode({ action: "SAFEMODE_LEAVE" })).toEqual({ result: false });
  await parts.fs.mkdir("/a");
});
