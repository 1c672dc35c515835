/** WebHDFS's JSON for what the RPC protocol says in protobuf, in both directions: the client and the server share it. */
import { StatusFlag } from "../flags.ts";
import type { ErasureCodingPolicy, HdfsFileStatus, QuotaUsage, StorageType } from "../proto/hdfs.gen.ts";
import type { XAttr } from "../proto/xattr.gen.ts";

export const API_PATH = "/webhdfs/v1";

export interface StatusJson {
  pathSuffix: string;
  type: keyof typeof FILE_TYPES;
  length: number;
  owner: string;
  group: string;
  /** In octal. */
  permission: string;
  accessTime: number;
  modificationTime: number;
  blockSize: number;
  replication: number;
  fileId?: number | undefined;
  childrenNum?: number | undefined;
  storagePolicy?: number;
  aclBit?: boolean;
  encBit?: boolean;
  ecPolicyObj?: PolicyJson;
}

export interface PolicyJson {
  id: number;
  name: string;
  codecName: string;
  cellSize: number;
  numDataUnits: number;
  numParityUnits: number;
  schema?: { extraOptions?: Record<string, string> };
}

export interface QuotasJson<Long> {
  quota: Long;
  spaceQuota: Long;
  spaceConsumed: number;
  typeQuota?: Partial<Record<StorageType, { quota: Long; consumed: number }>>;
}

type Quotas = Omit<QuotaUsage, "fileAndDirectoryCount">;

const FILE_TYPES = { FILE: "IS_FILE", DIRECTORY: "IS_DIR", SYMLINK: "IS_SYMLINK" } as const;
/** JSON has the index. */
export const CHECKSUM_TYPES = ["CHECKSUM_NULL", "CHECKSUM_CRC32", "CHECKSUM_CRC32C"] as const;
/** The index is the sum of read (4), write (2) and execute (1). */
export const ACTION_SYMBOLS: readonly string[] = ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"];

/** Slashes stay, and all else that a URL could take for its own is escaped. */
export function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

export function statusToJson(status: HdfsFileStatus): StatusJson {
  return {
    accessTime: status.accessTime,
    blockSize: status.blocksize ?? 0,
    childrenNum: status.childrenNum,
    fileId: status.fileId,
    group: status.group,
    length: status.length,
    modificationTime: status.modificationTime,
    owner: status.owner,
    pathSuffix: status.path.toString(),
    permission: status.permission.perm.toString(8),
    replication: status.blockReplication ?? 0,
    storagePolicy: 0,
    type: status.fileType === "IS_DIR" ? "DIRECTORY" : "FILE",
  };
}

export function statusFromJson(json: StatusJson): HdfsFileStatus {
  if (!(FILE_TYPES[json.type] && json.length >= 0)) throw new TypeError("This is not a file's status.");
  return {
    fileType: FILE_TYPES[json.type],
    path: Buffer.from(json.pathSuffix),
    length: json.length,
    permission: { perm: Number.parseInt(json.permission, 8) },
    owner: json.owner,
    group: json.group,
    modificationTime: json.modificationTime,
    accessTime: json.accessTime,
    blockReplication: json.replication,
    blocksize: json.blockSize,
    fileId: json.fileId,
    childrenNum: json.childrenNum,
    ecPolicy: json.ecPolicyObj && policyFromJson(json.ecPolicyObj),
    flags: (json.aclBit ? StatusFlag.HAS_ACL : 0) | (json.encBit ? StatusFlag.HAS_CRYPT : 0),
  };
}

export function policyFromJson({
  id,
  name,
  cellSize,
  codecName,
  numDataUnits,
  numParityUnits,
  schema,
}: PolicyJson): ErasureCodingPolicy {
  const options = Object.entries(schema?.extraOptions ?? {}).map(([key, value]) => ({ key, value }));
  return {
    id,
    name,
    cellSize,
    schema: { codecName, dataUnits: numDataUnits, parityUnits: numParityUnits, options },
  };
}

export function quotasToJson({
  quota,
  spaceQuota,
  spaceConsumed,
  typeQuotaInfos,
}: Quotas): QuotasJson<bigint> {
  const types = (typeQuotaInfos?.typeQuotaInfo ?? [])
    .map(
      ({ type = "DISK", quota, consumed }) => [type, { consumed, quota: BigInt.asIntN(64, quota) }] as const,
    )
    .filter(([, { quota }]) => quota >= 0n);
  return {
    quota: BigInt.asIntN(64, quota),
    spaceConsumed,
    spaceQuota: BigInt.asIntN(64, spaceQuota),
    typeQuota: Object.fromEntries(types),
  };
}

export function quotasFromJson({
  quota,
  spaceQuota,
  spaceConsumed,
  typeQuota = {},
}: QuotasJson<number>): Quotas {
  // The root's quota, Java's largest long, is rounded up when it is parsed.
  const long = (value: number): bigint => (value >= 2 ** 63 ? 2n ** 63n - 1n : BigInt(value));
  const typeQuotaInfo = Object.entries(typeQuota).map(([type, { quota, consumed }]) => ({
    type: type as StorageType,
    quota: long(quota),
    consumed,
  }));
  return {
    quota: long(quota),
    spaceQuota: long(spaceQuota),
    spaceConsumed,
    typeQuotaInfos: { typeQuotaInfo },
  };
}

/** Hadoop's forms of an attribute's value: `0x` and hex, `0s` and base64, or text, which may be in quotes. */
export function decodeXattrValue(text: string): Buffer {
  if (/^0x/i.test(text)) return Buffer.from(text.slice(2), "hex");
  if (/^0s/i.test(text)) return Buffer.from(text.slice(2), "base64");
  return Buffer.from(text.replace(/^"(.*)"$/s, "$1"));
}

export function xattrName({ namespace, name }: XAttr): string {
  return `${namespace.toLowerCase()}.${name}`;
}
