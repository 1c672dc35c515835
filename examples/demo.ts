/** `npm start [-- FILE...]`: ships logs through two agents into the embedded HDFS, and checks what arrived. */
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { formatLogEntry, type LogEntry, startAgent } from "howdah/agent";
import { type Cluster, openCluster } from "howdah/cluster";
import { connect, type FileSystem } from "howdah/hdfs";
import { sampleLog } from "./sample-log.ts";

const config = fileURLToPath(new URL("two-hops.conf", import.meta.url));
const demoDir = resolve(process.env.HOWDAH_DEMO_DIR ?? "howdah-demo");
/** npm runs scripts in the package's folder, and notes here where it was called. */
const callerDir = process.env.INIT_CWD ?? ".";

interface Log {
  /** As the user wrote it. */
  readonly title: string;
  /** Its copy's name in the spool folder, which also starts the names of its files in HDFS. */
  readonly name: string;
}

/** The agent renames the files that it has read, so it is given copies. */
async function spool(files: string[], spoolDir: string): Promise<Log[]> {
  if (files.length === 0) {
    await writeFile(join(spoolDir, "sample.log"), sampleLog(50_000));
    return [{ title: "sample.log", name: "sample.log" }];
  }
  const logs = [];
  for (const [index, title] of files.entries()) {
    const name = `${index + 1}-${basename(title)
      .replace(/[^\w.-]|\.(?=COMPLETED)/g, "_")
      .slice(0, 100)}`;
    const copy = createWriteStream(join(spoolDir, name));
    await pipeline(createReadStream(resolve(callerDir, title)), copy).catch((cause) => {
      throw new Error(`Cannot read ${title}: ${cause.message}`, { cause });
    });
    if (copy.bytesWritten > 0) logs.push({ title, name });
    else {
      console.log(`${title} is empty, so there is nothing to ship.`);
      await rm(join(spoolDir, name));
    }
  }
  return logs;
}

async function ship(spoolDir: string, cluster: Cluster, hdfsDir: string): Promise<void> {
  const log = (entry: LogEntry): unknown => entry.level === "info" || console.error(formatLogEntry(entry));
  const env = {
    COLLECTOR_PORT: "0",
    HDFS_DIR: cluster.uri + hdfsDir,
    CHANNEL_DIR: join(spoolDir, ".channel"),
  };
  const options = { name: "collector", file: config, env, hadoopConf: cluster.conf, log };
  await using collector = await startAgent(options);
  const edge = await startAgent({
    name: "edge",
    file: config,
    env: { COLLECTOR_PORT: String(collector.addresses.get("receive")?.port), SPOOL_DIR: spoolDir },
    drain: true,
    log,
  });
  await edge.stopped;
  await collector.stop();
  // A stop leaves in a file channel what the sink has not yet taken.
  await (await startAgent({ ...options, drain: true })).stopped;
}

/** Counts and hashes lines. A last line with no newline gets one, as it does in HDFS. */
async function digest(chunks: AsyncIterable<Buffer>): Promise<{ lines: number; hash: string }> {
  const hash = createHash("sha256");
  let lines = 0;
  let isInLine = false;
  for await (const chunk of chunks) {
    hash.update(chunk);
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
    isInLine = chunk.at(-1) !== 10;
  }
  return { lines: lines + Number(isInLine), hash: hash.update(isInLine ? "\n" : "").digest("hex") };
}

async function* readAll(hdfs: FileSystem, paths: string[]): AsyncGenerator<Buffer> {
  for (const path of paths) yield* hdfs.createReadStream(path);
}

async function compare(hdfs: FileSystem, hdfsDir: string, spoolDir: string, log: Log): Promise<boolean> {
  const names = (await hdfs.readdir(hdfsDir)).filter((name) => name.startsWith(`${log.name}.`));
  const paths = names.map((name) => `${hdfsDir}/${name}`);
  const sent = await digest(createReadStream(join(spoolDir, `${log.name}.COMPLETED`)));
  const stored = await digest(readAll(hdfs, paths));
  const verdict = sent.hash === stored.hash ? "identical" : `DIFFERENT, with ${linesOf(stored)}`;
  console.log(`${log.title}: ${linesOf(sent)} -> ${paths.join(", ")} (read back: ${verdict})`);
  return sent.hash === stored.hash;
}

function linesOf({ lines }: { lines: number }): string {
  return `${lines.toLocaleString("en-US")} ${lines === 1 ? "line" : "lines"}`;
}

function forShell(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

async function demo(files: string[], spoolDir: string): Promise<boolean> {
  const logs = await spool(files, spoolDir);
  if (logs.length === 0) return true;
  const clusterDir = join(demoDir, "hdfs");
  const hdfsDir = `/logs/${new Date().toISOString().replaceAll(":", "")}`;
  const cluster = await openCluster({ dir: clusterDir });
  try {
    console.log("Shipping: spooldir -> Avro sink -> Avro RPC -> Avro source -> HDFS sink -> embedded HDFS\n");
    await ship(spoolDir, cluster, hdfsDir);
    await using hdfs = await connect(cluster.uri, { conf: cluster.conf });
    const results = [];
    for (const log of logs) results.push(await compare(hdfs, hdfsDir, spoolDir, log));
    const dfs = `npx howdah dfs --embedded-hdfs ${forShell(clusterDir)}`;
    console.log(`\nTo look at it:\n  ${dfs} -ls ${hdfsDir}\n  ${dfs} -cat '${hdfsDir}/*' | head`);
    return results.every(Boolean);
  } finally {
    await cluster.stop();
  }
}

await mkdir(demoDir, { recursive: true });
const spoolDir = await mkdtemp(join(demoDir, "spool-"));
try {
  process.exitCode = (await demo(process.argv.slice(2), spoolDir)) ? 0 : 1;
} catch (error) {
  console.error(`howdah: ${(error as Error).message}`);
  process.exitCode = 1;
} finally {
  await rm(spoolDir, { recursive: true });
}
