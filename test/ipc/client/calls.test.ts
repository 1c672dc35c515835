import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { host, httpServer, tcpProxy, tcpServer } from "../../../harness/servers.ts";
import { defineService, RemoteError } from "../../../src/ipc/index.ts";
import { gate } from "../../support/gate.ts";
import { Echo, newClient, serve } from "../echo.ts";

test("calls share one connection, and their replies may come in any order", async () => {
  const slow = gate();
  const server = await serve({ read: (request) => slow.opened.then(() => request) });
  const proxy = await tcpProxy(server.address.port);
  const client = newClient({ maxCallsInFlight: 50 });
  const first = client.stub(Echo, { host, port: proxy.port }).read("first");
  const stub = client.stub(Echo, `${host}:${proxy.port}`);
  const requests = Array.from({ length: 5000 }, (_, i) => "é".repeat(i % 300));
  expect(await Promise.all(requests.map((request) => stub.echo(request)))).toEqual(requests);
  slow.open();
  expect(await first).toBe("first");
  expect(proxy.connections).toBe(1);
});

test("a handler learns who calls, and each user has a connection", async () => {
  const server = await serve({ read: (_, { user, realUser, peer }) => `${user} ${realUser} ${peer.host}` });
  const client = newClient();
  expect(await client.stub(Echo, server.address).read("")).toBe("alice undefined 127.0.0.1");
  const asBob = client.stub(Echo, server.address, { user: "bob", realUser: "oozie" });
  expect(await asBob.read("")).toBe("bob oozie 127.0.0.1");
});

test("errors keep their class, and fail one call only", async () => {
  const server = await serve({
    read() {
      throw new RemoteError("java.io.FileNotFoundException", "No /a\n\tat Some.where(Some.java:1)");
    },
    add: () => Promise.reject(new TypeError("oops")),
    msync: () => 7,
  });
  const client = newClient();
  const stub = client.stub(Echo, server.address);
  const failure = (call) => call.catch(({ className, detail }) => [className.split(".").at(-1), detail]);
  const other = (changes) => client.stub(defineService({ ...Echo, ...changes }), server.address).echo("");

  await expect(stub.read("")).rejects.toMatchObject({
    code: "ERR_REMOTE",
    className: "java.io.FileNotFoundException",
    message: "No /a",
    remoteStack: "\tat Some.where(Some.java:1)",
  });
  expect(await failure(stub.add(""))).toEqual(["IOException", "ERROR_APPLICATION"]);
  expect(await failure(stub.msync(""))).toEqual(["IOException", "ERROR_SERIALIZING_RESPONSE"]);
  expect(await failure(stub.unsafe(""))).toEqual(["RpcNoSuchMethodException", "ERROR_NO_SUCH_METHOD"]);
  expect(await failure(other({ protocol: "x" }))).toEqual([
    "RpcNoSuchProtocolException",
    "ERROR_NO_SUCH_PROTOCOL",
  ]);
  expect(await failure(other({ version: 2 }))).toEqual(["RPC$VersionMismatch", "ERROR_RPC_VERSION_MISMATCH"]);
  expect(await stub.echo("still up")).toBe("still up");
  expect(server.stats()).toContainEqual(expect.objectContaining({ method: "read", calls: 1, errors: 1 }));
});

test("a call can time out or be cancelled, and the others go on", async () => {
  const slow = gate();
  const server = await serve({ read: (request) => slow.opened.then(() => request) });
  const stub = newClient().stub(Echo, server.address);
  const controller = new AbortController();
  const cancelled = stub.read("a", { signal: controller.signal });
  const patient = stub.read("b");
  controller.abort(new Error("changed my mind"));
  await expect(cancelled).rejects.toThrow("changed my mind");
  await expect(stub.read("c", { timeoutMs: 5 })).rejects.toMatchObject({
    code: "ERR_TIMEOUT",
    mayHaveRun: true,
  });
  slow.open();
  expect(await patient).toBe("b");
});

test("a handler's signal aborts when its caller goes away", async () => {
  const signals = [];
  const server = await serve({ read: (_, { signal }) => signals.push(signal) && once(signal, "abort") });
  const client = newClient();
  const call = client.stub(Echo, server.address).read("");
  await vi.waitUntil(() => signals.length === 1, 30_000);
  client.close();
  await expect(call).rejects.toMatchObject({ code: "ERR_CLOSED" });
  await vi.waitUntil(() => signals[0].aborted, 30_000);
});

test("a refused port, a web server and a silent close are told apart", async () => {
  const call = (port) => newClient().stub(Echo, { host, port }).echo("");
  await expect(call(await freePort())).rejects.toMatchObject({ code: "ERR_CONNECT", mayHaveRun: false });
  await expect(call(await httpServer())).rejects.toThrow(/replied with HTTP, not Hadoop IPC/);
  await expect(call(await tcpServer((socket) => socket.end()))).rejects.toMatchObject({
    code: "ERR_CONNECTION_LOST",
    mayHaveRun: true,
  });
});

test("a reply over the limit is refused", async () => {
  const stub = newClient({ maxReplyBytes: 1000 }).stub(Echo, (await serve()).address);
  await expect(stub.echo("x".repeat(1000))).rejects.toMatchObject({ code: "ERR_TOO_LARGE" });
  expect(await stub.echo("small")).toBe("small");
});
