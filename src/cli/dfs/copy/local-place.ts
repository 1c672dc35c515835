import { execFile } from "node:child_process";
import {
  chmod,
  lstat,
  mkdir,
  open,
  readdir,
  rename,
  rm,
  rmdir,
  stat,
  utimes,
  writeFile,
} from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { HowdahError } from "../../../hdfs/index.ts";
import { showChild } from "../item.ts";
import { checkedByChecksumFile, checksumFileOf, withChecksumFile } from "./checksum-file.ts";
import type { Bytes, Place } from "./place.ts";

interface LocalOptions {
  writesChecksums?: boolean;
  ignoresChecksums?: boolean;
}

const READ_BYTES = 1024 * 1024;

export function localPlace(shown: string, options: LocalOptions = {}): Place {
  return placeAt(resolve(shown.startsWith("file:/") ? fileURLToPath(shown) : shown), shown, options);
}

function placeAt(path: string, shown: string, options: LocalOptions): Place {
  function child(name: string): Place {
    // The name may come from a server, and must not lead out of the folder.
    if (name !== basename(name) || name === "..") {
      throw new HowdahError("EINVAL", `${JSON.stringify(name)} cannot be the name of a local file`);
    }
    return placeAt(join(path, name), showChild(shown, name), options);
  }
  return {
    shown,
    path,
    uri: `file://${path}`,
    name: basename(path),
    stat: () => stat(path).catch(ignoreMissing),
    isLink: async () => (await lstat(path)).isSymbolicLink(),
    parent: () => placeAt(dirname(path), dirname(shown), options),
    child,
    async *children(): AsyncGenerator<Place> {
      const names = await readdir(path);
      const checksumFiles = new Set(names.map(checksumFileOf));
      for (const name of names) if (!checksumFiles.has(name)) yield child(name);
    },
    mkdir: () => mkdir(path, { recursive: true }),
    async read(): Promise<Bytes> {
      const file = await open(path);
      const { size } = await file.stat();
      const bytes = file.createReadStream({
        highWaterMark: size > 0 ? Math.min(size, READ_BYTES) : undefined,
      });
      return options.ignoresChecksums ? bytes : checkedByChecksumFile(bytes, path, shown);
    },
    async write(bytes): Promise<void> {
      // Whatever has the name may be a link to somewhere else.
      await rm(path, { force: true });
      const data = options.writesChecksums ? withChecksumFile(bytes, checksumFileOf(path)) : bytes;
      await writeFile(path, data, { flag: "wx" });
    },
    async moveTo(target): Promise<void> {
      await rename(path, target.path);
      // With the old file's checksums beside it, Hadoop would take the new one for damaged.
      if (options.writesChecksums) await rename(checksumFileOf(path), checksumFileOf(target.path));
      else await rm(checksumFileOf(target.path), { force: true });
    },
    async remove(): Promise<void> {
      const stats = await lstat(path).catch(ignoreMissing);
      await (stats?.isDirectory() ? rmdir(path) : rm(path, { force: true }));
      await rm(checksumFileOf(path), { force: true });
    },
    owners: () => ownersOf(path),
    acl: async () => undefined,
    xattrs: async () => new Map(),
    async apply({ times, mode, owners, acl, xattrs }): Promise<void> {
      if (times) await utimes(path, times.atime, times.mtime);
      if (mode !== undefined) await chmod(path, mode);
      if (owners) await system("chown", "--", owners.join(":"), path);
      if (acl || xattrs?.size) {
        throw new HowdahError("ENOTSUP", `\`${shown}': A local copy cannot keep ACLs or extended attributes`);
      }
    },
  };
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === "ENOENT" || error.code === "ENOTDIR") return undefined;
  throw error;
}

const ownersByIds = new Map<string, [string, string]>();

/** Node knows owners only by number, and HDFS only by name. */
async function ownersOf(path: string): Promise<[string, string]> {
  const { uid, gid } = await stat(path);
  const ids = `${uid}:${gid}`;
  const owners = ownersByIds.get(ids) ?? (await system("ls", "-ldL", path)).split(/\s+/).slice(2, 4);
  ownersByIds.set(ids, owners as [string, string]);
  return owners as [string, string];
}

async function system(program: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args).catch((error: Error & { stderr?: string }) => {
    throw new HowdahError("EPERM", error.stderr?.trim() || error.message);
  });
  return stdout;
}
