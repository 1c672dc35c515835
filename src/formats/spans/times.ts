import type { Zone } from "../java/dates/zone.ts";
import { isDigit, readDouble } from "./numbers.ts";
import { ByteSpan, sameBytes } from "./span.ts";

const [SPACE, PLUS, COMMA, MINUS, DOT, ZERO, COLON] = [0x20, 0x2b, 0x2c, 0x2d, 0x2e, 0x30, 0x3a];
const [LOWER_CASE, T, Z] = [0x20, 0x74, 0x7a];
const [MINUTE_MS, DAY_MS] = [60_000, 86_400_000];
const MINUTE_BYTES = "2006-01-02T15:04".length;
const END_OF_9999 = Date.UTC(10_000, 0);
/** Spark 3 fails a whole query on a time before 1900, in whatever zone. */
const FIRST_YEAR = 1901;
const MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** By how many places the decimal point moves to give milliseconds. */
const SHIFTS = { seconds: 3, milliseconds: 0, microseconds: -3, nanoseconds: -6 };
/** From March 1973 to November 2286, a time has 12 or 13 digits as milliseconds, and so its length shows its unit. */
const SHIFT_BY_DIGITS = Array.from({ length: 20 }, (_, digits) =>
  Object.values(SHIFTS).find((shift) => digits + shift === 12 || digits + shift === 13),
);

export type EpochUnit = keyof typeof SHIFTS;

/** Reads times from bytes. Each method says whether the text was one, and leaves it in `milliseconds` and `microseconds`. */
export class LogTimes {
  milliseconds = 0;
  /** Past the millisecond. Finer digits are cut off. */
  microseconds = 0;
  readonly #zone: Zone;
  /** Most times are of the same minute as the one before. This is its text, and what that reads as in UTC. */
  readonly #known = Buffer.alloc(MINUTE_BYTES);
  #knownWall = Number.NaN;
  /** Asking a zone is slow, so its answer for the latest minute is kept. */
  #minute = Number.NaN;
  #offset = 0;
  #bytes: Buffer = Buffer.alloc(0);
  #at = 0;
  #end = 0;

  /** `zone` is that of times which name none. */
  constructor(zone: Zone) {
    this.#zone = zone;
  }

  read(text: ByteSpan): boolean {
    return this.readIso(text) || this.readEpoch(text);
  }

