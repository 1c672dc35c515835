import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { HowdahError } from "../../../base/errors.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { FileFeed } from "../files/file-feed.ts";
import { confirm, type Position, startOf } from "../files/position.ts";
import { Evidence } from "./evidence.ts";
import { type FileGroup, isFileOf } from "./file-group.ts";
import { FollowedLog, stampOf } from "./followed-log.ts";
import { BANNER_BYTES, type Decision, identify, type SeenFile } from "./identity.ts";
import { openKept, reportLoss } from "./keeping.ts";
import type { OpenLogFile } from "./open-file.ts";
import { idOf, inodeIn } from "./position-file.ts";
import { type Sightings, Survey, type SurveyOptions } from "./survey.ts";
import type { TailState } from "./tail-state.ts";
import { isGone } from "./watched-folder.ts";
import { ZERO_RUN } from "./zeros.ts";

/** A listing can miss a file that is moving, so a log counts as lost only after this long. */
const LOST_MS = 2000;
/** How long the position of a log that no file has is kept. */
const MISSING_MS = 60_000;

/** A file that is not where it is listed is moving, unless that happens this many times in a row. */
const MAX_MISSES = 5;

type Of<Act> = Extract<Decision<FollowedLog>, { act: Act }>;

const PASSED_OVER = {
  foreign: "is compressed in another way than gzip, and is not read",
  duplicate: "is a compressed copy of a file that is followed, and is not read while that one exists",
};

/** The logs that a `taildir` source follows. It looks at the folders, and does as the identity rule decides. */
export class LogSet {
  /** The logs that wait for a turn. */
  readonly due = new Set<FollowedLog>();
  /** The files that cannot be read, with their errors. */
  readonly unreadable = new Map<string, unknown>();
  /** Set when a listing finds lines that no notice announced. */
  hasMissedWrites = false;
  /** What has asked for a `settle`: a notice, or something that a cached listing cannot explain. */
  need: "none" | "notices" | "thorough" = "none";
  /** When a decision that was put off is due. */
  waitsUntil = Infinity;
  /** How many files the last look saw. */
  fileCount = 0;
  readonly #state: TailState;
  readonly #options: SurveyOptions;
  readonly #feed: FileFeed;
  readonly #report: Reporter;
  readonly #survey: Survey;
  #byReal = new Map<string, FollowedLog>();
  #waiting = new Set<string>();
  #passed = new Set<string>();
  /** How many times in a row each file has not been at the path where it was listed. */
  #misses = new Map<string, number>();
  #unlisted: Sightings["unlisted"] = new Set();
  #nextRank = 0;

