import type { FramedBatch } from "../../framing/framer.ts";
import type { Position, ReadableFile } from "../files/position.ts";

export type SpooledEvents = Pick<FramedBatch, "batch" | "origin" | "rejected">;

export interface Reading {
  readonly file: ReadableFile;
  readonly from: Position;
  readonly headers: ReadonlyMap<string, string>;
  /** The next offset at which a batch must end. */
  boundary(): number;
}

/** Turns a finished file into events. It reads one file at a time. */
export interface Deserializer {
  /** `position`, if it is one in this file's content. */
  confirm(file: ReadableFile, position: Position): Promise<Position | undefined>;
  /** Gives each batch with the position after it. At a fault in the file it fails, after giving what came before. */
  read(reading: Reading): AsyncIterable<[SpooledEvents, Position]>;
}