  /** A number since 1970, which may have a fraction. With no `unit`, its size must show one. */
  readEpoch(text: ByteSpan, unit?: EpochUnit): boolean {
    this.#open(text);
    const digits = this.#skipDigits();
    if (this.#skip(DOT)) this.#skipDigits();
    if (digits === 0) return false;
    if (this.#at < this.#end) {
      const value = readDouble(text);
      return value < 1e21 && this.readEpoch(ByteSpan.of(value.toFixed(6)), unit);
    }
    const shift = unit ? SHIFTS[unit] : (SHIFT_BY_DIGITS[digits] ?? (readDouble(text) === 0 ? 0 : undefined));
    if (shift === undefined) return false;
    this.#at = text.start;
    this.milliseconds = this.#leadingDigits(digits + shift);
    this.microseconds = this.#leadingDigits(Math.min(3, digits + shift + 3));
    return this.milliseconds < END_OF_9999;
  }

  /** ISO 8601's calendar dates, with or without separators. A blank may stand for the `T`, as in RFC 3339. */
  readIso(text: ByteSpan): boolean {
    this.#open(text);
    this.microseconds = 0;
    const minute = this.#skipKnownMinute() ? this.#knownWall : this.#dateAndMinute();
    const wall = minute + (this.#at === this.#end ? 0 : this.#seconds());
    if (Number.isNaN(wall)) return false;
    this.milliseconds = wall - (this.#at === this.#end ? this.#offsetOfZone(wall) : this.#statedOffset());
    return this.#at === this.#end && !Number.isNaN(this.milliseconds);
  }

  #skipKnownMinute(): boolean {
    const isKnown =
      this.#at + MINUTE_BYTES <= this.#end && sameBytes(this.#known, 0, this.#bytes, this.#at, MINUTE_BYTES);
    if (isKnown) this.#at += MINUTE_BYTES;
    return isKnown;
  }

  #dateAndMinute(): number {
    const start = this.#at;
    const year = this.#number(4);
    const hasDashes = this.#skip(MINUS);
    const month = this.#number(2);
    const day = !hasDashes || this.#skip(MINUS) ? this.#number(2) : Number.NaN;
    if (!(year >= FIRST_YEAR && day >= 1 && day <= daysIn(year, month))) return Number.NaN;
    if (this.#at === this.#end) return Date.UTC(year, month - 1, day);
    const hour = this.#skipLetter(T) || this.#skip(SPACE) ? this.#number(2) : Number.NaN;
    this.#skip(COLON);
    const minute = this.#number(2);
    if (!(hour < 24 && minute < 60)) return Number.NaN;
    const wall = Date.UTC(year, month - 1, day, hour, minute);
    if (this.#at === start + MINUTE_BYTES) {
      for (let at = 0; at < MINUTE_BYTES; at++) this.#known[at] = this.#bytes[start + at] as number;
      this.#knownWall = wall;
    }
    return wall;
  }

  /** In milliseconds. A leap second counts as the next, as in POSIX. */
  #seconds(): number {
    if (!(this.#skip(COLON) || this.#isAtDigit())) return 0;
    const seconds = this.#number(2);
    if (!(seconds <= 60)) return Number.NaN;
    if (!(this.#skip(DOT) || this.#skip(COMMA))) return 1000 * seconds;
    if (!this.#isAtDigit()) return Number.NaN;
    const milliseconds = this.#fraction();
    if (this.#isAtDigit()) {
      this.microseconds = this.#fraction();
      this.#skipDigits();
    }
    return 1000 * seconds + milliseconds;
  }

  #statedOffset(): number {
    this.#skip(SPACE);
    if (this.#skipLetter(Z)) return 0;
    const sign = this.#skip(PLUS) ? 1 : this.#skip(MINUS) ? -1 : Number.NaN;
    const hours = this.#number(2);
    const minutes = this.#skip(COLON) || this.#isAtDigit() ? this.#number(2) : 0;
    return hours < 24 && minutes < 60 ? sign * (hours * 60 + minutes) * MINUTE_MS : Number.NaN;
  }

  /** Where a change of the clocks repeats or skips an hour, the offset from before the change holds, as in Java. */
  #offsetOfZone(wall: number): number {
    const minute = Math.floor(wall / MINUTE_MS);
    if (minute !== this.#minute) {
      const zone = this.#zone;
      const offsets = [zone(wall - DAY_MS), zone(wall + DAY_MS)] as const;
      this.#minute = minute;
      this.#offset = offsets.find((offset) => zone(wall - offset) === offset) ?? offsets[0];
    }
    return this.#offset;
  }

  #open({ bytes, start, end }: ByteSpan): void {
    this.#bytes = bytes;
    this.#at = start;
    this.#end = end;
  }

  #skip(byte: number): boolean {
    const isThere = this.#at < this.#end && this.#bytes[this.#at] === byte;
    if (isThere) this.#at++;
    return isThere;
  }

  #skipLetter(lowerCase: number): boolean {
    return this.#skip(lowerCase - LOWER_CASE) || this.#skip(lowerCase);
  }

  #isAtDigit(): boolean {
    return this.#at < this.#end && isDigit(this.#bytes[this.#at] as number);
  }

  #skipDigits(): number {
    const start = this.#at;
    while (this.#isAtDigit()) this.#at++;
    return this.#at - start;
  }

  #digitOr(missing: number): number {
    return this.#isAtDigit() ? (this.#bytes[this.#at++] as number) - ZERO : missing;
  }

  /** Exactly `count` digits, or NaN. */
  #number(count: number): number {
    let value = 0;
    for (let left = count; left > 0; left--) value = 10 * value + this.#digitOr(Number.NaN);
    return value;
  }

  /** The next three digits of a fraction. */
  #fraction(): number {
    return 100 * this.#digitOr(0) + 10 * this.#digitOr(0) + this.#digitOr(0);
  }

  /** The next `count` digits of a number, across its decimal point, and filled up with zeros. */
  #leadingDigits(count: number): number {
    let value = 0;
    for (let left = count; left > 0; left--) {
      this.#skip(DOT);
      value = 10 * value + this.#digitOr(0);
    }
    return value;
  }
}

function daysIn(year: number, month: number): number {
  const isLeapDay = month === 2 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  return (MONTH_DAYS[month - 1] ?? 0) + Number(isLeapDay);
}
