/**
 * From an input's bytes to batches of events, each with the checkpoint that follows it.
 *
 * A framer keeps nothing between calls. Bytes that complete no event are left unused, and the caller gives them
 * again with whatever has come since. So going on after a crash is the same as going on after any other batch,
 * and a checkpoint can never lie past a line that is only in memory.
 */
import { isAscii } from "node:buffer";
import { BatchBuilder, type EventBatch } from "../../flume/event-batch.ts";
import type { Charset } from "../config/charset.ts";
import { ContainerRecords } from "./container.ts";
import { type CharsetRules, charsetOf, decodeLine, passes } from "./decoding.ts";
import { EventHeaders } from "./event-headers.ts";
import { type Checkpoint, Joiner, Piece } from "./joiner.ts";
import { type LineRules, LineScanner, type Lines, MAX_LINE_BYTES, UTF8 } from "./lines.ts";
import type { MultilineRules } from "./multiline.ts";

export { HEAD_BYTES } from "./decoding.ts";
export type { Checkpoint } from "./joiner.ts";

/** Given this many bytes, a framer always makes an event of the first. */
export const WINDOW_BYTES: number = 2 * MAX_LINE_BYTES;
const LINES_AT_ONCE = 256;
const NOT_A_RECORD = "The line is neither a CRI log record nor one of Docker's json-file driver.";

export interface FramingRules extends CharsetRules, Omit<LineRules, "charset"> {
  readonly batchSize: number;
  readonly multiline?: MultilineRules | undefined;
  readonly format?: "lines" | "container" | undefined;
  /** The name of a header for the offset of each event's first line. */
  readonly offsetHeader?: string | undefined;
}

export interface FramingInput {
  /** The input from `from.offset` on. They must not change while frames are taken. */
  readonly bytes: Buffer;
  readonly from: Checkpoint;
  /** The input's first `HEAD_BYTES` bytes. Not needed at offset 0. */
  readonly head?: Buffer | undefined;
  /**
   * What follows the bytes. `open`: more may. `quiet`: nothing has for `multiline.timeoutMs`, so an event of
   * whole lines is complete. `final`: nothing will, so an unfinished line is an event too.
   */
  readonly ending: "open" | "quiet" | "final";
  /** A checkpoint of an earlier reading to stop at. The bytes must reach `reachOf(until)` for it to be met. */
  readonly until?: Checkpoint | undefined;
  readonly headers: ReadonlyMap<string, string>;
  /** Of a container's log, for the headers that it gives. */
  readonly path?: string | undefined;
}

/** A line that cannot be an event, as it was read. */
export interface RejectedLine {
  readonly body: Buffer;
  readonly offset: number;
  readonly reason: string;
}

export interface Frame {
  readonly batch: EventBatch;
  /** The offset of an event's first line. */
  offsetOf(index: number): number;
  /** To be set aside before `end` is stored. */
  readonly rejected: readonly RejectedLine[];
  /** Its offset is greater than that of the frame before. */
  readonly end: Checkpoint;
  /** Whether a line or an event reached a limit, and goes on in another event. */
  readonly hasCut: boolean;
}

/** The offset after the last byte that was sent at a checkpoint. */
export function reachOf({ offset, ahead = [] }: Checkpoint): number {
  return offset + Math.max(0, ...ahead);
}

/** One call's view of its input. */
interface Scan extends FramingInput {
  readonly scanner: LineScanner;
  readonly charset: Charset;
  readonly eventHeaders: EventHeaders;
}

export class Framer {
  readonly #rules: FramingRules;
  readonly #output: Charset;
  readonly #isContainer: boolean;
  readonly #records = new ContainerRecords();
  readonly #builder = new BatchBuilder();

  constructor(rules: FramingRules) {
    this.#rules = rules;
    this.#output = rules.output ?? UTF8;
    this.#isContainer = rules.format === "container";
  }

