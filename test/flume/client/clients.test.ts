import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import { createServer } from "../../../src/avro/index.ts";
import { CallChain, createRpcClient } from "../../../src/flume/index.ts";
import { flumeProtocol } from "../../../src/flume/protocol.ts";
import { tempDir } from "../../support/temp.ts";
import { receiver } from "../support.ts";

const at = (port) => `127.0.0.1:${port}`;
const numbers = (count) => Array.from({ length: count }, (_, index) => `${index}`);
const eventsOf = (texts) => texts.map((body) => ({ body }));
const codesOf = async (calls) => (await Promise.allSettled(calls)).map(({ reason }) => reason?.code);

function clientOf(ports, options = {}) {
  const client = createRpcClient({ hosts: ports.map(at), ...options });
  onTestFinished(() => client.close({ timeoutMs: 0 }));
  return client;
}

/** A receiver that answers FAILED whenever `refuses` says so. */
async function collector(refuses = () => false, options = {}) {
  const state = { bodies: [], calls: 0, refuses };
  async function onBatch(batch) {
    const bodies = [...batch].map(({ body }) => `${body}`);
    state.calls++;
    if (await state.refuses(bodies)) throw new Error("full");
    state.bodies.push(...bodies);
  }
  return Object.assign(state, await receiver({ onBatch, ...options }));
}

describe("failover", () => {
  const type = "failover";

  test("stays with a host until it fails, wraps round, and repeats no accepted chunk", async () => {
    const a = await collector((bodies) => bodies.includes("2"));
    const b = await collector((bodies) => bodies.includes("6"));
    const onFailover = vi.fn();
    await clientOf([a.port, b.port], { type, batchSize: 2, onFailover }).appendBatch(eventsOf(numbers(8)));
    expect([a.bodies.join(""), b.bodies.join("")]).toEqual(["0167", "2345"]);
    expect(onFailover.mock.calls.map(([, host]) => host)).toEqual([at(a.port), at(b.port)]);
  });

  test("calls made at once keep their order across a lost connection", async () => {
    const [a, b] = [await collector(), await collector()];
    const proxy = await tcpProxy(a.port);
    proxy.toServer = () => proxy.cut();
    const client = clientOf([proxy.port, b.port], { type });
    await Promise.all(numbers(20).map((body) => client.append({ body })));
    expect(b.bodies).toEqual(numbers(20));
  });

  test("each connection is reported", async () => {
    const changes = [];
    const onConnection = (change) => changes.push(change);
    const client = clientOf([await freePort(), (await collector()).port], { type, onConnection });
    await client.append({ body: "" });
    await client.close();
    await vi.waitFor(() => expect(changes).toEqual(["failed", "opened", "closed"]), 10_000);
  });

  test("max-attempts counts sends, and not hosts that cannot be reached", async () => {
    const full = await collector(() => true);
    const ports = [await freePort(), full.port];
    const failed = { code: "ERR_FLUME_HOSTS_FAILED", mayHaveRun: false };
    await expect(clientOf(ports, { type, maxAttempts: 3 }).append({ body: "" })).rejects.toMatchObject(
      failed,
    );
    expect(full.calls).toBe(3);
    const nobody = clientOf([ports[0], await freePort()], { type, maxAttempts: 1e9 });
    await expect(nobody.append({ body: "" })).rejects.toThrow(/refused.*refused/);
  });

  test("the error says so if any attempt may have stored the events", async () => {
    const proxy = await tcpProxy((await collector()).port);
    proxy.toClient = () => proxy.cut();
    const client = clientOf([proxy.port, (await collector(() => true)).port], { type });
    const doubt = { mayHaveRun: true, cause: { code: "ERR_FLUME_FAILED" } };
    await expect(client.append({ body: "" })).rejects.toMatchObject(doubt);
  });
});

describe("load balancing", () => {
  const type = "loadbalance";

  test("round robin, from a properties file", async () => {
    const [a, b] = [await collector(), await collector()];
    const file = join(tempDir(), "client.properties");
    const lines = [
      "client.type = DEFAULT_LoadBalance ",
      "hosts = a unset b",
      `hosts.a ${at(a.port)}`,
      `hosts.b=${at(b.port)}`,
    ];
    writeFileSync(file, `\ufeff${lines.join("\r\n")}`);
    await using client = await createRpcClient(file);
    for (const body of numbers(4)) await client.append({ body });
    expect([a.bodies.join(""), b.bodies.join("")]).toEqual(["02", "13"]);
  });

  test("random and custom selectors", async () => {
    const [a, b] = [await collector(), await collector()];
    const ports = [a.port, b.port];
    await clientOf(ports, { type, hostSelector: (hosts) => hosts.toReversed() }).append({ body: "" });
    expect([a.calls, b.calls]).toEqual([0, 1]);
    await clientOf(ports, { type, hostSelector: "random", batchSize: 1 }).appendBatch(eventsOf(numbers(60)));
    expect([a.calls > 0, b.calls > 1, a.calls + b.calls]).toEqual([true, true, 61]);
    const lost = clientOf(ports, { type, hostSelector: () => [] }).append({ body: "" });
    await expect(lost).rejects.toThrow(/hostSelector gave/);
  });

  test.each([
    [false, 3],
    [true, 1],
  ])("with backoff %s, a failing host gets %i of six calls", async (backoff, calls) => {
    const clock = vi.spyOn(performance, "now").mockReturnValue(0);
    onTestFinished(() => clock.mockRestore());
    const [a, b] = [await collector(() => true), await collector()];
    await clientOf([a.port, b.port], { type, backoff, batchSize: 1 }).appendBatch(eventsOf(numbers(6)));
    expect([a.calls, b.bodies]).toEqual([calls, numbers(6)]);
  });
});

