import type { Socket } from "node:net";
import type { Abortable } from "../base/deadline.ts";
import { HowdahError } from "../base/errors.ts";
import type { IpcClient } from "../ipc/client/client.ts";
import type { Stub } from "../ipc/service.ts";
import { formatAddress } from "../net/address.ts";
import { dial } from "../net/dial.ts";
import { AuthenticationError } from "../net/sasl/errors.ts";
import { DatanodeHealth, type HealthOptions } from "./datanode-health.ts";
import { during, type Operation } from "./errors.ts";
import { BlockOpResponse } from "./proto/data-transfer.gen.ts";
import type { DatanodeInfo, LocatedBlock } from "./proto/hdfs.gen.ts";
import type { Token } from "./proto/token.gen.ts";
import { ClientDatanodeProtocol } from "./protocols.ts";
import { IdleConnections } from "./read/idle-connections.ts";
import type { TransferSecurity } from "./security/transfer.ts";
import { TransferConnection } from "./transfer/connection.ts";
import { encodeOp } from "./transfer/ops.ts";
import { intoSlabs } from "./transfer/slabs.ts";
import { nameOf } from "./transfer/watch.ts";

/** For how long a node that failed a read is tried last. */
const SUSPICION_MS = 60_000;

export interface DatanodesOptions extends Omit<HealthOptions, "probe"> {
  clientName: string;
  ipc: IpcClient;
  useHostname: boolean;
  security: TransferSecurity;
}

interface DatanodeConnectOptions extends Abortable {
  timeoutMs: number;
  /** That of the block which the connection is first used for. */
  token: Token;
  /** Block data will come this way, and not just replies. */
  isForReading?: boolean;
}

/** How a client reaches DataNodes. Every connection to a data port is made here. */
export class Datanodes {
  readonly idle: IdleConnections = new IdleConnections();
  readonly health: DatanodeHealth;
  readonly #suspectedUntil = new Map<string, number>();
  readonly #options: DatanodesOptions;
  readonly #sockets = new Set<Socket>();
  #isClosed = false;

  constructor(options: DatanodesOptions) {
    this.#options = options;
    this.health = new DatanodeHealth({ ...options, probe: (...what) => this.#probe(...what) });
  }

  /** Comes before `connect`: learns from the NameNode how data must be protected. */
  checkProtection(operation: Operation, signal: AbortSignal | undefined): Promise<void> {
    return during(operation, this.#options.security.prepare(signal));
  }

  connect(node: DatanodeInfo, options: DatanodeConnectOptions): Promise<TransferConnection> {
    const { timeoutMs, token, signal } = options;
    const peer = "the DataNode";
    const to = { host: this.#hostOf(node), port: node.id.xferPort };
    const address = formatAddress(to);
    const open = async (advice?: string): Promise<TransferConnection> => {
      const onread = options.isForReading
        ? intoSlabs(
            (bytes) => socket.emit("data", bytes),
            () => connection.keepsChunks,
          )
        : undefined;
      const socket = await dial(to, { timeoutMs, signal, peer, onread });
      this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket)));
      if (this.#isClosed) this.close();
      const connection: TransferConnection = new TransferConnection(socket, {
        peer,
        address,
        timeoutMs,
        advice,
      });
      return connection;
    };
    return this.#options.security.open({ address, port: to.port, token, signal, dial: open });
  }

  stub(node: DatanodeInfo, token: Token): Stub<typeof ClientDatanodeProtocol> {
    return this.#options.ipc.stub(
      ClientDatanodeProtocol,
      {
        host: this.#hostOf(node),
        port: node.id.ipcPort,
      },
      { security: this.#options.security.forIpc(token) },
    );
  }

  suspect(node: DatanodeInfo): void {
    this.#suspectedUntil.set(nameOf(node), Date.now() + SUSPICION_MS);
  }

  isSuspect(node: DatanodeInfo): boolean {
    return this.health.isAvoided(node) || Date.now() < (this.#suspectedUntil.get(nameOf(node)) ?? 0);
  }

  /** The NameNode lists a dead node for ten minutes, and each read that tried it first would wait for it. */
  soundFirst(nodes: readonly DatanodeInfo[]): DatanodeInfo[] {
    const now = Date.now();
    const rank = (node: DatanodeInfo): number =>
      this.health.isAvoided(node)
        ? now + SUSPICION_MS
        : Math.max(now, this.#suspectedUntil.get(nameOf(node)) ?? 0);
    return nodes.toSorted((one, other) => rank(one) - rank(other));
  }

  close(): void {
    this.#isClosed = true;
    this.health.close();
    for (const socket of this.#sockets)
      socket.destroy(new HowdahError("ERR_CLOSED", "this client was closed"));
  }

  /** Asks for a replica that cannot exist. The refusal comes by way of the node's block store, and touches no file. */
  async #probe(
    node: DatanodeInfo,
    { b, blockToken: token }: LocatedBlock,
    closed: AbortSignal,
  ): Promise<boolean> {
    if (closed.aborted) return false;
    const { probeMs: timeoutMs, clientName } = this.#options;
    const block = { ...b, generationStamp: Number.MAX_SAFE_INTEGER, numBytes: 0 };
    let connection: TransferConnection | undefined;
    try {
      connection = await this.connect(node, { timeoutMs, token, signal: closed });
      connection.unref();
      connection.send(
        encodeOp("readBlock", { header: { clientName, baseHeader: { block, token } }, offset: 0, len: 0 }),
      );
      await connection.receiveMessage(BlockOpResponse);
      return true;
    } catch (error) {
      // To refuse a token that has expired is to answer.
      return error instanceof AuthenticationError;
    } finally {
      connection?.destroy();
    }
  }

  #hostOf({ id }: DatanodeInfo): string {
    return this.#options.useHostname ? id.hostName : id.ipAddr;
  }
}

export function describeRefusal(node: DatanodeInfo, { status, message }: BlockOpResponse): string {
  const detail = message ? ` (${message.split("\n", 1)[0]})` : "";
  return `The DataNode at ${nameOf(node)} answered ${status}${detail}.`;
}

/** For a refused read. `ERR_INVALID_TOKEN` means that a new block token may help. */
export function refusalOf(node: DatanodeInfo, response: BlockOpResponse): HowdahError {
  const message = describeRefusal(node, response);
  return response.status === "ERROR_ACCESS_TOKEN"
    ? new AuthenticationError("ERR_INVALID_TOKEN", message)
    : new HowdahError("EIO", message);
}
