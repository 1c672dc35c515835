import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { eventsOfFetch } from "../../../src/agent/channels/kafka/records.ts";
import { assign } from "../../../src/agent/kafka/consumer/assignors.ts";
import { unreadable } from "../../../src/agent/kafka/flume-records.ts";
import { murmur2 } from "../../../src/agent/kafka/producer/partitioner.ts";
import { splitFetch } from "../../../src/agent/kafka/records/fetched.ts";
import { At, CODECS } from "../../../src/agent/kafka/records/layout.ts";
import { headersOf, keyTextOf } from "../../../src/agent/kafka/records/record.ts";
import { RecordConverter } from "../../../src/agent/sources/kafka/events.ts";
import { BatchBuilder } from "../../../src/flume/events/batch.ts";
import { batchOf, legacyMessage, legacyWrapper, record, recordsIn } from "./support.ts";

const valueText = ({ bytes, valueStart, valueEnd }) => bytes.toString("utf8", valueStart, valueEnd);

async function read(bytes, from = 0, aborted = []) {
  const { batches, ...rest } = splitFetch(bytes, from, aborted);
  const records = (await Promise.all(batches.map(recordsIn))).flat();
  return { ...rest, records, values: records.map(valueText) };
}

const text = fc.string({ unit: "grapheme", maxLength: 200 });
const timestamp = fc.integer({ min: 0, max: 10 ** 15 });

