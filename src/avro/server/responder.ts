import { setMaxListeners } from "node:events";
import { createServer, type Socket } from "node:net";
import { Condition } from "../../base/condition.ts";
import { watchDeadline } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import { FrameBudget } from "../../base/frame-budget.ts";
import type { Address } from "../../net/address.ts";
import { LOOPBACK, listen } from "../../net/listen.ts";
import {
  type CloseOptions,
  checkPort,
  DEFAULT_CLOSE_TIMEOUT_MS,
  limitsOf,
  refuseFlumeProperties,
} from "../options.ts";
import type { AvroService } from "../service.ts";
import { DEFAULT_MAX_FRAME_BYTES } from "../wire/frames.ts";
import { ServerHandshake } from "../wire/handshake.ts";
import { type AvroServerParts, clientFault, ServerConnection } from "./connection.ts";
import { ServerTransport, type ServerTransportOptions } from "./transport.ts";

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

export interface ServerOptions extends ListenOptions {
  /** How many calls of one connection run at once. They start in the order sent. Default: 128. */
  maxCallsPerConnection?: number | undefined;
  /** Tells clients that calls take effect in the order sent, so that `ordered` ones may overlap theirs. */
  keepsOrder?: boolean | undefined;
}

export interface Server extends AsyncDisposable {
  readonly address: Address;
  /** How many are open. */
  readonly connections: number;
  /** Stops listening, answers the calls that are running, and aborts any that outlast the timeout. */
  close(options?: CloseOptions): Promise<void>;
}

export const FRAME_TIMEOUT_MS = 60_000;

const DEFAULTS = {
  maxConnections: 10_000,
  maxFrameBytes: DEFAULT_MAX_FRAME_BYTES,
  frameTimeoutMs: FRAME_TIMEOUT_MS,
  maxCallsPerConnection: 128,
};

/** Listens for calls to a service. */
export async function serve(
  service: AvroService,
  handle: AvroServerParts["handle"],
  options: ServerOptions,
): Promise<Server> {
  const { host = LOOPBACK, port = 0, keepsOrder = false, onError: report = () => {} } = options;
  checkPort(port, 0);
  refuseFlumeProperties(options);
  const limits = limitsOf(options, DEFAULTS);
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  const handshake = new ServerHandshake(service);
  const { maxUnfinishedBytes } = limitsOf(options, {
    maxUnfinishedBytes: 2 * Math.max(limits.maxFrameBytes, DEFAULT_MAX_FRAME_BYTES),
  });
  const budget = new FrameBudget(maxUnfinishedBytes);
  const parts = { ...limits, handshake, budget, keepsOrder, signal: stopped.signal, handle, report };
  const transport = await ServerTransport.create(options);
  /** Sockets that are not through the filter and the TLS handshake yet. */
  const arriving = new Set<Socket>();
  const connections = new Set<ServerConnection>();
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
      const connection = new ServerConnection(stream, peer, parts, () => {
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
