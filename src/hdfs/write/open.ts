/** The ways to get a writer: a new file, or the end of one that exists. */
import type { Abortable } from "../../base/deadline.ts";
import { codeOf } from "../../base/errors.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation } from "../errors.ts";
import { CreateFlag } from "../flags.ts";
import { type Mode, parseMode } from "../mode.ts";
import type { HdfsFileStatus } from "../proto/hdfs.gen.ts";
import { type CodablePolicy, isCodable, isWritable, policyOf } from "../striped/policy.ts";
import type { BlockWriterFactory } from "./block-writer.ts";
import { DfsFileWriter } from "./dfs-file-writer.ts";
import type { OpenedFile } from "./file-blocks.ts";
import type { FileWriter } from "./file-writer.ts";
import { ReplicatedBlockWriter } from "./replicated-writer.ts";

/** `w` replaces a file that is there, `wx` refuses to, and `a` adds to it. All three make one that is missing. */
export type WriteFlag = "w" | "wx" | "a";

export interface CreateOptions extends Abortable {
  /** Before the umask. Default: `0o666`. */
  mode?: Mode | undefined;
  /** Default: `dfs.replication`. */
  replication?: number | undefined;
  /**
   * Makes a replicated file, even in an erasure-coded folder. Only such a file can be flushed, truncated or
   * appended to in its last block. Default: true with `replication` and, without `newBlock`, for `open` and the
   * flag `a`. Otherwise the file takes its folder's policy.
   */
  replicated?: boolean | undefined;
  /** Default: `dfs.blocksize`. */
  blockSize?: number | undefined;
  /** Makes the folders above the file if they are missing. */
  createParents?: boolean | undefined;
  /** Syncs each block to disk as it ends. Without this, that starts at the file's first `hsync`. */
  syncBlocks?: boolean | undefined;
  /** Makes an append start a block of its own, and leave the last one as it is. */
  newBlock?: boolean | undefined;
  /** Lets a DataNode that has storage in memory keep the file there, and write it to disk later. */
  lazyPersist?: boolean | undefined;
}

/** The NameNode keeps the count in 16 bits, and would drop the rest. */
const MOST_REPLICAS = 32_767;
/** The NameNode asks for a create again if the zone changed while it fetched a key. */
const CREATE_RETRIES = 10;

export async function openWriter(
  client: DfsClient,
  path: string,
  flag: WriteFlag,
  options: CreateOptions,
): Promise<FileWriter> {
  return flag === "a" ? appendOrCreate(client, path, options) : create(client, path, flag === "w", options);
}

async function create(
  client: DfsClient,
  path: string,
  overwrite: boolean,
  options: CreateOptions,
): Promise<FileWriter> {
  const { settings } = client;
  const { mode = 0o666, blockSize = settings.blockSize, replication = settings.replication } = options;
  const operation = { syscall: "open", path };
  const chunk = settings.checksum.bytesPerChecksum;
  if (!(blockSize > 0 && blockSize % chunk === 0)) {
    throw new HdfsError("EINVAL", operation, `The block size, ${blockSize}, must be a multiple of ${chunk}`);
  }
  if (!(Number.isInteger(replication) && replication >= 1 && replication <= MOST_REPLICAS)) {
    throw new HdfsError(
      "EINVAL",
      operation,
      `The replication, ${replication}, must be from 1 to ${MOST_REPLICAS}`,
    );
  }
  const request = {
    src: path,
    createFlag:
      CreateFlag.CREATE |
      (options.replicated ? CreateFlag.SHOULD_REPLICATE : 0) |
      (overwrite ? CreateFlag.OVERWRITE : 0) |
      (options.lazyPersist ? CreateFlag.LAZY_PERSIST : 0),
    createParent: options.createParents ?? false,
    replication,
    blockSize,
    cryptoProtocolVersion: ["ENCRYPTION_ZONES" as const],
    ...client.permissions(parseMode(mode, operation)),
  };
  return underLease(client, { ...options, isNew: true }, async (holder) => {
    const createWith = async (flags: number, retries = 0): Promise<HdfsFileStatus | undefined> => {
      const call = client.namenode.create(
        { clientName: holder, ...request, createFlag: request.createFlag | flags },
        { signal: options.signal },
      );
      try {
        return (await during(operation, call)).fs;
      } catch (error) {
        const mustRepeat =
          error instanceof HdfsError && error.javaClass?.endsWith(".RetryStartFileException");
        if (mustRepeat && retries < CREATE_RETRIES) return createWith(flags, retries + 1);
        throw error;
      }
    };
    let fs = await createWith(0);
    const inherited = fs?.ecPolicy && policyOf(fs.ecPolicy, operation);
    const policy = inherited && isWritable(inherited, settings.checksum) ? inherited : undefined;
    // The policy shows only once the file is made. To refuse then would lose a file that this one has replaced.
    if (inherited && !policy) fs = await createWith(CreateFlag.OVERWRITE | CreateFlag.SHOULD_REPLICATE);
    return {
      path,
      holder,
      fileId: fs?.fileId,
      blockSize,
      replication: policy ? 1 : replication,
      length: 0,
      encryption: fs?.fileEncryptionInfo,
      policy,
    };
  });
}

