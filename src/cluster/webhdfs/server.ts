/** The HTTP port of a NameNode. Nothing in this folder is loaded in a cluster that has none. */
import {
  createServer,
  type IncomingMessage,
  type Server,
  type ServerOptions,
  type ServerResponse,
} from "node:http";
import { withDeadline } from "../../base/deadline.ts";
import type { Address } from "../../net/address.ts";
import { listen } from "../../net/listen.ts";
import type { ServerTlsOptions } from "../../net/tls/options.ts";
import type { Running } from "../running.ts";
import { HttpAuthenticator } from "./authenticator.ts";
import { type WebHdfsOptions, WebHdfsService } from "./service.ts";

export interface HttpPortOptions extends Omit<WebHdfsOptions, "scheme" | "authenticator"> {
  readonly at: Address;
  readonly tls: ServerTlsOptions | undefined;
}

const LIMITS: ServerOptions = {
  // Two paths of 8,000 characters, each of which may take nine to escape.
  maxHeaderSize: 192 * 1024,
  headersTimeout: 20_000,
  connectionsCheckingInterval: 10_000,
  keepAliveTimeout: 60_000,
  // An upload takes as long as it needs, provided that it moves.
  requestTimeout: 0,
};
/** Java's client keeps one request open for as long as it has a file open. This is HDFS's hard limit on a lease. */
const IDLE_MS = 1_200_000;
const MAX_CONNECTIONS = 1024;
const STOP_MS = 5_000;

export async function openHttpPort({
  at,
  tls,
  ...options
}: HttpPortOptions): Promise<Running & { port: number }> {
  const authenticator = options.security && (await HttpAuthenticator.open(options.security));
  const service = new WebHdfsService({ ...options, scheme: tls ? "https" : "http", authenticator });
  const answering = new Set<Promise<void>>();
  function onRequest(request: IncomingMessage, response: ServerResponse): void {
    const answered = service.answer(request, response).finally(() => answering.delete(answered));
    answering.add(answered);
  }
  const server = tls ? await createSecureServer(tls) : createServer(LIMITS);
  // With a listener for it, a client that waits for "100 Continue" sends no body that is not wanted.
  server.on("request", onRequest).on("checkContinue", onRequest).setTimeout(IDLE_MS);
  server.maxConnections = MAX_CONNECTIONS;
  return {
    port: (await listen(server, at)).port,
    async stop(): Promise<void> {
      server.close().closeAllConnections();
      // Uploads that were cut off close their files.
      await withDeadline(Promise.all(answering), { timeoutMs: STOP_MS, onTimeout: () => undefined }).catch(
        () => {},
      );
    },
  };
}

async function createSecureServer(tls: ServerTlsOptions): Promise<Server> {
  const [https, { loadServerTls, keepRenewed }] = await Promise.all([
    import("node:https"),
    import("../../net/tls/context.ts"),
  ]);
  const server = https.createServer({
    ...LIMITS,
    ...(await loadServerTls(tls)),
    handshakeTimeout: LIMITS.headersTimeout,
  });
  keepRenewed(server, tls);
  return server;
}
