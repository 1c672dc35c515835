/**
 * Decides which file holds which log, so that each line is sent once whatever rotation does.
 *
 * A log is what a program wrote to one file, from its first byte on. Rotation renames, copies, compresses or
 * replaces that file, and gives its name and its inode to other logs. Flume goes by name and inode, and so repeats
 * a copy and skips the start of a file that got an old inode. Going by content alone fails too, as two logs may
 * start with the same banner. So the rule asks for both:
 *
 *   A log goes on in a file that holds what was read of it, and that has its inode, or has taken its place, or is
 *   named after it. Any other file is a new log, if a group matches it or it is a rotation of a name that one does.
 *
 * The invariant: bytes are skipped only where checksums show that they were read. When the evidence is unclear, the
 * file is read from its start, and the possible repeat is counted.
 *
 * The rule is a pure function. It yields a question when it needs to know a file's content (evidence.ts answers),
 * and returns decisions (log-set.ts carries them out).
 */
import { FreeFiles, isOld, isRotationOf, tookPlaceOf } from "./free-files.ts";
import { namedAfter, rotatedFrom, uncompressedName } from "./rotated-names.ts";
import type {
  Answer,
  Decision,
  Encoding,
  KnownLog,
  Likeness,
  MatchedName,
  Overlap,
  Question,
  Scene,
  SeenFile,
} from "./scene.ts";

/** Fewer equal bytes than this may be no more than a banner that every log of a program starts with. */
export const BANNER_BYTES = 4096;
/** For this long after its last change, a copy may turn out to be the first half of a rotation. */
export const COPY_GRACE_MS = 5000;

type Asking<Log, T> = Generator<Question<Log>, T, Answer>;

/** Logs that are in no doubt, and files that are no log's, are left out of the decisions. */
export function identify<Log extends KnownLog>(scene: Scene<Log>): Asking<Log, Decision<Log>[]> {
  return new Identification(scene).decide();
}

interface Match {
  readonly file: SeenFile;
  readonly shared: number;
}

class Identification<Log extends KnownLog> {
  readonly #scene: Scene<Log>;
  readonly #free: FreeFiles;
  readonly #matches = new Map<Log, Match>();
  /** Copies of a file that still has what they do. */
  readonly #copies = new Map<SeenFile, Pick<KnownLog, "isDeleted">>();
  readonly #unreadable = new Set<SeenFile>();
  /** The files that may have a log whose own file cannot be read now. */
  readonly #deferred = new Set<SeenFile>();
  /** The files that start as a log does and then go on otherwise, as when a cut left the same banner. */
  readonly #missed = new Set<SeenFile>();
  /** For each file, how many of its first bytes some log is known to share. */
  readonly #alike = new Map<SeenFile, number>();
  /** The logs whose unread bytes will be read as another's. */
  readonly #merged = new Set<Log>();
  #byReal: Map<string, SeenFile> | undefined;
  /** The files that logs had before this look. */
  #followed: FreeFiles | undefined;

  constructor(scene: Scene<Log>) {
    this.#scene = scene;
    const settled = new Set(scene.logs.map(({ file, isInDoubt }) => (isInDoubt ? undefined : file?.key)));
    this.#free = new FreeFiles(scene.files.filter(({ key }) => !settled.has(key)));
  }

