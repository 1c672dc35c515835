import { expect, test } from "vitest";
import { seededBytes } from "../../harness/seeded.ts";
import { MemoryDisk } from "../support/memory-disk.ts";
import { audit, type Ledger, work } from "./ledger.ts";
import { startParts } from "./parts.ts";

/** Works on a cluster, and gives its disk as a power cut would leave it at each write, with the ledger then. */
async function cutsOf(files: MemoryDisk, steps?: number) {
  await using parts = await startParts({ files, datanodes: 2 });
  const ledger: Ledger = new Map();
  const cuts = [];
  const luck = seededBytes(1000);
  let draws = 0;
  // At every other cut, half of the sectors that were not synced reach the disk all the same.
  const keeps = () => cuts.length % 2 === 1 && luck[draws++ % luck.length] < 128;
  files.beforeChange = () => cuts.push({ disk: files.afterPowerCut(keeps, 512), ledger: new Map(ledger) });
  await Promise.all(["/a", "/b", "/c"].map((dir) => work(parts.fs, dir, ledger, steps)));
  files.beforeChange = () => {};
  return [...cuts, { disk: files.afterPowerCut(), ledger }];
}

async function restartAndAudit({ disk, ledger }) {
  await using parts = await startParts({ files: disk, datanodes: 2 });
  await audit(parts.fs, ledger);
}

test("after a power cut, every acknowledged change and every hsynced byte is there", async () => {
  const cuts = await cutsOf(new MemoryDisk());
  expect(cuts.length).toBeGreaterThan(300);
  await Promise.all(cuts.filter((_, index) => index % 13 === 0).map(restartAndAudit));
});

test.each([
  ["the journal", /\.log$/],
  ["a block's data", /\.data$/],
])("the same check fails if %s is not synced", async (_name, forgotten) => {
  const files = new MemoryDisk();
  await (await startParts({ files, datanodes: 2 }))[Symbol.asyncDispose]();
  const open = files.open.bind(files);
  files.open = async (path, mode) => ({
    ...(await open(path, mode)),
    ...(forgotten.test(path) && { sync: async () => {} }),
  });
  const cuts = await cutsOf(files, 3);
  await expect(restartAndAudit(cuts.at(-1))).rejects.toThrow(/after 3 steps/);
});
