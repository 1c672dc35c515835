import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { MAX_CHECKPOINT_EVENTS, SentEvents } from "../../../src/agent/sinks/kafka/sent-events.ts";
import { decodeCursor, decodeMark } from "../../../src/agent/sources/kafka/checkpoint.ts";
import { RecordFeed } from "../../../src/agent/sources/kafka/feed.ts";
import { PartitionProgress } from "../../../src/agent/sources/kafka/partition-progress.ts";
import { numbered } from "../support.ts";
import { batchOf, record, withCrc } from "./support.ts";

const fixture = (name) =>
  JSON.parse(readFileSync(new URL(`../../fixtures/agent/${name}`, import.meta.url), "utf8"));
const epoch = "0123456789abcdef0123456789abcdef";

function sentOf(sent: SentEvents, first, count) {
  const isSent = sent.among(first, count);
  return Array.from({ length: count }, (_, index) => (isSent(index) ? "x" : "-")).join("");
}

test("version 1 of the cursor, the offset's mark and the sink's checkpoint opens", () => {
  const { cursor, offsetMetadata, checkpoint } = fixture("kafka-v1.json");
  const { mark, ...rest } = decodeCursor("c", cursor);
  expect(rest).toMatchObject({ group: "flume", offset: 1500 });
  expect(decodeMark(offsetMetadata)).toEqual({ mark, isOpen: true, topicId: rest.topicId });
  expect(sentOf(SentEvents.parse(checkpoint), { epoch, sequence: 98 }, 10)).toBe("--x-xxx---");
});

test("a checkpoint covers no other epoch, and forgets what the channel has committed", () => {
  const sent = SentEvents.none.with({ epoch, sequence: 0 }, 3, [], () => 0);
  expect(sentOf(sent, { epoch: "other", sequence: 0 }, 3)).toBe("---");
  const after = (lowest) => sent.with({ epoch, sequence: 5 }, 2, [], () => lowest);
  expect([2, 3].map((lowest) => sentOf(after(lowest), { epoch, sequence: 0 }, 8))).toEqual([
    "xxx--xx-",
    "-----xx-",
  ]);
});

test("the newest batch always fits in an offset's metadata", () => {
  const count = MAX_CHECKPOINT_EVENTS;
  let sent = SentEvents.none;
  for (const sequence of [0, count, 2 * count])
    sent = sent.with({ epoch, sequence }, count, [0, count - 1], () => 0);
  expect(String(sent).length).toBeLessThanOrEqual(4096);
  expect(sentOf(SentEvents.parse(String(sent)), { epoch, sequence: 3 * count - 3 }, 3)).toBe("xx-");
});

describe("the feed", () => {
  /** Feeds offsets 0 to 10 to channels that start at these offsets. */
  async function feed(offsets, batches) {
    const channels = offsets.map(() => ({ bodies: [], rejected: [], cursors: new Map() }));
    const output = {
      maxBatchSize: 4,
      whenSafe: (callback) => callback(),
      async put(batch, { alreadyHeld, cursors, rejected }) {
        expect(batch.length).toBeLessThanOrEqual(4);
        for (const channel of channels.filter((_, index) => !alreadyHeld[index])) {
          channel.cursors = new Map(cursors(channel.cursors));
          channel.bodies.push(...Array.from(batch, ({ body }) => String(body)));
          channel.rejected.push(...rejected);
        }
      },
    };
    const from = Math.min(...offsets);
    const where = { topic: "t", partition: 0 };
    const progress = new PartitionProgress({
      ...{ ...where, group: "g", topicId: "l", mark: "m", cursorName: "c", committed: from },
      channels: offsets.map((offset) => ({ cursor: undefined, offset })),
    });
    const format = { isFlumeEvent: false, topicHeader: "topic", headerNames: new Map() };
    const ending = new AbortController();
    const fail = (error) => ending.abort(error);
    const records = new RecordFeed({ output }, { batchSize: 1000, format }, { signal: ending.signal, fail });
    await records.store(progress, { ...where, from, end: 10, batches });
    await records.settled();
    expect([ending.signal.reason, progress.safe]).toEqual([undefined, 10]);
    return channels;
  }
  const lines = async (count, baseOffset) => ({
    bytes: await batchOf(
      numbered(count, baseOffset).map((line) => record(line)),
      { baseOffset },
    ),
    end: baseOffset + count,
  });

  test("gives each channel only what it lacks", async () => {
    const channels = await feed([3, 1, 9, 12], [await lines(8, 0)]);
    expect(channels.map(({ bodies }) => bodies)).toEqual([numbered(5, 3), numbered(7, 1), [], []]);
  });

  test("sets aside a batch that has a good CRC and cannot be read, and goes on", async () => {
    const bad = await lines(3, 2);
    withCrc(bad.bytes.fill(0xff, 70));
    const [{ bodies, rejected }] = await feed([0], [await lines(2, 0), bad, await lines(2, 5)]);
    expect(bodies).toEqual([...numbered(2), ...numbered(2, 5)]);
    expect(rejected).toMatchObject([{ event: { body: bad.bytes }, reason: { code: "ERR_MALFORMED" } }]);
  });
});
