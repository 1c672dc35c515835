import { untilAborted } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import { Semaphore } from "../../../base/semaphore.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";
import type { Linger } from "../../contracts/channel.ts";
import type { CursorTake } from "../../contracts/cursors.ts";
import type { Sink, SinkContext } from "../../contracts/sink.ts";
import { BucketFiles, type BucketFilesOptions, type PendingAppend } from "./append/bucket-files.ts";
import type { CursorMirror } from "./append/cursor-mirror.ts";
import { FileCursors } from "./append/file-cursors.ts";
import { Finisher, type WriterOutcome } from "./append/finisher.ts";
import { adoptLeftovers } from "./append/leftovers.ts";
import { ReplicaWatch } from "./append/replica-watch.ts";
import type { Bucket, SinkFile } from "./append/sink-file.ts";
import { makeFilesPrivate } from "./stores/private-folder.ts";
import type { AppendStore } from "./stores/store.ts";
import type { StoreCalls } from "./stores/store-calls.ts";

export type Shares = Iterable<readonly [Bucket, EventBatch]>;

/** Puts off counting and logging until the batch is committed, so that one that is tried again counts once. */
export type AfterCommit = (action: () => void) => void;

export interface FileSinkOptions extends BucketFilesOptions {
  readonly store: AppendStore;
  readonly calls: StoreCalls;
  readonly batchSize: number;
  readonly isCompressed: boolean;
  /** Release 0.1.0 left the files in it readable by all. */
  readonly asideFolder: string;
  /** Where the cursors of a memory channel outlive the process. */
  readonly mirror?: CursorMirror;
  /** Shares a batch out among buckets, keeping the order within each. */
  sort(batch: EventBatch, afterCommit: AfterCommit): Shares | Promise<Shares>;
}

/** How far a batch has got. No batch overtakes another at any stage. */
interface Progress {
  /** Its events are assigned to files. */
  readonly placed: Promise<void>;
  /** They are safe there, and the channel has been asked to commit. */
  readonly submitted: Promise<{ committed: Promise<void> }>;
  /** It is committed or has failed. This never rejects. */
  readonly ended: Promise<unknown>;
}

interface BatchWork {
  readonly startedAt: number;
  readonly appends: PendingAppend[];
  readonly afterCommit: (() => void)[];
}

const STARTING_FILES = 32;
/** Batches overlap until they hold about this many events, so that small ones share a flush and a commit. */
const EVENTS_IN_FLIGHT = 16_000;
/** On a slow link, more overlap only lengthens the queue, which a roll or a stop must then wait for. */
const BATCH_TIME_MS = { short: 3000, long: 6000 };
const FEWEST_IN_FLIGHT = 3;
/** Just under ten seconds, which leaves time to write the batch. */
const LINGER_MS = 9700;
/** Beyond those that may have been open at a crash. */
const MOST_UNFINISHED = 10_000;

/**
 * Writes batches to files, each event once. A batch's commit records the lengths of its files, and whatever lies
 * past a recorded length is cut off before the file gets its final name. The next batches are written while one
 * waits for its flush and its commit, so one that fails takes all the later ones under way with it.
 */
export class FileSink implements Sink {
  readonly batchSize: number;
  readonly linger: Linger | undefined;
  maxInFlight = FEWEST_IN_FLIGHT + 1;
  readonly #mostInFlight: number;
  readonly #options: FileSinkOptions;
  readonly #report: SinkContext["report"];
  readonly #cursors: FileCursors;
  readonly #finisher: Finisher;
  readonly #open: BucketFiles;
  readonly #replicas: ReplicaWatch;
  /** The work on each file that takes no more events, and the files that the finisher has or has had. */
  readonly #retiring = new Set<Promise<void>>();
  readonly #retired = new WeakSet<SinkFile>();
  readonly #closing = new AbortController();
  #unfinished = 0;
  /** Of the latest batch, while any is under way. */
  #latest: Progress | undefined;

