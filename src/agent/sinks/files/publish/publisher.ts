/**
 * Turns a staged file into its published file, once, however often it is tried and wherever a try is cut off.
 *
 * The published name has a random part and is in the cursor before any event is committed, so a file with that name
 * can only be an earlier try's. It appears whole or not at all. The order is: publish, confirm that in the cursor,
 * delete the staged file. The confirmation keeps a file that a user has since moved from being published again.
 */
import { posix } from "node:path";
import { Condition } from "../../../../base/condition.ts";
import { codeOf } from "../../../../base/errors.ts";
import { Semaphore } from "../../../../base/semaphore.ts";
import { type Reporter, sentence } from "../../../contracts/reporter.ts";
import type { FileCursor, FileCursors } from "../append/file-cursors.ts";
import type { WriterOutcome } from "../append/finisher.ts";
import type { WholeFileFormat } from "../formats/whole-file.ts";
import { type Destination, OWNER_ONLY, type StagingStore, USUAL_MODE } from "../stores/store.ts";
import { decodeEvents, StagedFileReader } from "./staged-file.ts";

export interface PublisherOptions {
  readonly destination: Destination;
  /** The destination's store, for the files that are staged there. */
  readonly store: StagingStore;
  /** For those that are staged on this machine. */
  readonly localStore: StagingStore;
  /** Where new files are staged. */
  readonly staging: { readonly store: StagingStore; readonly folder: string };
  formatOf(settings: unknown): Promise<WholeFileFormat>;
  readonly report: Reporter;
}

interface StagedFile {
  readonly store: StagingStore;
  readonly path: string;
}

/** Each holds a row group and a part of an upload, so these bound the memory, however many buckets roll together. */
const WRITES_AT_ONCE = 2;
const TRIES_AT_ONCE = 8;
/** Fewer failures than this are a blip, such as a failover. */
const FAILURES_TO_DEGRADE = 4;
const CANNOT_PUBLISH = "Cannot publish its staged events yet, and keeps trying.";

export class Publisher {
  /** Notified when a file is published, and when a try fails. */
  readonly changed: Condition = new Condition();
  readonly #options: PublisherOptions;
  readonly #tries = new Semaphore(TRIES_AT_ONCE);
  readonly #writes = new Semaphore(WRITES_AT_ONCE);
  /** The staged files that are not published yet, by path. */
  readonly #waiting = new Map<string, { bytes: number; failures: number }>();
  #waitingBytes = 0;
  #stuckFiles = 0;
  #latestFailure: unknown;

  constructor(options: PublisherOptions) {
    this.#options = options;
  }

  get waitingBytes(): number {
    return this.#waitingBytes;
  }

  /** Why the latest try failed, if it did. */
  get latestFailure(): unknown {
    return this.#latestFailure;
  }