test.each(["failover", "loadbalance"])(
  "a %s client passes over a frozen host until it answers again",
  async (type) => {
    const [frozen, other] = [await collector(), await collector()];
    const proxy = await tcpProxy(frozen.port);
    const timedOut = [];
    const onFailover = ({ code }) => code !== "ERR_FLUME_FAILED" && timedOut.push(code);
    const client = clientOf([proxy.port, other.port], { type, onFailover, maxAttempts: 3 });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
    onTestFinished(() => void vi.useRealTimers());
    const swallowed = new Promise((resolve) => {
      proxy.toServer = () => void resolve();
    });
    const first = client.append({ body: "0" });
    await swallowed;
    await vi.advanceTimersByTimeAsync(20_001);
    await first;
    // From here on the clock stands still, so a batch that went to the frozen host would never end.
    for (const body of numbers(6).slice(1)) await client.append({ body });
    other.refuses = () => true;
    await expect(client.append({ body: "refused" })).rejects.toMatchObject({ mayHaveRun: false });
    expect([other.bodies, timedOut]).toEqual([numbers(6), ["ERR_CONNECT_TIMEOUT"]]);

    vi.useRealTimers();
    await vi.waitFor(() => expect(proxy.connections).toBe(2), 30_000);
    proxy.toServer = (chunk) => chunk;
    proxy.cut();
    await vi.waitFor(() => client.append({ body: "back" }), 30_000);
    expect(frozen.bodies).toEqual(["back"]);
  },
);

describe("batches in flight together", () => {
  const failed = "ERR_FLUME_FAILED";
  const skipped = "ERR_SKIPPED";

  test.each([1, 8])(
    "none of a chain overtakes one that is refused, with %i handled at once",
    async (most) => {
      let sent = "";
      // Batch 1 is refused only once the batches behind it are on their way.
      const refusesLate = ([body]) =>
        body === "1" && vi.waitFor(() => expect(sent).toContain("append\0\x025"), 30_000).then(() => true);
      const server = await collector(refusesLate, { maxBatchesPerConnection: most });
      const proxy = await tcpProxy(server.port);
      proxy.toServer = (chunk) => {
        sent += chunk;
        return chunk;
      };
      const client = clientOf([proxy.port]);
      await client.append({ body: "first" });
      expect(client.maxBatchesInFlight).toBe(6);
      const chain = new CallChain();
      const calls = numbers(7).map((body) => client.append({ body }, { chain }));
      expect(await codesOf([...calls, client.append({ body: "apart" })])).toEqual([
        ...[undefined, failed, ...Array(5).fill(skipped), undefined],
      ]);
      await client.append({ body: "anew" }, { chain: new CallChain() });
      expect(server.bodies).toEqual(["first", "0", "apart", "anew"]);
    },
  );

  test.each(["default", "loadbalance"])(
    "a chain holds on a server that ignores it, with type %s",
    async (type) => {
      const append = vi.fn(() => "FAILED");
      await using server = await createServer(flumeProtocol, { append, appendBatch: append });
      const client = clientOf([server.address.port, await freePort()], { type });
      const chain = new CallChain();
      const [, ...later] = await codesOf(numbers(3).map((body) => client.append({ body }, { chain })));
      expect([later, append.mock.calls.length, client.maxBatchesInFlight]).toEqual([
        [skipped, skipped],
        1,
        1,
      ]);
    },
  );

  test("after a timeout, a batch on the new connection waits for those on the old", async () => {
    let release = () => {};
    const held = new Promise((resolve) => {
      release = resolve;
    });
    const server = await collector(([body]) => body === "slow" && held);
    const client = clientOf([server.port], { requestTimeoutMs: 60_000 });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
    onTestFinished(() => void vi.useRealTimers());
    await client.append({ body: "first" });
    const slow = codesOf([client.append({ body: "slow" })]);
    await vi.advanceTimersByTimeAsync(30_000);
    const behind = client.append({ body: "behind" });
    await vi.advanceTimersByTimeAsync(30_001);
    expect(await slow).toEqual(["ERR_TIMEOUT"]);
    vi.useRealTimers();
    const later = client.append({ body: "later" });
    // Had the client dialled at once, its call would be through before that of a client made after it.
    await clientOf([server.port]).append({ body: "another's" });
    release(false);
    await Promise.all([behind, later]);
    expect(server.bodies).toEqual(["first", "another's", "slow", "behind", "later"]);
  });

  test("waiting behind earlier batches does not count against a batch's time", async () => {
    const releases = [];
    let onHeld = () => {};
    const server = await collector(
      ([body]) => body !== "first" && new Promise((resolve) => onHeld(releases.push(resolve))),
    );
    const nextHeld = () =>
      new Promise((resolve) => {
        onHeld = resolve;
      });
    const client = clientOf([server.port], { requestTimeoutMs: 60_000 });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
    onTestFinished(() => void vi.useRealTimers());
    await client.append({ body: "first" });
    let held = nextHeld();
    const calls = numbers(4).map((body) => codesOf([client.append({ body })]));
    for (const call of calls.slice(0, 3)) {
      await held;
      held = nextHeld();
      await vi.advanceTimersByTimeAsync(50_000);
      releases.shift()(false);
      expect(await call).toEqual([undefined]);
    }
    await held;
    await vi.advanceTimersByTimeAsync(60_001);
    expect(await calls[3]).toEqual(["ERR_TIMEOUT"]);
    releases.shift()(false);
    vi.useRealTimers();
  });

  test("they overlap on the way to any server when the user asks", async () => {
    const held = [];
    const appendBatch = () => new Promise((resolve) => held.push(resolve));
    await using server = await createServer(flumeProtocol, { append: () => "OK", appendBatch });
    const client = clientOf([server.address.port], { maxBatchesInFlight: 3 });
    await client.append({ body: "" });
    const calls = numbers(3).map((body) => client.appendBatch([{ body }]));
    await vi.waitFor(() => expect(held).toHaveLength(3), 10_000);
    for (const answer of held) answer("OK");
    await Promise.all(calls);
  });
});

