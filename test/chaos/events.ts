/** An event is known by its number alone, so that a torn or split one cannot pass for another. */

const PADDING = "the quick brown fox jumps over the lazy dog; ".repeat(3);
const NEW_YEAR_2024 = 1_704_067_200_000;
export const APPS = 6;

/** What is wrong with a bad event. The first four are caught by a sender, and the others by a collector's sink. */
export const FLAWS = [
  "not in container format",
  "breaks a module",
  "hangs a pattern",
  "too large",
  "in seconds",
  "escapes its folder",
] as const;
const BAD_EVERY = 4999;
const LATE_EVERY = 1999;
const LATE_BY_HOURS = 6;

/** What the logs hold besides plain lines. */
export interface Mix {
  traces: boolean;
  badEvents: boolean;
  /** So many events have their times in each hour, and a few of them are late. Without this, all are in one. */
  linesPerHour?: number;
}

export const isLate = (number: number, { linesPerHour }: Mix) =>
  linesPerHour !== undefined && number % LATE_EVERY === 11;

function timeOf(number: number, mix: Mix) {
  if (mix.linesPerHour === undefined) return NEW_YEAR_2024 + number;
  const hours = number / mix.linesPerHour - (isLate(number, mix) ? LATE_BY_HOURS : 0);
  return NEW_YEAR_2024 + Math.floor(hours * 3_600_000);
}

/** The pattern that never finishes on a bad event. The back reference keeps it from a linear-time engine. */
export const SLOW_PATTERN = String.raw`^[0-9]+ [^ ]+ [0-9]+ (x+x+)+\1y`;

export function flawOf(number: number, { badEvents }: Mix) {
  const turn = badEvents && number % BAD_EVERY === 7 ? Math.floor(number / BAD_EVERY) : -1;
  const flaw = FLAWS[turn % FLAWS.length];
  // They thin out, since one that is too large takes 64 MiB, and one that hangs a pattern its whole time budget.
  if (flaw === "too large") return turn < 3 * FLAWS.length ? flaw : undefined;
  return turn < 60 || turn % 19 === 0 ? flaw : undefined;
}

/** Its first line is `number app timestamp text number`. */
export function linesOf(number: number, mix: Mix): string[] {
  const flaw = flawOf(number, mix);
  const app = flaw === "escapes its folder" ? ".." : `app${((number * 7) % 11) % APPS}`;
  const time = flaw === "in seconds" ? NEW_YEAR_2024 / 1000 : timeOf(number, mix);
  const text = {
    "breaks a module": "POISON",
    "hangs a pattern": "x".repeat(60),
    "too large": "BLOATED",
  }[flaw];
  const first = `${number} ${app} ${time} ${text ?? PADDING.slice(number % 13, 20 + (number % 61))} ${number}`;
  if (!mix.traces || flaw || number % 23 !== 0) return [first];
  return [
    first,
    `java.lang.IllegalStateException: order ${number}`,
    ...Array.from(
      { length: 1 + (number % 5) },
      (_, depth) => `\tat shop.Orders.place(Orders.java:${depth + 1})`,
    ),
    "Caused by: java.io.IOException: closed",
    `\t... ${number} more`,
  ];
}

/** A sender joins a trace's lines with this, so a trace that was split shows as torn lines. */
export const JOINT = "|";

export const storedAs = (number: number, mix: Mix) => linesOf(number, mix).join(JOINT);
