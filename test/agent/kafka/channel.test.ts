import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { seededBytes } from "../../../harness/seeded.ts";
import { ShareCheckpoints } from "../../../src/agent/channels/kafka/checkpoints.ts";
import { ShareProgress } from "../../../src/agent/channels/kafka/progress.ts";
import { eventsOfFetch } from "../../../src/agent/channels/kafka/records.ts";
import { KafkaShare } from "../../../src/agent/channels/kafka/share.ts";
import { KafkaError } from "../../../src/agent/kafka/errors.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { batchOf, record } from "./support.ts";

const OFFSET_METADATA_TOO_LARGE = 12;
const at = { topic: "t", partition: 0, offset: 10 };

/** The metadata of one partition in each group. */
function coordinator(limit, groups = {}) {
  async function commitTo(group, { metadata }) {
    if (metadata.length > limit) throw new KafkaError(OFFSET_METADATA_TOO_LARGE, "commit");
    groups[group] = metadata;
  }
  const calls = {
    commitTo,
    commit: ([offset]) => commitTo("main", offset),
    metadataOf: async (group) => groups[group],
  };
  const load = (onLost = () => {}, metadata = groups["main" as string]) =>
    new ShareCheckpoints(calls, "next").load({ ...at, metadata }, onLost, {});
  return { groups, calls, load, checkpoints: new ShareCheckpoints(calls, "more") };
}

const filesOf = (count, seed = 1) =>
  new Map(
    Array.from({ length: count }, (_, n) => [
      `file /logs/é/${seededBytes(8, seed + n).toString("hex")}`,
      `${n}`,
    ]),
  );

test.each(["json", "deflate", "overflow"])("version 1 of a checkpoint opens in the form %s", async (form) => {
  const fixture = JSON.parse(
    readFileSync(new URL("../../fixtures/agent/kafka-channel-v1.json", import.meta.url), "utf8"),
  );
  expect(await coordinator(4096, fixture.pieces).load(undefined, fixture[form])).toEqual({
    ...at,
    topicId: "5f0c6a52-7d0e-4f43-9c55-0b1f6d3e8a11",
    delivered: [{ start: 20, end: 30 }],
    cursors: new Map([["sink k commits", "7"]]),
  });
});

test.each([300, 4096])("any number of cursors is kept under a limit of %i characters", async (limit) => {
  const { checkpoints, load } = coordinator(limit);
  await checkpoints.measureLimit({ ...at, metadata: "" });
  for (const count of [0, 1, 150, 2000, 3]) {
    const checkpoint = { ...at, topicId: undefined, delivered: [], cursors: filesOf(count) };
    await checkpoints.save([checkpoint]);
    expect(await load()).toEqual(checkpoint);
  }
});

test("a commit that fails after its overflow was written leaves the last one whole", async () => {
  const { checkpoints, calls, load, groups } = coordinator(4096);
  const withCursors = (cursors) => [{ ...at, topicId: undefined, delivered: [], cursors }];
  await checkpoints.measureLimit({ ...at, metadata: "" });
  await checkpoints.save(withCursors(filesOf(500)));
  calls.commit = () => Promise.reject(new Error("fenced"));
  await expect(checkpoints.save(withCursors(filesOf(500, 1000)))).rejects.toThrow("fenced");
  expect((await load()).cursors).toEqual(filesOf(500));

  delete groups["more-0-1" as string];
  const onLost = vi.fn();
  expect((await load(onLost)).cursors.size).toBe(0);
  expect(onLost).toHaveBeenCalledOnce();
});

test("another client's metadata gives no cursors, and a later release's is refused", async () => {
  const { load } = coordinator(4096);
  expect(await load(undefined, "3f2a9c1e-batch")).toMatchObject({ offset: 10, cursors: new Map() });
  for (const metadata of ["howdah.channel.2 - json {}", 'howdah.channel.1 - json {"cursors":[[1,2]]}'])
    await expect(load(undefined, metadata)).rejects.toMatchObject({ code: "ERR_MALFORMED" });
});

