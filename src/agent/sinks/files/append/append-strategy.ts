/**
 * Stores each event once by appending to files in place, and truncating them after a failure.
 *
 * A file and a channel share no transaction. Flush and then commit, as Flume does, and a crash between the two writes
 * the batch twice; commit first, and the crash loses it. So the commit that removes a batch from the channel also
 * records the new length of each of its files, in a cursor (`file-cursors.ts`).
 *
 * The invariant: up to its committed length, a file holds only events that have left the channel, and past it only
 * events that the channel will offer again. A file that saw a failure gets no more writes, and is truncated to its
 * committed length before it gets its final name (`finisher.ts`). This needs a store that can truncate, and a format
 * whose files are valid after any batch.
 */
import { HowdahError } from "../../../../base/errors.ts";
import { Semaphore } from "../../../../base/semaphore.ts";
import type { Reporter } from "../../../contracts/reporter.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import type { CommitStrategy, FileTransaction } from "../commit-strategy.ts";
import { makeFilesPrivate } from "../stores/private-folder.ts";
import type { AppendStore } from "../stores/store.ts";
import { BucketFiles, type BucketFilesOptions, type PendingAppend } from "./bucket-files.ts";
import type { CursorMirror } from "./cursor-mirror.ts";
import { type FileCursor, FileCursors } from "./file-cursors.ts";
import { Finisher, type PublishStaged, type WriterOutcome } from "./finisher.ts";
import { adoptLeftovers } from "./leftovers.ts";
import { ReplicaWatch } from "./replica-watch.ts";
import type { SinkFile } from "./sink-file.ts";

export interface AppendStrategyOptions extends BucketFilesOptions {
  /** Holds the files that are written in place. */
  readonly store: AppendStore;
  /** Of the store that holds the finished files, which differs from `store` if that one cannot append. */
  readonly destinationUri: string;
  /** Release 0.1.0 left the files in it readable by all. */
  readonly asideFolder: string;
  /** Where the cursors of a memory channel outlive the process. */
  readonly mirror?: CursorMirror;
  /** For staged files, which an earlier config may have left too. */
  readonly publish?: PublishStaged;
}

const MAX_STARTING_FILES = 32;
/** Beyond those that may have been open at a crash. */
const MAX_UNFINISHED_FILES = 10_000;

export class AppendStrategy implements CommitStrategy {
  readonly #options: AppendStrategyOptions;
  readonly #report: Reporter;
  readonly #cursors: FileCursors;
  readonly #finisher: Finisher;
  readonly #files: BucketFiles;
  readonly #replicas: ReplicaWatch;
  /** The closing and finishing of files that take no more events. */
  readonly #background = new Set<Promise<void>>();
  /** The files that were handed to the finisher. */
  readonly #retired = new WeakSet<SinkFile>();
  readonly #closing = new AbortController();
  #unfinished = 0;
  /** Resolves once every transaction that has written has ended. */
  #allEnded: Promise<void> | undefined;

  constructor(context: SinkContext, options: AppendStrategyOptions) {
    const { name, channel, report } = context;
    const { store, destinationUri, mirror } = options;
    const cursors = new FileCursors(channel, name, channel.persistsCursors ? undefined : mirror);
    const leftovers = cursors.paths();
    const shared = { store, cursors, report, startSlots: new Semaphore(MAX_STARTING_FILES) };
    this.#options = options;
    this.#report = report;
    this.#cursors = cursors;
    this.#finisher = new Finisher(store, cursors, report, options.publish);
    this.#files = new BucketFiles(shared, options, (file) => this.#roll(file));
    this.#replicas = new ReplicaWatch(store, report, (file) => this.#files.roll(file));
    if (store.uri === destinationUri)
      void makeFilesPrivate(store, options.asideFolder, report, this.#closing.signal);
    this.#track(this.#finishLeftovers(leftovers));
    this.#track(
      adoptLeftovers(context, destinationUri, cursors, mirror).then((paths) => this.#finishLeftovers(paths)),
    );
  }

  begin(): FileTransaction {
    const appends: PendingAppend[] = [];
    let lengths: [path: string, length: number][];
    let end: () => void;
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    return {
      write: (bucket, events): void => {
        this.#allEnded = ended;
        for (const append of this.#files.append(bucket, events)) appends.push(append);
      },
      prepare: async (): Promise<void> => {
        lengths = await Promise.all(appends.map(({ stored }) => stored));
      },
      commit: (take, follows) => this.#cursors.commit(take, lengths, follows),
      committed: (): void => {
        for (const { file, events } of appends) this.#replicas.stored(file, events);
        end();
      },
      failed: (error): void => {
        this.#files.limit.noteFailure(error);
        for (const { file } of appends) {
          this.#files.forget(file);
          this.#track(this.#retire(file, error));
        }
        end();
      },
    };
  }

  /** The size of the files that take events. */
  get openBytes(): number {
    return this.#files.openBytes;
  }

  rollAll(): void {
    this.#files.rollAll();
  }

  rollWhere(isDue: (key: string) => boolean): void {
    this.#files.rollWhere(isDue);
  }

  /** Resolves once the files that have rolled, and those that an earlier run left, are finished. */
  async untilFinished(): Promise<void> {
    await Promise.all(this.#background);
  }

  /** Takes over a file that no cursor of the channel names, and finishes it. */
  async adopt(path: string, cursor: FileCursor): Promise<void> {
    if (this.isKnown(path)) return;
    await this.#cursors.set(path, cursor);
    this.#track(this.#finishLeftovers([path]));
  }

  isKnown(path: string): boolean {
    return this.#cursors.isKnown(path);
  }

  untilRoom(): void {
    if (this.#unfinished <= MAX_UNFINISHED_FILES + this.#options.maxOpenFiles) return;
    const message = `${this.#unfinished} files wait to be finished, so no more are started.`;
    throw new HowdahError("ERR_BACKLOG", message);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#finisher.stopRetrying();
    this.#files.rollAll();
    await Promise.all([...this.#background, this.#replicas.close()]);
    this.#files.limit.close();
    await this.#options.mirror?.close();
  }

  /** A file's cursor is final only when every batch with events in it has ended. */
  #roll(file: SinkFile): void {
    this.#track(Promise.allSettled([file.close(), this.#allEnded]).then(() => this.#retire(file)));
  }

  async #retire(file: SinkFile, failure?: unknown): Promise<void> {
    if (this.#retired.has(file)) return;
    this.#retired.add(file);
    this.#replicas.forget(file);
    const outcome = await file.stop(failure);
    if (file.path !== undefined) await this.#finish(file.path, outcome);
  }

  async #finishLeftovers(paths: readonly string[]): Promise<void> {
    if (paths.length > 0) this.#report.info(`Finishing ${paths.length} file(s) that an earlier run left.`);
    await Promise.all(paths.map((path) => this.#finish(path)));
  }

  async #finish(path: string, outcome?: WriterOutcome): Promise<void> {
    this.#unfinished++;
    await this.#finisher.finish(path, outcome);
    this.#unfinished--;
  }

  #track(work: Promise<void>): void {
    this.#background.add(work);
    void work.then(() => this.#background.delete(work));
  }
}
