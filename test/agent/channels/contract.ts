/** What every channel must do. `open` gives an empty channel named `c`, with a capacity of 10 and no keep-alive unless it is given other settings. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { numbered } from "../support.ts";
import { batchOf, bodiesOf, drain, forever } from "./file-channel-support.ts";

const now = { timeoutMs: 0 };

/** The contract of `Channel`. */
export function behavesAsQueue(open) {
  test("a put wakes a take, which gets the oldest events with their headers", async () => {
    const channel = await open();
    const taking = channel.take(2, forever);
    await channel.put(EventBatch.from(numbered(3).map((body) => ({ body, headers: { of: body } }))));
    const take = await taking;
    expect([bodiesOf(take), take.batch.headers(1).get("of")]).toEqual([numbered(2), "line 1"]);
  });

  test("a take from an empty channel ends at its deadline, or by its signal", async () => {
    const channel = await open();
    expect(await channel.take(1, { timeoutMs: 1 })).toBeUndefined();
    const abort = new AbortController();
    const taking = channel.take(1, { ...forever, signal: abort.signal });
    abort.abort(new Error("enough"));
    await expect(taking).rejects.toThrow("enough");
  });

  test("a rollback wakes a take, and only the first commit or rollback counts", async () => {
    const channel = await open();
    await channel.put(batchOf(2));
    const first = await channel.take(2, forever);
    const taking = channel.take(2, forever);
    first.rollback();
    await first.commit();
    const second = await taking;
    expect([bodiesOf(second), channel.size]).toEqual([numbered(2), 2]);
    await second.commit();
    second.rollback();
    expect([await channel.take(2, now), channel.size]).toEqual([undefined, 0]);
  });

  test("a batch above transactionCapacity or the room that is left is refused whole", async () => {
    const channel = await open();
    await expect(channel.put(batchOf(11))).rejects.toThrow(/11 events is above the transactionCapacity/);
    await channel.put(batchOf(8));
    await expect(channel.put(batchOf(3, 8))).rejects.toMatchObject({ code: "ERR_CHANNEL_FULL" });
    expect(await drain(channel)).toEqual(numbered(8));
  });

  test("emptied waits for the last commit", async () => {
    const channel = await open();
    await channel.put(batchOf(2));
    const sizeThen = channel.emptied({}).then(() => channel.size);
    await drain(channel, 1);
    expect(await sizeThen).toBe(0);
  });

  test("taken events hold their room, and a small put does not pass a waiting one", async () => {
    const channel = await open();
    await channel.put(batchOf(8));
    const take = await channel.take(8, forever);
    const puts = [channel.put(batchOf(5, 8), forever), channel.put(batchOf(1, 13), forever)];
    expect(await channel.take(10, now)).toBeUndefined();
    await take.commit();
    await Promise.all(puts);
    expect(await drain(channel)).toEqual(numbered(6, 8));
  });

  test("an aborted put that has no room stores nothing", async () => {
    const channel = await open({ capacity: 1 });
    await channel.put(batchOf(1));
    const abort = new AbortController();
    const put = channel.put(batchOf(1, 1), { ...forever, signal: abort.signal });
    abort.abort(new Error("enough"));
    await expect(put).rejects.toThrow("enough");
    expect(await drain(channel)).toEqual(numbered(1));
  });

  test("a take of large events stays small, also when they were put together", async () => {
    const channel = await open();
    await channel.put(EventBatch.from(Array(8).fill({ body: Buffer.alloc(1.5e6) })));
    const lengths = [];
    for (let take = await channel.take(8, now); take; take = await channel.take(8, now))
      lengths.push(take.batch.length);
    expect([Math.max(...lengths), lengths.reduce((sum, length) => sum + length)]).toEqual([2, 8]);
  });
}

