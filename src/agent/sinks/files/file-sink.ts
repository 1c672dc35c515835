import type { EventBatch } from "../../../flume/event-batch.ts";
import { untilAborted } from "../../../rpc/deadline.ts";
import { HowdahError } from "../../../rpc/errors.ts";
import { Semaphore } from "../../../rpc/semaphore.ts";
import type { Take } from "../../channels/channel.ts";
import type { Sink, SinkContext } from "../../component.ts";
import type { Calls } from "./calls.ts";
import { FileCursors } from "./file-cursors.ts";
import { Finisher } from "./finisher.ts";
import { type Append, OpenFiles, type OpenFilesOptions } from "./open-files.ts";
import type { Bucket, SinkFile } from "./sink-file.ts";
import type { Store } from "./store.ts";

export type Shares = Iterable<readonly [Bucket, EventBatch]>;

export interface FileSinkOptions extends OpenFilesOptions {
  readonly store: Store;
  readonly calls: Calls;
  readonly batchSize: number;
  /** Shares a batch out among buckets, keeping the order within each. */
  sort(batch: EventBatch): Shares | Promise<Shares>;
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

const STARTING_FILES = 32;
/** Batches overlap until they hold about this many events, so that small ones share a flush and a commit. */
const EVENTS_IN_FLIGHT = 16_000;
/** Beyond those that may have been open at a crash. */
const MOST_UNFINISHED = 10_000;

/**
 * Writes batches to files, each event once. A batch's commit records the lengths of its files, and whatever lies
 * past a recorded length is cut off before the file gets its final name. The next batches are written while one
 * waits for its flush and its commit, so one that fails takes all the later ones under way with it.
 */
export class FileSink implements Sink {
  readonly batchSize: number;
  readonly maxInFlight: number;
  readonly #options: FileSinkOptions;
  readonly #report: SinkContext["report"];
  readonly #cursors: FileCursors;
  readonly #finisher: Finisher;
  readonly #open: OpenFiles;
  /** The work on each file that takes no more events, and the files that the finisher has or has had. */
  readonly #retiring = new Set<Promise<void>>();
  readonly #retired = new WeakSet<SinkFile>();
  #unfinished = 0;
  /** Of the latest batch, while any is under way. */
  #latest: Progress | undefined;

  constructor({ name, channel, report }: SinkContext, options: FileSinkOptions) {
    const { store, batchSize, maxOpenFiles } = options;
    const cursors = new FileCursors(channel, name);
    const slots = { openSlots: new Semaphore(maxOpenFiles), startSlots: new Semaphore(STARTING_FILES) };
    this.batchSize = batchSize;
    this.maxInFlight = Math.min(32, Math.max(4, Math.ceil(EVENTS_IN_FLIGHT / batchSize)));
    this.#options = options;
    this.#report = report;
    report.count("EventSetAsideCount", 0);
    this.#cursors = cursors;
    this.#finisher = new Finisher(store, cursors, report);
    this.#open = new OpenFiles({ store, cursors, report, ...slots }, options, (file) => this.#roll(file));

    const leftovers = cursors.paths();
    if (leftovers.length > 0) report.info(`Finishing ${leftovers.length} file(s) that an earlier run left.`);
    for (const path of leftovers) this.#track(this.#finish(path));
  }

  deliver(take: Take, signal: AbortSignal): Promise<void> {
    const before = this.#latest;
    const appends: Append[] = [];
    const placed = this.#place(take.batch, before, appends);
    const submitted = this.#submit(take, before, placed, appends);
    const done = this.#end(before, submitted, appends);
    const forget = (): void => {
      if (this.#latest?.placed === placed) this.#latest = undefined;
    };
    this.#latest = { placed, submitted, ended: done.then(forget, forget) };
    return this.#unlessInterrupted(done, signal);
  }

  async close(signal: AbortSignal): Promise<void> {
    this.#finisher.giveUpSoon();
    this.#open.rollAll();
    await this.#unlessInterrupted(Promise.all(this.#retiring), signal);
    await this.#options.store.close();
  }

  async #place(batch: EventBatch, before: Progress | undefined, appends: Append[]): Promise<void> {
    if (this.#unfinished > MOST_UNFINISHED + this.#options.maxOpenFiles) {
      const message = `${this.#unfinished} files wait to be finished, so no more are started.`;
      throw new HowdahError("ERR_BACKLOG", message);
    }
    const [shares] = await Promise.all([this.#options.sort(batch), before?.placed]);
    for (const [bucket, events] of shares) {
      if (bucket.isSetAside) this.#report.count("EventSetAsideCount", events.length);
      for (const append of this.#open.append(bucket, events)) appends.push(append);
    }
  }

  async #submit(
    take: Take,
    before: Progress | undefined,
    placed: Promise<void>,
    appends: readonly Append[],
  ): Progress["submitted"] {
    await placed;
    const [files] = await Promise.all([Promise.all(appends.map(({ stored }) => stored)), before?.submitted]);
    return { committed: this.#cursors.commit(take, files, before !== undefined) };
  }

  async #end(
    before: Progress | undefined,
    submitted: Progress["submitted"],
    appends: readonly Append[],
  ): Promise<void> {
    const [result] = await Promise.allSettled([submitted.then(({ committed }) => committed), before?.ended]);
    if (result.status === "fulfilled") return;
    for (const { key, file } of appends) {
      this.#open.forget(key, file);
      this.#track(this.#retire(file));
    }
    throw result.reason;
  }

  /** A file's cursor is final only when every batch with events in it has ended. */
  #roll(file: SinkFile): void {
    this.#track(Promise.allSettled([file.close(), this.#latest?.ended]).then(() => this.#retire(file)));
  }

  async #retire(file: SinkFile): Promise<void> {
    if (this.#retired.has(file)) return;
    this.#retired.add(file);
    const { path, closedAt } = await file.stop();
    if (path !== undefined) await this.#finish(path, closedAt);
  }

  async #finish(path: string, closedAt?: number): Promise<void> {
    this.#unfinished++;
    await this.#finisher.finish(path, closedAt);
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
