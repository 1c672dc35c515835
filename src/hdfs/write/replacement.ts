import { setTimeout } from "node:timers/promises";
import { messageOf } from "../../base/errors.ts";
import { backoffMs } from "../../net/retry.ts";
import type { DfsClient } from "../client.ts";
import { describeRefusal } from "../datanodes.ts";
import { BlockOpResponse } from "../proto/data-transfer.gen.ts";
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import type { TransferConnection } from "../transfer/connection.ts";
import { encodeOp } from "../transfer/ops.ts";
import { nameOf, SilentDatanodeError } from "../transfer/watch.ts";
import type { OpenedFile } from "./file-blocks.ts";
import { PipelineError, storageTypesOf } from "./pipeline.ts";

const MOST_SPARES_TRIED = 3;
/** The time allowed for copying a replica assumes no more than this rate. */
const SLOWEST_COPY_BYTES_PER_MS = 2500;
/** A copy shows no progress, so it counts as stalled only once a link of this rate would have carried it. */
const SLOW_LINK_BYTES_PER_MS = 50;

/** Brings a pipeline that is short of DataNodes back to the file's replication, where the policy asks for that. */
export class Replacement {
  readonly #client: DfsClient;
  readonly #file: OpenedFile;
  readonly #signal: AbortSignal;
  /** How often a spare has been looked for since the pipeline was last whole. */
  #searches = 0;
  /** The length of a pipeline that was working when it was ended to add a node. It may go on as it was. */
  #workingLength = Infinity;
  /** Whether others may be relying on the bytes of the unfinished block: it was flushed, or appended to. */
  isReliedOn: boolean;

  constructor(client: DfsClient, file: OpenedFile, signal: AbortSignal) {
    this.#client = client;
    this.#file = file;
    this.#signal = signal;
    this.isReliedOn = file.length > 0;
  }

