import { UpdatePipelineResponse } from "../../../hdfs/proto/client-namenode.gen.ts";
import type { ExtendedBlock, LocatedBlock } from "../../../hdfs/proto/hdfs.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import type { KnownDatanode } from "../blocks/datanodes.ts";
import { blockOn } from "../blocks/located.ts";
import type { State } from "../state.ts";
import { type Block, isBeingWritten } from "../tree/inodes.ts";
import { heldFile, setPipeline } from "./writing.ts";

/** The calls of a client whose DataNodes have failed it, or that reopens a block. */
export function pipelines(state: State): Handlers<typeof ClientProtocol> {
  const { log, namespace, datanodes } = state;

  function heldBlock({ blockId }: ExtendedBlock, client: string): Block {
    const block = namespace.blocks.get(Number(blockId));
    if (!block || !isBeingWritten(block))
      throw refusal("io", `Block ${blockId} does not exist or is not being written.`);
    if (block.file.writer === client) return block;
    throw refusal("leaseExpired", `${client} does not hold the file of block ${blockId} open.`);
  }

  return {
    getAdditionalDatanode({ src, fileId, clientName, blk, existings, excludes, numAdditionalNodes }) {
      const { blockSize, blocks } = heldFile(state, src, fileId, clientName);
      // With security, the answer lets the client write to the block that it named.
      if (blocks.at(-1)?.id !== Number(blk.blockId))
        throw refusal("io", `Block ${blk.blockId} is not the last of ${src}.`);
      const added = datanodes.choose(numAdditionalNodes, blockSize, [...existings, ...excludes]);
      return { block: blockOn(blk, -1, [...datanodes.among(existings.map(({ id }) => id)), ...added]) };
    },

    updateBlockForPipeline: state.changing(({ block, clientName }) => {
      heldBlock(block, clientName);
      const stamp = namespace.counters.stamp + 1;
      log.make({ counters: { ...namespace.counters, stamp } });
      return { block: blockOn({ ...block, generationStamp: stamp }, -1, []) };
    }),

    updatePipeline: state.changing(({ clientName, oldBlock, newBlock, newNodes }) => {
      const block = heldBlock(oldBlock, clientName);
      const { generationStamp: stamp, numBytes: length = 0 } = newBlock;
      if (stamp <= block.stamp || stamp > namespace.counters.stamp || length < block.length) {
        throw refusal(
          "io",
          `Block ${block.id} has stamp ${block.stamp} and ${block.length} bytes, and cannot go to stamp ${stamp} and ${length}.`,
        );
      }
      setPipeline(state, block, datanodes.among(newNodes));
      log.make({ setLastBlock: { file: block.file.id, block: { id: block.id, stamp, length } } });
      return {};
    }, UpdatePipelineResponse),

    reportBadBlocks({ blocks }) {
      // Anyone who can read a file can say this, and the damage may have come on the way.
      for (const [node, block] of reportedReplicas(state, blocks)) {
        if (node.checksReplicas) node.check(block);
        else state.replicas.damaged(node, block);
      }
      return {};
    },
  };
}

/** The replicas that a report of bad blocks names, as far as they are still what the reporter read. */
export function* reportedReplicas(
  { namespace, datanodes }: State,
  blocks: LocatedBlock[],
): Generator<[KnownDatanode, Block]> {
  for (const { b, locs } of blocks) {
    const block = namespace.blocks.get(Number(b.blockId));
    if (block?.stamp !== b.generationStamp || isBeingWritten(block)) continue;
    for (const node of datanodes.among(locs.map(({ id }) => id)))
      if (block.holders.includes(node)) yield [node, block];
  }
}
