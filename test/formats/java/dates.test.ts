import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { formatDate } from "../../../src/formats/java/dates/format.ts";
import { dateParser } from "../../../src/formats/java/dates/parse.ts";
import { datePatterns } from "./date-cases.ts";

test.each([
  ["dd/MMM/yyyy:HH:mm:ss Z", "10/oct/2000:13:55:36 -0700", "2000-10-10T20:55:36.000Z"],
  ["yyyy-MM-dd HH:mm:ss.SSS z", "2020-02-29 23:59:59.5 EST", "2020-03-01T04:59:59.500Z"],
  ["MMM d h a ZZ", "Feb 29 12 AM +05:30", "2000-02-28T18:30:00.000Z"],
  ["yyyy-MM-dd HH:mm ZZZ", "2020-07-01 12:00 Europe/Paris", "2020-07-01T10:00:00.000Z"],
  ["yyyy-MM-ddZ", "2021-02-29Z", undefined],
  ["HH:mmZ", "24:00Z", undefined],
])("%s reads %s", (pattern, text, expected) => {
  const time = dateParser(pattern)(text);
  expect(time === undefined ? time : new Date(time).toISOString()).toBe(expected);
});

test("a date that was written reads back to the same text", () => {
  const moment = fc.date({ min: new Date("1990-01-01"), max: new Date("2037-01-01"), noInvalidDate: true });
  const property = fc.property(
    fc.constantFrom(...datePatterns.filter((each) => each.includes("y"))),
    moment,
    (pattern, date) => {
      const text = formatDate(pattern, date);
      expect(formatDate(pattern, new Date(dateParser(pattern)(text)))).toBe(text);
    },
  );
  fc.assert(property, seeded);
});

test("a letter that howdah lacks is refused by name", () => {
  expect(() => dateParser("xxxx-ww")).toThrow(/xxxx is not a date letter/);
});

test("what a parser remembers of one text does not change what it makes of the next", () => {
  const pattern = "dd/MMM/yyyy:HH:mm:ss.SSS Z";
  const pieces = [
    ["01", "31", "x"],
    ["/Feb", "/MAR"],
    ["/2025:", "/2026:"],
    ["00:00:", "00:01:"],
    ["05", "60"],
    [".5 ", ".123 "],
    ["Z", "+0530"],
  ];
  const text = fc
    .tuple(...pieces.map((options) => fc.constantFrom(...options)))
    .map((parts) => parts.join(""));
  const property = (texts) =>
    void expect(texts.map(dateParser(pattern))).toEqual(texts.map((each) => dateParser(pattern)(each)));
  fc.assert(fc.property(fc.array(text), property), seeded);
});
