import { expect, onTestFinished, test, vi } from "vitest";
import { Penalties, randomOrder, roundRobin } from "../../src/net/balancer.ts";

const targets = ["a", "b", "c"];

test("round robin takes turns, and random reaches every order", () => {
  const select = roundRobin();
  expect([0, 1, 2, 3].map(() => [...select(targets)].join(""))).toEqual(["abc", "bca", "cab", "abc"]);
  const orders = new Set(Array.from({ length: 500 }, () => [...randomOrder(targets)].join("")));
  expect([...orders].sort()).toEqual(["abc", "acb", "bac", "bca", "cab", "cba"]);
});

test("rests double up to the limit, and start again after a quiet hour", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const penalties = new Penalties(10_000);
  const failAfter = (ms) => {
    vi.advanceTimersByTime(ms);
    penalties.fail("a");
    return penalties.restMs("a");
  };
  expect([0, 500, 1500, 4000, 8000, 3_700_000].map(failAfter)).toEqual([
    2000, 1500, 4000, 8000, 10_000, 2000,
  ]);
  expect(penalties.order(targets, (ready) => ready)).toEqual(["b", "c", "a"]);
  expect(penalties.order(["a"], roundRobin())).toEqual(["a"]);
  penalties.forgive("a");
  expect(penalties.order(targets, (ready) => ready)).toEqual(targets);
});
