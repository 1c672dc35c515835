import { MONTHS, WEEKDAYS } from "../../../../formats/java/dates/pattern.ts";
import type { Zone } from "../../../../formats/java/dates/zone.ts";

type TimeUnit = "second" | "minute" | "hour";

export interface Rounding {
  readonly value: number;
  readonly unit: TimeUnit;
}

export const UNIT_MS: Record<TimeUnit, number> = { second: 1000, minute: 60_000, hour: 3_600_000 };
export const ENCLOSING_MS: Record<TimeUnit, number> = { second: 60_000, minute: 3_600_000, hour: 86_400_000 };

/** Floors one field of the zone's clock to a multiple of `value`, and clears the smaller fields. */
export function roundDown(time: number, value: number, unit: TimeUnit, zone: Zone): number {
  const offset = zone(time);
  const rounded = time - (((time + offset) % ENCLOSING_MS[unit]) % (value * UNIT_MS[unit]));
  // The clocks may have changed in between.
  return rounded + offset - zone(rounded);
}

const pad = (value: number, width = 2): string => String(value).padStart(width, "0");

/** The text of each of Flume's one-letter escapes at a moment. Names are in English. */
export function timeEscapes(time: number, zone: Zone): Record<string, string> {
  const offset = zone(time);
  const clock = new Date(time + offset);
  const [year, month, day] = [clock.getUTCFullYear(), clock.getUTCMonth(), clock.getUTCDate()];
  const hour = clock.getUTCHours();
  const [A = "", B = ""] = [WEEKDAYS[clock.getUTCDay()], MONTHS[month]];
  const [a, b, y, m, d] = [A.slice(0, 3), B.slice(0, 3), pad(year % 100), pad(month + 1), pad(day)];
  const [H, M, S] = [pad(hour), pad(clock.getUTCMinutes()), pad(clock.getUTCSeconds())];
  const offsetMinutes = Math.floor(Math.abs(offset) / 60_000);
  return {
    ...{ a, A, b, B, y, m, d, H, M, S },
    c: `${a} ${b} ${day} ${H}:${M}:${S} ${year}`,
    D: `${m}/${d}/${y}`,
    e: String(day),
    I: pad(hour % 12 || 12),
    j: pad((Date.UTC(year, month, day) - Date.UTC(year, 0, 0)) / 86_400_000, 3),
    k: String(hour),
    l: String(hour % 12 || 12),
    n: String(month + 1),
    p: hour < 12 ? "AM" : "PM",
    s: String(Math.floor(time / 1000)),
    Y: pad(year, 4),
    z: `${offset < 0 ? "-" : "+"}${pad(Math.floor(offsetMinutes / 60))}${pad(offsetMinutes % 60)}`,
  };
}
