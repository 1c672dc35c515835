import { Condition } from "../../../base/condition.ts";
import { Fifo } from "../../../base/fifo.ts";
import type {
  DatanodeID,
  DatanodeInfo,
  StorageReport,
  Block as WireBlock,
} from "../../../hdfs/proto/hdfs.gen.ts";
import type { ReportedReplica } from "../../block-report.ts";
import type { DatanodeCommand } from "../../proto/datanode.gen.ts";
import type { RecoveringBlock } from "../../proto/server.gen.ts";

/** Hadoop's interval for a stale node. */
const QUIET_AFTER_MS = 30_000;

/** What a NameNode knows of one DataNode. None of it is stored: the node tells it again after a restart. */
export class KnownDatanode {
  id: DatanodeID;
  softwareVersion = "";
  storages: StorageReport[] = [];
  /** When its last full block report came, in epoch milliseconds. */
  reportedAt: number | undefined;
  readonly toDelete = new Fifo<WireBlock>();
  readonly toCopy: { block: WireBlock; target: KnownDatanode }[] = [];
  /** By block id, so that many reports cost one reading. */
  readonly toCheck = new Map<number, WireBlock>();
  /** By block id, so that a new attempt replaces one that was never fetched. */
  readonly toRecover = new Map<number, RecoveringBlock>();
  /** Commands that wait for the edits behind them to be stored. */
  readonly heldBack: DatanodeCommand[] = [];
  /** The holders of every block that only this node has, which spares each an array. */
  readonly alone: readonly KnownDatanode[] = [this];
  readonly #deadAfterMs: number;
  #lastHeard = performance.now();
  #connection: AbortSignal | undefined;

  constructor(id: DatanodeID, deadAfterMs: number) {
    this.id = id;
    this.#deadAfterMs = deadAfterMs;
  }

  get silentMs(): number {
    return performance.now() - this.#lastHeard;
  }

  /** Its replicas count, although it may be stopped for now. */
  get isLive(): boolean {
    return this.silentMs < this.#deadAfterMs;
  }

  /** It can be given work. A node that stops is missed at once, since its connection closes. */
  get isPresent(): boolean {
    return !this.#connection?.aborted && this.silentMs < Math.min(QUIET_AFTER_MS, this.#deadAfterMs);
  }

  /** It has told of its blocks and its free space. */
  get isKnown(): boolean {
    return this.reportedAt !== undefined && this.storages.length > 0;
  }

  /** Hadoop's protocol has no order to check a replica, so only our DataNodes do. They alone have no web port. */
  get checksReplicas(): boolean {
    return this.id.infoPort === 0 && !this.id.infoSecurePort;
  }

  get info(): DatanodeInfo {
    return { id: this.id, location: "/default-rack" };
  }

  get storageId(): string {
    return this.storages[0]?.storageUuid ?? "";
  }

  bytes(kind: "capacity" | "dfsUsed" | "nonDfsUsed" | "blockPoolUsed" | "remaining"): number {
    return this.storages.reduce((sum, storage) => sum + (storage[kind] ?? 0), 0);
  }

  heard(storages: StorageReport[], connection: AbortSignal): void {
    this.storages = storages;
    this.#connection = connection;
    this.#lastHeard = performance.now();
  }

  /** Has the node read its replica, and report it as received or as damaged. */
  check({ id, stamp }: Omit<ReportedReplica, "length">): void {
    this.toCheck.set(id, { blockId: BigInt(id), genStamp: stamp });
  }

  delete({ id, stamp }: Omit<ReportedReplica, "length">): void {
    this.toDelete.push({ blockId: BigInt(id), genStamp: stamp });
  }
}

/** The DataNodes that have registered. */
export class DatanodeRegistry {
  /** Notified at each heartbeat and full block report. */
  readonly news = new Condition();
  readonly #deadAfterMs: number;
  readonly #byUuid = new Map<string, KnownDatanode>();
  #turn = 0;

  constructor(deadAfterMs: number) {
    this.#deadAfterMs = deadAfterMs;
  }

  get all(): KnownDatanode[] {
    return [...this.#byUuid.values()];
  }

  get live(): KnownDatanode[] {
    return this.all.filter((node) => node.isLive);
  }

  get(uuid: string): KnownDatanode | undefined {
    return this.#byUuid.get(uuid);
  }

  /** Those of these nodes that have registered. */
  among(ids: readonly Pick<DatanodeID, "datanodeUuid">[]): KnownDatanode[] {
    return ids.flatMap(({ datanodeUuid }) => this.get(datanodeUuid) ?? []);
  }

  register(id: DatanodeID, softwareVersion: string, connection: AbortSignal): void {
    const node = this.#byUuid.get(id.datanodeUuid) ?? new KnownDatanode(id, this.#deadAfterMs);
    node.id = id;
    node.softwareVersion = softwareVersion;
    node.heard(node.storages, connection);
    this.#byUuid.set(id.datanodeUuid, node);
  }

  reported(node: KnownDatanode): void {
    node.reportedAt = Date.now();
    this.news.notify();
  }

  /** Up to `count` nodes with room for `bytes`, taking turns to come first. */
  choose(count: number, bytes: number, excluded: readonly { id: DatanodeID }[]): readonly KnownDatanode[] {
    const uuids = new Set(excluded.map(({ id }) => id.datanodeUuid));
    const fit = this.all.filter(
      (node) => node.isPresent && !uuids.has(node.id.datanodeUuid) && node.bytes("remaining") >= bytes,
    );
    const first = this.#turn++ % fit.length;
    return shared([...fit.slice(first), ...fit.slice(0, first)].slice(0, count));
  }
}

/** The same nodes, in an array that is shared if it can be. */
export function shared(nodes: readonly KnownDatanode[]): readonly KnownDatanode[] {
  return nodes.length === 1 ? (nodes[0] as KnownDatanode).alone : nodes;
}

/** Leaves out the dead. */
export function presentFirst(nodes: readonly KnownDatanode[]): KnownDatanode[] {
  return nodes.filter((node) => node.isLive).sort((a, b) => Number(b.isPresent) - Number(a.isPresent));
}

export function uuidsOf(nodes: readonly KnownDatanode[]): string[] {
  return nodes.map(({ id }) => id.datanodeUuid);
}
