import type { EventBatch } from "../../../flume/events/batch.ts";
import { CATCH_UP } from "../../common/catch-up.ts";

/** Batches overlap until they hold about this many events, so that small ones share a flush and a commit. */
const EVENTS_IN_FLIGHT = 16_000;
/** On a slow link, more overlap only lengthens the queue, which a roll or a stop must then wait for. */
const BATCH_TIME_MS = { short: 3000, long: 6000 };
const MIN_IN_FLIGHT = 3;
/** Larger batches save nothing on a link this slow, and keep each file waiting behind the others. Fewer bytes do not show it. */
const SLOW_LINK = { bytesPerMs: 500, leastBytes: 64 * 1024, leastMs: 500 };
/** A batch costs a write, a sync and a cursor for each of its buckets, so with many, a backlog is taken in larger ones. */
const SPREAD_BATCH = { eventsPerBucket: 50, maxEvents: 8000 };

/** Sets how many batches a file sink has under way, and how large they are in a backlog, by how long they take. */
export class BatchPacer {
  maxInFlight = MIN_IN_FLIGHT + 1;
  /** How many the latest batch went to. */
  buckets = 1;
  readonly #batchSize: number;
  #bytesInFlight = 0;
  /** Unknown until a batch has ended. */
  #isLinkSlow: boolean | undefined;

  constructor(batchSize: number) {
    this.#batchSize = batchSize;
  }

  get catchUpSize(): number {
    if (this.#isLinkSlow !== false) return 0;
    const { eventsPerBucket, maxEvents } = SPREAD_BATCH;
    return Math.max(CATCH_UP.events, Math.min(this.buckets * eventsPerBucket, maxEvents));
  }

  /** Gives the function to call when the batch has ended. */
  begin(batch: EventBatch): (isStored: boolean) => void {
    const [startedAt, bytes] = [performance.now(), batch.bytes.length];
    const events = Math.max(batch.length, this.#batchSize);
    const ceiling = Math.min(64, Math.max(4, Math.ceil(EVENTS_IN_FLIGHT / events)));
    this.maxInFlight = Math.min(this.maxInFlight, ceiling);
    this.#bytesInFlight += bytes;
    // It has to wait for the batches ahead of it.
    const queuedBytes = this.#bytesInFlight;
    return (isStored) => {
      this.#bytesInFlight -= bytes;
      if (isStored) this.#adjust(performance.now() - startedAt, queuedBytes, ceiling);
    };
  }

  #adjust(tookMs: number, queuedBytes: number, ceiling: number): void {
    if (queuedBytes < SLOW_LINK.leastBytes) this.#isLinkSlow ??= false;
    else this.#isLinkSlow = tookMs > Math.max(SLOW_LINK.leastMs, queuedBytes / SLOW_LINK.bytesPerMs);
    if (tookMs < BATCH_TIME_MS.short) this.maxInFlight = Math.min(this.maxInFlight + 1, ceiling);
    if (tookMs > BATCH_TIME_MS.long) this.maxInFlight = Math.max(this.maxInFlight - 1, MIN_IN_FLIGHT);
  }
}
