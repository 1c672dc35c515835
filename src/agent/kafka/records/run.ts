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

/** Where the events end that agree with the one at `start`, which has `headers`, on the headers with these names. */
export function endOfAlike(
  batch: EventBatch,
  start: number,
  headers: ReadonlyMap<string, string>,
  names: readonly Uint8Array[],
): number {
  if (!headers.has("key")) return batch.endOfRun(start, names);
  // Most keys differ from the one before, and `endOfRun` would take longer to set out than to find that.
  let end = start + 1;
  while (end < batch.length && batch.sameHeadersAsPrevious(end)) end++;
  return end;
}

export function valueLength({ batch, isFlumeEvent }: RecordRun, index: number): number {
  return isFlumeEvent ? batch.offsetOf(index + 1) - batch.offsetOf(index) : batch.bodyLength(index);
}

export function indexesOf({ start, end }: Pick<RecordRun, "start" | "end">): number[] {
  return Array.from({ length: end - start }, (_, at) => start + at);
}

export function partOf<R extends RecordRun>(run: R, start: number, end: number): R {
  return start === run.start && end === run.end ? run : { ...run, start, end };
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
    if (cut > run.start) first.push(partOf(run, run.start, cut));
    if (cut < run.end) second.push(partOf(run, cut, run.end));
    left -= cut - run.start;
  }
  return [first, second];
}