/** What `CursorChannel` adds to that. */
export function keepsCursors(open) {
  test("takes keep their identities and order through any commits and rollbacks", async () => {
    const steps = fc.array(
      fc.tuple(fc.constantFrom("put", "take", "commit", "rollback"), fc.integer({ min: 1, max: 9 })),
      { size: "+1" },
    );
    const property = fc.asyncProperty(steps, async (actions) => {
      const channel = await open({ capacity: 10_000 });
      const states = [];
      const lent = [];
      const mark = ({ first, batch }, state) =>
        states.fill(state, first.sequence, first.sequence + batch.length);
      for (const [action, number] of actions) {
        if (action === "put") {
          await channel.put(batchOf(number, states.length));
          states.push(...Array(number).fill("waiting"));
        } else if (action === "take" && states.includes("waiting")) {
          const take = await channel.take(number, now);
          const start = states.indexOf("waiting");
          const length = [...states.slice(start, start + number), "end"].findIndex(
            (state) => state !== "waiting",
          );
          expect([take.first.sequence, bodiesOf(take)]).toEqual([start, numbered(length, start)]);
          mark(take, "lent");
          lent.push(take);
        } else if (action !== "take" && lent.length > 0) {
          const [take] = lent.splice(number % lent.length, 1);
          await take[action]();
          mark(take, action === "commit" ? "gone" : "waiting");
        }
        expect(channel.size).toBe(states.filter((state) => state !== "gone").length);
        expect(channel.lowestUncommitted()).toBe([...states, "next"].findIndex((state) => state !== "gone"));
      }
    });
    await fc.assert(property, { ...seeded, numRuns: 40 });
  });

  test("each opening has its own epoch", async () => {
    const channels = [await open(), await open()];
    const takes = Promise.all(channels.map((channel) => channel.take(5, forever)));
    for (const channel of channels) await channel.put(batchOf(1));
    const [first, second] = await takes;
    expect(bodiesOf(first)).toEqual(["line 0"]);
    expect(first.first.epoch).not.toBe(second.first.epoch);
  });

  test("cursors change with a commit, and not with a refused put", async () => {
    const channel = await open({ capacity: 3 });
    await channel.put(batchOf(3), { cursors: () => [["read", "3"]] });
    await expect(channel.put(batchOf(1), { cursors: () => [["read", "4"]] })).rejects.toThrow(/c is full/);
    await expect(channel.put(batchOf(11))).rejects.toThrow(/11 events is above the transactionCapacity/);
    await (await channel.take(3, now)).commit((current) => [
      ["written", current.get("read")],
      ["read", undefined],
    ]);
    expect([...channel.cursors]).toEqual([["written", "3"]]);
  });

  test("a cursor update can refuse its put, and sees the puts before it", async () => {
    const channel = await open();
    const refuse = (current) => {
      throw new Error(`already at ${current.get("read")}`);
    };
    const stored = channel.put(batchOf(1), { ...forever, cursors: () => [["read", "1"]] });
    await expect(channel.put(batchOf(1, 1), { ...forever, cursors: refuse })).rejects.toThrow("already at 1");
    await stored;
    expect(await drain(channel)).toEqual(numbered(1));
  });

  test("withheld events go only to their holder, until it releases them", async () => {
    const channel = await open();
    await channel.put(batchOf(5));
    const all = await channel.take(5, forever);
    const [kept, released] = [channel.withhold({ start: 1, end: 2 }), channel.withhold({ start: 2, end: 5 })];
    all.rollback();
    const rest = await channel.take(5, forever);
    await rest.commit();
    expect([bodiesOf(rest), await channel.take(5, now)]).toEqual([numbered(1), undefined]);
    const own = await kept.take({});
    await own.commit();
    expect([own.first.sequence, bodiesOf(own), await kept.take({})]).toEqual([1, numbered(1, 1), undefined]);
    released.release();
    expect(await drain(channel)).toEqual(numbered(3, 2));
  });

  test("a put with no room keeps its place, with its cursors, while commits pass it", async () => {
    const channel = await open({ capacity: 10 });
    await channel.put(batchOf(8));
    await expect(channel.put(batchOf(3), { cursors: () => [["read", "refused"]] })).rejects.toThrow(
      /c is full/,
    );
    const puts = [
      channel.put(batchOf(5, 8), forever),
      channel.put(EventBatch.empty, { ...forever, cursors: () => [["read", "13"]] }),
      channel.put(batchOf(1, 13), forever),
    ];
    await channel.setCursors(() => [["sink", "1"]]);
    expect([channel.size, [...channel.cursors]]).toEqual([8, [["sink", "1"]]]);
    await (await channel.take(8, forever)).commit();
    await Promise.all(puts);
    expect([await drain(channel), channel.cursors.get("read")]).toEqual([numbered(6, 8), "13"]);
  });
}
