import type { Abortable } from "../../base/deadline.ts";
import type { Backend } from "../backend.ts";
import { HdfsError } from "../errors.ts";
import { type Mode, optionsOrMode } from "../mode.ts";
import { resolvePath } from "../paths.ts";
import type { Stats } from "../stats.ts";
import type { ErasureCodingPolicy } from "../striped/policy.ts";
import type * as acl from "./acl.ts";
import type * as attributes from "./attributes.ts";
import type * as entries from "./entries.ts";
import type { ListedPolicy } from "./erasure-coding.ts";
import { glob } from "./glob.ts";
import type * as trash from "./trash.ts";
import type * as usage from "./usage.ts";
import type * as xattrs from "./xattrs.ts";

/** The half of a file system's verbs that only the NameNode takes part in. */
export class NamespaceOperations {
  /** The scheme and the authority, such as `hdfs://` and a NameNode or nameservice. */
  readonly uri: string;
  readonly home: string;
  readonly #backend: Backend;

  /** @internal */
  constructor(backend: Backend) {
    this.uri = backend.uri;
    this.home = backend.home;
    this.#backend = backend;
  }

  /** The absolute path that the other methods would take `path` for. */
  resolve(path: string): string {
    return resolvePath(path, this);
  }

  /** The URI at which a path is stored. Through a mount table, that is on another file system. */
  storedAt(path: string): string {
    const absolute = this.resolve(path);
    return this.#backend.targetUriOf?.(absolute) ?? this.uri + absolute;
  }

  async stat(path: string, options: Abortable = {}): Promise<Stats> {
    return await this.#backend.stat(this.resolve(path), options);
  }

  readdir(path: string, options?: Abortable & { withFileTypes?: false }): Promise<string[]>;
  readdir(path: string, options: Abortable & { withFileTypes: true }): Promise<Stats[]>;
  async readdir(
    path: string,
    options: Abortable & { withFileTypes?: boolean } = {},
  ): Promise<(string | Stats)[]> {
    if ((options as { recursive?: boolean }).recursive) {
      throw new HdfsError(
        "ENOTSUP",
        { syscall: "scandir", path },
        "There is no recursive listing. Use glob, or opendir on each folder",
      );
    }
    const found: (string | Stats)[] = [];
    for await (const page of this.#backend.listPages(this.resolve(path), options)) {
      for (const entry of page) found.push(options.withFileTypes ? entry : entry.name);
    }
    return found;
  }

