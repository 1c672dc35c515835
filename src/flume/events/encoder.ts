import { MAX_INT_BYTES, NO_BYTES, writeInt } from "../../avro/wire/binary.ts";
import { BODY_START, END, HEADERS_END, MARKS } from "./marks.ts";

/** V8 looks up a Buffer's methods anew at each call, and these are called for each event. */
const { copyWithin, set } = Uint8Array.prototype;

/** Writes events, and their marks, into working space that grows as needed. */
export class EventEncoder {
  #buffer = NO_BYTES;
  #marks = new Uint32Array(MARKS + 1);
  #length = 0;
  #size = 0;

  /** Events appended since the last batch was made. */
  get length(): number {
    return this.#length;
  }

  /** Their encoded size. */
  get byteLength(): number {
    return this.#size;
  }

  /** Appends an event whose body is `source` from `start` up to `end`. */
  append(headers: Uint8Array, source: Uint8Array, start = 0, end: number = source.length): void {
    checkRange(start, end, source.length);
    this.#reserve(1, headers.length + MAX_INT_BYTES + end - start);
    const at = this.#begin(headers, end - start);
    const isWhole = end - start === source.length;
    this.#buffer.set(
      isWhole ? source : new Uint8Array(source.buffer, source.byteOffset + start, end - start),
      at,
    );
  }

  /**
   * Appends an event for each pair of start and end in `ranges`, which ascend. This is the fast way in for
   * lines: it copies `source` once and moves each body within one buffer, so it allocates nothing per event.
   * `headersOf` may give each event other headers, of the same length as `headers`.
   */
  appendRanges(
    headers: Uint8Array,
    source: Uint8Array,
    ranges: ArrayLike<number>,
    headersOf?: (index: number) => Uint8Array,
  ): void {
    if (ranges.length === 0) return;
    if (ranges.length % 2 !== 0) throw new RangeError("The last range has no end");
    const { length } = source;
    for (let at = 0; at < ranges.length; at++) {
      checkRange(at === 0 ? 0 : (ranges[at - 1] as number), ranges[at] as number, length);
    }
    const first = ranges[0] as number;
    const span = source.subarray(first, ranges[ranges.length - 1]);
    const overhead = (ranges.length / 2) * (headers.length + MAX_INT_BYTES);
    this.#reserve(ranges.length / 2, overhead + span.length);
    // The copy lies far enough ahead that no event overwrites a body that has yet to move.
    const shift = this.#size + overhead - first;
    this.#buffer.set(span, first + shift);
    for (let at = 0; at < ranges.length; at += 2) {
      const start = ranges[at] as number;
      const end = ranges[at + 1] as number;
      const own = headersOf?.(at / 2) ?? headers;
      copyWithin.call(this.#buffer, this.#begin(own, end - start), start + shift, end + shift);
    }
  }

  /** Gives the events appended so far, and leaves the encoder empty. */
  protected finish(): [bytes: Buffer, marks: Uint32Array] {
    const bytes = Buffer.from(this.#buffer.subarray(0, this.#size));
    const marks = this.#marks.slice(0, this.#length * MARKS + 1);
    this.#length = 0;
    this.#size = 0;
    return [bytes, marks];
  }

  /** Gives the events in the working space itself, which saves a copy. The encoder must not be used again. */
  protected handOver(): [bytes: Buffer, marks: Uint32Array] {
    return [this.#buffer, this.#marks.subarray(0, this.#length * MARKS + 1)];
  }

  /** Writes all of an event but its body, and gives the place for that. */
  #begin(headers: Uint8Array, bodyLength: number): number {
    if (headers.length === 1) this.#buffer[this.#size] = 0;
    else set.call(this.#buffer, headers, this.#size);
    const headersEnd = this.#size + headers.length;
    const bodyStart = writeInt(this.#buffer, headersEnd, bodyLength);
    const at = this.#length++ * MARKS;
    this.#size = bodyStart + bodyLength;
    this.#marks[at + HEADERS_END] = headersEnd;
    this.#marks[at + BODY_START] = bodyStart;
    this.#marks[at + END] = this.#size;
    return bodyStart;
  }

  #reserve(events: number, bytes: number): void {
    if (this.#size + bytes > this.#buffer.length) {
      const buffer = Buffer.allocUnsafe(Math.max(this.#size + bytes, this.#buffer.length * 2));
      this.#buffer.copy(buffer, 0, 0, this.#size);
      this.#buffer = buffer;
    }
    const needed = (this.#length + events) * MARKS + 1;
    if (needed > this.#marks.length) {
      const marks = new Uint32Array(Math.max(needed, this.#marks.length * 2));
      marks.set(this.#marks);
      this.#marks = marks;
    }
  }
}

function checkRange(start: number, end: number, length: number): void {
  if (!(start >= 0 && start <= end && end <= length)) {
    throw new RangeError(`${start} to ${end} is not a range within ${length} bytes`);
  }
}
