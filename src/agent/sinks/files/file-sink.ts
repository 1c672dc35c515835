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
import type { Linger } from "../../contracts/channel.ts";
import type { CursorTake } from "../../contracts/cursors.ts";
import type { Sink } from "../../contracts/sink.ts";
import type { CommitStrategy, FileTransaction } from "./commit-strategy.ts";
import { BatchPacer } from "./pacer.ts";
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
  readonly tellPacer: (isStored: boolean) => void;
  readonly previous: BatchStages | undefined;
  readonly transaction: FileTransaction;
  readonly afterCommit: (() => void)[];
}

/** Just under ten seconds, which leaves time to write the batch. */
const LINGER_MS = 9700;

export class FileSink implements Sink {
  readonly batchSize: number;
  readonly linger: Linger | undefined;
  readonly #pacer: BatchPacer;
  readonly #routing: BucketRouting;
  readonly #strategy: CommitStrategy;
  readonly #store: SinkStore;
  /** Of the latest batch, while any is under way. */
  #latest: BatchStages | undefined;

  constructor({ routing, strategy, store, batchSize, rollRules, lingers }: FileSinkOptions) {
    this.batchSize = batchSize;
    this.linger = lingers ? lingerOf(batchSize, rollRules) : undefined;
    this.#pacer = new BatchPacer(batchSize);
    this.#routing = routing;
    this.#strategy = strategy;
    this.#store = store;
  }

  get catchUpSize(): number {
    return this.#pacer.catchUpSize;
  }

  get maxInFlight(): number {
    return this.#pacer.maxInFlight;
  }

  deliver(take: CursorTake, signal: AbortSignal): Promise<void> {
    const work: BatchInFlight = {
      tellPacer: this.#pacer.begin(take.batch),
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
    this.#pacer.buckets = buckets.length;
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
    work.tellPacer(result.status === "fulfilled");
    if (result.status === "rejected") {
      transaction.failed(result.reason);
      throw result.reason;
    }
    transaction.committed();
    for (const action of work.afterCommit) action();
  }

  /** An abort fails the store's calls and then waits for the work, so that none goes on behind the agent's back. */
  async #unlessInterrupted(work: Promise<unknown>, signal: AbortSignal): Promise<void> {
    await untilAborted(work, signal).catch(() => {
      if (signal.aborted) this.#store.interrupt(signal.reason);
      return work;
    });
  }
}

/** A batch ends a compressed block, or costs a request to S3. The wait for a full one must not make a file look idle. */
function lingerOf(batchSize: number, { maxEvents, maxAgeMs, maxIdleMs }: RollRules): Linger {
  return { events: Math.min(batchSize, maxEvents), ms: Math.min(LINGER_MS, maxAgeMs, maxIdleMs / 2) };
}
