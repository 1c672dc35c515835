import { dirname } from "node:path";
import type { Reporter } from "../../contracts/reporter.ts";
import type { FileFeed } from "../files/file-feed.ts";
import { confirm, type Position, startOf } from "../files/position.ts";
import { BANNER_BYTES } from "./claims.ts";
import { FollowedLog, openingOf, stampOf } from "./followed-log.ts";
import { reportLoss } from "./keeping.ts";
import type { OpenLogFile } from "./open-file.ts";
import { idOf } from "./position-file.ts";
import type { Decision, SeenFile } from "./scene.ts";
import type { TailState } from "./tail-state.ts";

export type DecisionTo<Act> = Extract<Decision<FollowedLog>, { act: Act }>;

type End = Pick<FollowedLog["last"], "size" | "tail">;

/** Ties a log to the file that the identity rule has found for it, and sets its cursors to match. */
export class LogPlacer {
  readonly #state: TailState;
  readonly #feed: FileFeed;
  readonly #report: Reporter;

  constructor(state: TailState, feed: FileFeed, report: Reporter) {
    this.#state = state;
    this.#feed = feed;
    this.#report = report;
  }

  async begin(
    { file, name, home, alike }: DecisionTo<"start">,
    opened: OpenLogFile,
    skips: boolean,
  ): Promise<FollowedLog> {
    const { path } = name;
    const isSkipped = skips && file.name !== undefined;
    const isText = opened.encoding === "text";
    const from = isSkipped && isText ? await confirm(opened, { path, offset: opened.size }) : undefined;
    let id = idOf(file.inode, dirname(home));
    for (let n = 2; this.#state.logs.has(id) || this.#feed.files.has(id); n++)
      id = `${idOf(file.inode, dirname(home))}#${n}`;
    const blindUntil = (from?.offset ?? 0) < BANNER_BYTES ? undefined : Date.now();
    const log = new FollowedLog({ id, path, home, last: file, hasName: !!file.name, blindUntil });
    log.name = name;
    log.progress = this.#feed.progressOf(id);
    this.#state.logs.set(id, log);
    // A compressed file is skipped without finding out how long its content is.
    if (isSkipped && !isText) log.stamp = stampOf(file);
    this.#place(log, file, opened, log.stamp ? { size: 0 } : opened);
    await log.progress.resume(async () => undefined, from ?? startOf(path));
    if (!file.name) this.#report.info(`${file.real} is a rotation of ${path} that was not read yet.`);
    if (alike === 0) return log;
    this.#report.count("PossibleDuplicateByteCount", alike);
    this.#report[alike < BANNER_BYTES ? "info" : "warn"](
      `${file.real} may start with ${alike} bytes of another log. Nothing shows it to be that log, so it is read from its start.`,
    );
    return log;
  }

  /** Gives nothing if the file has changed again. */
  async resume(
    { log, file, shared, reach, lost, repeated }: DecisionTo<"resume">,
    opened: OpenLogFile,
    isUnpacked: boolean,
  ): Promise<FollowedLog | undefined> {
    const { offset, progress, last } = log;
    const path = file.name?.path ?? log.name.path;
    // The channels and the position file mostly agree, and then one look serves them all.
    const looks = new Map<string, Position | undefined>();
    const carry = async (position: Position): Promise<Position | undefined> => {
      if (position.head === undefined && file.inode !== last.inode) return undefined;
      if (isUnpacked && position.offset === offset) return { ...position, path };
      const isPastEnd = shared < offset && position.offset > shared;
      const wanted = isPastEnd ? { path, offset: shared } : { ...position, path };
      const key = JSON.stringify(wanted);
      if (!looks.has(key)) looks.set(key, await confirm(opened, wanted));
      return looks.get(key);
    };
    const carried = [];
    for (const claim of progress.claims) carried.push(await carry(claim));
    if (offset > 0 && !carried.some(Boolean)) return undefined;
    if (lost > 0) reportLoss(this.#report, log, lost, "The file was cut before they were copied or synced.");
    if (shared < offset && shared < last.size && file.inode === last.inode)
      this.#report.warn(`${path} has lost its end, as after a power cut. It is read on from byte ${shared}.`);
    if (repeated > 0) {
      this.#report.count("PossibleDuplicateByteCount", repeated);
      this.#report.warn(
        `${file.real} is a copy that lacks the end of ${path}. It is read on from byte ${shared}, which may repeat ${repeated} bytes.`,
      );
    }
    if (shared < offset) log.trail.cut(shared);
    if (log.isAway && log.file?.key !== file.key) await this.#state.vacate(log);
    await progress.resume(carry, startOf(path));
    if (shared < offset) log.rewoundTo = shared;
    if (log.rewoundTo !== undefined) {
      const { rewoundTo } = log;
      this.#feed.whenSafe(() => {
        if (log.rewoundTo === rewoundTo) log.rewoundTo = undefined;
      });
    }
    if (isUnpacked) log.stamp = stampOf(file);
    const isMeasured = opened.encoding === "text" && (!log.isPadded || opened.size < last.size);
    const size = isUnpacked ? offset : reach;
    this.#place(log, file, opened, isMeasured ? opened : size === last.size ? last : { size });
    return log;
  }

  #place(log: FollowedLog, file: SeenFile, opened: OpenLogFile, { size, tail }: End): void {
    const { inode, real, modified, born, name } = file;
    if (log.file?.key !== file.key || log.keptAt) log.activeAt = Math.min(modified, Date.now());
    else if (size > log.last.size) log.markActive();
    log.last = log.keptAt ? { ...log.last, size, tail } : { inode, real, size, tail, modified, born };
    if (name && !log.isAway) Object.assign(log, { name, home: real, hasName: true });
    Object.assign(log, {
      file,
      isInDoubt: false,
      missing: undefined,
      oldHomes: undefined,
      merged: 0,
      stage: "active",
    });
    opened.isConfirmed = true;
    log.opening = openingOf(opened.head);
  }
}
