/**
 * From an input's bytes to batches of events, each with the checkpoint that follows it.
 *
 * A framer keeps nothing between calls. Bytes that complete no event are left unused, and the caller gives them
 * again with whatever has come since. So going on after a crash is the same as going on after any other batch,
 * and a checkpoint can never lie past a line that is only in memory.
 */
import { BatchBuilder } from "../../flume/events/batch.ts";
import type { Rejection } from "../contracts/rejection.ts";
import type { Charset } from "../keys/charset.ts";
import { ContainerRecords } from "./container.ts";
import { charsetOf, convertLine, notDecodable, passes } from "./decoding.ts";
import { EventHeaders } from "./event-headers.ts";
import { FrameBuilder, type FramedBatch, originsIn } from "./frame-builder.ts";
import { type Checkpoint, Joiner } from "./joiner.ts";
import { type LineRules, LineScanner, MAX_LINE_BYTES, UTF8 } from "./lines.ts";
import { PieceReader, type PieceRules } from "./piece-reader.ts";

export { HEAD_BYTES } from "./decoding.ts";
export type { FramedBatch } from "./frame-builder.ts";
export type { Checkpoint } from "./joiner.ts";

/** Given this many bytes, a framer always makes an event of the first. */
export const WINDOW_BYTES: number = 2 * MAX_LINE_BYTES;
/** Each line is an object until it is copied. With many more at once, the collector takes most of the time. */
const LINES_AT_ONCE = 128;
/** An input of this size is a backlog. */
const BACKLOG_BYTES = 256 * 1024;

export interface FramingRules extends PieceRules, Omit<LineRules, "charset"> {
  readonly batchSize: number;
  /** The size of a batch while a backlog waits, if that is larger. A reload of a channel may change it. */
  readonly catchUpSize?: (() => number) | undefined;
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

/** The offset after the last byte that was sent at a checkpoint. */
export function reachOf({ offset, ahead = [] }: Checkpoint): number {
  return offset + Math.max(0, ...ahead);
}

/** One call's view of its input. */
interface Scan extends FramingInput {
  readonly batchSize: number;
  readonly scanner: LineScanner;
  readonly charset: Charset;
  readonly eventHeaders: EventHeaders;
}

export class Framer {
  readonly #rules: FramingRules;
  readonly #output: Charset;
  readonly #isContainer: boolean;
  readonly #builder = new BatchBuilder();
  /** A joined frame is built across waits, so the buffers that it uses are taken away meanwhile. */
  #spare: { batch: BatchBuilder; records: ContainerRecords | undefined } | undefined;

  constructor(rules: FramingRules) {
    this.#rules = rules;
    this.#output = rules.output ?? UTF8;
    this.#isContainer = rules.format === "container";
  }

  /** If it gives no frame and the input has more bytes, call again with more. The caller may stop at any frame. */
  frames(input: FramingInput): AsyncGenerator<FramedBatch> {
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
    const catchUpSize = bytes.length >= BACKLOG_BYTES ? rules.catchUpSize?.() : undefined;
    const batchSize = Math.max(rules.batchSize, catchUpSize ?? 0);
    const scan = { from, until, headers, path, bytes, ending, batchSize, scanner, charset, eventHeaders };
    return rules.multiline || this.#isContainer ? this.#joinedFrames(scan) : this.#lineFrames(scan);
  }

  async *#lineFrames({
    batchSize,
    scanner,
    charset,
    eventHeaders,
    bytes,
    from,
    path,
  }: Scan): AsyncGenerator<FramedBatch> {
    const rules = this.#rules;
    for (;;) {
      const lines = scanner.take(batchSize);
      const { ranges } = lines;
      if (ranges.length === 0) return;
      const isVerbatim = passes(lines, charset, this.#output, rules);
      const rejected: Rejection[] = [];
      let origin: FramedBatch["origin"];
      let batch: FramedBatch["batch"];
      if (isVerbatim && rules.offsetHeader === undefined) {
        batch = BatchBuilder.ofRanges(eventHeaders.shared, bytes, ranges);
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
        batch = this.#builder.build();
        origin = originsIn(path, 0, offsets, 1);
      }
      const end = { offset: from.offset + lines.next };
      yield { batch, origin, rejected, end, hasCut: lines.cuts.length > 0 };
    }
  }

  async *#joinedFrames(scan: Scan): AsyncGenerator<FramedBatch> {
    const { scanner, charset, bytes, from, ending, until, batchSize } = scan;
    const { multiline } = this.#rules;
    const { batch, records } = this.#spare ?? {
      batch: new BatchBuilder(),
      records: this.#isContainer ? new ContainerRecords() : undefined,
    };
    this.#spare = undefined;
    records?.open(bytes);
    const reader = new PieceReader(this.#rules, charset, records);
    const joiner = new Joiner(from, multiline);
    const frame = new FrameBuilder(batch, scan.eventHeaders, this.#output, scan.path);
    let hasEvents = false;
    /** Gives whether the frame is full. The last before `until` takes all that is left. */
    function fill(): boolean {
      for (let event = joiner.take(); event; event = joiner.take()) {
        hasEvents = true;
        frame.add(event);
        if (frame.length >= batchSize && !(until && joiner.checkpoint.offset >= until.offset)) return true;
      }
      frame.flush();
      return false;
    }
    function build(): FramedBatch {
      const { checkpoint, hasCut } = joiner;
      joiner.hasCut = false;
      const isMet = until && checkpoint.offset >= until.offset;
      return frame.build(isMet ? { offset: until.offset, ahead: until.ahead } : checkpoint, hasCut);
    }
    try {
      for (let hasLines = true; hasLines; ) {
        const lines = scanner.take(LINES_AT_ONCE);
        hasLines = lines.ranges.length > 0;
        joiner.hasCut ||= lines.cuts.length > 0;
        if (hasLines) joiner.add(await reader.read(lines, from.offset), until);
        else if (ending === "final") joiner.closeAll();
        else if (ending === "quiet") joiner.closeEvents();
        else if (bytes.length >= WINDOW_BYTES && !hasEvents) joiner.closeFirst();
        while (fill()) yield build();
      }
      if (frame.length > 0) yield build();
    } finally {
      if (batch.length === 0) this.#spare = { batch, records };
    }
  }
}
