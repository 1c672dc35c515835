/// <reference types="node" preserve="true" />

export { HowdahError, TransportError } from "../base/errors.ts";
export { AuthenticationError } from "../ipc/errors.ts";
export type { KerberosOptions } from "../ipc/security.ts";
export { RetriesExhaustedError } from "../net/failover.ts";
export { HdfsError, type HdfsErrorCode } from "./errors.ts";
export { type ConnectOptions, connect, type FileSystem } from "./file-system.ts";
export { connectHaAdmin, type HaAdmin, type HaAdminOptions, type TransitionOptions } from "./ha/admin.ts";
export type { HandoverOptions } from "./ha/handover.ts";
export type { NamenodeStatus } from "./ha/member.ts";
export type { AclEntry } from "./namespace/acl.ts";
export type { MkdirOptions, RenameOptions, RmOptions } from "./namespace/entries.ts";
export { globMatcher } from "./namespace/glob-pattern.ts";
export type { ExpungeOptions } from "./namespace/trash.ts";
export type {
  ContentSummary,
  Quota,
  QuotaUsage,
  StatsFs,
  StorageType,
} from "./namespace/usage.ts";
export type { SetXattrOptions } from "./namespace/xattrs.ts";
export type { BlockLocation } from "./read/block-locations.ts";
export type { ChecksumOptions, FileChecksum } from "./read/file-checksum.ts";
export type { ChunksOptions, FileReader, ReadRange, ReadStreamOptions } from "./read/file-reader.ts";
export { readTokenFile, type Token, writeTokenFile } from "./security/token-file.ts";
export type { Stats } from "./stats.ts";
export type { FileWriter } from "./write/file-writer.ts";
export type { CreateOptions, WriteFlag } from "./write/open.ts";
export type { TruncateOptions } from "./write/truncate.ts";
export type { FileData, WriteFileOptions } from "./write/write-file.ts";
export type { WriteStreamOptions } from "./write/write-stream.ts";
