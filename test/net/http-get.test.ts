import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { httpGet } from "../../src/net/http-get.ts";
import { tempDir } from "../support/temp.ts";
import { tlsFile } from "../support/tls.ts";

async function urlOf(scheme, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return new URL(`${scheme}://127.0.0.1:${server.address().port}/`);
}

const { signal } = new AbortController();

test("takes up a renewed NODE_EXTRA_CA_CERTS", async () => {
  const identity = {
    key: readFileSync(tlsFile("server-key.pem")),
    cert: readFileSync(tlsFile("server.pem")),
  };
  const url = await urlOf(
    "https",
    https.createServer(identity, (_, response) => response.end("ok")),
  );
  const file = join(tempDir(), "ca.pem");
  vi.stubEnv("NODE_EXTRA_CA_CERTS", file);
  onTestFinished(() => void vi.unstubAllEnvs());
  copyFileSync(tlsFile("stranger.pem"), file);
  await expect(httpGet(url, { signal })).rejects.toThrow("certificate");
  copyFileSync(tlsFile("ca.pem"), file);
  expect(await text(await httpGet(url, { signal }))).toBe("ok");
});

test("a redirect to another origin gets no password", async () => {
  const other = await urlOf(
    "http",
    http.createServer(({ headers }, response) => response.end(headers.authorization ?? "none")),
  );
  const url = await urlOf(
    "http",
    http.createServer((_, response) => response.writeHead(302, { location: other.href }).end()),
  );
  expect(await text(await httpGet(url, { signal, headers: { authorization: "Basic abcd" } }))).toBe("none");
});
