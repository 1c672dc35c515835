import { sleep } from "../../../base/deadline.ts";
import { sentence } from "../../contracts/reporter.ts";
import type { SourceContext } from "../../contracts/source.ts";
import type { FramingRules } from "../../framing/framer.ts";
import { FileFeed } from "../files/file-feed.ts";
import type { PositionStore } from "../files/position-store.ts";
import type { ScanOptions } from "./folder-scanner.ts";
import { type Ending, type FollowedLog, stampOf } from "./followed-log.ts";
import { LogSet } from "./log-set.ts";
import { TailReader, type TurnKeeper } from "./tail-reader.ts";
import type { TailState } from "./tail-state.ts";
import { isGone } from "./watched-folder.ts";

const TIDY_MS = 500;
/** How long a deleted file stays open after it last grew, for a writer that has not noticed yet. */
const DELETED_MS = 2000;
/** After this long, the system has written a file's end to disk, and a power cut cannot take it. */
const SYNCED_MS = 120_000;
/** A look at the folders is followed by a pause of several times its cost, so that a burst of changes needs few. */
const PAUSE_MS = { least: 5, perFile: 0.5, most: 1000 };
const TRAIL_BYTES = { all: 8 * 1024 * 1024, least: 2048, most: 256 * 1024 };

export interface TailerOptions extends ScanOptions {
  readonly framing: FramingRules;
  readonly fileHeader: boolean;
  readonly fileHeaderKey: string;
  readonly maxBatchCount: number;
  readonly idleTimeout: number;
  readonly writePosInterval: number;
  readonly backoffSleepIncrement: number;
  readonly maxBackoffSleep: number;
}

/**
 * One run of a `taildir` source. It gives each log that has changed a turn, oldest first. Whenever it would wait,
 * also for a full channel, it keeps up with the folders, so that each new file is open before it can be deleted.
 */
export class Tailer {
  readonly #options: TailerOptions;
  readonly #context: SourceContext;
  readonly #state: TailState;
  readonly #feed: FileFeed;
  readonly #logs: LogSet;
  readonly #reader: TailReader;
  /** The logs whose last turn failed, with their errors. */
  readonly #failed = new Map<FollowedLog, unknown>();
  readonly #headers = new WeakMap<object, ReadonlyMap<string, string>>();
  /** When each chore is next due, and the earliest time for a look that a notice asks for. */
  readonly #next = { scan: 0, tidy: 0, notes: 0, look: 0 };
  #alarm: { readonly at: number; readonly timer: NodeJS.Timeout } | undefined;
  /** The log whose turn it is. */
  #reading: FollowedLog | undefined;
  /** The time of a scan, and the logs that had more to read then and have not reached their end since. */
  #behind: { readonly scannedAt: number; readonly logs: Set<FollowedLog> } | undefined;
  #quietScans = 0;
  #wasTroubled = false;

  constructor(options: TailerOptions, context: SourceContext, state: TailState, store: PositionStore) {
    this.#options = options;
    this.#context = context;
    this.#state = state;
    this.#feed = new FileFeed(context, store);
    this.#logs = new LogSet(options, state, this.#feed, context.report);
    const { all, least, most } = TRAIL_BYTES;
    const turns: TurnKeeper = {
      maxBatchCount: options.maxBatchCount,
      open: async ({ file }) => file && state.open.use(file),
      room: () =>
        this.#feed.hasRoom && !this.#hasChores ? undefined : this.#until(() => this.#feed.hasRoom),
      headersOf: (log) => this.#headersOf(log),
      endingOf: (log) => this.#endingOf(log),
      trailBytes: () => Math.min(Math.max(Math.floor(all / state.logs.size), least), most),
    };
    this.#reader = new TailReader(options.framing, turns, context.report);
  }

  get caughtUpAt(): number {
    return this.#feed.caughtUpAt;
  }

