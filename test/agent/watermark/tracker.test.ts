import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { applyCursors, changesOf } from "../../../src/agent/channels/rules.ts";
import { deliveredSample, senderTime, withSample } from "../../../src/agent/watermark/rule.ts";
import { WatermarkTracker } from "../../../src/agent/watermark/tracker.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";

const NOW = Date.UTC(2026, 5, 2);
const PAST = Date.UTC(2026, 5, 1);
const IDLE_MS = 20_000;

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date", "performance"], now: NOW }));
afterEach(() => void vi.useRealTimers());

const at = (...times) =>
  EventBatch.from(times.map((time) => ({ headers: { timestamp: String(time) }, body: "" })));

/** A channel that only counts, with a listening source `r`. */
function start({
  cursors = new Map(),
  sources = [{ name: "r", source: {}, hasEnded: false }],
  idleMs = IDLE_MS,
} = {}) {
  const channel = {
    cursors,
    nextSequence: 0,
    lowest: 0,
    lowestUncommitted: () => channel.lowest,
    setCursors: async (update) => applyCursors(cursors, changesOf(update, cursors)),
  };
  const tracker = new WatermarkTracker(channel, () => sources);
  const watermark = tracker.follow(idleMs);
  return {
    channel,
    tracker,
    watermark,
    put(sender: string, ...times) {
      tracker.putting("r", at(...times), { sender })(at(...times));
      channel.nextSequence += times.length;
    },
    /** Lets seconds pass with all events delivered, and gives the watermark. */
    after(seconds: number) {
      channel.lowest = channel.nextSequence;
      for (let second = 0; second < seconds; second++) {
        vi.advanceTimersByTime(1000);
        watermark.read();
      }
      return watermark.read().time;
    },
  };
}

test("the watermark never passes an event that a known sender has yet to get delivered", async () => {
  const sender = fc.nat(2);
  const step = fc.oneof(
    { weight: 4, arbitrary: fc.record({ send: sender, gapMs: fc.nat(1000), fails: fc.boolean() }) },
    { weight: 3, arbitrary: fc.record({ commit: fc.nat(5) }) },
    { weight: 3, arbitrary: fc.record({ waitMs: fc.nat(600_000) }) },
    fc.record({ restart: fc.constant(true) }),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 60, size: "max" }), async (steps) => {
      // Nobody falls silent, since a gap between readings counts as a few seconds at most.
      const idleMs = 600_000;
      let rig = start({ idleMs });
      const next = [PAST, PAST + 2000, PAST + 4000];
      const waiting: { sequence: number; time: number }[] = [];
      const send = (from: number) => {
        waiting.push({ sequence: rig.channel.nextSequence, time: next[from] });
        rig.put(`s${from}`, next[from]);
      };
      for (const from of next.keys()) send(from);
      for (const each of steps) {
        if (each.fails) rig.tracker.putting("r", at(next[each.send]), { sender: `s${each.send}` })();
        else if ("send" in each) {
          next[each.send] += each.gapMs;
          send(each.send);
        } else if ("commit" in each) waiting.splice(each.commit, 1);
        else if ("waitMs" in each) vi.advanceTimersByTime(each.waitMs);
        else {
          await rig.watermark.release();
          const { cursors, nextSequence } = rig.channel;
          rig = start({ cursors, idleMs });
          rig.channel.nextSequence = nextSequence;
        }
        rig.channel.lowest = waiting[0]?.sequence ?? rig.channel.nextSequence;
        const oldest = Math.min(...next, ...waiting.map(({ time }) => time));
        expect(rig.watermark.read().time).toBeLessThanOrEqual(oldest);
      }
      expect(rig.after(10)).toBe(Math.min(...next));
      expect(rig.after(600)).toBe(Date.now());
    }),
    { ...seeded, numRuns: 100 },
  );
});

test("samples stay bounded in an outage, and vouch for no more than before", () => {
  let samples = [];
  for (let end = 1; end <= 1200; end++)
    samples = withSample(samples, { end, time: end, heldBy: "", takenAt: end }, 0);
  expect(samples).toHaveLength(1000);
  expect([0, 5, 1199, 1200].map((lowest) => deliveredSample(samples, lowest)?.time)).toEqual([
    undefined,
    5,
    999,
    1000,
  ]);
});

test("an agent is as far as both its events and its own watermark, each until it falls silent", () => {
  const sender = { events: { time: 5, heardAt: 0 }, promise: { time: 7, heardAt: 50 } };
  expect([99, 100, 150].map((uptime) => senderTime(sender, uptime, 100))).toEqual([5, 7, Infinity]);
});

test("senders get ten seconds to connect, and one that is silent times out", () => {
  const { put, after, watermark } = start();
  put("fast", PAST + 9);
  expect(after(9)).toBe(-Infinity);
  put("slow", PAST + 1);
  expect(after(1)).toBe(PAST + 1);
  expect(watermark.read().heldBy).toBe("source r's sender slow");
  put("fast", PAST + 10);
  expect([after(18), after(1), after(1)]).toEqual([PAST + 1, PAST + 10, Date.now()]);
});

test("a put that waits for room holds it, however long that takes", () => {
  const { put, after, tracker } = start();
  put("a", PAST);
  after(10);
  const end = tracker.putting("r", at(PAST + 1), { sender: "b" });
  expect(after(100)).toBe(PAST);
  end();
  expect([after(19), after(1)]).toEqual([-Infinity, Date.now()]);
});

test("a source that is behind holds it, and one that has ended lets its senders go", () => {
  let caughtUpAt = -Infinity;
  const source = { name: "r", source: { caughtUpAt: () => caughtUpAt }, hasEnded: false };
  const { put, after } = start({ sources: [source] });
  expect(after(100)).toBe(-Infinity);
  put("file", PAST);
  caughtUpAt = NOW;
  expect(after(0)).toBe(PAST);
  source.hasEnded = true;
  expect(after(0)).toBe(NOW);
});

test("a time in the future, or no time, moves nothing", () => {
  const { put, after } = start();
  put("a", PAST, NOW + 3_600_000, "soon", 1_700_000_000);
  put("a", NOW + 3_600_000);
  put("b", "none");
  expect(after(10)).toBe(PAST);
});

test("each sender in a batch of datagrams counts", () => {
  const { tracker, after } = start();
  const batch = at(PAST + 1, PAST + 2, PAST + 9);
  tracker.putting("r", batch, { origin: (index) => ({ sender: index < 2 ? "slow" : "fast" }) })(batch);
  expect(after(10)).toBe(PAST + 2);
});

test("a connection for each request neither fills the table nor holds it for ever", async () => {
  const { put, after, watermark, channel } = start();
  put("slow", PAST);
  const times = Array.from({ length: 30 }, (_, second) => {
    for (let port = 0; port < 100; port++) put(`${second}:${port}`, Date.now());
    return after(1);
  });
  expect(times[18]).toBe(PAST);
  expect(times[29]).toBeGreaterThan(NOW);
  await watermark.release();
  expect(JSON.parse(channel.cursors.get("watermark")).senders.length).toBeLessThanOrEqual(1000);
});
