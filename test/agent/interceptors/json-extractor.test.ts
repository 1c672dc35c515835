import { expect, test } from "vitest";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import extractor from "../../../src/agent/interceptors/json-extractor.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { MAX_EVENT_BYTES } from "../../../src/flume/events/event.ts";
import { avroSink, avroSource, flow, keysOf, receiver, runConfig, send } from "../support.ts";

function extract(paths, events, keys = {}) {
  const warnings = [];
  const report = new Reporter("i", ({ message }) => warnings.push(message));
  const parsed = Object.entries({ timeFormat: "auto", ...keys }).map(([key, text]) => [
    key,
    extractor.keys[key].spec.parse(text),
  ]);
  const settings = { "headers.*": new Map(Object.entries(paths)), ...Object.fromEntries(parsed) };
  const batch = events instanceof EventBatch ? events : EventBatch.from(events);
  let changed = 0;
  const result = extractor.open(settings, { name: "i", report })(
    batch,
    undefined,
    (count) => (changed += count),
    () => {},
  );
  expect(result.joinBodies().equals(batch.joinBodies())).toBe(true);
  const headers = Array.from(result, (event) => Object.fromEntries(event.headers));
  return {
    result,
    headers,
    changed,
    warnings,
    failures: report.readings().counts.get("GenericProcessingFail"),
  };
}

test("sets headers from a config", async () => {
  const sent = await receiver();
  const keys = {
    type: "json_extractor",
    "headers.timestamp": "time",
    "headers.app": "kubernetes.labels.app",
    "headers.span.id": "id",
  };
  const text = flow({ source: { ...avroSource, interceptors: "i" }, sink: avroSink(sent.port) });
  const { agent } = await runConfig(text + keysOf("sources.r.interceptors.i", keys));
  const body =
    '{"time":"2024-05-06T07:08:09.123Z","id":9007199254740993,"kubernetes":{"labels":{"app":"shop"}}}';
  await send(agent, [{ body, headers: { host: "h", app: "old" } }]);
  await agent.stop();
  expect(sent.events.map(({ headers }) => Object.fromEntries(headers))).toEqual([
    { host: "h", timestamp: "1714979289123", app: "shop", "span.id": "9007199254740993" },
  ]);
});

test.each([
  [{}, "1714979289.5", "1714979289500"],
  [{ timeFormat: "Seconds" }, '"5"', "5000"],
  [{ timeFormat: "ISO-8601", timeZone: "GMT+2" }, '"2024-05-06 09:08:09"', "1714979289000"],
  [{ timeFormat: "iso8601" }, "1714979289", undefined],
  [{ timeFormat: "dd/MMM/yyyy:HH:mm:ss Z" }, '"06\\/May\\/2024:08:08:09 +0100"', "1714979289000"],
  [{ timeFormat: "dd.MM.yyyy HH:mm:ss", timeZone: "Asia/Tokyo" }, '"06.05.2024 16:08:09"', "1714979289000"],
])("with %j the time %s", (keys, time, timestamp) => {
  expect(extract({ timestamp: "t" }, [{ body: `{"t":${time}}` }], keys).headers).toEqual([{ timestamp }]);
});

test("an event keeps its own headers where it has no usable field, and each kind of fault is logged once", () => {
  const bodies = [
    "plain",
    '{"a":"cut',
    "{}",
    '{"a":null}',
    '{"t":"soon"}',
    '{"a":"\xff"}',
    '{"a":"\\ud800"}',
    '{"a":"new"}',
  ];
  const own = { a: "old", timestamp: "1" };
  const events = bodies.map((body) => ({ headers: own, body: Buffer.from(body, "latin1") }));
  expect(extract({ timestamp: "t", a: "a" }, events)).toMatchObject({
    headers: [...Array(7).fill(own), { ...own, a: "new" }],
    changed: 1,
    failures: 5,
    warnings: [/not a JSON object/, /field t is not a time/, /field a is not UTF-8/].map((text) =>
      expect.stringMatching(text),
    ),
  });
});

test("preserveExisting", () => {
  const events = [{ headers: { a: "old" }, body: '{"a":1,"b":2}' }, { body: '{"a":3}' }];
  expect(extract({ a: "a", b: "b" }, events, { preserveExisting: "true" }).headers).toEqual([
    { a: "old", b: "2" },
    { a: "3" },
  ]);
});

test("no event grows past the limit of an event's size", () => {
  const body = `{"a":"${"x".repeat(MAX_EVENT_BYTES / 2)}"}`;
  expect(extract({ a: "a" }, [{ body }])).toMatchObject({ headers: [{}], failures: 1 });
});

test.each([1, 30])("of %i headers that a sender gave twice, the later ones count", (count) => {
  const encoded = (value) =>
    EventBatch.from([
      { headers: new Map(Array.from({ length: count }, (_, at) => [`h${at}`, value])), body: "" },
    ]).bytes;
  const twice = EventBatch.fromBytes(Buffer.concat([encoded("old").subarray(0, -2), encoded("new")]), 1);
  expect(extract({ a: "a" }, twice).result.bytes).toEqual(encoded("new"));
});

test("each of several fields with escapes keeps its own value", () => {
  const body = JSON.stringify({ a: 'one"', b: 'two"' });
  expect(extract({ a: "a", b: "b" }, [{ body }]).headers).toEqual([{ a: 'one"', b: 'two"' }]);
});
