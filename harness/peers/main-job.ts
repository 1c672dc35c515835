import { readdirSync, statSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { isGeneratedLog, LINE_BYTES, writeGeneratedLog } from "../generated-log.ts";
import { untilListening } from "../listening.ts";
import { freePort } from "../ports.ts";
import { howdahScript, Process } from "../process.ts";
import { runJava } from "./java.ts";
import type { HdfsLocation } from "./java-hdfs.ts";

export interface AgentLaunch {
  /** The text of a `flume.conf` for an agent named `a1`. */
  config: string;
  /** A folder of the agent's own. */
  dir: string;
  confDir?: string;
  /** Ports to wait for. */
  ports?: number[];
  /** The `main.cjs` of another build of howdah, to run in place of this one. */
  script?: string;
}

export async function startOurAgent(launch: AgentLaunch, flags: string[] = []): Promise<Process> {
  const { config, dir, confDir, ports = [], script = howdahScript } = launch;
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, "flume.conf"), config);
  const env = { HOME: dir, HADOOP_CONF_DIR: confDir };
  const agent = new Process(process.execPath, [script, "agent", "-n", "a1", "-f", "flume.conf", ...flags], {
    cwd: dir,
    env,
  });
  for (const port of ports) await untilListening(port, agent);
  return agent;
}

type Keys = Record<string, string | number | boolean>;

export const BATCH_SIZE = 1000;

export type ChannelType = "memory" | "file";

/** The config of an agent with one source, one channel and one sink. A file channel is under the agent's home. */
export function flow(source: Keys, sink: Keys, type: ChannelType | Keys = "memory"): string {
  const channel =
    typeof type === "string" ? { type, capacity: 50 * BATCH_SIZE, transactionCapacity: BATCH_SIZE } : type;
  const section = (kind: string, name: string, keys: Keys) => [
    `a1.${kind} = ${name}`,
    ...Object.entries(keys).map(([key, value]) => `a1.${kind}.${name}.${key} = ${value}`),
  ];
  return [
    ...section("sources", "r", { ...source, channels: "c" }),
    ...section("channels", "c", channel),
    ...section("sinks", "k", { ...sink, channel: "c" }),
  ].join("\n");
}

export const spoolSource = (spoolDir: string): Keys => ({
  type: "spooldir",
  spoolDir,
  batchSize: BATCH_SIZE,
});
export const avroSource = (port: number): Keys => ({ type: "avro", bind: "127.0.0.1", port });
export const avroSink = (port: number): Keys => ({
  type: "avro",
  hostname: "127.0.0.1",
  port,
  "batch-size": BATCH_SIZE,
});

/** Writes one file of plain lines per folder, which is finished when the agent stops. */
export const hdfsSink = (path: string): Keys => ({
  type: "hdfs",
  "hdfs.path": path,
  "hdfs.fileType": "DataStream",
  "hdfs.batchSize": BATCH_SIZE,
  "hdfs.rollInterval": 0,
  "hdfs.rollSize": 0,
  "hdfs.rollCount": 0,
  "hdfs.minBlockReplicas": 1,
});

const STALL_LIMIT_MS = 120_000;

/**
 * Starts spooldir → Avro hop → HDFS through two agents. Progress is read from the DataNode's disk, which
 * asks nothing of either agent, so the cluster must have one DataNode and no other busy writer.
 */
export async function startMainJob(
  startAgent: (launch: AgentLaunch) => Promise<Process>,
  hdfs: HdfsLocation,
  dir: string,
  channel: ChannelType = "memory",
) {
  const [port, spool, target] = [await freePort(), join(dir, "spool"), `${hdfs.uri}/${basename(dir)}`];
  await mkdir(spool, { recursive: true });
  const collector = await startAgent({
    config: flow(avroSource(port), hdfsSink(target), channel),
    dir: join(dir, "collector"),
    confDir: hdfs.confDir,
    ports: [port],
  });
  const sender = await startAgent({
    config: flow({ ...spoolSource(spool), deletePolicy: "immediate" }, avroSink(port), channel),
    dir: join(dir, "sender"),
  });
  const agents = [sender, collector];
  const failure = (message: string) =>
    new Error([message, ...agents.map(({ stdout, stderr }) => (stdout + stderr).slice(-2000))].join("\n"));
  let shipped = 0;

  /** Spools a file of new lines. Gives the seconds from the first byte's arrival in HDFS to the last's. */
  async function ship(lines: number): Promise<number> {
    await writeGeneratedLog(join(dir, "next.log"), lines, shipped);
    const arrivedBytes = watchBlocks(hdfs.dataNodeDirs[0]);
    await rename(join(dir, "next.log"), join(spool, `${shipped}.log`));
    shipped += lines;
    let [bytes, startedAt, grewAt] = [0, 0, performance.now()];
    while (bytes < lines * (LINE_BYTES + 1)) {
      if (bytes === 0) startedAt = performance.now();
      await setTimeout(20);
      const total = arrivedBytes();
      if (total > bytes) [bytes, grewAt] = [total, performance.now()];
      if (performance.now() - grewAt > STALL_LIMIT_MS) throw failure(`The job stalled after ${bytes} bytes.`);
    }
    return (grewAt - startedAt) / 1000;
  }

  /** Stops the agents, and has Java's shell read back what they stored. */
  async function finishAndCheck(): Promise<void> {
    for (const agent of agents) await agent.stop();
    const copy = join(dir, "copy.log");
    const args = ["-getmerge", target, copy];
    const { code, stderr } = await runJava({
      peer: "hadoop",
      main: "org.apache.hadoop.fs.FsShell",
      args,
      tuning: [],
    });
    if (code !== 0) throw failure(stderr);
    if (!(await isGeneratedLog(copy, shipped)))
      throw failure(`${target} differs from the ${shipped} lines sent.`);
    await rm(copy);
  }

  const kill = async () => void (await Promise.all(agents.map((agent) => agent.stop("SIGKILL"))));
  return { agents, ship, finishAndCheck, [Symbol.asyncDispose]: kill };
}

/** Gives a function that tells by how many bytes a DataNode's blocks have grown since now. */
export function watchBlocks(dataNodeDir: string): () => number {
  // By name, because a block moves to another folder when it is finished.
  const sizes = new Map<string, number>();
  function total(): number {
    for (const path of readdirSync(dataNodeDir, { recursive: true, encoding: "utf8" })) {
      const block = /blk_\d+$/.test(path) && statSync(join(dataNodeDir, path), { throwIfNoEntry: false });
      if (block) sizes.set(basename(path), block.size);
    }
    return [...sizes.values()].reduce((sum, size) => sum + size, 0);
  }
  const before = total();
  return () => total() - before;
}
