import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { HowdahError } from "../../../base/errors.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { FileFeed } from "../files/file-feed.ts";
import { Evidence } from "./evidence.ts";
import { type FileGroup, isFileOf } from "./file-group.ts";
import { FolderScanner, type Listing, type ScanOptions } from "./folder-scanner.ts";
import { FollowedLog } from "./followed-log.ts";
import { identify } from "./identity.ts";
import { openKept, reportLoss } from "./keeping.ts";
import { LogLocator } from "./log-locator.ts";
import { type DecisionTo, LogPlacer } from "./log-placer.ts";
import { inodeIn } from "./position-file.ts";
import { rotatedFrom } from "./rotated-names.ts";
import type { Decision } from "./scene.ts";
import type { TailState } from "./tail-state.ts";
import { UnsettledFiles } from "./unsettled.ts";

/** A listing can miss a file that is moving, so a log counts as lost only after this long. */
const LOST_MS = 2000;
/** How long the position of a log that no file has is kept. */
const MISSING_MS = 60_000;

/** A file that is not where it is listed is moving, unless that happens this many times in a row. */
const MAX_MISSES = 5;

const PASSED_OVER = {
  foreign: "is compressed in another way than gzip, and is not read",
  duplicate: "is a compressed copy of a file that is followed, and is not read while that one exists",
  unsure:
    "may be a rotation of a log that has vanished, or another program's log, and is not read. If it is a rotation, make the group's pattern match it",
};

/** The logs that a `taildir` source follows. It looks at the folders, and does as the identity rule decides. */
export class LogSet {
  /** The logs that wait for a turn. */
  readonly due = new Set<FollowedLog>();
  /** The files that cannot be read, with their errors. */
  readonly unreadable = new Map<string, unknown>();
  /** What has asked for a `settle`: a notice, or something that a cached listing cannot explain. */
  need: "none" | "notices" | "thorough" = "none";
  /** When a decision that was put off is due. */
  waitsUntil = Infinity;
  /** How many files the last look saw. */
  fileCount = 0;
  readonly #state: TailState;
  readonly #options: ScanOptions;
  readonly #feed: FileFeed;
  readonly #report: Reporter;
  readonly #scanner: FolderScanner;
  readonly #locator: LogLocator;
  readonly #placer: LogPlacer;
  readonly #unsettled = new UnsettledFiles();
  #byReal = new Map<string, FollowedLog>();
  #waiting = new Set<string>();
  /** The new files that wait for the folder to settle. They stay open. */
  #putOff: DecisionTo<"start">[] = [];
  #passed = new Set<string>();
  /** How many times in a row each file has not been at the path where it was listed. */
  #misses = new Map<string, number>();
  #unlisted: Listing["unlisted"] = new Set();
  #nextRank = 0;

