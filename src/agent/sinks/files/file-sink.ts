/**
 * The sink behind `hdfs` and `file_roll`. It drives each batch through four parts: `routing/` finds each event's
 * bucket, `formats/` turns events into bytes, `stores/` holds the files, and a commit strategy (`append/` or
 * `publish/`) keeps the files and the channel in agreement through a crash.
 *
 * Flume writes a batch, flushes it, commits it and only then takes the next, so every batch waits for a round trip to
 * the DataNodes and a sync of the channel. Here batches overlap. But independent batches would be unsafe: they share
 * files, so the commit of a later batch also vouches for the bytes of an earlier one that may yet fail.
 *
 * The invariant: batches are written, committed and ended in channel order, and when one fails, so does every later
 * one that is under way.
 */
import { untilAborted } from "../../../base/deadline.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";
import { CATCH_UP } from "../../common/catch-up.ts";
import type { Linger } from "../../contracts/channel.ts";
import type { CursorTake } from "../../contracts/cursors.ts";
import type { Sink } from "../../contracts/sink.ts";
import type { CommitStrategy, FileTransaction } from "./commit-strategy.ts";
import type { RollRules } from "./roll-meter.ts";
import type { BucketRouting } from "./routing/bucket.ts";
import type { SinkStore } from "./stores/store.ts";

export interface FileSinkOptions {
  readonly routing: BucketRouting;
  readonly strategy: CommitStrategy;
  /** The one that the strategy writes to. The sink interrupts and closes it. */
  readonly store: SinkStore;
  readonly batchSize: number;
  readonly rollRules: RollRules;
  /** Whether small batches cost enough that events should wait in the channel for a full one. */
  readonly lingers: boolean;
}

/** The stages of one batch, which the next batch waits for in turn. */
interface BatchStages {
  /** Its events are assigned to files. */
  readonly assigned: Promise<void>;
  /** They are safe there, and the channel has been asked to commit. */
  readonly submitted: Promise<{ committed: Promise<void> }>;
  /** It is committed or has failed. This never rejects. */
  readonly ended: Promise<unknown>;
}

interface BatchInFlight {
  readonly startedAt: number;
  readonly bytes: number;
  /** Its own bytes, and those of the batches that it has to wait for. */
  readonly queuedBytes: number;
  /** How many batches of its size may overlap. */
  readonly ceiling: number;
  readonly previous: BatchStages | undefined;
  readonly transaction: FileTransaction;
  readonly afterCommit: (() => void)[];
}

/** Batches overlap until they hold about this many events, so that small ones share a flush and a commit. */
const EVENTS_IN_FLIGHT = 16_000;
/** On a slow link, more overlap only lengthens the queue, which a roll or a stop must then wait for. */
const BATCH_TIME_MS = { short: 3000, long: 6000 };
const MIN_IN_FLIGHT = 3;
/** Larger batches save nothing on a link this slow, and keep each file waiting behind the others. Fewer bytes do not show it. */
const SLOW_LINK = { bytesPerMs: 500, leastBytes: 64 * 1024, leastMs: 500 };
/** A batch costs a write, a sync and a cursor for each of its buckets, so with many, a backlog is taken in larger ones. */
const SPREAD_BATCH = { eventsPerBucket: 50, maxEvents: 8000 };
/** Just under ten seconds, which leaves time to write the batch. */
const LINGER_MS = 9700;

export class FileSink implements Sink {
  readonly batchSize: number;
  readonly linger: Linger | undefined;
  maxInFlight = MIN_IN_FLIGHT + 1;
  readonly #routing: BucketRouting;
  readonly #strategy: CommitStrategy;
  readonly #store: SinkStore;
  /** Of the latest batch, while any is under way. */
  #latest: BatchStages | undefined;
  #bytesInFlight = 0;
  #buckets = 1;
  /** Unknown until a batch has ended. */
  #isLinkSlow: boolean | undefined;

  constructor({ routing, strategy, store, batchSize, rollRules, lingers }: FileSinkOptions) {
    this.batchSize = batchSize;
    this.linger = lingers ? lingerOf(batchSize, rollRules) : undefined;
    this.#routing = routing;
    this.#strategy = strategy;
    this.#store = store;
  }

  get catchUpSize(): number {
    return this.#isLinkSlow === false ? catchUpSizeFor(this.#buckets) : 0;
  }