  /** One try. An `outcome` shows that there was none before. */
  async publish(path: string, cursors: FileCursors, outcome?: WriterOutcome): Promise<void> {
    const { report } = this.#options;
    const entry = this.#waiting.get(path) ?? { bytes: cursors.get(path)?.length ?? 0, failures: 0 };
    if (!this.#waiting.has(path)) this.#waitingBytes += entry.bytes;
    this.#waiting.set(path, entry);
    try {
      await inSlot(this.#tries, () => this.#try(path, cursors, outcome));
      this.#latestFailure = undefined;
      this.#waiting.delete(path);
      this.#waitingBytes -= entry.bytes;
      if (entry.failures >= FAILURES_TO_DEGRADE) this.#stuckFiles--;
      // A sink that was closed for a rebalance may have said so.
      if (this.#stuckFiles === 0 && report.degradation?.startsWith(CANNOT_PUBLISH))
        report.restored("Publishing again.");
    } catch (error) {
      this.#latestFailure = error;
      if (++entry.failures === FAILURES_TO_DEGRADE && this.#stuckFiles++ === 0)
        report.degraded(`${CANNOT_PUBLISH} ${sentence(error)}`);
      throw error;
    } finally {
      this.changed.notify();
    }
  }

  async #try(path: string, cursors: FileCursors, outcome: WriterOutcome | undefined): Promise<void> {
    const { destination } = this.#options;
    const cursor = await cursors.settle(path);
    const file = await this.#locate(path, cursor);
    const mayHaveEvents = cursor.length > 0 || cursor.isChannelLost;
    if (mayHaveEvents && !cursor.isPublished) {
      if (!outcome) await destination.discardAttempts(cursor.target);
      const isDone = !outcome && (await destination.has(cursor.target));
      if (!isDone && !(await this.#publishFrom(file, cursor, outcome))) return;
      await cursors.set(path, { ...cursor, isPublished: true });
    }
    await file.store.remove(file.path);
  }

  /** A local folder may have been moved, or mounted elsewhere, since the file was staged. */
  async #locate(path: string, cursor: FileCursor): Promise<StagedFile> {
    const { store, localStore, staging } = this.#options;
    if (cursor.staging !== localStore.uri) return { store, path };
    const moved = posix.join(staging.folder, posix.basename(path));
    const isMoved = moved !== path && staging.store === localStore && (await localStore.stat(moved));
    return { store: localStore, path: isMoved ? moved : path };
  }

  /** False if events are missing from the published file, so that the staged one is to be kept. */
  async #publishFrom(
    file: StagedFile,
    cursor: FileCursor,
    outcome: WriterOutcome | undefined,
  ): Promise<boolean> {
    const { destination, report } = this.#options;
    const { store: staging, path } = file;
    const name = `${cursor.staging}${path}`;
    if (!(await staging.stat(path))) {
      // Another sink may have adopted it.
      if (cursor.length === 0 || (await destination.has(cursor.target))) return true;
      report.gaveUp(
        cursor.staging === staging.uri
          ? `The staged file ${name} is gone, so the events for ${cursor.target} are lost, unless that was published and then moved.`
          : `The sink now writes elsewhere. To publish ${name}, move it into the present staging folder with the ending .until-0.staged.`,
      );
      return false;
    }
    const size = outcome?.closedAt ?? (await staging.recover(path, cursor.length));
    const end = committedEnd(cursor, size);
    if (end === 0 && cursor.length === 0) return true;
    const damagedBytes = await inSlot(this.#writes, () => this.#write(file, end, cursor));
    const missingBytes = damagedBytes + Math.max(0, cursor.length - size);
    if (missingBytes === 0) return true;
    report.gaveUp(
      `${missingBytes} bytes of the staged file ${name} are damaged or missing, so ${cursor.target} lacks their events. Check the disk. The staged file is kept.`,
    );
    return false;
  }

  /** Gives the number of bytes that were damaged. */
  async #write({ store, path }: StagedFile, end: number, cursor: FileCursor): Promise<number> {
    const { destination, formatOf, report } = this.#options;
    if (end === 0) return 0;
    const reader = new StagedFileReader(path, store.read(path, end));
    try {
      const header = await reader.header();
      if (!header) return cursor.length > 0 ? end : 0;
      const payloads = await reader.payloads();
      if (!payloads) return reader.damagedBytes;
      const whole = header.format === undefined ? undefined : await formatOf(header.format);
      const bytes = whole ? whole.write(decodeEvents(payloads)) : payloads;
      await destination
        .put(cursor.target, bytes, header.isSetAside ? OWNER_ONLY : USUAL_MODE)
        .catch((error) => {
          if (codeOf(error) !== "EEXIST") throw error;
          return destination.discardAttempts(cursor.target);
        });
      report.count("FilePublishedCount");
      return reader.damagedBytes;
    } finally {
      await reader.close();
    }
  }
}

/** What follows a staged file's committed length is left out only if the channel is sure to offer it again. */
function committedEnd({ length, pending = [], isChannelLost }: FileCursor, size: number): number {
  const isChannelRestored = size > Math.max(length, ...pending);
  return isChannelLost || isChannelRestored ? size : Math.min(length, size);
}

async function inSlot<T>(slots: Semaphore, work: () => Promise<T>): Promise<T> {
  // No deadline: those who hold a slot make only calls that have one.
  await slots.acquire({ timeoutMs: Infinity, onTimeout: () => undefined });
  return work().finally(() => slots.release());
}
