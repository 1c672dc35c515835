import { Fifo } from "../../base/fifo.ts";
import { EventBatch } from "../../flume/events/batch.ts";
import type { EventId, Span } from "../contracts/cursors.ts";

/** Events of one epoch with consecutive sequence numbers, from that of the first. */
export interface Run extends EventId {
  readonly batch: EventBatch;
}

export function spanOf({ sequence, batch }: Pick<Run, "sequence" | "batch">): Span {
  return { start: sequence, end: sequence + batch.length };
}

export function sliceOf({ epoch, sequence, batch }: Run, { start, end }: Span): Run {
  return { epoch, sequence: start, batch: batch.slice(start - sequence, end - sequence) };
}

/** A take stops growing here, so that batches of large events stay well within a peer's frame limit. */
const ENOUGH_BYTES = 4 * 1024 * 1024;
/** About what a run takes in memory beside its events. */
const RUN_BYTES = 512;

/** The events that wait to be taken, by sequence number. */
export class RunQueue {
  readonly #fresh = new Fifo<Run>();
  /** Runs that were rolled back or partly taken. They are few, sorted, and older than the fresh ones. */
  readonly #restored: Run[] = [];
  #bytes = 0;
  #events = 0;

  get events(): number {
    return this.#events;
  }

  get eventBytes(): number {
    return this.#bytes;
  }

  /** About how much memory it takes. */
  get bytes(): number {
    return this.#bytes + RUN_BYTES * (this.#fresh.length + this.#restored.length);
  }

  get first(): Run | undefined {
    return this.#restored[0] ?? this.#fresh.at(0);
  }

  push(run: Run): void {
    this.#fresh.push(run);
    this.#events += run.batch.length;
    this.#bytes += run.batch.bytes.length;
  }

  restore(run: Run): void {
    this.#restored.push(run);
    this.#restored.sort((a, b) => a.sequence - b.sequence);
    this.#events += run.batch.length;
    this.#bytes += run.batch.bytes.length;
  }

  /** How many of up to `maxEvents` to take. Cutting a later run would have this take and the next one copy theirs. */
  wholeRunsWithin(maxEvents: number): number {
    let count = 0;
    for (let index = 0; ; index++) {
      const run = this.#restored[index] ?? this.#fresh.at(index - this.#restored.length);
      if (!run || count + run.batch.length > maxEvents) return count || maxEvents;
      count += run.batch.length;
    }
  }

  /** Removes the events with numbers below `end`. */
  shiftBelow(end: number): Run[] {
    const runs: Run[] = [];
    while (this.first && this.first.sequence < end) runs.push(this.shift(end - this.first.sequence) as Run);
    return runs;
  }

  /** Removes the oldest events, up to `maxEvents`, a gap in their numbers or the end of their epoch. */
  shift(maxEvents: number): Run | undefined {
    if (!this.first) return undefined;
    const { epoch, sequence } = this.first;
    const batches: EventBatch[] = [];
    let count = 0;
    let bytes = 0;
    for (let run: Run | undefined = this.first; run && count < maxEvents; run = this.first) {
      const { batch } = run;
      if (run.sequence !== sequence + count || run.epoch !== epoch) break;
      if (count > 0 && bytes + batch.bytes.length > ENOUGH_BYTES) break;
      if (!this.#restored.shift()) this.#fresh.shift();
      this.#events -= batch.length;
      this.#bytes -= batch.bytes.length;
      let room = Math.min(maxEvents - count, batch.length);
      while (room > 1 && batch.slice(0, room).bytes.length > ENOUGH_BYTES) room = Math.ceil(room / 2);
      if (batch.length > room)
        this.restore({ epoch, sequence: run.sequence + room, batch: batch.slice(room) });
      batches.push(batch.slice(0, room));
      count += room;
      bytes += batch.bytes.length;
    }
    return { epoch, sequence, batch: EventBatch.concat(batches) };
  }
}
