import { ByteBuilder } from "../../formats/spans/builder.ts";
import { EventBatch } from "./batch.ts";
import { BODY_START, END, HEADERS_END, MARKS } from "./marks.ts";
import { appendInt, EventScanner } from "./scanner.ts";

/**
 * Copies the events of a batch, with headers added or replaced. An Avro map is a series of blocks, so new headers are
 * a block of their own after the others. All that lies between two such edits, which is mostly a body and the next
 * event's headers, moves in one copy.
 */
export class EventSplicer {
  /** Shows the event that `next` has moved to. */
  readonly event = new EventScanner();
  /** The old events, and then the new. A copy within one buffer needs no view, which would cost more than it. */
  readonly out = new ByteBuilder();
  #newStart = 0;
  /** The old events are dealt with up to here. */
  #done = 0;
  #marks = new Uint32Array(1);
  #kept = 0;

  open(batch: EventBatch): void {
    const { bytes } = batch;
    this.event.open(bytes);
    this.out.clear();
    this.out.copy(bytes);
    this.#newStart = bytes.length;
    this.#done = this.#kept = 0;
    this.#marks = new Uint32Array(batch.length * MARKS + 1);
  }

  /** Begins `count` more headers for the event. The caller adds each name and value to `out`. */
  addHeaders(count: number): void {
    this.#copyUpTo(this.event.entriesEnd);
    appendInt(this.out, count);
  }

  /** The same, but they take the place of all that it has. */
  replaceHeaders(count: number): void {
    this.#copyUpTo(this.event.start);
    this.#done = this.event.entriesEnd;
    appendInt(this.out, count);
  }

  /** Each event must be kept, after any edit, or dropped. */
  keep(): void {
    const { headersEnd, body } = this.event;
    const shift = this.out.length - this.#newStart - this.#done;
    const at = this.#kept++ * MARKS;
    this.#marks[at + HEADERS_END] = headersEnd + shift;
    this.#marks[at + BODY_START] = body.start + shift;
    this.#marks[at + END] = body.end + shift;
  }

  drop(): void {
    this.#copyUpTo(this.event.start);
    this.#done = this.event.body.end;
  }

  finish(): EventBatch {
    this.#copyUpTo(this.#newStart);
    return EventBatch.marked(this.out.take(this.#newStart), this.#marks.subarray(0, this.#kept * MARKS + 1));
  }

  #copyUpTo(position: number): void {
    this.out.repeat(this.#done, position);
    this.#done = position;
  }
}