test("a batch gives back its records, in each codec", async () => {
  const item = fc.record({
    value: text,
    key: fc.option(text, { nil: undefined }),
    timestamp,
    headers: fc.dictionary(fc.string(), text, { maxKeys: 2, noNullPrototype: true }),
  });
  const items = fc.array(item, { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(items, fc.constantFrom(...CODECS), async (written, codec) => {
      const all = written.map(({ value, ...rest }) => record(value, rest));
      const { records } = await read(await batchOf(all, { codec, baseOffset: 2 ** 40 }));
      const found = records.map((each) => ({
        value: valueText(each),
        key: keyTextOf(each),
        timestamp: each.timestamp,
        headers: Object.fromEntries(headersOf(each)),
      }));
      expect(found).toEqual(written);
      expect(records.map(({ offset }) => offset)).toEqual(written.map((_, at) => 2 ** 40 + at));
    }),
    { ...seeded, numRuns: 60 },
  );
});

test("a change to any byte that the CRC covers stops the fetch at that batch", async () => {
  const [first, second] = [await batchOf([record("a")]), await batchOf([record("b")], { baseOffset: 1 })];
  for (let at = At.magic; at < second.length; at++) {
    const bytes = Buffer.concat([first, second]);
    bytes[first.length + at] ^= 0x10;
    expect(await read(bytes)).toMatchObject({ values: ["a"], end: 1, isDamaged: true });
  }
});

test("a fetch may end inside a batch", async () => {
  const [first, second] = [await batchOf([record("a")]), await batchOf([record("b")], { baseOffset: 1 })];
  for (let length = 0; length < second.length; length++) {
    const bytes = Buffer.concat([first, second.subarray(0, length)]);
    expect(await read(bytes)).toMatchObject({ values: ["a"], end: 1, isDamaged: false });
  }
});

test("aborted transactions are left out, also when they interleave and one producer aborts twice", async () => {
  const log = [
    [1n, "x"],
    [2n, "a"],
    [undefined, "b"],
    [1n, "x"],
    [1n],
    [1n, "c"],
    [2n],
    [1n],
    [1n, "x"],
    [1n],
  ];
  const batches = log.map(([producer, value], baseOffset) =>
    batchOf([record(value ?? "marker")], { baseOffset, producer, isControl: !value }),
  );
  const aborted = [8, 0].map((firstOffset) => ({ producerId: 1n, firstOffset }));
  const bytes = Buffer.concat(await Promise.all(batches));
  expect(await read(bytes, 0, aborted)).toMatchObject({ values: ["a", "b", "c"], end: 10 });
});

test("messages from before Kafka 0.11 are read too", async () => {
  const bytes = Buffer.concat([
    legacyMessage({ offset: 3, magic: 0, value: "a" }),
    legacyWrapper(5, ["b", "c"]),
  ]);
  const { records, values, end } = await read(bytes, 3);
  expect([values, end]).toEqual([["a", "b", "c"], 6]);
  expect(records.map(({ offset, timestamp }) => [offset, timestamp])).toEqual([
    [3, -1],
    [4, 1e12],
    [5, 1e12],
  ]);
});

test("an event has Flume's headers, whatever the key, time and offset", async () => {
  const keys = fc.oneof(fc.constant(undefined), fc.string({ maxLength: 300, size: "max" }), fc.uint8Array());
  const items = fc.array(fc.record({ key: keys, timestamp: fc.oneof(timestamp, fc.constant(-1)) }), {
    minLength: 1,
  });
  const topicHeaders = fc.constantFrom("topic", "from", undefined);
  await fc.assert(
    fc.asyncProperty(items, fc.maxSafeNat(), topicHeaders, async (written, number, topicHeader) => {
      const baseOffset = Math.floor(number / 2);
      const { records } = await read(
        await batchOf(
          written.map((each) => record("v", each)),
          { baseOffset },
        ),
      );
      const format = { isFlumeEvent: false, topicHeader, headerNames: new Map() };
      const [converter, builder] = [
        new RecordConverter({ topic: "t", partition: 12 }, format),
        new BatchBuilder(),
      ];
      for (const each of records) converter.append(each, builder);
      expect(Array.from(builder.build(), ({ headers }) => Object.fromEntries(headers))).toEqual(
        written.map(({ key, timestamp }, at) => ({
          timestamp: String(timestamp),
          partition: "12",
          offset: String(baseOffset + at),
          ...(topicHeader && { [topicHeader]: "t" }),
          ...(key !== undefined && { key: Buffer.from(key).toString() }),
        })),
      );
    }),
    seeded,
  );
});

test("what is set aside outlasts the memory of its fetch", async () => {
  const batch = { bytes: await batchOf([record("no event")]), end: 1 };
  const [from, whole] = [{ topic: "t", partition: 0 }, Buffer.from(batch.bytes)];
  const converter = new RecordConverter(from, { isFlumeEvent: true, headerNames: new Map() });
  const ofChannel = await eventsOfFetch(
    { ...from, from: 0, end: 1, batches: [batch] },
    true,
    () => false,
  ).next();
  const rejections = [
    converter.append((await recordsIn(batch))[0], new BatchBuilder()),
    ...ofChannel.value.rejected,
    unreadable(from, batch, new Error()),
  ];
  batch.bytes.fill(0);
  expect(rejections.map(({ event }) => event.body)).toEqual([
    Buffer.from("no event"),
    Buffer.from("no event"),
    whole,
  ]);
});

test("keys hash as in Java", () => {
  const hashes = ["", "a", "flume", "kü日"].map((key) => murmur2(Buffer.from(key)));
  expect(hashes).toEqual([275646681, -1563381124, 1868446450, 5116131]);
});

test.each([
  ["range", { a: "s0 s1 t0", b: "s2 t1", c: "t2" }],
  ["roundrobin", { a: "s0 s2 t2", b: "s1 t0", c: "t1" }],
] as const)("the %s assignor shares partitions out as Java's does", (assignor, expected) => {
  const members = new Map(Object.entries({ c: ["t"], a: ["s", "t", "missing"], b: ["t", "s"] }));
  const shares = assign(assignor, members, new Map(Object.entries({ t: 3, s: 3, unread: 1 })));
  const names = (share) => share.map(({ topic, partition }) => topic + partition).join(" ");
  expect(Object.fromEntries(Array.from(shares, ([member, share]) => [member, names(share)]))).toEqual(
    expected,
  );
});
