/**
 * Writes a marker such as `_SUCCESS` into each folder whose time is complete. It wraps either commit strategy.
 *
 * The invariant: when a folder's first marker is written, the channel's watermark has passed the folder's end plus
 * the delay, and no sink of the channel has an unfinished file there. The watermark covers every event that is not
 * committed yet, and a committed event is in a file that has a cursor until it is final, so none falls between the two.
 */
import { posix } from "node:path";
import { sleep } from "../../../../base/deadline.ts";
import { codeOf } from "../../../../base/errors.ts";
import type { CursorTake, CursorUpdate } from "../../../contracts/cursors.ts";
import { sentence } from "../../../contracts/reporter.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import {
  type FollowedWatermark,
  WATERMARK_CURSOR,
  type WatermarkReading,
} from "../../../contracts/watermark.ts";
import type { CursorMirror } from "../append/cursor-mirror.ts";
import { unfinishedTargets } from "../append/file-cursors.ts";
import { isAdopting } from "../append/leftovers.ts";
import type { CommitStrategy, FileTransaction } from "../commit-strategy.ts";
import type { Bucket } from "../routing/bucket.ts";
import type { ObjectStore } from "../stores/object-store.ts";
import type { AppendStore } from "../stores/store.ts";
import { type FolderEvents, MARKER_CURSORS, type MarkerCursor, MarkerCursors } from "./marker-cursors.ts";
import { nextStep } from "./rule.ts";

export interface MarkingOptions {
  readonly store: AppendStore | ObjectStore;
  readonly fileName: string;
  readonly delayMs: number;
  readonly idleMs: number;
  /** Whether folders go by the sink's clock, and not by the events' times. */
  readonly usesLocalTime: boolean;
  /** The folders' path, with its escapes. */
  readonly template: string;
  /** The end of the time range of the folder that holds `time`. */
  folderEnd(time: number): number;
  /** Where a memory channel's cursors outlive the process. */
  readonly mirror: CursorMirror | undefined;
}

/** What this run has learnt of a folder that is owed a marker. */
interface FolderNotes {
  hasMarker?: boolean;
  /** When the files of its late events are rolled. */
  rollAt?: number;
  retryAt?: number;
}

const TICK_MS = 1000;
const RETRY_MS = 5000;
const MARKERS_AT_ONCE = 16;
/** Late events tend to trickle in, and must not get a file each. */
const LATE_ROLL_MS = 60_000;
const WARNING_MS = 15 * 60_000;

export class MarkingStrategy implements CommitStrategy {
  readonly #files: CommitStrategy;
  readonly #context: SinkContext;
  readonly #options: MarkingOptions;
  readonly #watermark: FollowedWatermark;
  readonly #cursors: MarkerCursors;
  readonly #notes = new Map<string, FolderNotes>();
  readonly #closing = new AbortController();
  readonly #running: Promise<void>;
  #mirrored = new Map<string, string>();
  readonly #quietUntil = { failure: 0, late: 0, held: performance.now() + WARNING_MS };

  /** `openFiles` is called once nothing can fail here any more. */
  static async open(
    context: SinkContext,
    options: MarkingOptions,
    openFiles: () => Promise<CommitStrategy>,
  ): Promise<MarkingStrategy> {
    const { channel } = context;
    await options.mirror?.inherit(async (inherited) => {
      await channel.setCursors((current) => [...inherited].filter(([name]) => !current.has(name)));
      await Promise.all(
        Array.from(inherited.keys(), (name) => options.mirror?.save(name, channel.cursors.get(name))),
      );
    });
    let watermark: FollowedWatermark | undefined;
    try {
      watermark = await context.followWatermark(options.idleMs);
      return new MarkingStrategy(await openFiles(), context, options, watermark);
    } catch (error) {
      await Promise.all([watermark?.release(), options.mirror?.close()]);
      throw error;
    }
  }

