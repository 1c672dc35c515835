import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { projectRoot, run } from "../../../harness/process.ts";
import { host, tcpProxy } from "../../../harness/servers.ts";
import { JavaClass } from "../../../src/ipc/errors.ts";
import { defineService, hedgingProvider, noRetry, RemoteError } from "../../../src/ipc/index.ts";
import { ProtocolInfo } from "../../../src/ipc/server/protocol-info.ts";
import { encodeRequest } from "../../../src/ipc/wire.ts";
import { fakeClock } from "../../support/clock.ts";
import { gate } from "../../support/gate.ts";
import { Echo, newClient, serve } from "../echo.ts";
import { clientId } from "../raw.ts";

test("an idle connection closes, and the next call opens another", async () => {
  const proxy = await tcpProxy((await serve()).address.port);
  let closed: Promise<unknown>;
  proxy.toServer = (chunk, { client }) => {
    closed = once(client, "close");
    return chunk;
  };
  const stub = newClient({ idleTimeoutMs: 5 }).stub(Echo, { host, port: proxy.port }, { retry: noRetry });
  await stub.echo("");
  await closed;
  expect([await stub.echo("again"), proxy.connections]).toEqual(["again", 2]);
});

test("a client pings while it waits", async () => {
  const busy = gate();
  const proxy = await tcpProxy((await serve({ read: () => busy.opened.then(() => "done") })).address.port);
  const pingStart = encodeRequest({ callId: -4, clientId, retryCount: -1 }).subarray(0, 12);
  proxy.toServer = (chunk) => {
    if (chunk.includes(pingStart)) busy.open();
    return chunk;
  };
  expect(await newClient({ pingIntervalMs: 5 }).stub(Echo, { host, port: proxy.port }).read("")).toBe("done");
});

test("connect retries reach a server that starts late", async () => {
  const port = await freePort();
  const call = newClient({ connectRetries: 5000, connectRetryDelayMs: 5 })
    .stub(Echo, { host, port })
    .echo("late");
  await expect(newClient().stub(Echo, { host, port }).echo("")).rejects.toThrow("refused");
  await serve({}, { port });
  expect(await call).toBe("late");
});

test("a connection that went silent is replaced after a timeout", async () => {
  const proxy = await tcpProxy((await serve()).address.port);
  const stub = newClient().stub(Echo, { host, port: proxy.port });
  await stub.echo("");
  proxy.toClient = (chunk) => (proxy.connections > 1 ? chunk : undefined);
  await expect(stub.echo("", { timeoutMs: 20 })).rejects.toMatchObject({ code: "ERR_TIMEOUT" });
  expect(await stub.echo("back")).toBe("back");
});

test("a silent connection is replaced even if every caller gives up before the client's timeout", async () => {
  const proxy = await tcpProxy((await serve()).address.port);
  proxy.toClient = (chunk) => (proxy.connections > 1 ? chunk : undefined);
  const stub = newClient({ timeoutMs: 200, idleTimeoutMs: Infinity }).stub(Echo, { host, port: proxy.port });
  const call = () => stub.echo("back", { signal: AbortSignal.timeout(100), timeoutMs: Infinity });
  expect(await vi.waitFor(call, { timeout: 4000, interval: 1 })).toBe("back");
});

test("cancelled calls do not pile up in front of a server that has stopped reading", async () => {
  const busy = gate();
  const read = vi.fn(() => busy.opened.then(() => ""));
  const { address } = await serve({ read }, { handlers: 1, queueSize: 1 });
  const stub = newClient({ maxCallsInFlight: 1 }).stub(Echo, address);
  await stub.echo("");
  const request = "x".repeat(2 ** 20);
  for (let calls = 0; calls < 80; calls++)
    await stub.read(request, { signal: AbortSignal.timeout(1) }).catch(() => {});
  busy.open();
  await stub.echo("");
  expect(read.mock.calls.length).toBeLessThan(60);
});