  /** A folder's entries, fetched a page at a time as they are used. */
  async *opendir(path: string, options: Abortable = {}): AsyncGenerator<Stats> {
    for await (const page of this.#backend.listPages(this.resolve(path), options)) yield* page;
  }

  /** What matches a pattern in Hadoop's syntax. */
  glob(pattern: string, options?: Abortable & { withFileTypes?: false }): AsyncGenerator<string>;
  glob(pattern: string, options: Abortable & { withFileTypes: true }): AsyncGenerator<Stats>;
  async *glob(
    pattern: string,
    options: Abortable & { withFileTypes?: boolean } = {},
  ): AsyncGenerator<string | Stats> {
    for await (const entry of glob(this.#backend, pattern, options))
      yield options.withFileTypes ? entry : entry.path;
  }

  async mkdir(path: string, options: entries.MkdirOptions | Mode = {}): Promise<void> {
    return this.#backend.mkdir(this.resolve(path), optionsOrMode(options));
  }

  async rename(from: string, to: string, options: entries.RenameOptions = {}): Promise<void> {
    return this.#backend.rename(this.resolve(from), this.resolve(to), options);
  }

  /** Deletes for good, even where the trash is on. */
  async rm(path: string, options: entries.RmOptions = {}): Promise<void> {
    return this.#backend.rm(this.resolve(path), options);
  }

  /** Gives the new path, or through a mount table its URI. Does nothing, and gives undefined, if the trash is off or the path is in it already. */
  async moveToTrash(path: string, options: Abortable = {}): Promise<string | undefined> {
    return this.#backend.moveToTrash(this.resolve(path), options);
  }

  async expungeTrash(options: trash.ExpungeOptions = {}): Promise<void> {
    return this.#backend.expungeTrash(options);
  }

  /** Removes an empty folder. */
  async rmdir(path: string, options: Abortable = {}): Promise<void> {
    return this.#backend.rmdir(this.resolve(path), options);
  }

  /** Moves the blocks of `sources`, which must be in the same folder, to the end of `path`. They are then gone. */
  async concat(path: string, sources: readonly string[], options: Abortable = {}): Promise<void> {
    return this.#backend.concat(
      this.resolve(path),
      sources.map((source) => this.resolve(source)),
      options,
    );
  }

  /** `mode` adds up `R_OK`, `W_OK` and `X_OK` of `fs.constants`. With none, the path need only exist. */
  async access(path: string, mode = 0, options: Abortable = {}): Promise<void> {
    return this.#backend.access(this.resolve(path), mode, options);
  }

  async chmod(path: string, mode: Mode, options: Abortable = {}): Promise<void> {
    return this.#backend.chmod(this.resolve(path), mode, options);
  }

  /** HDFS knows names, not numbers. Undefined leaves one as it is. */
  async chown(
    path: string,
    owner: string | undefined,
    group?: string,
    options: Abortable = {},
  ): Promise<void> {
    return this.#backend.chown(this.resolve(path), owner, group, options);
  }

  async utimes(
    path: string,
    atime: attributes.Time,
    mtime: attributes.Time,
    options: Abortable = {},
  ): Promise<void> {
    return this.#backend.utimes(this.resolve(path), atime, mtime, options);
  }

  /** The NameNode adds or drops replicas afterwards, in its own time. */
  async setReplication(path: string, replication: number, options: Abortable = {}): Promise<void> {
    return this.#backend.setReplication(this.resolve(path), replication, options);
  }

  async statfs(path = "/", options: Abortable = {}): Promise<usage.StatsFs> {
    return this.#backend.statfs(this.resolve(path), options);
  }

  async contentSummary(path: string, options: Abortable = {}): Promise<usage.ContentSummary> {
    return this.#backend.contentSummary(this.resolve(path), options);
  }

  async quotaUsage(path: string, options: Abortable = {}): Promise<usage.QuotaUsage> {
    return this.#backend.quotaUsage(this.resolve(path), options);
  }

  async setQuota(path: string, quota: usage.Quota, options: Abortable = {}): Promise<void> {
    return this.#backend.setQuota(this.resolve(path), quota, options);
  }

  /** Every entry, the three that the mode holds among them. */
  async getAcl(path: string, options: Abortable = {}): Promise<acl.AclEntry[]> {
    return this.#backend.getAcl(this.resolve(path), options);
  }

  /** Replaces the entries of each scope that `list` has any of. */
  async setAcl(path: string, list: readonly acl.AclEntry[], options: Abortable = {}): Promise<void> {
    return this.#backend.setAcl(this.resolve(path), list, options);
  }

  async modifyAclEntries(
    path: string,
    list: readonly acl.AclEntry[],
    options: Abortable = {},
  ): Promise<void> {
    return this.#backend.modifyAclEntries(this.resolve(path), list, options);
  }

  async removeAclEntries(
    path: string,
    list: readonly Omit<acl.AclEntry, "permissions">[],
    options: Abortable = {},
  ): Promise<void> {
    const named = list.map((entry) => ({ ...entry, permissions: 0 }));
    return this.#backend.removeAclEntries(this.resolve(path), named, options);
  }

  async removeDefaultAcl(path: string, options: Abortable = {}): Promise<void> {
    return this.#backend.removeDefaultAcl(this.resolve(path), options);
  }

  /** Leaves only what the mode says. */
  async removeAcl(path: string, options: Abortable = {}): Promise<void> {
    return this.#backend.removeAcl(this.resolve(path), options);
  }

  async getXattr(path: string, name: string, options: Abortable = {}): Promise<Buffer> {
    return this.#backend.getXattr(this.resolve(path), name, options);
  }

  async getXattrs(path: string, options: Abortable = {}): Promise<Map<string, Buffer>> {
    return this.#backend.getXattrs(this.resolve(path), options);
  }

  async listXattrs(path: string, options: Abortable = {}): Promise<string[]> {
    return this.#backend.listXattrs(this.resolve(path), options);
  }

  async setXattr(
    path: string,
    name: string,
    value: Uint8Array | string,
    options: xattrs.SetXattrOptions = {},
  ): Promise<void> {
    return this.#backend.setXattr(this.resolve(path), name, value, options);
  }

  async removeXattr(path: string, name: string, options: Abortable = {}): Promise<void> {
    return this.#backend.removeXattr(this.resolve(path), name, options);
  }

  /** A file's own policy, or that of a folder's new files. Undefined means replication. */
  async getErasureCodingPolicy(
    path: string,
    options: Abortable = {},
  ): Promise<ErasureCodingPolicy | undefined> {
    return this.#backend.getErasureCodingPolicy(this.resolve(path), options);
  }

  /** For the files made in a folder from now on. `replication` is a name too. Default: the cluster's default policy. */
  async setErasureCodingPolicy(path: string, name?: string, options: Abortable = {}): Promise<void> {
    return this.#backend.setErasureCodingPolicy(this.resolve(path), name, options);
  }

  /** The folder then follows its parent again. */
  async unsetErasureCodingPolicy(path: string, options: Abortable = {}): Promise<void> {
    return this.#backend.unsetErasureCodingPolicy(this.resolve(path), options);
  }

  async listErasureCodingPolicies(options: Abortable = {}): Promise<ListedPolicy[]> {
    return this.#backend.listErasureCodingPolicies("/", options);
  }

  /** For a superuser. */
  async enableErasureCodingPolicy(name: string, options: Abortable = {}): Promise<void> {
    return this.#backend.enableErasureCodingPolicy("/", name, options);
  }

  /** For a superuser. Files and folders that have the policy keep it. */
  async disableErasureCodingPolicy(name: string, options: Abortable = {}): Promise<void> {
    return this.#backend.disableErasureCodingPolicy("/", name, options);
  }

  async allowSnapshot(path: string, options: Abortable = {}): Promise<void> {
    return this.#backend.allowSnapshot(this.resolve(path), options);
  }

  async disallowSnapshot(path: string, options: Abortable = {}): Promise<void> {
    return this.#backend.disallowSnapshot(this.resolve(path), options);
  }

  /** Gives the snapshot's path. With no name, the NameNode makes one of the time. */
  async createSnapshot(path: string, name?: string, options: Abortable = {}): Promise<string> {
    return this.#backend.createSnapshot(this.resolve(path), name, options);
  }

  async renameSnapshot(path: string, from: string, to: string, options: Abortable = {}): Promise<void> {
    return this.#backend.renameSnapshot(this.resolve(path), from, to, options);
  }

  async deleteSnapshot(path: string, name: string, options: Abortable = {}): Promise<void> {
    return this.#backend.deleteSnapshot(this.resolve(path), name, options);
  }
}
