import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { SchemaService } from "../../../src/avro/schema/schema-service.ts";
import { AvroReader } from "../../../src/avro/wire/binary.ts";
import { BatchBuilder, EventBatch, encodeHeaders } from "../../../src/flume/events/batch.ts";
import { flumeProtocol, flumeService } from "../../../src/flume/protocol.ts";

const body = fc.uint8Array({ maxLength: 200, size: "max" }).map((bytes) => Buffer.from(bytes));
const text = fc.oneof(
  fc.string({ maxLength: 70, size: "max" }),
  fc.string({ unit: "binary", maxLength: 40, size: "max" }),
);
const headers = fc.oneof(
  fc.constantFrom({}, { a: "b" }, { a: "c" }, { größe: "🐘".repeat(40), "": "" }),
  fc.record({ one: text, ü: text }, { noNullPrototype: true }),
);
const events = fc.array(fc.record({ headers, body }));
const plain = (batch) =>
  [...batch].map((event) => ({ ...event, headers: Object.fromEntries(event.headers) }));
const codec = flumeService.messages.get("appendBatch");

test("the codec writes what avsc writes, and reads it back", () => {
  const reference = new SchemaService(flumeProtocol).messages.get("appendBatch");
  const check = (events) => {
    const bytes = Buffer.concat(reference.encodeRequest({ events }));
    expect(Buffer.concat(codec.encodeRequest(EventBatch.from(events))).equals(bytes)).toBe(true);
    expect(plain(codec.decodeRequest(new AvroReader(bytes)))).toEqual(events);
    expect(() => codec.decodeRequest(new AvroReader(bytes.subarray(0, -1)))).toThrow(/Malformed/);
  };
  fc.assert(fc.property(events, check), seeded);
});

test("slices, joins and header comparisons agree with plain arrays", () => {
  const check = (all, cut) => {
    const whole = EventBatch.from(all);
    const rest = all.slice(cut);
    const batch = whole.slice(cut);
    expect(plain(EventBatch.concat([batch, whole.slice(0, cut)]))).toEqual([...rest, ...all.slice(0, cut)]);
    expect(plain(EventBatch.fromBytes(batch.bytes, batch.length))).toEqual(rest);
    expect(batch.joinBodies().toString("latin1")).toBe(
      rest.map((e) => `${e.body.toString("latin1")}\n`).join(""),
    );
    expect(batch.bodyBytes).toBe(Buffer.concat(rest.map((event) => event.body)).length);
    expect(rest.map((_, at) => batch.sameHeadersAsPrevious(at))).toEqual(
      rest.map((event, at) => event.headers === rest[at - 1]?.headers),
    );
  };
  fc.assert(fc.property(events, fc.nat(6), check), seeded);
});

test("appending ranges equals appending one by one, in a builder used again", () => {
  const builder = new BatchBuilder();
  const check = (headers, source, cuts) => {
    const ranges = cuts
      .flat()
      .map((cut) => cut % (source.length + 1))
      .sort((a, b) => a - b);
    for (let at = 0; at < ranges.length; at += 2)
      builder.append(encodeHeaders(headers), source, ranges[at], ranges[at + 1]);
    builder.appendRanges(encodeHeaders(headers), source, ranges);
    const expected = cuts.map((_, at) => ({
      headers,
      body: source.subarray(ranges[2 * at], ranges[2 * at + 1]),
    }));
    expect(plain(builder.build())).toEqual([...expected, ...expected]);
    const inPlace = BatchBuilder.ofRanges(encodeHeaders(headers), source, ranges);
    expect(plain(inPlace)).toEqual(expected);
    expect(inPlace.bytes).toEqual(EventBatch.from(expected).bytes);
  };
  fc.assert(fc.property(headers, body, fc.array(fc.tuple(fc.nat(), fc.nat())), check), seeded);
});

test("an array may come in several blocks, with or without sizes", () => {
  const batch = codec.decodeRequest(new AvroReader(Buffer.from("02000261" + "0106000262" + "00", "hex")));
  expect(batch.joinBodies().toString()).toBe("a\nb\n");
});

test("a false count and a wrong event are refused", () => {
  expect(() => codec.decodeRequest(new AvroReader(Buffer.from("80a8d6b907", "hex")))).toThrow(
    /count of 1000000000/,
  );
  expect(() => EventBatch.from([{ headers: { n: 1 }, body: "" }])).toThrow(/header "n" is not text/);
  expect(() => EventBatch.from(["text"])).toThrow(/Invalid event/);
});

test("a batch holds only its own events, also if one is made meanwhile or the last one failed", () => {
  const bodiesOf = (batch) => [...batch].map(({ body }) => `${body}`);
  function* outer() {
    yield { body: "a" };
    yield { body: bodiesOf(EventBatch.from([{ body: "b" }])).join() };
  }
  expect(() => EventBatch.from([{ body: "left over" }, { body: 1 }])).toThrow("Invalid event");
  expect([outer(), outer()].map((events) => bodiesOf(EventBatch.from(events)))).toEqual([
    ["a", "b"],
    ["a", "b"],
  ]);
});

test("endOfRun looks at all the names, and at the values that it is asked about", () => {
  const headers = fc.array(fc.tuple(fc.constantFrom("a", "ab", "é"), fc.constantFrom("", "1", "12")), {
    maxLength: 2,
  });
  fc.assert(
    fc.property(headers, headers, fc.subarray(["a", "é"]), (first, second, names) => {
      const maps = [new Map(first), new Map(second)];
      const batch = EventBatch.from(maps.map((each) => ({ headers: each, body: "b" })));
      const [before, now] = maps.map((map) =>
        JSON.stringify([[...map.keys()], names.map((name) => map.get(name))]),
      );
      const encoded = names.map((name) => Buffer.from(name));
      expect([0, 1].map((index) => batch.endOfRun(index, encoded))).toEqual([before === now ? 2 : 1, 2]);
    }),
    { ...seeded, numRuns: 1000 },
  );
});

test.each([
  ["1768464000001", "1768464000999", true],
  ["1768464000999", "1768464001000", false],
  ["1768464000001", "17684640000x1", false],
  ["0000000000000", "0000000000001", false],
  ["1768464001", "1768464002", false],
  ["1768464001", "1768464001", true],
])("whether the times %s and %s are sure to be of one second: %s", (first, second, expected) => {
  const batch = EventBatch.from(
    [first, second].map((time, id) => ({ headers: { time, id: `${id}` }, body: "" })),
  );
  expect(batch.endOfRun(0, [], Buffer.from("time")) === 2).toBe(expected);
  expect(batch.endOfRun(0, [Buffer.from("time")], Buffer.from("time")) === 2).toBe(first === second);
});
