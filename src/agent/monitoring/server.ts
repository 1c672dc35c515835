import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { hostname } from "node:os";
import type { Address } from "../../net/address.ts";
import { LOOPBACK, listen } from "../../net/listen.ts";
import { assess } from "./health.ts";
import { flumeMetrics, prometheusMetrics } from "./metrics.ts";
import { type ObservedAgent, observe, refresh } from "./observe.ts";
import { PAGE, PAGE_POLICY } from "./page/page.ts";
import type { AgentParts } from "./parts.ts";
import { healthAnswer, statusOf } from "./status.ts";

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

/** A fault in reading a figure must not end the agent. */
const FAULT: Answer = [500, "text/plain", "A figure could not be read. howdah status gives the reason.\n"];

const ROUTES = new Map<string, (agent: ObservedAgent) => Answer>([
  ["/", () => [200, "text/html", PAGE]],
  ["/flow", (agent) => json(statusOf(assess(agent)))],
  ["/metrics", (agent) => json(flumeMetrics(agent))],
  ["/prometheus", (agent) => [200, "text/plain; version=0.0.4", prometheusMetrics(assess(agent))]],
  [
    "/health",
    (agent) => {
      const health = healthAnswer(assess(agent));
      return json(health, health.isHealthy ? 200 : 503);
    },
  ],
]);

const MAX_CONNECTIONS = 256;
const IDLE_MS = 30_000;

const LOOPBACK_NAME = /^((::ffff:)?127(\.\d+){3}|::1|\[::1\]|0\.0\.0\.0|localhost)$/;

/** Serves the state of an agent. No route changes anything. */
export async function startMonitor(
  { host, port, everyInterface }: MonitorOptions,
  parts: () => AgentParts,
): Promise<Monitor> {
  const server = createServer(async (request, response) => {
    const seesTexts = host !== undefined || isLocal(request);
    send(response, await answer(request, parts, seesTexts).catch(() => FAULT));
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

async function answer(
  { method, url = "" }: IncomingMessage,
  parts: () => AgentParts,
  seesTexts: boolean,
): Promise<Answer> {
  const path = url.replace(/\?.*/s, "");
  const route = ROUTES.get(path);
  if (!route) return [404, "text/plain", "Try /, /metrics, /prometheus or /health.\n"];
  if (method !== "GET" && method !== "HEAD") return [405, "text/plain", "Use GET.\n"];
  // No state depends on a measurement, and a probe should not wait for a disk.
  if (path !== "/health") await refresh(parts());
  return route(observe(parts(), { seesTexts }));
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
