/** Reads dates as Joda-Time does, in English. */
import { type DatePart, partOf, RANGES } from "./parts.ts";
import { tokensOf } from "./pattern.ts";
import { systemZone, type Zone } from "./zone.ts";

/** What a text gave, by the parts' fields. */
type Fields = Record<string, number> & { zone: Zone };

const DAY_MS = 86_400_000;

/**
 * Gives a function from a text to milliseconds since 1970, or to nothing if the text does not fit. The calendar and
 * the zone are most of the work, and a log's lines share them, so they are worked out once for each minute.
 */
export function dateParser(pattern: string, zone: Zone = systemZone): (text: string) => number | undefined {
  const parts = tokensOf(pattern).map((token, index, tokens) => partOf(token, tokens[index + 1]));
  const [second, millisecond] = ["s", "S"].map((letter) => parts.findLast(({ field }) => field === letter));
  const larger = parts.filter(({ field }) => field !== undefined && field !== "s" && field !== "S");
  let minute: { readonly values: (number | Zone)[]; readonly start: number | undefined } | undefined;
  return (text) => {
    let at = 0;
    for (let index = 0; index < parts.length && at >= 0; index++) at = parts[index]?.read(text, at) ?? -1;
    const seconds = (second?.value ?? 0) as number;
    if (at !== text.length || seconds > 59) return undefined;
    if (!minute || !haveValues(larger, minute.values)) {
      const fields = { zone, ...Object.fromEntries(larger.map(({ field, value }) => [field, value])) };
      minute = { values: larger.map(({ value }) => value), start: startOfMinute(fields) };
    }
    if (minute.start === undefined) return undefined;
    return minute.start + seconds * 1000 + ((millisecond?.value ?? 0) as number);
  };
}

function haveValues(parts: readonly DatePart[], values: readonly (number | Zone)[]): boolean {
  for (let index = 0; index < parts.length; index++) if (parts[index]?.value !== values[index]) return false;
  return true;
}

function startOfMinute({ zone, ...fields }: Fields): number | undefined {
  for (const [letter, value] of Object.entries(fields)) {
    const [lowest, highest] = RANGES[letter] ?? [-Infinity, Infinity];
    if (!(value >= lowest && value <= highest)) return undefined;
  }
  const hasDay = ["M", "D", "d", "e"].some((letter) => letter in fields);
  const { y = hasDay ? 2000 : 1970, M = 1, d = 1, D, e, a = 0, m = 0, Z } = fields;
  const hour = (fields.H ?? fields.k ?? a * 12 + ((fields.h ?? fields.K ?? 0) % 12)) % 24;
  const clock = new Date(Date.UTC(2000, 0, 1, hour, m));
  clock.setUTCFullYear(y, D === undefined ? M - 1 : 0, D ?? d);
  if (clock.getUTCFullYear() !== y || (D === undefined && clock.getUTCDate() !== d)) return undefined;
  // A weekday moves the date within its week, which starts on Monday.
  if (e !== undefined) clock.setTime(clock.getTime() + (e - (clock.getUTCDay() || 7)) * DAY_MS);
  const wall = clock.getTime();
  if (Z !== undefined) return wall - Z * 60_000;
  // An hour that a change of the clocks repeats is the earlier one, and one that it skips does not exist.
  return [wall - zone(wall - DAY_MS), wall - zone(wall + DAY_MS)].find((time) => time + zone(time) === wall);
}
