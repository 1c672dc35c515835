/**
 * One connection to a chain of DataNodes. The client talks only to the first, so a failure anywhere looks like the
 * first node's, and dropping that node would lose a good replica and keep the bad one. Each failure here therefore
 * becomes a `PipelineError` that names a node by the best evidence: an ack's status, a probe, or a setup sent to each
 * node alone. A pipeline is never repaired, only replaced; `replicated-writer.ts` says why that loses no byte.
 */
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import type { DfsClient } from "../client.ts";
import { describeRefusal } from "../datanodes.ts";
import {
  BlockOpResponse,
  type Checksum,
  type OpWriteBlock,
  PipelineAck,
} from "../proto/data-transfer.gen.ts";
import type { DatanodeInfo, LocatedBlock, StorageType } from "../proto/hdfs.gen.ts";
import { ackTimeoutMs, type TransferConnection } from "../transfer/connection.ts";
import { encodeOp } from "../transfer/ops.ts";
import { HEARTBEAT, OUT_OF_BAND_SEQNO, type Packet } from "../transfer/packet.ts";
import { nameOf, SilentDatanodeError, StalledTransferError, type TransferWatch } from "../transfer/watch.ts";

/** Half of the time for which a DataNode, by default, bears a silent writer. */
const LONGEST_SILENCE_MS = 30_000;

interface PipelineErrorOptions extends ErrorOptions {
  /**
   * `restarting` is a node's own word that it will be back. A `short` pipeline was ended to add a node to it, and a
   * `stalled` one to connect again. Neither is the fault of the node named.
   */
  kind?: "failed" | "restarting" | "short" | "stalled";
  /** How long the writer waited for this. */
  delayMs?: number;
}

/** A pipeline that cannot go on, and the node to leave out of the next one. */
export class PipelineError extends HowdahError {
  readonly node: DatanodeInfo;
  readonly kind: NonNullable<PipelineErrorOptions["kind"]>;
  readonly delayMs: number;

  constructor(node: DatanodeInfo, message: string, options: PipelineErrorOptions = {}) {
    super("ERR_PIPELINE", message, options);
    this.node = node;
    this.kind = options.kind ?? "failed";
    this.delayMs = options.delayMs ?? 0;
  }
}

/** Why a pipeline is being opened: for a new block, an append or a recovery. */
export type Stage = Pick<OpWriteBlock, "stage" | "minBytesRcvd" | "maxBytesRcvd" | "latestGenerationStamp">;

export const NEW_BLOCK: Stage = {
  stage: "PIPELINE_SETUP_CREATE",
  minBytesRcvd: 0,
  maxBytesRcvd: 0,
  latestGenerationStamp: 0,
};

interface SetupOptions {
  /** Ends the setup, and every later wait. */
  readonly signal: AbortSignal;
  /** Says that the setup before stalled, so this one has time. */
  readonly hasStalled: boolean;
  /** That of an internal block. Its other nodes are the witnesses by which this one can be found silent. */
  readonly group?: LocatedBlock;
}

/** A chain of DataNodes that is storing one block. Packets go to the first, and each ack speaks for them all. */
export class Pipeline {
  readonly block: LocatedBlock;
  readonly #connection: TransferConnection;
  readonly #watch: TransferWatch;
  readonly #heartbeat: NodeJS.Timeout;
  /** Packets, heartbeats included, whose acks have not come. */
  #acksDue = 0;
  #isEnding = false;
  #isShort = false;

  static async open(
    client: DfsClient,
    { holder, blockSize }: { holder: string; blockSize: number },
    block: LocatedBlock,
    stage: Stage,
    { signal, hasStalled, group = block }: SetupOptions,
  ): Promise<Pipeline> {
    const first = block.locs[0] as DatanodeInfo;
    const { socketTimeoutMs, checksum, probeMs } = client.settings;
    const timeoutMs = ackTimeoutMs(socketTimeoutMs, block.locs.length);
    const watch = client.datanodes.health.watch(group, block.locs, signal);
    // A setup is a few bytes, which no link is too slow for.
    watch.patienceMs = hasStalled ? Infinity : probeMs;
    watch.isMovable = !hasStalled && block.locs.length === 1 && stage.stage === "PIPELINE_SETUP_CREATE";
    // The length tells the DataNodes how much room to set aside.
    const requestFor = (chain: LocatedBlock): Buffer =>
      writeRequest(holder, { ...chain, b: { ...chain.b, numBytes: blockSize } }, stage, checksum);
    let connection: TransferConnection | undefined;
    try {
      watch.expect();
      connection = await client.datanodes.connect(first, {
        timeoutMs,
        token: block.blockToken,
        signal: watch.signal,
      });
      connection.send(requestFor(block));
      const response = await connection.receiveMessage(BlockOpResponse, watch);
      if (response.status !== "SUCCESS") {
        throw refusal(
          block.locs.find((node) => nameOf(node) === response.firstBadLink) ?? first,
          response,
          watch,
        );
      }
      watch.heard();
      const generationStamp = stage.latestGenerationStamp || block.b.generationStamp;
      return new Pipeline(
        { ...block, b: { ...block.b, generationStamp } },
        connection,
        watch,
        socketTimeoutMs,
      );
    } catch (error) {
      watch.stop();
      connection?.destroy();
      signal.throwIfAborted();
      const failure = blame(first, error, watch);
      if (failure.kind !== "stalled" || block.locs.length === 1) throw failure;
      const hung = await findHungNode(client, block, requestFor, signal);
      if (!hung) throw failure;
      client.datanodes.health.drop(hung, block, watch.silentMs);
      const message = `The DataNode at ${nameOf(hung)} answers, but takes no block. Check its disks.`;
      throw new PipelineError(hung, message, { delayMs: watch.silentMs });
    }
  }

