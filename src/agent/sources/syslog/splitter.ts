/**
 * RFC 6587 gives two ways to delimit messages over TCP: a line feed after each, or a length and a blank before
 * each ("octet counting"). Each message may use either. A digit at the start does not show which, since a line
 * with no priority is an event too, so a count needs a priority after it or a counted message before it.
 *
 * Some senders, such as Python's SysLogHandler, end a message with a NUL alone. Others have NULs inside their
 * lines. So a NUL ends a message only before a priority or a line feed, or as the last byte that has come.
 */

import { LineScanner, UTF8 } from "../../framing/lines.ts";
import { UnusedBytes } from "../../framing/streams.ts";
import type { Charset } from "../../keys/charset.ts";
import { endOfText, type SyslogFrame, startOfText } from "./message.ts";

const COUNT = /^[1-9]\d{0,7} /;
const COUNT_AND_PRIORITY = /^[1-9]\d{0,7} (?=<\d{1,3}>)/;
const UNFINISHED_COUNT = /^[1-9]\d{0,7}( (<\d{0,3})?)?$/;
const LF = 0x0a;
const OPENING_BRACKET = 0x3c;
const NO_BYTES = Buffer.alloc(0);
const LONGEST_START = "99999999 <191>".length;

function indexOrEnd(bytes: Buffer, byte: number, from: number): number {
  const at = bytes.indexOf(byte, from);
  return at < 0 ? bytes.length : at;
}

function endingNul(bytes: Buffer, from: number): number {
  let at = indexOrEnd(bytes, 0, from);
  while (at < bytes.length && !mayFollowMessage(bytes, at + 1)) at = indexOrEnd(bytes, 0, at + 1);
  return at;
}

function mayFollowMessage(bytes: Buffer, at: number): boolean {
  if (bytes[at] === LF) return true;
  const digit = bytes[at + 1] ?? 0x30;
  return (bytes[at] ?? OPENING_BRACKET) === OPENING_BRACKET && digit >= 0x30 && digit <= 0x39;
}

export class SyslogSplitter {
  readonly #rules: { lineEnd: "crlf"; maxBytes: number; charset: Charset };
  readonly #unused: UnusedBytes;
  /** While bytes are being split: the unused ones, and how many of those are used by now. */
  #bytes: Buffer = NO_BYTES;
  #at = 0;
  /** The next line feed and the next NUL that ends a message, or the end of the bytes. None is searched twice. */
  #feed = -1;
  #nul = -1;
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
    const hasNewLine = this.#unused.add(bytes);
    const frames: SyslogFrame[] = [];
    this.#bytes = this.unfinished;
    this.#feed = -1;
    this.#nul = endingNul(this.#bytes, this.#bytes.length - bytes.length);
    const mayHaveLine = hasNewLine || isLast || this.#nul < this.#bytes.length;
    while (this.#findStart(isLast)) {
      const frame = this.#counted > 0 ? this.#takeCounted() : mayHaveLine && this.#takeLine(isLast);
      if (!frame) break;
      if (frame.message.length > 0) frames.push(frame);
    }
    this.#dropUsed();
    return frames;
  }

  /** Gives up waiting for the end of the unfinished message. */
  cut(): SyslogFrame[] {
    this.#bytes = this.unfinished;
    const { length } = this.#bytes;
    const frames = length > 0 ? [this.#take(length, length, true)] : [];
    this.#dropUsed();
    return frames;
  }

  /** Passes over what comes before a message. Gives false if that takes more bytes. */
  #findStart(isLast: boolean): boolean {
    const bytes = this.#bytes;
    const isInMessage = this.#counted > 0 || this.#wasCut;
    if (!isInMessage) this.#at = startOfText(bytes, this.#at);
    if (this.#at === bytes.length) return false;
    if (isInMessage || bytes[this.#at] === OPENING_BRACKET) return true;
    const start = bytes.toString("latin1", this.#at, this.#at + LONGEST_START);
    const count = (this.#wasCounted ? COUNT : COUNT_AND_PRIORITY).exec(start)?.[0];
    if (count === undefined) return isLast || !UNFINISHED_COUNT.test(start);
    this.#at += count.length;
    this.#counted = Number(count);
    return true;
  }

  #takeCounted(): SyslogFrame | undefined {
    const { maxBytes, charset } = this.#rules;
    const isCut = this.#counted > maxBytes;
    if (this.#bytes.length - this.#at < (isCut ? maxBytes + 1 : this.#counted)) return undefined;
    const length = isCut ? charset.wholeCharacters(this.#bytes.subarray(this.#at), maxBytes) : this.#counted;
    return this.#take(this.#at + length, this.#at + length, isCut);
  }

  #takeLine(isLast: boolean): SyslogFrame | undefined {
    const bytes = this.#bytes;
    const from = this.#at;
    if (this.#nul < from) this.#nul = endingNul(bytes, from);
    if (this.#feed < from) this.#feed = indexOrEnd(bytes, LF, from);
    const end = Math.min(this.#feed, this.#nul);
    if (end < bytes.length && end - from <= this.#rules.maxBytes) return this.#take(end, end + 1, false);
    const { ranges, cuts, next } = new LineScanner(bytes.subarray(0, end + 1), this.#rules, {
      from,
      isLast,
    }).take(1);
    return ranges[1] === undefined ? undefined : this.#take(ranges[1], next, cuts.length > 0);
  }

  #take(end: number, next: number, isCut: boolean): SyslogFrame {
    const start = this.#at;
    this.#at = next;
    this.#wasCounted = this.#counted > 0;
    this.#counted = Math.max(this.#counted - (next - start), 0);
    this.#wasCut = isCut;
    return { message: this.#bytes.subarray(start, isCut ? end : endOfText(this.#bytes, start, end)), isCut };
  }

  #dropUsed(): void {
    this.#unused.use(this.#at, this.#rules.charset);
    this.#bytes = NO_BYTES;
    this.#at = 0;
  }
}