  constructor(context: SinkContext, options: FileSinkOptions) {
    const { name, channel, report } = context;
    const { store, batchSize, mirror } = options;
    const cursors = new FileCursors(channel, name, channel.persistsCursors ? undefined : mirror);
    const leftovers = cursors.paths();
    const shared = { store, cursors, report, startSlots: new Semaphore(STARTING_FILES) };
    this.batchSize = batchSize;
    this.linger = options.isCompressed ? lingerOf(options) : undefined;
    this.#mostInFlight = Math.min(64, Math.max(4, Math.ceil(EVENTS_IN_FLIGHT / batchSize)));
    this.#options = options;
    this.#report = report;
    report.count("EventSetAsideCount", 0);
    this.#cursors = cursors;
    this.#finisher = new Finisher(store, cursors, report);
    this.#open = new BucketFiles(shared, options, (file) => this.#roll(file));
    this.#replicas = new ReplicaWatch(store, report, (file) => this.#open.roll(file));
    void makeFilesPrivate(store, options.asideFolder, report, this.#closing.signal);
    this.#track(this.#finishLeftovers(leftovers));
    this.#track(
      adoptLeftovers(context, store.uri, cursors, mirror).then((paths) => this.#finishLeftovers(paths)),
    );
  }

  deliver(take: CursorTake, signal: AbortSignal): Promise<void> {
    const before = this.#latest;
    const work: BatchWork = { startedAt: performance.now(), appends: [], afterCommit: [] };
    const placed = this.#place(take.batch, before, work);
    const submitted = this.#submit(take, before, placed, work.appends);
    const done = this.#end(before, submitted, work);
    const forget = (): void => {
      if (this.#latest?.placed === placed) this.#latest = undefined;
    };
    this.#latest = { placed, submitted, ended: done.then(forget, forget) };
    return this.#unlessInterrupted(done, signal);
  }

  async close(signal: AbortSignal): Promise<void> {
    this.#closing.abort();
    this.#finisher.stopRetrying();
    this.#open.rollAll();
    await this.#unlessInterrupted(Promise.all([...this.#retiring, this.#replicas.close()]), signal);
    this.#open.limit.close();
    await Promise.all([this.#options.store.close(), this.#options.mirror?.close()]);
  }

  async #place(
    batch: EventBatch,
    before: Progress | undefined,
    { appends, afterCommit }: BatchWork,
  ): Promise<void> {
    if (this.#unfinished > MOST_UNFINISHED + this.#options.maxOpenFiles) {
      const message = `${this.#unfinished} files wait to be finished, so no more are started.`;
      throw new HowdahError("ERR_BACKLOG", message);
    }
    const sorted = this.#options.sort(batch, (action) => afterCommit.push(action));
    const [shares] = await Promise.all([sorted, before?.placed]);
    for (const [bucket, events] of shares) {
      for (const append of this.#open.append(bucket, events)) appends.push(append);
    }
  }

  async #submit(
    take: CursorTake,
    before: Progress | undefined,
    placed: Promise<void>,
    appends: readonly PendingAppend[],
  ): Progress["submitted"] {
    await placed;
    const [files] = await Promise.all([Promise.all(appends.map(({ stored }) => stored)), before?.submitted]);
    return { committed: this.#cursors.commit(take, files, before !== undefined) };
  }

  async #end(before: Progress | undefined, submitted: Progress["submitted"], work: BatchWork): Promise<void> {
    const [result] = await Promise.allSettled([submitted.then(({ committed }) => committed), before?.ended]);
    if (result.status === "fulfilled") return this.#committed(work);
    this.#open.limit.noteFailure(result.reason);
    for (const { file } of work.appends) {
      this.#open.forget(file);
      this.#track(this.#retire(file, result.reason));
    }
    throw result.reason;
  }

  #committed({ startedAt, appends, afterCommit }: BatchWork): void {
    for (const action of afterCommit) action();
    for (const { file, events } of appends) this.#replicas.stored(file, events);
    const tookMs = performance.now() - startedAt;
    if (tookMs < BATCH_TIME_MS.short) this.maxInFlight = Math.min(this.maxInFlight + 1, this.#mostInFlight);
    if (tookMs > BATCH_TIME_MS.long) this.maxInFlight = Math.max(this.maxInFlight - 1, FEWEST_IN_FLIGHT);
  }

  /** A file's cursor is final only when every batch with events in it has ended. */
  #roll(file: SinkFile): void {
    this.#track(Promise.allSettled([file.close(), this.#latest?.ended]).then(() => this.#retire(file)));
  }

  async #retire(file: SinkFile, failure?: unknown): Promise<void> {
    if (this.#retired.has(file)) return;
    this.#retired.add(file);
    this.#replicas.forget(file);
    const ending = await file.stop(failure);
    if (file.path !== undefined) await this.#finish(file.path, ending);
  }

  async #finishLeftovers(paths: readonly string[]): Promise<void> {
    if (paths.length > 0) this.#report.info(`Finishing ${paths.length} file(s) that an earlier run left.`);
    await Promise.all(paths.map((path) => this.#finish(path)));
  }

  async #finish(path: string, ending?: WriterOutcome): Promise<void> {
    this.#unfinished++;
    await this.#finisher.finish(path, ending);
    this.#unfinished--;
  }

  #track(work: Promise<void>): void {
    this.#retiring.add(work);
    void work.then(() => this.#retiring.delete(work));
  }

  async #unlessInterrupted(work: Promise<unknown>, signal: AbortSignal): Promise<void> {
    await untilAborted(work, signal).catch(() => {
      if (signal.aborted) this.#options.calls.interrupt(signal.reason);
      return work;
    });
  }
}

/** Each batch ends a compressed block, so a small one compresses badly. The wait must not make a file look idle. */
function lingerOf({ batchSize, maxEvents, maxAgeMs, maxIdleMs }: FileSinkOptions): Linger {
  return { events: Math.min(batchSize, maxEvents), ms: Math.min(LINGER_MS, maxAgeMs, maxIdleMs / 2) };
}
