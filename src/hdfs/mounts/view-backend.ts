import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import type { Backend } from "../backend.ts";
import type { Configuration } from "../conf/configuration.ts";
import { HdfsError } from "../errors.ts";
import { isWithin } from "../paths.ts";
import type { Token } from "../security/token-file.ts";
import { mountedWriter } from "./mounted-writer.ts";
import type { MountLink } from "./table.ts";
import { uriOf } from "./targets.ts";
import type { View } from "./view.ts";
import { ViewListing } from "./view-listing.ts";

export interface ViewSettings {
  readonly uri: string;
  readonly user: string;
  readonly conf: Configuration;
  readonly showsSymlinks: boolean;
}

/** The verbs that take one path first, and their options last. */
type PathVerb = {
  [Verb in keyof Backend]-?: Backend[Verb] extends (path: string, ...rest: never[]) => Promise<unknown>
    ? Verb
    : never;
}[keyof Backend];

const TRASH_INSIDE_KEY = "fs.viewfs.trash.force-inside-mount-point";
const W_OK = 2;

/** Whether a rename may lead from one link to another, by `fs.viewfs.rename.strategy`. */
const RENAME_STRATEGIES = {
  SAME_MOUNTPOINT: (from: MountLink, to: MountLink): boolean => from === to,
  SAME_TARGET_URI_ACROSS_MOUNTPOINT: (from: MountLink, to: MountLink): boolean =>
    uriOf(from.target) + from.targetPath === uriOf(to.target) + to.targetPath,
  SAME_FILESYSTEM_ACROSS_MOUNTPOINT: (from: MountLink, to: MountLink): boolean =>
    uriOf(from.target) === uriOf(to.target),
};

