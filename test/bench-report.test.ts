import { expect, test } from "vitest";
import { ceilingVerdict, table, verdict } from "../bench/report.ts";

const result = (name, perSecond, peak = 100) => ({
  name,
  samples: [{ perSecond, cpuSecondsPerMillion: 1 / perSecond }],
  peakMegabytes: [peak],
  bytesPerUnit: 1 / perSecond,
});
const beside = (ratio) => [result("ours", ratio, 1 / ratio), result("peer", 1, 1)];

test.each([
  [0.9, 0.8999, "0.899×"],
  [1, 0.99999, "0.999×"],
  [1.25, 1.2499, "1.24×"],
  [20, 19.99, "19.9×"],
  [500, 499.9, "499×"],
])("a ratio just under a target of %d is not printed as reaching it", (times, ratio, printed) => {
  for (const figure of ["rate", "cpu", "memory", "size"]) {
    const line = verdict({ work: "work", figure, times }, beside(ratio));
    expect(line).toEqual(["work", "peer", printed, `${times}×`, "missed"]);
  }
  expect(table("lines", beside(ratio))).toContain(`| ${printed} `);
});

test("a ratio that equals its target is printed as it is, and is met", () => {
  expect(verdict({ work: "work", times: 1.1 }, beside(1.1)).slice(2)).toEqual(["1.1×", "1.1×", "met"]);
});

test("a figure just under its ceiling is not printed as reaching it", () => {
  const line = ceilingVerdict({ work: "work", unit: "MB", under: 400 }, [result("ours", 1, 399.9)], 1);
  expect(line.slice(2)).toEqual(["399 MB", "under 400 MB", "met"]);
});
