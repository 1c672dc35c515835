import { createCipheriv, createSecretKey } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { inspect } from "node:util";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { seededBytes } from "../../../harness/seeded.ts";
import { Configuration } from "../../../src/hdfs/conf/configuration.ts";
import { encrypting } from "../../../src/hdfs/crypto/encrypted-writer.ts";
import { FileCipher } from "../../../src/hdfs/crypto/file-cipher.ts";
import { parseKmsUri } from "../../../src/hdfs/crypto/kms-address.ts";
import { KmsClient } from "../../../src/hdfs/crypto/kms-client.ts";

const KEY = Buffer.from("0123456789abcdef");
const MATERIAL = KEY.toString("base64url");
const INFO = { key: Buffer.alloc(16, 1), iv: Buffer.alloc(16), keyName: "k", ezKeyVersionName: "k@0" };

test("any range of a file has the key stream of the whole, also where the counter carries or wraps", async () => {
  const plain = seededBytes(400_000);
  const ivs = ["00".repeat(16), `${"00".repeat(8)}${"ff".repeat(7)}f0`, `${"ff".repeat(15)}00`];
  const holds = fc.asyncProperty(
    fc.constantFrom(...ivs),
    fc.nat(plain.length - 1),
    fc.nat(),
    async (hex, start, cut) => {
      const iv = Buffer.from(hex, "hex");
      const sealed = createCipheriv("aes-128-ctr", KEY, iv).update(plain);
      const cipher = new FileCipher("aes-128-ctr", createSecretKey(KEY), iv);
      const halves = (bytes: Buffer) => [
        bytes.subarray(start, start + (cut % 999)),
        bytes.subarray(start + (cut % 999)),
      ];
      const [written, read] = [[], []];
      const writer = encrypting(
        { write: (bytes) => written.push(Buffer.from(bytes)) },
        cipher.startAt(start),
      );
      for (const half of halves(plain)) writer.write(half);
      const source = cipher.decrypting({
        async *read() {
          for (const half of halves(sealed)) yield [half];
        },
      });
      for await (const pieces of source.read({ start, reuse: false })) read.push(...pieces);
      return (
        Buffer.concat(written).equals(sealed.subarray(start)) &&
        Buffer.concat(read).equals(plain.subarray(start))
      );
    },
  );
  await fc.assert(holds, { seed: 1, numRuns: 30 });
});

test("a KMS's address has one port for all its hosts", () => {
  expect(parseKmsUri("kms://https@one;two.example:9600/kms/")).toMatchObject({
    isSecure: true,
    hosts: [
      { host: "one", port: 9600 },
      { host: "two.example", port: 9600 },
    ],
    basePath: "/kms",
  });
  for (const uri of [
    "kms://one:9600/kms",
    "kms://http@one:1;two:2/kms",
    "kms://http@;:1",
    "kms://http@one:99999",
  ])
    expect(() => parseKmsUri(uri)).toThrow(/not a KMS's address/);
  expect(() => parseKmsUri("jceks://file/keys")).toThrow(/only from a KMS/);
});

/** Both of the KMS's hosts are this one server. */
async function unwrapperOf(answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const closed = new AbortController();
  onTestFinished(() => {
    closed.abort();
    server.close().closeAllConnections();
  });
  const conf = new Configuration([["hadoop.security.kms.client.failover.max.retries", "0"]]);
  const options = { conf, caller: { user: "alice" }, timeoutMs: 30_000, closed: closed.signal };
  const kms = await KmsClient.open(`kms://http@127.0.0.1;127.0.0.1:${server.address().port}/kms`, options);
  return (signal?: AbortSignal) => kms.unwrap(INFO, { syscall: "open", path: "/file" }, { signal });
}

test.each([
  ["is cut short", `{"material":"${MATERIAL}`],
  ["has a key of another length", JSON.stringify({ material: `${MATERIAL}AAAAAAAAAA` })],
  ["has no key", "null"],
  ["is not HTTP", undefined],
])("an answer that %s gives no key, and shows none", async (_, body) => {
  const unwrap = await unwrapperOf((request, response) =>
    body ? response.end(body) : request.socket.end(MATERIAL),
  );
  const error = await unwrap().catch((error) => error);
  expect(error.message).toMatch(/KMS/);
  expect(inspect(error, { depth: 9 })).not.toMatch(new RegExp(`${MATERIAL.slice(0, 8)}|4d 44 45`));
});

test("a failed host is left for the next, a refusal is final, and a stale cookie is dropped", async () => {
  const refusal = JSON.stringify({ RemoteException: { message: "not allowed" } });
  const answers = [[503], [200], [401], [200], [403, refusal]];
  const cookies = [];
  const unwrap = await unwrapperOf(({ headers }, response) => {
    const [status, body = status === 200 ? JSON.stringify({ material: MATERIAL }) : "<html>"] =
      answers.shift();
    cookies.push(headers.cookie);
    response
      .writeHead(status, status === 200 ? { "set-cookie": 'hadoop.auth="u=alice"; HttpOnly' } : {})
      .end(body);
  });
  expect((await unwrap()).export()).toEqual(KEY);
  expect(inspect(await unwrap(), { showHidden: true })).not.toMatch(/30 31 32|0123456789/);
  await expect(unwrap()).rejects.toMatchObject({ code: "EACCES", path: "/file" });
  expect(cookies.map(Boolean)).toEqual([false, false, true, false, true]);
});

test("an abort ends the wait for a silent KMS, and its connection", async () => {
  const caller = new AbortController();
  let closed: Promise<unknown>;
  const unwrap = await unwrapperOf(({ socket }) => {
    closed = new Promise((resolve) => socket.on("close", resolve));
    caller.abort(new Error("enough"));
  });
  await expect(unwrap(caller.signal)).rejects.toThrow("enough");
  await closed;
});
