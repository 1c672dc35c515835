import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { loseReplyTo } from "../../harness/proxy-faults.ts";
import { httpServer, tcpProxy, tcpServer } from "../../harness/servers.ts";
import { CallChain, createRpcClient } from "../../src/flume/index.ts";
import { eventually, numbered, receiver } from "../agent/support.ts";
import { password, tlsFile } from "../support/tls.ts";
import { BATCH_CALL, bytes, calls, framed } from "./samples.ts";
import { thriftReceiver } from "./support.ts";

const OK = framed(bytes("82 41 01 0b 'appendBatch' 05 00 00 00"));

function clientOf(port, options = {}) {
  const client = createRpcClient({ hosts: [`127.0.0.1:${port}`], thrift: {}, ...options });
  onTestFinished(() => client.close({ timeoutMs: 0 }));
  return client;
}

const failureOf = (call) =>
  call.then(
    () => expect.unreachable(),
    (error) => error,
  );

function rawClient(port) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  const chunks = [];
  socket.on("data", (chunk) => chunks.push(chunk));
  onTestFinished(() => void socket.destroy());
  return { socket, received: () => Buffer.concat(chunks) };
}

/** Lets a test hold a handler until it says so. */
function gate() {
  let open: () => void;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  const state = { waiting: 0, open, before: () => ++state.waiting && opened };
  return state;
}

test.each(["compact", "binary"])(
  "client.type = thrift sends in order, in the %s protocol",
  async (protocol) => {
    const end = await thriftReceiver();
    const proxy = await tcpProxy(end.port);
    let first: number;
    proxy.toServer = (chunk) => {
      first ??= chunk[4];
      return chunk;
    };
    await using client = createRpcClient({
      "client.type": "THRIFT",
      hosts: "h",
      "hosts.h": `127.0.0.1:${proxy.port}`,
      protocol,
    });
    await Promise.all([
      client.append({ headers: { größe: "🐘" }, body: "line 0" }),
      client.appendBatch(numbered(250, 1).map((body) => ({ body }))),
      ...numbered(20, 251).map((body) => client.append({ body })),
    ]);
    expect(end.bodies()).toEqual(numbered(271));
    expect([end.events[0].headers.get("größe"), first, proxy.connections]).toEqual([
      "🐘",
      calls[protocol][0],
      1,
    ]);
  },
);

test("maxConnections lets that many calls overlap", async () => {
  const held = gate();
  const end = await thriftReceiver({ before: held.before });
  await using client = createRpcClient({
    "client.type": "thrift",
    hosts: "h",
    "hosts.h": end.host,
    maxConnections: 3,
  });
  const sent = Promise.all(numbered(9).map((body) => client.append({ body })));
  await eventually(() => expect(held.waiting).toBe(3));
  held.open();
  await sent;
  expect([end.bodies().sort(), end.server.connections]).toEqual([numbered(9), 3]);
});

test("FAILED leaves nothing in doubt, and skips the rest of a chain", async () => {
  const end = await thriftReceiver({ before: (batch) => expect(String(batch.body(0))).not.toBe("bad") });
  const [client, chain] = [clientOf(end.port), new CallChain()];
  const failures = await Promise.all(
    ["bad", "next"].map((body) => failureOf(client.append({ body }, { chain }))),
  );
  expect(failures).toMatchObject([{ code: "ERR_FLUME_FAILED", mayHaveRun: false }, { code: "ERR_SKIPPED" }]);
  await client.append({ body: "later" });
  expect(end.bodies()).toEqual(["later"]);
});

test("a lost reply leaves the batch in doubt, and the client reconnects", async () => {
  const end = await thriftReceiver();
  const proxy = await tcpProxy(end.port);
  const client = clientOf(proxy.port);
  loseReplyTo(proxy, "one");
  expect(await failureOf(client.append({ body: "one" }))).toMatchObject({
    code: "ERR_CONNECTION_LOST",
    mayHaveRun: true,
  });
  await client.append({ body: "two" });
  expect(end.bodies()).toEqual(["one", "two"]);
});

test("a call that is cancelled in flight is not overtaken", async () => {
  const held = gate();
  const end = await thriftReceiver({ before: (batch) => String(batch.body(0)) === "one" && held.before() });
  const [client, cancel] = [clientOf(end.port), new AbortController()];
  const first = failureOf(client.append({ body: "one" }, { signal: cancel.signal }));
  await eventually(() => expect(held.waiting).toBe(1));
  cancel.abort("enough");
  expect(await first).toBe("enough");
  const second = client.append({ body: "two" });
  held.open();
  await second;
  expect([end.bodies(), end.server.connections]).toEqual([["one", "two"], 1]);
});

test.each([
  ["ERR_FLUME_ERROR", "82 41 01 06 'append' 05 00 04 00"],
  ["ERR_FLUME_UNKNOWN", "82 41 01 06 'append' 05 00 40 00"],
  ["ERR_THRIFT_REMOTE", "82 61 01 06 'append' 18 04 'oops' 15 0c 00"],
  ["ERR_MALFORMED", "82 41 02 06 'append' 05 00 00 00"],
  ["ERR_MALFORMED", "82 41 01 06 'append' 00"],
])("%s follows the reply %s", async (code, reply) => {
  const port = await tcpServer((socket) => socket.once("data", () => socket.write(framed(bytes(reply)))));
  expect(await failureOf(clientOf(port).append({ body: "x" }))).toMatchObject({ code, mayHaveRun: true });
});

