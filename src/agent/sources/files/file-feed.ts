import { setMaxListeners } from "node:events";
import { Condition } from "../../../base/condition.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { OutputOptions, SourceContext } from "../../contracts/source.ts";
import type { PositionStore } from "./position-store.ts";
import { FileProgress } from "./progress.ts";
import { cursorPrefixOf } from "./takeover.ts";

/** A durable channel writes all the puts that wait in one sync, so many should be waiting. */
const MAX_PUTS = { durable: 512, inMemory: 16 };
const MAX_BYTES = 4 * 1024 * 1024;

/** The sources whose last feed ended with a failed put. */
const afterFailure = new WeakSet<Reporter>();

/**
 * Takes files' events to the channels, with many puts under way at once. The first put that fails ends it; a
 * new feed then starts from the cursors that the channels really hold.
 */
export class FileFeed {
  /** Notified when a put ends. Its reader may use it for whatever else it waits on. */
  readonly changed: Condition = new Condition();
  /** All that the files held at this time of the clock is stored. */
  caughtUpAt: number = -Infinity;
  readonly #context: SourceContext;
  readonly #store: PositionStore;
  readonly #prefix: string;
  readonly #files = new Map<string, FileProgress>();
  readonly #ending = new AbortController();
  /** Resolves once every put so far is stored, or one has failed. */
  #stored: Promise<boolean> = Promise.resolve(true);
  #puts = 0;
  #bytes = 0;

  constructor(context: SourceContext, store: PositionStore) {
    this.#context = context;
    this.#store = store;
    this.#prefix = cursorPrefixOf(context.name);
    setMaxListeners(0, this.signal);
    const names = context.output.cursors.flatMap((cursors) => [...cursors.keys()]);
    const ids = names.flatMap((name) =>
      name.startsWith(this.#prefix) ? name.slice(this.#prefix.length) : [],
    );
    for (const id of new Set([...ids, ...store.positions.keys()])) {
      const cursors = context.output.cursors.map((channel) => channel.get(this.#prefix + id));
      this.#add(id, cursors, store.positions.get(id));
    }
  }

  /** Aborts when the source is stopped, or with the error of a put. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  /** Each file that is on record, by id. */
  get files(): ReadonlyMap<string, FileProgress> {
    return this.#files;
  }

  /** Runs `read` until it ends or is stopped, and leaves no put under way. */
  async run(signal: AbortSignal, read: () => Promise<void>): Promise<void> {
    const stop = (): void => this.#ending.abort(signal.reason);
    signal.addEventListener("abort", stop);
    if (signal.aborted) stop();
    await read().catch((error: unknown) => this.#ending.abort(error));
    await this.settled();
    signal.removeEventListener("abort", stop);
    if (!signal.aborted) this.signal.throwIfAborted();
  }

  /** Resolves once no put is under way. A stop ends each put, so this needs no deadline of its own. */
  async settled(): Promise<void> {
    await this.changed.until(() => this.#puts === 0, { timeoutMs: Infinity });
    await this.#stored;
  }

  progressOf(id: string): FileProgress {
    const none = (): undefined[] => this.#context.output.cursors.map(() => undefined);
    return this.#files.get(id) ?? this.#add(id, none());
  }

  forget(id: string): void {
    this.#files.get(id)?.erase();
    this.#files.delete(id);
    this.whenSafe(() => this.#store.delete(id));
  }

  /** Whether another put may start. */
  get hasRoom(): boolean {
    const maxPuts = this.#context.output.groupsCommits ? MAX_PUTS.durable : MAX_PUTS.inMemory;
    return this.#puts < maxPuts && this.#bytes < MAX_BYTES;
  }

  /** To be awaited between puts. This is backpressure: the lines are safe in their file however long it takes. */
  async room(): Promise<void> {
    await this.changed.until(() => this.hasRoom, { signal: this.signal, timeoutMs: Infinity });
  }

  /** Calls back once the events of every put so far would outlive the process. That may be never. */
  whenSafe(callback: () => void): void {
    this.#whenStored(() => this.#context.output.whenSafe(callback));
  }

  /** Says that all that the files held at `time` has been put. */
  hasReadAllAsOf(time: number): void {
    this.#whenStored(() => {
      this.caughtUpAt = time;
    });
  }

  #whenStored(callback: () => void): void {
    this.#stored = this.#stored.then((isStored) => {
      if (isStored) callback();
      return isStored;
    });
  }

  #add(id: string, cursors: (string | undefined)[], saved?: FileProgress["position"]): FileProgress {
    const progress: FileProgress = new FileProgress(
      this.#prefix + id,
      cursors,
      saved,
      (batch, options, reached) => {
        if (options.alreadyHeld?.includes(false)) {
          // A path alone would not do: after a rotation it names a new file, while the old one may have more.
          const sender = reached && `${reached.path} (${id})`;
          const [earlier, put] = [this.#stored, this.#put(batch, options, sender)];
          this.#stored = put.then((isStored) => isStored && earlier);
        }
        if (!reached) return;
        this.#whenStored(() => {
          progress.storedOffset = reached.offset;
          this.#context.output.whenSafe(() => this.#store.set(id, reached));
        });
      },
    );
    this.#files.set(id, progress);
    return progress;
  }

  async #put(
    batch: EventBatch,
    { cursors, alreadyHeld, origin, rejected }: OutputOptions,
    sender: string | undefined,
  ): Promise<boolean> {
    const { output, report } = this.#context;
    const { length } = batch.bytes;
    this.#puts++;
    this.#bytes += length;
    try {
      if (batch.length > 0) report.count("AppendBatchReceivedCount");
      await output.put(batch, {
        cursors,
        alreadyHeld,
        origin,
        rejected,
        sender,
        signal: this.signal,
        // A full channel is no failure for a source whose input can wait.
        timeoutMs: Infinity,
      });
      if (batch.length === 0) return true;
      report.count("AppendBatchAcceptedCount");
      if (report.isFailing && !this.signal.aborted && afterFailure.delete(report))
        report.working("Storing events again.");
      return true;
    } catch (error) {
      if (!this.signal.aborted) afterFailure.add(report);
      this.#ending.abort(error);
      return false;
    } finally {
      this.#puts--;
      this.#bytes -= length;
      this.changed.notify();
    }
  }
}
