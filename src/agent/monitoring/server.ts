import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { hostname } from "node:os";
import type { Address } from "../../net/address.ts";
import { LOOPBACK, listen } from "../../net/listen.ts";
import { PAGE, PAGE_POLICY } from "./page.ts";
import {
  type AgentParts,
  type AgentView,
  drawing,
  flumeMetrics,
  health,
  prometheusMetrics,
} from "./readings.ts";

export interface Monitor {
  readonly address: Address;
  close(): Promise<void>;
}

export interface MonitorOptions {
  /** The default is loopback. Whoever can reach a host that is named here sees error texts too. */
  host?: string | undefined;
  port: number;
  /** With no `host`: listens on every interface, as Flume does. Other machines get only counters and health. */
  everyInterface?: boolean | undefined;
}

type Answer = readonly [status: number, type: string, body: string];

const json = (value: unknown, status = 200): Answer => [status, "application/json", JSON.stringify(value)];

const ROUTES = new Map<string, (view: AgentView) => Answer>([
  ["/", () => [200, "text/html", PAGE]],
  ["/flow", (view) => json(drawing(view))],
  ["/metrics", (view) => json(flumeMetrics(view))],
  ["/prometheus", (view) => [200, "text/plain; version=0.0.4", prometheusMetrics(view)]],
  ["/health", (view) => json(health(view), health(view).isHealthy ? 200 : 503)],
]);

const MAX_CONNECTIONS = 256;
const IDLE_MS = 30_000;

const LOOPBACK_NAME = /^((::ffff:)?127(\.\d+){3}|::1|\[::1\]|0\.0\.0\.0|localhost)$/;

/** Serves the state of an agent. No route changes anything. */
export async function startMonitor(
  { host, port, everyInterface }: MonitorOptions,
  parts: () => AgentParts,
  hideSecrets: (text: string) => string,
): Promise<Monitor> {
  const server = createServer((request, response) => {
    const show = host !== undefined || isLocal(request) ? hideSecrets : undefined;
    send(
      response,
      answer(request, () => ({ ...parts(), show })),
    );
  }).setTimeout(IDLE_MS);
  server.maxConnections = MAX_CONNECTIONS;
  return {
    address: await listen(server, { host: host ?? (everyInterface ? "0.0.0.0" : LOOPBACK), port }),
    async close(): Promise<void> {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

/** A proxy on this machine asks for others, and so does a browser that has a foreign name for loopback. */
export function isLocal({ socket, headers }: Pick<IncomingMessage, "socket" | "headers">): boolean {
  const asked = (headers.host ?? "localhost").toLowerCase().replace(/:\d+$/, "");
  const isProxied = ["forwarded", "x-forwarded-for", "x-real-ip", "via"].some((name) => name in headers);
  const isOwnName = LOOPBACK_NAME.test(asked) || asked === hostname().toLowerCase();
  return LOOPBACK_NAME.test(socket.remoteAddress ?? "") && isOwnName && !isProxied;
}

function answer({ method, url = "" }: IncomingMessage, view: () => AgentView): Answer {
  const route = ROUTES.get(url.replace(/\?.*/s, ""));
  if (!route) return [404, "text/plain", "Try /, /metrics, /prometheus or /health.\n"];
  return method === "GET" || method === "HEAD" ? route(view()) : [405, "text/plain", "Use GET.\n"];
}

function send(response: ServerResponse, [status, type, body]: Answer): void {
  response.writeHead(status, {
    "content-type": `${type}; charset=utf-8`,
    "cache-control": "no-store",
    "content-security-policy": PAGE_POLICY,
    "x-content-type-options": "nosniff",
  });
  response.end(body);
}