  deliver(take: CursorTake, signal: AbortSignal): Promise<void> {
    const [events, bytes] = [Math.max(take.batch.length, this.batchSize), take.batch.bytes.length];
    const ceiling = Math.min(64, Math.max(4, Math.ceil(EVENTS_IN_FLIGHT / events)));
    this.maxInFlight = Math.min(this.maxInFlight, ceiling);
    this.#bytesInFlight += bytes;
    const work: BatchInFlight = {
      startedAt: performance.now(),
      bytes,
      queuedBytes: this.#bytesInFlight,
      ceiling,
      previous: this.#latest,
      transaction: this.#strategy.begin(),
      afterCommit: [],
    };
    const assigned = this.#assign(take.batch, work);
    const submitted = this.#submit(take, assigned, work);
    const done = this.#end(submitted, work);
    const forget = (): void => {
      if (this.#latest?.assigned === assigned) this.#latest = undefined;
    };
    this.#latest = { assigned, submitted, ended: done.then(forget, forget) };
    return this.#unlessInterrupted(done, signal);
  }

  async flush(signal: AbortSignal): Promise<void> {
    await this.#strategy.flush?.(signal);
  }

  close(signal: AbortSignal): Promise<void> {
    return this.#unlessInterrupted(this.#strategy.close(), signal).finally(() => this.#store.close());
  }

  async #assign(batch: EventBatch, { previous, transaction, afterCommit }: BatchInFlight): Promise<void> {
    await this.#strategy.untilRoom();
    const routed = this.#routing.route(batch, (action) => afterCommit.push(action));
    const [buckets] = await Promise.all([routed, previous?.assigned]);
    for (const [bucket, events] of buckets) transaction.write(bucket, events);
    this.#buckets = buckets.length;
  }

  async #submit(
    take: CursorTake,
    assigned: Promise<void>,
    { previous, transaction }: BatchInFlight,
  ): BatchStages["submitted"] {
    await assigned;
    await Promise.all([transaction.prepare(), previous?.submitted]);
    return { committed: transaction.commit(take, previous !== undefined) };
  }

  async #end(submitted: BatchStages["submitted"], work: BatchInFlight): Promise<void> {
    const { previous, transaction } = work;
    const [result] = await Promise.allSettled([
      submitted.then(({ committed }) => committed),
      previous?.ended,
    ]);
    this.#bytesInFlight -= work.bytes;
    if (result.status === "rejected") {
      transaction.failed(result.reason);
      throw result.reason;
    }
    transaction.committed();
    for (const action of work.afterCommit) action();
    this.#adjustOverlap(work);
  }

  #adjustOverlap({ startedAt, queuedBytes, ceiling }: BatchInFlight): void {
    const tookMs = performance.now() - startedAt;
    if (queuedBytes < SLOW_LINK.leastBytes) this.#isLinkSlow ??= false;
    else this.#isLinkSlow = tookMs > Math.max(SLOW_LINK.leastMs, queuedBytes / SLOW_LINK.bytesPerMs);
    if (tookMs < BATCH_TIME_MS.short) this.maxInFlight = Math.min(this.maxInFlight + 1, ceiling);
    if (tookMs > BATCH_TIME_MS.long) this.maxInFlight = Math.max(this.maxInFlight - 1, MIN_IN_FLIGHT);
  }

  /** An abort fails the store's calls and then waits for the work, so that none goes on behind the agent's back. */
  async #unlessInterrupted(work: Promise<unknown>, signal: AbortSignal): Promise<void> {
    await untilAborted(work, signal).catch(() => {
      if (signal.aborted) this.#store.interrupt(signal.reason);
      return work;
    });
  }
}

function catchUpSizeFor(buckets: number): number {
  const { eventsPerBucket, maxEvents } = SPREAD_BATCH;
  return Math.max(CATCH_UP.events, Math.min(buckets * eventsPerBucket, maxEvents));
}

/** A batch ends a compressed block, or costs a request to S3. The wait for a full one must not make a file look idle. */
function lingerOf(batchSize: number, { maxEvents, maxAgeMs, maxIdleMs }: RollRules): Linger {
  return { events: Math.min(batchSize, maxEvents), ms: Math.min(LINGER_MS, maxAgeMs, maxIdleMs / 2) };
}
