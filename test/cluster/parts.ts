import { userInfo } from "node:os";
import { startDataNode } from "../../src/cluster/datanode/datanode.ts";
import { SharedJournal } from "../../src/cluster/namenode/edits/shared-journal.ts";
import { NameNode } from "../../src/cluster/namenode/namenode.ts";
import { DatanodeProtocol } from "../../src/cluster/protocols.ts";
import { connect } from "../../src/hdfs/index.ts";
import { ClientProtocol } from "../../src/hdfs/protocols.ts";
import { IpcClient } from "../../src/ipc/index.ts";
import { nameservice } from "../hdfs/nameservice.ts";
import { MemoryDisk } from "../support/memory-disk.ts";

const anyPort = { host: "127.0.0.1", port: 0 };

/** A cluster on this thread and on a disk in memory, whose nodes a test can reach one by one. */
export async function startParts({
  files = new MemoryDisk(),
  datanodes: count = 1,
  ha = false,
  ...settings
} = {}) {
  const owner = userInfo().username;
  const shared = { files, warn() {} };
  const journal = new SharedJournal({ ...shared, folder: "/namenode", owner, checkpointBytes: 4096 });
  const client = new IpcClient({ user: owner });
  const namenodes = [];
  for (const role of ha ? ["active", "standby"] : [undefined]) {
    namenodes.push(await NameNode.open({ journal, owner, replication: count, ha: role, ...settings }));
  }
  const services = await Promise.all(namenodes.map((node) => node.listenForNodes(anyPort)));
  const { info: namespace } = await client.stub(DatanodeProtocol, services[0]).versionRequest({});
  const place = { bind: anyPort.host, hostname: anyPort.host, ports: { xferPort: 0, ipcPort: 0 } };
  const datanodes = [];
  async function startDatanode(index: number, ports = place.ports) {
    const options = { ...shared, ...place, ports, folder: `/datanode-${index}`, user: owner, namespace };
    datanodes[index] = await startDataNode({ ...options, namenodes: services });
  }
  for (let index = 0; index < count; index++) await startDatanode(index);
  const addresses = await Promise.all(namenodes.map((node) => node.listenForClients(anyPort)));
  const conf = {
    ...(ha ? nameservice(addresses) : { "fs.defaultFS": `hdfs://127.0.0.1:${addresses[0].port}` }),
    "dfs.replication": count || 1,
    "dfs.client.retry.window.base": 1,
  };
  const fs = await connect(undefined, { conf, user: owner });
  return {
    ...{ files, namenodes, datanodes, startDatanode, services, addresses, conf, client, fs, namespace },
    calls: addresses.map((address) => client.stub(ClientProtocol, address)),
    async [Symbol.asyncDispose]() {
      await fs.close().catch(() => {});
      client.close();
      await Promise.all(datanodes.map((node) => node.stop()));
      await Promise.all(namenodes.map((node) => node.close()));
    },
  };
}

export const patiently = { timeout: 30_000, interval: 10 };
