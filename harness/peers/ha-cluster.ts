import { cp, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../ports.ts";
import { HdfsNode, NameNode } from "./ha-nodes.ts";
import type { JavaOptions } from "./java.ts";
import {
  clientConfigOf,
  type HadoopConfig,
  NAMESERVICE,
  SERVER_DEFAULTS,
  writeSiteFiles,
} from "./java-hdfs.ts";

export interface HaClusterOptions extends JavaOptions {
  /** Default: 2, of which the first starts active. */
  nameNodes?: number;
  /** Default: 3. */
  dataNodes?: number;
  /** For the servers; `confDir` has only what a client needs to find them. */
  config?: HadoopConfig;
}

export type HaCluster = Awaited<ReturnType<typeof startHaCluster>>;

const HA_DEFAULTS: HadoopConfig = {
  ...SERVER_DEFAULTS,
  // What an observer needs. It also keeps a standby close behind, which makes a failover quick.
  "dfs.namenode.state.context.enabled": true,
  "dfs.ha.tail-edits.in-progress": true,
  "dfs.ha.tail-edits.period": "20ms",
  "dfs.journalnode.enable.sync": false,
  "dfs.datanode.hostname": "127.0.0.1",
  "dfs.datanode.http.address": "127.0.0.1:0",
  "dfs.namenode.resource.du.reserved": 0,
  "ipc.client.connect.retry.interval": 200,
  "ipc.client.connect.max.retries": 50,
};

const loopback = (port: number) => `127.0.0.1:${port}`;
const freePorts = (count: number) => Promise.all(Array.from({ length: count }, freePort));

/** Starts a real HA cluster on loopback, with a process for each NameNode, DataNode and the one JournalNode. */
export async function startHaCluster(options: HaClusterOptions = {}) {
  const dir = await mkdtemp(join(tmpdir(), "howdah-ha-"));
  const { journalNode, nameNodes, dataNodes, clientConfig } = await plan(dir, options);

  async function stop() {
    await Promise.all([journalNode, ...nameNodes, ...dataNodes].map((node) => node.kill()));
    await rm(dir, { recursive: true, force: true });
  }

  /** Makes `next` the active, after any other active that still runs has stepped down. */
  async function failOverTo(next: NameNode) {
    for (const node of nameNodes.filter((node) => node !== next && node.isRunning)) {
      if ((await node.status()).state === "active") await node.become("standby");
    }
    await next.become("active");
  }

  /** The other NameNodes start from copies of the first one's fresh folder. */
  async function format([first, ...others]: NameNode[]) {
    await first.ask("format");
    for (const other of others) await cp(first.dir, other.dir, { recursive: true });
  }

  async function startAll() {
    const journal = journalNode.start();
    const [first, ...others] = nameNodes;
    let markFormatted: () => void;
    const formatted = new Promise<void>((resolve) => {
      markFormatted = resolve;
    });
    await Promise.all([
      journal,
      first.start(() => journal.then(() => format(nameNodes)).then(markFormatted)),
      ...[...others, ...dataNodes].map((node) => node.start(() => formatted)),
    ]);
    await failOverTo(first);
    await Promise.all(nameNodes.map((node) => node.untilReady(dataNodes.length)));
  }

  try {
    await startAll();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    uri: clientConfig["fs.defaultFS"],
    clientConfig,
    confDir: await writeSiteFiles(join(dir, "conf"), clientConfig),
    journalNode,
    nameNodes,
    dataNodes,
    failOverTo,
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

/** Gives each node its ports, folder and settings. */
async function plan(root: string, options: HaClusterOptions) {
  const { nameNodes = 2, dataNodes = 3 } = options;
  const [rpcPorts, webPorts, transferPorts, ipcPorts, [journalPort, journalWebPort]] = await Promise.all(
    [nameNodes, nameNodes, dataNodes, dataNodes, 2].map(freePorts),
  );
  const clientConfig = clientConfigOf(rpcPorts, dataNodes);
  const webAddresses = webPorts.map((port, index) => [
    `dfs.namenode.http-address.${NAMESERVICE}.nn${index + 1}`,
    loopback(port),
  ]);
  const common = {
    ...HA_DEFAULTS,
    ...clientConfig,
    ...Object.fromEntries(webAddresses),
    "hadoop.tmp.dir": join(root, "tmp"),
    "dfs.namenode.shared.edits.dir": `qjournal://${loopback(journalPort)}/${NAMESERVICE}`,
    ...options.config,
  };
  const place = (id: string, port: number, dirKey: string, own: HadoopConfig) => {
    const dir = join(root, id);
    return { id, port, dir, config: { ...common, [dirKey]: dir, ...own } };
  };

  const journalPlace = place("journal", journalPort, "dfs.journalnode.edits.dir", {
    "dfs.journalnode.rpc-address": loopback(journalPort),
    "dfs.journalnode.http-address": loopback(journalWebPort),
  });
  return {
    clientConfig,
    journalNode: new HdfsNode("JournalNode", journalPlace, options),
    nameNodes: rpcPorts.map((port, index) => {
      const id = `nn${index + 1}`;
      return new NameNode(place(id, port, "dfs.namenode.name.dir", { "dfs.ha.namenode.id": id }), options);
    }),
    dataNodes: transferPorts.map((port, index) => {
      const own = {
        "dfs.datanode.address": loopback(port),
        "dfs.datanode.ipc.address": loopback(ipcPorts[index]),
      };
      return new HdfsNode("DataNode", place(`dn${index + 1}`, port, "dfs.datanode.data.dir", own), options);
    }),
  };
}