describe("a write stream", () => {
  test("batches by count and by size, and finishes when all is accepted", async () => {
    const { port, events, sizes } = await receiver();
    const stream = clientOf([port], { batchSize: 3 }).createWriteStream({
      maxDelayMs: Infinity,
      maxBatchBytes: 50,
    });
    const given = ["a", Buffer.from("b"), { headers: { h: "v" }, body: "c" }, "d".repeat(50), "e"];
    await pipeline(given, stream);
    expect([sizes, stream.accepted, events[2].headers.get("h")]).toEqual([[3, 1, 1], 5, "v"]);
    expect(events.map(({ body }) => body.toString("utf8", 0, 1)).join("")).toBe("abcde");
  });

  test("sends a batch that is not full after the delay", async () => {
    const { port, sizes } = await receiver();
    const stream = clientOf([port]).createWriteStream({ maxDelayMs: 5 });
    for (const body of "ab") stream.write(body);
    await vi.waitFor(() => expect(sizes).toEqual([2]), 10_000);
  });

  test("holds back its writer while the receiver refuses, and then loses nothing", async () => {
    const server = await collector(() => true);
    let produced = 0;
    function* source() {
      while (produced < 500) yield `${produced++}`;
    }
    const done = pipeline(
      source,
      clientOf([server.port], { batchSize: 10 }).createWriteStream({ maxDelayMs: Infinity }),
    );
    await vi.waitFor(() => expect(server.calls).toBeGreaterThan(1), 10_000);
    expect(produced).toBeLessThan(50);
    server.refuses = () => false;
    await done;
    expect(server.bodies).toEqual(numbers(500));
  });

  test("fails with the cause, and says how far it got", async () => {
    const server = await collector((bodies) => bodies.includes("4"));
    const client = clientOf([server.port], { batchSize: 2 });
    const stream = client.createWriteStream({ retryForMs: 0, maxDelayMs: Infinity });
    await expect(pipeline(numbers(9), stream)).rejects.toMatchObject({ code: "ERR_FLUME_FAILED" });
    expect([stream.accepted, server.bodies]).toEqual([4, numbers(4)]);
  });

  test("delivers what came before an invalid event", async () => {
    const server = await collector();
    const stream = clientOf([server.port]).createWriteStream({ maxDelayMs: Infinity });
    for (const event of ["0", "1", { body: 2 }]) stream.write(event);
    expect(await once(stream, "error")).toMatchObject([{ code: "ERR_INVALID_EVENT" }]);
    expect([stream.accepted, server.bodies]).toEqual([2, numbers(2)]);
  });
});
