import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { tcpProxy } from "../../../harness/servers.ts";
import { fakeClock } from "../../support/clock.ts";
import { gate } from "../../support/gate.ts";
import { acceptedSockets } from "../../support/published.ts";
import { Echo, newClient, serve } from "../echo.ts";
import { call, context, firstReplies, preamble, send } from "../raw.ts";

const closing = (socket) => new Promise((resolve) => socket.resume().on("close", resolve));
const never = { idleTimeoutMs: 600_000, setupTimeoutMs: 600_000 };

test("a frame that trickles in is cut off at its deadline", async () => {
  const { address } = await serve({}, { ...never, frameTimeoutMs: 100 });
  const socket = await send(address, preamble, context(), call(0, "echo", "x".repeat(1e6)).subarray(0, 99));
  const drip = setInterval(() => socket.write("x"), 10);
  onTestFinished(() => clearInterval(drip));
  await closing(socket);
  expect(socket.bytesRead).toBe(0);
});

test("time in which the server does not read is not held against a frame", async () => {
  using clock = fakeClock();
  const accepted = acceptedSockets();
  const { opened, open } = gate();
  const options = { handlers: 1, queueSize: 1, frameTimeoutMs: 300 };
  const { address } = await serve({ read: () => opened.then(() => "") }, options);
  const calls = Buffer.concat([0, 1, 2, 3].map((id) => call(id, "read", "body")));
  const socket = await send(address, preamble, context(), calls.subarray(0, -1));
  while (!accepted[0]?.isPaused()) await setImmediate();
  await clock.advance(600);
  socket.write(calls.subarray(-1));
  open();
  expect((await firstReplies(4, socket)).map(({ status }) => status)).toEqual(Array(4).fill("SUCCESS"));
});

test("past the shared bound the largest unfinished frame goes, and the others finish", async () => {
  const { address } = await serve({}, { ...never, frameTimeoutMs: 600_000, maxUnfinishedBytes: 1e6 });
  const [small, large] = [300_000, 800_000].map((length) => call(0, "echo", "x".repeat(length)));
  const modest = await send(address, preamble, context(), small.subarray(0, -1));
  await closing(await send(address, preamble, context(), large.subarray(0, -1)));
  modest.write(small.subarray(-1));
  await once(modest, "readable");
  expect((await firstReplies(1, modest))[0].body).toHaveLength(300_000);
  // What was finished or cut has been given back.
  expect(await newClient().stub(Echo, address).echo("x".repeat(900_000))).toHaveLength(900_000);
});

test("a frame that is spread over many wrappings counts too", async () => {
  const token = { identifier: Buffer.from("id"), password: Buffer.from("secret") };
  const protection = ["integrity"];
  const security = { lookUpToken: () => ({ ...token, user: "bob" }), protection };
  const proxy = await tcpProxy((await serve({}, { security, maxUnfinishedBytes: 500_000 })).address.port);
  const stub = newClient({ security: { token, protection } }).stub(Echo, `127.0.0.1:${proxy.port}`);
  expect(await stub.echo("x".repeat(300_000))).toHaveLength(300_000);
  await expect(stub.unsafe("x".repeat(2e6))).rejects.toMatchObject({ code: "ERR_CONNECTION_LOST" });
});
