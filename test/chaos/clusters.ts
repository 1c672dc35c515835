import assert from "node:assert/strict";
import { startHaCluster } from "../../harness/peers/ha-cluster.ts";
import type { HdfsNode } from "../../harness/peers/ha-nodes.ts";
import type { HadoopConfig } from "../../harness/peers/java-hdfs.ts";
import { createZones, PROVIDER_KEY, startKms } from "../../harness/peers/kms.ts";
import { isFree } from "../../harness/ports.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import type { During } from "./link.ts";

export interface ChaosNode {
  /** For a DataNode, the one for data. */
  readonly port: number;
  kill(): Promise<unknown>;
  /** Stops it as an operator would for an upgrade. */
  stop(): Promise<unknown>;
  /** It may wait for other nodes. A NameNode need not come up active. */
  start(): Promise<unknown>;
  /** Only for a node with a process of its own. */
  freeze?(during: During): Promise<unknown>;
}

/** An HDFS with two NameNodes, of which the first starts active, and four DataNodes. */
export interface ChaosCluster extends AsyncDisposable {
  readonly uri: string;
  readonly confDir: string;
  readonly nameNodes: readonly ChaosNode[];
  readonly dataNodes: readonly ChaosNode[];
  /** Makes the standby active without asking the other NameNode, which has to be restarted afterwards. */
  failOverTo(index: number): Promise<unknown>;
  /** After both NameNodes were started: makes one active if none is, and gives its index. */
  elect(firstStarted: number): Promise<number>;
  /** Waits until both NameNodes have left safe mode. */
  untilReady(): Promise<unknown>;
}

const DATANODES = 4;

export const clusters = {
  async embedded(): Promise<ChaosCluster> {
    const cluster = await startCluster({ ha: true, datanodes: DATANODES });
    const ports = await dataPortsOf(cluster);
    return {
      ...cluster,
      nameNodes: cluster.namenodes.map(({ address }, index) => ({
        port: Number(address.split(":")[1]),
        kill: () => cluster.stopNameNode(index),
        stop: () => cluster.stopNameNode(index),
        start: () => cluster.restartNameNode(index),
      })),
      dataNodes: ports.map((port, index) => ({
        port,
        kill: () => cluster.stopDataNode(index),
        stop: () => cluster.stopDataNodeForUpgrade(index),
        start: () => cluster.restartDataNode(index),
      })),
      failOverTo: () => cluster.failover(),
      elect: async (firstStarted) => firstStarted,
      untilReady: async () => {},
    };
  },

  async hadoop(more: HadoopConfig = {}): Promise<ChaosCluster> {
    // With no observer to feed, the standby need not ask for edits fifty times a second.
    const config = { "dfs.ha.tail-edits.period": "1s", ...more };
    const cluster = await startHaCluster({ dataNodes: DATANODES, config });
    const nodeOf = (node: HdfsNode, stop: () => Promise<unknown>): ChaosNode => ({
      port: node.port,
      kill: () => node.kill(),
      stop,
      start: () => node.start(),
      async freeze(during) {
        node.java.child.kill("SIGSTOP");
        await during().finally(() => node.java.child.kill("SIGCONT"));
      },
    });
    const failOverTo = (index: number) => cluster.nameNodes[index].become("active");
    return {
      ...cluster,
      nameNodes: cluster.nameNodes.map((node) => nodeOf(node, () => node.java.stop("SIGTERM"))),
      dataNodes: cluster.dataNodes.map((node) =>
        nodeOf(node, () => node.ask("stopForUpgrade").then(() => node.kill())),
      ),
      failOverTo,
      elect: (firstStarted) => failOverTo(firstStarted).then(() => firstStarted),
      untilReady: () => Promise.all(cluster.nameNodes.map((node) => node.untilReady(DATANODES))),
    };
  },

  /** The same with a KMS, and all that the run writes is in an encryption zone. */
  async "hadoop-zone"(): Promise<ChaosCluster> {
    const kms = await startKms();
    const cluster = await clusters.hadoop({ [PROVIDER_KEY]: kms.uri });
    await using fs = await connect(cluster.uri, { confDir: cluster.confDir });
    await fs.mkdir("/chaos");
    await createZones({}, { "/chaos": "key" }, { confDir: cluster.confDir });
    assert((await fs.stat("/chaos")).isEncrypted);
    return {
      ...cluster,
      [Symbol.asyncDispose]: async () =>
        void (await Promise.all([kms.stop(), cluster[Symbol.asyncDispose]()])),
    };
  },
};

/** Each DataNode's port is the one that refuses while that node is stopped. */
async function dataPortsOf(cluster: Awaited<ReturnType<typeof startCluster>>): Promise<number[]> {
  await using fs = await connect(cluster.uri, { confDir: cluster.confDir });
  await fs.writeFile("/probe", "x", { replication: DATANODES });
  const [{ replicas }] = await fs.blockLocations("/probe");
  const ports = [];
  for (let index = 0; index < DATANODES; index++) {
    await cluster.stopDataNode(index);
    for (const { port } of replicas) if (await isFree(port)) ports.push(port);
    await cluster.restartDataNode(index);
  }
  return ports;
}
