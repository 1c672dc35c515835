/**
 * A position tells only whether a file has all that was read. After a power cut, or in a copy that was made a moment
 * before the last read, a file has most of it, and reading must go on exactly where the two part. So a trail has
 * fingerprints of earlier offsets too: of each recent line's end, and ever fewer further back.
 *
 * Taking them as lines are read would slow every read. The recent bytes are kept, and fingerprinted when asked for.
 */
import { crc32 } from "node:zlib";
import { type Position, SPAN } from "../files/position.ts";

const NEWLINE = 0x0a;
const MARK_BYTES = 10;
/** The most lines that have a mark each. */
export const MAX_LINE_MARKS = 4096;
/** Further back, the gap between two marks is about this part of their distance from the end. */
const SPACING = 1 / 8;

/** An offset, and the `tail` of a position there. */
export type Mark = readonly [offset: number, tail: number];

export class Trail {
  /** By rising offset. */
  #marks: Mark[] = [];
  /** The end of a copy of the log. */
  #pinned: Mark | undefined;
  /** The bytes before `#end` that have not been fingerprinted, with the `SPAN` before them. */
  #recent: Buffer[] = [];
  #recentBytes = 0;
  #end = 0;
  #encoded: string | undefined;

  static decode(text: string): Trail {
    const trail = new Trail();
    const bytes = Buffer.from(text, "base64");
    for (let at = 0; at + MARK_BYTES <= bytes.length; at += MARK_BYTES)
      trail.#marks.push([bytes.readUIntBE(at, 6), bytes.readUInt32BE(at + 6)]);
    trail.#encoded = text;
    return trail;
  }

  get hasNews(): boolean {
    return this.#encoded === undefined;
  }

  /** Notes a read that reached `to`, with its bytes if their lines are to be told apart. */
  add(to: Position, read: { bytes: Buffer; leadIn: number } | undefined, maxBytes: number): void {
    this.#encoded = undefined;
    if (this.#marks.push([to.offset, to.tail as number]) > 2 * MAX_LINE_MARKS) this.#thin(MAX_LINE_MARKS);
    if (!read) return;
    const { bytes, leadIn } = read;
    if (to.offset - bytes.length + leadIn !== this.#end || bytes.length > maxBytes) this.#dropRecent();
    const piece = Buffer.from(this.#recentBytes > 0 ? bytes.subarray(leadIn) : bytes.subarray(-maxBytes));
    this.#recent.push(piece);
    this.#recentBytes += piece.length;
    this.#end = to.offset;
    while (this.#recentBytes - (this.#recent[0] as Buffer).length >= maxBytes)
      this.#recentBytes -= (this.#recent.shift() as Buffer).length;
  }

  /** Says whether that is news. */
  pin(mark: Mark): boolean {
    if (this.#pinned?.[0] === mark[0]) return false;
    this.#pinned = mark;
    this.#encoded = undefined;
    return true;
  }

  /** The marks up to an offset. */
  upTo(end: number): Mark[] {
    this.#markLines(MAX_LINE_MARKS);
    return this.#withPinned().filter(([offset]) => offset <= end);
  }

  /** Forgets what lies past an offset. */
  cut(end: number): void {
    this.#marks = end > 0 ? this.upTo(end) : [];
    this.#pinned = undefined;
    this.#encoded = end > 0 ? undefined : "";
    this.#dropRecent();
  }

  /** `lines` is how many of the last lines keep a mark each, if there is anything new. */
  encode(lines: number): string {
    if (this.#encoded !== undefined) return this.#encoded;
    this.#markLines(lines);
    this.#thin(lines);
    const marks = this.#withPinned();
    const bytes = Buffer.allocUnsafe(marks.length * MARK_BYTES);
    marks.forEach((mark, index) => {
      bytes.writeUIntBE(mark[0], index * MARK_BYTES, 6);
      bytes.writeUInt32BE(mark[1], index * MARK_BYTES + 6);
    });
    this.#encoded = bytes.toString("base64");
    return this.#encoded;
  }

  #withPinned(): Mark[] {
    return this.#pinned ? merged(this.#marks, [this.#pinned]) : this.#marks;
  }

  #markLines(most: number): void {
    if (this.#recentBytes === 0) return;
    const bytes = Buffer.concat(this.#recent);
    const start = this.#end - bytes.length;
    const lowest = start === 0 ? 1 : SPAN;
    const marks: Mark[] = [];
    for (let end = bytes.length; end >= lowest; ) {
      marks.push([start + end, crc32(bytes.subarray(Math.max(end - SPAN, 0), end))]);
      const step = marks.length < most ? 0 : Math.floor((bytes.length - end) * SPACING);
      end = end - step < 2 ? 0 : bytes.lastIndexOf(NEWLINE, end - step - 2) + 1;
    }
    this.#marks = merged(this.#marks, marks.reverse());
    this.#dropRecent();
  }

  #thin(lines: number): void {
    const end = this.#marks.at(-1)?.[0] ?? 0;
    const kept: Mark[] = [];
    for (let at = this.#marks.length - 1; at >= 0; at--) {
      // A mark is needed if the gap that it would leave is too wide.
      const later = kept.at(-1)?.[0] ?? end;
      const earlier = at > 0 ? (this.#marks[at - 1] as Mark)[0] : -Infinity;
      if (kept.length < lines || later - earlier > (end - later) * SPACING)
        kept.push(this.#marks[at] as Mark);
    }
    this.#marks = kept.reverse();
  }

  #dropRecent(): void {
    this.#recent = [];
    this.#recentBytes = 0;
  }
}

/** Both are by rising offset. Of two marks at one offset, that of `others` stays. */
function merged(some: readonly Mark[], others: readonly Mark[]): Mark[] {
  const marks: Mark[] = [];
  let at = 0;
  for (const other of others) {
    for (let mark = some[at]; mark && mark[0] <= other[0]; mark = some[++at])
      if (mark[0] < other[0]) marks.push(mark);
    marks.push(other);
  }
  return marks.concat(some.slice(at));
}
