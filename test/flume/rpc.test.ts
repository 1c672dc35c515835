import { describe, expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { createClient, createServer } from "../../src/avro/index.ts";
import { createEventServer, createRpcClient } from "../../src/flume/index.ts";
import { flumeProtocol } from "../../src/flume/protocol.ts";
import { clientOf, receiver } from "./support.ts";

const numbered = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => ({ body: `${from + index}` }));
const bodies = (events) => events.map(({ body }) => body.toString());

test("headers and bodies arrive unchanged", async () => {
  const { port, events } = await receiver();
  const client = clientOf(port);
  const headers = new Map([
    ["__proto__", "plain"],
    ["größe", "🐘"],
    ["", ""],
  ]);
  const large = seededBytes(300_000);
  await client.append({ headers, body: "é" });
  await client.appendBatch([{ body: "" }, { headers: { a: "b" }, body: large }]);
  await client.appendBatch([]);
  expect(events.map((event) => event.headers)).toEqual([headers, new Map(), new Map([["a", "b"]])]);
  expect(bodies(events.slice(0, 2))).toEqual(["é", ""]);
  expect(events[2].body.equals(large)).toBe(true);
});

test("calls made at once keep their order, whether or not they are cut into chunks", async () => {
  const { port, events, sizes } = await receiver();
  const client = clientOf(port, { "batch-size": 10 });
  const calls = [
    client.appendBatch(numbered(3)),
    client.appendBatch(numbered(25, 3)),
    client.append({ body: "28" }),
    client.appendBatch(numbered(11, 29)),
    client.appendBatch(numbered(30, 40), { metadata: new Map() }),
  ];
  await client.close();
  await Promise.all(calls);
  expect(bodies(events)).toEqual(bodies(numbered(70)));
  expect(sizes).toEqual([3, 10, 10, 5, 1, 10, 1, 30]);
  await expect(client.append({ body: "late" })).rejects.toMatchObject({
    code: "ERR_CLOSED",
    mayHaveRun: false,
  });
});

test("events that together are over the limit on a frame go in several calls, in order", async () => {
  const sizes = [];
  const client = clientOf((await receiver({ onBatch: (batch) => sizes.push(batch.length) })).port);
  const large = Array(66).fill({ body: Buffer.alloc(2 ** 20) });
  await Promise.all([client.appendBatch(large), client.append({ body: "last" })]);
  expect(sizes).toEqual([33, 33, 1]);
});

test.each([{ onBatch: undefined }, { maxBatchesPerConnection: 0 }])("a server refuses %o", async (option) => {
  await expect(createEventServer({ onBatch() {}, ...option })).rejects.toThrow(Object.keys(option)[0]);
});

test("batches overlap on the way to our server, which says that it keeps order", async () => {
  const held = [];
  const onBatch = (batch) => batch.length > 1 && new Promise((release) => held.push(release));
  const client = clientOf((await receiver({ onBatch, maxBatchesPerConnection: 8 })).port);
  await client.append({ body: "first" });
  const calls = [1, 2, 3].map(() => client.appendBatch(numbered(2)));
  await vi.waitFor(() => expect(held).toHaveLength(3), 10_000);
  for (const release of held) release();
  await Promise.all(calls);
});

test("a throwing handler gives FAILED, and the error says how much was accepted", async () => {
  const onError = vi.fn();
  const onBatch = (batch) => {
    if (batch.body(0).toString() === "4") throw new Error("full");
  };
  const client = clientOf((await receiver({ onBatch, onError })).port, { "batch-size": 2 });
  const failed = { code: "ERR_FLUME_FAILED", mayHaveRun: false };
  await expect(client.append({ body: "4" })).rejects.toMatchObject(failed);
  await expect(client.appendBatch(numbered(9))).rejects.toMatchObject({
    accepted: 4,
    mayHaveRun: true,
    cause: failed,
  });
  expect(onError.mock.calls.map(([error]) => error.message)).toEqual(["full", "full"]);
});

test("metadata reaches the handler", async () => {
  const onBatch = vi.fn();
  const metadata = new Map([["identity", seededBytes(20_000)]]);
  await clientOf((await receiver({ onBatch })).port).appendBatch(numbered(1), { metadata });
  expect(onBatch.mock.calls[0][1]).toMatchObject({ metadata, peer: { host: "127.0.0.1" } });
});