test.each([
  ["nothing", freePort, /Cannot connect to the Thrift server/],
  ["a web server", httpServer, /speaks HTTP, not Thrift/],
  ["an Avro source", async () => (await receiver()).port, /Check that the port is a Thrift server's/],
])("%s at the port is explained", async (_, start, message) => {
  await expect(clientOf(await start()).append({ body: "x" })).rejects.toThrow(message);
});

test("a silent host times out, and failover passes it and one that is down", async () => {
  const [silent, end] = [await tcpServer((socket) => socket.resume()), await thriftReceiver()];
  const timeout = await failureOf(clientOf(silent, { requestTimeoutMs: 20 }).append({ body: "x" }));
  expect(timeout).toMatchObject({ code: "ERR_TIMEOUT", mayHaveRun: true });
  const hangsUp = await tcpServer((socket) => socket.once("data", () => socket.destroy()));
  const hosts = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${hangsUp}`, end.host];
  await clientOf(0, { hosts, type: "failover" }).append({ body: "x" });
  expect(end.bodies()).toEqual(["x"]);
});

test("thrift_loadbalance shares the calls out", async () => {
  const [a, b] = [await thriftReceiver(), await thriftReceiver()];
  await using client = createRpcClient({
    "client.type": "thrift_loadbalance",
    hosts: "a b",
    "hosts.a": a.host,
    "hosts.b": b.host,
  });
  for (const body of numbered(4)) await client.append({ body });
  expect([a.events.length, b.events.length]).toEqual([2, 2]);
});

test("a list is split at Java's limit on a frame", async () => {
  const end = await thriftReceiver({ maxFrameBytes: 16_384_000 });
  await clientOf(end.port).appendBatch(Array(3).fill({ body: Buffer.alloc(6e6) }));
  expect(end.events).toHaveLength(3);
});

test("TLS is checked at both ends", async () => {
  const truststore = tlsFile("ca.pem");
  const identity = (name) => ({ keystore: tlsFile(`${name}.p12`), keystorePassword: password });
  const end = await thriftReceiver({ tls: { ...identity("server"), truststore, requireClientCert: true } });
  const send = (tls) => clientOf(end.port, { tls }).append({ body: "x" });
  await expect(send(undefined)).rejects.toThrow(/ssl and kerberos are alike/);
  await expect(send(identity("client"))).rejects.toThrow(/not trusted/);
  await expect(send({ truststore })).rejects.toThrow(/certificate/);
  await send({ truststore, ...identity("client") });
  expect(end.bodies()).toEqual(["x"]);
});

test.each([
  [{ protocol: "json" }, /protocol must be compact or binary/],
  [{ protocol: "BINARY" }, /Flume takes as compact/],
  [{ kerberos: true }, /server-principal is missing/],
  [{ "client-keytab": "k" }, /kerberos is missing, so client-keytab would have no effect/],
  [{ "client.type": "default", kerberos: true }, /kerberos would have no effect/],
])("the properties %j are refused", (properties, message) => {
  expect(() =>
    createRpcClient({ "client.type": "thrift", hosts: "h", "hosts.h": "127.0.0.1:1", ...properties }),
  ).toThrow(message);
});

test("what only Avro has is refused", async () => {
  expect(() => clientOf(1, { compression: "deflate" })).toThrow(/no compression/);
  const call = clientOf((await thriftReceiver()).port).append({ body: "x" }, { metadata: new Map() });
  await expect(call).rejects.toThrow(/no call metadata/);
});

test("a server answers a bad call with an exception, and serves the calls that were sent behind it", async () => {
  const end = await thriftReceiver();
  const { socket, received } = rawClient(end.port);
  const bad = [bytes("82 21 01 04 'ping' 00"), bytes(`${BATCH_CALL} 2c 1b 00 18 00 00 28 00 00 00`)];
  socket.write(Buffer.concat([...bad, calls.compact].map((call) => framed(call))));
  await eventually(() => expect(received().subarray(-OK.length)).toEqual(OK));
  expect(String(received())).toMatch(/no method named "ping".*no headers field/s);
  expect([end.bodies(), end.errors.length]).toEqual([["hi"], 2]);
});

test.each([
  ["is left unfinished", { frameTimeoutMs: 20 }, "ERR_TIMEOUT"],
  ["is over the limit", { maxFrameBytes: 999 }, "ERR_TOO_LARGE"],
  ["takes more than its share of memory", { maxUnfinishedBytes: 500 }, "ERR_TOO_LARGE"],
])("a frame that %s ends its connection alone", async (_, limits, code) => {
  const end = await thriftReceiver(limits);
  const client = clientOf(end.port);
  await client.append({ body: "before" });
  const { socket } = rawClient(end.port);
  socket.write(bytes(`000003e8 82 ${"00".repeat(600)}`));
  await once(socket, "close");
  await client.append({ body: "after" });
  expect([end.bodies(), end.errors]).toMatchObject([["before", "after"], [{ code }]]);
});

test("a server that closes answers the call in hand, and a client that leaves aborts its own", async () => {
  const [held, signals] = [gate(), []];
  const end = await thriftReceiver({ before: (_, { signal }) => signals.push(signal) && held.before() });
  const { socket } = rawClient(end.port);
  socket.write(framed(calls.compact));
  await eventually(() => expect(held.waiting).toBe(1));
  socket.destroy();
  await once(signals[0], "abort");
  const sent = clientOf(end.port).append({ body: "x" });
  await eventually(() => expect(held.waiting).toBe(2));
  const closed = end.server.close();
  held.open();
  await Promise.all([sent, closed]);
  expect(end.server.connections).toBe(0);
});
