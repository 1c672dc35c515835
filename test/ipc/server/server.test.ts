import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { RetryCache } from "../../../src/ipc/index.ts";
import { fakeClock } from "../../support/clock.ts";
import { gate } from "../../support/gate.ts";
import { acceptedSockets } from "../../support/published.ts";
import { Echo, newClient, serve } from "../echo.ts";
import { call, context, firstReplies, preamble, send } from "../raw.ts";

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

test.each([undefined, 3])(
  "no more calls run than there are handlers (%s), and none is lost",
  async (handlers) => {
    let [running, most] = [0, 0];
    const full = gate();
    async function read(request) {
      most = Math.max(most, ++running);
      if (running === (handlers ?? 10)) full.open();
      await full.opened;
      await setImmediate();
      running--;
      return request;
    }
    const { address } = await serve({ read }, { handlers, queueSize: 5 });
    const stubs = times(4, () => newClient().stub(Echo, address));
    expect(await Promise.all(times(400, (i) => stubs[i % 4].read(`${i}`)))).toEqual(times(400, String));
    expect(most).toBe(handlers ?? 10);
  },
);

test("a full queue pushes back over TCP", async () => {
  const busy = gate();
  const { address } = await serve({ read: () => busy.opened.then(() => "") }, { handlers: 1, queueSize: 1 });
  const accepted = acceptedSockets();
  const socket = await send(address, preamble, context());
  const body = "x".repeat(1 << 20);
  for (let id = 0; id < 64; id++) socket.write(call(id, "read", body));
  const hasStoppedReading = (end) => end.isPaused() && end.readableLength >= end.readableHighWaterMark;
  await vi.waitUntil(() => accepted.some(hasStoppedReading), 30_000);
  expect(accepted[0].bytesRead).toBeLessThan(8 << 20);
  expect(socket.writableLength).toBeGreaterThan(32 << 20);
  busy.open();
  expect(await firstReplies(64, socket)).toHaveLength(64);
});

test("a client that stops reading gets no more work done, and holds up no other", async () => {
  const large = "x".repeat(1 << 20);
  const read = vi.fn(() => large);
  const { address } = await serve({ read }, { queueSize: 50 });
  const deaf = await send(address, preamble, context(), ...times(150, (id) => call(id, "read", "")));
  await vi.waitUntil(() => read.mock.calls.length > 0, 30_000);
  const stub = newClient().stub(Echo, address);
  for (let i = 0; i < 200; i++) expect(await stub.echo("served")).toBe("served");
  expect(read.mock.calls.length).toBeLessThan(60);
  expect(new Set((await firstReplies(150, deaf)).map((reply) => reply.callId)).size).toBe(150);
});

test("an idle connection is closed, but not while its call runs", async () => {
  using clock = fakeClock();
  const read = () => clock.advance(100).then(() => "done");
  const { address } = await serve({ read }, { idleTimeoutMs: 10 });
  const socket = await send(address, preamble, context(), call(1, "read", ""));
  await once(socket, "readable");
  await clock.advance(100);
  expect(await firstReplies(2, socket)).toMatchObject([{ body: "done" }]);
});

test("closing answers the calls that have arrived, and cuts them at the deadline", async () => {
  const [busy, started] = [gate(), vi.fn()];
  const handlers = {
    read: () => started() ?? busy.opened.then(() => "done"),
    unsafe: () => started() ?? gate().opened,
  };
  const [patient, hasty] = [await serve(handlers), await serve(handlers)];
  const answered = newClient().stub(Echo, patient.address).read("");
  const cut = newClient()
    .stub(Echo, hasty.address)
    .unsafe("")
    .catch((error) => error.code);
  await vi.waitUntil(() => started.mock.calls.length === 2, 30_000);

  const closing = patient.close({ timeoutMs: 60_000 });
  await expect(newClient().stub(Echo, patient.address).echo("")).rejects.toMatchObject({
    code: "ERR_CONNECT",
  });
  busy.open();
  expect(await answered).toBe("done");
  await Promise.all([closing, hasty.close({ timeoutMs: 1 })]);
  expect(await cut).toBe("ERR_CONNECTION_LOST");
});

test("an at-most-once call runs once: a duplicate waits, and only a failure runs again", async () => {
  const busy = gate();
  let runs = 0;
  async function add(request) {
    const run = ++runs;
    await busy.opened;
    if (request === "fail") throw new Error("no");
    return `run ${run}`;
  }
  const retryCache = new RetryCache();
  const lookups = vi.spyOn(retryCache, "once");
  const { address } = await serve({ add }, { retryCache });
  const bodyOf = async (...args) =>
    (await firstReplies(1, await send(address, preamble, context(), call(...args))))[0].body;
  const twins = Promise.all([bodyOf(1, "add", ""), bodyOf(1, "add", "", { retryCount: 1 })]);
  await vi.waitUntil(() => lookups.mock.calls.length === 2, 30_000);
  busy.open();
  expect([...(await twins), await bodyOf(1, "add", "")]).toEqual(["run 1", "run 1", "run 1"]);
  expect([await bodyOf(2, "add", "fail"), await bodyOf(2, "add", "")]).toEqual([undefined, "run 3"]);

  const noId = { clientId: Buffer.alloc(0) };
  expect([await bodyOf(3, "add", "", noId), await bodyOf(3, "add", "", noId)]).toEqual(["run 4", "run 5"]);
  expect(await bodyOf(4, "add", "", { clientId: Buffer.alloc(3) })).toBeUndefined();
});

test("the retry cache forgets by age and by count, and can be filled again", () => {
  const cache = new RetryCache({ ttlMs: 60_000, maxEntries: 2 });
  const keys = () => [...cache.entries()].map(([key, result]) => `${key}${result[0]}`);
  cache.remember("old", Buffer.of(0), Date.now() - 61_000);
  expect(keys()).toEqual([]);
  for (const key of ["a", "b", "c"]) cache.remember(key, Buffer.of(255));
  expect(keys()).toEqual(["b255", "c255"]);
});
