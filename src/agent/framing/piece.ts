import type { Reason } from "../contracts/rejection.ts";

const LF = 0x0a;
const NEWLINE = Buffer.of(LF);

/** A container's streams, by their numbers. Any other input has only the first. */
export const STREAMS = ["stdout", "stderr"] as const;
/** For a line of a container's log that is no record. */
export const NO_STREAM = 2;

/** A line of the input, in UTF-8, and then the event that grows from it. */
export class Piece {
  /** Offsets in the input: of its first line, and after its last. */
  start = 0;
  end = 0;
  bytes: Buffer = NEWLINE;
  from = 0;
  to = 0;
  stream = 0;
  /** In a container's log, the time of its first line. */
  time = 0;
  isPartial = false;
  /** Whether the line that it ends belongs to the event before. */
  continues = false;
  /** Why it cannot be an event. */
  fault: Reason | undefined;
  /** One that is `spent` has left its joiner, and may stand for another line. */
  state: "open" | "closed" | "joined" | "spent" = "open";
  lines = 1;
  /** What follows `bytes`, where that is not next to it. */
  #more: Buffer[] | undefined;
  #moreLength = 0;

  /** Makes it a line. */
  reset(start: number, end: number, bytes: Buffer, from: number, to: number): void {
    this.start = start;
    this.end = end;
    this.bytes = bytes;
    this.from = from;
    this.to = to;
    this.stream = 0;
    this.time = 0;
    this.isPartial = false;
    this.continues = false;
    this.fault = undefined;
    this.state = "open";
    this.lines = 1;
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
