import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { AfterCommit, FileFormat } from "../formats/encoder.ts";
import type { FileName } from "./file-names.ts";
import type { TimeRange } from "./time-range.ts";

/** A series of files, written one after another, as by one of Flume's `BucketWriter`s. */
export interface Bucket {
  /** Equal for buckets that are the same. */
  readonly key: string;
  /** Holds the time of each event that is routed here. A bucket has none if its path names no year. */
  readonly timeRange?: TimeRange | undefined;
  /** Whether it takes dead letters. Those of all tenants mix there, so its files are private. */
  readonly isSetAside: boolean;
  /** Dead letters are lines of JSON, whatever the sink's format. */
  readonly format: FileFormat;
  /** A `tag` goes after the number. */
  nextName(tag?: string): FileName;
  /** Called with the reason when the store refuses to create a file. */
  onRefused?(error: unknown): void;
}

export type { AfterCommit };

export interface BucketRouting {
  /** Splits a batch among buckets, keeping the order within each. Every event gets one. */
  route(batch: EventBatch, afterCommit: AfterCommit): Promise<[Bucket, EventBatch][]>;
}
