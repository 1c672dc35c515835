import { Charset } from "../keys/charset.ts";

const LF = 0x0a;
const CR = 0x0d;

/** A longer line goes on in a new event, unless a source has a limit of its own. */
export const MAX_LINE_BYTES: number = 8 * 1024 * 1024;
export const UTF8: Charset = new Charset("UTF-8");

export interface LineRules {
  /**
   * What ends a line, and is left out of it. `lf`: a line feed. `crlf`: that, with any carriage return just
   * before it. `any`: either of the two or both, as in Java's `readLine`.
   */
  readonly lineEnd: "lf" | "crlf" | "any";
  /** UTF-8 if unset. */
  readonly charset?: Charset | undefined;
  /** A line of more bytes is cut, between two characters. `MAX_LINE_BYTES` if unset. */
  readonly maxBytes?: number | undefined;
  /** Flume's kind of limit: a line is cut as soon as it has this many UTF-16 units, even if it ends there. */
  readonly maxChars?: number | undefined;
}

export interface Lines {
  readonly bytes: Buffer;
  /** The start and end in `bytes` of each line, without its line end. */
  readonly ranges: number[];
  /** The numbers, from 0, of the lines that were cut at a limit. The rest of each is the next line. */
  readonly cuts: number[];
  /** Where the next line starts. */
  readonly next: number;
}

/** Finds the lines of some bytes, in order. What follows the last line end is a line only if `isLast`. */
export class LineScanner {
  readonly #bytes: Buffer;
  readonly #mayStripReturn: boolean;
  readonly #maxBytes: number;
  readonly #maxChars: number;
  readonly #charset: Charset;
  readonly #isLast: boolean;
  #next: number;
  /** The next of each, or the end of the bytes. They are kept so that no byte is searched twice. */
  #feed = -1;
  #return: number;

  /** `from` is the start of a character. */
  constructor(bytes: Buffer, rules: LineRules, { from = 0, isLast = false } = {}) {
    this.#bytes = bytes;
    this.#mayStripReturn = rules.lineEnd === "crlf";
    this.#maxBytes = rules.maxBytes ?? MAX_LINE_BYTES;
    this.#maxChars = rules.maxChars ?? this.#maxBytes + 1;
    this.#charset = rules.charset ?? UTF8;
    this.#isLast = isLast;
    this.#next = from;
    this.#return = rules.lineEnd === "any" ? -1 : bytes.length;
  }

  /** Gives no lines once there are no more. */
  take(maxLines = Infinity): Lines {
    const bytes = this.#bytes;
    const { length } = bytes;
    const charset = this.#charset;
    const unit = charset.newlineBytes;
    // No character is shorter than a byte, so only a long line has to be counted.
    const longLine = Math.min(this.#maxBytes, this.#maxChars);
    // An array that grows as it is filled leaves twice its size behind.
    const ranges: number[] = new Array(2 * Math.min(maxLines, (length - this.#next) >>> 7, 4096));
    let filled = 0;
    const cuts: number[] = [];
    let start = this.#next;
    while (start < length && filled < maxLines * 2) {
      if (this.#feed < start) this.#feed = this.#find(LF, start);
      if (this.#return < start) this.#return = this.#find(CR, start);
      const stop = Math.min(this.#feed, this.#return);
      const isEnded = stop < length;
      const mayPrecedeFeed = this.#mayStripReturn && stop > start && (isEnded || !this.#isLast);
      const end = mayPrecedeFeed && charset.hasControlAt(CR, bytes, stop - unit) ? stop - unit : stop;
      const cut = end - start < longLine ? -1 : this.#findCut(start, end);
      const isCut = cut >= 0 && (cut < end || isEnded);
      if (!isCut && !isEnded && !this.#isLast) break;
      if (isCut) cuts.push(filled / 2);
      ranges[filled++] = start;
      ranges[filled++] = isCut ? cut : end;
      const isPair = this.#feed === stop + unit && this.#feed < length;
      start = isCut ? cut : Math.min(stop + (isPair ? 2 * unit : unit), length);
    }
    this.#next = start;
    ranges.length = filled;
    return { bytes, ranges, cuts, next: start };
  }

  #find(control: number, from: number): number {
    const at = this.#charset.indexOfControl(control, this.#bytes, from);
    return at < 0 ? this.#bytes.length : at;
  }

  /** Where the line reaches a limit, or -1. */
  #findCut(start: number, end: number): number {
    const [maxBytes, maxChars] = [this.#maxBytes, this.#maxChars];
    const charset = this.#charset;
    const line = this.#bytes.subarray(start, end);
    const fitting = line.length > maxBytes ? charset.wholeCharacters(line, maxBytes) : line.length;
    const counted = fitting < maxChars ? -1 : lengthOf(maxChars, line.subarray(0, fitting), charset);
    if (counted >= 0) return start + counted;
    return fitting < line.length ? start + fitting : -1;
  }
}

/** How many bytes the first `chars` UTF-16 units take, or -1 if there are fewer. A surrogate pair stays whole. */
function lengthOf(chars: number, line: Buffer, charset: Charset): number {
  if (charset.isUtf8) return utf8LengthOf(chars, line);
  const start = line.subarray(0, 4 * (chars + 1));
  if (charset.decode(start).length < chars) return -1;
  const decoder = charset.decoder();
  for (let at = 0, count = 0; at < start.length; ) {
    const text = decoder.write(start.subarray(at, ++at));
    count += text.length;
    if (text !== "" && count >= chars && !/[\ud800-\udbff]$/.test(text)) return at;
  }
  return -1;
}

function utf8LengthOf(chars: number, line: Buffer): number {
  for (let at = 0, count = 0; at < line.length; ) {
    const lead = line[at++] as number;
    const longest = lead < 0xc0 ? at : Math.min(line.length, at + (lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3));
    while (at < longest && (line[at] as number) >> 6 === 0b10) at++;
    count += lead < 0xf0 ? 1 : 2;
    if (count >= chars) return at;
  }
  return -1;
}