test("the client outlives a receiver that is not up yet, and a lost acknowledgement", async () => {
  const port = await freePort();
  const early = clientOf(port);
  await expect(early.append({ body: "0" })).rejects.toMatchObject({ code: "ERR_CONNECT", mayHaveRun: false });
  const { events } = await receiver({ port });
  await early.append({ body: "1" });

  const proxy = await tcpProxy(port);
  const client = clientOf(proxy.port);
  proxy.toClient = () => proxy.cut();
  const outcomes = await Promise.allSettled([
    client.append({ body: "2" }),
    client.append({ body: "unsent" }),
  ]);
  expect(outcomes.map(({ reason }) => [reason.code, reason.mayHaveRun])).toEqual([
    ["ERR_CONNECTION_LOST", true],
    ["ERR_CONNECTION_LOST", false],
  ]);
  proxy.toClient = (chunk) => chunk;
  await client.append({ body: "3" });
  expect(bodies(events)).toEqual(["1", "2", "3"]);
});

describe("a peer with another hash", () => {
  test("gets one batch at a time, and can answer UNKNOWN", async () => {
    let running = 0;
    let most = 0;
    const appendBatch = async () => {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve, 2));
      running--;
      return "OK";
    };
    const server = await createServer(flumeProtocol, { append: () => "UNKNOWN", appendBatch });
    onTestFinished(() => server.close());
    const client = clientOf(server.address.port);
    await Promise.all(numbered(10).map((event) => client.appendBatch([event])));
    expect(most).toBe(1);
    await expect(client.append({ body: "" })).rejects.toMatchObject({
      code: "ERR_FLUME_UNKNOWN",
      mayHaveRun: true,
    });
  });

  test.each([[[]], [[{ name: "priority", type: "long", default: 7 }]]])(
    "may add the fields %j",
    async (fields) => {
      const protocol = structuredClone(flumeProtocol);
      protocol.types[1].fields.unshift(...fields);
      const { port, events } = await receiver();
      await using client = createClient(protocol, { port });
      const event = { headers: { ["__proto__"]: "b" }, body: Buffer.from("x") };
      expect(await client.methods.append({ event })).toBe("OK");
      expect(await client.methods.appendBatch({ events: [event, event] })).toBe("OK");
      expect(events).toEqual(Array(3).fill({ ...event, headers: new Map([["__proto__", "b"]]) }));
    },
  );
});

describe("properties", () => {
  const base = { hosts: "h1", "hosts.h1": "127.0.0.1:1" };

  test.each([
    [{ hosts: " " }, /hosts is not set/],
    [{ hosts: "h2 h1" }, /hosts\.h2 is not set/],
    [{ "hosts.h1": "nowhere" }, /host:port/],
    [{ "batch-size": "many" }, /batch-size must be a whole number/],
    [{ ssl: "yes" }, /ssl must be true or false/],
    [{ tls: true }, /tls is not a Flume property/],
    [{ hosts: ["127.0.0.1:1"], ssl: true }, /The option here is tls/],
    [{ hosts: ["a:1", "b:1"], "client.type": "default_failover" }, /the option is type/],
    [{ hosts: "a:1" }, /aliases, not addresses/],
    [{ "compression-type": "gzip" }, /compression-type must be none or deflate/],
    [{ "client.type": "corba" }, /client\.type must be default or/],
    [{ "client.type": "default_failover", "max-attempts": 0 }, /1 or more/],
  ])("%j is refused", (properties, message) => {
    expect(() => createRpcClient({ ...base, ...properties })).toThrow(message);
  });

  test("blanks, letter case and Flume's floors are tolerated", () => {
    expect(createRpcClient({ ...base, "client.type": " DEFAULT ", "batch-size": " 7 " }).batchSize).toBe(7);
    expect(createRpcClient({ ...base, ssl: false, "batch-size": 0 }).batchSize).toBe(100);
  });

  test.each([{ ssl: true }, { ipFilter: "true" }, { "compression-type": "deflate" }])(
    "a server refuses %j, and does not listen unprotected",
    async (option) => {
      await expect(createEventServer({ onBatch() {}, ...option })).rejects.toThrow(Object.keys(option)[0]);
    },
  );
});
