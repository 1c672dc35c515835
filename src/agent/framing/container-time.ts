const SECOND_BYTES = "2006-01-02T15:04:05".length;
const SECOND = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$/;
const ZONE = /^[+-]\d\d:\d\d$/;
const [DOT, ZERO, Z] = [0x2e, 0x30, 0x5a];

/** Reads RFC 3339 times from bytes. Most lines of a log are of the same second as the last, which it remembers. */
export class TimeReader {
  /** The last time that was read, in milliseconds. */
  time = 0;
  readonly #second = Buffer.alloc(SECOND_BYTES);
  #secondMs = Number.NaN;
  readonly #zone = Buffer.from("+00:00");
  #zoneMs = 0;

  /** Gives the end of the time that starts at `start`, or -1 if there is none. */
  read(bytes: Buffer, start: number): number {
    if (!hasAt(bytes, start, this.#second)) {
      bytes.copy(this.#second.fill(0), 0, start, start + SECOND_BYTES);
      const text = this.#second.toString("latin1");
      this.#secondMs = SECOND.test(text) ? Date.parse(`${text}Z`) : Number.NaN;
    }
    if (Number.isNaN(this.#secondMs)) return -1;
    let at = start + SECOND_BYTES;
    let milliseconds = 0;
    if (bytes[at] === DOT) {
      for (let worth = 100; ; worth = (worth / 10) | 0) {
        const digit = (bytes[++at] ?? 0) - ZERO;
        if (digit < 0 || digit > 9) break;
        milliseconds += digit * worth;
      }
    }
    this.time = this.#secondMs + milliseconds;
    if (bytes[at] === Z) return at + 1;
    if (!hasAt(bytes, at, this.#zone)) {
      const zone = bytes.toString("latin1", at, at + this.#zone.length);
      const zoneMs = ZONE.test(zone) ? Date.parse(`1970-01-01T00:00:00${zone}`) : Number.NaN;
      if (Number.isNaN(zoneMs)) return -1;
      this.#zone.write(zone, "latin1");
      this.#zoneMs = zoneMs;
    }
    this.time += this.#zoneMs;
    return at + this.#zone.length;
  }
}

/** For a few bytes, this is far quicker than `Buffer.compare`. */
export function hasAt(bytes: Buffer, at: number, expected: Buffer): boolean {
  for (let index = 0; index < expected.length; index++)
    if (bytes[at + index] !== expected[index]) return false;
  return true;
}