/** `viewfs://`: each verb goes to the file system that the mount table gives its path. */
export function viewBackend(view: View, { uri, user, conf, showsSymlinks }: ViewSettings): Backend {
  const { table, targets } = view;
  const listing = new ViewListing(view, user, showsSymlinks);
  const strategies = Object.keys(RENAME_STRATEGIES) as (keyof typeof RENAME_STRATEGIES)[];
  const mayRename =
    RENAME_STRATEGIES[conf.choice("fs.viewfs.rename.strategy", strategies) ?? "SAME_MOUNTPOINT"];

  function forward<Verb extends PathVerb>(verb: Verb, find = view.require.bind(view)): Backend[Verb] {
    const forwarded = async (path: string, ...rest: unknown[]): Promise<unknown> =>
      view.run(path, find({ syscall: verb, path }), rest.at(-1) as Abortable, (target, at) =>
        Reflect.apply(target[verb], target, [at, ...rest]),
      );
    return forwarded as Backend[Verb];
  }
  const ownName = view.requireOwnName.bind(view);
  /** A setting of a whole cluster is asked for at the root, where the fallback stands for the view. */
  const cluster: typeof ownName = (operation) => {
    const found = view.find(operation.path) ?? (table.fallback && { link: table.fallback, path: "/" });
    if (found) return found;
    throw new HdfsError("ENOTSUP", operation, "A mount table has several clusters. Connect to one of them");
  };
  const noSingleToken = async (): Promise<never> => {
    const advice =
      "Each cluster of a mount table has its own tokens. Use getDelegationTokens, or connect to one";
    throw new HdfsError("ENOTSUP", { syscall: "token", path: uri }, advice);
  };

  return {
    uri,
    user,
    home: posix.join("/", table.homePrefix, user),
    conf,
    targetUriOf(path) {
      const found = view.find(path);
      return found && uriOf(found.link.target) + found.path;
    },

    stat: listing.stat.bind(listing),
    find: listing.find.bind(listing),
    listPages: listing.listPages.bind(listing),
    async mkdir(path, options) {
      const operation = { syscall: "mkdir", path };
      if (table.isInternal(path) && options.recursive) return;
      if (table.isInternal(path)) throw new HdfsError("EEXIST", operation);
      const found = view.find(path) ?? ownName(operation);
      await view.makeParent(path, found, options);
      await view.run(path, found, options, (target, at) => target.mkdir(at, options));
    },
    async rename(from, to, options) {
      const operation = { syscall: "rename", path: from };
      const [source, destination] = [ownName(operation), ownName({ ...operation, path: to })];
      if (!mayRename(source.link, destination.link))
        throw new HdfsError("EXDEV", operation, "Renames across Mount points not supported");
      await view.makeParent(to, destination, options);
      await view.run(from, source, options, (target, at) => target.rename(at, destination.path, options));
    },
    async rm(path, options) {
      if (view.find(path) || table.isInternal(path)) return forward("rm", ownName)(path, options);
      if (!options.force) throw new HdfsError("ENOENT", { syscall: "rm", path });
    },
    rmdir: forward("rmdir", ownName),
    async concat(path, sources, options) {
      const operation = { syscall: "concat", path };
      const [found, parts] = [
        view.require(operation),
        sources.map((path) => ownName({ ...operation, path })),
      ];
      if (parts.some(({ link }) => link !== found.link))
        throw new HdfsError("EXDEV", operation, "The files are under different mount points");
      const paths = parts.map((part) => part.path);
      await view.run(path, found, options, (target, at) => target.concat(at, paths, options));
    },
    async moveToTrash(path, options) {
      const operation = { syscall: "trash", path };
      if (conf.boolean(TRASH_INSIDE_KEY))
        throw new HdfsError("ENOTSUP", operation, `${TRASH_INSIDE_KEY} is not supported. Set it to false`);
      return view.run(path, ownName(operation), options, async (target, at) => {
        const trashed = await target.moveToTrash(at, options);
        return trashed && target.uri + trashed;
      });
    },
    async expungeTrash(options) {
      for await (const [target] of targets.each(table.allLinks, options)) await target.expungeTrash(options);
    },

    async openSource(path, options) {
      if (table.isInternal(path)) throw new HdfsError("EISDIR", { syscall: "open", path });
      return forward("openSource")(path, options);
    },
    async openWriter(path, flag, options) {
      const found = view.find(path) ?? ownName({ syscall: "open", path });
      await view.makeParent(path, found, options);
      const file = await view.run(path, found, options, (target, at) => target.openWriter(at, flag, options));
      return mountedWriter(file, path, view.inodePath(found.link, file.ino));
    },
    truncate: forward("truncate"),
    checksum: forward("checksum"),
    blockLocations: forward("blockLocations"),
    recoverLease: forward("recoverLease"),
    isFileClosed: forward("isFileClosed"),
    isLastBlockLocated: forward("isLastBlockLocated"),

    async access(path, mode, options) {
      if (!table.isInternal(path) || mode & W_OK) await forward("access")(path, mode, options);
    },
    chmod: forward("chmod"),
    chown: forward("chown"),
    utimes: forward("utimes"),
    setReplication: forward("setReplication"),

    async statfs(path, options) {
      if (!table.isInternal(path)) return forward("statfs")(path, options);
      const below = table.allLinks.filter((link) => link === table.fallback || isWithin(link.at, path));
      const sum = { bsize: 1 as const, blocks: 0, bfree: 0, bavail: 0, used: 0 };
      for await (const [target, link] of targets.each(below, options)) {
        const part = await target.statfs(link.targetPath, options);
        for (const count of ["blocks", "bfree", "bavail", "used"] as const) sum[count] += part[count];
      }
      return sum;
    },
    contentSummary: listing.contentSummary.bind(listing),
    quotaUsage: forward("quotaUsage"),
    setQuota: forward("setQuota"),

    async getAcl(path, options) {
      if (!table.isInternal(path)) return forward("getAcl")(path, options);
      return (["user", "group", "other"] as const).map((type) => ({ scope: "access", type, permissions: 5 }));
    },
    setAcl: forward("setAcl"),
    modifyAclEntries: forward("modifyAclEntries"),
    removeAclEntries: forward("removeAclEntries"),
    removeDefaultAcl: forward("removeDefaultAcl"),
    removeAcl: forward("removeAcl"),

    getXattr: forward("getXattr"),
    getXattrs: forward("getXattrs"),
    listXattrs: forward("listXattrs"),
    setXattr: forward("setXattr"),
    removeXattr: forward("removeXattr"),

    allowSnapshot: forward("allowSnapshot"),
    disallowSnapshot: forward("disallowSnapshot"),
    async createSnapshot(path, name, options) {
      return posix.join(
        path,
        ".snapshot",
        posix.basename(await forward("createSnapshot")(path, name, options)),
      );
    },
    renameSnapshot: forward("renameSnapshot"),
    deleteSnapshot: forward("deleteSnapshot"),

    getErasureCodingPolicy: forward("getErasureCodingPolicy"),
    setErasureCodingPolicy: forward("setErasureCodingPolicy"),
    unsetErasureCodingPolicy: forward("unsetErasureCodingPolicy"),
    listErasureCodingPolicies: forward("listErasureCodingPolicies", cluster),
    enableErasureCodingPolicy: forward("enableErasureCodingPolicy", cluster),
    disableErasureCodingPolicy: forward("disableErasureCodingPolicy", cluster),

    getDelegationToken: noSingleToken,
    async getDelegationTokens(options) {
      const tokens: Token[] = [];
      for await (const [target] of targets.each(table.allLinks, options))
        tokens.push(...(await target.getDelegationTokens(options)));
      // Clusters may share a KMS.
      return [...new Map(tokens.map((token) => [token.service, token])).values()];
    },
    renewDelegationToken: noSingleToken,
    cancelDelegationToken: noSingleToken,

    close: () => targets.close(),
  };
}
