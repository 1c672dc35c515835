/** Looks at striped files from outside, on a real cluster's disks. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import type { HdfsLocation } from "../../../harness/peers/java-hdfs.ts";
import { ClientProtocol } from "../../../src/hdfs/protocols.ts";
import { IpcClient } from "../../../src/ipc/client/client.ts";

export const CELL = 1024 * 1024;
/** Two stripes to a block group. */
export const smallBlocks = { "dfs.blocksize": String(2 * CELL) };

/** For each of a file's block groups, by index: the number of the DataNode that has the block, and its file. */
export async function groupsOf(hdfs: HdfsLocation, src: string) {
  const ipc = new IpcClient({});
  try {
    const namenode = ipc.stub(ClientProtocol, { host: "127.0.0.1", port: hdfs.nameNodePorts[0] });
    const { locations } = await namenode.getBlockLocations({ src, offset: 0, length: 2 ** 40 });
    return locations.blocks.map(({ b, locs, blockIndices }) => {
      const blocks = [];
      for (const [at, index] of blockIndices.entries()) {
        const node = hdfs.dataNodePorts.indexOf(locs[at].id.xferPort);
        const name = `blk_${BigInt.asIntN(64, b.blockId) + BigInt(index)}`;
        const file = () => {
          const dir = hdfs.dataNodeDirs[node];
          return join(
            dir,
            readdirSync(dir, { recursive: true }).find((path) => basename(path) === name),
          );
        };
        blocks[index] = { node, file };
      }
      return blocks;
    });
  } finally {
    ipc.close();
  }
}

/** Flips a bit of a block on its DataNode's disk. */
export function damage({ file }, at: number) {
  const bytes = readFileSync(file());
  bytes[at] ^= 1;
  writeFileSync(file(), bytes);
}

/** A failure of `toEqual` would print megabytes. */
export function expectBytes(actual: Buffer, expected: Buffer, what = "") {
  expect(actual.length, what).toBe(expected.length);
  expect(actual.equals(expected), what).toBe(true);
}
