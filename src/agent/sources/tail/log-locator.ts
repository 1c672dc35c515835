import type { Listing } from "./folder-scanner.ts";
import type { FollowedLog } from "./followed-log.ts";
import type { TailState } from "./tail-state.ts";
import { isGone } from "./watched-folder.ts";

/**
 * Compares each log with a new listing. It takes note of growth and of the renames that leave no doubt, and marks
 * the other logs as in doubt, for the identity rule to decide on.
 */
export class LogLocator {
  /** Set when a listing finds lines that no notice announced. */
  hasMissedWrites = false;
  readonly #state: TailState;
  readonly #due: Set<FollowedLog>;

  /** Logs that have changed are added to `due`. */
  constructor(state: TailState, due: Set<FollowedLog>) {
    this.#state = state;
    this.#due = due;
  }

  async locate(logs: FollowedLog[], seen: Listing, isThorough: boolean): Promise<void> {
    await this.#followArchived(logs, seen);
    for (const log of logs)
      if (!(await this.#checkInPlace(log, seen, isThorough))) await this.#checkMoved(log, seen);
  }

  /** Finds the logs that are finished and unchanged, after a start or a rename, without opening their files. */
  async #followArchived(logs: FollowedLog[], { files }: Listing): Promise<void> {
    const taken = new Set(logs.map(({ file }) => file?.key));
    const free = new Map(
      [...files.values()].filter(({ key }) => !taken.has(key)).map((file) => [file.inode, file]),
    );
    for (const log of logs) {
      const file = log.file ? files.get(log.file.key) : free.get(log.last.inode);
      if (!file || (!log.isInDoubt && file.real === log.last.real) || !log.isArchivedIn(file)) continue;
      free.delete(file.inode);
      const { path } = file.name ?? log.name;
      if (log.isInDoubt || path !== log.name.path)
        await log.progress.resume(async (position) => ({ ...position, path }));
      if (file.name) Object.assign(log, { name: file.name, home: file.real, hasName: true });
      if (!this.#state.open.get(file))
        Object.assign(log, { stage: "safe", activeAt: Math.min(file.modified, Date.now()) });
      Object.assign(log, {
        file,
        last: { ...log.last, real: file.real },
        isInDoubt: false,
        missing: undefined,
      });
    }
  }

  /** Whether the log's file is where it was. If so, notes how it has grown. */
  async #checkInPlace(log: FollowedLog, seen: Listing, isThorough: boolean): Promise<boolean> {
    const { file: was, last } = log;
    const file = was && seen.files.get(was.key);
    if (!file || log.isAway || file.born !== was.born) return false;
    if (file.real !== was.real || file.name?.path !== was.name?.path) return false;
    log.file = file;
    if (log.isPadded && isThorough) this.#due.add(log);
    if (file.size === was.size && file.modified === was.modified) return true;
    const opened = this.#state.open.get(file);
    const isGrown = file.size > Math.max(last.size, was.size);
    this.hasMissedWrites ||= isGrown && !this.#due.has(log);
    this.#due.add(log);
    if (isGrown) log.markActive();
    // A file that was closed is opened again at once, as it may be deleted before its turn.
    if (opened?.encoding !== "text" || file.size < Math.max(last.size, was.size)) log.isInDoubt = true;
    // Also at the same size: it may have been cut and filled again, and then its time is not this log's.
    else if (!(await log.followTo(opened, file.size).catch(() => false))) log.isInDoubt = true;
    else log.last = { ...log.last, modified: file.modified };
    return true;
  }

  /** For a log whose file has moved, or is not listed. */
  async #checkMoved(log: FollowedLog, seen: Listing): Promise<void> {
    const listed = log.file && seen.files.get(log.file.key);
    const opened = this.#state.open.get(log.file);
    if (opened) opened.isPinned = !listed;
    if (listed && (opened || listed.born === log.file?.born)) {
      Object.assign(log, { file: listed, isInDoubt: true, isAway: false, isDeleted: false });
      return;
    }
    const stats = await opened?.handle
      .stat()
      .catch((error: unknown) => (isGone(error) ? undefined : { nlink: 1, size: 0 }));
    const isGrown = opened?.encoding === "text" && !log.isPadded && (stats?.size ?? 0) > log.last.size;
    const isReadOut = log.isAway && log.stage === "safe" && !isGrown;
    if (!stats || !log.file || isReadOut) {
      await this.#state.vacate(log);
      log.isInDoubt = true;
      return;
    }
    if (isGrown && !(await log.followTo(opened, stats.size).catch(() => false))) log.isInDoubt = true;
    if (isGrown || !log.isAway) log.markActive();
    log.file = { ...log.file, size: stats.size };
    log.isAway = true;
    log.isDeleted ||= stats.nlink === 0;
  }
}
