import { AvroReader, malformed, NO_BYTES } from "../../avro/wire/binary.ts";
import { EventEncoder } from "./encoder.ts";
import { bodyOf, type EventInput, encodeHeaders, type FlumeEvent } from "./event.ts";
import { HeaderModel } from "./header-match.ts";
import { BODY_START, END, HEADERS_END, MARKS, readMarks, START } from "./marks.ts";

export { type EventInput, encodeHeaders, type FlumeEvent, type HeadersInput } from "./event.ts";
export { MIN_EVENT_BYTES } from "./marks.ts";

/** V8 looks up a Buffer's methods anew at each call, and these are called for each event. */
const { copyWithin, toString: decode } = Buffer.prototype as Buffer;
const NEWLINE = 0x0a;
const MAX_SPARE_BYTES = 1024 * 1024;

/** Growing a new builder for each batch would cost more than filling it. */
let spareBuilder: BatchBuilder | undefined;

/** Events in Avro's encoding, back to back. A batch never changes: do not write to the bytes that it gives. */
export class EventBatch implements Iterable<FlumeEvent> {
  /** @internal */
  static readonly empty: EventBatch = new EventBatch(NO_BYTES, new Uint32Array(1));

  readonly length: number;
  readonly #buffer: Buffer;
  readonly #marks: Uint32Array;
  #bytes: Buffer | undefined;
  #bodyBytes: number | undefined;

  private constructor(buffer: Buffer, marks: Uint32Array) {
    this.#buffer = buffer;
    this.#marks = marks;
    this.length = (marks.length - 1) / MARKS;
  }

  /** @internal */
  static marked(buffer: Buffer, marks: Uint32Array): EventBatch {
    return new EventBatch(buffer, marks);
  }

  static from(events: Iterable<EventInput>): EventBatch {
    if (events instanceof EventBatch) return events;
    // It is taken away meanwhile, since `events` may run code that makes a batch too, or may throw.
    const builder = spareBuilder ?? new BatchBuilder();
    spareBuilder = undefined;
    for (const event of events) {
      const body = bodyOf(event);
      builder.append(encodeHeaders(event.headers), body);
    }
    if (builder.byteLength <= MAX_SPARE_BYTES) spareBuilder = builder;
    return builder.build();
  }

  /** The batch whose `bytes` these are. It checks them, and does not copy them. */
  static fromBytes(bytes: Buffer, length: number): EventBatch {
    const reader = new AvroReader(bytes);
    const batch = readEvents(reader, length);
    if (reader.remaining > 0) throw malformed(`${reader.remaining} bytes follow the last event`);
    return batch;
  }