test("hedging ends when a standby is listed twice", async () => {
  const { address } = await serve({ read: () => Promise.reject(new RemoteError(JavaClass.standby, "no")) });
  const stub = newClient().stub(Echo, hedgingProvider([address, { ...address }]), { retry: noRetry });
  await expect(stub.read("")).rejects.toMatchObject({ className: JavaClass.standby });
});

test("a closing server gives a slow reader its whole reply", async () => {
  using clock = fakeClock();
  const size = 24 * 2 ** 20;
  let closed: Promise<void>;
  const server = await serve({
    read() {
      closed = server.close({ timeoutMs: 60_000 });
      return "x".repeat(size);
    },
  });
  const proxy = await tcpProxy(server.address.port);
  proxy.toClient = (chunk, link) => {
    proxy.toClient = (next) => next;
    link.server.pause();
    void clock.advance(2200).then(() => link.server.resume());
    return chunk;
  };
  const stub = newClient().stub(Echo, { host, port: proxy.port }, { retry: noRetry });
  expect((await stub.read("")).length).toBe(size);
  await closed;
});

test("an idle client does not keep the process alive", async () => {
  const read = vi.fn(() => "");
  const { address } = await serve({ read });
  const script = `
    import { defineService, IpcClient } from "howdah/ipc";
    const none = { encode: () => Buffer.alloc(0), decode() {} };
    const service = defineService({ protocol: "test.Echo", methods: { read: { request: none, response: none } } });
    const stub = new IpcClient({ idleTimeoutMs: 1e9, timeoutMs: Infinity }).stub(service, "${host}:${address.port}");
    await stub.read();
    await stub.read();`;
  const { code } = await run(process.execPath, ["--input-type=module", "-e", script], { cwd: projectRoot });
  expect([code, read.mock.calls.length]).toEqual([0, 2]);
});

test("a server says which versions of a protocol it has", async () => {
  const info = newClient().stub(ProtocolInfo, (await serve()).address);
  expect(await info.getProtocolVersions({ protocol: "test.Echo" })).toEqual({
    protocolVersions: [{ rpcKind: "RPC_PROTOCOL_BUFFER", versions: [1] }],
  });
  expect(await info.getProtocolVersions({ protocol: "other" })).toEqual({ protocolVersions: [] });
});

test("a call whose retry cannot connect still says that it may have run", async () => {
  const server = await serve({ add: () => server.close({ timeoutMs: 0 }).then(() => "") });
  const stub = newClient().stub(Echo, server.address);
  await expect(stub.add("")).rejects.toMatchObject({ code: "ERR_CONNECT", mayHaveRun: true });
  await expect(stub.add("")).rejects.toMatchObject({ code: "ERR_CONNECT", mayHaveRun: false });
});

test("Infinity turns off the idle timeout and the pings", async () => {
  using clock = fakeClock();
  const proxy = await tcpProxy(
    (await serve({ read: () => clock.advance(5000).then(() => "") })).address.port,
  );
  const pingStart = encodeRequest({ callId: -4, clientId, retryCount: -1 }).subarray(0, 12);
  let pings = 0;
  proxy.toServer = (chunk) => {
    if (chunk.includes(pingStart)) pings++;
    return chunk;
  };
  const client = newClient({ idleTimeoutMs: Infinity, pingIntervalMs: Infinity });
  const stub = client.stub(Echo, { host, port: proxy.port });
  await stub.read("");
  await clock.advance(5000);
  await stub.read("");
  expect([proxy.connections, pings]).toEqual([1, 0]);
});

test("a limit of 0, and a list that names no method, are refused", () => {
  expect(() => newClient({ timeoutMs: 0 })).toThrow("timeoutMs is 0. Give a number above 0, or Infinity.");
  expect(() => defineService({ protocol: "P", methods: Echo.methods, atMostOnce: ["Add"] })).toThrow(
    "P has no method Add. Its methods are echo, read, add",
  );
});
