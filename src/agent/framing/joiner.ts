/**
 * Joins partial lines into lines, and lines into events, for each stream of an input.
 *
 * A container's two streams share a file, so an event of one may start inside an event of the other, and there
 * need be no offset that lies between the events of both. Holding events back until there is one would make
 * batches of any size. So events leave in the order of their first lines, and a checkpoint is the start of the
 * first that has not left, with how far past it each stream's events have.
 */
import { MAX_LINE_BYTES } from "./lines.ts";
import type { MultilineRules } from "./multiline.ts";
import { NO_STREAM, type Piece, STREAMS } from "./piece.ts";

/** By the log's own clock, how long a partial line may keep the other stream's lines waiting for its end. */
const PARTIAL_TIMEOUT_MS = 60_000;

/** A place in an input from which reading can go on with no event split or repeated. */
export interface Checkpoint {
  readonly offset: number;
  /** For stdout and stderr: for how many bytes after `offset` that stream's lines are already sent. */
  readonly ahead?: readonly number[] | undefined;
}

interface Stream {
  /** The event that may get more lines. */
  event: Piece | undefined;
  /** The line whose end has not come. */
  partial: Piece | undefined;
  /** The time of its last line. */
  lastTime: number;
  /** The offset up to which its lines have left. */
  sent: number;
}

export class Joiner {
  /** Whether a line or an event has reached a limit, and gone on in a new one. */
  hasCut = false;
  readonly #rules: MultilineRules | undefined;
  readonly #streams: Stream[];
  /** Those from `#first` up to `#last` have not left. The array is used again, as growing it costs more than filling it. */
  readonly #queue: Piece[] = [];
  #first = 0;
  #last = 0;
  /** The offset after the last line that was added. */
  #end: number;

  constructor(from: Checkpoint, rules: MultilineRules | undefined) {
    this.#rules = rules;
    this.#end = from.offset;
    this.#streams = STREAMS.map((_, stream) => ({
      event: undefined,
      partial: undefined,
      lastTime: 0,
      sent: from.offset + (from.ahead?.[stream] ?? 0),
    }));
  }

  /** Where reading would go on after the events that were taken. */
  get checkpoint(): Checkpoint {
    const offset = this.#peek()?.start ?? this.#end;
    const ahead = this.#streams.map(({ sent }) => Math.max(sent - offset, 0));
    return ahead.some(Boolean) ? { offset, ahead } : { offset };
  }

  /** With `until`, it leaves out the lines that had not been sent at that checkpoint. */
  add(pieces: Piece[], until: Checkpoint | undefined): void {
    if (this.#first > this.#last / 2) {
      this.#queue.copyWithin(0, this.#first, this.#last);
      this.#last -= this.#first;
      this.#first = 0;
    }
    for (const piece of pieces) {
      if (!until || piece.start < until.offset + (until.ahead?.[piece.stream] ?? 0)) this.#add(piece);
    }
  }

  #add(piece: Piece): void {
    this.#end = piece.end;
    if (piece.stream === NO_STREAM) {
      piece.state = "closed";
      this.#queue[this.#last++] = piece;
      return;
    }
    const stream = this.#streams[piece.stream] as Stream;
    if (piece.start < stream.sent) return;
    stream.lastTime = piece.time;
    this.#expire(this.#streams[1 - piece.stream] as Stream, piece.time);
    if (stream.partial && stream.partial.length + piece.length > MAX_LINE_BYTES) {
      this.hasCut = true;
      this.#close(stream);
    }
    const line = stream.partial ?? piece;
    if (line === piece) this.#queue[this.#last++] = piece;
    else line.append(piece, false);
    stream.partial = line;
    line.fault = piece.fault;
    if (!piece.isPartial) this.#endLine(stream, piece.continues);
  }

  /** The next event, if it is complete. It is good until more lines are read. */
  take(): Piece | undefined {
    const piece = this.#peek();
    if (piece?.state !== "closed") return undefined;
    this.#first++;
    piece.state = "spent";
    if (piece.stream !== NO_STREAM) (this.#streams[piece.stream] as Stream).sent = piece.end;
    piece.flatten();
    return piece;
  }

  /** Completes the events that wait only for a line that might continue them. */
  closeEvents(): void {
    for (const stream of this.#streams) if (!stream.partial) this.#close(stream);
  }

  /** Completes the event that all others wait behind. */
  closeFirst(): void {
    const piece = this.#peek();
    if (piece?.state !== "open") return;
    const stream = this.#streams[piece.stream] as Stream;
    if (piece === stream.partial) this.hasCut = true;
    if (piece === stream.event) this.#startEvent(stream, undefined);
    else this.#close(stream);
  }

  closeAll(): void {
    for (const stream of this.#streams) this.#close(stream);
  }

  #peek(): Piece | undefined {
    for (; this.#first < this.#last; this.#first++) {
      const piece = this.#queue[this.#first] as Piece;
      if (piece.state !== "joined") return piece;
      piece.state = "spent";
    }
    return undefined;
  }

  /** A stream that has gone quiet must not hold back one that is busy. */
  #expire(stream: Stream, now: number): void {
    const { partial, event } = stream;
    const timeoutMs = partial ? PARTIAL_TIMEOUT_MS : (this.#rules?.timeoutMs ?? 0);
    if ((partial || event) && now - stream.lastTime > timeoutMs) this.#close(stream);
  }

  #close(stream: Stream): void {
    this.#endLine(stream, false);
    this.#startEvent(stream, undefined);
  }

  #endLine(stream: Stream, continues: boolean): void {
    const { partial: line, event } = stream;
    if (!line) return;
    stream.partial = undefined;
    if (!this.#rules || line.fault) {
      this.#startEvent(stream, undefined);
      line.state = "closed";
      return;
    }
    if (continues && event) {
      line.flatten();
      const fits = event.lines < this.#rules.maxLines && event.length + line.length < this.#rules.maxBytes;
      this.hasCut ||= !fits;
      if (fits) {
        event.append(line, true);
        return;
      }
    }
    this.#startEvent(stream, line);
  }

  #startEvent(stream: Stream, next: Piece | undefined): void {
    if (stream.event) stream.event.state = "closed";
    stream.event = next;
  }
}
