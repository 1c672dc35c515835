/** The parts of a Joda pattern, each of which reads its piece of a text and remembers what it found. */
import { MONTHS, type Token, unsupported, WEEKDAYS } from "./pattern.ts";
import { type Zone, zoneNamed } from "./zone.ts";

export interface DatePart {
  /** The field that it gives: a pattern letter, or `zone`. `Z` is in minutes. Literal text has none. */
  readonly field: string | undefined;
  readonly value: number | Zone;
  /** Gives the place after its piece, or -1. As in Joda, it takes all that it can, and never gives any back. */
  read(text: string, at: number): number;
}

/** Each numeric letter's lowest and highest value. */
export const RANGES: Record<string, [number, number] | undefined> = {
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
const ZERO = 0x30;

class DigitsPart implements DatePart {
  readonly field: string;
  value = 0;
  readonly #least: number;
  readonly #most: number;
  /** Digits after this many are passed over. */
  readonly #significant: number;
  readonly #convert: ((number: number, digits: number) => number) | undefined;

  constructor(
    field: string,
    { least = 1, most = 2, significant = most }: { least?: number; most?: number; significant?: number },
    convert?: (number: number, digits: number) => number,
  ) {
    this.field = field;
    this.#least = least;
    this.#most = most;
    this.#significant = significant;
    this.#convert = convert;
  }

  read(text: string, start: number): number {
    const limit = Math.min(this.#most, text.length - start);
    let number = 0;
    let count = 0;
    for (; count < limit; count++) {
      const digit = text.charCodeAt(start + count) - ZERO;
      if (digit < 0 || digit > 9) break;
      if (count < this.#significant) number = number * 10 + digit;
    }
    this.value = this.#convert ? this.#convert(number, count) : number;
    return count < this.#least ? -1 : start + count;
  }
}

/** A separator such as `-` or `:`, which has no other letter case. */
class SignPart implements DatePart {
  readonly field = undefined;
  readonly value = 0;
  readonly #code: number;

  constructor(sign: string) {
    this.#code = sign.charCodeAt(0);
  }

  read(text: string, at: number): number {
    return at < text.length && text.charCodeAt(at) === this.#code ? at + 1 : -1;
  }
}

/** Words, offsets and literal text, in any letter case. */
class TextPart implements DatePart {
  readonly field: string | undefined;
  value: number | Zone = 0;
  readonly #expression: RegExp;
  readonly #parse: ((text: string) => number | Zone) | undefined;
  #last: string | undefined;

  constructor(field: string | undefined, source: string, parse?: (text: string) => number | Zone) {
    this.field = field;
    this.#expression = new RegExp(source, "iy");
    this.#parse = parse;
  }

  read(text: string, start: number): number {
    if (!this.#parse && this.#last !== undefined && text.startsWith(this.#last, start))
      return start + this.#last.length;
    this.#expression.lastIndex = start;
    if (!this.#expression.test(text)) return -1;
    const piece = text.slice(start, this.#expression.lastIndex);
    if (this.#parse && piece !== this.#last) {
      // A pattern's time budget may cut this off anywhere, and must not leave a text beside another's value.
      this.#last = undefined;
      this.value = this.#parse(piece);
    }
    this.#last = piece;
    return start + piece.length;
  }
}

export function partOf(token: Token, next: Token | undefined): DatePart {
  if (typeof token === "string")
    return /^[ -@]$/.test(token)
      ? new SignPart(token)
      : new TextPart(undefined, token.replace(/\W/g, "\\$&"));
  const { letter, width } = token;
  if (letter === "M" && width >= 3) return named("M", MONTHS, 1);
  if (letter === "E") return named("e", [...WEEKDAYS.slice(1), "Sunday"], 1);
  if (letter === "a") return named("a", ["AM", "PM"], 0);
  if (letter === "S") return new DigitsPart("S", { most: width, significant: 3 }, millisecondsOf);
  if (letter === "Z" && width <= 2) return new TextPart("Z", "Z|[+-]\\d\\d(?::?\\d\\d)?", offsetOf);
  if (letter === "Z") return new TextPart("zone", "[\\w/+-]+", zoneOf);
  if (letter === "z" && width <= 3)
    return new TextPart(
      "Z",
      "UTC?|GMT|[ECMP][SD]T",
      (name) => 60 * ZONE_HOURS[name as keyof typeof ZONE_HOURS],
    );
  if (letter === "y" || letter === "Y") {
    const isTight = typeof next === "object" && isNumeric(next);
    const digits = { least: isTight && width === 2 ? 2 : 1, most: isTight ? width : 9 };
    return new DigitsPart("y", digits, width === 2 ? twoDigitYears() : undefined);
  }
  return RANGES[letter]
    ? new DigitsPart(letter, { most: letter === "D" ? 3 : letter === "e" ? 1 : 2 })
    : unsupported(letter.repeat(width));
}

function named(field: string, names: string[], first: number): DatePart {
  const short = names.map((each) => each.slice(0, 3).toLowerCase());
  const numberOf = (text: string): number => first + short.indexOf(text.slice(0, 3).toLowerCase());
  return new TextPart(field, [...names, ...short].join("|"), numberOf);
}

function isNumeric({ letter, width }: Exclude<Token, string>): boolean {
  return letter === "M" ? width <= 2 : letter in RANGES || "yYS".includes(letter);
}

function millisecondsOf(fraction: number, digits: number): number {
  return digits === 1 ? fraction * 100 : digits === 2 ? fraction * 10 : fraction;
}

/** Two digits mean a year from 80 before this one to 19 after it. */
function twoDigitYears(): (year: number, digits: number) => number {
  const earliest = new Date().getFullYear() - 80;
  return (year, digits) => (digits === 2 ? earliest + ((year - (earliest % 100) + 100) % 100) : year);
}

function offsetOf(text: string): number {
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(text) ?? [];
  if (Number(hours) > 23 || Number(minutes) > 59) return Number.NaN;
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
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
