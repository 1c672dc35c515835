import { posix } from "node:path";
import type { CreateOptions } from "../../../hdfs/index.ts";
import { childrenOf, type Item, showChild, statIfExists } from "../item.ts";
import type { Place } from "./place.ts";

/** A place whose item has `stats` keeps to them, which spares a call for each file of a folder. */
export function hdfsPlace(item: Item, options: CreateOptions & { verify?: boolean } = {}): Place {
  const { fs, path, shown, stats } = item;
  const at = (name: string): Place =>
    hdfsPlace({ fs, path: posix.join(path, name), shown: showChild(shown, name), stats: undefined }, options);
  return {
    shown,
    path,
    uri: fs.uri + path,
    storedAt: fs.storedAt(path),
    name: posix.basename(path),
    stat: async () => stats ?? statIfExists(fs, path),
    isLink: async () => false,
    parent: () => at(".."),
    child: at,
    async *children(): AsyncGenerator<Place> {
      for await (const child of childrenOf(item)) yield hdfsPlace(child, options);
    },
    mkdir: () => fs.mkdir(path, { recursive: true }),
    read: async () => (await fs.open(path)).chunks(options),
    write: (bytes) => fs.writeFile(path, bytes, { ...options, createParents: true }),
    moveTo: (target, overwrite) => fs.rename(path, target.path, { overwrite }),
    remove: () => fs.rm(path, { force: true }),
    async owners(): Promise<[string, string]> {
      const { owner, group } = stats ?? (await fs.stat(path));
      return [owner, group];
    },
    acl: async () => ((stats ?? (await fs.stat(path))).hasAcl ? fs.getAcl(path) : undefined),
    xattrs: () => fs.getXattrs(path),
    async apply({ xattrs = [], times, mode, acl, owners }): Promise<void> {
      // In this order, no step takes away a right that a later one needs.
      for (const [name, value] of xattrs) await fs.setXattr(path, name, value);
      if (times) await fs.utimes(path, times.atime, times.mtime);
      if (mode !== undefined) await fs.chmod(path, mode);
      if (acl) await fs.setAcl(path, acl);
      if (owners) await fs.chown(path, ...owners);
    },
  };
}
