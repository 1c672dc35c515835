import { Condition } from "../../../base/condition.ts";
import { type Abortable, watchDeadline } from "../../../base/deadline.ts";
import { HowdahError, messageOf } from "../../../base/errors.ts";
import { EventBatch } from "../../../flume/events/batch.ts";
import { spanOf } from "../../common/run-queue.ts";
import type { TakeOptions } from "../../contracts/channel.ts";
import type {
  CursorChannel,
  CursorPutOptions,
  Cursors,
  CursorTake,
  CursorUpdate,
  Span,
  Withheld,
} from "../../contracts/cursors.ts";
import { Loans } from "../loans.ts";
import { channelFull, requireFit } from "../rules.ts";
import { Backlog } from "./backlog.ts";
import { type CommitRequest, Committer } from "./committer.ts";
import { ChannelStore, type ChannelStoreOptions } from "./store.ts";

export interface FileChannelOptions extends ChannelStoreOptions {
  readonly name: string;
  readonly capacity: number;
  readonly transactionCapacity: number;
  readonly "keep-alive": number;
  /** The time of the events that were stored without one. */
  readonly undatedTime?: number | undefined;
  onClose?(): Promise<void>;
}

export class FileChannel implements CursorChannel {
  readonly persistsEvents = true;
  readonly persistsCursors = true;
  readonly groupsCommits = true;
  readonly folder: string;
  readonly #options: FileChannelOptions;
  readonly #store: ChannelStore;
  readonly #committer: Committer;
  readonly #backlog: Backlog;
  readonly #loans: Loans = new Loans({
    remove: (run, cursors) => this.#commit(cursors, spanOf(run)),
    fill: () => (this.#obstacle === undefined ? (this.size + this.#incoming) / this.capacity : 1),
    madeRoom: () => this.#committer.capacityChanged(),
    readAhead: () => this.#backlog.readAhead(),
  });
  readonly #committed = new Condition();
  /** Why the disk takes no events, until it does again. */
  #obstacle: unknown;
  /** The events of the puts that are under way. */
  #incoming = 0;
  #isClosed = false;

  private constructor(options: FileChannelOptions, store: ChannelStore) {
    const { report } = options;
    this.folder = options.folder;
    this.#options = options;
    this.#store = store;
    this.#backlog = new Backlog(store, this.#loans);
    this.#committer = new Committer(store, () => options.capacity + this.#loans.withheld.events, {
      durable: (extent, { put }, events) => {
        this.#backlog.appended(extent, put, events);
        this.#committed.notify();
      },
      blocked: (error) => {
        this.#obstacle = error;
        this.#loans.fillChanged();
        report.count("EventPutErrorCount");
        report.failing(error, "It takes no events until it can write again.");
      },
      unblocked: () => {
        this.#obstacle = undefined;
        report.working("Taking events again.");
      },
    });
    for (const name of ["EventPutErrorCount", "EventTakeErrorCount"]) report.count(name, 0);
    for (const name of ["CheckpointWriteErrorCount", "CheckpointBackupWriteErrorCount"])
      report.count(name, 0);
    report.gauge("Open", () => !this.#isClosed);
    report.gauge("Closed", () => Number(this.#isClosed));
    report.gauge("Unhealthy", () => Number(report.isFailing));
    report.gauge("DiskUsedBytes", () => store.usedBytes);
    report.gauge("DiskRequiredBytes", () => options.minimumRequiredSpace);
    report.measure("DiskFreeBytes", () => store.freeBytes());
  }

  /** The caller holds the folder's lock. */
  static async open(options: FileChannelOptions): Promise<FileChannel> {
    const channel = new FileChannel(options, await ChannelStore.open(options));
    options.report.info(`Holds ${channel.size} events in ${options.folder}.`);
    return channel;
  }

  get size(): number {
    return this.#store.ledger.size;
  }

  get nextSequence(): number {
    return this.#store.ledger.nextSequence;
  }

  get capacity(): number {
    return this.#options.capacity;
  }

  get oldestTime(): number | undefined {
    const oldest = this.size > 0 ? this.#backlog.oldest : undefined;
    return oldest && (oldest.time ?? this.#options.undatedTime);
  }

  get transactionCapacity(): number {
    return this.#options.transactionCapacity;
  }

  get cursors(): Cursors {
    return this.#store.ledger.cursors;
  }

  async put(events: EventBatch, { cursors, signal, timeoutMs }: CursorPutOptions = {}): Promise<void> {
    const { name, "keep-alive": keepAlive } = this.#options;
    requireFit(name, events, this.#options);
    signal?.throwIfAborted();
    if (events.length === 0 && !cursors) return;
    const { request, done } = this.#submit({ isPut: true, events, cursors });
    const onTimeout = (): HowdahError =>
      channelFull(name, this.#obstacle === undefined ? undefined : messageOf(this.#obstacle));
    const release = watchDeadline({ signal, timeoutMs: timeoutMs ?? keepAlive * 1000, onTimeout }, (error) =>
      this.#committer.withdraw(request, error),
    );
    this.#incoming += events.length;
    this.#loans.fillChanged();
    try {
      await done;
    } finally {
      this.#incoming -= events.length;
      release();
    }
  }

  take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined> {
    const taking = this.#loans.take(maxEvents, options);
    this.#backlog.readAhead();
    return taking;
  }

  withhold(span: Span): Withheld {
    return this.#loans.withhold(span);
  }

  setCursors(cursors: CursorUpdate): Promise<void> {
    return this.#commit(cursors);
  }

  /** Sequence numbers run on across epochs, so one answer serves them all. */
  lowestUncommitted(): number {
    return this.#store.ledger.taken.firstMissing;
  }

  async emptied({ signal }: Abortable): Promise<void> {
    // A stop passes its deadline as the signal. A drain waits for as long as the sinks need.
    await this.#loans.hurryUntil(
      this.#committed.until(() => this.size === 0, { signal, timeoutMs: Infinity }),
    );
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    try {
      await this.#committer.close(this.#closedError());
      await this.#backlog.close();
      await this.#store.close();
    } finally {
      await this.#options.onClose?.();
    }
  }

  async #commit(cursors: CursorUpdate | undefined, taken?: Span): Promise<void> {
    return this.#submit({ isPut: false, events: EventBatch.empty, cursors, taken }).done;
  }

  #submit(change: Omit<CommitRequest, "resolve" | "reject">): {
    request: CommitRequest;
    done: Promise<void>;
  } {
    if (this.#isClosed) throw this.#closedError();
    let request!: CommitRequest;
    const done = new Promise<void>((resolve, reject) => {
      request = { resolve, reject, ...change };
    });
    this.#committer.submit(request);
    return { request, done };
  }

  #closedError(): HowdahError {
    return new HowdahError("ERR_CLOSED", `Channel ${this.#options.name} is closed.`);
  }
}
