/**
 * Block recovery ends a block whose writer is gone, or cuts one for a truncate. The NameNode picks a leader,
 * which has every holder stop and report, chooses a length, has them finish at it, and tells the NameNode.
 */

import { watchSignal } from "../../base/deadline.ts";
import { messageOf } from "../../base/errors.ts";
import type { DatanodeID } from "../../hdfs/proto/hdfs.gen.ts";
import { RemoteError } from "../../ipc/errors.ts";
import type { Stub } from "../../ipc/service.ts";
import type { CommitBlockSynchronizationRequest } from "../proto/datanode.gen.ts";
import type { RecoveringBlock, ReplicaState } from "../proto/server.gen.ts";
import type { InterDatanodeProtocol } from "../protocols.ts";
import type { DataNodeContext } from "./context.ts";

export type Holder = Stub<typeof InterDatanodeProtocol>;

const IN_PROGRESS = "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException";

/** Once one node has answered, the others have this long. A frozen one must not outlast the attempt. */
const STRAGGLER_MS = 3000;

function failure(message: string): RemoteError {
  return new RemoteError("java.io.IOException", message);
}

/** This node's part in a recovery that it or another leads. */
export function recoveryService(context: DataNodeContext, storageUuid: string): Holder {
  const { store, recoveries } = context;
  return {
    initReplicaRecovery({ block: { block: located, newGenStamp } }) {
      const id = Number(located.b.blockId);
      return store.withBlock(id, async (present) => {
        if (!present || present.open?.kind === "copy") return { replicaFound: false };
        const replica = context.find(located.b);
        if (Math.max(replica.stamp, recoveries.get(id) ?? 0) >= newGenStamp) {
          throw new RemoteError(IN_PROGRESS, `Block ${id} is in a later recovery than ${newGenStamp}.`);
        }
        recoveries.set(id, newGenStamp);
        await store.stopWriter(id);
        const { open, stamp: genStamp, length: numBytes } = replica;
        const state = !open ? "FINALIZED" : open.kind === "written" ? "RBW" : "RWR";
        return { replicaFound: true, state, block: { blockId: located.b.blockId, genStamp, numBytes } };
      });
    },

    updateReplicaUnderRecovery({ block, recoveryId, newLength, newBlockId }) {
      const id = Number(block.blockId);
      return store.withBlock(id, async () => {
        const replica = context.find(block);
        if (newBlockId && newBlockId !== block.blockId)
          throw failure("A recovery cannot give a block a new id here.");
        if (recoveries.get(id) !== recoveryId) throw failure(`Block ${id} is not in recovery ${recoveryId}.`);
        if (newLength < 0 || newLength > replica.length) {
          throw failure(`Block ${id} has ${replica.length} bytes here, so it cannot end at ${newLength}.`);
        }
        const writer = await store.reopen(replica, recoveryId, newLength);
        await writer.finish().finally(() => writer.close());
        recoveries.delete(id);
        return { storageUuid };
      });
    },
  };
}

interface RecoveryCandidate {
  node: DatanodeID;
  state: ReplicaState;
  stamp: number;
  length: number;
}

/** Leads a recovery, and gives what the NameNode is to be told. */
export async function leadRecovery(
  recovering: RecoveringBlock,
  holderAt: (node: DatanodeID) => Holder,
  signal: AbortSignal,
): Promise<CommitBlockSynchronizationRequest> {
  const { block: located, newGenStamp, truncateBlock } = recovering;
  const block = located.b;
  const answers = await fromAny(located.locs, signal, async ({ id: node }, signal) => {
    const { state, block: found } = await holderAt(node).initReplicaRecovery(
      { block: recovering },
      { signal },
    );
    return state && found?.numBytes ? [{ node, state, stamp: found.genStamp, length: found.numBytes }] : [];
  });
  const candidates = answers.flat();
  const outcome = { block, newGenStamp, closeFile: true };
  if (candidates.length === 0) {
    if (block.numBytes && answers.length < located.locs.length) {
      throw failure("The DataNodes that answer have none of its bytes, and the others may.");
    }
    return { ...outcome, newLength: 0, deleteBlock: true, newTaragets: [], newTargetStorages: [] };
  }

  // An earlier attempt at a truncate may have cut only some, and any that is long enough will do.
  const { length: newLength, members } = truncateBlock?.numBytes
    ? { length: truncateBlock.numBytes, members: candidates }
    : agree(candidates);
  const update = {
    recoveryId: newGenStamp,
    newLength,
    newBlockId: truncateBlock?.blockId ?? block.blockId,
  };
  const updated = await fromAny(members, signal, async ({ node, stamp, length }, signal) => {
    // A Java DataNode refuses unless the block is named just as it reported its own replica.
    const replica = { ...block, generationStamp: stamp, numBytes: length };
    return {
      node,
      ...(await holderAt(node).updateReplicaUnderRecovery({ ...update, block: replica }, { signal })),
    };
  });
  const newTaragets = updated.map(({ node }) => node);
  const newTargetStorages = updated.map(({ storageUuid }) => storageUuid ?? "");
  return { ...outcome, newLength, deleteBlock: false, newTaragets, newTargetStorages };
}

/**
 * A finished replica has the final length. Else the shortest has all that was acknowledged, unless its node
 * was restarted and may have lost some; those count only when there are no others.
 */
export function agree(candidates: RecoveryCandidate[]): { length: number; members: RecoveryCandidate[] } {
  const inState = (wanted: ReplicaState): RecoveryCandidate[] =>
    candidates.filter(({ state }) => state === wanted);
  const best = (["FINALIZED", "RBW", "RWR"] as const).map(inState).find((group) => group.length > 0);
  if (!best) throw failure("None of its replicas is in a state to be recovered.");
  const length = Math.min(...best.map((candidate) => candidate.length));
  if (best[0]?.state !== "FINALIZED") return { length, members: best };
  if (best.some((each) => each.length !== length)) throw failure("Its finished replicas differ in length.");
  return { length, members: [...best, ...inState("RBW").filter((each) => each.length === length)] };
}

/** The answers of the nodes that gave one. Fails if none did, or if a later recovery has begun. */
async function fromAny<Node, Answer>(
  nodes: Node[],
  stopping: AbortSignal,
  ask: (node: Node, signal: AbortSignal) => Promise<Answer>,
): Promise<Answer[]> {
  stopping.throwIfAborted();
  const late = new AbortController();
  const unwatch = watchSignal(stopping, () => late.abort(stopping.reason));
  let timer: NodeJS.Timeout | undefined;
  const asked = nodes.map(async (node) => {
    const answer = await ask(node, late.signal);
    timer ??= setTimeout(() => late.abort(), STRAGGLER_MS);
    return answer;
  });
  const results = await Promise.allSettled(asked);
  clearTimeout(timer);
  unwatch();
  const errors = results.flatMap((result) =>
    result.status === "rejected" ? [result.reason as unknown] : [],
  );
  const overtaken = errors.find((error) => error instanceof RemoteError && error.className === IN_PROGRESS);
  if (overtaken) throw overtaken;
  if (errors.length === nodes.length)
    throw failure(`No DataNode could take part. ${errors.map(messageOf).join(" ")}`);
  return results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
}
