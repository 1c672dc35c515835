/**
 * A striped file is a row of block groups. A group's bytes are dealt out, a cell at a time, to its data blocks. One
 * round of cells is a stripe, and adds a cell to each parity block. With three data blocks and two of parity:
 *
 *     index      0        1        2        3        4
 *     stripe 0 | cell 0 | cell 1 | cell 2 | parity | parity |
 *     stripe 1 | cell 3 | ce|             | parity | parity |
 *
 * Parity is as long as the first block. For coding, the shorter blocks end in zeros, which are not stored, and a
 * block with no bytes does not exist. Hadoop calls the blocks of a group internal blocks.
 */
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import type { ErasureCodingPolicy } from "./policy.ts";

/** How many bytes the block at `index` has, of a group's first `groupLength`. */
export function internalLength(
  { dataUnits, cellSize }: ErasureCodingPolicy,
  groupLength: number,
  index: number,
): number {
  const stripeSize = dataUnits * cellSize;
  const inLastStripe = (groupLength % stripeSize) - (index < dataUnits ? index * cellSize : 0);
  return Math.floor(groupLength / stripeSize) * cellSize + Math.min(Math.max(inLastStripe, 0), cellSize);
}

export function indicesOf({ dataUnits, parityUnits }: ErasureCodingPolicy): number[] {
  return Array.from({ length: dataUnits + parityUnits }, (_, index) => index);
}

/** Which internal block one of the group's nodes has. */
export function indexOn(group: LocatedBlock, node: DatanodeInfo): number | undefined {
  return group.blockIndices?.[group.locs.indexOf(node)];
}

/** The internal block on one of the group's nodes, as if it were a block with one replica. */
export function internalBlock(
  policy: ErasureCodingPolicy,
  group: LocatedBlock,
  node: DatanodeInfo,
): LocatedBlock {
  const at = group.locs.indexOf(node);
  const index = group.blockIndices?.[at] ?? 0;
  const { b } = group;
  return {
    b: { ...b, blockId: b.blockId + BigInt(index), numBytes: internalLength(policy, b.numBytes ?? 0, index) },
    offset: group.offset,
    locs: [node],
    corrupt: group.corrupt,
    blockToken: group.blockTokens[at] ?? group.blockToken,
    blockTokens: [],
    isCached: [false],
    storageTypes: group.storageTypes.slice(at, at + 1),
    storageIDs: group.storageIDs.slice(at, at + 1),
  };
}
