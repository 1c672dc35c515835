import type { DfsClient } from "../client.ts";
import type { BlockMap } from "../read/block-map.ts";
import type { BlockReader } from "../read/block-reader.ts";
import { ReplicaChoice } from "../read/replica-choice.ts";
import { GroupReader } from "./group-reader.ts";
import { type ErasureCodingPolicy, isCodable } from "./policy.ts";

/** Reads the block groups of an erasure-coded file. */
export function stripedBlockReader(
  client: DfsClient,
  path: string,
  blocks: BlockMap,
  policy: ErasureCodingPolicy,
): BlockReader {
  const shortage = isCodable(policy)
    ? `More of its blocks are lost than the ${policy.parityUnits} that ${policy.name} can make up for.`
    : `A data block is lost, and this client cannot decode ${policy.name}. Read the file with Java's.`;
  return {
    read(group, range) {
      const choice = new ReplicaChoice(client, blocks, group, { syscall: "read", path }, shortage);
      return new GroupReader(client, policy, choice, range).read();
    },
  };
}
