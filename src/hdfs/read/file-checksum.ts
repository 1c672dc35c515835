import { createHash } from "node:crypto";
import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import { combineCrcs } from "../../formats/crc/combine.ts";
import type { DfsClient } from "../client.ts";
import type { CombineMode } from "../conf/settings.ts";
import { refusalOf } from "../datanodes.ts";
import { HdfsError } from "../errors.ts";
import { BlockOpResponse, type OpBlockChecksumResponse } from "../proto/data-transfer.gen.ts";
import type { BlockChecksumType, DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import type { ErasureCodingPolicy } from "../striped/policy.ts";
import { encodeGroupChecksumOp, encodeOp } from "../transfer/ops.ts";
import { BlockMap } from "./block-map.ts";
import { ReplicaChoice } from "./replica-choice.ts";

export interface ChecksumOptions extends Abortable {
  /** Default: `dfs.checksum.combine.mode`. Only `COMPOSITE_CRC` is the same whatever the block size. */
  combineMode?: CombineMode | undefined;
}

/** What Java's `FileChecksum` has, and `hdfs dfs -checksum` prints. */
export interface FileChecksum {
  /** Such as `MD5-of-0MD5-of-512CRC32C` or `COMPOSITE-CRC32C`. */
  readonly algorithm: string;
  readonly bytes: Buffer;
}

type BlockSum = OpBlockChecksumResponse & { readonly length: number };

interface SumKind {
  readonly type: BlockChecksumType;
  readonly policy: ErasureCodingPolicy | undefined;
}

const NAMES = { CHECKSUM_NULL: undefined, CHECKSUM_CRC32: "CRC32", CHECKSUM_CRC32C: "CRC32C" } as const;
const SUM_BYTES = { MD5CRC: 16, COMPOSITE_CRC: 4 } as const;

/** Undefined for a file that was written with no checksums, or whose blocks differ in their kind. */
export async function fileChecksum(
  client: DfsClient,
  path: string,
  { combineMode = client.settings.combineMode, signal }: ChecksumOptions,
): Promise<FileChecksum | undefined> {
  const operation = { syscall: "checksum", path };
  const blocks = await BlockMap.open(client, path, { signal });
  if (blocks.isBeingWritten) throw new HdfsError("EBUSY", operation, "The file is still being written");
  const type = combineMode === "COMPOSITE_CRC" ? combineMode : "MD5CRC";
  const sums: BlockSum[] = [];
  for await (const block of blocks.blocks(0, Infinity, { signal })) {
    const choice = new ReplicaChoice(client, blocks, block, operation);
    sums.push(await blockSum(client, choice, { type, policy: blocks.policy }, signal));
  }
  const [first, ...rest] = sums;
  if (!first) return md5OfBlocks([], 0, 0, "CRC32");
  const name = first.crcType && NAMES[first.crcType];
  if (!name || rest.some(({ crcType }) => crcType !== first.crcType)) return undefined;
  if (type === "COMPOSITE_CRC") return composite(sums, name);
  if (rest.some(({ bytesPerCrc }) => bytesPerCrc !== first.bytesPerCrc)) {
    throw new HdfsError("ENOTSUP", operation, "Its blocks differ in bytes per checksum. Use COMPOSITE_CRC");
  }
  return md5OfBlocks(sums, first.bytesPerCrc, rest.length > 0 ? first.crcPerBlock : 0, name);
}

function md5OfBlocks(sums: BlockSum[], bytesPerCrc: number, crcPerBlock: number, name: string): FileChecksum {
  // Java hashes the whole of a buffer that doubles from 32 bytes, with its unused zeros.
  const padded = Buffer.alloc(2 ** Math.ceil(Math.log2(Math.max(32, sums.length * SUM_BYTES.MD5CRC))));
  for (const [index, { blockChecksum }] of sums.entries())
    padded.set(blockChecksum, index * SUM_BYTES.MD5CRC);
  const layout = Buffer.alloc(12);
  layout.writeInt32BE(bytesPerCrc);
  layout.writeBigInt64BE(BigInt(crcPerBlock), 4);
  return {
    algorithm: `MD5-of-${crcPerBlock}MD5-of-${bytesPerCrc}${name}`,
    bytes: Buffer.concat([layout, createHash("md5").update(padded).digest()]),
  };
}

function composite(sums: BlockSum[], name: "CRC32" | "CRC32C"): FileChecksum {
  const kind = name === "CRC32" ? "crc32" : "crc32c";
  const bytes = Buffer.alloc(SUM_BYTES.COMPOSITE_CRC);
  bytes.writeUInt32BE(
    sums.reduce((crc, sum) => combineCrcs(kind, crc, sum.blockChecksum.readUInt32BE(), sum.length), 0),
  );
  return { algorithm: `COMPOSITE-${name}`, bytes };
}

async function blockSum(
  client: DfsClient,
  choice: ReplicaChoice,
  kind: SumKind,
  signal: AbortSignal | undefined,
): Promise<BlockSum> {
  for (;;) {
    const node = await choice.next({ signal });
    const watch = client.datanodes.health.watch(choice.block, [node], signal);
    try {
      watch.expect();
      return await askNode(client, choice.block, node, kind, watch.signal);
    } catch (error) {
      signal?.throwIfAborted();
      choice.failed(node, error);
    } finally {
      watch.stop();
    }
  }
}

async function askNode(
  client: DfsClient,
  block: LocatedBlock,
  node: DatanodeInfo,
  kind: SumKind,
  signal: AbortSignal | undefined,
): Promise<BlockSum> {
  const timeoutMs = client.settings.socketTimeoutMs;
  const connection = await client.datanodes.connect(node, { timeoutMs, token: block.blockToken, signal });
  try {
    connection.send(checksumRequest(block, kind));
    const response = await connection.receiveMessage(BlockOpResponse, { signal });
    const sum = response.checksumResponse;
    if (response.status !== "SUCCESS" || !sum) throw refusalOf(node, response);
    // Before Hadoop 3.1 a DataNode gives an MD5, whatever is asked for.
    if (sum.crcType !== "CHECKSUM_NULL" && sum.blockChecksum.length !== SUM_BYTES[kind.type]) {
      throw new HowdahError("ENOTSUP", `A DataNode does not give ${kind.type} checksums.`);
    }
    return { ...sum, length: block.b.numBytes ?? 0 };
  } finally {
    connection.destroy();
  }
}

/** Any node of a block group gathers the sums of all its data blocks, and decodes those that it cannot get. */
function checksumRequest(block: LocatedBlock, { type, policy }: SumKind): Buffer {
  const header = { block: block.b, token: block.blockToken };
  const blockChecksumOptions = { blockChecksumType: type };
  if (!policy) return encodeOp("blockChecksum", { header, blockChecksumOptions });
  return encodeGroupChecksumOp({
    header,
    blockChecksumOptions,
    datanodes: { datanodes: block.locs },
    blockTokens: block.blockTokens,
    blockIndices: [...(block.blockIndices ?? [])],
    ecPolicy: { ...policy, schema: { ...policy, codecName: policy.codec, options: [] } },
    requestedNumBytes: block.b.numBytes ?? 0,
  });
}
