import { once } from "node:events";
import { join } from "node:path";
import type { DatanodeID } from "../../hdfs/proto/hdfs.gen.ts";
import { ClientDatanodeProtocol } from "../../hdfs/protocols.ts";
import { IpcClient } from "../../ipc/client/client.ts";
import { createIpcServer } from "../../ipc/server/server.ts";
import { type Implementation, implement } from "../../ipc/service.ts";
import type { Address } from "../../net/address.ts";
import { listen } from "../../net/listen.ts";
import type { NamespaceInfo } from "../proto/server.gen.ts";
import { DatanodeProtocol, HADOOP_VERSION, InterDatanodeProtocol, NO_BLOCK_KEYS } from "../protocols.ts";
import { type Running, startAll } from "../running.ts";
import type { ClusterSecurity } from "../security/cluster-security.ts";
import { BlockStore, type BlockStoreOptions } from "./block-store.ts";
import { Commands } from "./commands.ts";
import { DataNodeContext } from "./context.ts";
import { joinCluster } from "./identity.ts";
import { announceRestart } from "./receive-block.ts";
import { type Holder, recoveryService } from "./recovery.ts";
import { visibleLengthOf } from "./replica.ts";
import { NameNodeReporter } from "./reporter.ts";
import { createTransferServer } from "./transfer-server.ts";

export interface DataNodeOptions extends BlockStoreOptions {
  /** One, or both of a pair. They need not be running. */
  namenodes: Address[];
  /** What they answer to `versionRequest`. */
  namespace: NamespaceInfo;
  user: string;
  security?: ClusterSecurity | undefined;
  /** The address to listen on, and the one to give out. */
  bind: string;
  hostname: string;
  ports: DataNodePorts;
}

export type DataNodePorts = Pick<DatanodeID, "xferPort" | "ipcPort">;

export interface DataNode extends Running {
  ports: DataNodePorts;
  /** Registers with the NameNodes anew, without waiting for the next heartbeat. */
  reportAll(): Promise<void>;
  /** Tells its writers that it is about to stop and will be back. */
  announceRestart(): Promise<void>;
}

const CALL_TIMEOUT_MS = 60_000;

export function blocksIn(folder: string): string {
  return join(folder, "blocks");
}

/** Resolves once each NameNode that is running knows of every block that is here. */
export function startDataNode(options: DataNodeOptions): Promise<DataNode> {
  const { folder, files, warn, namespace, bind: host, hostname, security, inventory } = options;
  return startAll(async (onStop) => {
    const { storageInfo, blockPoolID } = namespace;
    const { datanodeUuid, storageUuid } = await joinCluster(files, folder, storageInfo.clusterID);
    const store = await BlockStore.open({ folder: blocksIn(folder), files, warn, inventory });
    const context = new DataNodeContext(store, blockPoolID, warn, security?.forDataNode());
    const client = new IpcClient({
      user: options.user,
      security: security?.asNode,
      timeoutMs: CALL_TIMEOUT_MS,
    });
    onStop(() => client.close());

    const transfers = createTransferServer(context);
    const { port: xferPort } = await listen(transfers, { host, port: options.ports.xferPort });
    onStop(() => Promise.all([once(transfers.close(), "close"), context.stop()]));

    const reporters: NameNodeReporter[] = [];
    const reportAll = async (): Promise<void> =>
      void (await Promise.all(reporters.map((each) => each.reportAll())));
    const holder = recoveryService(context, storageUuid);
    const services = [clientService(context, reportAll), implement(InterDatanodeProtocol, holder)];
    const server = await createIpcServer({
      ...context.guard?.admission,
      services,
      host,
      port: options.ports.ipcPort,
    });
    onStop(() => server.close());

    const ports = { xferPort, ipcPort: server.address.port };
    const datanodeID = { ipAddr: hostname, hostName: hostname, datanodeUuid, infoPort: 0, ...ports };
    const registration = { datanodeID, storageInfo, keys: NO_BLOCK_KEYS, softwareVersion: HADOOP_VERSION };
    const holderAt = (node: DatanodeID): Holder =>
      node.datanodeUuid === datanodeUuid
        ? holder
        : client.stub(InterDatanodeProtocol, { host: node.ipAddr, port: node.ipcPort });
    const shared = {
      context,
      registration,
      storage: { storageUuid },
      commands: new Commands(context, holderAt),
    };
    for (const address of options.namenodes) {
      reporters.push(new NameNodeReporter({ ...shared, namenode: client.stub(DatanodeProtocol, address) }));
    }
    store.onChange = (replica, isRemoved) => {
      for (const reporter of reporters) reporter.changed(replica, isRemoved);
    };
    context.onDamage = (block) => {
      for (const reporter of reporters) reporter.damaged(block);
    };
    const reported = reportAll();
    for (const reporter of reporters) context.background(reporter.run(), "A DataNode stopped reporting.");
    await reported;
    return { ports, reportAll, announceRestart: () => announceRestart(context) };
  });
}

function clientService(context: DataNodeContext, reportAll: () => Promise<void>): Implementation {
  const started = performance.now();
  return implement(ClientDatanodeProtocol, {
    getReplicaVisibleLength({ block }, caller) {
      context.guard?.requireReader(caller, block);
      return { length: visibleLengthOf(context.find(block)) };
    },
    getDatanodeInfo() {
      const uptime = Math.floor((performance.now() - started) / 1000);
      return { localInfo: { softwareVersion: HADOOP_VERSION, configVersion: "howdah", uptime } };
    },
    triggerBlockReport(_request, caller) {
      context.guard?.requireSuperuser(caller);
      return reportAll().then(() => ({}));
    },
  });
}
