/**
 * What one kind of file system must do. `FileSystem` is written once above this: it resolves paths, fills in
 * defaults, and builds globs, streams and whole-file reads and writes from these verbs.
 *
 * Every path here is absolute and normal, with no scheme. A failure is an `HdfsError` with the code that
 * `node:fs` would give, and `ENOTSUP` for a verb that this kind cannot do.
 */
import type { Abortable } from "../base/deadline.ts";
import type { Configuration } from "./conf/configuration.ts";
import type { Mode } from "./mode.ts";
import type { AclEntry } from "./namespace/acl.ts";
import type { Time } from "./namespace/attributes.ts";
import type { ListedPolicy } from "./namespace/erasure-coding.ts";
import type { Names } from "./namespace/names.ts";
import type { ExpungeOptions } from "./namespace/trash.ts";
import type { ContentSummary, Quota, QuotaUsage, StatsFs } from "./namespace/usage.ts";
import type { SetXattrOptions } from "./namespace/xattrs.ts";
import type { BlockLocation } from "./read/block-locations.ts";
import type { ByteSource } from "./read/byte-source.ts";
import type { ChecksumOptions, FileChecksum } from "./read/file-checksum.ts";
import type { ReadRange } from "./read/file-reader.ts";
import type { DelegationTokenOptions } from "./security/delegation.ts";
import type { Token } from "./security/token-file.ts";
import type { Stats } from "./stats.ts";
import type { ErasureCodingPolicy } from "./striped/policy.ts";
import type { FileWriter } from "./write/file-writer.ts";
import type { CreateOptions, WriteFlag } from "./write/open.ts";
import type { TruncateOptions } from "./write/truncate.ts";

/** `FileSystem` has a method of the same name for most of these, and says what each does. */
export interface Backend extends Names {
  /** The scheme and the authority, with no path. */
  readonly uri: string;
  readonly user: string;
  readonly home: string;
  readonly conf: Configuration;
  /** Only for a view: the URI at which a path is stored, if a link covers it. */
  targetUriOf?(path: string): string | undefined;

  stat(path: string, options: Abortable): Promise<Stats>;
  rmdir(path: string, options: Abortable): Promise<void>;
  concat(path: string, sources: string[], options: Abortable): Promise<void>;
  /** `namespace/trash.ts` does the work of these two, once it is told where the trash is. */
  moveToTrash(path: string, options: Abortable): Promise<string | undefined>;
  expungeTrash(options: ExpungeOptions): Promise<void>;

  openSource(path: string, options: Abortable): Promise<ByteSource>;
  openWriter(path: string, flag: WriteFlag, options: CreateOptions): Promise<FileWriter>;
  truncate(path: string, length: number, options: TruncateOptions): Promise<boolean>;
  checksum(path: string, options: ChecksumOptions): Promise<FileChecksum | undefined>;
  blockLocations(path: string, range: ReadRange): Promise<BlockLocation[]>;
  recoverLease(path: string, options: Abortable): Promise<boolean>;
  isFileClosed(path: string, options: Abortable): Promise<boolean>;
  isLastBlockLocated(path: string, options: Abortable): Promise<boolean>;

  access(path: string, mode: number, options: Abortable): Promise<void>;
  chmod(path: string, mode: Mode, options: Abortable): Promise<void>;
  chown(
    path: string,
    owner: string | undefined,
    group: string | undefined,
    options: Abortable,
  ): Promise<void>;
  utimes(path: string, atime: Time, mtime: Time, options: Abortable): Promise<void>;
  setReplication(path: string, replication: number, options: Abortable): Promise<void>;

  statfs(path: string, options: Abortable): Promise<StatsFs>;
  contentSummary(path: string, options: Abortable): Promise<ContentSummary>;
  quotaUsage(path: string, options: Abortable): Promise<QuotaUsage>;
  setQuota(path: string, quota: Quota, options: Abortable): Promise<void>;

  getAcl(path: string, options: Abortable): Promise<AclEntry[]>;
  setAcl(path: string, entries: readonly AclEntry[], options: Abortable): Promise<void>;
  modifyAclEntries(path: string, entries: readonly AclEntry[], options: Abortable): Promise<void>;
  /** The entries' permissions are 0, and mean nothing. */
  removeAclEntries(path: string, entries: readonly AclEntry[], options: Abortable): Promise<void>;
  removeDefaultAcl(path: string, options: Abortable): Promise<void>;
  removeAcl(path: string, options: Abortable): Promise<void>;

  getXattr(path: string, name: string, options: Abortable): Promise<Buffer>;
  getXattrs(path: string, options: Abortable): Promise<Map<string, Buffer>>;
  listXattrs(path: string, options: Abortable): Promise<string[]>;
  setXattr(path: string, name: string, value: Uint8Array | string, options: SetXattrOptions): Promise<void>;
  removeXattr(path: string, name: string, options: Abortable): Promise<void>;

  getErasureCodingPolicy(path: string, options: Abortable): Promise<ErasureCodingPolicy | undefined>;
  setErasureCodingPolicy(path: string, name: string | undefined, options: Abortable): Promise<void>;
  unsetErasureCodingPolicy(path: string, options: Abortable): Promise<void>;
  /** These three are about the whole cluster that `path` is on. */
  listErasureCodingPolicies(path: string, options: Abortable): Promise<ListedPolicy[]>;
  enableErasureCodingPolicy(path: string, name: string, options: Abortable): Promise<void>;
  disableErasureCodingPolicy(path: string, name: string, options: Abortable): Promise<void>;

  allowSnapshot(path: string, options: Abortable): Promise<void>;
  disallowSnapshot(path: string, options: Abortable): Promise<void>;
  createSnapshot(path: string, name: string | undefined, options: Abortable): Promise<string>;
  renameSnapshot(path: string, from: string, to: string, options: Abortable): Promise<void>;
  deleteSnapshot(path: string, name: string, options: Abortable): Promise<void>;

  getDelegationToken(options: DelegationTokenOptions): Promise<Token>;
  getDelegationTokens(options: DelegationTokenOptions): Promise<Token[]>;
  renewDelegationToken(token: Token, options: Abortable): Promise<Date>;
  cancelDelegationToken(token: Token, options: Abortable): Promise<void>;

  /** Closes every connection, and abandons the files that are being written. */
  close(): void;
}
