/** A run whose collectors write to a data lake: hourly folders that a query engine reads all the while. */
import { readdirSync } from "node:fs";
import { s3aKeys, startS3 } from "../../harness/peers/s3.ts";
import { PASSING_S3_FAULTS, type S3Proxy, startS3Proxy } from "../../harness/s3-proxy.ts";
import type { FileSystem } from "../../src/hdfs/index.ts";
import { diceOf } from "./dice.ts";
import type { Keys } from "./topology.ts";

const PARQUET = { "hdfs.fileType": "Parquet", "hdfs.codeC": "zstd" };
const GZIP = { "hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip" };

/** The run's senders are never silent for as long as the timeout, so no event is late unless the run made it so. */
const MARKERS = { "hdfs.successFile": "_SUCCESS", "hdfs.successDelay": 600, "hdfs.successIdleTimeout": 90 };

export const LAKES = {
  "hdfs-parquet": { store: "hdfs", extension: ".parquet", keys: PARQUET },
  "hdfs-gzip": { store: "hdfs", extension: ".gz", keys: GZIP },
  "s3-parquet": { store: "s3", extension: ".parquet", keys: PARQUET },
  "s3-gzip": { store: "s3", extension: ".gz", keys: GZIP },
} as const;

export type LakeKind = keyof typeof LAKES;

export interface LakeFile {
  /** From the lake's top. */
  path: string;
  size: number;
  mtimeMs: number;
}

export interface Lake extends AsyncDisposable {
  /** The collectors' address of its top folder. */
  readonly uri: string;
  readonly extension: string;
  readonly sinkKeys: Keys;
  readonly proxy?: S3Proxy;
  /** Hidden files too. */
  list(): Promise<LakeFile[]>;
  read(path: string): Promise<Buffer>;
  uploads(): Promise<string[]>;
}

const TOP = "/chaos";
/** So many of the requests to S3 fail or are slow, all through the run. */
const S3_FAULT_RATE = 0.1;

/** `hdfs` reaches the cluster directly, and `hdfsUri` as the collectors do. */
export async function openLake(
  kind: LakeKind,
  hdfs: FileSystem,
  hdfsUri: string,
  seed: number,
): Promise<Lake> {
  const { store, extension } = LAKES[kind];
  const keys = { ...LAKES[kind].keys, ...MARKERS };
  if (store === "s3") return s3Lake(extension, keys, seed);
  async function list(folder = ""): Promise<LakeFile[]> {
    const entries = await hdfs.readdir(TOP + folder, { withFileTypes: true });
    const found = entries.map((entry) => {
      const path = `${folder}/${entry.name}`;
      return entry.isDirectory() ? list(path) : { path, size: entry.size, mtimeMs: entry.mtimeMs };
    });
    return (await Promise.all(found)).flat();
  }
  await hdfs.mkdir(TOP, { recursive: true });
  return {
    uri: hdfsUri + TOP,
    extension,
    sinkKeys: keys,
    list,
    read: (path) => hdfs.readFile(TOP + path),
    uploads: async () => [],
    [Symbol.asyncDispose]: async () => {},
  };
}

async function s3Lake(extension: string, keys: Keys, seed: number): Promise<Lake> {
  const server = await startS3();
  const proxy = await startS3Proxy(server.port);
  const { chance, pick } = diceOf(seed + 0.25);
  proxy.faultFor = () => (chance(S3_FAULT_RATE) ? pick(PASSING_S3_FAULTS) : undefined);
  async function list() {
    const files: LakeFile[] = [];
    for (let more = {}; ; ) {
      const xml = String((await server.request("GET", "", { query: { "list-type": "2", ...more } })).bytes);
      for (const [entry] of xml.matchAll(/<Contents>.*?<\/Contents>/gs)) {
        const path = field(entry, "Key").slice(TOP.length - 1);
        files.push({
          path,
          size: Number(field(entry, "Size")),
          mtimeMs: Date.parse(field(entry, "LastModified")),
        });
      }
      if (field(xml, "IsTruncated") !== "true") return files;
      more = { "continuation-token": field(xml, "NextContinuationToken") };
    }
  }
  return {
    uri: `s3a://${server.bucket}${TOP}`,
    extension,
    sinkKeys: { ...keys, ...s3aKeys(proxy.port) },
    proxy,
    list,
    read: (path) => server.read(TOP.slice(1) + path),
    uploads: () => server.uploads(),
    [Symbol.asyncDispose]: () => proxy.close().then(server.stop),
  };
}

const field = (xml: string, name: string) => new RegExp(`<${name}>([^<]*)<`).exec(xml)?.[1];

/** What must be gone after a clean stop: open and staged files, in the lake or in an agent's folder, and uploads. */
export async function leftoversOf(lake: Lake, agentDirs: string[]): Promise<string[]> {
  const local = agentDirs.flatMap((dir) => readdirSync(dir, { recursive: true, encoding: "utf8" }));
  const stored = (await lake.list()).map(({ path }) => path);
  return [
    ...local.filter((path) => path.endsWith(".staged")),
    ...stored.filter((path) => /\.tmp$|\/_staging\//.test(path)),
    ...(await lake.uploads()),
  ];
}
