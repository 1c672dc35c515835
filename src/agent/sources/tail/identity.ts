/**
 * Which file is which log.
 *
 * A log is one run of bytes that is to be sent once. Rotation moves it from file to file: it is renamed, copied,
 * compressed or replaced, and its old name and inode go to other logs. So neither tells what a file is. Content
 * alone does not either, as two logs may start with the same banner. The rule takes both:
 *
 *   A log goes on in a file that holds what was read of it, and that has its inode, or has taken its place, or is
 *   named after it. Any other file is a new log, if a group matches it or it is a rotation of a name that one does.
 *
 * A file is skipped only as far as its bytes are shown to have been read. What is unclear is read from its start.
 *
 * The rule touches no file and no clock. It yields a question whenever it needs to know of a file's content.
 */
import { namedAfter, rotatedFrom, uncompressedName, withoutCounter } from "./rotated-names.ts";

/** Fewer equal bytes than this may be no more than a banner that every log of a program starts with. */
export const BANNER_BYTES = 4096;
/** For this long after its last change, a copy may turn out to be the first half of a rotation. */
export const COPY_GRACE_MS = 5000;

/** A name that a group matches. */
export interface MatchedName {
  readonly path: string;
  /** When the source began to follow that group. Rotated files from before then are none of its business. */
  readonly since: number;
}

/** A file in a folder. Times are the file system's, in milliseconds. */
export interface SeenFile {
  /** Its device and inode. */
  readonly key: string;
  readonly inode: string;
  /** Its path, with links resolved. */
  readonly real: string;
  readonly name: MatchedName | undefined;
  readonly size: number;
  readonly modified: number;
  readonly changed: number;
  /** 0 if the file system does not tell. */
  readonly born: number;
}

export interface KnownLog {
  readonly name: MatchedName;
  /** Where that name led, with links resolved. */
  readonly home: string;
  /** Its file, as last seen. `size` counts the log's bytes, also if they are compressed. */
  readonly last: Pick<SeenFile, "inode" | "real" | "size" | "modified" | "born">;
  /** How far it has been read. */
  readonly offset: number;
  /** Its file, if that is still listed or open. */
  readonly file: SeenFile | undefined;
  readonly isDeleted: boolean;
  /** Whether its file may have changed otherwise than by growing. */
  readonly isInDoubt: boolean;
  /** False once its name was seen to be vacant, or another log's. */
  readonly hasName: boolean;
  /** Up to this time, too little of it had been read to notice that its file was copied and cut. */
  readonly blindUntil: number;
}

export interface Scene<Log extends KnownLog> {
  readonly logs: readonly Log[];
  readonly files: readonly SeenFile[];
  readonly now: number;
}

/** How much a file has of what was read of a log. */
export interface Likeness {
  readonly holdsAll: boolean;
  /** The length of the start that is known to be the same. */
  readonly shared: number;
  /** Whether the file has no whole line after that. */
  readonly endsThere: boolean;
}

/** `foreign` is compressed in another way than gzip. */
export type Encoding = "text" | "gzip" | "foreign";
/** Whether a file is a start of another, has the other as its start, or neither. */
export type Overlap = "within" | "beyond" | "apart";

/** The answer to each is `undefined` if a file cannot be read now. */
export type Question<Log> =
  | { readonly ask: "encoding"; readonly file: SeenFile }
  | { readonly ask: "likeness"; readonly file: SeenFile; readonly log: Log }
  | { readonly ask: "overlap"; readonly file: SeenFile; readonly own: SeenFile; readonly log?: Log };
export type Answer = Encoding | Likeness | Overlap | undefined;

