import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { statusRules } from "../../../src/agent/sinks/http/status-rules.ts";
import { tlsFile } from "../../support/tls.ts";
import { problemsOf } from "../config/support.ts";
import { fileChannel, runSender } from "../hop/support.ts";
import { avroSource, eventually, flow, numbered, send } from "../support.ts";

/** `answer` gives a status, or nothing if it sees to the response itself. */
async function endpoint(answer = () => 200, tls = undefined) {
  const [requests, bodies] = [[], []];
  async function serve(request, response) {
    const body = await text(request);
    requests.push(request);
    bodies.push(body);
    const status = answer({ body, request, response, count: bodies.length });
    if (status) response.writeHead(status).end("an answer");
  }
  const server = tls ? createSecureServer(tls, serve) : createServer(serve);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return {
    url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}/logs?app=a`,
    requests,
    bodies,
  };
}

async function post(url, events, keys = {}) {
  const sender = await runSender(
    flow({ source: avroSource, channel: fileChannel(), sink: { type: "http", endpoint: url, ...keys } }),
  );
  await send(sender.agent, events);
  return sender;
}

test("each body is posted once, in order and over one connection, with no key but the endpoint", async () => {
  const end = await endpoint(({ count }) => (count % 2 ? 200 : 204));
  const sender = await post(end.url, numbered(10));
  await sender.committed(10);
  expect([end.bodies, sender.troubles()]).toEqual([numbered(10), []]);
  const headers = { "content-type": "text/plain", accept: "text/plain", "content-length": "6" };
  expect(end.requests[0]).toMatchObject({ method: "POST", url: "/logs?app=a", headers });
  expect(await sender.counter("ConnectionCreatedCount")).toBe(1);
});

test("what Flume would drop is set aside", async () => {
  const end = await endpoint(({ body }) => Number(body));
  const keys = { "rollback.4xx": false, defaultBackoff: false, contentTypeHeader: "application/json" };
  const sender = await post(end.url, ["200", "400", "", "201"], keys);
  await sender.committed(4);
  await eventually(() =>
    expect(sender.setAside()).toEqual([
      [3, "ERR_HTTP_STATUS"],
      [0, "ERR_EMPTY_EVENT"],
    ]),
  );
  expect([end.bodies, end.requests[0].headers["content-type"]]).toEqual([
    ["200", "400", "201"],
    "application/json",
  ]);
});

test.each([
  ["a status of 503", () => 503, /answered 503 Service Unavailable/],
  [
    "a redirect that drops the body",
    ({ response }) => void response.writeHead(302, { location: "/" }).end(),
    /302 Found/,
  ],
  [
    "a redirect to another origin",
    ({ request, response }) =>
      void response.writeHead(307, { location: `http://localhost:${request.socket.localPort}/` }).end(),
    /307/,
  ],
  ["a lost connection", ({ request }) => void request.socket.destroy(), /closed the connection/],
  [
    "an answer that is not HTTP",
    ({ request }) => void request.socket.end("hello\r\n"),
    /did not answer in HTTP/,
  ],
  ["silence", () => {}, /did not answer in 500 ms/],
])("after %s the event is posted again", async (_, fail, message) => {
  const end = await endpoint((call) => (call.count === 1 ? fail(call) : 200));
  const sender = await post(
    end.url,
    numbered(2),
    message.source.includes("500") ? { requestTimeout: 500 } : {},
  );
  await sender.committed(2);
  expect([...new Set(end.bodies), end.bodies[1], ...sender.setAside()]).toEqual([...numbered(2), "line 0"]);
  expect(sender.troubles()[0]).toMatch(message);
});

test("a kept connection that was closed, an answer that is cut short and a 307 are no failures", async () => {
  const end = await endpoint(({ count, request, response }) => {
    if (count === 2) request.socket.destroy();
    else if (count === 3) request.socket.end("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut");
    else if (count === 4) response.writeHead(307, { location: "/moved" }).end();
    else return 200;
  });
  const sender = await post(end.url, ["a", "b", "c"]);
  await sender.committed(3);
  expect([end.bodies.join(""), end.requests[4].url, sender.troubles()]).toEqual(["abbcc", "/moved", []]);
});

test("https checks the certificate, and a password in the URL is sent and never logged", async () => {
  const end = await endpoint(undefined, {
    key: readFileSync(tlsFile("server-key.pem")),
    cert: readFileSync(tlsFile("server.pem")),
  });
  const url = end.url.replace("//", "//user:hunter2@");
  const wary = await post(url, ["a"]);
  await eventually(() => expect(wary.troubles()).toEqual([expect.stringMatching(/not trusted.*truststore/)]));
  const trusting = await post(url, ["b"], { truststore: tlsFile("ca.pem") });
  await trusting.committed(1);
  expect([end.bodies, end.requests[0].headers.authorization]).toEqual([
    ["b"],
    `Basic ${btoa("user:hunter2")}`,
  ]);
  expect([...wary.log, ...trusting.log].join()).not.toContain("hunter2");
});

test("a status's key wins over its group's, and that over the defaults", () => {
  const rules = (rollback, defaults = true) =>
    statusRules({
      defaultRollback: defaults,
      defaultBackoff: defaults,
      "rollback.*": new Map(Object.entries(rollback)),
      "backoff.*": new Map([["5XX", false]]),
    });
  const rolledBack = (ruleOf) => [200, 202, 404, 413, 429, 503].filter((status) => ruleOf(status).rollback);
  expect(rolledBack(rules({}))).toEqual([404, 429, 503]);
  expect(rolledBack(rules({ "4XX": false, 429: true, 202: true }))).toEqual([202, 429, 503]);
  expect(rolledBack(rules({ "4XX": true }, false))).toEqual([404, 413, 429]);
  expect([200, 404, 503].map((status) => rules({})(status).backoff)).toEqual([false, true, false]);
});

test.each([
  [{ endpoint: "localhost:8080" }, [/^error.*must be a URL/]],
  [{ connectTimeout: 0 }, [/^error.*connectTimeout/]],
  [{ acceptHeader: "a\\r\\nb: c" }, [/^error.*printable ASCII/]],
  [{ "rollback.40X": false }, [/^warning.*40X is ignored/]],
  [{ truststore: "t" }, [/^error.*plain text/]],
  [{ ssl: true }, [/^error.*would have no effect/]],
  [
    {
      type: "org.apache.flume.sink.http.HttpSink",
      acceptHeader: "*/*",
      defaultIncrementMetrics: false,
      "incrementMetrics.200": true,
      "backoff.4XX": false,
    },
    [/^warning.*defaultIncrementMetrics has no effect/, /^warning.*incrementMetrics.200 has no effect/],
  ],
])("the keys %j are checked", async (keys, problems) => {
  const found = await problemsOf({ sink: { type: "http", endpoint: "http://127.0.0.1:8080/", ...keys } });
  expect(found).toEqual(problems.map((problem) => expect.stringMatching(problem)));
});
