import assert from "node:assert/strict";
import { linkSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect } from "howdah/hdfs";
import { seededBytes } from "../../harness/seeded.ts";
import { usageOf } from "../../harness/usage.ts";
import { dataPathOf, folderOf, sumsPathOf } from "../../src/cluster/datanode/replica.ts";
import { addFile, FILE_BYTES, forEachNumber, startClusterProcess } from "../namespace.ts";
import type { Row } from "../row.ts";

const FILES_PER_FOLDER = 1000;
/** Under the limit of ext4. */
const LINKS_PER_FILE = 50_000;
const CONTENT = seededBytes(FILE_BYTES);

const pathOf = (number: number): string =>
  `/logs/${Math.floor(number / FILES_PER_FOLDER)}/events.${1e12 + number}`;

/** Gives each block a replica, as hard links to copies of the only one in `dir`. Writing them would take an hour. */
function multiplyReplica(dir: string, blocks: { id: number; stamp: number }[]): void {
  const names = readdirSync(dir, { recursive: true, encoding: "utf8" });
  const [data, sums] = [".data", ".sums"].map((end) =>
    join(
      dir,
      names.find((name) => name.endsWith(end)),
    ),
  );
  const root = dirname(dirname(data));
  let originals: string[];
  for (const [index, block] of blocks.entries()) {
    const replica = { ...block, length: FILE_BYTES, open: undefined };
    const paths = [dataPathOf(root, block.id), sumsPathOf(root, replica)];
    mkdirSync(folderOf(root, block.id), { recursive: true });
    if (index % LINKS_PER_FILE === 0) originals = paths;
    for (const [which, path] of paths.entries()) {
      if (originals === paths) writeFileSync(path, readFileSync([data, sums][which]));
      else linkSync(originals[which], path);
    }
  }
}

export default {
  title: "howdah cluster restarts after kill -9, with files of one block in folders of 1,000",
  unit: "files",
  size: 1_000_000,
  ceilings: [
    { work: "Embedded cluster: restart with a million files", unit: "s", under: 5 },
    { work: "Embedded cluster: memory with a million files", unit: "MB", under: 600 },
  ],
  async start({ dir, use }) {
    let cluster = use(await startClusterProcess(dir));
    const processes = [cluster.process];
    let files = 0;

    async function fill(size: number): Promise<void> {
      await using fs = await connect(cluster.uri);
      await fs.writeFile("/original", CONTENT);
      const blocks = new Array(size);
      await forEachNumber(size, async (number) => {
        const { blockId, generationStamp } = await addFile(cluster.calls, pathOf(number));
        blocks[number] = { id: Number(blockId), stamp: generationStamp };
      });
      files = size;
      console.log(`Peak while the files were made: ${Math.round(usageOf(cluster.process).peakMegabytes)} MB`);
      await cluster[Symbol.asyncDispose]();
      multiplyReplica(dir, blocks);
    }

    async function round(size: number): Promise<number> {
      if (files === 0) await fill(size);
      await cluster[Symbol.asyncDispose]();
      const started = performance.now();
      cluster = use(await startClusterProcess(dir));
      processes[0] = cluster.process;
      return (performance.now() - started) / 1000;
    }

    async function check(): Promise<void> {
      const { summary } = await cluster.calls.getContentSummary({ path: "/logs" });
      assert.deepEqual([summary.fileCount, summary.length], [files, files * FILE_BYTES]);
      await using fs = await connect(cluster.uri);
      for (let number = 0; number < files; number += 997)
        assert.deepEqual(await fs.readFile(pathOf(number)), CONTENT);
    }

    return [{ name: "howdah", processes, round, check }];
  },
} satisfies Row;
