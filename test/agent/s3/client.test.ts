import { expect, test } from "vitest";
import { PASSING_S3_FAULTS } from "../../../harness/s3-proxy.ts";
import { inPieces, seededBytes } from "../../../harness/seeded.ts";
import { objectFolder } from "../../../src/agent/sinks/files/stores/object-folder.ts";
import { S3Store } from "../../../src/agent/sinks/files/stores/s3-store.ts";
import { StoreCalls } from "../../../src/agent/sinks/files/stores/store-calls.ts";
import { fakeS3, standIn, xml } from "../../support/fake-s3.ts";
import { openClient } from "./support.ts";

const line = Buffer.from("one line\n");
const large = seededBytes(5 * 2 ** 20 + 10);

async function start(more = {}) {
  const s3 = await fakeS3();
  return { ...s3, client: await openClient({ ...s3.keys, "fs.s3a.multipart.size": "5M", ...more }) };
}

test.each(PASSING_S3_FAULTS)("stores an object through %s", async (fault) => {
  const { client, proxy, objects } = await start();
  proxy.delayMs = 1;
  proxy.faultFor = ({ method }) => (method === "PUT" && proxy.injected.size === 0 ? fault : undefined);
  await client.create("a", [line]).catch((error) => expect(error.code).toBe("EEXIST"));
  expect([...objects]).toEqual([["a", line]]);
  expect(proxy.injected.get(fault)).toBe(1);
});

test("gives up after retry.limit, and counts throttling apart", async () => {
  const { client, proxy } = await start({ "fs.s3a.retry.limit": "1", "fs.s3a.retry.throttle.limit": "3" });
  for (const fault of ["slowDown", "internalError", "denied"] as const) {
    proxy.faultFor = () => fault;
    await expect(client.read("a")).rejects.toThrow(/Could not read s3a:\/\/lake\/a.* answered [45]0\d/);
  }
  expect(Object.fromEntries(proxy.injected)).toEqual({ slowDown: 4, internalError: 2, denied: 1 });
});

test("a silent server meets connection.timeout", async () => {
  const { client, proxy } = await start({ "fs.s3a.connection.timeout": "10ms", "fs.s3a.retry.limit": "0" });
  proxy.faultFor = () => "silent";
  await expect(client.exists("a")).rejects.toMatchObject({ code: "ERR_TIMEOUT" });
});

test("overwrites nothing on a server that ignores If-None-Match, also in a retry", async () => {
  const { client, proxy, objects } = await start();
  proxy.faultFor = ({ method }) => {
    if (method !== "PUT" || objects.has("a")) return "ignoreCondition";
    objects.set("a", line);
    return "internalError";
  };
  for (const _ of [1, 2])
    await expect(client.create("a", [Buffer.of(1)])).rejects.toMatchObject({ code: "EEXIST" });
  expect(objects.get("a")).toBe(line);
});

test("does without If-None-Match on a server that refuses it", async () => {
  const { client, proxy } = await start();
  proxy.faultFor = ({ headers }) => (headers["if-none-match"] ? "notImplemented" : undefined);
  await client.create("a", [line]);
  await client.create("b", []);
  await expect(client.create("a", [])).rejects.toMatchObject({ code: "EEXIST" });
  expect(proxy.injected.get("notImplemented")).toBe(1);
});

test("aborts the upload whose start got no answer, and sees an error inside a 200", async () => {
  const { client, proxy, objects, uploads } = await start();
  const faults = ["lostAnswer", undefined, "errorIn200"] as const;
  let posts = 0;
  proxy.faultFor = ({ method }) => (method === "POST" ? faults[posts++] : undefined);
  await client.create("a", inPieces(large, [700_000]));
  expect([posts, objects.get("a").equals(large), uploads.size]).toEqual([4, true, 0]);
});

test("an upload that is interrupted is aborted before the client closes", async () => {
  const { client, proxy, uploads, requests } = await start();
  const stop = new AbortController();
  proxy.faultFor = ({ method }) =>
    method === "PUT" ? (stop.abort(new Error("stop")) ?? "silent") : undefined;
  const failed = expect(client.create("a", [large], { signal: stop.signal })).rejects.toThrow("stop");
  await client.close();
  await failed;
  expect([requests.map(({ method }) => method), uploads.size]).toEqual([["POST", "DELETE"], 0]);
});

test("a web server's 200 does not pass for a stored object", async () => {
  const { keys } = await fakeS3();
  const port = await standIn(({ method }) => (method === "HEAD" ? [404] : [200, "<html/>"]));
  const client = await openClient({ ...keys, "fs.s3a.endpoint": `http://127.0.0.1:${port}` });
  await expect(client.create("a", [line])).rejects.toMatchObject({ code: "ERR_WRONG_PROTOCOL" });
});

test("takes the region and the time from a refusal", async () => {
  const { keys } = await fakeS3();
  const date = new Date("2040-01-01T12:00:00Z").toUTCString();
  const port = await standIn(({ headers }) => {
    if (!headers.authorization.includes("/eu-west-3/"))
      return [301, "", { "x-amz-bucket-region": "eu-west-3" }];
    return [headers["x-amz-date"].startsWith("20400101") ? 200 : 403, "", { date }];
  });
  const client = await openClient({ ...keys, "fs.s3a.endpoint": `http://127.0.0.1:${port}` });
  expect(await client.exists("a")).toBe(true);
});

test("a server that repeats the request gets no secret into the error", async () => {
  const { keys } = await fakeS3();
  const customerKey = seededBytes(32).toString("base64");
  const port = await standIn(({ headers }) => {
    const said = `${headers["x-amz-security-token"]} ${headers["x-amz-server-side-encryption-customer-key"]} testkey`;
    return [400, xml("Error", xml("Code", "InvalidToken"), xml("Message", said), xml("Token-0", said))];
  });
  const client = await openClient({
    ...keys,
    "fs.s3a.endpoint": `http://127.0.0.1:${port}`,
    "fs.s3a.session.token": "the/token==",
    "fs.s3a.encryption.algorithm": "SSE-C",
    "fs.s3a.encryption.key": customerKey,
  });
  await expect(client.read("a")).rejects.toThrow('400 "InvalidToken: *** *** ***". Check the credentials.');
});

test("refuses a key that a server could read as leaving its folder", async () => {
  const { client, requests } = await start();
  const store = new S3Store(client, new StoreCalls(Infinity));
  await expect(store.exists("/logs/..\\other/file")).rejects.toMatchObject({ code: "EINVAL" });
  expect(requests).toEqual([]);
});

test("of two replays one takes a file that was set aside", async () => {
  const { client, objects } = await start();
  const folder = objectFolder(new S3Store(client, new StoreCalls(Infinity)), "/_set-aside");
  for (const name of "abcd") objects.set(`_set-aside/${name}`, line);
  const results = await Promise.allSettled([folder.rename("a", "x"), folder.rename("a", "y")]);
  expect(results.map(({ reason }) => reason?.code).sort()).toEqual(["ENOENT", undefined]);
  const winner = results[0].reason ? "y" : "x";
  expect(await folder.names()).toEqual([winner, "b", "c", "d"]);
  await folder.remove(winner);
  await expect(folder.rename("a", "z")).rejects.toMatchObject({ code: "ENOENT" });
  expect([...objects.keys()]).toEqual(["_set-aside/b", "_set-aside/c", "_set-aside/d"]);
});