  *decide(): Asking<Log, Decision<Log>[]> {
    const decisions: Decision<Log>[] = [];
    // Of two logs that fit one file, the one with more evidence gets it.
    const logs = this.#scene.logs
      .filter((log) => log.isInDoubt || this.#mayHaveCopy(log))
      .sort((a, b) => b.offset - a.offset);
    const owns = new Map<Log, SeenFile | undefined>();
    for (const log of logs) {
      const own = log.file ?? this.#free.withInode(log.last.inode).find((file) => mayBeOwn(file, log));
      const likeness = own && (yield* this.#likeness(own, log));
      if (own && !likeness) {
        this.#free.delete(own);
        decisions.push({ act: "wait", file: own });
        for (const file of this.#free.relativesOf(
          log,
          (other) => isRotationOf(other, log) || tookPlaceOf(other, log),
        ))
          this.#deferred.add(file);
        continue;
      }
      owns.set(log, own);
      if (own && likeness?.holdsAll) this.#assign(log, own, log.offset);
      else if (own && !log.isInDoubt && !log.isDeleted) this.#free.add(own);
    }
    const isHeld = (log: Log): boolean => log.isDeleted && this.#matches.has(log);
    for (const [log, own] of owns)
      if (own && this.#matches.has(log) && !log.isDeleted) yield* this.#findCopies(log, own);
    const unmatched = [...owns].filter(([log]) => !this.#matches.has(log));
    // A deleted log claims files too, and must not take the copy of a log that has more evidence.
    const claimants = [...[...owns].filter(([log]) => isHeld(log)), ...unmatched];
    for (const [log, own] of claimants.sort(([a], [b]) => b.offset - a.offset))
      yield* own && isHeld(log) ? this.#findCopies(log, own) : this.#findSuccessor(log, own);
    yield* this.#rematch(unmatched);
    for (const [log, own] of unmatched) if (own && !this.#matches.has(log)) yield* this.#findEarlyCopy(log);
    for (const [log, own] of owns) {
      const match = this.#matches.get(log);
      if (!match)
        decisions.push({
          act: "miss",
          log,
          merged: this.#merged.has(log) ? log.last.size : yield* this.#lengthOfFollowedCopy(log),
          isSure: this.#free.relativesOf(log, (file) => this.#isPending(file)).length === 0,
        });
      else if (log.isInDoubt || match.file !== own || match.shared < log.offset)
        decisions.push({ act: "resume", log, ...match });
    }
    return [...decisions, ...(yield* this.#decideOnRest())];
  }

  /** By names and times alone, so that a new file does not have each earlier rotation of its log opened. */
  #mayHaveCopy(log: Log): boolean {
    const { file: own, last } = log;
    if (this.#free.size === 0) return false;
    if (!own || log.isDeleted) return this.#free.relativesOf(log, (file) => !isOld(file, log)).length > 0;
    if (uncompressedName(own.real)) return false;
    const mayBeCompressedCopy = (file: SeenFile): boolean =>
      file.modified >= last.modified && uncompressedName(file.real) !== undefined;
    return (
      this.#free.namedAfter(own.real).some((file) => !isOld(file, log)) ||
      this.#free.relativesOf(log, mayBeCompressedCopy).length > 0
    );
  }

  /** For a log that its own file holds. A relative is a copy of it, another log, or the file that replaces it. */
  *#findCopies(log: Log, own: SeenFile): Asking<Log, void> {
    /** A rotation that has all of it, and so may be where it goes on. */
    let rotation: SeenFile | undefined;
    for (const file of this.#free.relativesOf(log, (other) => !isOld(other, log))) {
      const isOwnText = (yield* this.#encoding(own)) === "text";
      const isInPlace = tookPlaceOf(file, log);
      const mayBeCopy = log.isDeleted || (!isInPlace && namedAfter(file.real).includes(own.real));
      const isGzip = (yield* this.#encoding(file)) === "gzip";
      if (!mayBeCopy && !(isGzip && file.modified >= own.modified)) continue;
      // Comparing two gzip files is costly, and can wait until the deleted one is read out.
      if (log.isDeleted && !isOwnText && isGzip) this.#copies.set(file, log);
      if (this.#copies.has(file) || !isOwnText || this.#isBeingCompressed(file)) continue;
      const overlap = (yield { ask: "overlap", file, log, own }) as Overlap | undefined;
      const hasAll = overlap === "beyond" || (overlap === "within" && file.size === own.size);
      // Where a whole folder is synced, the longer copy may arrive before the file that replaces the original.
      const isAhead = !isGzip && file.modified > own.modified && this.#isFresh(file);
      if (overlap === undefined) this.#unreadable.add(file);
      else if (isInPlace) {
        if (!hasAll || own.size === 0 || (rotation && !(yield* this.#isCopyOf(file, rotation, own.size))))
          continue;
        return this.#assign(log, file, log.offset);
      } else if (overlap === "within" || (hasAll && (log.isDeleted || isAhead))) {
        this.#copies.set(file, log);
        if (hasAll && isLaterRotationOf(file, log)) rotation ??= file;
      } else if (log.isDeleted) continue;
      else if ((yield* this.#likeness(own, log))?.holdsAll === false) {
        // The cut of a `copytruncate` has come just now.
        this.#unassign(log);
        this.#alike.delete(own);
        for (const [copy, original] of this.#copies) if (original === log) this.#copies.delete(copy);
        return;
      } else if (log.offset > 0 && (yield* this.#likeness(file, log))?.holdsAll) this.#missed.add(file);
    }
  }

  /** Whether a rotation was copied from the file that replaced a log of `size` bytes: both have the same rest. */
  *#isCopyOf(replacement: SeenFile, rotation: SeenFile, size: number): Asking<Log, boolean> {
    return rotation.size > size && (yield { ask: "overlap", file: rotation, own: replacement }) === "within";
  }

  /** For a log whose own file is gone, or no longer has all that was read. */
  *#findSuccessor(log: Log, own: SeenFile | undefined): Asking<Log, void> {
    // An old rotation may start with the same banner, but with no more than that. One made before the log is no copy of it.
    const mayHold = (file: SeenFile): boolean =>
      !isOld(file, log) || (log.offset >= BANNER_BYTES && !(file.born > 0 && file.born < log.last.born));
    const relatives: SeenFile[] = [];
    for (const file of this.#free.relativesOf(log, (other) => other !== own && mayHold(other))) {
      if (this.#isPending(file)) continue;
      // A rotation that has only the banner also looks like a copy of the next log.
      if (!this.#copies.has(file) || (yield { ask: "length", file, length: log.last.size }))
        relatives.push(file);
    }
    if (log.offset === 0) {
      // Nothing is skipped here. This only tells that the log is not lost.
      const successors = relatives.filter((file) => isRotationOf(file, log) || tookPlaceOf(file, log));
      for (const file of successors.sort((a, b) => a.modified - b.modified)) {
        if (log.last.size === 0 || file.modified < log.last.modified) continue;
        if ((yield* this.#likeness(file, log))?.holdsAll) return this.#assign(log, file, 0);
      }
      return;
    }
    const left = (own && (yield* this.#likeness(own, log))?.shared) ?? 0;
    let best: Match | undefined;
    let isBanner = false;
    for (const file of relatives) {
      const likeness = yield* this.#likeness(file, log);
      if (!likeness) continue;
      const { holdsAll, shared, endsThere } = likeness;
      if (holdsAll)
        return this.#assign(log, yield* this.#fileOrReplacement(file, log, relatives), log.offset);
      isBanner ||= shared >= left && !endsThere;
      if (tookPlaceOf(file, log) || shared <= Math.max(left, best?.shared ?? 0)) continue;
      // A copy lacks the lines that were written, and maybe read, before the cut.
      const signs = [isRotationOf(file, log), endsThere, isMostOf(log, shared)];
      if (signs.filter(Boolean).length >= 2) best = { file, shared };
    }
    if (best) this.#assign(log, best.file, best.shared);
    if (best || !own || !this.#free.has(own)) return;
    // A power cut takes a file's end. Or that was found before a restart, and the new cursor was not stored.
    if ((isMostOf(log, left) && !isBanner) || left === log.rewoundTo) this.#assign(log, own, left);
  }

  /** `file` holds a log, but so may a file that has taken the log's place. Gives the one in which it goes on. */
  *#fileOrReplacement(file: SeenFile, log: Log, relatives: readonly SeenFile[]): Asking<Log, SeenFile> {
    const replacement = relatives.find((other) => other !== file && tookPlaceOf(other, log));
    if (!replacement) return file;
    // `app-2.log` is named after `app.log`, and may share no more with it than the banner.
    const mayBeSibling = file.name && !isRotationOf(file, log) && log.offset < BANNER_BYTES;
    if (mayBeSibling && (yield* this.#likeness(replacement, log))?.holdsAll) return replacement;
    // The replacement may have been copied just now, and have yet to be cut.
    if (!this.#isFresh(file) || !(yield* this.#isCopyOf(replacement, file, log.last.size))) return file;
    this.#copies.set(file, { isDeleted: false });
    return replacement;
  }

  /** A log of which only a banner was read fits any rotation, and may have got the only one that another log fits. */
  *#rematch(logs: readonly [Log, SeenFile | undefined][]): Asking<Log, void> {
    const unsure = logs.filter(([log]) => log.offset < BANNER_BYTES);
    const takers = new Map(unsure.map((entry) => [this.#matches.get(entry[0])?.file, entry]));
    for (const [log, own] of unsure.filter(([each]) => !this.#matches.has(each))) {
      for (const file of this.#free.takenRotationsOf(log)) {
        const [rival, rivalsOwn] = takers.get(file) ?? [];
        const taken = rival && this.#matches.get(rival);
        if (!rival || !taken || this.#matches.has(log)) continue;
        this.#unassign(rival);
        yield* this.#findSuccessor(log, own);
        if (this.#matches.has(log)) yield* this.#findSuccessor(rival, rivalsOwn);
        const other = this.#matches.get(rival);
        if (other?.shared === taken.shared && isRotationOf(other.file, rival)) continue;
        // One file may have the rest of either. If the rival is known to have no more, nothing is known to be lost.
        if (this.#matches.has(log) && rival.offset >= rival.last.size) this.#merged.add(log);
        this.#unassign(log);
        this.#unassign(rival);
        this.#assign(rival, taken.file, taken.shared);
      }
    }
  }

  /**
   * For a log that was cut before any of it was read. Its copy is older than its last write if the program wrote
   * between the copy and the cut. An earlier rotation is older too, so the other logs have chosen first.
   */
  *#findEarlyCopy(log: Log): Asking<Log, void> {
    if (log.offset > 0 || log.last.size === 0) return;
    const mayBeCopy = (file: SeenFile): boolean =>
      isLaterRotationOf(file, log) && !isOld(file, log) && !this.#copies.has(file) && !this.#isPending(file);
    for (const file of this.#free.relativesOf(log, mayBeCopy).sort((a, b) => b.modified - a.modified))
      if ((yield* this.#likeness(file, log))?.holdsAll) return this.#assign(log, file, 0);
  }

  /** A copy becomes a log of its own if the cut is slow to follow. What it has of the original is not lost. */
  *#lengthOfFollowedCopy(log: Log): Asking<Log, number> {
    const { last, offset } = log;
    // Once the name has passed on, a rotation may be of the next log.
    if (!log.hasName || last.size <= offset) return 0;
    this.#followed ??= new FreeFiles(this.#scene.logs.flatMap(({ file }) => file ?? []));
    const mayBeCopy = (file: SeenFile): boolean =>
      isLaterRotationOf(file, log) &&
      !uncompressedName(file.real) &&
      (offset >= BANNER_BYTES || file.modified >= last.modified);
    for (const file of this.#followed.relativesOf(log, mayBeCopy))
      if ((yield* this.#likeness(file, log))?.holdsAll) return file.size;
    return 0;
  }

  *#decideOnRest(): Asking<Log, Decision<Log>[]> {
    const decisions: Decision<Log>[] = [];
    const families = this.#families();
    for (const file of this.#free) {
      const home = file.name ? file.real : rotatedFrom(file.real).find((other) => families.has(other));
      const family = families.get(home ?? "");
      const name = file.name ?? family?.name;
      const isMissed =
        family &&
        file.modified > family.name.since &&
        (file.modified <= family.until || this.#missed.has(file));
      if (home === undefined || !name || !(file.name || isMissed)) continue;
      const decision = yield* this.#reasonNotToStart(file);
      const alike = this.#copies.has(file) ? file.size : (this.#alike.get(file) ?? 0);
      if (decision !== "ignore") decisions.push(decision ?? { act: "start", file, name, home, alike });
    }
    return decisions;
  }

  /** What keeps a file from being a new log. */
  *#reasonNotToStart(file: SeenFile): Asking<Log, Decision<Log> | "ignore" | undefined> {
    const graceEnd = { act: "wait", file, until: file.changed + COPY_GRACE_MS } as const;
    if (this.#isBeingCompressed(file)) return graceEnd;
    const encoding = yield* this.#encoding(file);
    if (!encoding || this.#unreadable.has(file) || this.#deferred.has(file)) return { act: "wait", file };
    if (encoding === "foreign") {
      const hasVanished = (log: Log): boolean =>
        log.isInDoubt && !this.#matches.has(log) && log.hasName && isRotationOf(file, log);
      return file.name || this.#scene.logs.some(hasVanished)
        ? { act: "pass", file, why: "foreign" }
        : "ignore";
    }
    yield* this.#compareWithNew(file);
    const original = this.#copies.get(file);
    if (file.size === 0 && (original || !file.name)) return { act: "wait", file };
    if (!original) return undefined;
    if (!original.isDeleted && this.#isFresh(file)) return graceEnd;
    if (original.isDeleted || !file.name) return { act: "wait", file };
    return encoding === "gzip" ? { act: "pass", file, why: "duplicate" } : undefined;
  }

  /** The source may first see a log in the middle of its rotation, when there are two files of it. */
  *#compareWithNew(file: SeenFile): Asking<Log, void> {
    for (const own of namedAfter(file.real).flatMap((real) => this.#at(real) ?? [])) {
      if (!this.#free.has(own) || !(own.name || own.real === uncompressedName(file.real))) continue;
      if ((yield { ask: "overlap", file, own }) === "within") this.#copies.set(file, { isDeleted: false });
    }
  }

  /**
   * The names whose rotations are followed, by where they lead. A rotation that no log holds was missed, unless it
   * was written later than the log that has the name now began.
   */
  #families(): Map<string, { name: MatchedName; until: number }> {
    const families = new Map<string, { name: MatchedName; until: number }>();
    for (const { home, name } of this.#scene.logs) families.set(home, { name, until: Infinity });
    for (const { real, name } of this.#scene.files) if (name) families.set(real, { name, until: Infinity });
    for (const log of this.#scene.logs) {
      const file = this.#matches.get(log)?.file ?? log.file;
      const isLive = file?.real === log.home && !log.isDeleted && !this.#free.has(file);
      if (isLive && log.offset > 0) families.set(log.home, { name: log.name, until: log.blindUntil });
    }
    return families;
  }

  #assign(log: Log, file: SeenFile, shared: number): void {
    this.#matches.set(log, { file, shared });
    this.#free.delete(file);
  }

  #unassign(log: Log): void {
    const file = this.#matches.get(log)?.file;
    if (file) this.#free.add(file);
    this.#matches.delete(log);
  }

  /** Whether another look will tell more of a file. */
  #isPending(file: SeenFile): boolean {
    const original = this.#copies.get(file);
    if (original) return original.isDeleted || this.#isFresh(file);
    return this.#deferred.has(file) || this.#isBeingCompressed(file);
  }

  #isFresh({ changed }: SeenFile): boolean {
    return Math.abs(this.#scene.now - changed) < COPY_GRACE_MS;
  }

  /** A compressor deletes its input only once its output is whole. */
  #isBeingCompressed(file: SeenFile): boolean {
    const input = uncompressedName(file.real);
    return input !== undefined && this.#isFresh(file) && this.#at(input) !== undefined;
  }

  #at(real: string): SeenFile | undefined {
    this.#byReal ??= new Map(this.#scene.files.map((file) => [file.real, file]));
    return this.#byReal.get(real);
  }

  *#encoding(file: SeenFile): Asking<Log, Encoding | undefined> {
    return (yield { ask: "encoding", file }) as Encoding | undefined;
  }

  *#likeness(file: SeenFile, log: Log): Asking<Log, Likeness | undefined> {
    const likeness = (yield { ask: "likeness", file, log }) as Likeness | undefined;
    if (likeness) this.#alike.set(file, Math.max(likeness.shared, this.#alike.get(file) ?? 0));
    else this.#unreadable.add(file);
    return likeness;
  }
}

/** For a file with the log's inode, which the system may have given to another file since. */
function mayBeOwn(file: SeenFile, log: KnownLog): boolean {
  if (log.offset >= BANNER_BYTES) return true;
  if (file.born > 0 && log.last.born > 0) return file.born === log.last.born;
  return log.offset > 0 || file.name?.path === log.name.path || isRotationOf(file, log);
}

/** A file that was made before the log's own is no copy of it. */
function isLaterRotationOf(file: SeenFile, log: KnownLog): boolean {
  return file.inode !== log.last.inode && file.born >= log.last.born && isRotationOf(file, log);
}

function isMostOf({ offset }: KnownLog, bytes: number): boolean {
  return bytes >= BANNER_BYTES && bytes >= offset / 2;
}
