import { type BlockReport, type ReportedReplica, readBlockReport } from "../../block-report.ts";
import { type Block, type File, isBeingWritten } from "../tree/inodes.ts";
import type { Namespace } from "../tree/namespace.ts";
import { type KnownDatanode, shared } from "./datanodes.ts";

/** A replica that is stale, damaged or one too many. */
interface Unwanted {
  readonly stamp: number;
  /** A reader found bad bytes in it, which no block report shows. */
  readonly isDamaged: boolean;
  isBeingDeleted: boolean;
}

/** Which DataNodes have which blocks. The sound replicas of a block are its `holders`, and the rest are kept here. */
export class ReplicaMap {
  /** Blocks that may have too few or too many replicas. */
  readonly unsettled = new Set<Block>();
  readonly #namespace: Namespace;
  readonly #unwanted = new Map<Block, Map<KnownDatanode, Unwanted>>();
  /** Blocks of which a node has checked or received a whole replica since the latest damage was found. */
  readonly #vouchedFor = new WeakSet<Block>();

  constructor(namespace: Namespace) {
    this.#namespace = namespace;
    namespace.onBlockRemoved = (block) => {
      for (const node of block.holders) node.delete(block);
      this.deleteUnwanted(block);
      this.#unwanted.delete(block);
      this.unsettled.delete(block);
    };
  }

  unsettle(file: File): void {
    for (const block of file.blocks) this.unsettled.add(block);
  }

  /** The nodes whose replica of a block does not count. */
  unwantedHolders(block: Block): KnownDatanode[] {
    return [...(this.#unwanted.get(block)?.keys() ?? [])];
  }

  /** Those of them that a reader can turn to when there is no other. */
  damagedHolders(block: Block): KnownDatanode[] {
    return [...(this.#unwanted.get(block) ?? [])]
      .filter(([node, { stamp, isBeingDeleted }]) => node.isLive && !isBeingDeleted && stamp >= block.stamp)
      .map(([node]) => node);
  }

  countDamaged(): number {
    return [...this.#unwanted.values()].filter((nodes) =>
      [...nodes.values()].some(({ isDamaged }) => isDamaged),
    ).length;
  }

  /** Takes in a full report. If it `isWhole`, the node has nothing else. */
  reported(node: KnownDatanode, disks: BlockReport[], isWhole: boolean): void {
    const seen = isWhole && node.reportedAt !== undefined ? new Set<number>() : undefined;
    for (const disk of disks) {
      readBlockReport(disk, (replica) => {
        seen?.add(replica.id);
        this.#judge(node, replica);
      });
    }
    if (!seen) return;
    for (const block of this.#namespace.blocks.values()) {
      // A block that was just added may not have reached the node yet.
      if (!seen.has(block.id) && !isBeingWritten(block)) this.lost(node, block.id);
    }
  }

  /** Takes in news of one replica. What a writer has said of the block since is newer, and stands. */
  changed(node: KnownDatanode, replica: ReportedReplica, isFinished: boolean): void {
    const block = this.#namespace.blocks.get(replica.id);
    const isOldNews = block?.holders.includes(node) && (replica.stamp < block.stamp || !isFinished);
    // Java's DataNodes announce a copy as it begins.
    const isCopyUnderWay = block && !isFinished && !isBeingWritten(block) && replica.stamp === block.stamp;
    if (!isOldNews && !isCopyUnderWay) this.#judge(node, replica);
    if (block && isFinished && block.holders.includes(node) && this.isInDoubt(block)) {
      this.#vouchedFor.add(block);
      this.unsettled.add(block);
    }
  }

  lost(node: KnownDatanode, blockId: number): void {
    const block = this.#namespace.blocks.get(blockId);
    if (!block) return;
    if (this.#forgive(block, node) || block.holders.includes(node)) this.#release(block, node);
  }

  damaged(node: KnownDatanode, block: Block): void {
    this.#vouchedFor.delete(block);
    this.#reject(block, node, block.stamp, true);
  }

  /** Whether a damaged replica may still be the best that there is: nothing shows that another is sound. */
  isInDoubt(block: Block): boolean {
    const unwanted = [...(this.#unwanted.get(block)?.values() ?? [])];
    return (
      !this.#vouchedFor.has(block) &&
      unwanted.some(({ isDamaged, stamp }) => isDamaged && stamp === block.stamp)
    );
  }

  /** After a new pipeline or a recovery, only these nodes have the block. Call it before the block's stamp changes. */
  replaceHolders(block: Block, nodes: readonly KnownDatanode[]): void {
    for (const node of block.holders)
      if (!nodes.includes(node)) this.#reject(block, node, block.stamp, false);
    for (const node of nodes) this.#forgive(block, node);
    block.holders = shared(nodes);
  }

  deleteSurplus(block: Block, node: KnownDatanode): void {
    this.#reject(block, node, block.stamp, false);
    this.deleteUnwanted(block);
  }

  deleteUnwanted(block: Block): void {
    for (const [node, unwanted] of this.#unwanted.get(block) ?? []) {
      if (!unwanted.isBeingDeleted) node.delete({ id: block.id, stamp: unwanted.stamp });
      unwanted.isBeingDeleted = true;
    }
  }

  #judge(node: KnownDatanode, replica: ReportedReplica): void {
    const block = this.#namespace.blocks.get(replica.id);
    if (!block) {
      // An id not given out yet means that the NameNode's folder is an old copy. Its owner may want the data.
      if (replica.id <= this.#namespace.counters.blockId) node.delete(replica);
      return;
    }
    const known = this.#unwanted.get(block)?.get(node);
    if (known?.stamp === replica.stamp && (known.isDamaged || known.isBeingDeleted)) {
      // The order may have been lost in a restart.
      if (known.isBeingDeleted) node.delete(replica);
      return;
    }
    // A writer's DataNodes get a new stamp before the NameNode does.
    const isSound = isBeingWritten(block)
      ? replica.stamp >= block.stamp
      : replica.stamp === block.stamp && replica.length === block.length;
    if (!isSound) {
      this.#reject(block, node, replica.stamp, false);
    } else if (!block.holders.includes(node)) {
      this.#forgive(block, node);
      block.holders = block.holders.length === 0 ? node.alone : block.holders.concat(node);
      if (block.holders.length > block.file.replication || this.#unwanted.has(block))
        this.unsettled.add(block);
    }
  }

  #reject(block: Block, node: KnownDatanode, stamp: number, isDamaged: boolean): void {
    const unwanted = this.#unwanted.get(block) ?? new Map<KnownDatanode, Unwanted>();
    this.#unwanted.set(block, unwanted.set(node, { stamp, isDamaged, isBeingDeleted: false }));
    this.#release(block, node);
  }

  #release(block: Block, node: KnownDatanode): void {
    block.holders = shared(block.holders.filter((holder) => holder !== node));
    this.unsettled.add(block);
  }

  #forgive(block: Block, node: KnownDatanode): boolean {
    const unwanted = this.#unwanted.get(block);
    if (!unwanted?.delete(node)) return false;
    if (unwanted.size === 0) this.#unwanted.delete(block);
    return true;
  }
}
