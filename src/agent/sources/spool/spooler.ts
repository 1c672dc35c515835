import { type FileHandle, open, stat } from "node:fs/promises";
import { sleep } from "../../../base/deadline.ts";
import { codeOf } from "../../../base/errors.ts";
import { EventBatch } from "../../../flume/events/batch.ts";
import { diskFiles } from "../../../journal/files.ts";
import { sentence } from "../../contracts/reporter.ts";
import type { SourceContext } from "../../contracts/source.ts";
import { FileFeed } from "../files/file-feed.ts";
import { type Position, startOf } from "../files/position.ts";
import type { PositionStore } from "../files/position-store.ts";
import type { Deserializer } from "./deserializer.ts";
import { pathOfId, type SpooledFile, type SpoolFolder, spooledFile } from "./folder.ts";
import { unlessMissing } from "./markers.ts";

/** Faults of a file's content, which another try does not mend. */
const LASTING = ["ERR_DECODE", "ERR_DAMAGED", "ERR_STRAY_BYTES", "ERR_TOO_LARGE", "ENOTSUP"];
const TRIES_IN_A_DRAIN = 3;

export interface SpoolerOptions {
  readonly folder: SpoolFolder;
  readonly deserializer: Deserializer;
  readonly store: PositionStore;
  readonly pollDelay: number;
  headersOf(path: string): Map<string, string>;
}

/** One run of a `spooldir` source. It reads files in turn, and marks each once its events are safe. */
export class Spooler {
  readonly #options: SpoolerOptions;
  readonly #context: SourceContext;
  readonly #feed: FileFeed;
  /** The ids of the files that are read and not marked yet. */
  readonly #unmarked = new Set<string>();
  /** The ids of those that were written to after they were opened. They go on from where they were. */
  readonly #changed = new Set<string>();
  /** The stamp of each file with a lasting fault, by id. It is tried again only if it changes. */
  readonly #skipped = new Map<string, string>();
  /** The paths with a fault that may pass. */
  readonly #troubled = new Map<string, { error: unknown; at: number }>();
  readonly #safe: SpooledFile[] = [];
  #marking = Promise.resolve();
  #mayBeFailing = true;
  #isClosed = false;

