/**
 * From an input's bytes to batches of events, each with the checkpoint that follows it.
 *
 * A framer keeps nothing between calls. Bytes that complete no event are left unused, and the caller gives them
 * again with whatever has come since. So going on after a crash is the same as going on after any other batch,
 * and a checkpoint can never lie past a line that is only in memory.
 */
import { BatchBuilder, type EventBatch } from "../../flume/event-batch.ts";
import type { Origin, Rejection } from "../aside/record.ts";
import type { Charset } from "../config/charset.ts";
import { charsetOf, convertLine, notDecodable, passes } from "./decoding.ts";
import { EventHeaders } from "./event-headers.ts";
import { type Checkpoint, Joiner } from "./joiner.ts";
import { type LineRules, LineScanner, MAX_LINE_BYTES, UTF8 } from "./lines.ts";
import type { Piece } from "./piece.ts";
import { PieceReader, type PieceRules } from "./piece-reader.ts";

export { HEAD_BYTES } from "./decoding.ts";
export type { Checkpoint } from "./joiner.ts";

/** Given this many bytes, a framer always makes an event of the first. */
export const WINDOW_BYTES: number = 2 * MAX_LINE_BYTES;
const LINES_AT_ONCE = 1024;

export interface FramingRules extends PieceRules, Omit<LineRules, "charset"> {
  readonly batchSize: number;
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
  /** For the origins of events, and for the headers that the path of a container's log gives. */
  readonly path: string;
}

export interface Frame {
  readonly batch: EventBatch;
  /** Where an event's first line is. */
  origin(index: number): Origin;
  /** The lines that cannot be events. They go in the put that stores `end`. */
  readonly rejected: readonly Rejection[];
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
  readonly #builder = new BatchBuilder();

  constructor(rules: FramingRules) {
    this.#rules = rules;
    this.#output = rules.output ?? UTF8;
    this.#isContainer = rules.format === "container";
  }

  /** If it gives no frame and the input has more bytes, call again with more. The caller may stop at any frame. */
  frames(input: FramingInput): AsyncGenerator<Frame> {
    const { from, until, headers, path } = input;
    const rules = this.#rules;
    const length = until ? reachOf(until) - from.offset : Infinity;
    const bytes = input.bytes.subarray(0, length);
    const ending = bytes.length === length ? "final" : input.ending;
    const { charset, skip } = charsetOf(from.offset === 0 ? bytes : (input.head ?? Buffer.alloc(0)), rules);
    // A position that was taken with no regard to the charset can be inside a character.
    const first = Math.max(skip - from.offset, -from.offset & (charset.newlineBytes - 1));
    const { maxBytes, maxChars } = rules;
    const lineRules = { charset, maxBytes, maxChars, lineEnd: this.#isContainer ? "lf" : rules.lineEnd };
    const scanner = new LineScanner(bytes, lineRules, { from: first, isLast: ending === "final" });
    const eventHeaders = new EventHeaders(headers, rules.offsetHeader, this.#isContainer ? path : undefined);
    const scan = { from, until, headers, path, bytes, ending, scanner, charset, eventHeaders };
    return rules.multiline || this.#isContainer ? this.#joinedFrames(scan) : this.#lineFrames(scan);
  }

  async *#lineFrames({ scanner, charset, eventHeaders, bytes, from, path }: Scan): AsyncGenerator<Frame> {
    const rules = this.#rules;
    for (;;) {
      const lines = scanner.take(rules.batchSize);
      const { ranges } = lines;
      if (ranges.length === 0) return;
      const isVerbatim = passes(lines, charset, this.#output, rules);
      const rejected: Rejection[] = [];
      let origin: Frame["origin"];
      if (isVerbatim && rules.offsetHeader === undefined) {
        this.#builder.appendRanges(eventHeaders.shared, bytes, ranges);
        origin = originsIn(path, from.offset, ranges, 2);
      } else {
        const offsets: number[] = [];
        for (let at = 0; at < ranges.length; at += 2) {
          const offset = from.offset + (ranges[at] as number);
          const line = bytes.subarray(ranges[at], ranges[at + 1]);
          const body = isVerbatim ? line : convertLine(line, charset, this.#output, rules);
          if (body) {
            this.#builder.append(eventHeaders.of(offset), body);
            offsets.push(offset);
            continue;
          }
          const event = { headers: eventHeaders.mapOf(offset), body: Buffer.from(line) };
          rejected.push({ event, reason: notDecodable(charset), origin: { file: path, offset } });
        }
        origin = originsIn(path, 0, offsets, 1);
      }
      const end = { offset: from.offset + lines.next };
      yield { batch: this.#builder.build(), origin, rejected, end, hasCut: lines.cuts.length > 0 };
    }
  }

  async *#joinedFrames(scan: Scan): AsyncGenerator<Frame> {
    const { scanner, charset, bytes, from, ending, until } = scan;
    const reader = new PieceReader(this.#rules, charset);
    const joiner = new Joiner(from, this.#rules.multiline);
    let events: Piece[] = [];
    let hasFrames = false;
    for (let hasLines = true; hasLines; ) {
      const lines = scanner.take(LINES_AT_ONCE);
      hasLines = lines.ranges.length > 0;
      joiner.hasCut ||= lines.cuts.length > 0;
      if (hasLines) joiner.add(await reader.read(lines, from.offset), until);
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

  #frameOf(pieces: Piece[], joiner: Joiner, { eventHeaders, until, path }: Scan): Frame {
    const events: Piece[] = [];
    const rejected: Rejection[] = [];
    for (const piece of pieces) {
      if (!piece.fault) {
        events.push(piece);
        continue;
      }
      const { start: offset, bytes, from, to, fault: reason } = piece;
      const event = {
        headers: eventHeaders.mapOf(offset, piece),
        body: Buffer.from(bytes.subarray(from, to)),
      };
      rejected.push({ event, reason, origin: { file: path, offset } });
    }
    for (let next = 0; next < events.length; ) next = this.#appendFrom(next, events, eventHeaders);
    const offsets = events.map(({ start }) => start);
    const { checkpoint, hasCut } = joiner;
    joiner.hasCut = false;
    const end =
      until && checkpoint.offset >= until.offset ? { offset: until.offset, ahead: until.ahead } : checkpoint;
    return { batch: this.#builder.build(), origin: originsIn(path, 0, offsets, 1), rejected, end, hasCut };
  }

  /** Appends as many events as can be copied at once, and gives the index of the next. */
  #appendFrom(first: number, events: Piece[], headers: EventHeaders): number {
    const piece = events[first] as Piece;
    const { bytes } = piece;
    if (!this.#output.isUtf8 || !headers.hasUsualLength(piece)) {
      const body = bytes.subarray(piece.from, piece.to);
      this.#builder.append(
        headers.of(piece.start, piece),
        this.#output.isUtf8 ? body : this.#output.encode(String(body)),
      );
      return first + 1;
    }
    const ranges: number[] = [];
    for (let index = first, end = 0; index < events.length; index++) {
      const event = events[index] as Piece;
      if (event.bytes !== bytes || event.from < end || !headers.hasUsualLength(event)) break;
      end = event.to;
      ranges.push(event.from, end);
    }
    const headersOf = (index: number): Buffer => headers.of(0, events[first + index]);
    this.#builder.appendRanges(headersOf(0), bytes, ranges, headersOf);
    return first + ranges.length / 2;
  }
}

/** A put keeps this function until it ends, so it must not close over the input's bytes. */
function originsIn(file: string, base: number, starts: number[], step: number): Frame["origin"] {
  return (index) => ({ file, offset: base + (starts[index * step] as number) });
}
