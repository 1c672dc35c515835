/** Ways to make a row of a workload: several clients on one cluster, or one client on two clusters. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "howdah/hdfs";
import type { JavaOptions } from "../../harness/peers/java.ts";
import { startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { startKdc } from "../../harness/peers/kdc.ts";
import { AES, protectedBy, startSecureHdfs } from "../../harness/peers/secure-hdfs.ts";
import { type Process, startHowdah } from "../../harness/process.ts";
import { tuning } from "../agents.ts";
import type { Contender, Row, Stage } from "../row.ts";
import { clients, jobsOf } from "./clients.ts";
import { PATTERN, type Site, type Workload } from "./workloads.ts";

interface Cluster extends Site {
  process: Process;
  prepared?: Promise<void>;
  /** What a client needs to be let in. */
  clientOptions?: JavaOptions;
}

export async function clusterAt(
  address: string,
  dataDir: string,
  process: Process,
  { use }: Stage,
): Promise<Cluster> {
  const fs = use(await connect(`hdfs://${address}`, { conf: { "dfs.replication": "1" } }));
  return { address, fs, dataDir, process };
}

export async function javaCluster(stage: Stage): Promise<Cluster> {
  // hdfs-native takes its packet size from the NameNode.
  const config = { "dfs.client-write-packet-size": 256 * 1024 };
  const { uri, dataNodeDirs, java } = stage.use(await startJavaHdfs({ tuning, fsync: true, config }));
  return clusterAt(new URL(uri).host, dataNodeDirs[0], java, stage);
}

async function privateCluster({ use }: Stage): Promise<Cluster> {
  const kdc = use(await startKdc());
  const user = await kdc.addPrincipal("bench");
  const hdfs = use(
    await startSecureHdfs(kdc, { ...protectedBy("privacy"), ...AES }, { tuning, fsync: true }),
  );
  const env = { KRB5CCNAME: await kdc.kinit(user), HADOOP_CONF_DIR: hdfs.confDir };
  return {
    address: new URL(hdfs.uri).host,
    fs: use(await hdfs.connect({ kerberos: user })),
    dataDir: hdfs.dataNodeDirs[0],
    process: hdfs.java,
    clientOptions: { env, confDir: hdfs.confDir, jvmFlags: kdc.jvmFlags },
  };
}

async function ourCluster(stage: Stage): Promise<Cluster> {
  const dir = join(stage.dir, "cluster");
  const process = stage.use(startHowdah(["cluster", "--dir", dir, "--port", "0"]));
  const [, address] = await process.printed(/hdfs:\/\/(\S+)(?=\n)/);
  return clusterAt(address, dir, process, stage);
}

export async function contender(
  name: string,
  cluster: Cluster,
  workload: Workload,
  stage: Stage,
): Promise<Contender> {
  const patternFile = join(await mkdtemp(join(stage.dir, "client-")), "pattern");
  await writeFile(patternFile, PATTERN);
  const client = stage.use(await clients[name]([cluster.address, patternFile], cluster.clientOptions));
  const run = jobsOf(client);
  return {
    name,
    share: workload.shares?.[name],
    processes: [client],
    async round(size) {
      cluster.prepared ??= workload.prepare?.(cluster, size);
      await cluster.prepared;
      return workload.round(cluster, run, size);
    },
  };
}

export function amongClients(what: string, workload: Workload, times: number): Row {
  return {
    title: `four clients on real HDFS: ${what}`,
    targets: [{ work: `HDFS client: ${what}`, times }],
    unit: workload.unit,
    size: workload.size,
    async start(stage) {
      const cluster = await javaCluster(stage);
      const contenders: Contender[] = [];
      for (const name of Object.keys(clients))
        contenders.push(await contender(name, cluster, workload, stage));
      return contenders;
    },
  };
}

export function underPrivacy(what: string, workload: Workload): Row {
  return {
    title: `two clients on Kerberized HDFS, at privacy with AES: ${what}`,
    targets: [{ work: `HDFS client under privacy: ${what}`, times: 0.9 }],
    unit: workload.unit,
    size: workload.size,
    async start(stage) {
      const cluster = await privateCluster(stage);
      return [
        await contender("howdah", cluster, workload, stage),
        await contender("java", cluster, workload, stage),
      ];
    },
  };
}

export function amongClusters(what: string, workload: Workload, times: number): Row {
  return {
    title: `two clusters under howdah's client: ${what}`,
    targets: [{ work: `Embedded cluster: ${what}`, times }],
    unit: workload.unit,
    size: workload.size,
    async start(stage) {
      const contenders: Contender[] = [];
      for (const [name, start] of Object.entries({ howdah: ourCluster, java: javaCluster })) {
        const cluster = await start(stage);
        const underOurClient = await contender("howdah", cluster, workload, stage);
        contenders.push({ ...underOurClient, name, processes: [cluster.process] });
      }
      return contenders;
    },
  };
}
