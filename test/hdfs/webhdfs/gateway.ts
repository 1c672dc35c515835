import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { onTestFinished } from "vitest";
import { tlsFile } from "../../support/tls.ts";

export async function webServer(onRequest, { tls = false } = {}) {
  const keys = { key: readFileSync(tlsFile("server-key.pem")), cert: readFileSync(tlsFile("server.pem")) };
  const server = tls ? createSecureServer(keys, onRequest) : createServer(onRequest);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/**
 * Stands in front of a WebHDFS at `httpUrl`, as Knox does: under a path, with redirects that lead back to itself.
 * `intercept` sees each request first, and takes it over by giving true. It may still `forward` it, then or later.
 */
export async function startGateway(httpUrl: string, { basePath = "", tls = false, user = "" } = {}) {
  const gateway = { address: "", requests: [], intercept: (_call) => false };
  gateway.address = await webServer(
    (incoming, response) => {
      const query = new URL(incoming.url, httpUrl).searchParams;
      const forward = (body = incoming, onAnswer = passOn) => {
        const url = httpUrl + incoming.url.slice(basePath.length) + (user && `&user.name=${user}`);
        const outgoing = request(url, { method: incoming.method, agent: false }, onAnswer);
        body.pipe(outgoing.on("error", () => response.destroy()));
        body.on("error", () => outgoing.destroy());
      };
      function passOn(answer) {
        const location = answer.headers.location?.replace(
          httpUrl,
          `http${tls ? "s" : ""}://${gateway.address}${basePath}`,
        );
        answer.pipe(
          response.writeHead(answer.statusCode, { ...answer.headers, ...(location && { location }) }),
        );
      }
      const call = {
        op: query.get("op"),
        hasData: query.has("datanode"),
        query,
        incoming,
        response,
        forward,
      };
      gateway.requests.push(call);
      if (!incoming.url.startsWith(`${basePath}/webhdfs/v1`)) response.writeHead(404).end();
      else if (!gateway.intercept(call)) forward();
    },
    { tls },
  );
  return gateway;
}