  private constructor(
    files: CommitStrategy,
    context: SinkContext,
    options: MarkingOptions,
    watermark: FollowedWatermark,
  ) {
    this.#files = files;
    this.#context = context;
    this.#options = options;
    this.#watermark = watermark;
    this.#cursors = new MarkerCursors(context.name, options.store.uri, options.template);
    for (const name of ["MarkerWrittenCount", "MarkerFailedCount", "EventLateCount"])
      context.report.count(name, 0);
    context.report.gauge("MarkersPending", () => this.#notes.size);
    this.#running = this.#run(this.#closing.signal);
  }

  begin(): FileTransaction {
    const transaction = this.#files.begin();
    const folders = new Map<string, FolderEvents>();
    let late = 0;
    return {
      ...transaction,
      write: (bucket, events): void => {
        transaction.write(bucket, events);
        if (!bucket.timeRange) return;
        const path = posix.join(folderOf(bucket.key), this.#options.fileName);
        const end = this.#options.folderEnd(bucket.timeRange.start);
        folders.set(path, { end, events: (folders.get(path)?.events ?? 0) + events.length });
      },
      commit: (take, follows): Promise<void> => {
        const own = this.#cursors.storing(folders, take.first, (events) => {
          late = events;
        });
        return transaction.commit(alsoCommitting(take, own), follows);
      },
      committed: (): void => {
        transaction.committed();
        this.#countLate(late);
        if ([...folders.keys()].some((path) => !this.#notes.has(path))) this.#mirror();
      },
    };
  }

  untilRoom(): void | Promise<void> {
    return this.#files.untilRoom();
  }

  rollWhere(isDue: (key: string) => boolean): void {
    this.#files.rollWhere(isDue);
  }

  async flush(signal: AbortSignal): Promise<void> {
    await this.#files.flush?.(signal);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    try {
      await Promise.all([this.#files.close(), this.#running]);
      await this.#look();
    } finally {
      await this.#watermark.release();
      this.#mirror();
      await this.#options.mirror?.close();
    }
  }

  async #run(signal: AbortSignal): Promise<void> {
    const tickMs = Math.min(TICK_MS, this.#options.idleMs / 8);
    while (
      await sleep(tickMs, { signal }).then(
        () => true,
        () => false,
      )
    )
      await this.#look();
  }

  /** Never fails. */
  async #look(): Promise<void> {
    try {
      const due = this.#plan(this.#watermark.read());
      for (let at = 0; at < due.length; at += MARKERS_AT_ONCE)
        await this.#settle(due.slice(at, at + MARKERS_AT_ONCE));
    } catch (error) {
      this.#context.report.count("MarkerFailedCount");
      this.#warn("failure", `Cannot write a marker, and keeps trying. ${sentence(error)}`);
    }
    this.#mirror();
  }

  /** Rolls the files that markers wait for. Gives the folders to mark, and those to ask the store about. */
  #plan(reading: WatermarkReading): Task[] {
    const { channel, name, sinksOfChannel } = this.#context;
    const { store, delayMs, idleMs, usesLocalTime } = this.#options;
    const pending = new Map(this.#cursors.all(channel.cursors));
    for (const path of this.#notes.keys()) if (!pending.has(path)) this.#notes.delete(path);
    if (pending.size === 0 || isAdopting(channel)) return [];
    const [watermark, heldBy] = usesLocalTime
      ? [reading.deliveredAsOf, "the channel's backlog"]
      : [reading.time, reading.heldBy];
    const unfinished = new Set(unfinishedTargets(channel.cursors, store.uri).flatMap(foldersAbove));
    const now = performance.now();
    const toRoll = new Set<string>();
    const tasks: Task[] = [];
    for (const [path, cursor] of pending) {
      const notes = this.#notes.get(path) ?? {};
      this.#notes.set(path, notes);
      const folder = posix.dirname(path);
      const state = {
        end: cursor.end,
        hasMarker: notes.hasMarker ?? false,
        hasUnfinishedFiles: unfinished.has(folder),
      };
      const step = nextStep(state, watermark, delayMs);
      if (step === "roll") {
        notes.rollAt ??= cursor.isLate ? now + Math.min(LATE_ROLL_MS, idleMs) : now;
        if (now >= notes.rollAt) {
          toRoll.add(folder);
          notes.rollAt = now + Math.min(LATE_ROLL_MS, idleMs);
        }
      }
      if (step === "wait" && Date.now() > cursor.end + delayMs + idleMs + WARNING_MS)
        this.#warn("held", `${folder} has no marker yet, because ${heldBy} is behind.`);
      const isOwn = cursor.sink === name || !sinksOfChannel.includes(cursor.sink);
      const mustAsk = step === "wait" && cursor.isLate && notes.hasMarker === undefined;
      if (now >= (notes.retryAt ?? 0) && (mustAsk || (step === "mark" && isOwn)))
        tasks.push({ path, cursor, notes, mustAsk });
    }
    if (toRoll.size > 0)
      this.#files.rollWhere((key) => foldersAbove(key).some((folder) => toRoll.has(folder)));
    // One that keeps failing must not stand in the way of the others.
    return tasks.sort(
      (a, b) => (a.notes.retryAt ?? 0) - (b.notes.retryAt ?? 0) || a.cursor.end - b.cursor.end,
    );
  }

  async #settle(tasks: readonly Task[]): Promise<void> {
    const { store } = this.#options;
    const { channel, report } = this.#context;
    const written: [string, MarkerCursor][] = [];
    const failures: unknown[] = [];
    const carryOut = async ({ path, cursor, notes, mustAsk }: Task): Promise<void> => {
      try {
        if (mustAsk) {
          notes.hasMarker =
            "exists" in store ? await store.exists(path) : (await store.stat(path)) !== undefined;
          return;
        }
        await store.overwrite(path, Buffer.alloc(0));
        report.count("MarkerWrittenCount");
        Object.assign(notes, { hasMarker: true, rollAt: undefined });
        written.push([path, cursor]);
      } catch (error) {
        notes.retryAt = performance.now() + RETRY_MS;
        // A folder that was deleted is not made again.
        if (codeOf(error) === "ENOENT" && "stat" in store) written.push([path, cursor]);
        else failures.push(error);
      }
    };
    await Promise.all(tasks.map(carryOut));
    let late = 0;
    const update = this.#cursors.marked(written, (events) => {
      late = events;
    });
    if (written.length > 0) await channel.setCursors(update);
    this.#countLate(late);
    if (failures.length > 0) throw failures[0];
  }

