import { sleep } from "../../base/deadline.ts";
import { messageOf, TransportError } from "../../base/errors.ts";
import { RemoteError } from "../../ipc/errors.ts";
import { backoffMs } from "../../net/retry.ts";
import type { DfsClient } from "../client.ts";
import { HdfsError } from "../errors.ts";
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import { nameOf } from "../transfer/watch.ts";
import type { OpenedFile } from "./file-blocks.ts";
import { keepingNodes, Pipeline, PipelineError, type Stage } from "./pipeline.ts";
import { Replacement } from "./replacement.ts";

/** How far a block has got. Each replica holds at least what was acknowledged, and at most what was sent. */
export interface BlockProgress {
  readonly stage: Stage["stage"];
  readonly acknowledged: number;
  readonly sent: number;
}

const MOST_DROPS = 20;
const MOST_STALLS = 5;
const RESTART_BACKOFF = { baseMs: 100, maxMs: 2000 };

/**
 * Opens a pipeline on a block that exists, to append to it or after a failure. Each attempt takes a new generation
 * stamp, by which the NameNode knows that the replicas left behind are stale.
 */
export class Recovery {
  readonly replacement: Replacement;
  readonly #client: DfsClient;
  readonly #file: OpenedFile;
  readonly #signal: AbortSignal;

  constructor(client: DfsClient, file: OpenedFile, signal: AbortSignal) {
    this.replacement = new Replacement(client, file, signal);
    this.#client = client;
    this.#file = file;
    this.#signal = signal;
  }

  /** Goes on with `block` after `failure`. `isRepeated` means that nothing was acknowledged since the last one. */
  async after(
    failure: PipelineError,
    block: LocatedBlock,
    progress: BlockProgress,
    isRepeated: boolean,
  ): Promise<Pipeline> {
    // The link to the first node also fails when a later node does, or this process stalls. A new setup shows who is gone.
    const isUnproven =
      failure.kind === "short" ||
      failure.kind === "stalled" ||
      (!isRepeated && failure.cause instanceof TransportError);
    try {
      const pipeline = await this.reopen(block, progress, isUnproven ? undefined : failure);
      if (failure.kind === "stalled") pipeline.bePatient();
      return pipeline;
    } catch (error) {
      if (error instanceof PipelineError || error instanceof RemoteError) throw error;
      const message = `${failure.message} Recovery failed: ${messageOf(error)}`;
      throw new PipelineError(failure.node, message, { cause: error });
    }
  }

  /** Drops each node that fails. One that has said that it is restarting, or is the only one left, is given time. */
  async reopen(located: LocatedBlock, progress: BlockProgress, earlier?: PipelineError): Promise<Pipeline> {
    let block: LocatedBlock = { ...located, b: { ...located.b, numBytes: progress.acknowledged } };
    if (block.locs.length === 0) {
      throw new HdfsError(
        "EIO",
        { syscall: "write", path: this.#file.path },
        "No live DataNode has the last block",
      );
    }
    const { datanodes, settings } = this.#client;
    const dropped: DatanodeInfo[] = [];
    /** Until when each node that is given time has. */
    const deadlines = new Map<string, number>();
    let { stage } = progress;
    let hasStalled = false;
    for (let failure = earlier, waits = 0, stalls = 0; ; ) {
      const name = failure ? nameOf(failure.node) : "";
      const isAlone = block.locs.length === 1;
      if (failure && (isAlone || failure.kind === "restarting") && !deadlines.has(name))
        deadlines.set(name, performance.now() + settings.datanodeRestartMs);
      const isAwaited = performance.now() < (deadlines.get(name) ?? 0);
      if (isAwaited) {
        await sleep(backoffMs(RESTART_BACKOFF, waits++), { signal: this.#signal });
      } else if (failure) {
        datanodes.health.avoid(failure.node, block, failure.delayMs);
        if (isAlone || dropped.push(failure.node) > MOST_DROPS) throw failure;
        const { node } = failure;
        block = keepingNodes(block, (each) => each !== node);
      }
      // Once a block is whole, the NameNode sees to its replicas.
      if (stage !== "PIPELINE_CLOSE_RECOVERY" && !isAwaited)
        block = await this.replacement.replenish(block, dropped);
      try {
        return await this.#setUp(block, { ...progress, stage }, hasStalled);
      } catch (error) {
        if (!(error instanceof PipelineError)) throw error;
        hasStalled = error.kind === "stalled";
        if (hasStalled && ++stalls > MOST_STALLS) throw error;
        failure = hasStalled ? undefined : error;
        if (stage === "PIPELINE_SETUP_APPEND") stage = "PIPELINE_SETUP_APPEND_RECOVERY";
      }
    }
  }

  async #setUp(
    block: LocatedBlock,
    { stage, acknowledged, sent }: BlockProgress,
    hasStalled: boolean,
  ): Promise<Pipeline> {
    const { namenode } = this.#client;
    const clientName = this.#file.holder;
    const signal = this.#signal;
    const renewed = (await namenode.updateBlockForPipeline({ block: block.b, clientName }, { signal })).block;
    const latestGenerationStamp = renewed.b.generationStamp;
    const pipeline = await Pipeline.open(
      this.#client,
      this.#file,
      { ...block, blockToken: renewed.blockToken },
      { stage, minBytesRcvd: acknowledged, maxBytesRcvd: sent, latestGenerationStamp },
      { signal, hasStalled },
    );
    const update = {
      clientName,
      oldBlock: block.b,
      newBlock: pipeline.block.b,
      newNodes: block.locs.map(({ id }) => id),
      storageIDs: block.storageIDs,
    };
    await namenode.updatePipeline(update, { signal }).catch((error: unknown) => {
      pipeline.close();
      throw error;
    });
    return pipeline;
  }
}
