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
import type { Continues } from "./traces.ts";

const LF = 0x0a;
const NEWLINE = Buffer.of(LF);

/** By the log's own clock, how long a partial line may keep the other stream's lines waiting for its end. */
const PARTIAL_TIMEOUT_MS = 60_000;

/** A place in an input from which reading can go on with no event split or repeated. */
export interface Checkpoint {
  readonly offset: number;
  /** For stdout and stderr: for how many bytes after `offset` that stream's lines are already sent. */
  readonly ahead?: readonly number[] | undefined;
}

/** A line of the input, in UTF-8, and then the event that grows from it. */
export class Piece {
  /** Offsets in the input: of its first line, and after its last. */
  readonly start: number;
  end: number;
  bytes: Buffer;
  from: number;
  to: number;
  stream = 0;
  /** In a container's log, the time of its first line, and then of its last. */
  time = 0;
  lastTime = 0;
  isPartial = false;
  /** Why it cannot be an event. */
  fault: string | undefined;
  state: "open" | "closed" | "joined" = "open";
  lines = 1;
  /** What follows `bytes`, where that is not next to it. */
  #more: Buffer[] | undefined;
  #moreLength = 0;

  constructor(start: number, end: number, bytes: Buffer, from: number, to: number) {
    this.start = start;
    this.end = end;
    this.bytes = bytes;
    this.from = from;
    this.to = to;
  }

  get length(): number {
    return this.to - this.from + this.#moreLength;
  }

  append(next: Piece, isNewLine: boolean): void {
    const { bytes, from, to } = next;
    const isAdjacent = !this.#more && bytes === this.bytes && from === this.to + 1 && bytes[this.to] === LF;
    if (isNewLine && isAdjacent) this.to = to;
    else {
      this.#more ??= [];
      if (isNewLine) this.#more.push(NEWLINE);
      this.#more.push(bytes.subarray(from, to));
      this.#moreLength += to - from + Number(isNewLine);
    }
    this.lines += Number(isNewLine);
    this.end = next.end;
    this.lastTime = next.lastTime;
    next.state = "joined";
  }

  /** Makes `bytes` from `from` to `to` the whole of it. */
  flatten(): void {
    if (!this.#more) return;
    this.bytes = Buffer.concat([this.bytes.subarray(this.from, this.to), ...this.#more]);
    this.from = 0;
    this.to = this.bytes.length;
    this.#more = undefined;
    this.#moreLength = 0;
  }
}

interface Stream {
  readonly continues: Continues | undefined;
  /** The event that may get more lines. */
  event: Piece | undefined;
  /** The line whose end has not come. */
  partial: Piece | undefined;
  /** The offset up to which its lines have left. */
  sent: number;
}

export class Joiner {
  /** Whether a line or an event has reached a limit, and gone on in a new one. */
  hasCut = false;
  readonly #rules: MultilineRules | undefined;
  readonly #streams: Stream[];
  readonly #queue: Piece[] = [];
  #first = 0;
  /** The offset after the last line that was added. */
  #end: number;

  constructor(from: Checkpoint, rules: MultilineRules | undefined) {
    this.#rules = rules;
    this.#end = from.offset;
    this.#streams = [0, 1].map((stream) => ({
      continues: rules?.matcher(),
      event: undefined,
      partial: undefined,
      sent: from.offset + (from.ahead?.[stream] ?? 0),
    }));
  }

  /** Where reading would go on after the events that were taken. */
  get checkpoint(): Checkpoint {
    const offset = this.#peek()?.start ?? this.#end;
    const ahead = this.#streams.map(({ sent }) => Math.max(sent - offset, 0));
    return ahead.some(Boolean) ? { offset, ahead } : { offset };
  }

  /** `text` is the line as a string, if the caller has that at hand. */
  add(piece: Piece, text?: string): void {
    this.#end = piece.end;
    if (piece.fault !== undefined) {
      piece.state = "closed";
      this.#queue.push(piece);
      return;
    }
    const stream = this.#streams[piece.stream] as Stream;
    if (piece.start < stream.sent) return;
    piece.lastTime = piece.time;
    this.#expire(this.#streams[1 - piece.stream] as Stream, piece.time);
    if (stream.partial && stream.partial.length + piece.length > MAX_LINE_BYTES) {
      this.hasCut = true;
      this.#close(stream);
    }
    const line = stream.partial ?? piece;
    if (line === piece) this.#queue.push(piece);
    else line.append(piece, false);
    stream.partial = line;
    if (!piece.isPartial) this.#endLine(stream, line === piece ? text : undefined);
  }

  /** The next event, if it is complete. */
  take(): Piece | undefined {
    const piece = this.#peek();
    if (piece?.state !== "closed") return undefined;
    this.#first++;
    if (piece.fault === undefined) (this.#streams[piece.stream] as Stream).sent = piece.end;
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
    const queue = this.#queue;
    while (queue[this.#first]?.state === "joined") this.#first++;
    if (this.#first > 1024 && this.#first > queue.length / 2) {
      queue.splice(0, this.#first);
      this.#first = 0;
    }
    return queue[this.#first];
  }

  /** A stream that has gone quiet must not hold back one that is busy. */
  #expire(stream: Stream, now: number): void {
    const { partial, event } = stream;
    const timeoutMs = partial ? PARTIAL_TIMEOUT_MS : (this.#rules?.timeoutMs ?? 0);
    if (now - ((partial ?? event)?.lastTime ?? now) > timeoutMs) this.#close(stream);
  }

  #close(stream: Stream): void {
    this.#endLine(stream);
    this.#startEvent(stream, undefined);
  }

  #endLine(stream: Stream, text?: string): void {
    const { partial: line, event, continues } = stream;
    if (!line) return;
    stream.partial = undefined;
    if (!this.#rules || !continues) {
      line.state = "closed";
      return;
    }
    line.flatten();
    if (continues(text ?? line.bytes.toString("utf8", line.from, line.to)) && event) {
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
