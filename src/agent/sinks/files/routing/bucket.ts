import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { AppendableEncoder, Encoder, FileFormat } from "../formats/encoder.ts";
import type { FileName } from "./file-names.ts";
import type { TimeRange } from "./time-range.ts";

/** A series of files, written one after another, as by one of Flume's `BucketWriter`s. */
export interface Bucket<E extends Encoder = AppendableEncoder> {
  /** Equal for buckets that are the same. */
  readonly key: string;
  /** Holds the time of each event that is routed here. A bucket has none if its path names no year. */
  readonly timeRange?: TimeRange | undefined;
  /** Whether it takes dead letters. Those of all tenants mix there, so its files are private. */
  readonly isSetAside: boolean;
  /** Dead letters are lines of JSON, whatever the sink's format. */
  readonly format: FileFormat<E | AppendableEncoder>;
  nextName(): FileName;
  /** Called with the reason when the store refuses to create a file. */
  onRefused?(error: unknown): void;
}

/** Defers counting and logging until the batch is committed, so that a batch that is retried counts once. */
export type AfterCommit = (action: () => void) => void;

export interface BucketRouting<E extends Encoder> {
  /** Splits a batch among buckets, keeping the order within each. Every event gets one. */
  route(batch: EventBatch, afterCommit: AfterCommit): Promise<[Bucket<E>, EventBatch][]>;
}