async function appendOrCreate(client: DfsClient, path: string, options: CreateOptions): Promise<FileWriter> {
  const operation = { syscall: "open", path };
  // Looking first means that a file which must be refused is not left open.
  const call = client.namenode.getFileInfo({ src: path }, { signal: options.signal });
  const { fs } = await during(operation, call);
  if (fs?.fileType === "IS_DIR") throw new HdfsError("EISDIR", operation);
  if (fs) {
    policyForAppend(client, fs, options, operation);
    return append(client, path, options);
  }
  return create(client, path, false, options).catch((error: unknown) => {
    if (codeOf(error) === "EEXIST") return append(client, path, options);
    throw error;
  });
}

async function append(client: DfsClient, path: string, options: CreateOptions): Promise<FileWriter> {
  const { newBlock = false, signal } = options;
  const operation = { syscall: "open", path };
  await client.datanodes.checkProtection(operation, signal);
  const flag = CreateFlag.APPEND | (newBlock ? CreateFlag.NEW_BLOCK : 0);
  return underLease(client, { ...options, isNew: false }, async (holder) => {
    const call = client.namenode.append({ src: path, clientName: holder, flag }, { signal });
    const { block, stat } = await during(operation, call);
    if (!stat?.blocksize) throw new HdfsError("EIO", operation, "The NameNode did not describe the file");
    return {
      path,
      holder,
      fileId: stat.fileId,
      blockSize: stat.blocksize,
      replication: stat.blockReplication ?? 1,
      length: stat.length,
      encryption: stat.fileEncryptionInfo,
      policy: policyForAppend(client, stat, options, operation),
      ...(newBlock ? { endedBlock: block?.b } : { openBlock: block }),
    };
  });
}

function policyForAppend(
  { settings }: DfsClient,
  { ecPolicy }: HdfsFileStatus,
  { newBlock }: CreateOptions,
  operation: Operation,
): CodablePolicy | undefined {
  if (!ecPolicy) return undefined;
  const policy = policyOf(ecPolicy, operation);
  if (!isWritable(policy, settings.checksum)) {
    const reason = `This client cannot write ${policy.name} with ${settings.checksum.bytesPerChecksum} bytes per checksum`;
    throw new HdfsError("ENOTSUP", operation, isCodable(policy) ? reason : `${policy.name} can only be read`);
  }
  if (newBlock) return policy;
  const reason =
    "An erasure-coded file can be added to only in a new block: use `newBlock`, or -appendToFile -n";
  throw new HdfsError("ENOTSUP", operation, reason);
}

async function blockWriterFor(
  client: DfsClient,
  file: OpenedFile,
  syncBlocks: boolean,
): Promise<BlockWriterFactory> {
  const { policy } = file;
  if (!policy) return (blocks, life) => new ReplicatedBlockWriter(client, { file, blocks, life, syncBlocks });
  const { StripedBlockWriter } = await import("../striped/striped-writer.ts");
  return (blocks, life) => new StripedBlockWriter(client, policy, { file, blocks, life, syncBlocks });
}

async function underLease(
  client: DfsClient,
  { syncBlocks = false, isNew, signal }: CreateOptions & { isNew: boolean },
  open: (holder: string) => Promise<OpenedFile>,
): Promise<FileWriter> {
  const { holder } = client.leases;
  try {
    const file = await open(holder);
    const stored = await blockWriterFor(client, file, syncBlocks);
    if (!file.encryption) return new DfsFileWriter(client, file, stored);
    const { encryptedWriter } = await import("../crypto/encrypted-writer.ts");
    return await encryptedWriter(client, file, file.encryption, stored, { isNew, signal });
  } catch (error) {
    // Unless the NameNode refused, the file may be open all the same.
    if (!(error instanceof HdfsError && error.javaClass)) client.leases.retire(holder);
    throw error;
  }
}
