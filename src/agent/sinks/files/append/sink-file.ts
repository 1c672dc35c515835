import { setImmediate } from "node:timers/promises";
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import type { Semaphore } from "../../../../base/semaphore.ts";
import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { Reporter } from "../../../contracts/reporter.ts";
import type { Encoder } from "../formats/encoder.ts";
import type { Bucket } from "../routing/bucket.ts";
import {
  type AppendStore,
  IN_USE_BIT,
  OWNER_ONLY,
  type ReplicaCounts,
  type StagingStore,
  type StoreWriter,
  USUAL_MODE,
} from "../stores/store.ts";
import type { FileCursor, FileCursors } from "./file-cursors.ts";
import type { WriterOutcome } from "./finisher.ts";

/** Where a new file is written, and what its cursor starts as. */
export interface FilePlan {
  readonly store: StagingStore;
  readonly path: string;
  readonly mode: number;
  readonly cursor: FileCursor;
  /** Goes before the encoder's header. */
  readonly preamble?: Buffer;
}

/** A bucket whose files the publish strategy has moved to a staging folder. */
export interface PlannedBucket extends Bucket {
  plan?(): Promise<FilePlan>;
}

/** What all the files of a sink share. */
export interface SinkFileContext {
  readonly store: AppendStore;
  readonly cursors: FileCursors;
  readonly report: Reporter;
  /** Held for as long as a file is open. */
  readonly openSlots: Semaphore;
  /** Held until a file's first events are stored, so that a burst of new files does not swamp the NameNode. */
  readonly startSlots: Semaphore;
}

interface EncodedBatch {
  readonly bytes: Buffer;
  /** The file's length with them. */
  readonly end: number;
}

const MAX_NAME_ATTEMPTS = 100;
const IDLE_MS = 100;

/** Group commit: all who call in one turn of the event loop, or during the previous run, share one run. */
function coalesced<T>(run: () => Promise<T>): () => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    next ??= last.then(async () => {
      await setImmediate();
      next = undefined;
      return run();
    });
    last = next;
    return next;
  };
}

