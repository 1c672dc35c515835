const MONTHS = "january february march april may june july august september october november december".split(
  " ",
);

/** RFC 5424's time. Senders also write more digits, no colon in the zone, or no zone. */
export const ISO_TIME: string = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,18})?(?:[+-]\d\d:?\d\d|Z)?/.source;
/** RFC 3164's time, with the month in any letter case, or in full. */
export const YEARLESS_TIME: string =
  /[JFMASONDjfmasond][A-Za-z]{2,8}[ \t]{1,2}\d\d?[ \t]\d\d?:\d\d?:\d\d?(?:\.\d{1,9})?/.source;

export type DefaultZone = "local" | "UTC";

/** In milliseconds since 1970, for a text that matches `ISO_TIME`. */
export function isoTime(text: string, zone: DefaultZone): number | undefined {
  const lacksUtc = zone === "UTC" && !/[Z+-]/.test(text.slice(-6));
  const time = Date.parse(lacksUtc ? `${text}Z` : text);
  return Number.isNaN(time) ? undefined : time;
}

/** Messages in a row mostly have the same time, and working it out is the dearest part of parsing one. */
let latest: { text: string; zone: DefaultZone; now: number; time: number | undefined } | undefined;

/** For a text that matches `YEARLESS_TIME`. It is taken to lie between 11 months ago and a month from now. */
export function yearlessTime(text: string, zone: DefaultZone, now: number = Date.now()): number | undefined {
  if (latest?.text !== text || latest.zone !== zone || latest.now !== now)
    latest = { text, zone, now, time: nearestTime(text, zone, now) };
  return latest.time;
}

function nearestTime(text: string, zone: DefaultZone, now: number): number | undefined {
  const [name = "", ...numbers] = text.toLowerCase().split(/[\s:.]+/);
  const month = MONTHS.findIndex((full) => full.startsWith(name));
  if (month < 0) return undefined;
  const [day, hour, minute, second, fraction = ""] = numbers;
  const clock = [day, hour, minute, second, fraction.padEnd(3, "0").slice(0, 3)].map(Number);
  const year = new Date(now).getUTCFullYear();
  const after = (months: number): number =>
    zone === "UTC"
      ? Date.UTC(year, month + months, ...clock)
      : new Date(year, month + months, ...clock).getTime();
  return after(after(-1) > now ? -12 : after(11) < now ? 12 : 0);
}
