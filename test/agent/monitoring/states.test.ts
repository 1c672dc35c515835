/** The health model on its own: observations in, states out. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { Traffic } from "../../../src/agent/contracts/traffic.ts";
import { assess } from "../../../src/agent/monitoring/health.ts";
import { prometheusMetrics } from "../../../src/agent/monitoring/metrics.ts";
import { healthAnswer, statusOf } from "../../../src/agent/monitoring/status.ts";
import { formatStatus } from "../../../src/agent/monitoring/status-text.ts";
import { fakeClock } from "../../support/clock.ts";

const quiet = { startTime: 0, counts: {}, countAgesMs: {}, gauges: {}, isFailing: false };

function agentWith({ source = {}, channel = {}, sink = {}, ...own }) {
  const node = (kind, name, channels, facts) => ({
    ...{ ...quiet, kind, name, type: "any", channels, hasEnded: false, waitMs: 0 },
    ...{ history: Array(300).fill(0), interceptors: [], ...facts },
  });
  const nodes = [
    node("source", "r", ["c"], source),
    node("channel", "c", [], channel),
    node("sink", "k", ["c"], sink),
  ];
  return { ...quiet, name: "a", phase: "running", waits: [], retired: [], nodes, ...own };
}

const MINUTE = 60_000;
const counted = (name, ageMs) => ({ counts: { [name]: 7 }, countAgesMs: { [name]: ageMs } });
const error = { ageMs: 0, message: "It broke." };

test.each([
  [{}, "Healthy: Idle, Idle, Idle"],
  [{ sink: counted("EventDrainSuccessCount", 9999) }, "Healthy: Idle, Idle, Flowing"],
  [{ sink: counted("EventDrainSuccessCount", 10_000) }, "Healthy: Idle, Idle, Idle"],
  [{ sink: { waitMs: 6999 }, channel: { gauges: { ChannelSize: 1 } } }, "Healthy: Idle, Waiting, Idle"],
  [{ sink: { waitMs: 7000 } }, "Failing: Idle, Idle, Stalled"],
  [{ source: { waitMs: 7000 } }, "Failing: Stalled, Idle, Idle"],
  [{ source: { waitMs: 999 }, channel: { waitMs: 999 } }, "Healthy: Idle, Idle, Idle"],
  [{ source: { waitMs: 9999 }, channel: { waitMs: 9999 } }, "Warning: Blocked, Full, Idle"],
  [{ source: { waitMs: 10_000 }, channel: { waitMs: 10_000 } }, "Failing: Blocked, Full, Idle"],
  [{ channel: { waitMs: 10_000, gauges: { ChannelSize: 0 } } }, "Failing: Idle, Stalled, Idle"],
  [{ channel: { gauges: { ChannelFillPercentage: 90 } } }, "Warning: Idle, Full, Idle"],
  [{ channel: { gauges: { OldestEventAgeSeconds: 900 } } }, "Warning: Idle, Behind, Idle"],
  [{ source: counted("EventDroppedCount", 4 * MINUTE) }, "Warning: Dropped, Idle, Idle"],
  [{ source: counted("EventDroppedCount", 5 * MINUTE) }, "Healthy: Idle, Idle, Idle"],
  [{ source: counted("LostByteCount", 0) }, "Warning: Lost, Idle, Idle"],
  [{ sink: counted("EventSetAsideCount", 0) }, "Warning: Idle, Idle, Set aside"],
  [{ source: { lastGivenUp: error } }, "Warning: Gave up, Idle, Idle"],
  [{ source: { hasEnded: true } }, "Healthy: Ended, Idle, Idle"],
  [{ source: { hasEnded: true, isFailing: true, lastError: error } }, "Failing: Failing, Idle, Idle"],
  [{ sink: { lastError: error } }, "Healthy: Idle, Idle, Idle"],
  [{ sink: { degradation: "One replica." } }, "Warning: Idle, Idle, Degraded"],
  [{ isFailing: true, lastError: error }, "Failing: Idle, Idle, Idle"],
  [{ retired: [{ ...error, component: "sink old", lostEvents: 0 }] }, "Warning: Idle, Idle, Idle"],
  [{ phase: "reloading" }, "Reloading: Idle, Idle, Idle"],
])("%j is %s", (facts, expected) => {
  const { label, nodes } = statusOf(assess(agentWith(facts)));
  expect(`${label}: ${nodes.map((node) => node.label).join(", ")}`).toBe(expected);
});

test("the page, /health and the metrics agree on what is failing, and no error hides another", () => {
  const facts = fc.record({ waitMs: fc.nat(12_000), isFailing: fc.boolean(), lastError: fc.constant(error) });
  const phase = fc.constantFrom("starting", "running", "reloading", "stopping");
  const agents = fc.record({ source: facts, channel: facts, sink: facts, phase }).map(agentWith);
  fc.assert(
    fc.property(agents, (agent) => {
      const health = assess(agent);
      const [status, answer, metrics] = [statusOf(health), healthAnswer(health), prometheusMetrics(health)];
      expect(status.level !== "failing").toBe(answer.isHealthy);
      expect(metrics).toContain(`howdah_agent_healthy{agent="a"} ${Number(answer.isHealthy)}`);
      for (const [index, { kind, name, level, remarks }] of status.nodes.entries()) {
        expect(`${kind} ${name}` in answer.failing).toBe(level === "failing");
        expect(metrics).toContain(
          `${kind}_failing{agent="a",name="${name}",type="any"} ${Number(level === "failing")}`,
        );
        expect(remarks.some(({ label }) => label === "Failing")).toBe(agent.nodes[index].isFailing);
      }
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("the page as text has each error with its age, and no control character", () => {
  const sink = { lastError: { ageMs: 3 * MINUTE, message: "Cannot write \x1b[2J\nx." } };
  expect(formatStatus(statusOf(assess(agentWith({ sink }))))).toContain(
    "  Last error (3 min ago): Cannot write \\x1b[2J\\x0ax.",
  );
});

test("history has the events of each whole second, and forgets those of five minutes ago", async () => {
  using clock = fakeClock();
  const traffic = new Traffic();
  for (const events of [1, 2, 0, 4]) {
    traffic.passed(events);
    await clock.advance(1000);
  }
  traffic.passed(5);
  expect(traffic.history).toEqual([...Array(296).fill(0), 1, 2, 0, 4]);
  await clock.advance(299_000);
  expect(traffic.history).toEqual([4, 5, ...Array(298).fill(0)]);
  await clock.advance(1000 * MINUTE);
  expect(traffic.history).toEqual(Array(300).fill(0));
});

test("a channel that turns senders away waits on between their tries, until it has room", async () => {
  using clock = fakeClock();
  const traffic = new Traffic();
  for (let tries = 0; tries < 3; tries++) {
    traffic.began();
    await clock.advance(3000);
    traffic.turnedAway();
    await clock.advance(1000);
  }
  expect(traffic.waitMs).toBe(12_000);
  traffic.relieved();
  expect(traffic.waitMs).toBe(0);
});

test("that wait ends once the senders stay away, and one that is under way does not", async () => {
  using clock = fakeClock();
  const traffic = new Traffic();
  traffic.began();
  await clock.advance(MINUTE);
  expect(traffic.waitMs).toBe(MINUTE);
  traffic.turnedAway();
  await clock.advance(MINUTE);
  expect(traffic.waitMs).toBe(0);
});