  async start(skipToEnd: boolean): Promise<void> {
    const scannedAt = Date.now();
    try {
      await this.#logs.start(skipToEnd);
    } catch (error) {
      this.close();
      throw error;
    }
    this.#noteScan(scannedAt);
    this.#planScan();
    this.#noteHealth();
    this.#context.report.gauge("UnreadBytes", () => {
      let bytes = 0;
      for (const { last, progress } of this.#logs) bytes += Math.max(last.size - progress.storedOffset, 0);
      return bytes;
    });
    this.#next.notes = performance.now() + this.#options.writePosInterval;
  }

  run(signal: AbortSignal): Promise<void> {
    const read = (): Promise<void> => (this.#context.drain ? this.#drain() : this.#follow());
    return this.#feed.run(signal, read).finally(() => this.close());
  }

  close(): void {
    clearTimeout(this.#alarm?.timer);
    this.#logs.close();
  }

  async #follow(): Promise<void> {
    for (;;) {
      await this.#until(() => this.#logs.due.size > 0);
      await this.#readDue();
    }
  }

  async #drain(): Promise<void> {
    const { report } = this.#context;
    const logs = this.#logs;
    const readAll = async (): Promise<void> => {
      while (logs.due.size > 0 || logs.need === "thorough") {
        this.#feed.signal.throwIfAborted();
        await this.#readDue();
        if (logs.need === "thorough") await logs.settle(true);
      }
    };
    await readAll();
    // An event that waits for another line is whole once the timeout has passed.
    const open = [...logs].filter((log) => log.unread > 0 && log.lastEnding === "open");
    const timeoutMs = this.#options.framing.multiline?.timeoutMs;
    if (timeoutMs && open.length > 0) {
      const quietAt = open.reduce((latest, { activeAt }) => Math.max(latest, activeAt), 0) + timeoutMs;
      await sleep(Math.max(quietAt - Date.now(), 0) + 2, this.#feed);
      for (const log of open) logs.due.add(log);
    }
    // A log that is read out may leave its place to a compressed copy, and a copy may wait for its original's cut.
    for (let isFirst = true; isFirst || logs.waitsUntil < Infinity; isFirst = false) {
      if (!isFirst) await sleep(Math.min(Math.max(logs.waitsUntil - Date.now(), 1), TIDY_MS), this.#feed);
      await readAll();
      if (!isFirst || [...logs].some((log) => log.isAway || log.isInDoubt)) {
        await this.#feed.settled();
        await logs.settle(true);
        await readAll();
      }
    }
    await logs.giveUpMissing(true);
    if (!logs.isListed) report.gaveUp("A folder could not be read.");
    const failed = Array.from(this.#failed, ([{ name }, error]) => [name.path, error] as const);
    for (const [path, error] of [...failed, ...logs.unreadable])
      report.gaveUp(`${path} was not read. ${sentence(error)}`);
    for (const log of logs) {
      if (log.isInDoubt || log.unread === 0 || this.#failed.has(log)) continue;
      report.warn(`The last line of ${log.name.path} has no line end yet, and waits for the next run.`);
    }
  }

  get #choresAt(): number {
    const { scan, tidy, notes, look } = this.#next;
    return Math.min(scan, tidy, notes, this.#logs.need === "none" ? Infinity : look);
  }

  get #hasChores(): boolean {
    return this.#choresAt <= performance.now();
  }

  /** Does the chores that are due, at least once, until `holds`. */
  async #until(holds: () => boolean): Promise<void> {
    const { changed, signal } = this.#feed;
    for (;;) {
      signal.throwIfAborted();
      if (this.#hasChores) await this.#doChores();
      if (holds()) return;
      const choresAt = this.#choresAt;
      if (this.#alarm?.at !== choresAt) this.#setAlarm(choresAt);
      const isOver = (): boolean => holds() || !this.#alarm || this.#choresAt < choresAt;
      // The alarm is the deadline.
      await changed.until(isOver, { signal, timeoutMs: Infinity });
    }
  }

  /** One timer serves all waits, of which there may be one for each batch. */
  #setAlarm(at: number): void {
    clearTimeout(this.#alarm?.timer);
    const ring = (): void => {
      this.#alarm = undefined;
      this.#feed.changed.notify();
    };
    this.#alarm = { at, timer: setTimeout(ring, Math.ceil(at - performance.now())) };
  }

  async #doChores(): Promise<void> {
    const next = this.#next;
    const logs = this.#logs;
    if (next.tidy <= performance.now()) await this.#tidy();
    const startedAt = performance.now();
    const isScan = next.scan <= startedAt;
    if (isScan || (logs.need !== "none" && next.look <= startedAt)) {
      const scannedAt = Date.now();
      await logs.settle(isScan || logs.need === "thorough");
      if (isScan) this.#noteScan(scannedAt);
      const { least, perFile, most } = PAUSE_MS;
      next.look = performance.now() + Math.min(least + logs.fileCount * perFile, most);
      if (isScan) this.#planScan();
      this.#noteHealth();
    }
    if (next.notes > startedAt) return;
    next.notes = startedAt + this.#options.writePosInterval;
    void logs.saveNotes();
  }

  #noteScan(scannedAt: number): void {
    const logs = this.#logs;
    const isUnread = (log: FollowedLog): boolean =>
      !this.#failed.has(log) && (logs.due.has(log) || log === this.#reading || log.isInDoubt);
    const unread = new Set([...logs].filter(isUnread));
    if (logs.waitsUntil === Infinity) this.#behind ??= { scannedAt, logs: unread };
    this.#noteRead([...(this.#behind?.logs ?? [])].filter((log) => !unread.has(log)));
  }

  #noteRead(logs: readonly FollowedLog[]): void {
    for (const log of logs) this.#behind?.logs.delete(log);
    if (this.#behind?.logs.size !== 0) return;
    this.#feed.hasReadAllAsOf(this.#behind.scannedAt);
    this.#behind = undefined;
  }

  /** A full scan finds what the system does not announce. The pause grows for as long as that is nothing. */
  #planScan(): void {
    const { backoffSleepIncrement, maxBackoffSleep } = this.#options;
    this.#quietScans = this.#logs.takeMissedWrites() ? 1 : this.#quietScans + 1;
    this.#next.scan = performance.now() + Math.min(this.#quietScans * backoffSleepIncrement, maxBackoffSleep);
  }

  /** Gives a turn to the logs for which time has changed something, and closes the files of idle ones. */
  async #tidy(): Promise<void> {
    const logs = this.#logs;
    const { open } = this.#state;
    const now = Date.now();
    for (const log of logs) {
      if (!log.file) this.#failed.delete(log);
      if (!log.file || log.isInDoubt) continue;
      if (now - log.activeAt > SYNCED_MS && !log.unread) log.trail.cut(0);
      if (log.stage === "safe") {
        if (log.isAway) logs.ask("thorough");
        else if (open.get(log.file)) await open.close(log.file);
        continue;
      }
      const ending = this.#endingOf(log);
      const isChanged = ending !== log.lastEnding && (log.unread > 0 || ending === "final");
      if (this.#failed.has(log) || (log.stage === "active" && (log.isAway || isChanged))) logs.due.add(log);
    }
    if (logs.waitsUntil <= now) logs.ask("thorough");
    const timeoutMs = this.#options.framing.multiline?.timeoutMs ?? Infinity;
    this.#next.tidy = performance.now() + Math.min(Math.max(timeoutMs / 4, 10), TIDY_MS);
    this.#noteHealth();
  }

  async #readDue(): Promise<void> {
    const { due } = this.#logs;
    for (const log of [...due].sort((a, b) => (a.rank ?? 0) - (b.rank ?? 0))) {
      await this.#until(() => this.#feed.hasRoom);
      if (due.delete(log) && log.file && !log.isInDoubt) await this.#takeTurn(log);
    }
  }

  async #takeTurn(log: FollowedLog): Promise<void> {
    const { report } = this.#context;
    // A turn that began before a scan may have seen the log's end before it too.
    const behind = this.#behind;
    this.#reading = log;
    try {
      const outcome = log.isUnpacked ? "end" : await this.#reader.read(log);
      this.#failed.delete(log);
      if (outcome === "doubt") this.#logs.doubt(log);
      else if (outcome === "more") this.#logs.due.add(log);
      else this.#rest(log);
      if (outcome === "end" && !log.isInDoubt && behind === this.#behind) this.#noteRead([log]);
    } catch (error) {
      this.#feed.signal.throwIfAborted();
      if (log.file && (isGone(error) || !log.isAway)) await this.#state.open.close(log.file);
      if (isGone(error)) return this.#logs.doubt(log);
      report.count("EventReadFail");
      report.failing(error, `It keeps trying to read ${log.name.path}.`);
      this.#failed.set(log, error);
    } finally {
      this.#reading = undefined;
      this.#noteHealth();
    }
  }

  /** For a log that is read to its end. Once that is final and its events are safe, its file can be closed. */
  #rest(log: FollowedLog): void {
    const { file, offset } = log;
    const opened = this.#state.open.get(file);
    if (!file || !(log.lastEnding === "final" || log.isUnpacked) || log.stage !== "active") return;
    if (opened?.encoding === "gzip" && !log.isUnpacked) {
      if (opened.fault) {
        this.#context.report.count("EventReadFail");
        this.#context.report.gaveUp(
          `${file.real} is read only up to byte ${offset}. ${sentence(opened.fault)}`,
        );
      }
      log.stamp = stampOf(file);
      log.setSize(offset);
    }
    if (log.unread > 0) return void this.#logs.doubt(log);
    log.stage = "sent";
    this.#feed.whenSafe(() => {
      if (log.stage === "sent" && log.offset === offset) log.stage = "safe";
    });
  }

  #endingOf({ activeAt, isDeleted, keptAt }: FollowedLog): Ending {
    const { idleTimeout, framing } = this.#options;
    const quietMs = Date.now() - activeAt;
    if (keptAt || quietMs > (isDeleted ? DELETED_MS : idleTimeout)) return "final";
    return quietMs >= (framing.multiline?.timeoutMs ?? Infinity) ? "quiet" : "open";
  }

  #headersOf(log: FollowedLog): ReadonlyMap<string, string> {
    const known = this.#headers.get(log.name);
    if (known) return known;
    const headers = new Map(this.#logs.groupOf(log)?.headers);
    if (this.#options.fileHeader) headers.set(this.#options.fileHeaderKey, log.name.path);
    this.#headers.set(log.name, headers);
    return headers;
  }

  #noteHealth(): void {
    const isTroubled = this.#failed.size > 0 || this.#logs.unreadable.size > 0 || !this.#logs.isListed;
    if (this.#wasTroubled && !isTroubled)
      this.#context.report.working("The trouble is over, and reading goes on where it had got to.");
    this.#wasTroubled = isTroubled;
  }
}
