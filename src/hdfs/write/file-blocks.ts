import { sleep } from "../../base/deadline.ts";
import { RemoteError } from "../../ipc/errors.ts";
import { backoffMs } from "../../net/retry.ts";
import type { DfsClient } from "../client.ts";
import { HdfsError } from "../errors.ts";
import type { DatanodeInfo, ExtendedBlock, FileEncryptionInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import type { CodablePolicy } from "../striped/policy.ts";
import { NEW_BLOCK, Pipeline, PipelineError } from "./pipeline.ts";

/** A file as it was when the NameNode granted the lease. */
export interface OpenedFile {
  readonly path: string;
  /** Finds the file even after a rename. */
  readonly fileId: number | undefined;
  /** The name under which the lease is held. */
  readonly holder: string;
  readonly blockSize: number;
  readonly replication: number;
  readonly length: number;
  /** Of a striped file. */
  readonly policy?: CodablePolicy | undefined;
  /** The last block, if an append goes on inside it. */
  readonly openBlock?: LocatedBlock | undefined;
  /** The last block, if an append leaves it unfilled. */
  readonly endedBlock?: ExtendedBlock | undefined;
  /** Set in an encryption zone. */
  readonly encryption?: FileEncryptionInfo | undefined;
}

/** A DataNode's report usually trails its last ack by a millisecond or two, so the first waits are short. */
const REPORT_BACKOFF = { baseMs: 1, maxMs: 2000 };
const REPORT_ATTEMPTS = 40;

/** The NameNode's side of one file that is being written: adding blocks, and closing. */
export class FileBlocks {
  readonly #client: DfsClient;
  readonly #file: OpenedFile;
  readonly #signal: AbortSignal;
  #lastEnded: ExtendedBlock | undefined;
  /** That of a block which has ended, until the call that tells the NameNode so. */
  #uncommittedLength = 0;
  #persisted: Promise<unknown> | undefined;
  #hasStoredLength = false;

  constructor(client: DfsClient, file: OpenedFile, signal: AbortSignal) {
    this.#client = client;
    this.#file = file;
    this.#signal = signal;
    this.#lastEnded = file.endedBlock;
  }

  /** Adds a block and connects to its DataNodes, asking for others in place of any that fail. */
  async startBlock(): Promise<Pipeline> {
    const { path: src, fileId } = this.#file;
    const signal = this.#signal;
    await this.#client.datanodes.checkProtection({ syscall: "write", path: src }, signal);
    const { health } = this.#client.datanodes;
    const failures: PipelineError[] = [];
    for (let avoids = true; ; ) {
      const avoided = avoids ? await health.avoided() : [];
      const failed = failures.filter(({ kind }) => kind !== "stalled").map(({ node }) => node);
      let block: LocatedBlock;
      try {
        block = await this.#addBlock([...failed, ...avoided]);
      } catch (error) {
        if (!isOutOfNodes(error)) throw error;
        // That no node is left says less than why the last one was left out.
        if (avoided.length === 0) throw failures.at(-1) ?? error;
        // Those that failed for earlier blocks may be back.
        avoids = false;
        continue;
      }
      try {
        const hasStalled = failures.at(-1)?.kind === "stalled";
        return await Pipeline.open(this.#client, this.#file, block, NEW_BLOCK, { signal, hasStalled });
      } catch (error) {
        if (!(error instanceof PipelineError)) throw error;
        if (error.kind !== "stalled" || block.locs.length === 1)
          health.avoid(error.node, block, error.delayMs);
        const request = { src, fileId, b: block.b, holder: this.#file.holder };
        await this.#client.namenode.abandonBlock(request, { signal });
        if (failures.push(error) > this.#client.settings.setupRetries) throw error;
      }
    }
  }

  /** Adds a block group. The NameNode lets none be abandoned, so its nodes are taken as they are. */
  async addGroup(): Promise<LocatedBlock> {
    const { datanodes } = this.#client;
    await datanodes.checkProtection({ syscall: "write", path: this.#file.path }, this.#signal);
    const avoided = await datanodes.health.avoided();
    return this.#addBlock(avoided).catch((error: unknown) => {
      if (avoided.length === 0 || !isOutOfNodes(error)) throw error;
      return this.#addBlock([]);
    });
  }

  endBlock(block: ExtendedBlock, numBytes: number): void {
    this.#lastEnded = { ...block, numBytes };
    this.#uncommittedLength = numBytes;
  }

  /**
   * Makes the NameNode's record of the blocks durable. That takes one call per block, not one per flush.
   *
   * The call also stores how much of the open block is `flushed`. Hadoop takes a last block of no length and no
   * known DataNode for an empty one, so after a restart it would hide the block from readers and drop it in a
   * lease recovery, if its DataNodes came back later than the others.
   */
  persist(flushed: number): Promise<unknown> {
    const lastBlockLength = flushed > 0 ? flushed : this.#uncommittedLength;
    if (this.#persisted && (this.#hasStoredLength || !lastBlockLength)) return this.#persisted;
    const { path: src, fileId } = this.#file;
    const request = { src, fileId, client: this.#file.holder, lastBlockLength: lastBlockLength || -1 };
    this.#hasStoredLength = lastBlockLength > 0;
    this.#persisted = this.#client.namenode.fsync(request, { signal: this.#signal });
    return this.#persisted;
  }

  async complete(): Promise<void> {
    const { path: src, fileId } = this.#file;
    const request = { src, fileId, clientName: this.#file.holder, last: this.#lastEnded };
    await this.#onceReported(async () => {
      const { result } = await this.#client.namenode.complete(request, { signal: this.#signal });
      return result || undefined;
    });
  }

  async #addBlock(excludeNodes: DatanodeInfo[]): Promise<LocatedBlock> {
    const { path: src, fileId } = this.#file;
    const request = {
      src,
      fileId,
      clientName: this.#file.holder,
      previous: this.#lastEnded,
      excludeNodes,
      flags: [],
    };
    const { block } = await this.#onceReported(() =>
      this.#client.namenode.addBlock(request, { signal: this.#signal }).catch((error: unknown) => {
        if (error instanceof RemoteError && error.className.endsWith(".NotReplicatedYetException"))
          return undefined;
        throw error;
      }),
    );
    this.#persisted = undefined;
    if (block.locs.length > 0) return block;
    throw new HdfsError(
      "EIO",
      { syscall: "write", path: src },
      "The NameNode gave a block with no DataNodes",
    );
  }

  /** Repeats a call that gives undefined until the DataNodes have told the NameNode of the blocks so far. */
  async #onceReported<T>(attempt: () => Promise<T | undefined>): Promise<T> {
    this.#uncommittedLength = 0;
    // A length that is on its way is for whichever block is the last when it arrives.
    await this.#persisted;
    for (let tries = 0; tries < REPORT_ATTEMPTS; tries++) {
      const result = await attempt();
      if (result !== undefined) return result;
      await sleep(backoffMs(REPORT_BACKOFF, tries), { signal: this.#signal });
    }
    const reason =
      "No DataNode reported the last block within a minute. Check that they can reach the NameNode";
    throw new HdfsError("EIO", { syscall: "write", path: this.#file.path }, reason);
  }
}

/** The NameNode has no class of exception for this. */
function isOutOfNodes(error: unknown): boolean {
  return error instanceof RemoteError && error.className === "java.io.IOException";
}
