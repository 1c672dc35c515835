import type { Reason } from "../aside/record.ts";

const LF = 0x0a;
const NEWLINE = Buffer.of(LF);

/** A container's streams, by their numbers. Any other input has only the first. */
export const STREAMS = ["stdout", "stderr"] as const;
/** For a line of a container's log that is no record. */
export const NO_STREAM = 2;

/** A line of the input, in UTF-8, and then the event that grows from it. */
export class Piece {
  /** Offsets in the input: of its first line, and after its last. */
  readonly start: number;
  end: number;
  bytes: Buffer;
  from: number;
  to: number;
  stream = 0;
  /** In a container's log, the time of its first line. */
  time = 0;
  isPartial = false;
  /** Whether the line that it ends belongs to the event before. */
  continues = false;
  /** Why it cannot be an event. */
  fault: Reason | undefined;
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
