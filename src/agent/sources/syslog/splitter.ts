/**
 * RFC 6587 gives two ways to delimit messages over TCP: a line feed after each, or a length and a blank before
 * each ("octet counting"). Each message may use either. A digit at the start does not show which, since a line
 * with no priority is an event too, so a count needs a priority after it or a counted message before it.
 */
import type { Charset } from "../../config/charset.ts";
import { LineScanner, UTF8 } from "../../framing/lines.ts";
import { UnusedBytes } from "../../framing/streams.ts";
import { endOfText, type SyslogFrame, startOfText } from "./message.ts";

const COUNT = /^[1-9]\d{0,7} /;
const COUNT_AND_PRIORITY = /^[1-9]\d{0,7} (?=<\d{1,3}>)/;
const UNFINISHED_COUNT = /^[1-9]\d{0,7}( (<\d{0,3})?)?$/;
const LONGEST_START = "99999999 <191>".length;

export class SyslogSplitter {
  readonly #rules: { lineEnd: "crlf"; maxBytes: number; charset: Charset };
  readonly #unused: UnusedBytes;
  /** How many bytes the counted message in hand has left. */
  #counted = 0;
  #wasCounted = false;
  #wasCut = false;

  constructor(maxBytes: number, charset: Charset = UTF8) {
    this.#rules = { lineEnd: "crlf", maxBytes, charset: charset.newlineBytes === 1 ? charset : UTF8 };
    this.#unused = new UnusedBytes(this.#rules);
  }

  /** The start of a message whose end has not come. */
  get unfinished(): Buffer {
    return this.#unused.bytes;
  }

  /** After the last bytes, only a message that is shorter than its count stays unfinished. */
  push(bytes: Buffer, isLast: boolean): SyslogFrame[] {
    const mayHaveLine = this.#unused.add(bytes) || isLast;
    const frames: SyslogFrame[] = [];
    while (this.#findStart(isLast)) {
      const frame = this.#counted > 0 ? this.#takeCounted() : mayHaveLine && this.#takeLine(isLast);
      if (!frame) break;
      if (frame.message.length > 0) frames.push(frame);
    }
    return frames;
  }

  /** Gives up waiting for the end of the unfinished message. */
  cut(): SyslogFrame[] {
    const { length } = this.unfinished;
    return length > 0 ? [this.#take(length, length, true)] : [];
  }

  /** Passes over what comes before a message. Gives false if that takes more bytes. */
  #findStart(isLast: boolean): boolean {
    if (this.#counted > 0 || this.#wasCut) return this.unfinished.length > 0;
    this.#use(startOfText(this.unfinished));
    const bytes = this.unfinished;
    if (bytes.length === 0 || bytes[0] === 0x3c) return bytes.length > 0;
    const start = bytes.toString("latin1", 0, LONGEST_START);
    const count = (this.#wasCounted ? COUNT : COUNT_AND_PRIORITY).exec(start)?.[0];
    if (count === undefined) return isLast || !UNFINISHED_COUNT.test(start);
    this.#use(count.length);
    this.#counted = Number(count);
    return true;
  }

  #takeCounted(): SyslogFrame | undefined {
    const { maxBytes, charset } = this.#rules;
    const isCut = this.#counted > maxBytes;
    if (this.unfinished.length < (isCut ? maxBytes + 1 : this.#counted)) return undefined;
    const start = this.unfinished.subarray(0, this.#counted);
    const length = isCut ? charset.wholeCharacters(start, maxBytes) : this.#counted;
    return this.#take(length, length, isCut);
  }

  #takeLine(isLast: boolean): SyslogFrame | undefined {
    const { ranges, cuts, next } = new LineScanner(this.unfinished, this.#rules, { isLast }).take(1);
    return ranges[1] === undefined ? undefined : this.#take(ranges[1], next, cuts.length > 0);
  }

  #take(length: number, used: number, isCut: boolean): SyslogFrame {
    const bytes = this.unfinished.subarray(0, length);
    this.#use(used);
    this.#wasCounted = this.#counted > 0;
    this.#counted = Math.max(this.#counted - used, 0);
    this.#wasCut = isCut;
    return { message: isCut ? bytes : bytes.subarray(0, endOfText(bytes)), isCut };
  }

  #use(count: number): void {
    this.#unused.use(count, this.#rules.charset);
  }
}
