import { once } from "node:events";
import { mkdirSync, readdirSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { howdah, startHowdah } from "../../../harness/process.ts";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import { findAgents } from "../../../src/agent/index.ts";
import { startTap } from "../../../src/agent/monitoring/socket/tap.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { fakeClock } from "../../support/clock.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSource, configFile, flow, numbered, runConfig, send } from "../support.ts";

const source = { ...avroSource, interceptors: "i", "interceptors.i.type": "static" };
const config = flow({ source, sink: { type: "null" } });

async function withSocket(text = config, socketDir = tempDir()) {
  const running = await runConfig(text, { socket: { dir: socketDir }, monitoring: { port: 0 } });
  return { ...running, socketDir, local: (await findAgents({ socketDir }))[0] };
}

test.each([
  ["r", {}],
  ["r.i", { key: "value" }],
  ["c", { key: "value" }],
  ["sink:k", { key: "value" }],
])("a tap at %s shows the event as it is there, and ends with the agent", async (component, headers) => {
  const { agent, local } = await withSocket();
  const events = [];
  for await (const event of local.tap(component, { onStart: () => void send(agent, ["secret"]) })) {
    events.push(event);
    for (const route of ["", "flow", "health", "metrics", "prometheus"])
      expect(
        await (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}/${route}`)).text(),
      ).not.toContain("secret");
    await agent.stop();
  }
  expect(events).toEqual([
    { headers: new Map(Object.entries(headers)), body: Buffer.from("secret"), bodyBytes: 6 },
  ]);
});

test("a tap keeps to its rate, skips what a slow reader cannot take, and follows a reload", async () => {
  using clock = fakeClock();
  const newNode = () => ({ report: new Reporter("sink k", () => {}) });
  let [node, isReady] = [newNode(), true];
  const bodies = [];
  const reader = { isReady: () => isReady, send: ({ event }) => event && bodies.push(atob(event.body)) };
  const stop = startTap("k", 2, () => [node], reader);
  const pass = (from) =>
    node.report.traffic.show(EventBatch.from(numbered(5, from).map((body) => ({ body }))));
  for (const from of [0, 10]) pass(from);
  node = newNode();
  await clock.advance(1000);
  isReady = false;
  pass(20);
  isReady = true;
  pass(30);
  stop();
  expect([bodies, node.report.traffic.taps.size]).toEqual([["line 0", "line 1", "line 30", "line 31"], 0]);
});

test("a wrong name, rate or request is refused with the reason", async () => {
  const { local, socketDir } = await withSocket(
    config.replaceAll("sinks.k", "sinks.c").replace("sinks = k", "sinks = c"),
  );
  await expect(local.tap("x").next()).rejects.toThrow("no component x. It has: r, r.i, c, c.");
  await expect(local.tap("c").next()).rejects.toThrow("channel:c or sink:c");
  await expect(local.tap("r", { rate: 1001 }).next()).rejects.toThrow("from 1 to 1000");
  await expect(findAgents({ socketDir, name: "b" })).rejects.toThrow(`These are: a (pid ${process.pid})`);
  for (const request of ["not json", "null", '{"ask":"tap"}', "x".repeat(5000)]) {
    const client = connect(join(socketDir, readdirSync(socketDir)[0], "socket"));
    client.write(`${request}\n`);
    expect(JSON.parse(await text(client))).toEqual({ refusal: expect.any(String) });
  }
  expect((await local.status()).label).toBe("Healthy");
});

test("the socket is its user's alone, and neither it nor that of a killed agent stays", async () => {
  const socketDir = tempDir();
  const killed = join(socketDir, "howdah-killed");
  mkdirSync(killed);
  const server = createServer().listen(join(killed, "open"));
  await once(server, "listening");
  renameSync(join(killed, "open"), join(killed, "socket"));
  server.close();
  utimesSync(killed, 0, 0);
  await expect(findAgents({ socketDir })).rejects.toThrow(/No agent answers in .* agent's user/);

  const umask = process.umask(0);
  onTestFinished(() => void process.umask(umask));
  const { agent } = await withSocket(config, socketDir);
  const folder = join(
    socketDir,
    readdirSync(socketDir).find((name) => name !== "howdah-killed"),
  );
  expect([folder, join(folder, "socket")].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  await agent.stop();
  expect(readdirSync(socketDir)).toEqual([]);
});

test.each(["file/run", "long".repeat(30)])(
  "an agent that cannot have a socket in %s warns, and runs",
  async (name) => {
    const dir = tempDir();
    writeFileSync(join(dir, "file"), "");
    const { agent, troubles } = await runConfig(config, { socket: { dir: join(dir, name) } });
    await send(agent, ["x"]);
    expect(troubles()).toEqual([expect.stringMatching(/cannot reach this agent: .* Give --socket-dir/)]);
  },
);

test("howdah tap prints events as text, whatever they hold", async () => {
  const { agent, socketDir } = await withSocket();
  await using tap = startHowdah(["tap", "r", "--count", "2", "--socket-dir", socketDir]);
  await tap.printed(/Tapping source r of agent a/);
  await send(agent, [{ headers: { "\x1b]0;": "\x9b" }, body: "a\x1b[2J\r\n\u202eé" }, "x".repeat(20_000)]);
  expect(await tap.exited).toMatchObject({
    code: 0,
    stdout: `{"\\u001b]0;":"\\u009b"} a\\u001b[2J\\u000d\\u000a\\u202eé\n{} ${"x".repeat(16_384)}… (20000 bytes in all)\n`,
  });
});

test("howdah status prints the page and fails with it, and --log-level leaves out lesser lines", async () => {
  const env = { HOME: tempDir() };
  const file = configFile(flow({ source: { type: "exec", command: "false" }, sink: { type: "null" } }));
  await using agent = startHowdah(["agent", "-n", "a", "-f", file, "--log-level", "ERROR"], { env });
  await agent.printed(/ended with code 1/);
  expect(await howdah(["status"], { env })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /^Agent a: Failing .*\nsource r +exec +Failing +0 events\/s .*code 1\.\n.*\nsink k +null +Idle/s,
    ),
  });
  expect((await agent.stop()).stderr).toMatch(/^\S+ ERROR source r: The command ended with code 1\.\n$/);
});
