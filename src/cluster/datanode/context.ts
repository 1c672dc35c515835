import type { Socket } from "node:net";
import { codeOf, messageOf } from "../../base/errors.ts";
import type { BlockOpResponse } from "../../hdfs/proto/data-transfer.gen.ts";
import type { DatanodeInfo, ExtendedBlock } from "../../hdfs/proto/hdfs.gen.ts";
import { ackTimeoutMs, TransferConnection } from "../../hdfs/transfer/connection.ts";
import { RemoteError } from "../../ipc/errors.ts";
import { formatAddress } from "../../net/address.ts";
import { dial } from "../../net/dial.ts";
import type { DataNodeGuard } from "../security/datanode-guard.ts";
import type { BlockStore } from "./block-store.ts";
import type { Replica } from "./replica.ts";
import type { ReplicaReader } from "./replica-reader.ts";

const CONNECT_TIMEOUT_MS = 20_000;
/** Hadoop's `dfs.client.socket-timeout`. */
const PEER_TIMEOUT_MS = 60_000;

export const NO_TOKEN = { identifier: Buffer.alloc(0), password: Buffer.alloc(0), kind: "", service: "" };

export function transferAddressOf({ id }: DatanodeInfo): string {
  return formatAddress({ host: id.ipAddr, port: id.xferPort });
}

/** Sends the one answer that a request gets. Packets may follow it. */
export type Respond = (response?: Omit<BlockOpResponse, "status">) => void;

/** What the operations of one running DataNode share. */
export class DataNodeContext {
  readonly store: BlockStore;
  readonly poolId: string;
  /** Absent in a cluster without security. */
  readonly guard: DataNodeGuard | undefined;
  /** For each block under recovery, the stamp that it is to get. No writer with an older one may open it. */
  readonly recoveries = new Map<number, number>();
  /** The connections on which clients' packets are coming in. */
  readonly writers = new Set<TransferConnection>();
  /** Set once it has told them that it is restarting. */
  isRestarting = false;
  /** Called for a replica whose files are damaged. */
  onDamage: (block: ExtendedBlock) => void = () => {};
  readonly #warn: (message: string) => void;
  readonly #stopping = new AbortController();
  readonly #sockets = new Set<Socket>();
  readonly #tasks = new Set<Promise<void>>();

  constructor(store: BlockStore, poolId: string, warn: (message: string) => void, guard?: DataNodeGuard) {
    this.guard = guard;
    this.store = store;
    this.poolId = poolId;
    this.#warn = warn;
  }

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Says why something failed, unless that is because the node is stopping. */
  warn(what: string, error: unknown): void {
    if (!this.signal.aborted) this.#warn(`${what} ${messageOf(error)}`);
  }

  /** Lets `task` run on until the node stops. */
  background(task: Promise<unknown>, failure: string): void {
    const tracked: Promise<void> = task
      .catch((error: unknown) => this.warn(failure, error))
      .then(() => void this.#tasks.delete(tracked));
    this.#tasks.add(tracked);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    for (const socket of this.#sockets) socket.destroy();
    while (this.#tasks.size > 0) await Promise.all(this.#tasks);
  }

  /** The replica of a block, at its stamp or a later one, or a refusal. */
  find(block: ExtendedBlock): Replica {
    const replica = block.poolId === this.poolId ? this.store.replicas.get(Number(block.blockId)) : undefined;
    const kind = replica?.open?.kind;
    if (replica && replica.stamp >= block.generationStamp && kind !== "copy") {
      if (kind !== "unreadable") return replica;
      throw new RemoteError(
        "java.io.IOException",
        `Block ${replica.id} could not be checked at the last start.`,
      );
    }
    throw new RemoteError(
      "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException",
      `Replica not found for ${block.poolId}:blk_${block.blockId}_${block.generationStamp}`,
    );
  }

  blockOf({ id, stamp, length }: Replica): ExtendedBlock {
    return { poolId: this.poolId, blockId: BigInt(id), generationStamp: stamp, numBytes: length };
  }

  /** Lends a reader to `use`. If the replica turns out to be damaged, the NameNode hears of it. */
  async read<T>(block: ExtendedBlock, use: (reader: ReplicaReader, seen: Replica) => Promise<T>): Promise<T> {
    let seen: Replica | undefined;
    try {
      const reader = await this.store.withBlock(Number(block.blockId), () => {
        const replica = this.find(block);
        seen = { ...replica, open: replica.open && { ...replica.open } };
        return this.store.read(replica);
      });
      return await use(reader, seen as Replica).finally(() => reader.close());
    } catch (error) {
      // A replica that was cut or deleted under its reader only looks damaged.
      const isSame = seen && this.store.replicas.get(seen.id)?.stamp === seen.stamp;
      if (seen && isSame && ["ERR_DAMAGED", "ENOENT"].includes(codeOf(error) ?? ""))
        this.onDamage(this.blockOf(seen));
      throw error;
    }
  }

  /** Ties a socket's life to the node's. */
  adopt(socket: Socket, options: { peer: string; address: string; timeoutMs: number }): TransferConnection {
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket));
    if (this.signal.aborted) socket.destroy();
    return new TransferConnection(socket, options);
  }

  /** Connects to the first of a chain of DataNodes. */
  async connect(chain: DatanodeInfo[], block: ExtendedBlock): Promise<TransferConnection> {
    const first = chain[0] as DatanodeInfo;
    const peer = "the next DataNode";
    const to = { host: first.id.ipAddr, port: first.id.xferPort };
    const socket = await dial(to, { peer, timeoutMs: CONNECT_TIMEOUT_MS, signal: this.signal });
    const timeoutMs = ackTimeoutMs(PEER_TIMEOUT_MS, chain.length);
    const connection = this.adopt(socket, { peer, address: transferAddressOf(first), timeoutMs });
    await this.guard?.connect(connection, block).catch((error: unknown) => {
      connection.destroy();
      throw error;
    });
    return connection;
  }
}
