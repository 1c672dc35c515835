import { untilAborted } from "../base/deadline.ts";
import { HowdahError } from "../base/errors.ts";
import type { Backend } from "./backend.ts";
import { DfsClient } from "./client.ts";
import type { Configuration } from "./conf/configuration.ts";
import { loadConfiguration } from "./conf/load.ts";
import { readSettings } from "./conf/settings.ts";
import type { ConnectOptions } from "./connect-options.ts";
import { dfsBackend } from "./dfs-backend.ts";
import { FileSystem } from "./file-system.ts";
import { Namenodes } from "./ha/namenodes.ts";
import { type FsAddress, fsAddressOf } from "./paths.ts";

type OpenBackend = (conf: Configuration, address: FsAddress, options: ConnectOptions) => Promise<Backend>;

/** By scheme. Every kind but the first is loaded only when it is asked for. */
const BACKENDS = new Map<string, OpenBackend>([
  ["hdfs", openDfs],
  ["webhdfs", openWebHdfs],
  ["swebhdfs", openWebHdfs],
]);

/** The Java classes that put a mount table in front of another scheme. */
const OVERLOADS = /\.(ViewFileSystemOverloadScheme|ViewDistributedFileSystem)$/;

/** Reads Hadoop's configuration and gives the file system at `uri`, or at `fs.defaultFS`. The first call dials. */
export async function connect(uri?: string, options: ConnectOptions = {}): Promise<FileSystem> {
  options.signal?.throwIfAborted();
  // A file system that comes too late has dialed nothing, and so needs no closing.
  return untilAborted(findFileSystem(uri, options), options.signal);
}

async function findFileSystem(uri: string | undefined, options: ConnectOptions): Promise<FileSystem> {
  const conf = await loadConfiguration(options);
  const address = fsAddressOf(uri, conf.get("fs.defaultFS"));
  const open = (target: FsAddress): Promise<Backend> => openBackend(conf, target, options);
  const isView = address.scheme === "viewfs" || OVERLOADS.test(conf.get(`fs.${address.scheme}.impl`) ?? "");
  if (!isView) return new FileSystem(await open(address));
  return new FileSystem(await (await import("./mounts/open-view.ts")).openView(conf, address, open));
}

async function openBackend(
  conf: Configuration,
  address: FsAddress,
  options: ConnectOptions,
): Promise<Backend> {
  const open = BACKENDS.get(address.scheme);
  if (open) return open(conf, address, options);
  if (address.scheme === "viewfs") throw new HowdahError("ENOTSUP", "A mount table cannot link to another.");
  const known = [...BACKENDS.keys(), "viewfs"].map((scheme) => `${scheme}://`).join(", ");
  throw new HowdahError(
    "ENOTSUP",
    `${address.scheme}:// is a kind of file system that is not supported. Give an address with one of ${known}.`,
  );
}

async function openDfs(
  conf: Configuration,
  { authority }: FsAddress,
  options: ConnectOptions,
): Promise<Backend> {
  const namenodes = await Namenodes.find(conf, authority, options);
  return dfsBackend(new DfsClient(namenodes, readSettings(conf, options.callerTimeoutMs)));
}

async function openWebHdfs(...given: Parameters<OpenBackend>): Promise<Backend> {
  return (await import("./webhdfs/backend.ts")).webHdfsBackend(...given);
}
