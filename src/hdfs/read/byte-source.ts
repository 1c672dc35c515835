import type { Abortable } from "../../base/deadline.ts";

/** Offsets from `start` up to, but not including, `end`. */
export interface ByteRange extends Abortable {
  readonly start: number;
  readonly end: number;
  readonly verify: boolean;
  /** Whether the pieces of a step may be overwritten once the next is asked for. */
  readonly reuse: boolean;
}

/** The bytes that a file had when it was opened. It holds nothing that needs closing. */
export interface ByteSource {
  readonly size: number;
  /** Gives the whole range, which is not empty and lies within `size`, in order, or fails. */
  read(range: ByteRange): AsyncIterable<Buffer[]>;
}
