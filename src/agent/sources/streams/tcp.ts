import { createServer, type Server, type Socket } from "node:net";
import { Condition } from "../../../base/condition.ts";
import { FrameBudget } from "../../../base/frame-budget.ts";
import { type Address, formatAddress } from "../../../net/address.ts";
import { listen } from "../../../net/listen.ts";
import type { Source, SourceContext } from "../../contracts/source.ts";
import type { ServerTls } from "../../keys/tls-keys.ts";
import { limitConnections } from "./connections.ts";
import type { StreamIntake } from "./intake.ts";

/** How long a sender has to read the last answers. Closing at once could make its system discard them. */
const LINGER_MS = 5000;
const MAX_UNREAD_BYTES = 1024 * 1024;
/** For the unfinished lines of all connections together. */
const MAX_UNFINISHED_BYTES = 64 * 1024 * 1024;
const NO_BYTES = Buffer.alloc(0);
const SOCKET_OPTIONS = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };

/** One connection's protocol. */
export interface Conversation {
  /** The size of the line whose end has not come. */
  readonly heldBytes: number;
  /** Nothing more is read until this resolves. False ends the connection. */
  receive(bytes: Buffer, isLast: boolean): Promise<boolean>;
  /** Gives up that line, whose memory the other connections need. False ends the connection. */
  release(): Promise<boolean>;
  /** Called last, however the connection ends. */
  end?(): Promise<void>;
}

export interface TcpOptions {
  readonly host: string;
  readonly ports: readonly number[];
  readonly tls?: ServerTls | undefined;
  readonly intake: StreamIntake;
  converse(socket: Socket): Conversation | Promise<Conversation>;
}

/** Listens on all the ports, or on none. */
export async function listenOnTcp(options: TcpOptions, context: SourceContext): Promise<Source> {
  const source = new TcpSource(options, context);
  try {
    for (const port of options.ports) await source.listen(port);
  } catch (error) {
    await source.stop();
    throw error;
  }
  return source;
}

class TcpSource implements Source {
  address!: Address;
  readonly #options: TcpOptions;
  readonly #context: SourceContext;
  readonly #servers: Server[] = [];
  /** With those that are in a TLS handshake, or lingering. */
  readonly #sockets = new Set<Socket>();
  readonly #conversations = new Map<Condition, Promise<void>>();
  readonly #budget = new FrameBudget(MAX_UNFINISHED_BYTES);
  #isStopping = false;

  constructor(options: TcpOptions, context: SourceContext) {
    this.#options = options;
    this.#context = context;
    context.report.gauge("OpenConnectionCount", () => this.#conversations.size);
  }

  async listen(port: number): Promise<void> {
    const { host, tls } = this.#options;
    const { report } = this.#context;
    const accept = (socket: Socket): void => this.#accept(socket);
    const server: Server = tls
      ? tls.keepRenewed(
          (await import("node:tls")).createServer({ ...tls.options, ...SOCKET_OPTIONS }, accept),
        )
      : createServer(SOCKET_OPTIONS, accept);
    limitConnections(server, report);
    server.on("connection", (socket) => {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    });
    server.on("tlsClientError", (error, socket: Socket) => {
      socket.destroy();
      if (!this.#isStopping) report.refused(error, "A sender's TLS handshake failed.");
    });
    const address = await listen(server, { host, port });
    this.#servers.push(server);
    this.address ??= address;
    report.info(`Listening on ${formatAddress(address)}.`);
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    for (const server of this.#servers) server.close();
    for (const changed of this.#conversations.keys()) changed.notify();
    await Promise.all(this.#conversations.values());
    for (const socket of this.#sockets) socket.destroy();
  }

  async close(): Promise<void> {
    for (const socket of this.#sockets) socket.destroy();
    await this.#options.intake.close(Promise.all(this.#conversations.values()));
  }

  #accept(socket: Socket): void {
    const changed = new Condition();
    for (const event of ["readable", "end", "error", "close", "drain"])
      socket.on(event, () => changed.notify());
    // At the end of the input, only a read makes the stream say so.
    socket.on("readable", () => socket.read(0));
    const conversation = this.#converse(socket, changed)
      .catch((error: unknown) => {
        this.#context.report.count("GenericProcessingFail");
        this.#context.report.refused(error, "That sender's connection is closed.");
      })
      .finally(() => {
        this.#conversations.delete(changed);
        const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
        socket.once("close", () => clearTimeout(timer));
        socket.removeAllListeners("readable").end().resume();
      });
    this.#conversations.set(changed, conversation);
  }

  async #converse(socket: Socket, changed: Condition): Promise<void> {
    const conversation = await this.#options.converse(socket);
    const isOver = (): boolean => this.#isStopping || socket.destroyed;
    let isEvicted = false;
    const holder = {
      evict(): void {
        isEvicted = true;
        changed.notify();
      },
    };
    try {
      for (;;) {
        const wasOver = isOver();
        const bytes: Buffer | null = socket.read();
        this.#budget.set(holder, 0);
        if (bytes && !(await conversation.receive(bytes, false))) return;
        // Only a sender that closed in order has finished its last line.
        if (socket.readableEnded) return void (await conversation.receive(NO_BYTES, true));
        if (wasOver) return;
        this.#budget.set(holder, conversation.heldBytes);
        const hasInput = (): boolean => bytes !== null || socket.readableLength > 0 || socket.readableEnded;
        const canGoOn = (): boolean => hasInput() && socket.writableLength < MAX_UNREAD_BYTES;
        // A sender may stay silent for as long as it likes. A stop or an eviction ends the wait.
        await changed.until(() => isOver() || isEvicted || canGoOn(), { timeoutMs: Infinity });
        if (isEvicted && !(await conversation.release())) return;
        isEvicted = false;
      }
    } finally {
      this.#budget.set(holder, 0);
      await conversation.end?.();
    }
  }
}
