/**
 * Replays the queue's files into a running flow. A file is read as a source reads one: each put carries a cursor
 * that counts the file's records so far, and the file is deleted before its cursors are. So a replay that is
 * killed goes on where each channel has got to, and gives none an event twice.
 */

import { sleep, untilAborted } from "../../../base/deadline.ts";
import { codeOf, messageOf } from "../../../base/errors.ts";
import { EventBatch } from "../../../flume/events/batch.ts";
import { FolderLock } from "../../../journal/folder-lock.ts";
import type { AsideRecord, Rejecter } from "../../aside/record.ts";
import { readRecords } from "../../aside/record-file.ts";
import { type QueuedFile, ReplayQueue } from "../../aside/replay-queue.ts";
import type { CursorChannel } from "../../contracts/cursors.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { SourceOutput } from "../../contracts/source.ts";

export const REPLAY_POLL_MS = 500;
const CURSOR_PREFIX = "aside replay 1 ";
/** Files that share the wait for their events to be safe, and the syncs that remove them. */
const FILES_AT_ONCE = 200;
const MAX_BATCH = { events: 1000, bytes: 4 * 1024 * 1024 };

export interface ReplayTarget {
  readonly channels: readonly CursorChannel[];
  /** Where the events that a component rejected go in again. Fails with `ERR_REPLAY` if the flow lacks it. */
  outputFor(component: Rejecter, through: string | undefined): SourceOutput;
}

/** Consecutive records of a file that go in at one place. */
interface RecordBatch {
  readonly output: SourceOutput;
  readonly records: AsideRecord[];
  bytes: number;
}

export class Replayer {
  readonly #queue: ReplayQueue;
  readonly #target: ReplayTarget;
  readonly #report: Reporter;
  readonly #stopping = new AbortController();
  readonly #outputs = new Map<string, SourceOutput>();
  readonly #running: Promise<void>;

  constructor(storeFolder: string, target: ReplayTarget, report: Reporter) {
    this.#queue = new ReplayQueue(storeFolder);
    this.#target = target;
    this.#report = report;
    this.#running = this.#watch(this.#stopping.signal);
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#running;
  }

  async #watch(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        // A folder that cannot be read is reported when an event needs it.
        const waiting = await this.#queue.waiting().catch(() => []);
        if (waiting.length > 0) await this.#replayAll(signal);
        this.#report.working();
      } catch (error) {
        if (!signal.aborted && codeOf(error) !== "ERR_LOCKED")
          this.#report.failing(error, "It keeps trying.");
      }
      await sleep(REPLAY_POLL_MS, { signal }).catch(() => {});
    }
  }

  async #replayAll(signal: AbortSignal): Promise<void> {
    const lock = await FolderLock.acquire(this.#queue.folder);
    try {
      const files = await this.#queue.waiting();
      let count = 0;
      for (let at = 0; at < files.length; at += FILES_AT_ONCE) {
        const done: QueuedFile[] = [];
        for (const file of files.slice(at, at + FILES_AT_ONCE)) {
          if (!(await this.#accepts(file))) continue;
          count += await this.#replay(file, signal);
          done.push(file);
        }
        await untilAborted(this.#safe(), signal);
        await this.#queue.remove(done);
        await this.#forgetRemoved();
      }
      if (count > 0) this.#report.info(`Events that were set aside and are now replayed: ${count}.`);
    } finally {
      await lock.release();
    }
  }

  /** A file is replayed whole or not at all, so that what is listed is what is left. */
  async #accepts(file: QueuedFile): Promise<boolean> {
    try {
      for await (const { component } of readRecords(file.path)) this.#outputFor(component, file.through);
      return true;
    } catch (error) {
      await this.#queue.refuse(file, messageOf(error));
      this.#report.warn(`Cannot replay ${file.path}: ${messageOf(error)}`);
      return false;
    }
  }

  async #replay({ path, id, through }: QueuedFile, signal: AbortSignal): Promise<number> {
    const cursor = CURSOR_PREFIX + id;
    // A batch must not reach across the place where a channel joins in.
    const joins = this.#target.channels.map(({ cursors }) => Number(cursors.get(cursor)));
    let count = 0;
    let run: RecordBatch | undefined;
    const put = async ({ output, records }: RecordBatch): Promise<void> => {
      const end = count;
      await output.put(EventBatch.from(records.map(({ event }) => event)), {
        origin: (index) => records[index]?.origin,
        alreadyHeld: output.cursors.map((cursors) => Number(cursors.get(cursor) ?? 0) >= end),
        cursors: () => [[cursor, String(end)]],
        signal,
        // Backpressure: a replay waits for room until it is stopped.
        timeoutMs: Infinity,
      });
    };
    for await (const record of readRecords(path)) {
      const output = this.#outputFor(record.component, through);
      if (run && (run.output !== output || isFull(run) || joins.includes(count))) {
        await put(run);
        run = undefined;
      }
      run ??= { output, records: [], bytes: 0 };
      run.records.push(record);
      run.bytes += record.event.body.length;
      count++;
    }
    if (run) await put(run);
    return count;
  }

  #outputFor(component: Rejecter, through: string | undefined): SourceOutput {
    const key = JSON.stringify([component, through]);
    const output = this.#outputs.get(key) ?? this.#target.outputFor(component, through);
    this.#outputs.set(key, output);
    return output;
  }

  /** A memory channel's events are safe only once its sinks have them. */
  #safe(): Promise<unknown> {
    const outputs = [...this.#outputs.values()];
    this.#outputs.clear();
    return Promise.all(outputs.map((output) => new Promise<void>((resolve) => output.whenSafe(resolve))));
  }

  async #forgetRemoved(): Promise<void> {
    const wanted = new Set((await this.#queue.files()).map(({ id }) => CURSOR_PREFIX + id));
    for (const channel of this.#target.channels) {
      const names = [...channel.cursors.keys()].filter(
        (name) => name.startsWith(CURSOR_PREFIX) && !wanted.has(name),
      );
      if (names.length > 0) await channel.setCursors(() => names.map((name) => [name, undefined]));
    }
  }
}

function isFull({ output, records, bytes }: RecordBatch): boolean {
  return records.length >= Math.min(MAX_BATCH.events, output.maxBatchSize) || bytes >= MAX_BATCH.bytes;
}
