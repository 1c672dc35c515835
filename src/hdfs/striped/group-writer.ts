/**
 * Writes one block group: each internal block goes straight to its own DataNode, with no pipeline behind it.
 *
 * A block whose node fails is not replaced, since its earlier cells are no longer at hand. The parity covers for it,
 * and the NameNode has it rebuilt later. But what the node has stored so far must never be taken for the whole block.
 * So before another stripe is sent, or the group ends, the other blocks are drained and reopened under a new
 * generation stamp, which marks the one left behind as stale.
 */
import type { DfsClient } from "../client.ts";
import { HdfsError } from "../errors.ts";
import type { DatanodeID, LocatedBlock } from "../proto/hdfs.gen.ts";
import type { OpenedFile } from "../write/file-blocks.ts";
import { NEW_BLOCK, Pipeline, PipelineError, type Stage } from "../write/pipeline.ts";
import { InternalBlockWriter } from "./internal-writer.ts";
import { indexOn, indicesOf, internalBlock, internalLength } from "./layout.ts";
import type { ErasureCodingPolicy } from "./policy.ts";

export interface GroupWriterOptions {
  readonly file: OpenedFile;
  readonly policy: ErasureCodingPolicy;
  readonly signal: AbortSignal;
  /** Is called when a block has had an ack, or has failed. */
  onChange(): void;
  /** Waits for a change after which `holds`. */
  until(holds: () => boolean): Promise<void>;
}

/** Holds a lost block's place in the list that the NameNode is given. */
const NO_NODE: DatanodeID = {
  ipAddr: "null",
  hostName: "null",
  datanodeUuid: "null",
  xferPort: 0,
  infoPort: 0,
  ipcPort: 0,
};
const MOST_PACKET_BYTES = 1024 * 1024;

export class GroupWriter {
  readonly #client: DfsClient;
  readonly #options: GroupWriterOptions;
  /** With the latest generation stamp, and the length of the data sent so far. */
  #group: LocatedBlock;
  #writers: InternalBlockWriter[] = [];
  /** Parity blocks for which the NameNode found no node. */
  #unplaced = 0;
  /** How many failures the NameNode has been told of. */
  #reported = 0;
  #acknowledged = 0;

  constructor(client: DfsClient, group: LocatedBlock, options: GroupWriterOptions) {
    this.#client = client;
    this.#options = options;
    this.#group = { ...group, b: { ...group.b, numBytes: 0 } };
  }

  get block(): LocatedBlock["b"] {
    return this.#group.b;
  }

  /** Of the data that has been sent. */
  get length(): number {
    return this.#group.b.numBytes ?? 0;
  }

  /** The length of the stripes that all the blocks which are left have stored. */
  get acknowledged(): number {
    return this.#acknowledged;
  }

  get liveBlocks(): number {
    return this.#live().length;
  }