test.each([1, 2, 3, 4, 5])(
  "the checkpoint covers exactly the committed events, in any order (seed %i)",
  (seed) => {
    const dice = seededBytes(4096, seed).values();
    const below = (limit) => dice.next().value % limit;
    const progress = new ShareProgress();
    const ends = [5, 5];
    const events = [];
    for (const partition of [0, 1]) progress.start({ partition, offset: 5, delivered: [] });
    while (events.length < 100) {
      const [partition, span] = [below(2), 1 + below(8)];
      const from = ends[partition];
      ends[partition] += span;
      const offsets = Array.from({ length: span }, (_, n) => from + n).filter(() => below(3) > 0);
      expect(progress.offer(partition, { from, end: from + span, offsets, time: 1 })).toBe(events.length);
      events.push(...offsets.map((offset) => ({ partition, offset, isCommitted: false })));
    }
    const takes = [];
    for (let start = 0; start < events.length; start = takes.at(-1).end)
      takes.push({ start, end: Math.min(start + 1 + below(12), events.length) });
    while (takes.length > 0) {
      const [take] = takes.splice(below(takes.length), 1);
      progress.commit(take);
      for (const event of events.slice(take.start, take.end)) event.isCommitted = true;
      const isCovered = ({ partition, offset }) => {
        const { offset: next, delivered } = progress.of(partition);
        return offset < next || delivered.some(({ start, end }) => offset >= start && offset < end);
      };
      expect(events.map(isCovered)).toEqual(events.map(({ isCommitted }) => isCommitted));
    }
    expect([0, 1].map((partition) => progress.of(partition))).toEqual(
      ends.map((offset) => ({ offset, delivered: [] })),
    );
    expect(progress.size).toBe(0);
  },
);

test("a share inherits the cursors of all its partitions, and takes no commit after one has failed", async () => {
  const [save, onLost] = [vi.fn(async (_) => {}), vi.fn()];
  const checkpoints = ["a", "b"].map((name, partition) => ({
    ...{ ...at, partition, topicId: undefined, delivered: [] },
    cursors: new Map([[name, "1"]]),
  }));
  const share = new KafkaShare({ epoch: "e", checkpoints, save, onLost });
  await share.save();
  expect(save.mock.calls[0][0].map(({ cursors }) => [...cursors.keys()])).toEqual([["a", "b"], []]);

  const batch = EventBatch.from([{ body: "x" }]);
  share.offer(1, { from: 10, end: 11, offsets: [10], time: 1, batch, rejectedSpans: [] });
  const take = await share.take(1, { timeoutMs: 0 });
  save.mockRejectedValueOnce(new Error("No answer"));
  await expect(take.commit(() => [["a", "2"]])).rejects.toMatchObject({ code: "ERR_REASSIGNED" });
  await expect(share.setCursors(() => [])).rejects.toMatchObject({ code: "ERR_REASSIGNED" });
  expect([share.cursors.get("a"), save.mock.calls.length, onLost.mock.calls.length]).toEqual(["1", 2, 1]);
});

/** A share that is offered records from offset 10. In `pattern`, g is a Flume event and b is not. */
async function shareOffered(pattern: string) {
  const checkpoints = [{ ...at, topicId: undefined, delivered: [], cursors: new Map() }];
  const share = new KafkaShare({ epoch: "e", checkpoints, save: async () => {}, onLost() {} });
  const values = { g: EventBatch.from([{ body: "x" }]).bytes, b: "not Avro" };
  const records = Array.from(pattern, (letter) => record(values[letter]));
  const end = 10 + records.length;
  const batches = [{ bytes: await batchOf(records, { baseOffset: 10 }), end }];
  async function offerAll() {
    for await (const events of eventsOfFetch({ ...at, from: 10, end, batches }, true, () => false)) {
      await share.room({});
      share.offer(0, events);
    }
  }
  return { share, offered: offerAll() };
}

test("a checkpoint covers the records that are set aside before the events around them are delivered", async () => {
  const { share, offered } = await shareOffered("bgbbgb");
  await offered;
  await share.end();
  const delivered = [
    { start: 12, end: 14 },
    { start: 15, end: 16 },
  ];
  expect(share.checkpoints).toMatchObject([{ offset: 11, delivered }]);
});

test("a checkpoint stays small when every other record is set aside, and no take lingers for it", async () => {
  const { share, offered } = await shareOffered("gb".repeat(600));
  for (let left = 600; left > 0; ) {
    const linger = left > 200 ? { events: 1000, ms: 3_600_000 } : undefined;
    const take = await share.take(1000, { timeoutMs: Infinity, linger });
    expect(take.batch.length).toBeLessThanOrEqual(300);
    await take.commit();
    left -= take.batch.length;
  }
  await offered;
  expect(share.checkpoints).toMatchObject([{ offset: 1210, delivered: [] }]);
});
