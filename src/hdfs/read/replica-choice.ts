import { type Abortable, sleep } from "../../base/deadline.ts";
import { codeOf, messageOf } from "../../base/errors.ts";
import type { DfsClient } from "../client.ts";
import { HdfsError, type Operation } from "../errors.ts";
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import { nameOf } from "../transfer/watch.ts";
import type { BlockMap } from "./block-map.ts";

const REPORT_TIMEOUT_MS = 5000;

/** Decides which nodes of one block, or block group, to try next, and when to give up. */
export class ReplicaChoice {
  /** With the nodes and the token that the NameNode gave last. */
  block: LocatedBlock;
  readonly #client: DfsClient;
  readonly #blocks: BlockMap;
  readonly #operation: Operation;
  readonly #shortage: string | undefined;
  /** By node, since the locations were last fetched. A damaged replica stays here. */
  readonly #failures = new Map<string, unknown>();
  #refetches = 0;
  /** `renewed` lasts until the new token has given some bytes. */
  #token: "trusted" | "refused" | "renewed" = "trusted";

  /** `shortage` explains, in an error, why the nodes that are left will not do. */
  constructor(
    client: DfsClient,
    blocks: BlockMap,
    block: LocatedBlock,
    operation: Operation,
    shortage?: string,
  ) {
    this.#shortage = shortage;
    this.block = block;
    this.#client = client;
    this.#blocks = blocks;
    this.#operation = operation;
  }

  next(options: Abortable): Promise<DatanodeInfo> {
    return this.choose(([best]) => best, options);
  }

  /** `pick` is given the nodes that have not failed, best first, and gives undefined if they are not enough. */
  async choose<T>(
    pick: (nodes: readonly DatanodeInfo[]) => T | undefined,
    { signal }: Abortable,
  ): Promise<T> {
    const { datanodes, settings } = this.#client;
    await datanodes.checkProtection(this.#operation, signal);
    if (this.#token === "refused") {
      this.block = await this.#blocks.refetch(this.block.offset, { signal });
      this.#token = "renewed";
    }
    for (; ; this.#refetches++) {
      const { locs } = this.block;
      const picked = pick(datanodes.soundFirst(locs).filter((node) => !this.#failures.has(nameOf(node))));
      if (picked) return picked;
      const isHopeless =
        this.#refetches > 0 &&
        pick(locs) !== undefined &&
        pick(locs.filter((node) => !isLasting(this.#failures.get(nameOf(node))))) === undefined;
      if (isHopeless || this.#refetches >= settings.reads.retries) throw this.#unreadable();
      // The first refetch is at once: a block that has moved needs no more than that.
      await sleep(settings.reads.waitMs * this.#refetches * (1 + Math.random()), { signal });
      this.block = await this.#blocks.refetch(this.block.offset, { signal });
      for (const [name, error] of this.#failures) if (!isDamage(error)) this.#failures.delete(name);
    }
  }

  /** A node that gave some bytes is tried again, as it hangs up on a reader that pauses for long. */
  failed(node: DatanodeInfo, error: unknown, gaveBytes = false): void {
    if (gaveBytes) this.#token = "trusted";
    // A block token lasts for hours, and a reader may outlive it. That is no fault of the node's.
    if (this.#token === "trusted" && codeOf(error) === "ERR_INVALID_TOKEN") {
      this.#token = "refused";
      return;
    }
    if (gaveBytes && codeOf(error) === "ERR_CONNECTION_LOST") return;
    this.#failures.set(nameOf(node), error);
    if (!isDamage(error)) this.#client.datanodes.suspect(node);
  }

  /** Tells the NameNode of damaged replicas, so that it replaces them. The read does not depend on that. */
  async reportDamage(blockOn: (node: DatanodeInfo) => LocatedBlock = () => this.block): Promise<void> {
    const damaged = this.#damaged();
    // When several replicas all seem damaged, the fault may well be on this side.
    if (damaged.length === 0 || (damaged.length > 1 && damaged.length === this.block.locs.length)) return;
    const blocks = damaged.map((node) => ({
      ...blockOn(node),
      locs: [node],
      isCached: [false],
      storageIDs: [],
      storageTypes: [],
    }));
    await this.#client.namenode
      .reportBadBlocks({ blocks }, { signal: AbortSignal.timeout(REPORT_TIMEOUT_MS) })
      .catch(() => {});
  }

  #damaged(): DatanodeInfo[] {
    return this.block.locs.filter((node) => isDamage(this.#failures.get(nameOf(node))));
  }

  #unreadable(): HdfsError {
    const failures = [...this.#failures.values()];
    const why =
      [this.#shortage ?? [], ...failures.map(messageOf)].flat().join(" ") || "No live DataNode has it.";
    const reason = `Cannot read block blk_${BigInt.asIntN(64, this.block.b.blockId)}. ${why}`;
    return new HdfsError("EIO", this.#operation, reason, failures.at(-1));
  }
}

/** No wait will cure these. */
function isLasting(error: unknown): boolean {
  return isDamage(error) || ["ERR_PROTECTION_MISMATCH", "ERR_DOWNGRADE"].includes(codeOf(error) ?? "");
}

function isDamage(error: unknown): boolean {
  return codeOf(error) === "ERR_CHECKSUM";
}