  static concat(batches: readonly EventBatch[]): EventBatch {
    if (batches.length <= 1) return batches[0] ?? EventBatch.empty;
    const marks = new Uint32Array(batches.reduce((sum, batch) => sum + batch.length * MARKS, 1));
    let last = 0;
    for (const batch of batches) {
      const shift = (marks[last] as number) - batch.#mark(0, START);
      for (let at = 1; at < batch.#marks.length; at++) marks[++last] = (batch.#marks[at] as number) + shift;
    }
    return new EventBatch(Buffer.concat(batches.map((batch) => batch.bytes)), marks);
  }

  /** The encoded events, with no count before them. */
  get bytes(): Buffer {
    this.#bytes ??= this.#buffer.subarray(this.#mark(0, START), this.#mark(this.length, START));
    return this.#bytes;
  }

  /** The size of all the bodies together. */
  get bodyBytes(): number {
    if (this.#bodyBytes === undefined) {
      let sum = 0;
      for (let index = 0; index < this.length; index++) sum += this.bodyLength(index);
      this.#bodyBytes = sum;
    }
    return this.#bodyBytes;
  }

  /** The events from `start` up to `end`, both kept within the batch. Nothing is copied. */
  slice(start: number, end: number = this.length): EventBatch {
    const from = Math.min(Math.max(start, 0), this.length);
    const to = Math.min(Math.max(end, from), this.length);
    if (to - from === this.length) return this;
    return new EventBatch(this.#buffer, this.#marks.subarray(from * MARKS, to * MARKS + 1));
  }

  body(index: number): Buffer {
    this.#check(index);
    return this.#buffer.subarray(this.#mark(index, BODY_START), this.#mark(index, END));
  }

  /** @internal */
  bodyText(index: number): string {
    this.#check(index);
    return decode.call(this.#buffer, undefined, this.#mark(index, BODY_START), this.#mark(index, END));
  }

  /** @internal */
  bodyLength(index: number): number {
    this.#check(index);
    return this.#mark(index, END) - this.#mark(index, BODY_START);
  }

  /** @internal Where an event starts in `bytes`, and so where the one before it, and its body, end. */
  offsetOf(index: number): number {
    return this.#mark(index, START) - this.#mark(0, START);
  }

  /** Decodes the headers into a new Map. */
  headers(index: number): Map<string, string> {
    return new AvroReader(this.encodedHeaders(index)).map((reader) => reader.string());
  }

  /** @internal The headers as a `BatchBuilder` takes them. */
  encodedHeaders(index: number): Buffer {
    this.#check(index);
    return this.#buffer.subarray(this.#mark(index, START), this.#mark(index, HEADERS_END));
  }

  /** Whether an event's headers are, byte for byte, those of the event before it. */
  sameHeadersAsPrevious(index: number): boolean {
    this.#check(index);
    if (index === 0) return false;
    const buffer = this.#buffer;
    const start = this.#mark(index, START);
    const previous = this.#mark(index - 1, START);
    const length = this.#mark(index, HEADERS_END) - start;
    if (length !== this.#mark(index - 1, HEADERS_END) - previous) return false;
    for (let at = 0; at < length; at++) if (buffer[start + at] !== buffer[previous + at]) return false;
    return true;
  }

  /**
   * @internal The index after the events that are sure to agree with the one at `start` on the headers with these names,
   * in UTF-8, and to the second on the header `time`. Most events differ in milliseconds or in Kafka's `offset`, which few
   * callers read.
   */
  endOfRun(start: number, names: readonly Uint8Array[], time?: Uint8Array): number {
    this.#check(start);
    const model = new HeaderModel(this.#buffer, this.#mark(start, START), names, time);
    let end = start + 1;
    while (end < this.length && model.matches(this.#mark(end, START))) end++;
    return end;
  }

  /** All the bodies in one new buffer, each followed by a newline unless `newline` is false. */
  joinBodies({ newline = true }: { newline?: boolean } = {}): Buffer {
    // One copy of everything, then closing the gaps in place, costs under half of a `copy` per event.
    const joined = Buffer.from(this.bytes);
    const base = this.#mark(0, START);
    let size = 0;
    for (let index = 0; index < this.length; index++) {
      const start = this.#mark(index, BODY_START) - base;
      const end = this.#mark(index, END) - base;
      copyWithin.call(joined, size, start, end);
      size += end - start;
      if (newline) joined[size++] = NEWLINE;
    }
    return joined.subarray(0, size);
  }

  *[Symbol.iterator](): Iterator<FlumeEvent> {
    for (let index = 0; index < this.length; index++) {
      yield { headers: this.headers(index), body: this.body(index) };
    }
  }

  #mark(index: number, which: number): number {
    return this.#marks[index * MARKS + which] as number;
  }

  #check(index: number): void {
    if (index >>> 0 !== index || index >= this.length) {
      throw new RangeError(`There is no event ${index} in a batch of ${this.length}`);
    }
  }
}

/** Checks `length` events and finds their boundaries, decoding nothing. */
export function readEvents(reader: AvroReader, length: number): EventBatch {
  return EventBatch.marked(reader.buffer, readMarks(reader, length));
}

/**
 * Makes batches out of bytes. Headers come from `encodeHeaders` or from another batch, and everything is
 * copied at once. Keep a builder and use it again: it holds on to its working space.
 */
export class BatchBuilder extends EventEncoder {
  /** @internal The batch that `appendRanges` makes, written in place. It holds on to the gaps between the ranges. */
  static ofRanges(headers: Uint8Array, source: Uint8Array, ranges: ArrayLike<number>): EventBatch {
    const builder = new BatchBuilder();
    builder.appendRanges(headers, source, ranges);
    return EventBatch.marked(...builder.handOver());
  }

  /** Gives the events appended so far, and leaves the builder empty. */
  build(): EventBatch {
    return EventBatch.marked(...this.finish());
  }
}
