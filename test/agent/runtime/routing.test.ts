import { expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import {
  avroSink,
  avroSource,
  eventually,
  flow,
  keysOf,
  numbered,
  receiver,
  runConfig,
  send,
} from "../support.ts";

const MILLIS = "org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer";

async function intercepted(keys, events) {
  const sent = await receiver();
  const text = flow({ source: { ...avroSource, interceptors: "i" }, sink: avroSink(sent.port) });
  const { agent, troubles } = await runConfig(text + keysOf("sources.r.interceptors.i", keys));
  await send(agent, events);
  await agent.stop();
  return {
    events: sent.events.map(({ headers, body }) => [body.toString("latin1"), Object.fromEntries(headers)]),
    troubles,
  };
}

test.each([
  [
    { type: "static", key: "k", value: "v" },
    [{ body: "a", headers: { k: "old" } }, "b"],
    [
      ["a", { k: "old" }],
      ["b", { k: "v" }],
    ],
  ],
  [
    { type: "TIMESTAMP" },
    [{ body: "a", headers: { timestamp: "1" } }],
    [["a", { timestamp: expect.stringMatching(/^\d{13}$/) }]],
  ],
  [{ type: "uuid", prefix: "x-" }, ["a"], [["a", { id: expect.stringMatching(/^x-[-0-9a-f]{36}$/) }]]],
  [
    { type: "regex_filter", regex: "(?i)^debug", excludeEvents: true },
    ["DEBUG a", "b", "c", "debug"],
    [
      ["b", {}],
      ["c", {}],
    ],
  ],
  [{ type: "regex_filter", regex: "x" }, ["a"], []],
  [
    { type: "remove_header", withName: "a", fromList: "b , c", matching: "d." },
    [{ body: "", headers: { a: "", b: "", c: "", d1: "", d12: "" } }],
    [["", { d12: "" }]],
  ],
  [
    { type: "search_replace", searchPattern: "(a)(b)", replaceString: "$2$1" },
    ["abab", { body: Buffer.of(0xff) }],
    [
      ["baba", {}],
      ["\xff", {}],
    ],
  ],
  [
    {
      type: "regex_extractor",
      regex: "(a)?(b)(c)",
      serializers: "s t",
      "serializers.s.name": "one",
      "serializers.t.name": "two",
    },
    ["abc", "bc", "x"],
    [
      ["abc", { one: "a", two: "b" }],
      ["bc", { two: "b" }],
      ["x", {}],
    ],
  ],
])("the interceptor %j", async (keys, events, expected) => {
  expect((await intercepted(keys, events)).events).toEqual(expected);
});

test("a date that does not parse is said once, and blocks nothing", async () => {
  const serializer = {
    "serializers.s.name": "timestamp",
    "serializers.s.type": MILLIS,
    "serializers.s.pattern": "yyyyMMddZ",
  };
  const keys = { type: "regex_extractor", regex: "(.*)", serializers: "s", ...serializer };
  const { events, troubles } = await intercepted(keys, ["x", "19700102Z", "y"]);
  expect(events).toEqual([
    ["x", {}],
    ["19700102Z", { timestamp: "86400000" }],
    ["y", {}],
  ]);
  expect(troubles()).toEqual([expect.stringMatching(/"x" is not a date like yyyyMMddZ/)]);
});

/** Source `r` feeds channels `c` and `d`, which sinks `k` and `l` empty. */
async function twoWays(selector, { second = {}, port = 0 } = {}) {
  const [first, other] = [await receiver(), await receiver()];
  const running = await runConfig(
    flow({ source: { ...avroSource, channels: "c d" }, sink: avroSink(first.port) }) +
      "\na.channels = c d\na.sinks = k l" +
      keysOf("sources.r.selector", selector) +
      keysOf("channels.d", { type: "memory", ...second }) +
      keysOf("sinks.l", { ...avroSink(port || other.port), channel: "d", "batch-size": 1 }),
  );
  return { ...running, bodies: () => [first.bodies(), other.bodies()] };
}

test("multiplexing follows a header, and says when it drops", async () => {
  const { agent, bodies, troubles } = await twoWays({
    type: "multiplexing",
    header: "h",
    "mapping.x": "c",
    "mapping.y.z": "c d",
    "optional.w": "d",
  });
  await send(
    agent,
    ["x", "x", "w", "none", "y.z", "x", "none"].map((h) => ({ headers: { h }, body: h })),
  );
  await agent.stop();
  expect(bodies()).toEqual([
    ["x", "x", "y.z", "x"],
    ["y.z", "w"],
  ]);
  expect(troubles()).toEqual([expect.stringMatching(/No channel is mapped to h="none"/)]);
});

test("load_balancing deals the events out in turn", async () => {
  const { agent, bodies } = await twoWays({ type: "load_balancing" });
  await send(agent, ["0", "1", "2"]);
  await send(agent, ["3", "4"]);
  await agent.stop();
  expect(bodies()).toEqual([
    ["0", "2", "4"],
    ["1", "3"],
  ]);
});

test("a full channel refuses a batch, unless it is optional", async () => {
  const full = { second: { capacity: 1, transactionCapacity: 1, "keep-alive": 0 }, port: await freePort() };
  const required = await twoWays({}, full);
  await send(required.agent, ["0"]);
  await expect(send(required.agent, ["1"])).rejects.toThrow();
  const optional = await twoWays({ optional: "d" }, full);
  for (const body of ["0", "1"]) await send(optional.agent, [body]);
  await eventually(() => expect(optional.bodies()[0]).toEqual(["0", "1"]));
  expect(optional.troubles()).toContainEqual(expect.stringMatching(/d is full.*It is optional/));
  for (const { agent } of [required, optional]) await agent.stop({ signal: AbortSignal.abort() });
});

/** Sinks `k` and `l` on one channel. The way to the first receiver can be cut. */
async function grouped(processor) {
  const [first, second] = [await receiver(), await receiver()];
  const proxy = await tcpProxy(await freePort());
  const running = await runConfig(
    flow({ source: avroSource, sink: { ...avroSink(proxy.port), "batch-size": 1 } }) +
      "\na.sinks = k l\na.sinkgroups = g\na.sinkgroups.g.sinks = l k" +
      keysOf("sinkgroups.g.processor", processor) +
      keysOf("sinks.l", { ...avroSink(second.port), channel: "c" }),
  );
  return { ...running, first, second, mend: () => Object.assign(proxy, { targetPort: first.port }) };
}

test("failover uses the next sink while the best is down, and then goes back", async () => {
  const { agent, first, second, mend, troubles } = await grouped({
    type: "failover",
    "priority.k": 10,
    "priority.l": 5,
    maxpenalty: 100,
  });
  await send(agent, numbered(5));
  await eventually(() => expect(second.bodies()).toEqual(numbered(5)));
  mend();
  await eventually(async () => {
    await send(agent, ["probe"]);
    expect(first.bodies()).toContain("probe");
  });
  await send(agent, numbered(5, 5));
  await agent.stop();
  expect(first.bodies().slice(-5)).toEqual(numbered(5, 5));
  expect(troubles()[0]).toMatch(/^warn sink k: .*another sink of its group/);
});

test.each(["round_robin", "random"])(
  "load_balance by %s uses every sink, and goes round one that is down",
  async (selector) => {
    const { agent, first, second, mend } = await grouped({ type: "load_balance", selector });
    await send(agent, numbered(20));
    await eventually(() => expect(second.bodies().sort()).toEqual(numbered(20).sort()));
    mend();
    await eventually(async () => {
      await send(agent, ["probe"]);
      expect(first.bodies()).toContain("probe");
    });
    await send(agent, numbered(100, 20));
    await agent.stop();
    const later = [first, second].map((each) =>
      each.bodies().filter((body) => numbered(100, 20).includes(body)),
    );
    expect(later.flat().sort()).toEqual(numbered(100, 20).sort());
    expect(Math.min(...later.map(({ length }) => length))).toBeGreaterThan(0);
  },
);