  constructor(options: SpoolerOptions, context: SourceContext) {
    this.#options = options;
    this.#context = context;
    this.#feed = new FileFeed(context, options.store);
    context.report.measure("UnreadBytes", () => this.#unreadBytes());
  }

  get caughtUpAt(): number {
    return this.#feed.caughtUpAt;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#feed.run(signal, () => this.#keepReading()).finally(() => this.#options.folder.close());
  }

  /** A file whose events become safe after this is marked by the next run. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#marking;
    await this.#feed.settled();
    if (!this.#context.drain) return;
    for (const [path, { error }] of this.#troubled) this.#leave(path, error);
  }

  async #unreadBytes(): Promise<number> {
    const unread = ({ id, size }: SpooledFile): number =>
      size - (this.#feed.files.get(id)?.storedOffset ?? 0);
    const files = await this.#options.folder.survey();
    return files.reduce((sum, file) => sum + Math.max(unread(file), 0), 0);
  }

  async #keepReading(): Promise<void> {
    for (let pauses = 0; ; ) {
      let hasRead = false;
      const listedAt = Date.now();
      for (const file of await this.#waitingFiles()) hasRead = (await this.#tryToRead(file)) || hasRead;
      if (!this.#options.folder.isInDoubt) this.#feed.hasReadAllAsOf(listedAt);
      if (hasRead || this.#options.folder.isInDoubt) continue;
      if (this.#context.drain && (this.#troubled.size === 0 || ++pauses === TRIES_IN_A_DRAIN)) return;
      await sleep(this.#options.pollDelay, this.#feed);
    }
  }

  async #waitingFiles(): Promise<SpooledFile[]> {
    // A file that is marked during the listing may be in it, and must not be taken for a new one.
    const unmarked = new Set(this.#unmarked);
    const unclear = new Set<string>();
    const files = await this.#options.folder.list({
      inProgress: [...[...this.#feed.files.keys()].map(pathOfId), ...this.#troubled.keys()],
      onError: (path, error) => {
        unclear.add(path);
        this.#noteTrouble(path, error);
      },
      onPassedOver: (path, error) => this.#leave(path, error),
    });
    const paths = new Set(files.map(({ path }) => path));
    for (const path of this.#troubled.keys())
      if (!paths.has(path) && !unclear.has(path)) this.#troubled.delete(path);
    if (this.#mayBeFailing && this.#troubled.size === 0) this.#context.report.working("Reading files again.");
    this.#mayBeFailing = this.#troubled.size > 0;
    const ids = new Set([...unmarked, ...files.map(({ id }) => id)]);
    for (const id of unclear.size > 0 ? [] : [...this.#feed.files.keys()]) if (!ids.has(id)) this.#forget(id);
    const lastPoll = performance.now() - this.#options.pollDelay / 2;
    return files.filter(
      ({ id, path, stamp }) =>
        !unmarked.has(id) &&
        this.#skipped.get(id) !== stamp &&
        (this.#troubled.get(path)?.at ?? -Infinity) < lastPoll,
    );
  }

  async #tryToRead({ id, path, stamp }: SpooledFile): Promise<boolean> {
    await this.#feed.room();
    try {
      const handle = await open(path).catch(unlessMissing);
      if (handle) await this.#read(path, id, handle).finally(() => handle.close());
      return handle !== undefined;
    } catch (error) {
      this.#feed.signal.throwIfAborted();
      if (LASTING.includes(codeOf(error) ?? "")) {
        this.#context.report.count("EventReadFail");
        this.#skipped.set(id, stamp);
        this.#leave(path, error);
      } else this.#noteTrouble(path, error);
      return false;
    }
  }

  async #read(path: string, listedId: string, handle: FileHandle): Promise<void> {
    const { deserializer, headersOf } = this.#options;
    const file = spooledFile(path, await handle.stat({ bigint: true }));
    // Another file has taken the name since the listing. The next one decides about that.
    if (file.id !== listedId) return;
    const { id, stamp } = file;
    const progress = this.#feed.progressOf(id);
    await progress.resume(async (position) =>
      this.#mayGoOn(file, position) ? deserializer.confirm(handle, { ...position, stamp }) : undefined,
    );
    const headers = headersOf(path);
    const from = progress.position ?? startOf(path, stamp);
    const reading = { file: handle, from, headers, boundary: () => progress.boundary };
    for await (const [{ batch, origin, rejected }, position] of deserializer.read(reading)) {
      progress.put(batch, position, { origin, rejected });
      await this.#feed.room();
    }
    // Flume's rule: an empty file is one empty event, so that its headers arrive.
    if (!progress.position) progress.put(EventBatch.from([{ headers, body: "" }]), from);
    this.#troubled.delete(path);
    this.#unmarked.add(id);
    this.#feed.whenSafe(() => {
      if (this.#isClosed) return;
      if (this.#safe.push(file) === 1) this.#marking = this.#marking.then(() => this.#markSafeFiles());
    });
  }

  /** A file with another stamp is a new one under the same name and inode, unless it was still being written. */
  #mayGoOn({ id, stamp, size }: SpooledFile, position: Position): boolean {
    if (position.stamp === stamp || this.#changed.has(id)) return true;
    const sizeThen = Number.parseInt(position.stamp ?? "", 10);
    return size > sizeThen && position.offset !== sizeThen;
  }

  /** The cursors go last: until the marks are on disk, they are all that keeps a file from being read again. */
  async #markSafeFiles(): Promise<void> {
    const files = this.#safe.splice(0);
    const folders = new Set<string>();
    const done: string[] = [];
    for (const file of files) {
      try {
        if (await this.#mark(file, folders)) done.push(file.id);
      } catch (error) {
        this.#context.report.count("GenericProcessingFail");
        this.#noteTrouble(file.path, error);
      }
    }
    // Some file systems cannot sync a folder.
    await Promise.allSettled([...folders].map(diskFiles.syncFolder));
    for (const id of done) this.#forget(id);
    for (const { id } of files) this.#unmarked.delete(id);
  }

  /** Gives false if the file has more to read. */
  async #mark(file: SpooledFile, folders: Set<string>): Promise<boolean> {
    const { report } = this.#context;
    const stats = await stat(file.path, { bigint: true }).catch(unlessMissing);
    const now = stats && spooledFile(file.path, stats);
    if (now?.id === file.id && now.stamp !== file.stamp) {
      report.warn(
        `${file.path} changed while it was read. Move files into spoolDir only once they are whole.`,
      );
      this.#changed.add(file.id);
      return false;
    }
    if (now?.id === file.id) folders.add(await this.#options.folder.markAsRead(file));
    report.info(`Finished ${file.path}.`);
    return true;
  }

  #forget(id: string): void {
    this.#feed.forget(id);
    // A feed that has been stopped removes nothing.
    this.#options.store.delete(id);
    this.#changed.delete(id);
    this.#skipped.delete(id);
  }

  #noteTrouble(path: string, error: unknown): void {
    this.#mayBeFailing = true;
    this.#troubled.set(path, { error, at: performance.now() });
    this.#context.report.count("EventReadFail");
    this.#context.report.failing(error, `It keeps trying ${path}.`);
  }

  #leave(path: string, error: unknown): void {
    this.#context.report.gaveUp(`Leaving ${path} where it is. ${sentence(error)}`);
  }
}
