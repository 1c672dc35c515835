import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { IpFilter } from "../../../src/avro/server/ip-filter.ts";
import { searchAlone } from "../../../src/formats/java/regex/budget.ts";
import { worstCaseOf } from "../../../src/formats/java/regex/cost.ts";
import { JavaPattern, PatternTimeout } from "../../../src/formats/java/regex/pattern.ts";
import { Translator } from "../../../src/formats/java/regex/translator.ts";
import { regexCases } from "./regex-cases.ts";

const ENDLESS = `${"a".repeat(60)}!`;

test("a search that would never end runs out of time, and other work goes on around it", async () => {
  const pattern = new JavaPattern("^(a+)+$");
  let hasRun = false;
  setImmediate(() => {
    hasRun = true;
  });
  const results = await pattern.each(["aa", ENDLESS, "b", "a"], (text) => pattern.test(text));
  expect(results).toEqual([true, expect.any(PatternTimeout), false, true]);
  expect(hasRun).toBe(true);
});

test("a search that needs little CPU ends, however long the process is kept from running", () => {
  const search = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  expect(searchAlone("a", "a", search)).toBe("timed-out");
});

test("an IP filter whose pattern runs out of time admits nobody", async () => {
  await expect(new IpFilter("deny:ip:((?|?|?)+)+x").admits("2001:db8::1")).rejects.toThrow(PatternTimeout);
});

test("a pattern with many choices in a row compiles, and keeps its meaning", () => {
  expect(new JavaPattern("a?".repeat(80) + "a".repeat(80)).test("a".repeat(160))).toBe(true);
  for (const [pattern, text, marked] of regexCases)
    expect(new JavaPattern("-{0}".repeat(13) + pattern).replacer("<$0>")(text)).toBe(marked);
});

test.each([
  ["ERROR|WARN", 1],
  ["^(\\S+) (\\S+) \\[([^\\]]+)\\]\\s+(\\d+)", 1],
  ["\\d+\\.\\d+", 2],
  ["^\\w+\\d+x", 2],
  ["^\\p{L}+\\p{Lu}+x", 2],
  ["^[\\u0100-\\u0200]+[\\u0150-\\u0151]+x", 2],
  ["^a*b?a*x", 2],
  ["^(a*)x\\1", 1],
  [".*DEBUG.*", 3],
])("the worst case of %s grows with the length to the power of %i", (pattern, power) => {
  const steps = worstCaseOf(new Translator(pattern).source);
  expect(Math.log10(steps(1e6) / steps(1e5))).toBeCloseTo(power, 1);
});

test.each(["(a+)+x", "(a|aa)*x", "(?=(a*)*x)", "a?".repeat(60)])("%s has no cheap worst case", (pattern) => {
  expect(worstCaseOf(new Translator(pattern).source)(60)).toBeGreaterThan(1e15);
});

test("a pattern with its padding taken off is found in the same texts", () => {
  const piece = fc.constantFrom(
    ".*",
    ".*?",
    ".*+",
    ".+",
    "a",
    "b*",
    "|",
    "(a)",
    "(.*)",
    "^",
    "$",
    "(?s)",
    "[ab]*",
  );
  const texts = fc.string({ unit: fc.constantFrom(..."ab\n"), maxLength: 5 });
  fc.assert(
    fc.property(fc.string({ unit: piece, maxLength: 5 }), texts, (written, text) => {
      const pattern = new JavaPattern(written);
      expect(pattern.unpadded().test(text)).toBe(pattern.test(text));
    }),
    seeded,
  );
});
