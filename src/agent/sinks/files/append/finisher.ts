/**
 * Finishing a file may truncate it, and that must remove only events that the channel will deliver again.
 *
 * Truncating to the committed length is not enough to ensure that: a channel restored from a backup has an old length
 * for a file that went on growing, and no longer has those events. So the end of each batch is recorded before the
 * batch is written. A file is truncated only if it ends within those pending batches and was never finished.
 */
import { posix } from "node:path";
import { sleep } from "../../../../base/deadline.ts";
import { codeOf } from "../../../../base/errors.ts";
import { backoffMs } from "../../../../net/retry.ts";
import { RETRY_BACKOFF } from "../../../common/backoff.ts";
import { type Reporter, sentence } from "../../../contracts/reporter.ts";
import { hidingPrefix } from "../routing/file-names.ts";
import { type AppendStore, IN_USE_BIT } from "../stores/store.ts";
import type { FileCursor, FileCursors } from "./file-cursors.ts";

/** What this run knows of a file that it wrote. */
export interface WriterOutcome {
  /** Its length, if it was closed in order. */
  readonly closedAt?: number;
  /** A path that reaches it if it was moved. */
  readonly movedTo?: string | undefined;
}

/** One try at publishing a staged file and deleting it. `outcome` is given only for a file's first try. */
export type PublishStaged = (path: string, cursors: FileCursors, outcome?: WriterOutcome) => Promise<void>;

/** Fewer failures than this are a blip, such as a failover. */
const FAILURES_TO_WARN = 4;

/**
 * Truncates files that nobody writes any more to their committed lengths, gives them their final names or has them
 * published, and drops the cursors. It works in the background, and each of its steps can be done again after a crash.
 */
export class Finisher {
  readonly #store: AppendStore;
  readonly #cursors: FileCursors;
  readonly #report: Reporter;
  readonly #publish: PublishStaged | undefined;
  readonly #stopping = new AbortController();
  #hasWarned = false;

  constructor(store: AppendStore, cursors: FileCursors, report: Reporter, publish?: PublishStaged) {
    this.#store = store;
    this.#cursors = cursors;
    this.#report = report;
    this.#publish = publish;
  }

  /** Tries until it succeeds, or until `stopRetrying`. An earlier run's file has no `outcome`. */
  async finish(path: string, outcome?: WriterOutcome): Promise<void> {
    const { signal } = this.#stopping;
    for (let failures = 0; ; failures++) {
      const isLastTry = signal.aborted;
      try {
        await this.#attempt(path, outcome, failures === 0);
        if (failures >= FAILURES_TO_WARN) this.#hasWarned = false;
        return;
      } catch (error) {
        // The file's cursor has gone to the next reader of a Kafka channel's partitions, which finishes it.
        if (codeOf(error) === "ERR_REASSIGNED") return;
        // Such a file may never have been made. If it was, it is empty, and the next start deletes it.
        const cursor = this.#cursors.get(path);
        const isUnwritten = cursor?.id === undefined;
        if (isLastTry && !isUnwritten) this.#report.gaveUp(`${path} is left unfinished. ${sentence(error)}`);
        if (isLastTry) return;
        if (failures >= FAILURES_TO_WARN && !isUnwritten && !cursor.staging) this.#warn(path, error);
        await sleep(backoffMs(RETRY_BACKOFF, failures), { signal }).catch(() => {});
      }
    }
  }

  /** Leaves each file one more try. */
  stopRetrying(): void {
    this.#stopping.abort();
  }

  async #attempt(path: string, outcome: WriterOutcome | undefined, isFirst: boolean): Promise<void> {
    const cursor = this.#cursors.get(path);
    if (!cursor) return;
    if (cursor.staging !== undefined) {
      if (!this.#publish) return this.#report.warn(`The staged file ${path} is left to an hdfs sink.`);
      await this.#publish(path, this.#cursors, isFirst ? outcome : undefined);
    } else if (isFirst && cursor.length > 0 && cursor.length === outcome?.closedAt)
      await this.#markFinished(path, cursor);
    else await this.#recover(path, cursor, outcome);
    await this.#cursors.set(path, undefined);
  }

