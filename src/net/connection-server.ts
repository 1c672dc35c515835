/** What the Avro and Thrift servers share: listening, admitting clients within limits, and an orderly close. */
import { setMaxListeners } from "node:events";
import { createServer, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { Condition } from "../base/condition.ts";
import { watchDeadline } from "../base/deadline.ts";
import { codeOf, HowdahError, messageOf } from "../base/errors.ts";
import { DEFAULT_MAX_FRAME_BYTES, FrameBudget } from "../base/frame-budget.ts";
import { type Address, formatAddress } from "./address.ts";
import { LOOPBACK, listen } from "./listen.ts";
import {
  type CloseOptions,
  checkPort,
  DEFAULT_CLOSE_TIMEOUT_MS,
  limitsOf,
  refuseFlumeProperties,
} from "./options.ts";
import { type AddressFilter, ServerTransport, type ServerTransportOptions } from "./server-transport.ts";

export interface ListenOptions extends ServerTransportOptions {
  /** Default: 127.0.0.1. */
  host?: string | undefined;
  /** Default: 0, which picks a free port. */
  port?: number | undefined;
  /** Default: 10,000. Further connections are closed at once. */
  maxConnections?: number | undefined;
  /** The largest call. Default: 64 MiB. */
  maxFrameBytes?: number | undefined;
  /** The most that all half-received frames may take together. Default: twice `maxFrameBytes`, and 128 MiB at least. */
  maxUnfinishedBytes?: number | undefined;
  /** How long a client may take from the first byte of a frame, or of a TLS handshake, to the last, or for each 512 KiB of a frame. Default: 60,000. */
  frameTimeoutMs?: number | undefined;
  /** Hears of each refused connection and failed call, declared errors apart. It must not throw. */
  onError?: ((error: unknown, peer: Address) => void) | undefined;
}

/** What the connections of one server share. */
export interface SharedParts {
  readonly budget: FrameBudget;
  readonly maxFrameBytes: number;
  readonly frameTimeoutMs: number;
  /** Aborts when the server stops waiting for its handlers. */
  readonly signal: AbortSignal;
  report(error: unknown, peer: Address): void;
}

export interface ServedConnection {
  /** Starts no more calls, and ends the connection once those running are answered. */
  close(): void;
  destroy(): void;
}

/** Serves a client that is through the filter and the TLS handshake, and calls `onEnd` once that is over. */
export type ServeConnection = (stream: Duplex, peer: Address, onEnd: () => void) => ServedConnection;

export interface Server extends AsyncDisposable {
  readonly address: Address;
  /** How many are open. */
  readonly connections: number;
  /** Stops listening, answers the calls that are running, and aborts any that outlast the timeout. */
  close(options?: CloseOptions): Promise<void>;
}

export const FRAME_TIMEOUT_MS = 60_000;

/** Each time this much more of a frame has come, its timeout starts anew, so a slow link can carry a large one. */
export const PROGRESS_BYTES = 512 * 1024;

const DEFAULTS = {
  maxConnections: 10_000,
  maxFrameBytes: DEFAULT_MAX_FRAME_BYTES,
  frameTimeoutMs: FRAME_TIMEOUT_MS,
};

/** Listens for clients of the protocol that is named. */
export async function serveConnections(
  protocol: string,
  options: ListenOptions,
  prepare: (shared: SharedParts) => ServeConnection,
  filter?: AddressFilter,
): Promise<Server> {
  const { host = LOOPBACK, port = 0, onError: report = () => {} } = options;
  checkPort(port, 0);
  refuseFlumeProperties(options);
  const limits = limitsOf(options, DEFAULTS);
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  const { maxUnfinishedBytes } = limitsOf(options, {
    maxUnfinishedBytes: 2 * Math.max(limits.maxFrameBytes, DEFAULT_MAX_FRAME_BYTES),
  });
  const budget = new FrameBudget(maxUnfinishedBytes);
  const serveConnection = prepare({ ...limits, budget, signal: stopped.signal, report });
  const transport = await ServerTransport.create(protocol, options, filter);
  /** Sockets that are not through the filter and the TLS handshake yet. */
  const arriving = new Set<Socket>();
  const connections = new Set<ServedConnection>();
  const ended = new Condition();

  async function admit(socket: Socket): Promise<void> {
    const peer = { host: socket.remoteAddress ?? "unknown", port: socket.remotePort ?? 0 };
    const refuse = (code: string, problem: string): void => {
      if (arriving.delete(socket)) report(clientFault(code, peer, problem), peer);
      socket.destroy();
    };
    const timeoutMs = limits.frameTimeoutMs;
    let stopTimer: (() => void) | undefined;
    arriving.add(socket.on("error", () => {}));
    try {
      const stream = await transport.accept(socket, () => {
        stopTimer = watchDeadline({ timeoutMs, onTimeout: () => undefined }, () =>
          refuse("ERR_TIMEOUT", `did not finish its TLS handshake in ${timeoutMs} ms.`),
        );
      });
      if (!arriving.delete(socket) || !stream) return void socket.destroy();
      const connection = serveConnection(stream, peer, () => {
        connections.delete(connection);
        ended.notify();
      });
      connections.add(connection);
    } catch (error) {
      refuse(codeOf(error) ?? "ERR_MALFORMED", messageOf(error));
    } finally {
      stopTimer?.();
    }
  }

  const listener = createServer({ noDelay: true, keepAlive: true }, admit);
  listener.maxConnections = limits.maxConnections;
  listener.on("drop", (peer) => {
    const message = `Refused a connection: ${limits.maxConnections} are open, which is the limit.`;
    const address = { host: peer?.remoteAddress ?? "unknown", port: peer?.remotePort ?? 0 };
    report(new HowdahError("ERR_TOO_MANY_CONNECTIONS", message), address);
  });

  async function close({ timeoutMs = DEFAULT_CLOSE_TIMEOUT_MS }: CloseOptions = {}): Promise<void> {
    listener.close();
    for (const socket of arriving) socket.destroy();
    arriving.clear();
    for (const connection of connections) connection.close();
    await ended.until(() => connections.size === 0, { timeoutMs });
    stopped.abort(new HowdahError("ERR_CLOSED", "The server has closed."));
    for (const connection of connections) connection.destroy();
  }

  return {
    address: await listen(listener, { host, port }),
    get connections(): number {
      return arriving.size + connections.size;
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** `problem` completes the sentence "The client ...". */
export function clientFault(code: string, peer: Address, problem: string): HowdahError {
  return new HowdahError(code, `The client at ${formatAddress(peer)} ${problem}`);
}
