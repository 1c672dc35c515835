import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { howdah, startHowdah } from "../../harness/process.ts";
import { tcpProxy, tcpServer } from "../../harness/servers.ts";
import { formatLogEntry } from "../../src/agent/index.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import {
  avroSink,
  avroSource,
  configFile,
  eventually,
  flow,
  numbered,
  receiver,
  runFlow,
  spoolFile,
} from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

const agentArgs = (parts) => ["agent", "-n", "a", "-f", configFile(flow(parts))];

function spooled(lines) {
  const spoolDir = tempDir();
  spoolFile(spoolDir, "a", lines.join("\n"));
  return { type: "spooldir", spoolDir };
}

test.each([
  ["an unknown type", async () => ({ type: "avor" }), /flume.conf:5: a.sources.r.type is "avor"/],
  [
    "a port in use",
    async () => ({ ...avroSource, port: await tcpServer(() => {}) }),
    /source r: .*port is in use/,
  ],
  [
    "a missing folder",
    async () => ({ type: "spooldir", spoolDir: `${tempDir()}/no` }),
    /source r: spoolDir must be/,
  ],
])("%s gives one line and a failing exit", async (_, source, message) => {
  const { code, stderr } = await howdah(
    agentArgs({ source: await source(), sink: avroSink(await freePort()) }),
  );
  expect([code, stderr.replace(/^\S+ (INFO|WARN) .*\n/gm, "").split("\n")]).toEqual([
    1,
    [expect.stringMatching(message), ""],
  ]);
});

test("an agent whose receiver is down says so once, keeps its events, and says when it is back", async () => {
  const sent = await receiver();
  const proxy = await tcpProxy(await freePort());
  const { agent, log, troubles } = await runFlow(
    { source: spooled(numbered(1000)), sink: avroSink(proxy.port) },
    { drain: true },
  );
  await eventually(() => expect(proxy.connections).toBeGreaterThanOrEqual(3));
  proxy.targetPort = sent.port;
  expect(await agent.stopped).toEqual({ isComplete: true });
  expect(sent.bodies()).toEqual(numbered(1000));
  expect(troubles()).toEqual([expect.stringContaining(`127.0.0.1:${proxy.port}`)]);
  expect(log.filter((line) => line === "info sink k: Delivering again.")).toHaveLength(1);
});

test("a batch that is refused is sent again in its place", async () => {
  let calls = 0;
  const sent = await receiver({
    before: () => (++calls % 9 === 3 ? Promise.reject(new Error("full")) : undefined),
  });
  const parts = { source: spooled(numbered(2000)), channel: { capacity: 2000 }, sink: avroSink(sent.port) };
  await (await runFlow(parts, { drain: true })).agent.stopped;
  expect(sent.bodies()).toEqual(numbered(2000));
});

test("SIGTERM delivers what the channel holds", async () => {
  const sent = await receiver({ before: () => agent.printed(/Stopping on SIGTERM/) });
  await using agent = startHowdah(
    agentArgs({ source: avroSource, sink: { ...avroSink(sent.port), "batch-size": 2 } }),
  );
  const [, address] = await agent.printed(/Listening on (\S+)\.\n/);
  await using client = createRpcClient({ hosts: "h", "hosts.h": address });
  await client.appendBatch(numbered(100).map((body) => ({ body })));
  expect((await agent.stop()).code).toBe(0);
  expect(sent.bodies()).toEqual(numbered(100));
});

test("a stop gives up on a receiver that never answers", async () => {
  let hasBeenSentTo = false;
  const port = await tcpServer((socket) =>
    socket.once("data", () => {
      hasBeenSentTo = true;
    }),
  );
  const sink = { ...avroSink(port), "request-timeout": 1e6, "connect-timeout": 1e6 };
  const { agent } = await runFlow({ source: spooled(["one"]), sink }, { stopTimeoutMs: 50 });
  await eventually(() => expect(hasBeenSentTo).toBe(true));
  expect(await agent.stop()).toEqual({ isComplete: false });
});

test("an agent with no Kafka loads none of its code", async () => {
  const source = {
    ...spooled(['{"a":"1"}']),
    interceptors: "i",
    "interceptors.i.type": "json_extractor",
    "interceptors.i.headers.a": "a",
  };
  const sink = { type: "file_roll", "sink.directory": tempDir() };
  const env = { XDG_CACHE_HOME: tempDir(), NODE_DISABLE_COMPILE_CACHE: undefined };
  expect((await howdah([...agentArgs({ source, sink }), "--drain"], { env })).code).toBe(0);
  // Each file that was loaded has its bytecode there.
  const loaded = readdirSync(join(env.XDG_CACHE_HOME, "howdah/code")).map((name) => name.split("-v")[0]);
  expect(loaded.sort()).toEqual(["agent", "agent-more", "agent-sinks", "agent-sources"]);
});

test("a log line stays one line", () => {
  expect(
    formatLogEntry({ time: new Date(0), level: "warn", component: "source r", message: "a\n\x1b[2Jb" }),
  ).toBe("1970-01-01T00:00:00.000Z WARN  source r: a\\x0a\\x1b[2Jb");
});
