import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { host, tcpProxy, tcpServer } from "../../harness/servers.ts";
import { createClient, createServer, DeclaredError } from "../../src/avro/index.ts";
import { SchemaService } from "../../src/avro/schema/schema-service.ts";
import { AvroReader } from "../../src/avro/wire/binary.ts";
import { ClientHandshake, ServerHandshake } from "../../src/avro/wire/handshake.ts";
import { fakeClock } from "../support/clock.ts";

const value = (type) => [{ name: "value", type }];
const protocol = {
  protocol: "Sample",
  namespace: "test",
  types: [
    { type: "error", name: "Refused", fields: value("string") },
    { type: "record", name: "Link", fields: value(["null", "Link"]) },
  ],
  messages: {
    echo: { request: value("long"), response: "long", errors: ["Refused"] },
    note: { request: value("string"), response: "null", "one-way": true },
    nulls: { request: value({ type: "array", items: "null" }), response: "null" },
    chain: { request: value("Link"), response: "null" },
  },
};
const withMessages = (messages) => ({ ...protocol, messages: { ...protocol.messages, ...messages } });
const untilAbort = (_, { signal }) => once(signal, "abort").then(() => 0);

async function start(handlers = {}, options = {}) {
  const defaults = { echo: ({ value }) => value, note() {}, nulls() {}, chain() {} };
  const server = await createServer(protocol, { ...defaults, ...handlers }, options);
  onTestFinished(() => server.close({ timeoutMs: 0 }));
  return { server, port: server.address.port };
}

function clientOf(port, options = {}, source = protocol) {
  const client = createClient(source, { port, ...options });
  onTestFinished(() => client.close({ timeoutMs: 0 }));
  return client;
}

test("the handshake has three outcomes, and a bounded cache", async () => {
  const server = new ServerHandshake(new SchemaService(protocol));
  const clientWith = (doc) => new ClientHandshake(new SchemaService({ ...protocol, doc }));
  const shake = async (client, withText = false) => {
    const { prefix } = await server.answer(new AvroReader(client.request({ withText })));
    await client.accept(new AvroReader(prefix));
    return ["BOTH", "CLIENT", "NONE"][prefix[0] / 2];
  };
  expect(await shake(clientWith(undefined))).toBe("BOTH");
  const other = clientWith("other");
  expect([await shake(other), await shake(other, true)]).toEqual(["NONE", "BOTH"]);
  expect(await shake(clientWith("other"))).toBe("CLIENT");
  for (let count = 0; count < 64; count++) await shake(clientWith(`${count}`), true);
  expect(await shake(other)).toBe("NONE");
});

test("longs, metadata and pings", async () => {
  const echo = ({ value }, { metadata, replyMetadata }) =>
    replyMetadata.set("back", metadata.get("out")) && value;
  const client = clientOf((await start({ echo })).port);
  await client.ping();
  const options = { metadata: new Map([["out", Buffer.of(1)]]), onReplyMetadata: vi.fn() };
  for (const value of [2n ** 63n - 1n, -(2n ** 63n)])
    expect(await client.methods.echo({ value }, options)).toBe(value);
  expect(options.onReplyMetadata).toHaveBeenCalledWith(new Map([["back", Buffer.of(1)]]));
  await client.ping();
});

test("__proto__ is an ordinary key of a map, also where schemas are resolved", async () => {
  const mapOf = (values) => ({ type: "map", values: { type: "map", values } });
  const sourceOf = (type) => ({
    protocol: "P",
    messages: { echo: { request: value(mapOf(type)), response: mapOf("double") } },
  });
  await using server = await createServer(sourceOf("double"), { echo: ({ value }) => value });
  const json = '{"__proto__":{"__proto__":1,"a":2},"b":{}}';
  for (const type of ["double", "int"]) {
    const { methods } = clientOf(server.address.port, {}, sourceOf(type));
    expect(JSON.stringify(await methods.echo({ value: JSON.parse(json) }))).toBe(json);
  }
});

test("errors of each kind leave the connection open", async () => {
  const echo = ({ value }) =>
    Promise.reject(value ? new Error("a\nbug") : new DeclaredError("Refused", { value: "no" }));
  const proxy = await tcpProxy((await start({ echo })).port);
  const { methods } = clientOf(proxy.port);
  await expect(methods.echo({ value: 0 })).rejects.toMatchObject({
    type: "test.Refused",
    value: { value: "no" },
  });
  await expect(methods.echo({ value: 1 })).rejects.toMatchObject({ code: "ERR_AVRO_REMOTE", text: "a\nbug" });
  await expect(methods.echo({ value: "1" })).rejects.toThrow('value must be "long"');
  await expect(methods.nulls({ value: Array(200_000).fill(null) })).rejects.toThrow(/holds over/);
  const deep = Array(150)
    .fill()
    .reduce((value) => ({ value }), null);
  await expect(methods.chain({ value: deep })).rejects.toThrow(/nested over/);
  expect(await methods.nulls({ value: [null] })).toBe(null);
  expect(proxy.connections).toBe(1);
});