  /** If it gives no frame and the input has more bytes, call again with more. The caller may stop at any frame. */
  frames(input: FramingInput): Generator<Frame> {
    const { from, until, headers, path } = input;
    const rules = this.#rules;
    const length = until ? reachOf(until) - from.offset : Infinity;
    const bytes = input.bytes.subarray(0, length);
    const ending = bytes.length === length ? "final" : input.ending;
    const { charset, skip } = charsetOf(from.offset === 0 ? bytes : (input.head ?? Buffer.alloc(0)), rules);
    // A position that was taken with no regard to the charset can be inside a character.
    const first = Math.max(skip - from.offset, -from.offset & (charset.newlineBytes - 1));
    const lineRules = { ...rules, charset, lineEnd: this.#isContainer ? "lf" : rules.lineEnd };
    const scanner = new LineScanner(bytes, lineRules, { from: first, isLast: ending === "final" });
    const eventHeaders = new EventHeaders(headers, rules.offsetHeader, this.#isContainer ? path : undefined);
    const scan = { ...input, bytes, ending, scanner, charset, eventHeaders };
    return rules.multiline || this.#isContainer ? this.#joinedFrames(scan) : this.#lineFrames(scan);
  }

  *#lineFrames({ scanner, charset, eventHeaders, bytes, from }: Scan): Generator<Frame> {
    const rules = this.#rules;
    for (;;) {
      const lines = scanner.take(rules.batchSize);
      const { ranges } = lines;
      if (ranges.length === 0) return;
      const isVerbatim = passes(lines, charset, this.#output, rules);
      const rejected: RejectedLine[] = [];
      let offsetOf = (index: number): number => from.offset + (ranges[2 * index] as number);
      if (isVerbatim && rules.offsetHeader === undefined) {
        this.#builder.appendRanges(eventHeaders.shared, bytes, ranges);
      } else {
        const offsets: number[] = [];
        for (let at = 0; at < ranges.length; at += 2) {
          const offset = from.offset + (ranges[at] as number);
          const line = bytes.subarray(ranges[at], ranges[at + 1]);
          const body = isVerbatim ? line : this.#convert(line, charset, this.#output);
          if (body) {
            this.#builder.append(eventHeaders.ofLine(offset), body);
            offsets.push(offset);
          } else rejected.push({ body: Buffer.from(line), offset, reason: notValid(charset) });
        }
        offsetOf = (index) => offsets[index] as number;
      }
      const end = { offset: from.offset + lines.next };
      yield { batch: this.#builder.build(), offsetOf, rejected, end, hasCut: lines.cuts.length > 0 };
    }
  }

  *#joinedFrames(scan: Scan): Generator<Frame> {
    const { scanner, bytes, from, ending, until } = scan;
    const joiner = new Joiner(from, this.#rules.multiline);
    let events: Piece[] = [];
    let hasFrames = false;
    for (let hasLines = true; hasLines; ) {
      const lines = scanner.take(LINES_AT_ONCE);
      hasLines = lines.ranges.length > 0;
      if (hasLines) this.#addLines(lines, scan, joiner);
      else if (ending === "final") joiner.closeAll();
      else if (ending === "quiet") joiner.closeEvents();
      else if (bytes.length >= WINDOW_BYTES && !hasFrames && events.length === 0) joiner.closeFirst();
      for (let event = joiner.take(); event; event = joiner.take()) {
        if (events.push(event) < this.#rules.batchSize) continue;
        if (until && joiner.checkpoint.offset >= until.offset) continue;
        yield this.#frameOf(events, joiner, scan);
        events = [];
        hasFrames = true;
      }
    }
    if (events.length > 0) yield this.#frameOf(events, joiner, scan);
  }

  #addLines(lines: Lines, { charset, from, until }: Scan, joiner: Joiner): void {
    const { bytes, ranges, cuts, next } = lines;
    const isVerbatim = passes(lines, charset, UTF8, this.#rules);
    // Slices of one string cost far less than a string made from each line's bytes.
    const textStart = ranges[0] as number;
    const text = isVerbatim ? bytes.toString("latin1", textStart, next) : "";
    const isTextExact = isVerbatim && isAscii(bytes.subarray(textStart, next));
    joiner.hasCut ||= cuts.length > 0;
    for (let at = 0; at < ranges.length; at += 2) {
      const start = ranges[at] as number;
      const end = from.offset + (ranges[at + 2] ?? next);
      const piece = new Piece(from.offset + start, end, bytes, start, ranges[at + 1] as number);
      if (!isVerbatim) this.#convertPiece(piece, charset);
      if (this.#isContainer && piece.fault === undefined) {
        const isRecord =
          !cuts.includes(at / 2) &&
          (isVerbatim
            ? this.#records.unwrap(piece, text, textStart)
            : this.#records.unwrap(piece, piece.bytes.toString("latin1"), 0));
        if (!isRecord) piece.fault = NOT_A_RECORD;
      }
      if (until && !isBefore(until, piece)) continue;
      const hasText = this.#rules.multiline && isTextExact && piece.bytes === bytes;
      joiner.add(piece, hasText ? text.slice(piece.from - textStart, piece.to - textStart) : undefined);
    }
  }

  #frameOf(pieces: Piece[], joiner: Joiner, { eventHeaders, until }: Scan): Frame {
    const offsets: number[] = [];
    const rejected: RejectedLine[] = [];
    for (const { start: offset, bytes, from, to, stream, time, fault } of pieces) {
      if (fault !== undefined) {
        rejected.push({ body: Buffer.from(bytes.subarray(from, to)), offset, reason: fault });
        continue;
      }
      const headers = this.#isContainer
        ? eventHeaders.ofRecord(offset, stream, time)
        : eventHeaders.ofLine(offset);
      if (this.#output.isUtf8) this.#builder.append(headers, bytes, from, to);
      else this.#builder.append(headers, this.#output.encode(bytes.toString("utf8", from, to)));
      offsets.push(offset);
    }
    const { checkpoint, hasCut } = joiner;
    joiner.hasCut = false;
    const end =
      until && checkpoint.offset >= until.offset ? { offset: until.offset, ahead: until.ahead } : checkpoint;
    return {
      batch: this.#builder.build(),
      offsetOf: (index) => offsets[index] as number,
      rejected,
      end,
      hasCut,
    };
  }

  #convertPiece(piece: Piece, charset: Charset): void {
    const line = this.#convert(piece.bytes.subarray(piece.from, piece.to), charset, UTF8);
    if (line) Object.assign(piece, { bytes: line, from: 0, to: line.length });
    else piece.fault = notValid(charset);
  }

  #convert(line: Buffer, input: Charset, output: Charset): Buffer | undefined {
    const text = decodeLine(line, input, this.#rules);
    return text === undefined ? undefined : output.encode(text);
  }
}

/** Whether a line had been sent at a checkpoint. */
function isBefore({ offset, ahead }: Checkpoint, { start, stream, fault }: Piece): boolean {
  return start < offset + (fault === undefined ? (ahead?.[stream] ?? 0) : 0);
}

function notValid(charset: Charset): string {
  return `The line is not ${charset.name}. Set inputCharset, or set decodeErrorPolicy to REPLACE.`;
}
