/**
 * Neighbouring events mostly go to one partition with the same key, time and headers. The producer handles such a run
 * as one object, and leaves the values in their batch: an object for each record would double its CPU time.
 */
import type { EventBatch } from "../../../flume/events/batch.ts";

/** The records for the events of `batch` from `start` up to `end`, which differ only in their values. */
export interface RecordRun {
  readonly batch: EventBatch;
  readonly start: number;
  readonly end: number;
  /** Whether a value is the whole `AvroFlumeEvent`, and not just the body. */
  readonly isFlumeEvent: boolean;
  readonly key: Uint8Array | undefined;
  readonly timestamp: number;
  readonly headers: readonly (readonly [name: Uint8Array, value: Uint8Array])[];
}

export function valueLength({ batch, isFlumeEvent }: RecordRun, index: number): number {
  return isFlumeEvent ? batch.offsetOf(index + 1) - batch.offsetOf(index) : batch.bodyLength(index);
}

export function indexesOf({ start, end }: Pick<RecordRun, "start" | "end">): number[] {
  return Array.from({ length: end - start }, (_, at) => start + at);
}

export function countRecords(runs: readonly RecordRun[]): number {
  return runs.reduce((sum, { start, end }) => sum + end - start, 0);
}

/** Parts two or more records in the middle. */
export function halve<R extends RecordRun>(runs: readonly R[]): [R[], R[]] {
  const [first, second]: [R[], R[]] = [[], []];
  let left = countRecords(runs) >> 1;
  for (const run of runs) {
    const cut = Math.min(run.start + left, run.end);
    if (cut > run.start) first.push({ ...run, end: cut });
    if (cut < run.end) second.push({ ...run, start: cut });
    left -= cut - run.start;
  }
  return [first, second];
}
