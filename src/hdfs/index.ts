/// <reference types="node" preserve="true" />

export { HowdahError, TransportError } from "../base/errors.ts";
export { RetriesExhaustedError } from "../net/failover.ts";
export { AuthenticationError } from "../net/sasl/errors.ts";
export { connect } from "./connect.ts";
export type { ConnectOptions } from "./connect-options.ts";
export { HdfsError } from "./errors.ts";
export type { FileSystem } from "./file-system.ts";
export { connectHaAdmin, type HaAdmin } from "./ha/admin.ts";
export type { HandoverOptions } from "./ha/handover.ts";
export type { AclEntry } from "./namespace/acl.ts";
export { globMatcher } from "./namespace/glob-pattern.ts";
export type { ContentSummary, QuotaUsage, StorageType } from "./namespace/usage.ts";
export type { FileReader } from "./read/file-reader.ts";
export { readTokenFile, type Token, writeTokenFile } from "./security/token-file.ts";
export type { Stats } from "./stats.ts";
export type { ErasureCodingPolicy } from "./striped/policy.ts";
export type { FileWriter } from "./write/file-writer.ts";
export type { CreateOptions } from "./write/open.ts";
