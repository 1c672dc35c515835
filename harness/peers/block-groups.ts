import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { ClientProtocol } from "../../src/hdfs/protocols.ts";
import { IpcClient } from "../../src/ipc/index.ts";
import type { HdfsLocation } from "./java-hdfs.ts";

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
