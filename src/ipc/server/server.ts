import { createServer, type Socket } from "node:net";
import { type Abortable, watchDeadline } from "../../base/deadline.ts";
import { FrameBudget } from "../../base/frame-budget.ts";
import type { Address } from "../../net/address.ts";
import { listen } from "../../net/listen.ts";
import { IpcServerConnection } from "./connection.ts";
import { Dispatcher } from "./dispatcher.ts";
import { type IpcServerOptions, serverSettings } from "./options.ts";
import { protocolInfo } from "./protocol-info.ts";
import { RetryCache } from "./retry-cache.ts";
import { MethodRouter, type MethodStats } from "./router.ts";

export interface IpcCloseOptions extends Abortable {
  /** How long calls that have arrived get to finish. Default: 10,000. */
  timeoutMs?: number | undefined;
}

export interface IpcServer extends AsyncDisposable {
  readonly address: Address;
  /** Calls, errors, and queue and processing time for each method that has been called. */
  stats(): MethodStats[];
  /** Takes no new calls, answers those that have arrived, and at the deadline cuts what is left. */
  close(options?: IpcCloseOptions): Promise<void>;
}

const MAX_SETUP_BYTES = 32 * 1024 * 1024;

/** Serves protobuf services over Hadoop IPC, and resolves once it is listening. */
export async function createIpcServer(options: IpcServerOptions): Promise<IpcServer> {
  const settings = serverSettings(options);
  const sasl = options.security && (await (await import("../sasl/server.ts")).saslServer(options.security));
  const router = new MethodRouter([protocolInfo(options.services), ...options.services]);
  const dispatcher = new Dispatcher(router, options.retryCache ?? new RetryCache(), settings);
  const budgets = {
    setup: new FrameBudget(MAX_SETUP_BYTES),
    calls: new FrameBudget(settings.maxUnfinishedBytes),
  };
  const connections = new Set<IpcServerConnection>();

  const server = createServer({ noDelay: true, keepAlive: true }, (socket: Socket) => {
    const connection = new IpcServerConnection(socket, { settings, intake: dispatcher, sasl, budgets });
    connections.add(connection);
    socket.on("close", () => connections.delete(connection));
  });
  server.maxConnections = settings.maxConnections;
  const address = await listen(server, settings);
  const closed = new Promise<void>((resolve) => server.once("close", resolve));

  const shortestTimeoutMs = Math.min(
    settings.setupTimeoutMs,
    settings.frameTimeoutMs,
    settings.idleTimeoutMs,
    settings.stalledTimeoutMs,
  );
  const sweep = setInterval(
    () => {
      for (const connection of connections) connection.closeIfOverdue(performance.now());
    },
    Math.min(shortestTimeoutMs / 2, 10_000),
  );

  async function close({ timeoutMs = 10_000, signal }: IpcCloseOptions = {}): Promise<void> {
    clearInterval(sweep);
    server.close();
    for (const connection of connections) connection.drain();
    const cutAll = (): void => {
      for (const connection of connections) connection.destroy();
    };
    if (signal?.aborted) cutAll();
    await closed.finally(watchDeadline({ timeoutMs, signal, onTimeout: () => undefined }, cutAll));
  }

  return {
    address,
    stats: () => router.endpoints.filter(({ stats }) => stats.calls > 0).map(({ stats }) => ({ ...stats })),
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}
