import { afterAll, beforeAll, expect, test } from "vitest";
import { type SideBySide, startSideBySide } from "../../harness/peers/side-by-side.ts";
import { freePort } from "../../harness/ports.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { avroSink, avroSource, keysOf, numbered, runFlow } from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

let both: SideBySide;
beforeAll(async () => {
  both = await startSideBySide({ env: { SITE: "east" }, jvmFlags: ["-Dfile.encoding=UTF-8"] });
});
afterAll(() => both.stop());

const source = (port, keys) => `\na.sources = r${keysOf("sources.r", { ...avroSource, port, ...keys })}`;
const chain = (interceptors) =>
  `\na.sources.r.interceptors = ${Object.keys(interceptors).join(" ")}` +
  Object.entries(interceptors)
    .map(([name, keys]) => keysOf(`sources.r.interceptors.${name}`, keys))
    .join("");

const feeding =
  (events) =>
  async ({ ports }) => {
    await using client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${ports[0]}` });
    await client.appendBatch(events.map((event) => (typeof event === "string" ? { body: event } : event)));
  };

async function expectSame(scenario) {
  const { java, howdah } = await both.run(scenario);
  expect(howdah).toEqual(java);
  return howdah.events;
}

const oneWay = (more, events, count) => ({
  config: ({ ports, collect }) =>
    `a.channels = c\na.sinks = k${collect()}${source(ports[0], { channels: "c" })}${more}`,
  feed: feeding(events),
  expect: { k: count },
});

test.concurrent("interceptors that set and remove headers", async () => {
  const interceptors = {
    site: { type: "static", key: "site", value: "${env:SITE}-${env:UNSET:-1}-${f['SITE']}" },
    forced: { type: "org.apache.flume.interceptor.StaticInterceptor$Builder", preserveExisting: false },
    ip: { type: "host" },
    name: { type: "HOST", useIP: false, hostHeader: "name" },
    time: { type: "timestamp", preserveExisting: true },
    less: {
      type: "remove_header",
      withName: "a",
      fromList: "b;c",
      fromListSeparator: ";",
      matching: "(?i)x-\\\\p{Digit}+",
    },
  };
  const events = [
    { headers: { timestamp: "1", a: "", b: "", "X-12": "", "x-1y": "" }, body: "one" },
    { headers: { timestamp: "2", site: "mine", key: "mine", host: "mine" }, body: "two" },
  ];
  const filter = "\na.configfilters = f\na.configfilters.f.type = env";
  const { k } = await expectSame(oneWay(chain(interceptors) + filter, events, 2));
  expect(k[0].headers).toMatchObject({ site: "east-1-east", "x-1y": "" });
});

test.concurrent("interceptors that read and rewrite the body", async () => {
  const interceptors = {
    keep: { type: "regex_filter", regex: "\\\\Q[\\\\E" },
    drop: { type: "regex_filter", regex: "(?i)healthz$", excludeEvents: true },
    fields: {
      type: "regex_extractor",
      regex: "^(?<ip>\\\\S++) \\\\[([^\\\\]]+)] (\\\\p{Upper}+)",
      serializers: "ip time",
      "serializers.ip.name": "client",
      "serializers.time.name": "timestamp",
      "serializers.time.type": "org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer",
      "serializers.time.pattern": "dd/MMM/yyyy:HH:mm:ss Z",
    },
    mask: { type: "search_replace", searchPattern: "(\\\\d+)\\\\.\\\\d+ ", replaceString: "$1.\\\\$ " },
  };
  const lines = [
    "10.0.0.1 [10/Oct/2020:13:55:36 -0700] GET /café",
    "noise",
    "10.0.0.2 [11/Oct/2020:00:00:00 +0000] GET /HEALTHZ",
    "[odd]",
  ];
  const { k } = await expectSame(oneWay(chain(interceptors), lines, 2));
  expect(k[0].headers).toEqual({ client: "10.0.0.1", timestamp: "1602363336000" });
});

// Flume 1.11 fails to configure its own load_balancing selector, so that one has no peer to agree with.
test.concurrent.each([
  [{ type: "replicating", optional: "d" }, 6, 6],
  [
    {
      type: "multiplexing",
      header: "h",
      "mapping.a": "c",
      "mapping.b": "c d",
      "optional.x": "d",
      default: "c",
    },
    6,
    3,
  ],
  [{ type: "multiplexing", header: "h", "mapping.a": "c", "mapping.b": "d" }, 3, 2],
])("the selector %j", async (selector, k, l) => {
  await expectSame({
    config: ({ ports, collect }) =>
      `a.channels = c d\na.sinks = k l${collect()}${collect("l", "d")}${source(ports[0], { channels: "c d" })}${keysOf("sources.r.selector", selector)}`,
    feed: feeding([..."abxaab"].map((h, index) => ({ headers: { h }, body: `${index}` }))),
    expect: { k, l },
  });
});

test.concurrent.each([
  [{ type: "failover", "priority.down": 9, "priority.k": 5, "priority.l": 1 }, "down k l", { k: 20, l: 0 }],
  [{ type: "load_balance", backoff: true }, "down k", { k: 20, l: 0 }],
])("a group with %j goes round a sink that is down", async (processor, sinks, counts) => {
  const down = keysOf("sinks.down", { ...avroSink(await freePort()), channel: "c" });
  await expectSame({
    config: ({ ports, collect }) =>
      `a.channels = c\na.sinks = ${sinks}\na.sinkgroups = g\na.sinkgroups.g.sinks = ${sinks}${collect()}${collect("l")}${down}` +
      keysOf("sinkgroups.g.processor", processor) +
      source(ports[0], { channels: "c" }),
    feed: feeding(numbered(20)),
    expect: counts,
  });
});

test("the JSON counters have Flume's names", async () => {
  const fileChannel = (dir) => ({
    type: "file",
    dataDirs: `${dir}/data`,
    checkpointDir: `${dir}/checkpoint`,
  });
  const { java } = await both.run({
    config: ({ ports, collect, dir }) =>
      `a.channels = disk\na.sinks = k${collect("k", "disk")}${keysOf("channels.disk", fileChannel(dir))}${source(ports[0], { channels: "disk" })}`,
    expect: { k: 3 },
    async feed(side) {
      await feeding(numbered(3))(side);
      await side.until(() => side.events.k.length === 3);
      return JSON.parse(String(await both.java.ask("metrics", [""])));
    },
  });
  const { agent } = await runFlow(
    { source: avroSource, channel: fileChannel(tempDir()), sink: avroSink(1) },
    { monitoring: { port: 0 } },
  );
  const ours = await (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}/metrics`)).json();
  const names = (metrics, ...parts) => parts.map((part) => Object.keys(metrics[part]).sort());
  expect(names(ours, "SOURCE.r", "CHANNEL.c", "SINK.k")).toEqual(
    names(java.fed, "SOURCE.r", "CHANNEL.disk", "SINK.k").map((flumes) => expect.arrayContaining(flumes)),
  );
});
