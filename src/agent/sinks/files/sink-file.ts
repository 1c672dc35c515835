import type { EventBatch } from "../../../flume/event-batch.ts";
import { codeOf, HowdahError } from "../../../rpc/errors.ts";
import type { Semaphore } from "../../../rpc/semaphore.ts";
import type { Reporter } from "../../reporter.ts";
import type { FileCursor, FileCursors } from "./file-cursors.ts";
import type { Encoder, Format } from "./formats.ts";
import type { Store, StoreWriter } from "./store.ts";

/** A series of files, one after another. */
export interface Bucket {
  /** Equal for buckets that are the same. */
  readonly key: string;
  /** Whether it takes the events that cannot go to their own. */
  readonly isSetAside: boolean;
  readonly format: Format;
  /** The next file's path while it is in use, and once it is finished. */
  nextName(): { readonly path: string; readonly target: string };
  /** Hears why a file could not be made. */
  onRefused?(error: unknown): void;
}

/** What all the files of a sink share. */
export interface Surroundings {
  readonly store: Store;
  readonly cursors: FileCursors;
  readonly report: Reporter;
  /** Held for as long as a file is open. */
  readonly openSlots: Semaphore;
  /** Held until a file's first events are stored, so that a burst of new files does not swamp the NameNode. */
  readonly startSlots: Semaphore;
}

const MOST_NAMES = 100;

/** One file. Its calls return at once, and take effect in order: making it, each write, and closing it. */
export class SinkFile {
  readonly #around: Surroundings;
  readonly #encoder: Encoder;
  readonly #stopped = new AbortController();
  readonly #slots = new Set<Semaphore>();
  readonly #created: Promise<StoreWriter>;
  #written: Promise<unknown>;
  #lastFlush: Promise<void> = Promise.resolve();
  #nextFlush: Promise<void> | undefined;
  #closed: Promise<void> | undefined;
  #writer: StoreWriter | undefined;
  #path: string | undefined;
  #target = "";
  #length = 0;
  #isComplete = false;

  constructor(bucket: Bucket, around: Surroundings) {
    this.#around = around;
    this.#encoder = bucket.format();
    this.#created = this.#create(bucket);
    this.#written = this.#write(this.#created, this.#encoder.header);
  }

  get hasLostReplicas(): boolean {
    return this.#writer?.hasLostReplicas ?? false;
  }

  /** Resolves once the events are safe, to the file's path and the cursor that takes them in. */
  async append(events: EventBatch): Promise<[string, FileCursor]> {
    const written = this.#write(this.#written, this.#encode(events));
    this.#written = written;
    const length = await written;
    await this.#flush();
    this.#release(this.#around.startSlots);
    return [this.#path as string, this.#cursor(length)];
  }

  close(): Promise<void> {
    this.#closed ??= this.#close().finally(() => this.#release(this.#around.openSlots));
    return this.#closed;
  }

  /** Ends all work on the file, and says what is left to finish. */
  async stop(): Promise<{ path: string | undefined; closedAt?: number }> {
    if (!this.#isComplete) this.#stopped.abort(new HowdahError("ERR_CLOSED", "The file was abandoned."));
    await this.#created.catch(() => {});
    if (!this.#isComplete) await this.#writer?.abandon().catch(() => {});
    for (const slots of this.#slots) this.#release(slots);
    if (this.#isComplete) return { path: this.#path, closedAt: this.#length };
    if (this.#path !== undefined) this.#around.report.count("ConnectionFailedCount");
    return { path: this.#path };
  }

  async #create(bucket: Bucket): Promise<StoreWriter> {
    const { store, cursors, report, openSlots, startSlots } = this.#around;
    const { signal } = this.#stopped;
    for (const slots of [openSlots, startSlots]) {
      await slots.acquire({ signal, timeoutMs: Infinity, onTimeout: () => undefined });
      this.#slots.add(slots);
    }
    for (let names = 1; ; names++) {
      signal.throwIfAborted();
      const { path, target } = bucket.nextName();
      // The name is that of a file that this sink has yet to finish.
      if (cursors.get(path)) continue;
      [this.#path, this.#target] = [path, target];
      await cursors.set(path, this.#cursor(0));
      try {
        this.#writer = await store.create(path);
      } catch (error) {
        if (!store.isRefusal(error)) throw error;
        await cursors.set(path, undefined);
        this.#path = undefined;
        if (["EEXIST", "EBUSY"].includes(codeOf(error) ?? "") && names < MOST_NAMES) continue;
        report.count("ConnectionFailedCount");
        bucket.onRefused?.(error);
        throw error;
      }
      report.count("ConnectionCreatedCount");
      await cursors.set(path, this.#cursor(0));
      return this.#writer;
    }
  }

  async #close(): Promise<void> {
    await this.#written;
    await this.#writer?.close();
    this.#isComplete = true;
    this.#around.report.count("ConnectionClosedCount");
  }

  async #encode(events: EventBatch): Promise<Buffer> {
    return this.#encoder.encode(events);
  }

  /** Gives the file's length after the bytes. */
  async #write(after: Promise<unknown>, encoded: Buffer | Promise<Buffer>): Promise<number> {
    const [, bytes] = await Promise.all([after, encoded]);
    this.#stopped.signal.throwIfAborted();
    this.#length += bytes.length;
    if (bytes.length > 0) await this.#writer?.write(bytes);
    return this.#length;
  }

  /** The batches that are written during one flush share the next. */
  #flush(): Promise<void> {
    this.#nextFlush ??= this.#lastFlush.then(() => {
      this.#nextFlush = undefined;
      return this.#closed ?? this.#writer?.flush();
    });
    this.#lastFlush = this.#nextFlush;
    return this.#lastFlush;
  }

  #cursor(length: number): FileCursor {
    const cursor = { store: this.#around.store.uri, target: this.#target, length };
    return this.#writer ? { ...cursor, id: this.#writer.id } : cursor;
  }

  #release(slots: Semaphore): void {
    if (this.#slots.delete(slots)) slots.release();
  }
}