  constructor(options: SurveyOptions, state: TailState, feed: FileFeed, report: Reporter) {
    this.#options = options;
    this.#state = state;
    this.#feed = feed;
    this.#report = report;
    const written = (real: string): void => {
      const log = this.#byReal.get(real);
      if (log) this.makeDue(log);
      else if (this.#waiting.has(real)) this.ask("notices");
    };
    this.#survey = new Survey(options, { written, rearranged: () => this.ask("notices") }, report);
  }

  get isListed(): boolean {
    return this.#unlisted.size === 0;
  }

  [Symbol.iterator](): Iterator<FollowedLog> {
    return this.#state.logs.values();
  }

  groupOf({ name }: FollowedLog): FileGroup | undefined {
    return this.#options.groups.find((group) => isFileOf(group, name.path));
  }

  /** Takes up the logs on record, and finds the files. A name on record is not skipped: its file replaced one. */
  async start(skipToEnd: boolean): Promise<void> {
    const { logs } = this.#state;
    for (const [id, { claim }] of this.#feed.files) {
      if (logs.has(id) || !claim) continue;
      const home = join(id.slice(id.indexOf("@") + 1).replace(/#\d+$/, ""), basename(claim.path));
      const last = { inode: inodeIn(id), real: home, size: 0, modified: Date.now(), born: 0 };
      logs.set(
        id,
        new FollowedLog({ id, path: claim.path, home, last, hasName: true, blindUntil: Date.now() }),
      );
    }
    const strays: FollowedLog[] = [];
    for (const log of logs.values()) {
      Object.assign(log, { progress: this.#feed.progressOf(log.id), isInDoubt: true, stage: "active" });
      log.rank = undefined;
      const group = this.groupOf(log);
      if (!group) strays.push(log);
      else log.name = { path: log.name.path, since: this.#options.sinceOf(group) };
      if (group && log.keptAt && !log.file) await openKept(this.#state, log, log.keptAt);
    }
    for (const log of strays.filter(({ keptAt, isDeleted, unread }) => (keptAt || isDeleted) && unread > 0))
      reportLoss(this.#report, log, log.unread, "The file is deleted, and no group matches it any more.");
    // Its position may be that of another source with the same position file, or its group may come back.
    await this.#forget(strays, ({ name }) => existsSync(name.path));
    const recorded = new Set(Array.from(this, ({ name }) => name.path));
    await this.settle(true, (path) => skipToEnd && !recorded.has(path));
  }

  makeDue(log: FollowedLog): void {
    this.due.add(log);
    this.#feed.changed.notify();
  }

  ask(need: "notices" | "thorough"): void {
    if (this.need !== "thorough") this.need = need;
    this.#feed.changed.notify();
  }

  /** For a log whose file is not as it should be. It gets no turn until the rule has decided. */
  doubt(log: FollowedLog): void {
    log.isInDoubt = true;
    this.ask("thorough");
  }

  /** Brings the logs in line with the folders. No log may be in the middle of a read. */
  async settle(isThorough: boolean, skips?: (path: string) => boolean): Promise<void> {
    this.need = "none";
    const logs = [...this];
    const places = new Set(logs.map(({ file }) => file?.name?.path ?? file?.real));
    const folders = logs.flatMap(({ home, last }) => [dirname(home), dirname(last.real)]);
    const seen = await this.#survey.look(isThorough, folders, ({ name, real }) =>
      places.has(name?.path ?? real),
    );
    this.#unlisted = seen.unlisted;
    this.fileCount = seen.files.size;
    await this.#followArchived(logs, seen);
    for (const log of logs)
      if (!(await this.#isSettled(log, seen, isThorough))) await this.#locate(log, seen);
    const evidence = new Evidence(this.#state.open);
    const taken = new Set(logs.map(({ file }) => file?.key));
    await evidence.prepare([...seen.files.values()].filter(({ key, name }) => name && !taken.has(key)));
    const decisions = await evidence.settle(
      identify({ logs, files: [...seen.files.values()], now: Date.now() }),
    );
    const hasChanged = await this.#carryOut(decisions, evidence, skips);
    const started = new Set(
      decisions.flatMap((each) => (each.act === "start" ? (each.file.name?.path ?? []) : [])),
    );
    for (const log of logs)
      if (started.has(log.name.path) || !seen.names.has(log.name.path)) log.hasName = false;
    this.#byReal = new Map(Array.from(this, (log) => [log.file && !log.isAway ? log.file.real : "", log]));
    await this.#state.open.closeAllBut(new Set(Array.from(this, ({ file }) => file?.key)));
    // A file may have waited for just this.
    if (hasChanged && this.#waiting.size > 0) this.ask("thorough");
    if (hasChanged) await this.saveNotes();
    if (isThorough) await this.giveUpMissing();
  }

  /** Reports the logs that no file has had for a while, and later forgets them. */
  async giveUpMissing(isFinal = false): Promise<void> {
    const forgotten: FollowedLog[] = [];
    const unlisted = [...this.#unlisted].map((folder) => join(folder, "/"));
    for (const log of this) {
      if (!log.missing) continue;
      if (unlisted.some((folder) => log.last.real.startsWith(folder) || log.name.path.startsWith(folder)))
        continue;
      const { since, looks } = log.missing;
      const missingMs = isFinal && looks > 1 ? Infinity : Date.now() - since;
      if (missingMs >= MISSING_MS && looks > 1) forgotten.push(log);
      if (log.unread === 0) continue;
      if (missingMs < LOST_MS) this.waitsUntil = Math.min(this.waitsUntil, since + LOST_MS);
      else {
        reportLoss(this.#report, log, log.unread, "The file was deleted, cut or moved out of reach.");
        log.setSize(0);
      }
    }
    await this.#forget(forgotten);
  }

  /** A failure is reported, and reading goes on: the positions are what counts. */
  async saveNotes(): Promise<void> {
    try {
      await this.#state.save();
      this.unreadable.delete(this.#state.folder);
    } catch (error) {
      this.#report.count("GenericProcessingFail");
      this.#report.failing(error, "Until that can be saved, a restart may repeat rotated files.");
      this.unreadable.set(this.#state.folder, error);
    }
  }

  close(): void {
    this.#survey.close();
  }

  /** Finds the logs that are finished and unchanged, after a start or a rename, without opening their files. */
  async #followArchived(logs: FollowedLog[], { files }: Sightings): Promise<void> {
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
  async #isSettled(log: FollowedLog, seen: Sightings, isThorough: boolean): Promise<boolean> {
    const { file: was, last } = log;
    const file = was && seen.files.get(was.key);
    if (!file || log.isAway || file.born !== was.born) return false;
    if (file.real !== was.real || file.name?.path !== was.name?.path) return false;
    log.file = file;
    if (log.isPadded && isThorough) this.due.add(log);
    if (file.size === was.size && file.modified === was.modified) return true;
    const opened = this.#state.open.get(file);
    const isGrown = file.size > Math.max(last.size, was.size);
    this.hasMissedWrites ||= isGrown && !this.due.has(log);
    this.due.add(log);
    if (isGrown) log.markActive();
    // A file that was closed is opened again at once, as it may be deleted before its turn.
    if (opened?.encoding !== "text" || file.size < Math.max(last.size, was.size)) log.isInDoubt = true;
    else if (isGrown && !(await log.isIn(opened).catch(() => false))) log.isInDoubt = true;
    else
      log.last = { ...last, size: isGrown && !log.isPadded ? file.size : last.size, modified: file.modified };
    return true;
  }

  /** For a log whose file has moved, or is not listed. */
  async #locate(log: FollowedLog, seen: Sightings): Promise<void> {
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
    if (isGrown) log.setSize(stats.size);
    if (isGrown || !log.isAway) log.markActive();
    log.file = { ...log.file, size: stats.size };
    log.isAway = true;
    log.isDeleted ||= stats.nlink === 0;
  }

  /** Says whether any log is new, or in another file or place than before. */
  async #carryOut(
    decisions: Decision<FollowedLog>[],
    evidence: Evidence,
    skips: ((path: string) => boolean) | undefined,
  ): Promise<boolean> {
    const passed = new Set<string>();
    const placed: FollowedLog[] = [];
    this.#waiting = new Set();
    this.waitsUntil = Infinity;
    for (const decision of decisions) {
      if (decision.act === "miss") await this.#miss(decision, evidence.moved.size === 0);
      else if (decision.act === "wait")
        this.waitsUntil = Math.min(this.waitsUntil, decision.until ?? Infinity);
      else if (decision.act === "pass") passed.add(this.#pass(decision));
      else {
        const { key } = decision.file;
        const log = await evidence.about(decision.file, async (opened) => {
          if (decision.act === "resume") return this.#resume(decision, opened, evidence.unpacked.has(key));
          // It may have been cut in the middle of the comparisons.
          if (evidence.compared.has(key)) await opened.examine();
          return this.#begin(decision, opened, skips?.(decision.name.path) ?? false);
        });
        if (log) placed.push(log);
        else if (decision.act === "resume") decision.log.isInDoubt = true;
        if (!log && !evidence.errors.has(key)) evidence.moved.set(key, decision.file.real);
      }
    }
    this.#passed = passed;
    const missed = this.#misses;
    this.#misses = new Map();
    for (const [key, real] of evidence.moved) {
      const count = (missed.get(`${key} ${real}`) ?? 0) + 1;
      this.#misses.set(`${key} ${real}`, count);
      if (count < MAX_MISSES) this.ask("thorough");
      else
        evidence.errors.set(
          key,
          new HowdahError("ENOENT", "A file is listed, but is not there when it is opened."),
        );
    }
    for (const path of this.unreadable.keys()) if (path !== this.#state.folder) this.unreadable.delete(path);
    for (const decision of decisions) {
      if (decision.act === "miss") continue;
      const { key, real } = decision.file;
      if (decision.act === "wait") this.#waiting.add(real);
      if (!evidence.errors.has(key)) continue;
      this.unreadable.set(real, evidence.errors.get(key));
      this.#report.count("EventReadFail");
      this.#report.failing(evidence.errors.get(key), `It keeps trying to read ${real}.`);
    }
    this.#rank(placed);
    return placed.length > 0;
  }

  async #miss({ log, isSure }: Of<"miss">, isQuiet: boolean): Promise<void> {
    if (log.file && !log.isAway)
      this.#report.info(`${log.file.real} was cut or replaced, and what it has now is a new log.`);
    // A file that is still listed stays open for the log that it has become.
    if (log.isAway) await this.#state.vacate(log);
    log.file = undefined;
    log.isInDoubt = true;
    log.missing ??= { since: Date.now(), looks: 0 };
    if (!isSure) log.missing = undefined;
    else if (isQuiet) log.missing.looks++;
  }

  #pass({ file, why }: Of<"pass">): string {
    if (this.#passed.has(file.key)) return file.key;
    this.#report.count("FileSkippedCount");
    this.#report.warn(`${file.name?.path ?? file.real} ${PASSED_OVER[why]}.`);
    return file.key;
  }

  async #begin(
    { file, name, home, alike }: Of<"start">,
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
    const log = new FollowedLog({ id, path, home, last: file, hasName: !!file.name, blindUntil: Date.now() });
    log.name = name;
    log.progress = this.#feed.progressOf(id);
    this.#state.logs.set(id, log);
    // A compressed file is skipped without finding out how long its content is.
    if (isSkipped && !isText) log.stamp = stampOf(file);
    this.#place(log, file, opened, log.stamp ? 0 : opened.size);
    await log.progress.resume(async () => undefined, from ?? startOf(path));
    if (!file.name) this.#report.info(`${file.real} is a rotation of ${path} that was not read yet.`);
    if (alike === 0) return log;
    this.#report.count("PossibleDuplicateByteCount", alike);
    this.#report[alike < BANNER_BYTES ? "info" : "warn"](
      `${file.real} starts with ${alike} bytes of another log. Nothing shows it to be that log, so it is read from its start.`,
    );
    return log;
  }

  /** Gives nothing if the file has changed again. */
  async #resume(
    { log, file, shared }: Of<"resume">,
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
    const isText = opened.encoding === "text";
    const length = isText ? await opened.length() : isUnpacked ? offset : last.size;
    const lost = last.size - Math.max(length, offset);
    // While no more than a banner is read, the size may be that of what was written after the cut.
    if (lost > 0 && isText && offset >= BANNER_BYTES)
      reportLoss(this.#report, log, lost, "The file was cut before they were copied or synced.");
    if (shared < offset && shared < last.size && file.inode === last.inode)
      this.#report.warn(`${path} has lost its end, as after a power cut. It is read on from byte ${shared}.`);
    if (shared < offset) log.trail.cut(shared);
    if (log.isAway && log.file?.key !== file.key) await this.#state.vacate(log);
    await progress.resume(carry, startOf(path));
    if (isUnpacked) log.stamp = stampOf(file);
    this.#place(log, file, opened, log.isPadded ? Math.min(last.size, length) : length);
    return log;
  }

  #place(log: FollowedLog, file: SeenFile, opened: OpenLogFile, size: number): void {
    const { inode, real, modified, born, name } = file;
    if (log.file?.key !== file.key || log.keptAt) log.activeAt = Math.min(modified, Date.now());
    else if (size > log.last.size) log.markActive();
    log.last = log.keptAt ? { ...log.last, size } : { inode, real, size, modified, born };
    if (name && !log.isAway) Object.assign(log, { name, home: real, hasName: true });
    Object.assign(log, { file, isInDoubt: false, missing: undefined, stage: "active" });
    opened.isConfirmed = true;
    // Zeros may yet be filled.
    const { head } = opened;
    log.opening = head.includes(ZERO_RUN) || head.at(-1) === 0 ? undefined : [head.length, crc32(head)];
    this.makeDue(log);
  }

  /** Rotated logs come first, then those that are begun, and otherwise the oldest. A rotation that turns up late goes before the live log. */
  #rank(placed: FollowedLog[]): void {
    const isLive = ({ home, last, isAway }: FollowedLog): boolean => last.real === home && !isAway;
    const rotated = new Set(
      placed.filter((log) => log.rank === undefined && !isLive(log)).map(({ home }) => home),
    );
    const byAge = (a: FollowedLog, b: FollowedLog): number =>
      Number(isLive(a)) - Number(isLive(b)) ||
      Math.sign(b.offset) - Math.sign(a.offset) ||
      a.last.modified - b.last.modified ||
      a.last.born - b.last.born ||
      (a.last.real < b.last.real ? -1 : 1);
    const isUnranked = (log: FollowedLog): boolean =>
      log.file !== undefined && (log.rank === undefined || (isLive(log) && rotated.has(log.home)));
    for (const log of [...this].filter(isUnranked).sort(byAge)) log.rank = this.#nextRank++;
  }

  /** The notes go before the cursors: a note alone would be taken for a log that was never read. */
  async #forget(logs: FollowedLog[], keepsPosition?: (log: FollowedLog) => boolean): Promise<void> {
    if (logs.length === 0) return;
    for (const log of logs) {
      await this.#state.vacate(log);
      this.#state.logs.delete(log.id);
      this.due.delete(log);
    }
    await this.saveNotes();
    for (const log of logs) if (!keepsPosition?.(log)) this.#feed.forget(log.id);
  }
}
