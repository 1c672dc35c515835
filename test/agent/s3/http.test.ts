import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { s3aKeys } from "../../../harness/peers/s3.ts";
import { tlsFile } from "../../support/tls.ts";
import { openClient } from "./support.ts";

async function listen(server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

async function secureServer() {
  const [key, cert] = ["server-key.pem", "server.pem"].map((name) => readFileSync(tlsFile(name)));
  const port = await listen(createTlsServer({ key, cert }, (_, response) => response.end("secure")));
  return { port, keys: { ...s3aKeys(port), "fs.s3a.endpoint": `127.0.0.1:${port}` } };
}

const trust = { AWS_CA_BUNDLE: tlsFile("ca.pem") };

test("uses TLS by default, and trusts AWS_CA_BUNDLE", async () => {
  const { keys } = await secureServer();
  await expect((await openClient(keys)).read("a")).rejects.toMatchObject({ code: "ERR_TLS" });
  expect(String(await (await openClient(keys, trust)).read("a"))).toBe("secure");
});

test("goes through a proxy, in a tunnel for TLS", async () => {
  const { port, keys } = await secureServer();
  const seen = [];
  const note = ({ method, url, headers }) =>
    seen.push([method, url, atob(headers["proxy-authorization"].slice(6))]);
  const proxy = createServer((request, response) => note(request) && response.end("plain"));
  proxy.on("connect", (request, client) => {
    note(request);
    client.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(client);
  });
  const through = {
    ...keys,
    "fs.s3a.proxy.host": "127.0.0.1",
    "fs.s3a.proxy.port": String(await listen(proxy)),
    "fs.s3a.proxy.username": "me",
    "fs.s3a.proxy.password": "p@ss%",
  };
  const plain = await openClient({ ...through, "fs.s3a.connection.ssl.enabled": "false" });
  const secure = await openClient(through, trust);
  expect([String(await plain.read("a")), String(await secure.read("a"))]).toEqual(["plain", "secure"]);
  expect(seen).toEqual([
    ["GET", `http://127.0.0.1:${port}/lake/a`, "me:p@ss%"],
    ["CONNECT", `127.0.0.1:${port}`, "me:p@ss%"],
  ]);
});
