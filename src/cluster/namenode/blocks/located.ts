/** Blocks as the wire shows them, to clients and to DataNodes. */
import type { ExtendedBlock, LocatedBlock } from "../../../hdfs/proto/hdfs.gen.ts";
import { NO_BYTES } from "../../../hdfs/transfer/packet.ts";
import type { Identity } from "../../proto/edits.gen.ts";
import type { Block } from "../tree/inodes.ts";
import type { KnownDatanode } from "./datanodes.ts";

const NO_TOKEN = { identifier: NO_BYTES, password: NO_BYTES, kind: "", service: "" };

export function extendedBlock(
  { identity }: { identity: Identity },
  { id, stamp, length }: Block,
): ExtendedBlock {
  return { poolId: identity.poolId, blockId: BigInt(id), generationStamp: stamp, numBytes: length };
}

/** A block as found on these nodes, in this order. */
export function blockOn(b: ExtendedBlock, offset: number, nodes: readonly KnownDatanode[]): LocatedBlock {
  return {
    b,
    offset,
    locs: nodes.map((node) => node.info),
    corrupt: false,
    blockToken: NO_TOKEN,
    isCached: nodes.map(() => false),
    blockTokens: [],
    storageTypes: nodes.map(() => "DISK"),
    storageIDs: nodes.map((node) => node.storageId),
  };
}
