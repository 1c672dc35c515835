/** Reads dates as Joda-Time does, in English. */
import { MONTHS, type Token, tokensOf, unsupported, WEEKDAYS } from "./pattern.ts";
import { systemZone, type Zone, zoneNamed } from "./zone.ts";

/** What a text gave, by the pattern's letters. `Z` is in minutes. */
type Fields = Record<string, number> & { zone: Zone };

interface DatePart {
  /** A regular expression with no groups. */
  readonly source: string;
  read?(text: string, fields: Fields): void;
}

/** Each numeric letter's lowest and highest value. */
const RANGES: Record<string, [number, number] | undefined> = {
  M: [1, 12],
  D: [1, 366],
  d: [1, 31],
  e: [1, 7],
  H: [0, 23],
  k: [1, 24],
  K: [0, 11],
  h: [1, 12],
  m: [0, 59],
  s: [0, 59],
};
const ZONE_HOURS = {
  UT: 0,
  UTC: 0,
  GMT: 0,
  EST: -5,
  EDT: -4,
  CST: -6,
  CDT: -5,
  MST: -7,
  MDT: -6,
  PST: -8,
  PDT: -7,
};
const DAY_MS = 86_400_000;

/** Gives a function from a text to milliseconds since 1970, or to nothing if the text does not fit. */
export function dateParser(pattern: string, zone: Zone = systemZone): (text: string) => number | undefined {
  const tokens = tokensOf(pattern);
  const parts = tokens.map((token, index) => partOf(token, tokens[index + 1]));
  // Joda never gives back what a field has read, and neither does a lookahead.
  const atomic = parts.map(({ source }, index) => `(?=(${source}))\\${index + 1}`);
  const expression = new RegExp(`^${atomic.join("")}$`, "i");
  return (text) => {
    const match = expression.exec(text);
    if (!match) return undefined;
    const fields = { zone } as Fields;
    for (const [index, { read }] of parts.entries()) read?.(match[index + 1] as string, fields);
    return timeOf(fields);
  };
}

function partOf(token: Token, next: Token | undefined): DatePart {
  if (typeof token === "string") return { source: token.replace(/\W/g, "\\$&") };
  const { letter, width } = token;
  const field = (source: string, parse: (text: string) => number, name = letter): DatePart => ({
    source,
    read: (text, fields) => Object.assign(fields, { [name]: parse(text) }),
  });
  const named = (names: string[], first: number, name = letter): DatePart => {
    const short = names.map((each) => each.slice(0, 3).toLowerCase());
    return field(
      [...names, ...short].join("|"),
      (text) => first + short.indexOf(text.slice(0, 3).toLowerCase()),
      name,
    );
  };
  if (letter === "M" && width >= 3) return named(MONTHS, 1);
  if (letter === "E") return named([...WEEKDAYS.slice(1), "Sunday"], 1, "e");
  if (letter === "a") return named(["AM", "PM"], 0);
  if (letter === "S") return field(`\\d{1,${width}}`, (digits) => Number(digits.padEnd(3, "0").slice(0, 3)));
  if (letter === "Z" && width <= 2) return field("Z|[+-]\\d\\d(?::?\\d\\d)?", offsetOf);
  if (letter === "Z")
    return { source: "[\\w/+-]+", read: (name, fields) => Object.assign(fields, { zone: zoneOf(name) }) };
  if (letter === "z" && width <= 3) {
    const minutesOf = (name: string): number => 60 * ZONE_HOURS[name as keyof typeof ZONE_HOURS];
    return field("UTC?|GMT|[ECMP][SD]T", minutesOf, "Z");
  }
  if (letter === "y" || letter === "Y") {
    const isTight = typeof next === "object" && isNumeric(next);
    return field(
      `\\d{${isTight && width === 2 ? 2 : 1},${isTight ? width : 9}}`,
      (text) => yearOf(text, width),
      "y",
    );
  }
  return RANGES[letter]
    ? field(`\\d{1,${letter === "D" ? 3 : letter === "e" ? 1 : 2}}`, Number)
    : unsupported(letter.repeat(width));
}

function isNumeric({ letter, width }: Exclude<Token, string>): boolean {
  return letter === "M" ? width <= 2 : letter in RANGES || "yYS".includes(letter);
}

/** Two digits mean a year from 80 before this one to 19 after it. */
function yearOf(digits: string, width: number): number {
  if (width !== 2 || digits.length !== 2) return Number(digits);
  const earliest = new Date().getFullYear() - 80;
  return earliest + ((Number(digits) - (earliest % 100) + 100) % 100);
}

function offsetOf(text: string): number {
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(text) ?? [];
  if (Number(hours) > 23 || Number(minutes) > 59) return Number.NaN;
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

function timeOf({ zone, ...fields }: Fields): number | undefined {
  for (const [letter, value] of Object.entries(fields)) {
    const [lowest, highest] = RANGES[letter] ?? [-Infinity, Infinity];
    if (!(value >= lowest && value <= highest)) return undefined;
  }
  const hasDay = ["M", "D", "d", "e"].some((letter) => letter in fields);
  const { y = hasDay ? 2000 : 1970, M = 1, d = 1, D, e, a = 0, m = 0, s = 0, S = 0, Z } = fields;
  const hour = (fields.H ?? fields.k ?? a * 12 + ((fields.h ?? fields.K ?? 0) % 12)) % 24;
  const clock = new Date(Date.UTC(2000, 0, 1, hour, m, s, S));
  clock.setUTCFullYear(y, D === undefined ? M - 1 : 0, D ?? d);
  if (clock.getUTCFullYear() !== y || (D === undefined && clock.getUTCDate() !== d)) return undefined;
  // A weekday moves the date within its week, which starts on Monday.
  if (e !== undefined) clock.setTime(clock.getTime() + (e - (clock.getUTCDay() || 7)) * DAY_MS);
  const wall = clock.getTime();
  if (Z !== undefined) return wall - Z * 60_000;
  // An hour that a change of the clocks repeats is the earlier one, and one that it skips does not exist.
  return [wall - zone(wall - DAY_MS), wall - zone(wall + DAY_MS)].find((time) => time + zone(time) === wall);
}

/** Making a zone is slow, and a log names few. */
const zones = new Map<string, Zone>();

function zoneOf(name: string): Zone {
  try {
    const zone = zones.get(name) ?? zoneNamed(name);
    if (zones.size < 1000) zones.set(name, zone);
    return zone;
  } catch {
    return () => Number.NaN;
  }
}
