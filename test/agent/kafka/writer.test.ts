import fc from "fast-check";
import { expect, test } from "vitest";
import { Writer } from "#kafka-library";
import { seeded } from "../../../harness/seeded.ts";
import { KafkaProducer } from "../../../src/agent/kafka/producer/producer.ts";
import { At } from "../../../src/agent/kafka/records/layout.ts";
import { indexesOf } from "../../../src/agent/kafka/records/run.ts";
import { RecordBatchWriter } from "../../../src/agent/kafka/records/writer.ts";
import { PathTemplate } from "../../../src/agent/sinks/files/routing/path-template.ts";
import { EventConverter } from "../../../src/agent/sinks/kafka/records.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { recordsIn } from "./support.ts";

const bytes = (maxLength: number) =>
  fc.uint8Array({ maxLength, size: "max" }).map((each) => Buffer.from(each));
const event = fc.record({
  headers: fc.dictionary(fc.string(), fc.string(), { maxKeys: 2 }),
  body: fc.oneof(
    bytes(70),
    fc.nat(9000).map((length) => Buffer.alloc(length, `${length} `)),
  ),
});
const run = fc
  .record({
    events: fc.array(event, { minLength: 1, maxLength: 30, size: "max" }),
    cuts: fc.tuple(fc.nat(), fc.nat()),
    isFlumeEvent: fc.boolean(),
    key: fc.option(bytes(70), { nil: undefined }),
    timestamp: fc.integer({ min: 0, max: 10 ** 15 }),
    headers: fc.array(fc.tuple(bytes(5), bytes(70)), { maxLength: 2 }),
  })
  .map(({ events, cuts, ...rest }) => {
    const [start, last] = cuts.map((cut) => cut % events.length).sort((a, b) => a - b);
    return {
      ...rest,
      batch: EventBatch.from([{ body: "cut off" }, ...events]).slice(1),
      start,
      end: last + 1,
    };
  });
const runs = fc.array(run, { minLength: 1 });

const valuesOf = ({ batch, start, end, isFlumeEvent }) =>
  indexesOf({ start, end }).map((at) => (isFlumeEvent ? batch.slice(at, at + 1).bytes : batch.body(at)));

/** The records, written field by field with the library's varints. */
function plainly(all) {
  const records = all.flatMap((each) => valuesOf(each).map((value) => ({ ...each, value })));
  return records.map(({ timestamp, key, value, headers }, delta) => {
    const writer = Writer.create().appendInt8(0);
    const time = BigInt(timestamp - all[0].timestamp);
    // The library's own zigzag is wrong beyond 32 bits.
    writer.appendUnsignedVarInt64((time << 1n) ^ (time >> 63n)).appendVarInt(delta);
    writer.appendVarIntBytes(key).appendVarIntBytes(value).appendVarInt(headers.length);
    for (const part of headers.flat()) writer.appendVarIntBytes(part);
    return writer.prependVarIntLength().buffer;
  });
}

test("batches that share a writer have the bytes of their records", async () => {
  const writer = new RecordBatchWriter();
  await fc.assert(
    fc.asyncProperty(fc.array(runs, { maxLength: 3 }), async (round) => {
      writer.clear();
      const batches = [];
      for (const each of round) batches.push(await writer.write(each, "none"));
      for (const [at, batch] of batches.entries()) {
        const records = plainly(round[at]);
        expect(batch.subarray(At.records).equals(Buffer.concat(records))).toBe(true);
        expect(batch.readInt32BE(At.count)).toBe(records.length);
      }
    }),
    { ...seeded, numRuns: 25 },
  );
});

test("each event's record has its own key and topic, whatever its neighbours have", () => {
  const value = fc.constantFrom("a", "b");
  const headers = fc.record({ key: value, topic: value, other: value }, { requiredKeys: [] });
  const items = fc.array(fc.record({ headers, body: fc.constant(""), isSkipped: fc.boolean() }));
  const format = { topic: new PathTemplate("t"), topicHeader: "topic", headerNames: new Map() };
  fc.assert(
    fc.property(items, (few) => {
      const events = few.flatMap((each) => [each, { ...each, isSkipped: false }, each]);
      const { runs } = new EventConverter(format, () => false).convert(
        EventBatch.from(events),
        (at) => events[at].isSkipped,
      );
      expect(
        runs.flatMap((each) => indexesOf(each).map((at) => [at, each.key?.toString(), each.topic])),
      ).toEqual(
        events.flatMap(({ headers: { key, topic = "t" }, isSkipped }, at) =>
          isSkipped ? [] : [[at, key, topic]],
        ),
      );
    }),
    seeded,
  );
});

test("a shipment stores each record once and in order, but for those that are too large", async () => {
  const MESSAGE_TOO_LARGE = 10;
  await fc.assert(
    fc.asyncProperty(runs, async (all) => {
      const stored = [];
      async function call(_api, [, [{ bytes, ...to }]]) {
        expect(bytes.length).toBeLessThanOrEqual(8000 + At.records);
        const values = (await recordsIn({ bytes })).map((each) =>
          each.bytes.toString("hex", each.valueStart, each.valueEnd),
        );
        if (values.some((value) => value.length > 2 * 5000)) return [{ ...to, errorCode: MESSAGE_TOO_LARGE }];
        stored.push(...values);
        return [{ ...to, errorCode: 0 }];
      }
      const cluster = {
        options: {},
        retrying: (attempt) => attempt(),
        topic: async () => ({ leaders: ["broker"] }),
        leader: async () => "broker",
        connection: () => ({ call }),
      };
      const producer = new KafkaProducer(cluster, { acks: -1, codec: "none", maxRecordBytes: 8000 });
      const shipment = await producer.prepare(
        all.map((each) => ({ ...each, topic: "t" })),
        {},
      );
      await shipment.send({});
      const hex = (values) => values.map((value) => value.toString("hex"));
      const values = all.flatMap(valuesOf);
      expect(stored).toEqual(hex(values.filter(({ length }) => length <= 5000)));
      expect(hex([...shipment.refused.keys()].flatMap(valuesOf)).sort()).toEqual(
        hex(values.filter(({ length }) => length > 5000)).sort(),
      );
    }),
    { ...seeded, numRuns: 25 },
  );
});
