import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { isLocal } from "../../../src/agent/monitoring/server.ts";
import { avroSink, avroSource, eventually, runFlow, send } from "../support.ts";

test.each([
  ["127.0.0.1", { host: "localhost:41414" }, true],
  ["::ffff:127.0.0.1", { host: "127.0.0.1:41414" }, true],
  ["::1", { host: "[::1]:41414" }, true],
  ["192.0.2.7", { host: "localhost:41414" }, false],
  ["::ffff:192.0.2.7", {}, false],
  ["127.0.0.1", { host: "127.0.0.1.example.org" }, false],
  ["127.0.0.1", { host: "localhost", "x-forwarded-for": "192.0.2.7" }, false],
])("a request from %s with %j is local: %s", (remoteAddress, headers, expected) => {
  expect(isLocal({ socket: { remoteAddress }, headers })).toBe(expected);
});

test.each([
  [undefined, false],
  ["127.0.0.1", true],
])("with the host %s, others get counters and health, and texts: %s", async (host, seesTexts) => {
  const down = await freePort();
  const { agent } = await runFlow(
    { source: avroSource, sink: avroSink(down) },
    { monitoring: { host, port: 0 } },
  );
  async function ask(path, headers = { "x-forwarded-for": "192.0.2.7" }) {
    const [response] = await once(
      get({ ...agent.monitoringAddress, path, headers, agent: false }),
      "response",
    );
    return `${response.statusCode} ${await text(response)}`;
  }
  await send(agent, ["event"]);
  await eventually(async () => expect(await ask("/health")).toMatch(/^503 .*"sink k"/));
  for (const path of ["/health", "/flow"]) {
    expect(await ask(path, {})).toContain(`127.0.0.1:${down}`);
    expect((await ask(path)).includes(`127.0.0.1:${down}`)).toBe(seesTexts);
  }
  expect(await ask("/metrics")).toContain('"EventAcceptedCount":"1"');
  await agent.stop({ signal: AbortSignal.abort() });
});
