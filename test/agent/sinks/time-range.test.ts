import fc from "fast-check";
import { expect, test } from "vitest";
import { PathRouter } from "../../../src/agent/sinks/files/routing/path-router.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { zoneNamed } from "../../../src/formats/java/dates/zone.ts";

function routerOf(template, { zone = "UTC", rounding = undefined }) {
  const router = new PathRouter({ template: `/logs/${template}`, zone: zoneNamed(zone), rounding });
  return (time) => {
    const batch = EventBatch.from([{ headers: { timestamp: String(time) }, body: "" }]);
    const [[stem]] = router.route(batch, 0, () => {});
    return { stem, range: router.timeRangeOf(stem) };
  };
}

const NEW_YORK = { zone: "America/New_York" };
const every = (value, unit) => ({ rounding: { value, unit } });

test.each([
  ["%Y/%H", {}, "2024-03-05T19:57", "2024-01-01T00:00", "2025-01-01T00:00"],
  ["%y%b", {}, "2024-12-05T19:57", "2024-12-01T00:00", "2025-01-01T00:00"],
  ["%Y/%j/%I", { zone: "GMT+8" }, "2024-03-05T19:57", "2024-03-05T16:00", "2024-03-06T16:00"],
  ["%D/%I%p", every(10, "minute"), "2024-03-05T19:57", "2024-03-05T19:00", "2024-03-05T20:00"],
  ["%D/%H%M", every(25, "minute"), "2024-03-05T19:57", "2024-03-05T19:50", "2024-03-05T20:00"],
  ["%s", every(6, "hour"), "2024-03-05T19:57", "2024-03-05T18:00", "2024-03-06T00:00"],
  ["%D", NEW_YORK, "2024-03-10T19:57", "2024-03-10T05:00", "2024-03-11T04:00"],
  ["%D/%H", NEW_YORK, "2024-11-03T05:30", "2024-11-03T05:00", "2024-11-03T07:00"],
])("the bucket of %s with %j at %s lasts from %s to %s", (template, options, ...times) => {
  const [time, start, end] = times.map((text) => Date.parse(`${text}Z`));
  expect(routerOf(template, options)(time).range).toEqual({ start, end });
});

test.each(["all", "%m%d/%H"])("the bucket of %s never ends", (template) => {
  expect(routerOf(template, {})(Date.UTC(2024, 2, 5)).range).toBeUndefined();
});

test("a bucket's range holds all its events, also when the clocks change", () => {
  const changes = fc.constantFrom(
    ["America/New_York", "2024-03-10T07:00Z"],
    ["America/New_York", "2024-11-03T06:00Z"],
    ["America/Sao_Paulo", "2017-10-15T03:00Z"],
    ["America/Sao_Paulo", "2018-02-18T02:00Z"],
  );
  const templates = fc.constantFrom("%Y%m%d", "%Y%m%d/%H", "%Y%m%d/%H%M");
  const roundings = fc.option(
    fc.record({ value: fc.integer({ min: 1, max: 24 }), unit: fc.constantFrom("minute", "hour") }),
    { nil: undefined },
  );
  const holds = fc.property(changes, templates, roundings, ([zone, change], template, rounding) => {
    const route = routerOf(template, { zone, rounding });
    for (let minutes = -180; minutes <= 180; minutes += 20) {
      const time = Date.parse(change) + minutes * 60_000;
      const { stem, range } = route(time);
      expect(time, stem).toBeGreaterThanOrEqual(range.start);
      expect(time, stem).toBeLessThan(range.end);
    }
  });
  fc.assert(holds, { seed: 1, numRuns: 40 });
});
