import { Literal } from "./literal.ts";

const SECOND_BYTES = "2006-01-02T15:04:05".length;
const SECOND = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$/;
const ZONE = /^[+-]\d\d:\d\d$/;
const [DOT, ZERO, Z] = [0x2e, 0x30, 0x5a];

const isDigit = (byte: number): boolean => byte >= ZERO && byte <= ZERO + 9;

/** Reads RFC 3339 times from bytes. Most lines of a log are of the same second as the last, which it remembers. */
export class TimeReader {
  /** The last time that was read, in milliseconds. */
  time = 0;
  #second = new Literal("1970-01-01T00:00:00");
  #secondMs = 0;
  #zone = new Literal("+00:00");
  #zoneMs = 0;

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
    if (!this.#zone.isAt(bytes, at)) {
      const zone = bytes.toString("latin1", at, at + this.#zone.length);
      const zoneMs = ZONE.test(zone) ? Date.parse(`1970-01-01T00:00:00${zone}`) : Number.NaN;
      if (Number.isNaN(zoneMs)) return -1;
      this.#zone = new Literal(zone);
      this.#zoneMs = zoneMs;
    }
    this.time += this.#zoneMs;
    return at + this.#zone.length;
  }
}
