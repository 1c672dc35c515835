import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../ports.ts";
import { type JavaOptions, startJava } from "./java.ts";

export type HadoopConfig = Record<string, string | number | boolean>;

export interface JavaHdfsOptions extends JavaOptions {
  dataNodes?: number;
  /** Two NameNodes, of which the first starts active. */
  ha?: boolean;
  /** Whether the NameNode syncs its edit log, as in production. */
  fsync?: boolean;
  /** For the servers; `confDir` has only what a client needs to find them. */
  config?: HadoopConfig;
}

/** Where a running cluster is. */
export interface HdfsLocation {
  uri: string;
  /** What a client needs: `fs.defaultFS`, `dfs.replication` and the keys of a nameservice. */
  clientConfig: Record<string, string>;
  /** The same as site files, for `HADOOP_CONF_DIR`. */
  confDir: string;
  nameNodePorts: number[];
  /** The NameNodes' ports for WebHDFS: of HTTPS, if there is no plain HTTP. */
  httpPorts: number[];
  /** The ports for data transfer. */
  dataNodePorts: number[];
  /** The folder under which each DataNode keeps its block files. */
  dataNodeDirs: string[];
}

export type JavaHdfs = Awaited<ReturnType<typeof startJavaHdfs>>;

export const NAMESERVICE = "pair";

export const SERVER_DEFAULTS: HadoopConfig = {
  "dfs.namenode.fs-limits.min-block-size": 0,
  "dfs.heartbeat.interval": 1,
  "dfs.namenode.redundancy.considerLoad": false,
  "dfs.namenode.safemode.extension": 0,
  "dfs.namenode.acls.enabled": true,
  "dfs.ha.tail-edits.period": 1,
  "dfs.datanode.scan.period.hours": -1,
  "hadoop.security.group.mapping": "org.apache.hadoop.security.ShellBasedUnixGroupsMapping",
};

/** Starts a real HDFS on loopback. Nodes keep their numbers, from 0, and their ports across restarts. */
export async function startJavaHdfs(options: JavaHdfsOptions = {}) {
  const { dataNodes = 1, ha = false, fsync = false, config } = options;
  const java = await startJava({ peer: "hadoop", ...options, main: "HdfsCluster" });
  const dir = await mkdtemp(join(tmpdir(), "howdah-java-hdfs-"));
  const stop = async () => {
    await java.stop("SIGKILL");
    await rm(dir, { recursive: true, force: true });
  };
  const command =
    (name: string) =>
    async (...numbers: number[]) =>
      void (await java.ask(name, numbers));

  try {
    const serverConfig = { ...SERVER_DEFAULTS, "hadoop.tmp.dir": join(dir, "tmp"), ...config };
    const pair = ha ? [NAMESERVICE, await freePort(), await freePort()] : [];
    const reply = await java.ask("start", [join(dir, "dfs"), dataNodes, !fsync, serverConfig, ...pair]);
    const dataNodePorts = reply.map((port) => Number(String(port)));
    const nameNodePorts = dataNodePorts.splice(0, ha ? 2 : 1);
    const clientConfig = clientConfigOf(nameNodePorts, dataNodes);
    const location: HdfsLocation = {
      uri: clientConfig["fs.defaultFS"],
      clientConfig,
      confDir: await writeSiteFiles(join(dir, "conf"), clientConfig),
      nameNodePorts,
      httpPorts: (await java.ask("httpPorts")).map(String).map(Number),
      dataNodePorts,
      dataNodeDirs: dataNodePorts.map((_, index) => join(dir, "dfs/data", `data${index + 1}`)),
    };
    return {
      ...location,
      location,
      java,
      /** The DataNodes that are storing an open file's last block, in order, as NameNode 0 knows them. */
      pipelineOf: async (path: string) => (await java.ask("pipelineOf", [path])).map(String).map(Number),
      stopDataNode: command("stopDataNode"),
      stopDataNodeForUpgrade: command("stopDataNodeForUpgrade"),
      restartDataNode: command("restartDataNode"),
      stopNameNode: command("stopNameNode"),
      restartNameNode: command("restartNameNode"),
      transitionToActive: command("transitionToActive"),
      transitionToStandby: command("transitionToStandby"),
      /** Takes the soft and the hard limit, in milliseconds, for the NameNode that is active now. */
      setLeasePeriod: command("setLeasePeriod"),
      /** Takes milliseconds, for the tokens that NameNode 0 issues from now on. */
      setBlockTokenLifetime: command("setBlockTokenLifetime"),
      triggerHeartbeats: command("triggerHeartbeats"),
      triggerBlockReports: command("triggerBlockReports"),
      stop,
      [Symbol.asyncDispose]: stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

export function clientConfigOf(nameNodePorts: number[], dataNodes: number): Record<string, string> {
  const addresses = nameNodePorts.map((port) => `127.0.0.1:${port}`);
  const ids = addresses.map((_, index) => `nn${index + 1}`);
  const members = ids.map((id, index) => [`dfs.namenode.rpc-address.${NAMESERVICE}.${id}`, addresses[index]]);
  const isHa = ids.length > 1;
  return {
    "fs.defaultFS": `hdfs://${isHa ? NAMESERVICE : addresses[0]}`,
    "dfs.replication": String(Math.max(1, Math.min(dataNodes, 3))),
    ...(isHa && {
      "dfs.nameservices": NAMESERVICE,
      [`dfs.ha.namenodes.${NAMESERVICE}`]: ids.join(),
      ...Object.fromEntries(members),
      [`dfs.client.failover.proxy.provider.${NAMESERVICE}`]:
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
      "dfs.ha.fencing.methods": "shell(true)",
    }),
  };
}

/** Writes `core-site.xml` and `hdfs-site.xml`, and gives their folder. */
export async function writeSiteFiles(dir: string, config: HadoopConfig): Promise<string> {
  await mkdir(dir, { recursive: true });
  for (const file of ["core-site.xml", "hdfs-site.xml"]) {
    const own = Object.entries(config).filter(
      ([key]) => key.startsWith("dfs.") === (file === "hdfs-site.xml"),
    );
    await writeSiteFile(join(dir, file), Object.fromEntries(own));
  }
  return dir;
}

export function writeSiteFile(file: string, config: HadoopConfig): Promise<void> {
  const text = (value: unknown) => String(value).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const properties = Object.entries(config).map(
    ([key, value]) => `  <property><name>${text(key)}</name><value>${text(value)}</value></property>\n`,
  );
  return writeFile(file, `<configuration>\n${properties.join("")}</configuration>\n`);
}
