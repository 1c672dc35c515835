import fc from "fast-check";
import { expect, test } from "vitest";
import { zoneNamed } from "../../../src/formats/java/dates/zone.ts";
import { readDouble, readLong } from "../../../src/formats/spans/numbers.ts";
import { ByteSpan } from "../../../src/formats/spans/span.ts";
import { LogTimes } from "../../../src/formats/spans/times.ts";

const RUNS = { seed: 21, numRuns: 300 };
/** Between digits, which must not be read. */
const span = (text) => new ByteSpan().set(Buffer.from(`9${text}9`), 1, 1 + text.length);

test("numbers are read exactly", () => {
  const double = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.integer().map((n) => n / 1000),
  );
  fc.assert(
    fc.property(double, (value) => readDouble(span(String(value))) === value),
    RUNS,
  );
  fc.assert(
    fc.property(
      fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
      (value) => BigInt(readLong(span(String(value)))) === value,
    ),
    RUNS,
  );
  expect(
    ["200.0", "2e2", "+200", "20000e-2", "0e999999999"].map((text) => Number(readLong(span(text)))),
  ).toEqual([200, 200, 200, 200, 0]);
});

test("what is not a number, or not a whole one of 64 bits, is refused", () => {
  for (const text of ["", "-", ".", "1.2.3", "0x10", " 1", "1,5", "NaN", "Infinity", "e5"]) {
    expect([readDouble(span(text)), readLong(span(text))], text).toEqual([Number.NaN, undefined]);
  }
  for (const text of ["1.5", "9223372036854775808", "1e999999999", "1e-999999999", "9007199254740992.5"]) {
    expect(readLong(span(text)), text).toBeUndefined();
  }
});

const paris = new LogTimes(zoneNamed("Europe/Paris"));
const shown = (isTime) =>
  isTime ? `${new Date(paris.milliseconds).toISOString()} ${paris.microseconds}` : undefined;

test.each([
  ["2024-05-06T07:08:09Z", "2024-05-06T07:08:09.000Z 0"],
  ["2024-05-06t07:08:09.123456789z", "2024-05-06T07:08:09.123Z 456"],
  ["2024-05-06 07:08:09,5 +0530", "2024-05-06T01:38:09.500Z 0"],
  ["2024-05-06T07:08-03", "2024-05-06T10:08:00.000Z 0"],
  ["20240506T070809Z", "2024-05-06T07:08:09.000Z 0"],
  ["2024-02-29", "2024-02-28T23:00:00.000Z 0"],
  ["2024-05-06T07:08:09", "2024-05-06T05:08:09.000Z 0"],
  ["2024-10-27T02:30:00", "2024-10-27T00:30:00.000Z 0"],
  ["2024-03-31T02:30:00", "2024-03-31T01:30:00.000Z 0"],
  ["1714979289", "2024-05-06T07:08:09.000Z 0"],
  ["1714979289.1234567", "2024-05-06T07:08:09.123Z 456"],
  ["1.714979289123E9", "2024-05-06T07:08:09.123Z 0"],
  ["1714979289123", "2024-05-06T07:08:09.123Z 0"],
  ["1714979289123456", "2024-05-06T07:08:09.123Z 456"],
  ["1714979289999999999", "2024-05-06T07:08:09.999Z 999"],
  ...[
    "",
    "42",
    "-1714979289",
    "17149792891",
    "1714979289x",
    "1e99",
    "2023-02-29",
    "2024-13-01",
    "0001-01-01T00:00:00Z",
  ].map((text) => [text, undefined]),
  ...["T", "T24:00", "T07:60", "T07:08:09.", "T07:08:09+", "T07:08:09Zx", "T07:08:09 CEST"].map((end) => [
    `2024-05-06${end}`,
    undefined,
  ]),
])("the time %j", (text, time) => expect(shown(paris.read(span(text)))).toBe(time));

test("a stated unit takes small numbers, and refuses times past the year 9999", () => {
  expect(shown(paris.readEpoch(span("42"), "seconds"))).toBe("1970-01-01T00:00:42.000Z 0");
  expect(shown(paris.readEpoch(span("42000"), "nanoseconds"))).toBe("1970-01-01T00:00:00.000Z 42");
  expect(paris.readEpoch(span("1714979289123"), "seconds")).toBe(false);
});

test("any date reads as JavaScript wrote it", () => {
  const date = fc.date({ min: new Date("1901-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
  fc.assert(
    fc.property(
      date,
      (time) => paris.read(span(time.toISOString())) && paris.milliseconds === time.getTime(),
    ),
    RUNS,
  );
});
