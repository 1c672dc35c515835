/** `webhdfs://` and `swebhdfs://`: Hadoop's REST API, at a NameNode, at HttpFS or behind a gateway. */
import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import type { Backend } from "../backend.ts";
import { DfsClient } from "../client.ts";
import type { Configuration } from "../conf/configuration.ts";
import { readSettings } from "../conf/settings.ts";
import { readSslClient } from "../conf/ssl-client.ts";
import type { ConnectOptions } from "../connect-options.ts";
import { dfsBackend } from "../dfs-backend.ts";
import { during, HdfsError } from "../errors.ts";
import { expungeTrash, moveToTrash, type TrashSite } from "../namespace/trash.ts";
import { trashSiteOf } from "../namespace/trash-site.ts";
import type { StatsFs } from "../namespace/usage.ts";
import { type FsAddress, splitUri } from "../paths.ts";
import type { ChecksumOptions, FileChecksum } from "../read/file-checksum.ts";
import { findCaller } from "../security/caller.ts";
import { resultOf } from "./answers.ts";
import { blockLocations } from "./blocks.ts";
import { WebHdfsClient } from "./client.ts";
import { namenodeStub } from "./namenode-stub.ts";
import { findSite } from "./site.ts";
import { openWebSource } from "./source.ts";
import { openWebWriter } from "./writer.ts";

export async function webHdfsBackend(
  conf: Configuration,
  address: FsAddress,
  options: ConnectOptions,
): Promise<Backend> {
  const site = findSite(conf, address, options.callerTimeoutMs);
  const { nameservice, login } = site;
  const settings = readSettings(conf);
  const caller = login ? callerAs(login.username, options) : await findCaller(conf, options, nameservice);
  const tls = site.protocol === "https:" ? await readSslClient(conf) : undefined;
  const web = new WebHdfsClient({ site, caller, tls, failFast: options.failFast });
  const dfs = new DfsClient(
    { nameservice, caller, stub: namenodeStub(web), close: () => web.close() },
    settings,
  );
  const base = dfsBackend(dfs);
  const trash = trashOf(web, dfs);
  return {
    ...base,
    moveToTrash: (path, given) => moveToTrash(base, trash, path, given),
    expungeTrash: (given) => expungeTrash(base, trash, given),
    openSource: openWebSource.bind(null, web),
    openWriter: openWebWriter.bind(null, web, settings),
    checksum: (path, { combineMode = settings.combineMode, signal }) =>
      checksum(web, path, { combineMode, signal }),
    blockLocations: blockLocations.bind(null, web),
    statfs: statfs.bind(null, web),
    // The DataNodes decrypt, so the caller needs no token of the KMS.
    getDelegationTokens: async (given) => [await base.getDelegationToken(given)],
  };
}

function callerAs(username: string, { proxyUser }: ConnectOptions): { user: string; realUser?: string } {
  const user = proxyUser ?? process.env.HADOOP_PROXY_USER?.trim();
  return user && user !== username ? { user, realUser: username } : { user: username };
}

/** The server knows of encryption zones, and who the caller is once a gateway has mapped the name. */
function trashOf(web: WebHdfsClient, dfs: DfsClient): TrashSite {
  const hasOwnHome = dfs.settings.conf.get("dfs.user.home.dir.prefix") !== undefined;
  async function rootFor(path: string, { signal }: Abortable): Promise<string> {
    const convert = ({ Path }: { Path: string }): string => posix.resolve("/", splitUri(Path).path);
    const root = await during(
      { syscall: "trash", path },
      web.call({ method: "GET", op: "GETTRASHROOT", path, signal }, convert),
    );
    // A zone's trash ends with the user's name.
    return hasOwnHome && root.endsWith("/.Trash") ? posix.join(dfs.home, ".Trash") : root;
  }
  return { ...trashSiteOf(dfs), rootFor, roots: async (options) => [await rootFor("/", options)] };
}

async function checksum(
  web: WebHdfsClient,
  path: string,
  { combineMode, signal }: ChecksumOptions,
): Promise<FileChecksum | undefined> {
  type Json = { FileChecksum: { algorithm: string; bytes: string; length: number } | null };
  const operation = { syscall: "checksum", path };
  const { exchange } = await during(
    operation,
    web.download({ method: "GET", op: "GETFILECHECKSUM", path, signal }),
  );
  const sum = await resultOf(exchange, ({ FileChecksum: json }: Json) =>
    json
      ? { algorithm: json.algorithm, bytes: Buffer.from(json.bytes, "hex").subarray(0, json.length) }
      : undefined,
  );
  if (combineMode !== "COMPOSITE_CRC" || !sum || sum.algorithm.startsWith("COMPOSITE")) return sum;
  throw new HdfsError(
    "ENOTSUP",
    operation,
    "Over WebHDFS the server chooses the kind of checksum, and it is not COMPOSITE_CRC",
  );
}

function statfs(web: WebHdfsClient, path: string, { signal }: Abortable): Promise<StatsFs> {
  type Json = { FsStatus: Record<"capacity" | "used" | "remaining", number> };
  const status = web.call(
    { method: "GET", op: "GETSTATUS", path, signal },
    ({ FsStatus: { capacity, used, remaining } }: Json): StatsFs => ({
      bsize: 1,
      blocks: capacity,
      bfree: remaining,
      bavail: remaining,
      used,
    }),
  );
  return during({ syscall: "statfs", path }, status);
}