  #countLate(events: number): void {
    if (events === 0) return;
    this.#context.report.count("EventLateCount", events);
    this.#warn(
      "late",
      "Events came after the marker of their time. They are stored and counted in EventLateCount, and the marker is written again. A longer hdfs.successDelay would wait for them.",
    );
  }

  #warn(kind: "failure" | "late" | "held", message: string): void {
    if (performance.now() < this.#quietUntil[kind]) return;
    this.#quietUntil[kind] = performance.now() + WARNING_MS;
    this.#context.report.warn(message);
  }

  #ownCursors(): Map<string, string> {
    const isOwn = ([name]: [string, string]): boolean =>
      name === WATERMARK_CURSOR || name.startsWith(MARKER_CURSORS);
    return new Map([...this.#context.channel.cursors].filter(isOwn));
  }

  #mirror(): void {
    const { mirror } = this.#options;
    if (!mirror) return;
    const cursors = this.#ownCursors();
    for (const name of new Set([...cursors.keys(), ...this.#mirrored.keys()]))
      if (cursors.get(name) !== this.#mirrored.get(name)) void mirror.save(name, cursors.get(name));
    this.#mirrored = cursors;
  }
}

interface Task {
  readonly path: string;
  readonly cursor: MarkerCursor;
  readonly notes: FolderNotes;
  /** Whether to find out if the folder has a marker, and not to write one. */
  readonly mustAsk: boolean;
}

function alsoCommitting(take: CursorTake, own: CursorUpdate): CursorTake {
  return {
    batch: take.batch,
    first: take.first,
    commit: (update) => take.commit((current) => [...(update?.(current) ?? []), ...own(current)]),
    rollback: () => take.rollback(),
  };
}

/** A bucket's key starts with its stem, which ends inside a file's name. A schema may follow, after a NUL. */
function folderOf(key: Bucket["key"]): string {
  return posix.dirname(`${key.split("\0", 1)[0]}0`);
}

function foldersAbove(pathOrKey: string): string[] {
  const names = folderOf(pathOrKey).split("/");
  return names.map((_, index) => names.slice(0, index + 1).join("/"));
}
