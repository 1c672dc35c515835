import type { BatchBuilder, EventBatch } from "../../flume/events/batch.ts";
import type { Origin, Rejection } from "../contracts/rejection.ts";
import type { Charset } from "../keys/charset.ts";
import type { EventHeaders } from "./event-headers.ts";
import type { Checkpoint } from "./joiner.ts";
import type { Piece } from "./piece.ts";

export interface FramedBatch {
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

/** A put keeps this function until it ends, so it must not close over the input's bytes. */
export function originsIn(file: string, base: number, starts: number[], step: number): FramedBatch["origin"] {
  return (index) => ({ file, offset: base + (starts[index * step] as number) });
}

/** Makes frames of finished pieces. Neighbours in one buffer are copied together. */
export class FrameBuilder {
  readonly #batch: BatchBuilder;
  readonly #headers: EventHeaders;
  readonly #output: Charset;
  readonly #path: string;
  #offsets: number[] = [];
  #rejected: Rejection[] = [];
  /** The first `#runLength` have yet to be copied. The array is used again, as growing it costs more than filling it. */
  readonly #run: Piece[] = [];
  #runLength = 0;

  constructor(batch: BatchBuilder, headers: EventHeaders, output: Charset, path: string) {
    this.#batch = batch;
    this.#headers = headers;
    this.#output = output;
    this.#path = path;
  }

  /** How many pieces the next frame has. */
  get length(): number {
    return this.#offsets.length + this.#rejected.length;
  }

  add(piece: Piece): void {
    const { start: offset, bytes, from, to, fault: reason } = piece;
    if (reason) {
      const event = {
        headers: this.#headers.mapOf(offset, piece),
        body: Buffer.from(bytes.subarray(from, to)),
      };
      this.#rejected.push({ event, reason, origin: { file: this.#path, offset } });
      return;
    }
    this.#offsets.push(offset);
    if (!this.#output.isUtf8 || !this.#headers.hasUsualLength(piece)) {
      const body = bytes.subarray(from, to);
      this.flush();
      this.#batch.append(
        this.#headers.of(offset, piece),
        this.#output.isUtf8 ? body : this.#output.encode(String(body)),
      );
      return;
    }
    const last = this.#runLength > 0 ? (this.#run[this.#runLength - 1] as Piece) : undefined;
    if (last && (last.bytes !== bytes || last.to > from)) this.flush();
    this.#run[this.#runLength++] = piece;
  }

  /** Copies what was added, after which the pieces may change. */
  flush(): void {
    const run = this.#run;
    if (this.#runLength === 0) return;
    const ranges: number[] = new Array(2 * this.#runLength);
    for (let index = 0; index < this.#runLength; index++) {
      const { from, to } = run[index] as Piece;
      ranges[2 * index] = from;
      ranges[2 * index + 1] = to;
    }
    const headersOf = (index: number): Buffer => this.#headers.of(0, run[index]);
    this.#batch.appendRanges(headersOf(0), (run[0] as Piece).bytes, ranges, headersOf);
    this.#runLength = 0;
  }

  build(end: Checkpoint, hasCut: boolean): FramedBatch {
    this.flush();
    const origin = originsIn(this.#path, 0, this.#offsets, 1);
    const rejected = this.#rejected;
    this.#offsets = [];
    this.#rejected = [];
    return { batch: this.#batch.build(), origin, rejected, end, hasCut };
  }
}
