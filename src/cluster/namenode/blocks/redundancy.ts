import { type Block, isBeingWritten } from "../tree/inodes.ts";
import type { Namespace } from "../tree/namespace.ts";
import type { DatanodeRegistry, KnownDatanode } from "./datanodes.ts";
import type { ReplicaMap } from "./replicas.ts";

const MAX_BLOCKS_PER_REVIEW = 20_000;
const MAX_COPIES = 64;
const COPY_TIMEOUT_MS = 60_000;

interface Copy {
  readonly target: KnownDatanode;
  readonly stamp: number;
  readonly deadline: number;
}

/** Has blocks copied and deleted until each has as many replicas as its file asks for, or one on each DataNode. */
export class Redundancy {
  readonly #namespace: Namespace;
  readonly #datanodes: DatanodeRegistry;
  readonly #replicas: ReplicaMap;
  readonly #copies = new Map<Block, Copy>();
  #roster = "";
  /** The blocks not yet looked at since a DataNode came or went. */
  #rest: Iterator<Block> | undefined;

  constructor(namespace: Namespace, datanodes: DatanodeRegistry, replicas: ReplicaMap) {
    this.#namespace = namespace;
    this.#datanodes = datanodes;
    this.#replicas = replicas;
  }

  /** Does a bounded share of the work. */
  review(): void {
    const { all } = this.#datanodes;
    const roster = all.map((node) => [node.isLive, node.isPresent, node.reportedAt]).join();
    if (roster !== this.#roster) this.#rest = this.#namespace.blocks.values();
    this.#roster = roster;
    this.#endCopies();
    // What a node that has not reported holds is not known yet.
    const unheard = all.filter((node) => node.reportedAt === undefined);
    const { unsettled } = this.#replicas;
    const urgent = unsettled.values();
    for (let count = 0; count < MAX_BLOCKS_PER_REVIEW && this.#copies.size < MAX_COPIES; count++) {
      const block: Block | undefined = urgent.next().value ?? this.#rest?.next().value;
      if (!block) return;
      unsettled.delete(block);
      if (!isBeingWritten(block) && !this.#copies.has(block)) this.#settle(block, unheard);
    }
  }

  #endCopies(): void {
    for (const [block, { target, stamp, deadline }] of this.#copies) {
      const exists = this.#namespace.blocks.get(block.id) !== undefined;
      const isUnderWay = exists && block.stamp === stamp && target.isPresent && performance.now() < deadline;
      if (isUnderWay && !block.holders.includes(target)) continue;
      this.#copies.delete(block);
      if (exists) this.#replicas.unsettled.add(block);
    }
  }

  #settle(block: Block, unheard: KnownDatanode[]): void {
    const wanted = block.file.replication;
    const present = block.holders.filter((node) => node.isPresent);
    if (present.length === 0) return;
    const isShort = block.holders.filter((node) => node.isLive).length < wanted;
    // A bad replica goes last, unless its node is the only place for a good one.
    if (isShort && this.#copy(block, present, unheard)) return;
    if (this.#replicas.isInDoubt(block)) {
      for (const node of present) if (node.checksReplicas) node.check(block);
    } else if (present.length > wanted) {
      // The choice is the same on each NameNode, so that a failover cannot have both replicas of two deleted.
      present.sort((a, b) => (a.id.datanodeUuid < b.id.datanodeUuid ? -1 : 1));
      this.#replicas.deleteSurplus(block, present[block.id % present.length] as KnownDatanode);
    } else {
      this.#replicas.deleteUnwanted(block);
    }
  }

  #copy(block: Block, sources: KnownDatanode[], unheard: KnownDatanode[]): boolean {
    const { id, stamp, length } = block;
    const taken = [...block.holders, ...this.#replicas.unwantedHolders(block), ...unheard];
    const [target] = this.#datanodes.choose(1, length, taken);
    if (!target) return false;
    const source = sources[Math.floor(Math.random() * sources.length)] as KnownDatanode;
    source.toCopy.push({ block: { blockId: BigInt(id), genStamp: stamp, numBytes: length }, target });
    this.#copies.set(block, { target, stamp, deadline: performance.now() + COPY_TIMEOUT_MS });
    return true;
  }
}
