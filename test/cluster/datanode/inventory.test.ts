import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { Inventory } from "../../../src/cluster/datanode/inventory.ts";
import { dataPathOf, folderOf, sumsPathOf } from "../../../src/cluster/datanode/replica.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";

const large = fc.oneof(fc.nat(100), fc.maxSafeNat());
const replica = fc.oneof(
  fc.record({ id: large, stamp: large, length: large, open: fc.constant(undefined) }),
  fc.record({
    id: large,
    stamp: large,
    length: fc.constant(0),
    open: fc.constantFrom("found", "copy").map((kind) => ({ kind, visibleLength: 0 })),
  }),
);

test("an inventory has the replicas that the files are named after, and agrees with a Map", async () => {
  async function check(replicas, removals) {
    const disk = new MemoryDisk();
    await disk.makeFolder("/blocks");
    for (const each of replicas) {
      await disk.makeFolder(folderOf("/blocks", each.id));
      const sums = sumsPathOf("/blocks", each);
      for (const path of [sums, `${sums}.tmp`, dataPathOf("/blocks", each.id)])
        await disk.open(path, "create");
    }
    const inventory = await Inventory.take(disk, "/blocks");
    const expected = new Map(replicas.map((each) => [each.id, each]));
    for (const id of removals) {
      const found = inventory.get(id);
      expect(found).toEqual(expected.get(id));
      expect(inventory.get(id)).toBe(found);
      if (found && id % 2 === 0 && expected.delete(id)) inventory.remove(found);
    }
    const listed = [];
    inventory.forEach((each) => {
      listed.push(each);
    });
    const byId = (one, other) => one.id - other.id;
    expect(listed.sort(byId)).toEqual([...expected.values()].sort(byId));
  }
  const replicas = fc.uniqueArray(replica, { selector: ({ id }) => id, maxLength: 40, size: "max" });
  await fc.assert(
    fc.asyncProperty(replicas, fc.array(fc.nat(100), { maxLength: 60, size: "max" }), check),
    seeded,
  );
});
