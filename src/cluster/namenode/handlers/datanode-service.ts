import type { Handlers } from "../../../ipc/service.ts";
import { isWildcard } from "../../../net/listen.ts";
import type { DatanodeCommand, DatanodeRegistration } from "../../proto/datanode.gen.ts";
import { type DatanodeProtocol, HADOOP_VERSION, NO_BLOCK_KEYS } from "../../protocols.ts";
import { refusal } from "../../refusals.ts";
import { takeCommands } from "../blocks/commands.ts";
import type { KnownDatanode } from "../blocks/datanodes.ts";
import type { Role } from "../role.ts";
import { reportedReplicas } from "./pipelines.ts";

/** That of Hadoop 3.5's NameNode. DataNodes only log it. */
const LAYOUT_VERSION = -67;
/** A heartbeat waits this long for a slow disk, and is then answered without its commands. */
const COMMAND_DELAY_MS = 1000;

/** The calls that DataNodes make. A standby takes their reports and drops them. */
export function datanodeService(role: Role): Handlers<typeof DatanodeProtocol> {
  const { clusterId, poolId, namespaceId, created } = role.identity;
  const storageInfo = {
    layoutVersion: LAYOUT_VERSION,
    namespceID: namespaceId,
    clusterID: clusterId,
    cTime: created,
  };

  /** An unknown node's reports are dropped: its next heartbeat has it register, and report in full. */
  function known({ datanodeID }: DatanodeRegistration): KnownDatanode | undefined {
    return role.datanodes.get(datanodeID.datanodeUuid);
  }

  async function commandsFor(node: KnownDatanode): Promise<DatanodeCommand[]> {
    const { state, isActive } = role;
    if (!state || !isActive || state.safeMode !== undefined) return [];
    if (node.heldBack.length === 0) node.heldBack.push(...takeCommands(node, poolId));
    if (node.heldBack.length === 0) return [];
    // A block must outlive its file: after a crash, a deletion that was not yet stored never happened.
    return state.log.durable(COMMAND_DELAY_MS).then(
      () => node.heldBack.splice(0),
      () => [],
    );
  }

  return {
    versionRequest: () => ({
      info: {
        buildVersion: "howdah",
        unused: 0,
        blockPoolID: poolId,
        storageInfo,
        softwareVersion: HADOOP_VERSION,
      },
    }),

    registerDatanode({ registration }, { peer, signal }) {
      if (registration.storageInfo.clusterID !== clusterId) {
        throw refusal(
          "io",
          `The DataNode belongs to cluster ${registration.storageInfo.clusterID}, and this is ${clusterId}.`,
        );
      }
      // A DataNode that listens on every address reports 0.0.0.0.
      const { ipAddr } = registration.datanodeID;
      const datanodeID = { ...registration.datanodeID, ipAddr: isWildcard(ipAddr) ? peer.host : ipAddr };
      role.datanodes.register(datanodeID, registration.softwareVersion, signal);
      return { registration: { ...registration, datanodeID, keys: NO_BLOCK_KEYS } };
    },

    async sendHeartbeat({ registration, reports, requestFullBlockReportLease }, { signal }) {
      const node = known(registration);
      node?.heard(reports, signal);
      role.datanodes.news.notify();
      return {
        cmds: node ? await commandsFor(node) : [{ cmdType: "RegisterCommand", registerCmd: {} }],
        haStatus: { state: role.isActive ? "ACTIVE" : "STANDBY", txid: role.state?.log.position ?? 0 },
        // Reports are not rationed, but a Java DataNode sends none without a lease.
        fullBlockReportLeaseId: node && requestFullBlockReportLease ? 1n : 0n,
      };
    },

    blockReport({ registration, reports }) {
      const node = known(registration);
      if (!node) return {};
      // A Java DataNode with very many blocks reports one disk at a time.
      const isWhole = reports.length >= node.storages.length;
      role.state?.replicas.reported(node, reports, isWhole);
      role.datanodes.reported(node);
      return {};
    },

    blockReceivedAndDeleted({ registration, blocks }) {
      const node = known(registration);
      if (!node) return {};
      const replicas = role.state?.replicas;
      for (const { block, status } of blocks.flatMap((storage) => storage.blocks)) {
        const id = Number(block.blockId);
        if (status === "DELETED") replicas?.lost(node, id);
        else
          replicas?.changed(
            node,
            { id, stamp: block.genStamp, length: block.numBytes ?? 0 },
            status === "RECEIVED",
          );
      }
      return {};
    },

    commitBlockSynchronization(request, context) {
      const state = role.requireActive();
      return state.changing(() => {
        state.leases.finishRecovery(request);
        return {};
      })(request, context);
    },

    reportBadBlocks({ blocks }) {
      const state = role.requireActive();
      for (const [node, block] of reportedReplicas(state, blocks)) state.replicas.damaged(node, block);
      return {};
    },
    errorReport: () => ({}),
  };
}
