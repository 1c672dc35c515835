import type { DatanodeInfo } from "../../../hdfs/proto/hdfs.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import type { KnownDatanode } from "../blocks/datanodes.ts";
import type { State } from "../state.ts";
import { isBeingWritten } from "../tree/inodes.ts";

const NO_BLOCKS = {
  lowRedundancy: 0,
  corruptBlocks: 0,
  missingBlocks: 0,
  blocksInFuture: 0,
  pendingDeletionBlocks: 0,
};

/** The calls of `dfsadmin` and `df`. */
export function administration(state: State): Handlers<typeof ClientProtocol> {
  const { datanodes } = state;
  const total = (kind: Parameters<KnownDatanode["bytes"]>[0]): number =>
    datanodes.live.reduce((sum, node) => sum + node.bytes(kind), 0);

  return {
    getFsStats() {
      const { lowRedundancy: underReplicated, ...health } = blockHealth(state);
      return {
        capacity: total("capacity"),
        used: total("dfsUsed"),
        remaining: total("remaining"),
        underReplicated,
        ...health,
      };
    },
    getFsReplicatedBlockStats: () => blockHealth(state),
    getFsECBlockGroupStats: () => NO_BLOCKS,
    getSlowDatanodeReport: () => ({}),
    // No NameNode but the active one answers reads, so a client has nothing to wait for.
    msync: () => ({}),

    getDatanodeReport: state.reading(({ type }, caller) => {
      caller.requireSuperuser();
      const nodes = datanodes.all.filter(
        (node) => type === "ALL" || type === (node.isLive ? "LIVE" : "DEAD"),
      );
      return { di: nodes.map((node) => reportOn(state, node)) };
    }),

    setSafeMode: state.reading(({ action }, caller) => {
      if (action !== "SAFEMODE_GET") {
        caller.requireSuperuser();
        state.isFrozen = action === "SAFEMODE_ENTER";
      }
      return { result: state.safeMode !== undefined };
    }),

    saveNamespace: state.reading(async (_request, caller) => {
      caller.requireSuperuser();
      if (!state.isFrozen) throw refusal("io", "Turn safe mode on before saving the namespace.");
      await state.log.checkpoint();
      return { saved: true };
    }),
  };
}

function blockHealth({
  namespace,
  datanodes,
  replicas,
}: State): typeof NO_BLOCKS & { missingReplOneBlocks: number } {
  const health = { ...NO_BLOCKS, missingReplOneBlocks: 0 };
  const live = new Set(datanodes.live);
  for (const block of namespace.blocks.values()) {
    if (isBeingWritten(block)) continue;
    const count = block.holders.reduce((sum, node) => sum + Number(live.has(node)), 0);
    if (count === 0) health.missingBlocks++;
    else if (count < block.file.replication) health.lowRedundancy++;
    if (count === 0 && block.file.replication === 1) health.missingReplOneBlocks++;
  }
  health.corruptBlocks = replicas.countDamaged();
  for (const node of live) health.pendingDeletionBlocks += node.toDelete.length;
  return health;
}

function reportOn({ namespace }: State, node: KnownDatanode): DatanodeInfo {
  let numBlocks = 0;
  for (const { holders } of namespace.blocks.values()) if (holders.includes(node)) numBlocks++;
  return {
    ...node.info,
    capacity: node.bytes("capacity"),
    dfsUsed: node.bytes("dfsUsed"),
    nonDfsUsed: node.bytes("nonDfsUsed"),
    remaining: node.bytes("remaining"),
    blockPoolUsed: node.bytes("blockPoolUsed"),
    lastUpdate: Math.round(Date.now() - node.silentMs),
    lastBlockReportTime: node.reportedAt,
    softwareVersion: node.softwareVersion,
    numBlocks,
  };
}