  /** Why the group cannot be finished, once that is so. */
  get failure(): HdfsError | undefined {
    if (!this.#hasLostTooMany()) return undefined;
    const { file, policy } = this.#options;
    const failures = this.#writers.flatMap(({ failure }) => failure ?? []);
    const reason = [
      `More blocks of a group are lost than the ${policy.parityUnits} that ${policy.name} can make up for.`,
      ...(this.#unplaced > 0 ? [`The NameNode had no DataNode for ${this.#unplaced} of them.`] : []),
      ...failures.map(({ message }) => message),
    ];
    return new HdfsError("EIO", { syscall: "write", path: file.path }, reason.join(" "), failures.at(-1));
  }

  /** Sends a stripe: a cell for each index, of which the data has `length` bytes. Only the last may be short. */
  async send(cells: readonly Buffer[], length: number): Promise<void> {
    if (this.length === 0) await this.#open(length);
    else await this.#leaveFailedBehind();
    this.#setBlock({ numBytes: this.length + length });
    for (const writer of this.#writers) writer.send(cells[writer.index] as Buffer);
  }

  /** Resolves once the DataNodes have finalized the blocks. */
  async end(sync: boolean): Promise<void> {
    await this.#drain();
    await this.#leaveFailedBehind();
    // A block that fails from here on has all its bytes, and so needs no new stamp.
    for (const writer of this.#live()) writer.end(sync);
    await this.#drain();
  }

  async #open(firstLength: number): Promise<void> {
    const { policy } = this.#options;
    const { checksum, packetSize } = this.#client.settings;
    const group = this.#group;
    for (const index of indicesOf(policy)) {
      if (internalLength(policy, firstLength, index) === 0) continue;
      const node = group.locs.find((each) => indexOn(group, each) === index);
      if (!node) {
        this.#unplaced++;
        continue;
      }
      const writer: InternalBlockWriter = new InternalBlockWriter(index, internalBlock(policy, group, node), {
        checksum,
        packetSize: Math.min(packetSize, MOST_PACKET_BYTES),
        onChange: () => this.#noticeChange(writer),
      });
      this.#writers.push(writer);
    }
    await Promise.all(this.#writers.map((writer) => this.#connect(writer, writer.block, NEW_BLOCK)));
    this.#checkLosses();
  }

  #connect(writer: InternalBlockWriter, block: LocatedBlock, stage: Stage): Promise<void> {
    const { file, signal } = this.#options;
    return writer.connect(() =>
      Pipeline.open(this.#client, file, block, stage, { signal, hasStalled: true, group: this.#group }),
    );
  }

  #noticeChange({ failure, node }: InternalBlockWriter): void {
    if (this.#options.signal.aborted) return;
    if (failure) {
      const delayMs = failure instanceof PipelineError ? failure.delayMs : 0;
      this.#client.datanodes.health.avoid(node, this.#group, delayMs);
    }
    if (!this.#hasLostTooMany()) {
      const { policy } = this.#options;
      const behind = this.#live()
        .filter(({ index, acknowledged }) => acknowledged < internalLength(policy, this.length, index))
        .map(({ acknowledged }) => (acknowledged - (acknowledged % policy.cellSize)) * policy.dataUnits);
      this.#acknowledged = Math.min(this.length, ...behind);
    }
    this.#options.onChange();
  }

  async #drain(): Promise<void> {
    await this.#options.until(
      () => this.#hasLostTooMany() || this.#live().every(({ isDrained }) => isDrained),
    );
    this.#checkLosses();
  }

  async #leaveFailedBehind(): Promise<void> {
    const { namenode } = this.#client;
    const { file, policy, signal } = this.#options;
    const clientName = file.holder;
    while (this.#writers.length - this.liveBlocks > this.#reported) {
      await this.#drain();
      const oldBlock = this.block;
      const { block: renewed } = await namenode.updateBlockForPipeline(
        { block: oldBlock, clientName },
        { signal },
      );
      const { generationStamp } = renewed.b;
      const reopened = this.#live();
      await Promise.all(reopened.map((writer) => this.#reopen(writer, renewed)));
      this.#checkLosses();
      // One that has failed meanwhile may have the new stamp, so it takes yet another.
      if (this.liveBlocks < reopened.length) continue;
      this.#reported = this.#writers.length - reopened.length;
      const blocks = indicesOf(policy).map((at) => reopened.find(({ index }) => index === at)?.block);
      const update = {
        clientName,
        oldBlock,
        newBlock: { ...oldBlock, generationStamp },
        newNodes: blocks.map((block) => block?.locs[0]?.id ?? NO_NODE),
        storageIDs: blocks.map((block) => block?.storageIDs[0] ?? ""),
      };
      await namenode.updatePipeline(update, { signal });
      this.#setBlock({ generationStamp });
    }
  }

  #reopen(writer: InternalBlockWriter, renewed: LocatedBlock): Promise<void> {
    const { block, index, acknowledged } = writer;
    const blockToken = renewed.blockTokens[renewed.blockIndices?.indexOf(index) ?? -1] ?? block.blockToken;
    const b = { ...block.b, generationStamp: this.block.generationStamp };
    return this.#connect(
      writer,
      { ...block, b, blockToken },
      {
        stage: "PIPELINE_SETUP_STREAMING_RECOVERY",
        minBytesRcvd: acknowledged,
        maxBytesRcvd: acknowledged,
        latestGenerationStamp: renewed.b.generationStamp,
      },
    );
  }

  #setBlock(change: Partial<LocatedBlock["b"]>): void {
    this.#group = { ...this.#group, b: { ...this.block, ...change } };
  }

  #live(): InternalBlockWriter[] {
    return this.#writers.filter(({ failure }) => !failure);
  }

  #hasLostTooMany(): boolean {
    return this.#unplaced + this.#writers.length - this.liveBlocks > this.#options.policy.parityUnits;
  }

  #checkLosses(): void {
    this.#options.signal.throwIfAborted();
    if (this.#hasLostTooMany()) throw this.failure;
  }
}