  constructor(options: ScanOptions, state: TailState, feed: FileFeed, report: Reporter) {
    this.#options = options;
    this.#state = state;
    this.#feed = feed;
    this.#report = report;
    this.#locator = new LogLocator(state, this.due);
    this.#placer = new LogPlacer(state, feed, report);
    const written = (real: string): void => {
      const log = this.#byReal.get(real);
      if (log) this.makeDue(log);
      else if (this.#waiting.has(real)) this.ask("notices");
    };
    this.#scanner = new FolderScanner(options, { written, rearranged: () => this.ask("notices") }, report);
  }

  get isListed(): boolean {
    return this.#unlisted.size === 0;
  }

  /** Whether a listing has found lines that no notice announced, since this was last called. */
  takeMissedWrites(): boolean {
    const { hasMissedWrites } = this.#locator;
    this.#locator.hasMissedWrites = false;
    return hasMissedWrites;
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
    const places = new Set(Array.from(this, ({ file }) => file?.name?.path ?? file?.real));
    const folders = [...this].flatMap(({ home, last, oldHomes = [] }) =>
      [home, last.real, ...oldHomes].map(dirname),
    );
    const seen = await this.#scanner.look(isThorough, folders, ({ name, real }) =>
      places.has(name?.path ?? real),
    );
    this.#unlisted = seen.unlisted;
    this.fileCount = seen.files.size;
    await this.#beginVanished(seen);
    const logs = [...this];
    await this.#locator.locate(logs, seen, isThorough);
    const evidence = new Evidence(this.#state.open);
    const taken = new Set(logs.map(({ file }) => file?.key));
    const doubted = logs.flatMap(({ file, isInDoubt }) => (file && isInDoubt ? file : []));
    await evidence.prepare([
      ...doubted,
      ...[...seen.files.values()].filter(({ key, name }) => name && !taken.has(key)),
    ]);
    const decisions = await evidence.settle(
      identify({ logs, files: [...seen.files.values()], now: Date.now() }),
    );
    const waiting = await this.#unsettled.affect(
      decisions.filter((decision) => isWeighty(decision, skips)),
      async (concern) => [
        ...(await this.#scanner.changesAmong(concern)),
        ...(await evidence.changesAmong(concern)),
      ],
    );
    const standing = decisions.filter((decision) => !waiting.has(decision));
    const hasChanged = await this.#carryOut(standing, evidence, skips);
    if (waiting.size > 0) {
      this.waitsUntil = Date.now();
      this.ask("thorough");
    }
    const started = new Set(
      standing.flatMap((each) => (each.act === "start" ? (each.file.name?.path ?? []) : [])),
    );
    for (const log of logs)
      if (started.has(log.name.path) || !seen.names.has(log.name.path)) log.hasName = false;
    this.#byReal = new Map(Array.from(this, (log) => [log.file && !log.isAway ? log.file.real : "", log]));
    this.#putOff = [...waiting]
      .filter((each) => each.act === "start")
      .filter(({ file }) => !taken.has(file.key));
    await this.#state.open.closeAllBut(new Set([...this, ...this.#putOff].map(({ file }) => file?.key)));
    // A file may have waited for just this.
    if (hasChanged && this.#waiting.size > 0) this.ask("thorough");
    if (hasChanged) await this.saveNotes();
    else if (evidence.hasFoundCopy) void this.saveNotes();
    await this.#searchBelow(logs.filter(({ file, isInDoubt, oldHomes }) => !file && isInDoubt && !oldHomes));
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
        const lost = Math.min(log.unread, log.last.size - log.merged);
        reportLoss(this.#report, log, lost, "The file was deleted, cut or moved out of reach.");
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
    this.#scanner.close();
  }

  /** Has the next look take in the folders that these logs may have been rotated into. */
  async #searchBelow(missing: FollowedLog[]): Promise<void> {
    const found = new Map<string, string[]>();
    for (const folder of new Set(missing.map(({ home }) => dirname(home)))) {
      for (const path of await this.#scanner.rotatedNamesBelow(folder)) {
        const home = join(folder, basename(path));
        found.set(home, [...(found.get(home) ?? []), path]);
      }
    }
    for (const log of missing) log.oldHomes = found.get(log.home) ?? [];
    if (missing.some(({ home }) => found.has(home))) this.ask("thorough");
  }

  /** A new live file that has gone out of the rule's sight while it waited is a log, unless it replaced one. */
  async #beginVanished({ files }: Listing): Promise<void> {
    for (const start of this.#putOff.splice(0)) {
      const { file, home } = start;
      const [opened, now] = [this.#state.open.get(file), files.get(file.key)];
      const isInSight = now && (now.name || rotatedFrom(now.real).includes(home));
      if (!opened || isInSight || rotatedFrom(file.real).length > 0) continue;
      const former = [...this].find((log) => log.hasName && log.home === home);
      const isNew = opened.examine().then(async () => !(await former?.isIn(opened)));
      if (!(await isNew.catch(() => false))) continue;
      if (former) former.hasName = false;
      (await this.#placer.begin(start, opened, false)).isInDoubt = true;
    }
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
          if (decision.act === "resume")
            return this.#placer.resume(decision, opened, evidence.unpacked.has(key));
          return this.#placer.begin(decision, opened, skips?.(decision.name.path) ?? false);
        });
        if (log) placed.push(log);
        else if (decision.act === "resume") decision.log.isInDoubt = true;
        if (!log && !evidence.errors.has(key)) evidence.moved.set(key, decision.file.real);
      }
    }
    this.#passed = passed;
    const taken = new Set(placed.map(({ last }) => `${last.inode} ${last.real}`));
    for (const decision of decisions)
      if (decision.act === "miss" && taken.has(`${decision.log.last.inode} ${decision.log.last.real}`))
        decision.log.giveUpInode();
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
    for (const log of placed) this.makeDue(log);
    return placed.length > 0;
  }

  async #miss({ log, isSure, merged }: DecisionTo<"miss">, isQuiet: boolean): Promise<void> {
    if (log.file && !log.isAway)
      this.#report.info(`${log.file.real} was cut or replaced, and what it has now is a new log.`);
    // A file that is still listed stays open for the log that it has become.
    if (log.isAway) await this.#state.vacate(log);
    log.file = undefined;
    log.isInDoubt = true;
    log.merged = Math.max(log.merged, merged);
    if (log.merged >= log.last.size) log.setSize(0);
    log.missing ??= { since: Date.now(), looks: 0 };
    if (!isSure) log.missing = undefined;
    else if (isQuiet) log.missing.looks++;
  }

  #pass({ file, why }: DecisionTo<"pass">): string {
    if (this.#passed.has(file.key)) return file.key;
    this.#report.count("FileSkippedCount");
    this.#report.warn(`${file.name?.path ?? file.real} ${PASSED_OVER[why]}.`);
    return file.key;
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

/** Whether a decision would do harm if the files were not as they seemed. A start at a file's end cannot be put off. */
function isWeighty(decision: Decision<FollowedLog>, skips?: (path: string) => boolean): boolean {
  if (decision.act === "miss") return decision.log.file !== undefined || decision.log.unread > 0;
  return decision.act === "resume" || (decision.act === "start" && !skips?.(decision.name.path));
}
