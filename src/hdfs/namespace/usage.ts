/** How much is stored, and how much may be. */
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation } from "../errors.ts";

export type StorageType = "DISK" | "SSD" | "ARCHIVE" | "PROVIDED" | "NVDIMM" | "RAM_DISK";

/** The whole cluster's space. With blocks of one byte, sums written for `fs.StatsFs` come out right. */
export interface StatsFs {
  readonly bsize: 1;
  readonly blocks: number;
  readonly bfree: number;
  readonly bavail: number;
  /** By HDFS's blocks. Other files on the same disks are neither this nor free. */
  readonly used: number;
}

export interface Counts {
  /** The folder that was asked about is one of them. */
  readonly directories: number;
  readonly files: number;
  readonly size: number;
  /** The size of all replicas. */
  readonly spaceConsumed: number;
}

export interface ContentSummary extends Counts {
  /** The part of each count that is left only in snapshots. */
  readonly snapshots: Counts;
  readonly erasureCodingPolicy: string;
}

export interface Allowance {
  readonly used: number;
  /** Undefined when there is none. */
  readonly limit: number | undefined;
}

export interface QuotaUsage {
  /** Files and folders. */
  readonly names: Allowance;
  /** Bytes, in all replicas. */
  readonly space: Allowance;
  readonly spaceByType: Partial<Record<StorageType, Allowance>>;
}

/** Null lifts a limit, and undefined leaves it as it is. */
export interface Quota {
  names?: number | null | undefined;
  space?: number | null | undefined;
  /** Makes `space` the limit for one type of storage. */
  storageType?: StorageType | undefined;
}

const KEEP_LIMIT = 2n ** 63n - 1n;
const NO_LIMIT = -1n;

export async function statfs(client: DfsClient, path: string, { signal }: Abortable): Promise<StatsFs> {
  const call = client.namenode.getFsStats({}, { signal });
  const { capacity, used, remaining } = await during({ syscall: "statfs", path }, call);
  return { bsize: 1, blocks: capacity, bfree: remaining, bavail: remaining, used };
}

export async function contentSummary(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): Promise<ContentSummary> {
  const call = client.namenode.getContentSummary({ path }, { signal });
  const { summary } = await during({ syscall: "contentSummary", path }, call);
  return {
    directories: summary.directoryCount,
    files: summary.fileCount,
    size: summary.length,
    spaceConsumed: summary.spaceConsumed,
    snapshots: {
      directories: summary.snapshotDirectoryCount ?? 0,
      files: summary.snapshotFileCount ?? 0,
      size: summary.snapshotLength ?? 0,
      spaceConsumed: summary.snapshotSpaceConsumed ?? 0,
    },
    erasureCodingPolicy: summary.erasureCodingPolicy ?? "",
  };
}

export async function quotaUsage(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): Promise<QuotaUsage> {
  const { usage } = await during(
    { syscall: "quotaUsage", path },
    client.namenode.getQuotaUsage({ path }, { signal }),
  );
  const types = usage.typeQuotaInfos?.typeQuotaInfo ?? [];
  return {
    names: allowance(usage.fileAndDirectoryCount, usage.quota),
    space: allowance(usage.spaceConsumed, usage.spaceQuota),
    spaceByType: Object.fromEntries(
      types.map(({ type = "DISK", consumed, quota }) => [type, allowance(consumed, quota)]),
    ),
  };
}

export async function setQuota(
  client: DfsClient,
  path: string,
  quota: Quota,
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall: "setQuota", path };
  if (quota.storageType && quota.names !== undefined) {
    throw new HdfsError("EINVAL", operation, "A type of storage has a limit on space only");
  }
  const request = {
    path,
    namespaceQuota: encodeLimit(quota.names, 1, operation),
    storagespaceQuota: encodeLimit(quota.space, 0, operation),
    storageType: quota.storageType,
  };
  await during(operation, client.namenode.setQuota(request, { signal }));
}

function allowance(used: number, limit: bigint): Allowance {
  return { used, limit: BigInt.asIntN(64, limit) < 0n ? undefined : Number(limit) };
}

function encodeLimit(limit: number | null | undefined, least: number, operation: Operation): bigint {
  if (limit === undefined) return KEEP_LIMIT;
  if (limit === null) return NO_LIMIT;
  if (Number.isInteger(limit) && limit >= least && limit < KEEP_LIMIT) return BigInt(limit);
  throw new HdfsError("EINVAL", operation, `A limit is a whole number from ${least} on, or null for none`);
}