test("differing schemas are resolved, and a first call runs once", async () => {
  const echo = vi.fn(({ value }) => value);
  const { port } = await start({ echo });
  const source = withMessages({
    echo: { request: [{ name: "extra", type: "string" }, ...value("int")], response: "double" },
    note: { request: value("string"), response: "null" },
    added: { request: [], response: "null" },
  });
  for (const { methods } of [clientOf(port, {}, source), clientOf(port, {}, source)]) {
    expect(await methods.echo({ extra: "x", value: 5 })).toBe(5);
    await expect(methods.added()).rejects.toMatchObject({ code: "ERR_AVRO_INCOMPATIBLE" });
    await expect(methods.note({ value: "" })).rejects.toThrow(/one-way/);
  }
  expect(echo.mock.calls.map(([{ value }]) => value)).toEqual([5n, 5n]);
});

test("a response that cannot be resolved fails its call alone", async () => {
  const source = withMessages({ echo: { request: value("long"), response: "string" } });
  const client = clientOf((await start()).port, { maxCallsInFlight: 1 }, source);
  const outcomes = await Promise.allSettled([client.methods.echo({ value: 1 }), client.ping()]);
  expect(outcomes).toMatchObject([{ reason: { code: "ERR_AVRO_INCOMPATIBLE" } }, { status: "fulfilled" }]);
});

test.each(["none", "deflate"])(
  "one-way calls arrive even when the client closes at once, with compression %s",
  async (compression) => {
    const notes = [];
    const note = ({ value }) => new Promise((resolve) => setTimeout(resolve, 1, notes.push(value)));
    const client = clientOf((await start({ note }, { maxCallsPerConnection: 1, compression })).port, {
      compression,
    });
    const sent = [..."abcdefghij"];
    await Promise.all([...sent.map((value) => client.methods.note({ value })), client.close()]);
    await vi.waitFor(() => expect(notes).toEqual(sent), 10_000);
  },
);

test("a hundred first calls share a handshake, and cancelling its carrier harms no other", async () => {
  const proxy = await tcpProxy((await start()).port);
  const cancel = new AbortController();
  proxy.toServer = (chunk) => cancel.abort(new Error("cancelled")) ?? chunk;
  const { methods } = clientOf(proxy.port, {}, { ...protocol, doc: "another hash" });
  const first = methods.echo({ value: 0 }, { signal: cancel.signal });
  const values = Array.from({ length: 99 }, (_, index) => BigInt(index));
  const others = Promise.all(values.map((value) => methods.echo({ value })));
  await expect(first).rejects.toThrow("cancelled");
  expect(await others).toEqual(values);
  expect(proxy.connections).toBe(1);
});

test("a stall gives the connect timeout before the handshake's reply, and the request timeout after", async () => {
  const silent = clientOf(await tcpServer(() => {}), { connectTimeoutMs: 50 });
  await expect(silent.ping()).rejects.toMatchObject({ code: "ERR_CONNECT_TIMEOUT" });
  using clock = fakeClock();
  const echo = (...call) => clock.advance(50).then(() => untilAbort(...call));
  const client = clientOf((await start({ echo })).port, { requestTimeoutMs: 50 });
  await client.ping();
  await expect(client.methods.echo({ value: 1 })).rejects.toMatchObject({
    code: "ERR_TIMEOUT",
    mayHaveRun: true,
  });
  await client.ping();
});

test("a server runs only so many calls at once, and answers them before it closes", async () => {
  const held = [];
  const echo = () => new Promise((resolve) => held.push(resolve));
  const { server, port } = await start({ echo }, { maxCallsPerConnection: 2 });
  const client = clientOf(port);
  await client.ping();
  const calls = Promise.allSettled([1, 2, 3].map((value) => client.methods.echo({ value })));
  await vi.waitFor(() => expect(held).toHaveLength(2), 10_000);
  const closed = server.close();
  for (const resolve of held) resolve(7);
  expect((await calls).map((call) => call.value ?? call.reason.code)).toEqual([
    7n,
    7n,
    "ERR_CONNECTION_LOST",
  ]);
  await closed;
});

test.each([
  ["GET / HTTP/1.1\r\n\r\n", "ERR_WRONG_PROTOCOL"],
  ["\0\0\0\x01\0\0\0\x01\x7f\0\0\0", "ERR_TOO_LARGE"],
  ["\0\0\0\x01\0\0\0\x01\0\0\0\x01x", "ERR_MALFORMED"],
  ["\0\0\0\x01\0", "ERR_TIMEOUT"],
])("%j costs only its own connection", async (bytes, code) => {
  const onError = vi.fn();
  const { port } = await start({}, { onError, frameTimeoutMs: 50 });
  const client = clientOf(port);
  await client.ping();
  const socket = connect(port, host).on("error", () => {});
  socket.resume().write(bytes);
  await new Promise((resolve) => socket.on("close", resolve));
  expect(onError.mock.calls.map(([error]) => error.code)).toEqual([code]);
  expect(await client.methods.echo({ value: 1 })).toBe(1n);
});