  async #recover(path: string, cursor: FileCursor, outcome: WriterOutcome | undefined): Promise<void> {
    const found = await this.#store.stat(path);
    if (cursor.id === undefined) {
      // The sink had written nothing, so a file with content is another writer's, which chose the same name.
      if (found && (await this.#store.isEmpty(path))) await this.#store.remove(path);
      return;
    }
    if (found?.ino !== cursor.id) return this.#recoverMissing(path, cursor, outcome?.movedTo);
    const wasFinished = !outcome && cursor.hasInUseBit && !(found.mode & IN_USE_BIT);
    if (wasFinished) return;
    if (await this.#cutBack(path, path, cursor, outcome !== undefined))
      await this.#markFinished(path, cursor);
  }

  /** Truncates the file that was created as `path` and is now `at`. True if it should then get its final name. */
  async #cutBack(path: string, at: string, cursor: FileCursor, isOfThisRun: boolean): Promise<boolean> {
    const store = this.#store;
    await this.#cursors.settle(path);
    if (isOfThisRun && cursor.length === 0 && at === path) return store.remove(at).then(() => false);
    const size = await store.recover(at, cursor.length);
    if (size < cursor.length) {
      this.#report.gaveUp(
        `${path} has ${size} bytes, but ${cursor.length} were stored in it, so events are lost. It keeps this name, as it may end inside an event.`,
      );
      return false;
    }
    // Release 0.1.0 recorded no batches, so only an in-use name shows that its file was never finished.
    const isUnproven = !cursor.pending && path !== cursor.target;
    const ends = [cursor.length, ...(cursor.pending ?? []), ...(isUnproven ? [size] : [])];
    if (size > Math.max(...ends)) {
      this.#report.warn(
        `${path} has ${size} bytes, more than this channel has a record of, as after a restore from a copy. It is not cut, so it may repeat events or end inside one.`,
      );
      return true;
    }
    const length = cursor.isChannelLost ? Math.max(...ends.filter((end) => end <= size)) : cursor.length;
    if (length < size && cursor.isChannelLost) {
      await this.#saveTail(path, length, "torn", "ended inside a batch from a memory channel");
    } else if (length < size && isUnproven) {
      await this.#saveTail(
        path,
        length,
        "cut",
        "has an uncommitted end from release 0.1.0, which repeats events unless the channel was restored from a copy",
      );
    }
    if (length === 0 && at === path) await store.remove(at);
    else if (length < size) await store.truncate(at, length);
    return length > 0;
  }

  /** Keeps bytes that must leave the file, but may be the only copy of their events. */
  async #saveTail(path: string, start: number, extension: string, why: string): Promise<void> {
    const { dir, base } = posix.parse(path);
    const copy = posix.join(dir, `${hidingPrefix(base)}${base}.${extension}`);
    await this.#store.copyTail(path, start, copy);
    this.#report.warn(`${path} ${why}. That part is moved to ${copy}.`);
  }

  async #recoverMissing(path: string, cursor: FileCursor, movedTo: string | undefined): Promise<void> {
    const { store, target, id, length, pending } = cursor;
    if (movedTo !== undefined && (await this.#store.stat(movedTo))?.ino === id) {
      await this.#cutBack(path, movedTo, cursor, true);
      if (cursor.hasInUseBit) await this.#clearInUseBit(movedTo);
      return this.#report.warn(`${path} was moved while in use. It is closed where it is now.`);
    }
    if ((await this.#store.stat(target))?.ino === id) return;
    if (store !== this.#store.uri) {
      const steps = length === 0 ? "delete it" : `truncate it to ${length} bytes and name it ${target}`;
      this.#report.warn(`The sink now writes elsewhere. If ${store}${path} is still there, ${steps}.`);
    } else if (length > 0) {
      const repeats = pending?.length && !cursor.isChannelLost;
      const advice = repeats ? ` If it was moved, what it holds past ${length} bytes is stored again.` : "";
      this.#report.warn(`${path} was moved or deleted while in use.${advice}`);
    }
  }

  async #markFinished(path: string, { target, hasInUseBit }: FileCursor): Promise<void> {
    await (hasInUseBit ? this.#clearInUseBit(path) : this.#rename(path, target));
  }

  async #clearInUseBit(path: string): Promise<void> {
    const found = await this.#store.stat(path);
    if (found) await this.#store.chmod(path, found.mode & 0o777);
  }

  /** Another writer may have used the name since, and then the number in it is raised. */
  async #rename(path: string, target: string): Promise<void> {
    if (path === target) return;
    try {
      await this.#store.rename(path, target);
    } catch (error) {
      const next = target.replace(/\d{13}(?!.*\d{13})/, (number) => String(Number(number) + 1));
      if (codeOf(error) !== "EEXIST" || next === target) throw error;
      await this.#rename(path, next);
    }
  }

  #warn(path: string, error: unknown): void {
    if (this.#hasWarned || this.#report.isFailing) return;
    this.#hasWarned = true;
    this.#report.warn(`Cannot finish ${path} yet, and keeps trying. ${sentence(error)}`);
  }
}
