/**
 * An analyst who queries the lake all through a run. DuckDB reads only local files here, so each round first brings a
 * local copy up to date, with every file that Spark, Hive, pyarrow or a glob for the data's extension would read.
 */
import { spawn } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { pythonEnv } from "../../harness/peers/python.ts";
import { isLate, type Mix } from "./events.ts";
import type { Lake, LakeFile } from "./lake.ts";

export interface ReaderVerdict {
  /** Queries that failed, and listed files that could not be opened. */
  errors: number;
  /** Rows that one query gave and the next did not. */
  vanished: number;
  /** The most rows that one query gave twice. */
  repeated: number;
  /** Rows that came to an hour after its marker, and that the run had not made late. */
  afterMarker: number;
}

const LIST_EVERY_MS = 1000;
const QUERY_EVERY_ROUNDS = 3;
const MARKER = "_SUCCESS";

export async function startLakeReader(lake: Lake, dir: string, mix: Mix, log?: (message: string) => void) {
  const script = fileURLToPath(new URL("lake-reader.py", import.meta.url));
  const env = { ...process.env, ...(await pythonEnv(["duckdb"])) };
  const duckdb = spawn("python3", [script, dir, lake.extension], { env, stdio: ["pipe", "pipe", "inherit"] });
  const answers = createInterface(duckdb.stdout)[Symbol.asyncIterator]();
  const verdict: ReaderVerdict = { errors: 0, vanished: 0, repeated: 0, afterMarker: 0 };
  /** Each with the round in which it was first listed. Markers are by their folders. */
  const copies = new Map<string, LakeFile & { round: number }>();
  const markers = new Map<string, LakeFile & { round: number }>();
  let [round, queries, isRunning] = [0, 0, true];

  const isRead = ({ path }: LakeFile) => path.endsWith(lake.extension) || !/\/[_.]/.test(path);
  const copyOf = (path: string) => join(dir, path.endsWith(lake.extension) ? path : path + lake.extension);

  function failed(message: string) {
    verdict.errors++;
    log?.(`The reader failed: ${message}`);
  }

  async function copy(file: LakeFile) {
    const known = copies.get(file.path);
    if (known?.size === file.size && known.mtimeMs === file.mtimeMs) return;
    const bytes = await lake.read(file.path).catch((error) => {
      if (error.code === "ENOENT" || / 404 /.test(error.message)) failed(error.message);
      throw error;
    });
    mkdirSync(dirname(copyOf(file.path)), { recursive: true });
    writeFileSync(copyOf(file.path), bytes);
    copies.set(file.path, { round, ...known, ...file });
  }

  async function refresh() {
    const files = await lake.list();
    round++;
    for (const file of files.filter(({ path }) => path.endsWith(`/${MARKER}`)))
      if (!markers.has(dirname(file.path))) markers.set(dirname(file.path), { ...file, round });
    const listed = new Set(files.map(({ path }) => path));
    for (const path of [...copies.keys()].filter((each) => !listed.has(each))) {
      copies.delete(path);
      rmSync(copyOf(path));
    }
    for (const file of files.filter(isRead)) await copy(file);
  }

  async function query(request = "counts"): Promise<[line: string, file: string][]> {
    if (copies.size === 0) return [];
    duckdb.stdin.write(`${request}\n`);
    const { error, rows, distinct, vanished, lines = [] } = JSON.parse((await answers.next()).value);
    queries++;
    if (error) failed(error);
    else {
      verdict.vanished += vanished;
      verdict.repeated = Math.max(verdict.repeated, rows - distinct);
    }
    return lines;
  }

  /** A listing is not atomic, so a file that is first listed one round after the marker may have come before it. */
  function cameAfterMarker(path: string) {
    const [file, marker] = [copies.get(path), markers.get(dirname(path))];
    return marker !== undefined && (file.mtimeMs > marker.mtimeMs || file.round > marker.round + 1);
  }

  const running = (async () => {
    for (let turn = 1; isRunning; turn++) {
      await setTimeout(LIST_EVERY_MS);
      // While the cluster is down, no reader can list or read, whatever the sink does.
      await refresh().catch(() => {});
      if (turn % QUERY_EVERY_ROUNDS === 0) await query();
    }
  })();

  /** Ends the queries, and gives all the lines, each with its file. */
  async function lines() {
    isRunning = false;
    await running;
    await refresh();
    return (await query("lines")).map(([line, file]) => ({ line, path: file.slice(dir.length) }));
  }

  return {
    lines,
    async report() {
      const after = (await lines()).filter(({ path }) => cameAfterMarker(path));
      const early = after.filter(({ line }) => !isLate(Number.parseInt(line, 10), mix));
      verdict.afterMarker = early.length;
      for (const path of new Set(early.map((row) => row.path))) log?.(`${path} came after its marker.`);
      const unmarked = new Set([...copies.keys()].map(dirname).filter((folder) => !markers.has(folder)));
      return {
        verdict: { ...verdict },
        queries,
        files: copies.size,
        markers: markers.size,
        unmarkedFolders: unmarked.size,
        lateRows: after.length - early.length,
      };
    },
    async [Symbol.asyncDispose]() {
      isRunning = false;
      duckdb.kill();
      await running.catch(() => {});
    },
  };
}

export type LakeReader = Awaited<ReturnType<typeof startLakeReader>>;
export type ReaderReport = Awaited<ReturnType<LakeReader["report"]>>;
