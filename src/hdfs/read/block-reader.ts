import type { Abortable } from "../../base/deadline.ts";
import type { LocatedBlock } from "../proto/hdfs.gen.ts";

/** Offsets in a block: from `start` up to, but not including, `end`. */
export interface BlockRange extends Abortable {
  readonly start: number;
  readonly end: number;
  readonly verify: boolean;
  /** Whether the pieces of a step may be overwritten once the next is asked for. */
  readonly reuse: boolean;
}

/** Gets the bytes of one open file's blocks. It alone knows how they are laid out on the DataNodes. */
export interface BlockReader {
  /** Gives the whole range, in order, or fails. Each step has all the pieces that have arrived since the last. */
  read(block: LocatedBlock, range: BlockRange): AsyncIterable<Buffer[]>;
}
