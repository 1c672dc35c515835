import type { EventBatch } from "../../../flume/events/batch.ts";
import type { CursorTake } from "../../contracts/cursors.ts";
import type { Bucket } from "./routing/bucket.ts";

/**
 * How a file sink keeps its files and its channel in agreement through a crash. A strategy opens, rolls and recovers
 * the files, and owns the cursors that describe them.
 */
export interface CommitStrategy {
  /** Called for each batch, in channel order. Transactions overlap, and end in the order in which they began. */
  begin(): FileTransaction;
  /** Backpressure: waits while too much is unfinished, and fails with `ERR_BACKLOG` if that lasts. */
  untilRoom(): void | Promise<void>;
  /** Rolls the open files of the buckets whose keys `isDue` picks. */
  rollWhere(isDue: (key: Bucket["key"]) => boolean): void;
  /** Publishes all that is staged, and waits for that until `signal` aborts. */
  flush?(signal: AbortSignal): Promise<void>;
  /** Finishes every file that it can. Called when no transaction is open. */
  close(): Promise<void>;
}

/** One batch's two-phase commit: `write` for each bucket, `prepare`, `commit`, and then `committed` or `failed`. */
export interface FileTransaction {
  /** Assigns events to files and starts to write them. It waits for nothing. */
  write(bucket: Bucket, events: EventBatch): void;
  /** Resolves once all that was written would survive a crash. */
  prepare(): Promise<void>;
  /**
   * Commits the take together with the strategy's cursors. If it `follows` a commit that may still be under way, it
   * must fail unless that one succeeds.
   */
  commit(take: CursorTake, follows: boolean): Promise<void>;
  committed(): void;
  /** May come after any step. The channel will offer the events again, so what was written of them must go. */
  failed(error: unknown): void;
}
