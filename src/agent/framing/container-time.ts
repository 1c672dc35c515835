import { Literal } from "./literal.ts";

const SECOND_BYTES = "2006-01-02T15:04:05".length;
const SECOND = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$/;
const [PLUS, MINUS, DOT, ZERO, COLON, Z] = [0x2b, 0x2d, 0x2e, 0x30, 0x3a, 0x5a];

const isDigit = (byte: number): boolean => byte >= ZERO && byte <= ZERO + 9;

/** Reads RFC 3339 times from bytes. Most lines of a log are of the same second as the last, which it remembers. */
export class TimeReader {
  /** The last time that was read, in milliseconds. */
  time = 0;
  #second = new Literal("1970-01-01T00:00:00");
  #secondMs = 0;

  /** Gives the end of the time that starts at `start`, or -1 if there is none. */
  read(bytes: Buffer, start: number): number {
    if (!this.#second.isAt(bytes, start)) {
      const second = bytes.toString("latin1", start, start + SECOND_BYTES);
      const secondMs = SECOND.test(second) ? Date.parse(`${second}Z`) : Number.NaN;
      if (Number.isNaN(secondMs)) return -1;
      this.#second = new Literal(second);
      this.#secondMs = secondMs;
    }
    let at = start + SECOND_BYTES;
    let milliseconds = 0;
    if (bytes[at] === DOT) {
      const first = ++at;
      while (isDigit(bytes[at] ?? 0)) at++;
      for (let digit = first; digit < first + 3; digit++)
        milliseconds = 10 * milliseconds + (digit < at ? (bytes[digit] as number) - ZERO : 0);
    }
    this.time = this.#secondMs + milliseconds;
    if (bytes[at] === Z) return at + 1;
    const zoneMs = zoneAt(bytes, at);
    this.time -= zoneMs;
    return Number.isNaN(zoneMs) ? -1 : at + "+00:00".length;
  }
}

/** How far a zone such as `+05:30` is ahead of UTC, or NaN if there is none. */
function zoneAt(bytes: Buffer, at: number): number {
  const sign = bytes[at] === PLUS ? 1 : bytes[at] === MINUS ? -1 : Number.NaN;
  const [hours, minutes] = [twoDigitsAt(bytes, at + 1), twoDigitsAt(bytes, at + 4)];
  return bytes[at + 3] === COLON && hours < 24 && minutes < 60
    ? sign * (60 * hours + minutes) * 60_000
    : Number.NaN;
}

function twoDigitsAt(bytes: Buffer, at: number): number {
  const [tens, ones] = [bytes[at] ?? 0, bytes[at + 1] ?? 0];
  return isDigit(tens) && isDigit(ones) ? 10 * (tens - ZERO) + ones - ZERO : Number.NaN;
}
