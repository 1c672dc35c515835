import { type Abortable, sleep } from "../../base/deadline.ts";
import { messageOf } from "../../base/errors.ts";
import { RemoteError } from "../../ipc/errors.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError } from "../errors.ts";
import type { FileEncryptionInfo, LocatedBlock, LocatedBlocks } from "../proto/hdfs.gen.ts";
import { type ErasureCodingPolicy, policyOf } from "../striped/policy.ts";

const BLOCKS_PER_FETCH = 10;

export function endOf(block: LocatedBlock): number {
  return block.offset + (block.b.numBytes ?? 0);
}

/** Where a file's blocks are, asked of the NameNode a few at a time. */
export class BlockMap {
  /** The bytes that could be read when the file was opened, flushed ones included. */
  readonly size: number;
  readonly isBeingWritten: boolean;
  /** Of a striped file, whose blocks here are block groups. */
  readonly policy: ErasureCodingPolicy | undefined;
  /** Undefined outside an encryption zone, and under `/.reserved/raw`. */
  readonly encryption: FileEncryptionInfo | undefined;
  readonly #client: DfsClient;
  readonly #path: string;
  /** With the length that it had when the file was opened. */
  #last: LocatedBlock | undefined;
  #window: LocatedBlock[];

  static async open(client: DfsClient, path: string, { signal }: Abortable): Promise<BlockMap> {
    const { retries, waitMs } = client.settings.reads;
    for (let round = 0; ; round++) {
      const located = await locate(client, path, 0, signal);
      const { lastBlock, isLastBlockComplete, fileLength } = located;
      // In a snapshot, the last block may have grown past the file's length.
      // A block group cannot be flushed, and so is read only once it is complete.
      if (!lastBlock || isLastBlockComplete || located.ecPolicy)
        return new BlockMap(client, path, located, fileLength);
      try {
        const size = lastBlock.offset + (await visibleLength(client, path, lastBlock, signal));
        return new BlockMap(client, path, located, size);
      } catch (error) {
        // A NameNode that has just started learns of the block's nodes a little later.
        if (round >= retries) throw error;
        await sleep(waitMs * round, { signal });
      }
    }
  }

  private constructor(client: DfsClient, path: string, located: LocatedBlocks, size: number) {
    const last = located.lastBlock;
    this.size = size;
    this.isBeingWritten = located.underConstruction;
    this.policy = located.ecPolicy && policyOf(located.ecPolicy, { syscall: "open", path });
    this.encryption = located.fileEncryptionInfo;
    this.#client = client;
    this.#path = path;
    this.#window = located.blocks;
    this.#last = last && { ...last, b: { ...last.b, numBytes: size - last.offset } };
  }

  async blockAt(position: number, options: Abortable): Promise<LocatedBlock> {
    return this.#known(position) ?? this.refetch(position, options);
  }

  /** Asks the NameNode again, for the block's present nodes and a new token. */
  async refetch(position: number, { signal }: Abortable): Promise<LocatedBlock> {
    const { blocks, lastBlock } = await locate(this.#client, this.#path, position, signal);
    // The NameNode is asked by path. That the last block is still there shows that it is the same file.
    const last = this.#last as LocatedBlock;
    const isLast = (block: LocatedBlock | undefined): boolean =>
      block?.b.blockId === last.b.blockId && block.offset === last.offset;
    const found =
      [lastBlock, ...blocks].find(isLast) ??
      (await locate(this.#client, this.#path, last.offset, signal)).blocks.find(isLast);
    if (found) {
      this.#window = blocks;
      this.#last = { ...found, b: { ...found.b, numBytes: this.size - last.offset } };
    }
    const block = found && this.#known(position);
    if (block) return block;
    const reason = "The file was replaced or cut short after it was opened. Open it again";
    throw new HdfsError("EIO", { syscall: "read", path: this.#path }, reason);
  }

  /** Each block that has bytes from `start` up to `end`. */
  async *blocks(start: number, end: number, options: Abortable): AsyncGenerator<LocatedBlock> {
    for (let position = start; position < Math.min(end, this.size); ) {
      const block = await this.blockAt(position, options);
      yield block;
      position = endOf(block);
    }
  }

  #known(position: number): LocatedBlock | undefined {
    const holds = (block: LocatedBlock): boolean => block.offset <= position && position < endOf(block);
    return this.#last && holds(this.#last) ? this.#last : this.#window.find(holds);
  }
}

/** False while a file's last block is unfinished and the NameNode knows of no DataNode that has it. */
export async function isLastBlockLocated(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): Promise<boolean> {
  const { lastBlock, isLastBlockComplete } = await locate(client, path, 0, signal);
  return !lastBlock || isLastBlockComplete || lastBlock.locs.length > 0;
}

async function locate(
  client: DfsClient,
  path: string,
  offset: number,
  signal?: AbortSignal,
): Promise<LocatedBlocks> {
  const operation = { syscall: "open", path };
  const request = { src: path, offset, length: BLOCKS_PER_FETCH * client.settings.blockSize };
  const { locations } = await during(operation, client.namenode.getBlockLocations(request, { signal }));
  if (!locations) throw new HdfsError("ENOENT", operation);
  return locations;
}

/** Only its DataNodes know how much of a block that is being written has been acknowledged. */
async function visibleLength(
  client: DfsClient,
  path: string,
  block: LocatedBlock,
  signal?: AbortSignal,
): Promise<number> {
  // As in Java, a block of no length is not waited for: its writer may never have reached a DataNode.
  let why = block.locs.length === 0 && block.b.numBytes ? "none has reported its last block yet" : undefined;
  let cause: unknown;
  for (const node of client.datanodes.soundFirst(block.locs)) {
    const watch = client.datanodes.health.watch(block, [node], signal);
    try {
      watch.expect();
      const stub = client.datanodes.stub(node, block.blockToken);
      const options = { signal: watch.signal, timeoutMs: client.settings.socketTimeoutMs };
      const { length } = await stub.getReplicaVisibleLength({ block: block.b }, options);
      if (length >= 0) return length;
      why = "its last block awaits recovery. Recover the file's lease";
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof RemoteError && error.className.endsWith(".ReplicaNotFoundException")) continue;
      client.datanodes.suspect(node);
      [why, cause] = [messageOf(error), error];
    } finally {
      watch.stop();
    }
  }
  // No node has a replica: the writer has yet to reach them.
  if (why === undefined) return 0;
  const reason = `No DataNode gave the length of this open file: ${why}`;
  throw new HdfsError("EIO", { syscall: "open", path }, reason, cause);
}