  /** Adds nodes, other than those that have just `failed`, and copies the block to them. */
  async replenish(short: LocatedBlock, failed: readonly DatanodeInfo[]): Promise<LocatedBlock> {
    let block = short;
    try {
      while (this.#wantsMore(block)) block = await this.#addNode(block, failed);
      return block;
    } catch (cause) {
      this.#signal.throwIfAborted();
      const left = block.locs.length;
      const { leastReplicas } = this.#client.settings.replacement;
      if (block !== short || left >= Math.min(leastReplicas, this.#workingLength)) return block;
      const message =
        `Only ${left} of ${this.#file.replication} replicas are left. ${messageOf(cause)} Add a DataNode, or set ` +
        "dfs.client.block.write.replace-datanode-on-failure.best-effort to true.";
      throw new PipelineError(block.locs[0] as DatanodeInfo, message, { cause });
    }
  }

  /**
   * Calls `onSpare` once a short pipeline could have another node, unless the returned function was called first.
   * A log file's block can stay open for hours, and the NameNode makes up no replicas until it is finished.
   */
  awaitSpare(block: LocatedBlock, onSpare: () => void): (() => void) | undefined {
    this.#workingLength = Infinity;
    if (block.locs.length >= this.#file.replication) {
      this.#searches = 0;
      return undefined;
    }
    const stopped = new AbortController();
    this.#untilSpare(block, stopped.signal).then(onSpare, () => {});
    return () => stopped.abort();
  }

  async #untilSpare(block: LocatedBlock, signal: AbortSignal): Promise<void> {
    const { probeMs } = this.#client.settings;
    const { health } = this.#client.datanodes;
    const backoff = { baseMs: probeMs / 10, maxMs: 2 * probeMs };
    for (;;) {
      await setTimeout(backoffMs(backoff, this.#searches), undefined, { signal, ref: false });
      if (!this.#wantsMore(block)) continue;
      this.#searches++;
      const { spare } = await this.#askForSpare(block, [], signal).catch(() => ({ spare: undefined }));
      if (!spare) continue;
      // The NameNode offers a node for ten minutes after it has died.
      if (await health.answers(spare, block)) break;
      health.avoid(spare, block);
    }
    signal.throwIfAborted();
    this.#workingLength = block.locs.length;
  }

  #wantsMore({ locs: { length } }: LocatedBlock): boolean {
    const { policy } = this.#client.settings.replacement;
    const { replication } = this.#file;
    const isAtRisk = replication >= 3 && (length <= replication / 2 || this.isReliedOn);
    return length < replication && (policy === "ALWAYS" || (policy === "DEFAULT" && isAtRisk));
  }

  async #addNode(block: LocatedBlock, failed: readonly DatanodeInfo[]): Promise<LocatedBlock> {
    const excluded = [...failed];
    for (let tries = 1; ; tries++) {
      const { grown, spare } = await this.#askForSpare(block, excluded, this.#signal);
      const sources = grown.locs.filter((node) => node !== spare);
      const source = sources[(tries - 1) % sources.length];
      if (!spare || !source)
        throw new PipelineError(block.locs[0] as DatanodeInfo, "There is no spare DataNode.");
      try {
        await this.#copy(grown, source, spare);
        return grown;
      } catch (error) {
        excluded.push(spare);
        if (tries === MOST_SPARES_TRIED) throw error;
      }
    }
  }

  async #askForSpare(
    block: LocatedBlock,
    excluded: readonly DatanodeInfo[],
    signal: AbortSignal,
  ): Promise<{ grown: LocatedBlock; spare: DatanodeInfo | undefined }> {
    const request = {
      src: this.#file.path,
      fileId: this.#file.fileId,
      clientName: this.#file.holder,
      blk: block.b,
      existings: block.locs,
      existingStorageUuids: block.storageIDs,
      excludes: [...excluded, ...(await this.#client.datanodes.health.avoided())],
      numAdditionalNodes: 1,
    };
    const reply = await this.#client.namenode.getAdditionalDatanode(request, { signal });
    const grown = { ...reply.block, b: block.b };
    const present = new Set(block.locs.map(nameOf));
    // A NameNode that has just started leaves out the nodes that it has yet to hear from.
    const hasGrown = grown.locs.length > block.locs.length;
    return { grown, spare: hasGrown ? grown.locs.find((node) => !present.has(nameOf(node))) : undefined };
  }

  /** Has `source` send what it has of the block to `target`. */
  async #copy(block: LocatedBlock, source: DatanodeInfo, target: DatanodeInfo): Promise<void> {
    const { datanodes, settings } = this.#client;
    const at = block.locs.indexOf(target);
    const timeoutMs =
      settings.socketTimeoutMs + Math.ceil((block.b.numBytes ?? 0) / SLOWEST_COPY_BYTES_PER_MS);
    const watch = datanodes.health.watch(block, [source, target], this.#signal);
    watch.patienceMs += (block.b.numBytes ?? 0) / SLOW_LINK_BYTES_PER_MS;
    const { signal } = watch;
    let connection: TransferConnection | undefined;
    try {
      watch.expect();
      connection = await datanodes.connect(source, { timeoutMs, token: block.blockToken, signal });
      connection.send(
        encodeOp("transferBlock", {
          header: { clientName: this.#file.holder, baseHeader: { block: block.b, token: block.blockToken } },
          targets: [target],
          targetStorageTypes: storageTypesOf(block).slice(at, at + 1),
          targetStorageIds: block.storageIDs.slice(at, at + 1),
        }),
      );
      const response = await connection.receiveMessage(BlockOpResponse, { signal });
      if (response.status !== "SUCCESS") throw new PipelineError(source, describeRefusal(source, response));
    } catch (error) {
      // A spare whose disk hangs answers probes, and would hold the writer up again at the next search.
      if (watch.silentMs > settings.probeMs && !(error instanceof SilentDatanodeError))
        datanodes.health.avoid(target, block, watch.silentMs);
      throw error;
    } finally {
      watch.stop();
      connection?.destroy();
    }
  }
}
