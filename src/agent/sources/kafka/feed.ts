import { Condition } from "../../../base/condition.ts";
import { BatchBuilder, EventBatch } from "../../../flume/events/batch.ts";
import type { Rejection } from "../../contracts/rejection.ts";
import type { OutputOptions, SourceContext } from "../../contracts/source.ts";
import { reportJump } from "../../kafka/consumer/announcements.ts";
import type { Fetched } from "../../kafka/consumer/fetcher.ts";
import { unreadable } from "../../kafka/flume-records.ts";
import { recordsOf } from "../../kafka/records/fetched.ts";
import { RecordConverter } from "./events.ts";
import type { KafkaSourceOptions } from "./options.ts";
import type { PartitionProgress } from "./partition-progress.ts";

/** Puts that are under way together share the channel's sync. */
const MAX_PUTS = 64;
const MAX_PENDING_BYTES = 4 * 1024 * 1024;

/** Turns fetched records into puts, each with the cursor of its partition. */
export class RecordFeed {
  /** Notified when a put ends, and when a partition's `safe` offset moves. */
  readonly changed = new Condition();
  readonly #context: Pick<SourceContext, "output" | "report">;
  readonly #options: Pick<KafkaSourceOptions, "batchSize" | "format">;
  readonly #ending: { readonly signal: AbortSignal; fail(error: unknown): void };
  readonly #builder = new BatchBuilder();
  readonly #converters = new WeakMap<PartitionProgress, RecordConverter>();
  readonly #puts = new Set<Promise<boolean>>();
  /** For each partition, whether all its puts so far were stored. */
  readonly #stored = new WeakMap<PartitionProgress, Promise<boolean>>();
  #pendingBytes = 0;

  /** `fail` hears of a put that failed, and must abort the signal. */
  constructor(
    context: Pick<SourceContext, "output" | "report">,
    options: Pick<KafkaSourceOptions, "batchSize" | "format">,
    ending: { readonly signal: AbortSignal; fail(error: unknown): void },
  ) {
    this.#context = context;
    this.#options = options;
    this.#ending = ending;
  }

  /** Resolves once no put is under way. After the signal has aborted, none waits for room. */
  async settled(): Promise<void> {
    await Promise.all(this.#puts);
  }

  /** Stores the partition's mark in the channels' cursors. */
  async mark(progress: PartitionProgress): Promise<void> {
    for (const change of progress.markChannels()) this.#put(progress, EventBatch.empty, change);
    await this.#stored.get(progress);
    this.#ending.signal.throwIfAborted();
  }

  /** Resolves once the last of the puts has begun. */
  async store(progress: PartitionProgress, fetched: Fetched): Promise<void> {
    if (fetched.isOutOfRange) return this.#jump(progress, fetched);
    const { topic, partition } = progress;
    const converter =
      this.#converters.get(progress) ?? new RecordConverter({ topic, partition }, this.#options.format);
    this.#converters.set(progress, converter);
    const batchSize = Math.min(this.#options.batchSize, this.#context.output.maxBatchSize);
    const builder = this.#builder;
    let [offsets, rejected, { boundary }]: [number[], Rejection[], PartitionProgress] = [[], [], progress];

    /** Puts what has been gathered, which is all that the partition has before `end`. */
    const flush = async (end: number): Promise<void> => {
      do {
        await this.#room();
        const own = offsets;
        const origin = (index: number) => ({ topic, partition, offset: own[index] as number });
        this.#put(progress, builder.build(), {
          ...progress.advance(Math.min(end, boundary)),
          origin,
          rejected,
        });
        [offsets, rejected, boundary] = [[], [], progress.boundary];
      } while (progress.position < end);
    };

    for (const batch of fetched.batches) {
      const record = await recordsOf(batch).catch(async (error: unknown) => {
        await flush(batch.end - 1);
        rejected.push(unreadable(fetched, batch, error));
        return undefined;
      });
      while (record?.next()) {
        if (record.offset < fetched.from) continue;
        const isFull =
          offsets.length + rejected.length >= batchSize || builder.byteLength >= MAX_PENDING_BYTES / 2;
        if (isFull || record.offset >= boundary) await flush(record.offset);
        const rejection = converter.append(record, builder);
        if (rejection) rejected.push(rejection);
        else offsets.push(record.offset);
      }
    }
    await flush(fetched.end);
  }

  #jump(progress: PartitionProgress, fetched: Fetched): void {
    const { from, end } = fetched;
    reportJump(this.#context.report, fetched);
    this.#put(progress, EventBatch.empty, end > from ? progress.advance(end) : progress.moveTo(end));
  }

  #room(): Promise<unknown> {
    const hasRoom = (): boolean => this.#puts.size < MAX_PUTS && this.#pendingBytes < MAX_PENDING_BYTES;
    // A full channel holds the source up for as long as it is full.
    return this.changed.until(hasRoom, { signal: this.#ending.signal, timeoutMs: Infinity });
  }

  #put(progress: PartitionProgress, batch: EventBatch, options: OutputOptions): void {
    const { output } = this.#context;
    const { signal } = this.#ending;
    const [reached, bytes] = [progress.position, batch.bytes.length];
    const isStored = output.put(batch, { ...options, signal, timeoutMs: Infinity }).then(
      () => true,
      (error: unknown) => {
        this.#ending.fail(error);
        return false;
      },
    );
    const done = Promise.all([this.#stored.get(progress) ?? true, isStored]).then(([earlier, own]) => {
      this.#puts.delete(done);
      this.#pendingBytes -= bytes;
      if (earlier && own) {
        output.whenSafe(() => {
          progress.safe = reached;
          this.changed.notify();
        });
      }
      this.changed.notify();
      return earlier && own;
    });
    this.#puts.add(done);
    this.#pendingBytes += bytes;
    this.#stored.set(progress, done);
  }
}
