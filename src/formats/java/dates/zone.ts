/** A time zone's offset from UTC at a moment. Both are in milliseconds. */
export type Zone = (time: number) => number;

export const systemZone: Zone = (time) => -new Date(time).getTimezoneOffset() * 60_000;

/** A zone by its name, or written as Java's `GMT+8` or `GMT-03:30`. Throws for an unknown one. */
export function zoneNamed(timeZone: string): Zone {
  const fixed = parseOffset(timeZone);
  if (fixed !== undefined) return () => fixed;
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  return (time) => parseOffset(format.format(time).replace(/^.* /, "")) ?? 0;
}

function parseOffset(text: string): number | undefined {
  const [, sign, hours, minutes = 0, seconds = 0] =
    /^GMT([+-])(\d\d?)(?::?(\d\d))?(?::(\d\d))?$/.exec(text) ?? [];
  if (sign === undefined || Number(hours) > 23 || Number(minutes) > 59) return undefined;
  return Number(`${sign}1000`) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}