export type Decision<Log> =
  /** The log goes on in this file, which has it up to `shared`. */
  | { readonly act: "resume"; readonly log: Log; readonly file: SeenFile; readonly shared: number }
  /** No file has the log. That is not sure while one that might is undecided. */
  | { readonly act: "miss"; readonly log: Log; readonly isSure: boolean }
  /** The file is a new log. Its first `alike` bytes are those of another, so they may be a repeat. */
  | {
      readonly act: "start";
      readonly file: SeenFile;
      readonly name: MatchedName;
      readonly home: string;
      readonly alike: number;
    }
  /** Decide again when the file changes, or at that time. */
  | { readonly act: "wait"; readonly file: SeenFile; readonly until?: number }
  | { readonly act: "pass"; readonly file: SeenFile; readonly why: "foreign" | "duplicate" };

type Asking<Log, T> = Generator<Question<Log>, T, Answer>;

/** Logs that are in no doubt, and files that are no log's, are left out of the decisions. */
export function identify<Log extends KnownLog>(scene: Scene<Log>): Asking<Log, Decision<Log>[]> {
  return new Inquiry(scene).decide();
}

interface Holder {
  readonly file: SeenFile;
  readonly shared: number;
}

class Inquiry<Log extends KnownLog> {
  readonly #scene: Scene<Log>;
  /** The files that no log has yet. */
  readonly #free: Map<string, SeenFile>;
  /** The same files, by inode, by name, and by each name that theirs may be derived from. */
  readonly #related = new Map<string, SeenFile[]>();
  readonly #holders = new Map<Log, Holder>();
  /** Copies of a file that still has what they do. */
  readonly #copies = new Map<SeenFile, Pick<KnownLog, "isDeleted">>();
  readonly #unreadable = new Set<SeenFile>();
  /** The files that may have a log whose own file cannot be read now. */
  readonly #deferred = new Set<SeenFile>();
  /** The files that start as a log does and then go on otherwise, as when a cut left the same banner. */
  readonly #missed = new Set<SeenFile>();
  readonly #alike = new Map<SeenFile, number>();
  #byReal: Map<string, SeenFile> | undefined;

  constructor(scene: Scene<Log>) {
    this.#scene = scene;
    this.#free = new Map(scene.files.map((file) => [file.key, file]));
    for (const { file, isInDoubt } of scene.logs) if (file && !isInDoubt) this.#free.delete(file.key);
    for (const file of this.#free.values()) {
      for (const clue of [file.inode, file.real, file.name?.path ?? file.real, ...namedAfter(file.real)]) {
        const files = this.#related.get(clue);
        if (files) files.push(file);
        else this.#related.set(clue, [file]);
      }
    }
  }

