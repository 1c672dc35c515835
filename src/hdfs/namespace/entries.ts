/** Looking up and changing names. Paths here are absolute. */
import { posix } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation, toHdfsError } from "../errors.ts";
import { type Mode, parseMode } from "../mode.ts";
import type { HdfsFileStatus } from "../proto/hdfs.gen.ts";
import { Stats } from "../stats.ts";
import type { ListingPage } from "./listing-page.ts";

export interface MkdirOptions extends Abortable {
  /** Makes missing parents too, and accepts a folder that is already there. */
  recursive?: boolean | undefined;
  /** Before the umask. Default: `0o777`. */
  mode?: Mode | undefined;
}

export interface RmOptions extends Abortable {
  recursive?: boolean | undefined;
  /** Accepts a path that does not exist. */
  force?: boolean | undefined;
}

export interface RenameOptions extends Abortable {
  /** Default: true, as in `node:fs`. With false, an existing target gives `EEXIST`. */
  overwrite?: boolean | undefined;
}

export function find(
  client: DfsClient,
  path: string,
  options: Abortable,
  syscall = "stat",
): Promise<Stats | undefined> {
  return lookUp(client, { syscall, path }, options, () => undefined);
}

export function stat(client: DfsClient, path: string, options: Abortable, syscall = "stat"): Promise<Stats> {
  return lookUp(client, { syscall, path }, options, (operation) => {
    throw new HdfsError("ENOENT", operation);
  });
}

/** This is the commonest call, and so makes one promise of its own, where `during` and `find` would make two. */
async function lookUp<Missing>(
  client: DfsClient,
  operation: Operation,
  { signal }: Abortable,
  whenMissing: (operation: Operation) => Missing,
): Promise<Stats | Missing> {
  try {
    const { fs } = await client.namenode.getFileInfo({ src: operation.path }, { signal });
    if (fs) return new Stats(operation.path, fs);
  } catch (error) {
    throw toHdfsError(error, operation);
  }
  return whenMissing(operation);
}

/** A folder's entries, a page at a time. */
export async function* listPages(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): AsyncGenerator<Stats[]> {
  const operation = { syscall: "scandir", path };
  const prefix = posix.join(path, "/");
  type Response = Promise<{ dirList?: ListingPage | undefined }>;
  const ask = (startAfter: Buffer): Response =>
    during(operation, client.namenode.getListing({ src: path, startAfter, needLocation: false }, { signal }));
  for (let next: Response | undefined = ask(Buffer.alloc(0)); next; ) {
    const dirList: ListingPage | undefined = (await next).dirList;
    if (!dirList) throw new HdfsError("ENOENT", operation);
    const last: HdfsFileStatus | undefined =
      dirList.remainingEntries > 0 ? (dirList.last ?? dirList.partialListing.at(-1)) : undefined;
    next = last && ask(last.path);
    // The NameNode makes the next page while this one is used. A caller who stops here never sees its failure.
    next?.catch(() => {});
    // The request leaves at the end of this turn.
    if (next) await setImmediate();
    const statuses = dirList.partialListing;
    yield namesOf(statuses, operation).map(
      (name, index) => new Stats(prefix + name, statuses[index] as HdfsFileStatus, name),
    );
  }
}

const SLASH = 0x2f;

/** Decodes a page's names as one text, since a call into Node for each costs more than copying their bytes. */
function namesOf(statuses: HdfsFileStatus[], operation: Operation): string[] {
  const joined = Buffer.allocUnsafe(statuses.reduce((sum, { path }) => sum + path.length + 1, 0));
  let end = 0;
  for (const { path } of statuses) {
    // Asked to list a file, the NameNode gives that file, with no name.
    if (path.length === 0) throw new HdfsError("ENOTDIR", operation);
    let isPossible = path.length > 2 || !/^\.\.?$/.test(path.toString());
    for (let at = 0; at < path.length; at++) {
      const byte = path[at] as number;
      if (byte === SLASH || byte === 0) isPossible = false;
      joined[end++] = byte;
    }
    if (!isPossible) {
      const name = JSON.stringify(path.toString());
      throw new HdfsError("EIO", operation, `The NameNode listed the impossible name ${name}`);
    }
    joined[end++] = SLASH;
  }
  return joined.toString().split("/", statuses.length);
}

export async function mkdir(client: DfsClient, path: string, options: MkdirOptions): Promise<void> {
  const { recursive = false, mode = 0o777, signal } = options;
  const operation = { syscall: "mkdir", path };
  // The NameNode reports success for a folder that is already there.
  if (!recursive && (await find(client, path, options, "mkdir"))) throw new HdfsError("EEXIST", operation);
  const request = { src: path, createParent: recursive, ...client.permissions(parseMode(mode, operation)) };
  const { result } = await during(operation, client.namenode.mkdirs(request, { signal }));
  if (!result) throw new HdfsError("EIO", operation);
}

export async function rm(client: DfsClient, path: string, options: RmOptions): Promise<void> {
  const { recursive = false, force = false, signal } = options;
  const operation = { syscall: "rm", path };
  if (path === "/") throw new HdfsError("EINVAL", operation, "The root cannot be removed");
  if (!recursive && (await find(client, path, options, "rm"))?.isDirectory())
    throw new HdfsError("EISDIR", operation);
  const { result } = await during(operation, client.namenode.delete({ src: path, recursive }, { signal }));
  if (!result && !force) throw new HdfsError("ENOENT", operation);
}

export async function rename(
  client: DfsClient,
  from: string,
  to: string,
  options: RenameOptions,
): Promise<void> {
  const { overwrite = true, signal } = options;
  if (from === to && overwrite) {
    await stat(client, from, options, "rename");
    return;
  }
  const request = { src: from, dst: to, overwriteDest: overwrite };
  const operation = { syscall: "rename", path: from };
  try {
    await during(operation, client.namenode.rename2(request, { signal }));
  } catch (error) {
    // The NameNode has one message for a file over a folder and for a folder over a file.
    if (!(error instanceof HdfsError && error.reason.endsWith("must both be directories"))) throw error;
    const isFolder = (await stat(client, from, options, "rename")).isDirectory();
    const code = isFolder ? "ENOTDIR" : "EISDIR";
    throw new HdfsError(overwrite ? code : "EEXIST", operation, error.reason, error.cause);
  }
}

export async function rmdir(client: DfsClient, path: string, options: Abortable): Promise<void> {
  const operation = { syscall: "rmdir", path };
  if (!(await stat(client, path, options, "rmdir")).isDirectory()) throw new HdfsError("ENOTDIR", operation);
  const call = client.namenode.delete({ src: path, recursive: false }, { signal: options.signal });
  if (!(await during(operation, call)).result)
    throw new HdfsError(path === "/" ? "EINVAL" : "ENOENT", operation);
}

export async function concat(
  client: DfsClient,
  path: string,
  sources: string[],
  { signal }: Abortable,
): Promise<void> {
  await during({ syscall: "concat", path }, client.namenode.concat({ trg: path, srcs: sources }, { signal }));
}