  private constructor(
    block: LocatedBlock,
    connection: TransferConnection,
    watch: TransferWatch,
    socketTimeoutMs: number,
  ) {
    this.block = block;
    this.#connection = connection;
    this.#watch = watch;
    const silenceMs = Math.min(socketTimeoutMs / 2, LONGEST_SILENCE_MS);
    this.#heartbeat = setInterval(() => this.send(HEARTBEAT), silenceMs).unref();
    connection.unref();
  }

  send(packet: Packet): void {
    this.#connection.sendPacket(packet);
    this.#acksDue++;
    this.#watch.expect();
    this.#isEnding = packet.last;
    if (packet.last) clearInterval(this.#heartbeat);
    else this.#heartbeat.refresh();
  }

  /** The number of the next packet that every node has stored. */
  async nextAck(): Promise<number> {
    const nodes = this.block.locs;
    const first = nodes[0] as DatanodeInfo;
    const watch = this.#watch;
    for (;;) {
      const ack = await this.#connection.receiveMessage(PipelineAck, watch).catch((error: unknown) => {
        if (this.#isShort)
          throw new PipelineError(first, "The pipeline is short of DataNodes.", { kind: "short" });
        throw blame(first, error, watch);
      });
      const failed = ack.reply.findIndex((status) => status !== "SUCCESS");
      if (failed >= 0 || ack.seqno === OUT_OF_BAND_SEQNO)
        throw refusal(nodes[failed] ?? first, { status: ack.reply[failed] ?? "ERROR" }, watch);
      watch.heard();
      if (--this.#acksDue > 0) watch.expect();
      if (ack.seqno === HEARTBEAT.seqno) continue;
      const silent = nodes[ack.reply.length];
      if (silent)
        throw new PipelineError(silent, `The DataNode at ${nameOf(silent)} is missing from an ack.`);
      return ack.seqno;
    }
  }

  /** Leaves the next ack to the socket's timeout. The link may just be slow. */
  bePatient(): void {
    this.#watch.patienceMs = Infinity;
  }

  /** Makes way for a pipeline with more nodes, unless the block is about to end. */
  endAsShort(): void {
    if (this.#isEnding) return;
    this.#isShort = true;
    this.#connection.destroy();
  }

  close(): void {
    clearInterval(this.#heartbeat);
    this.#watch.stop();
    this.#connection.destroy();
  }
}

export function storageTypesOf({ locs, storageTypes }: LocatedBlock): StorageType[] {
  return locs.map((_, index) => storageTypes[index] ?? "DISK");
}

export function keepingNodes(block: LocatedBlock, keeps: (node: DatanodeInfo) => boolean): LocatedBlock {
  const isKept = (_: unknown, index: number): boolean => keeps(block.locs[index] as DatanodeInfo);
  return {
    ...block,
    locs: block.locs.filter(isKept),
    storageIDs: block.storageIDs.filter(isKept),
    storageTypes: block.storageTypes.filter(isKept),
  };
}

/**
 * Sends a setup that has stalled to each node alone. Unlike a probe, that needs the node's disk. A refusal is an
 * answer too. To the replicas this is one more setup that failed half way, which the next generation stamp overrides.
 */
async function findHungNode(
  { datanodes, settings }: DfsClient,
  block: LocatedBlock,
  requestFor: (chain: LocatedBlock) => Buffer,
  signal: AbortSignal,
): Promise<DatanodeInfo | undefined> {
  const answers = await Promise.all(
    block.locs.map(async (node) => {
      let connection: TransferConnection | undefined;
      try {
        connection = await datanodes.connect(node, {
          timeoutMs: settings.probeMs,
          token: block.blockToken,
          signal,
        });
        connection.send(requestFor(keepingNodes(block, (each) => each === node)));
        await connection.receiveMessage(BlockOpResponse, { signal });
        return true;
      } catch (error) {
        return codeOf(error) !== "ERR_TIMEOUT";
      } finally {
        connection?.destroy();
      }
    }),
  );
  signal.throwIfAborted();
  return answers.includes(true) ? block.locs[answers.indexOf(false)] : undefined;
}

function writeRequest(clientName: string, block: LocatedBlock, stage: Stage, checksum: Checksum): Buffer {
  const storageTypes = storageTypesOf(block);
  return encodeOp("writeBlock", {
    header: { clientName, baseHeader: { block: block.b, token: block.blockToken } },
    pipelineSize: block.locs.length,
    requestedChecksum: checksum,
    storageType: storageTypes[0],
    storageId: block.storageIDs[0],
    targets: block.locs.slice(1),
    targetStorageTypes: storageTypes.slice(1),
    targetStorageIds: block.storageIDs.slice(1),
    ...stage,
  });
}

function refusal(node: DatanodeInfo, response: BlockOpResponse, { silentMs }: TransferWatch): PipelineError {
  const kind = response.status === "OOB_RESTART" ? "restarting" : "failed";
  return new PipelineError(node, describeRefusal(node, response), { kind, delayMs: silentMs });
}

/** With nothing else to go by, the fault is the first node's. */
function blame(first: DatanodeInfo, cause: unknown, { silentMs }: TransferWatch): PipelineError {
  if (cause instanceof PipelineError) return cause;
  if (cause instanceof SilentDatanodeError) return new PipelineError(cause.node, cause.message, { cause });
  const kind = cause instanceof StalledTransferError ? "stalled" : "failed";
  return new PipelineError(first, messageOf(cause), { cause, kind, delayMs: silentMs });
}
