import type { LocatedBlock } from "../proto/hdfs.gen.ts";
import type { ByteRange } from "./byte-source.ts";

/** Its offsets count from the start of the block. */
export type BlockRange = ByteRange;

/** Gets the bytes of one open file's blocks. It alone knows how they are laid out on the DataNodes. */
export interface BlockReader {
  /** Gives the whole range, in order, or fails. Each step has all the pieces that have arrived since the last. */
  read(block: LocatedBlock, range: BlockRange): AsyncIterable<Buffer[]>;
}
