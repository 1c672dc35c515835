import type { Zone } from "../../../../formats/java/dates/zone.ts";
import { ENCLOSING_MS, type Rounding, UNIT_MS } from "./local-time.ts";

/** In milliseconds since 1970. `end` is the first moment after it. */
export interface TimeRange {
  readonly start: number;
  readonly end: number;
}

export type CalendarUnit = "year" | "month" | "day" | "hour" | "minute" | "second";

const DAY_MS = 86_400_000;

/** The smallest unit that a path's escapes name along with all larger ones. `%Y/%H` names no day, so it is a year. */
export function unitOf(letters: string): CalendarUnit | undefined {
  const has = (escapes: RegExp): boolean => escapes.test(letters);
  if (has(/[st]/)) return "second";
  if (!has(/[YyD]/)) return undefined;
  if (!has(/[mnbBjD]/)) return "year";
  if (!has(/[dejD]/)) return "month";
  if (!has(/[Hk]/) && !(has(/[Il]/) && has(/p/))) return "day";
  if (!has(/M/)) return "hour";
  return has(/S/) ? "second" : "minute";
}

/** The unit of the zone's calendar that holds `time`, or the step of the rounding if that is longer. */
export function timeRangeAt(time: number, unit: CalendarUnit, zone: Zone, rounding?: Rounding): TimeRange {
  const [start, end] = wallClockRange(time + zone(time), unit, rounding);
  return { start: Math.min(...momentsAt(start, zone)), end: Math.max(...momentsAt(end - 1, zone)) + 1 };
}

function wallClockRange(clock: number, unit: CalendarUnit, rounding: Rounding | undefined): [number, number] {
  const date = new Date(clock);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  if (unit === "year") return [Date.UTC(year, 0), Date.UTC(year + 1, 0)];
  if (unit === "month") return [Date.UTC(year, month), Date.UTC(year, month + 1)];
  const unitMs = unit === "day" ? DAY_MS : UNIT_MS[unit];
  const isRounded = rounding !== undefined && UNIT_MS[rounding.unit] >= unitMs;
  const stepMs = isRounded ? rounding.value * UNIT_MS[rounding.unit] : unitMs;
  // Steps start again with each larger unit, so the last one may be short.
  const cycleMs = isRounded ? ENCLOSING_MS[rounding.unit] : unitMs;
  const cycleStart = Math.floor(clock / cycleMs) * cycleMs;
  const start = clock - ((clock - cycleStart) % stepMs);
  return [start, Math.min(start + stepMs, cycleStart + cycleMs)];
}

/** When the zone's clocks show a time: twice if they go back over it. If they skip it, the moments on either side. */
function momentsAt(clock: number, zone: Zone): number[] {
  const candidates = [clock - zone(clock - DAY_MS), clock - zone(clock + DAY_MS)];
  const moments = candidates.filter((moment) => moment + zone(moment) === clock);
  return moments.length > 0 ? moments : candidates;
}
