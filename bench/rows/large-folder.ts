import assert from "node:assert/strict";
import { join } from "node:path";
import { addFile, forEachNumber, startClusterProcess } from "../namespace.ts";
import type { Contender, Row, Stage } from "../row.ts";

/** Spreads numbers evenly over the folder's order, so that no entry is just added at its end. */
const pathOf = (number: number, folder = "/folder"): string =>
  `${folder}/${(Math.imul(number, 0x9e3779b1) >>> 0).toString(36)}`;

/** Both clusters hold this many files, so that only the folder's size differs, and not the heap's. */
const FILES = 100_000;

async function folderOf(entries: number, { dir, use }: Stage): Promise<Contender> {
  const { calls, process } = use(await startClusterProcess(join(dir, String(entries))));
  await forEachNumber(FILES, (number) =>
    addFile(calls, pathOf(number, number < entries ? "/folder" : "/other")),
  );

  async function visit(number: number): Promise<void> {
    const src = pathOf(FILES + number);
    const dst = pathOf(-1 - number);
    await addFile(calls, src);
    assert.ok((await calls.getFileInfo({ src })).fs);
    assert.ok((await calls.rename({ src, dst })).result);
    assert.ok((await calls.delete({ src: dst, recursive: false })).result);
  }

  return {
    name: `${entries.toLocaleString("en-US")} entries`,
    processes: [process],
    async round(size) {
      const started = performance.now();
      await forEachNumber(size, visit);
      return (performance.now() - started) / 1000;
    },
    check: async () => assert.equal((await calls.getFileInfo({ src: "/folder" })).fs?.childrenNum, entries),
  };
}

export default {
  title: "a file is made, looked up, renamed and deleted in a large folder of the embedded cluster",
  unit: "files",
  // A warm-up of this size fills the retry cache of both.
  size: 40_000,
  targets: [{ work: "Embedded cluster: a folder of 100,000 entries", times: 0.9 }],
  start: async (stage) => [await folderOf(FILES, stage), await folderOf(10_000, stage)],
} satisfies Row;
