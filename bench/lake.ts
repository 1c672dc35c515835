/** JSON lines from a file to zstd Parquet on HDFS, through one agent with a file channel. */
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { connect } from "howdah/hdfs";
import { JSON_LOG_COLUMNS, writeJsonLog } from "../harness/json-log.ts";
import { BATCH_SIZE, flow, spoolSource } from "../harness/peers/main-job.ts";
import { runPython } from "../harness/peers/python.ts";
import { agents, timed } from "./agents.ts";
import type { Contender, Stage } from "./row.ts";

const PATIENCE_MS = 600_000;

/** pyarrow writes each file's rows again, with zstd and its own defaults. */
const READ_BACK = `
import duckdb, glob, io, json, os, sys, pyarrow.parquet as pq
files = glob.glob(sys.argv[1] + "/*.parquet")
def again(file):
    out = io.BytesIO()
    pq.write_table(pq.read_table(file), out, compression="zstd")
    return out.tell()
counts = duckdb.sql("SELECT count(*), count(DISTINCT n), count(message) FROM read_parquet($1)", params=[files]).fetchall()[0]
print(json.dumps([counts, sum(map(os.path.getsize, files)), sum(map(again, files))]))`;

export interface LakeOptions {
  hdfs: { uri: string; confDir: string };
  /** Each gets 100 lines in turn. */
  buckets: number;
  /** A round is rounded up to whole files, and ends when all of them are published. */
  linesPerFile: number;
}

export async function lakeContender(
  { dir, use }: Stage,
  { hdfs, buckets, linesPerFile }: LakeOptions,
): Promise<Contender> {
  const [spool, copies] = [join(dir, "lake/spool"), join(dir, "lake/copies")];
  for (const folder of [spool, copies]) await mkdir(folder, { recursive: true });
  const source = {
    ...spoolSource(spool),
    deletePolicy: "immediate",
    interceptors: "json",
    "interceptors.json.type": "json_extractor",
    "interceptors.json.headers.timestamp": "time",
    ...(buckets > 1 && { "interceptors.json.headers.app": "labels.app" }),
  };
  const sink = {
    type: "hdfs",
    "hdfs.path": `${hdfs.uri}/lake/%Y`,
    ...(buckets > 1 && { "hdfs.filePrefix": "%{app}" }),
    "hdfs.fileType": "Parquet",
    "hdfs.codeC": "zstd",
    "hdfs.columns": JSON_LOG_COLUMNS,
    "hdfs.batchSize": BATCH_SIZE,
    "hdfs.rollCount": linesPerFile,
    "hdfs.minBlockReplicas": 1,
  };
  const agent = use(
    await agents.howdah({
      config: flow(source, sink, "file"),
      dir: join(dir, "lake"),
      confDir: hdfs.confDir,
    }),
  );
  const fs = use(await connect(hdfs.uri, { confDir: hdfs.confDir }));
  const published = async () =>
    (await fs.readdir("/lake/2024").catch(() => [])).filter((name) => name.endsWith(".parquet"));
  let shipped = 0;

  async function round(size: number) {
    const units = Math.ceil(size / (buckets * linesPerFile)) * buckets * linesPerFile;
    await writeJsonLog(join(dir, "lake/next.log"), units, {
      first: shipped,
      ...(buckets > 1 && { apps: buckets, turn: 100 }),
    });
    await rename(join(dir, "lake/next.log"), join(spool, `${shipped}.log`));
    shipped += units;
    const deadline = Date.now() + PATIENCE_MS;
    const seconds = await timed(async () => {
      while ((await published()).length < shipped / linesPerFile) {
        if (Date.now() > deadline || agent.child.exitCode !== null)
          throw new Error(`The job stalled:\n${agent.stderr}`);
        await setTimeout(50);
      }
    });
    return { seconds, units };
  }

  async function check() {
    await agent.stop();
    for (const name of await published())
      await writeFile(join(copies, name), await fs.readFile(`/lake/2024/${name}`));
    const [counts, ours, theirs] = JSON.parse(
      await runPython(["duckdb", "pyarrow"], READ_BACK, { args: [copies] }),
    );
    if (counts.some((count) => count !== shipped))
      throw new Error(`DuckDB counts ${counts} of ${shipped} lines.`);
    const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(1)} MB`;
    console.log(
      `The files take ${megabytes(ours)}, ${(ours / theirs).toFixed(2)} times pyarrow's ${megabytes(theirs)}.`,
    );
  }
  return { name: "JSON to Parquet", processes: [agent], round, check };
}