  *decide(): Asking<Log, Decision<Log>[]> {
    const decisions: Decision<Log>[] = [];
    // Of two logs that fit one file, the one with more evidence gets it.
    const logs = this.#scene.logs
      .filter((log) => log.isInDoubt || this.#mayHaveCopy(log))
      .sort((a, b) => b.offset - a.offset);
    const owns = new Map<Log, SeenFile | undefined>();
    for (const log of logs) {
      const own = log.file ?? this.#freeBy(log.last.inode).find((file) => mayBeOwn(file, log));
      const likeness = own && (yield* this.#likeness(own, log));
      if (own && !likeness) {
        this.#free.delete(own.key);
        decisions.push({ act: "wait", file: own });
        for (const file of this.#relativesOf(
          log,
          (other) => isRotationOf(other, log) || tookPlaceOf(other, log),
        ))
          this.#deferred.add(file);
        continue;
      }
      owns.set(log, own);
      if (own && likeness?.holdsAll) this.#give(log, own, log.offset);
      else if (own && !log.isInDoubt && !log.isDeleted) this.#free.set(own.key, own);
    }
    for (const [log, own] of owns) if (own && this.#holders.has(log)) yield* this.#weighCopies(log, own);
    for (const [log, own] of owns) {
      if (!this.#holders.has(log)) yield* this.#findHeir(log, own);
      const holder = this.#holders.get(log);
      if (!holder)
        decisions.push({
          act: "miss",
          log,
          isSure: this.#relativesOf(log, (file) => this.#isPending(file)).length === 0,
        });
      else if (log.isInDoubt || holder.file !== own || holder.shared < log.offset)
        decisions.push({ act: "resume", log, ...holder });
    }
    return [...decisions, ...(yield* this.#decideOnRest())];
  }

  /** By names and times alone, so that a new file does not have each earlier rotation of its log opened. */
  #mayHaveCopy(log: Log): boolean {
    const { file: own, last } = log;
    if (this.#free.size === 0) return false;
    if (!own || log.isDeleted) return this.#relativesOf(log, (file) => !isOld(file, log)).length > 0;
    if (uncompressedName(own.real)) return false;
    const mayBeCompressedCopy = (file: SeenFile): boolean =>
      file.modified >= last.modified && uncompressedName(file.real) !== undefined;
    return (
      this.#freeBy(own.real).some((file) => !isOld(file, log)) ||
      this.#relativesOf(log, mayBeCompressedCopy).length > 0
    );
  }

  /** For a log that its own file holds. A relative is a copy of it, another log, or the file that replaces it. */
  *#weighCopies(log: Log, own: SeenFile): Asking<Log, void> {
    let isCopied = false;
    for (const file of this.#relativesOf(log, (other) => !isOld(other, log))) {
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
        if (hasAll && !isCopied && own.size > 0) return this.#give(log, file, log.offset);
      } else if (overlap === "within" || (hasAll && (log.isDeleted || isAhead))) {
        this.#copies.set(file, log);
        isCopied ||= hasAll && isRotationOf(file, log);
      } else if (log.isDeleted) continue;
      else if ((yield* this.#likeness(own, log))?.holdsAll === false) {
        // The cut of a `copytruncate` has come just now.
        this.#holders.delete(log);
        this.#alike.delete(own);
        this.#free.set(own.key, own);
        for (const [copy, original] of this.#copies) if (original === log) this.#copies.delete(copy);
        return;
      } else if (log.offset > 0 && (yield* this.#likeness(file, log))?.holdsAll) this.#missed.add(file);
    }
  }

  /** For a log whose own file is gone, or no longer has all that was read. */
  *#findHeir(log: Log, own: SeenFile | undefined): Asking<Log, void> {
    // An old rotation may start with the same banner, but with no more than that. One made before the log is no copy of it.
    const mayHold = (file: SeenFile): boolean =>
      !isOld(file, log) || (log.offset >= BANNER_BYTES && !(file.born > 0 && file.born < log.last.born));
    const relatives = this.#relativesOf(
      log,
      (file) => file !== own && mayHold(file) && !this.#copies.has(file) && !this.#isPending(file),
    );
    if (log.offset === 0) {
      // Nothing is skipped here. This only tells that the log is not lost.
      const heirs = relatives.filter((file) => isRotationOf(file, log) || tookPlaceOf(file, log));
      for (const file of heirs.sort((a, b) => a.modified - b.modified)) {
        if (log.last.size === 0 || file.modified < log.last.modified) continue;
        if ((yield* this.#likeness(file, log))?.holdsAll) return this.#give(log, file, 0);
      }
      return;
    }
    const left = (own && (yield* this.#likeness(own, log))?.shared) ?? 0;
    let best: Holder | undefined;
    let isBanner = false;
    for (const file of relatives) {
      const likeness = yield* this.#likeness(file, log);
      if (!likeness) continue;
      const { holdsAll, shared, endsThere } = likeness;
      if (holdsAll) return this.#give(log, file, log.offset);
      isBanner ||= shared >= left && !endsThere;
      if (tookPlaceOf(file, log) || shared <= Math.max(left, best?.shared ?? 0)) continue;
      // A copy lacks the lines that were written, and maybe read, before the cut.
      const signs = [isRotationOf(file, log), endsThere, isMostOf(log, shared)];
      if (signs.filter(Boolean).length >= 2) best = { file, shared };
    }
    if (best) this.#give(log, best.file, best.shared);
    if (best || !own || !this.#free.has(own.key)) return;
    // A power cut takes a file's end. Or the log had gone on in a shorter copy, and its cursor was not stored yet.
    if ((isMostOf(log, left) && !isBanner) || (left > 0 && left === log.last.size))
      this.#give(log, own, left);
  }

  *#decideOnRest(): Asking<Log, Decision<Log>[]> {
    const decisions: Decision<Log>[] = [];
    const families = this.#families();
    for (const file of this.#free.values()) {
      const home = file.name ? file.real : rotatedFrom(file.real).find((other) => families.has(other));
      const family = families.get(home ?? "");
      const name = file.name ?? family?.name;
      const isMissed =
        family &&
        file.modified > family.name.since &&
        (file.modified <= family.until || this.#missed.has(file));
      if (home === undefined || !name || !(file.name || isMissed)) continue;
      const decision = yield* this.#objectionTo(file);
      const alike = this.#copies.has(file) ? file.size : (this.#alike.get(file) ?? 0);
      if (decision !== "ignore") decisions.push(decision ?? { act: "start", file, name, home, alike });
    }
    return decisions;
  }

  /** What keeps a file from being a new log. */
  *#objectionTo(file: SeenFile): Asking<Log, Decision<Log> | "ignore" | undefined> {
    const graceEnd = { act: "wait", file, until: file.changed + COPY_GRACE_MS } as const;
    if (this.#isBeingCompressed(file)) return graceEnd;
    const encoding = yield* this.#encoding(file);
    if (!encoding || this.#unreadable.has(file) || this.#deferred.has(file)) return { act: "wait", file };
    if (encoding === "foreign") {
      const hasVanished = (log: Log): boolean =>
        log.isInDoubt && !this.#holders.has(log) && log.hasName && isRotationOf(file, log);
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
      if (!this.#free.has(own.key) || !(own.name || own.real === uncompressedName(file.real))) continue;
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
      const file = this.#holders.get(log)?.file ?? log.file;
      const isLive = file?.real === log.home && !log.isDeleted && !this.#free.has(file.key);
      if (isLive && log.offset > 0) families.set(log.home, { name: log.name, until: log.blindUntil });
    }
    return families;
  }

  /** The free files that are named after a log, or have taken its place. Likely rotations come first. */
  #relativesOf(log: Log, isWanted: (file: SeenFile) => boolean): SeenFile[] {
    if (this.#free.size === 0) return [];
    const names = namesOf(log);
    const related = [...new Set([...names, log.name.path])].flatMap((path) =>
      this.#freeBy(path).filter(isWanted),
    );
    const isRelative = (file: SeenFile): boolean =>
      tookPlaceOf(file, log) || namedAfter(file.real).some((path) => names.includes(path));
    const merit = (file: SeenFile): number => (isRotationOf(file, log) ? 2 : tookPlaceOf(file, log) ? 0 : 1);
    return [...new Set(related)].filter(isRelative).sort((a, b) => merit(b) - merit(a) || b.size - a.size);
  }

  #freeBy(clue: string): SeenFile[] {
    return this.#related.get(clue)?.filter(({ key }) => this.#free.has(key)) ?? [];
  }

  #give(log: Log, file: SeenFile, shared: number): void {
    this.#holders.set(log, { file, shared });
    this.#free.delete(file.key);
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

function namesOf({ home, last }: KnownLog): string[] {
  return [...new Set([home, last.real, withoutCounter(last.real)])];
}

function isRotationOf(file: SeenFile, log: KnownLog): boolean {
  const names = namesOf(log);
  return rotatedFrom(file.real).some((path) => names.includes(path));
}

function tookPlaceOf(file: SeenFile, log: KnownLog): boolean {
  return log.hasName && (file.real === log.home || file.name?.path === log.name.path);
}

/** Whether a file that no group matches was finished before the source first looked. */
function isOld({ name, modified }: SeenFile, log: KnownLog): boolean {
  return !name && modified <= log.name.since && modified < log.last.modified;
}

function isMostOf({ offset }: KnownLog, bytes: number): boolean {
  return bytes >= BANNER_BYTES && bytes >= offset / 2;
}