/** One file. Its calls return at once, and take effect in order: making it, each write, and closing it. */
export class SinkFile {
  /** The key of its bucket. */
  readonly key: string;
  readonly #context: SinkFileContext;
  readonly #encoder: Encoder;
  readonly #stopped = new AbortController();
  readonly #slots = new Set<Semaphore>();
  readonly #created: Promise<unknown>;
  readonly #recordPending = coalesced(() =>
    this.#context.cursors.recordPending(this.#path as string, this.#unrecordedEnds.splice(0), this.#identity),
  );
  readonly #flush = coalesced(async () => this.#closed ?? this.#writer?.flush());
  readonly #checkNotMoved = coalesced(async () => this.#closed ?? this.#writer?.checkNotMoved());
  /** Where the batches end that the cursor does not know of yet. */
  readonly #unrecordedEnds: number[] = [];
  /** Resolves once the latest batch has its place in the file. */
  #placed: Promise<unknown>;
  #written: Promise<unknown>;
  #closed: Promise<void> | undefined;
  #writer: StoreWriter | undefined;
  #path: string | undefined;
  #identity: Partial<FileCursor> = {};
  /** Until the first batch has its place. */
  #header: Buffer | undefined;
  #length = 0;
  #appending = 0;
  #mostReplicas = 0;
  #isComplete = false;

  constructor(bucket: PlannedBucket, context: SinkFileContext) {
    this.key = bucket.key;
    this.#context = context;
    this.#encoder = bucket.format();
    this.#created = this.#create(bucket);
    this.#placed = this.#created;
    this.#written = this.#created;
  }

  /** Its in-use path, from when that is recorded. */
  get path(): string | undefined {
    return this.#path;
  }

  /** With the batches that are not written yet. */
  get length(): number {
    return this.#length;
  }

  get replicas(): ReplicaCounts | undefined {
    return this.#writer?.replicas;
  }

  /** Whether a new file may have more replicas than this one has left. */
  get hasLostReplicas(): boolean {
    const { replicas } = this;
    return replicas !== undefined && replicas.live < Math.min(this.#mostReplicas, replicas.wanted);
  }

  /** Resolves once the events are safe in a file that is still at its path, to that path and the length with them. */
  async append(events: EventBatch): Promise<[string, number]> {
    // A file that was moved while it was idle gets no byte that would have to be cut off again.
    const checked =
      this.#appending++ === 0 && this.#length > 0 ? this.#writer?.checkNotMoved(IDLE_MS) : undefined;
    const placed = this.#place(this.#placed, events);
    const written = this.#write(Promise.all([this.#written, checked]), placed);
    [this.#placed, this.#written] = [placed, written];
    const length = await written;
    await this.#flush();
    await this.#checkNotMoved();
    this.#appending--;
    this.#mostReplicas = Math.max(this.#mostReplicas, this.replicas?.live ?? 0);
    this.#release(this.#context.startSlots);
    return [this.#path as string, length];
  }

  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  /** Ends all work on the file, and says what is left to finish. `failure` is that of a batch with events in it. */
  async stop(failure?: unknown): Promise<WriterOutcome> {
    if (!this.#isComplete) this.#stopped.abort(new HowdahError("ERR_CLOSED", "The file was abandoned."));
    await this.#created.catch(() => {});
    // What moved another file of the batch may have moved this one, with bytes in it that must be cut off.
    const mayBeMoved = codeOf(failure) === "ERR_FILE_MOVED";
    if (mayBeMoved) await this.#writer?.checkNotMoved().catch(() => {});
    const isOpen = !this.#isComplete;
    const movedTo = isOpen || mayBeMoved ? await this.#writer?.abandon().catch(() => undefined) : undefined;
    for (const slots of this.#slots) this.#release(slots);
    if (!isOpen) return { closedAt: this.#length, movedTo };
    if (this.#path !== undefined) this.#context.report.count("ConnectionFailedCount");
    return { movedTo };
  }

  async #create(bucket: PlannedBucket): Promise<void> {
    const { cursors, report, openSlots, startSlots } = this.#context;
    const { signal } = this.#stopped;
    for (const slots of [openSlots, startSlots]) {
      // No deadline: slots are held by files whose calls have one, and `stop` aborts the wait.
      await slots.acquire({ signal, timeoutMs: Infinity, onTimeout: () => undefined });
      this.#slots.add(slots);
    }
    for (let names = 1; ; names++) {
      signal.throwIfAborted();
      const { store, path, mode, cursor, preamble } = (await bucket.plan?.()) ?? this.#planInPlace(bucket);
      // The name is that of a file that this sink has yet to finish.
      if (cursors.get(path)) continue;
      this.#path = path;
      await cursors.set(path, cursor);
      const inUseBit = path === cursor.target ? IN_USE_BIT : 0;
      try {
        this.#writer = await store.create(path, mode | inUseBit);
      } catch (error) {
        if (!store.isRefusal(error)) throw error;
        await cursors.set(path, undefined);
        this.#path = undefined;
        if (["EEXIST", "EBUSY"].includes(codeOf(error) ?? "") && names < MAX_NAME_ATTEMPTS) continue;
        report.count("ConnectionFailedCount");
        bucket.onRefused?.(error);
        throw error;
      }
      report.count("ConnectionCreatedCount");
      // Not every file system keeps the bit.
      const hasInUseBit = inUseBit !== 0 && (((await store.stat(path))?.mode ?? 0) & inUseBit) !== 0;
      this.#identity = { id: this.#writer.id, ...(hasInUseBit && { hasInUseBit }) };
      this.#header = preamble ? Buffer.concat([preamble, this.#encoder.header]) : this.#encoder.header;
      return;
    }
  }

  #planInPlace(bucket: Bucket): FilePlan {
    const { store } = this.#context;
    const { path, target } = bucket.nextName();
    const mode = bucket.isSetAside ? OWNER_ONLY : USUAL_MODE;
    return { store, path, mode, cursor: { store: store.uri, target, length: 0 } };
  }

  async #close(): Promise<void> {
    try {
      await this.#written;
      await this.#writer?.close();
    } finally {
      this.#release(this.#context.openSlots);
    }
    this.#isComplete = true;
    this.#context.report.count("ConnectionClosedCount");
  }

  async #encode(events: EventBatch): Promise<Buffer> {
    return this.#encoder.encode(events);
  }

  async #place(after: Promise<unknown>, events: EventBatch): Promise<EncodedBatch> {
    const [, encoded] = await Promise.all([after, this.#encode(events)]);
    const bytes = this.#header?.length ? Buffer.concat([this.#header, encoded]) : encoded;
    this.#header = undefined;
    this.#length += bytes.length;
    this.#unrecordedEnds.push(this.#length);
    return { bytes, end: this.#length };
  }

  /** Gives the file's length after the bytes. */
  async #write(after: Promise<unknown>, placed: Promise<EncodedBatch>): Promise<number> {
    const [, { bytes, end }] = await Promise.all([after, placed, placed.then(this.#recordPending)]);
    this.#stopped.signal.throwIfAborted();
    if (bytes.length > 0) await this.#writer?.write(bytes);
    return end;
  }

  #release(slots: Semaphore): void {
    if (this.#slots.delete(slots)) slots.release();
  }
}
