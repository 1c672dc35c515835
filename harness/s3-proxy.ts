/** An HTTP proxy in front of an S3 server, which fails requests in the ways that Amazon's does. */
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

/** With these, the server never sees the request. */
const REFUSALS = {
  slowDown: [503, "SlowDown"],
  internalError: [500, "InternalError"],
  requestTimeout: [400, "RequestTimeout"],
  conflict: [409, "ConditionalRequestConflict"],
  /** Amazon does this to the request that completes an upload. Any other gets a 500. */
  errorIn200: [200, "InternalError"],
  denied: [403, "AccessDenied"],
  notImplemented: [501, "NotImplemented"],
} as const;

export type S3Fault =
  | keyof typeof REFUSALS
  /** The connection is reset before the server sees the request. */
  | "reset"
  /** The request is never answered. */
  | "silent"
  /** The server does the work, and then the connection is reset, or the answer is a 500, or it is cut short. */
  | "lostAnswer"
  | "errorAfterWork"
  | "cutAnswer"
  /** The request is passed on after `delayMs`. */
  | "slow"
  /** The request is passed on without `If-None-Match`, which suits only a server that checks no signature. */
  | "ignoreCondition";

/** The faults that a client should ride out. */
export const PASSING_S3_FAULTS: S3Fault[] = [
  ...(["slowDown", "internalError", "requestTimeout", "conflict", "errorIn200", "reset"] as const),
  ...(["lostAnswer", "errorAfterWork", "cutAnswer", "slow"] as const),
];

export interface SeenRequest {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
}

export type S3Proxy = Awaited<ReturnType<typeof startS3Proxy>>;

/** Set `faultFor` at any time. It is asked about each request, and may hold one by giving a promise. */
export async function startS3Proxy(targetPort: number) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers, socket } = incoming;
    const refuse = (status: number, code: string) =>
      outgoing.writeHead(status).end(`<Error><Code>${code}</Code><Message>Injected.</Message></Error>`);
    try {
      const body = await buffer(incoming);
      const fault = await proxy.faultFor({ method, url, headers });
      if (fault) proxy.injected.set(fault, (proxy.injected.get(fault) ?? 0) + 1);
      const completes = method === "POST" && url.includes("uploadId=");
      if (fault === "errorIn200" && !completes) return refuse(...REFUSALS.internalError);
      if (fault === "conflict" && !headers["if-none-match"]) return refuse(...REFUSALS.slowDown);
      if (fault === "requestTimeout" && method === "HEAD") return refuse(...REFUSALS.internalError);
      if (fault in REFUSALS) return refuse(...REFUSALS[fault]);
      if (fault === "reset") return socket.resetAndDestroy();
      if (fault === "silent") return;
      if (fault === "slow") await setTimeout(proxy.delayMs);
      if (fault === "ignoreCondition") delete headers["if-none-match"];
      const options = { host: "127.0.0.1", port: targetPort, method, path: url, headers, agent: false };
      const passed = request(options).on("error", () => {});
      const [answer] = await once(passed.end(body), "response");
      const bytes = await buffer(answer);
      if (fault === "errorAfterWork") return refuse(...REFUSALS.internalError);
      if (fault === "lostAnswer" || (fault === "cutAnswer" && bytes.length === 0))
        return socket.resetAndDestroy();
      outgoing.writeHead(answer.statusCode, answer.headers);
      if (fault === "cutAnswer") outgoing.write(bytes.subarray(0, bytes.length >> 1), () => socket.destroy());
      else outgoing.end(bytes);
    } catch {
      socket.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = async () => {
    server.close().closeAllConnections();
  };
  const proxy = {
    port: server.address().port as number,
    faultFor: (_: SeenRequest): S3Fault | undefined | Promise<S3Fault | undefined> => undefined,
    delayMs: 1000,
    /** How often each fault has struck. */
    injected: new Map<S3Fault, number>(),
    close,
    [Symbol.asyncDispose]: close,
  };
  return proxy;
}
