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
 * It is applied in four steps: logs keep the files that are intact, copies of those are set apart, the other logs'
 * claims are granted by strength (claims.ts), and the files that are left become logs.
 *
 * The invariant: bytes are skipped only where checksums show that they were read. When the evidence is unclear, the
 * file is read from its start, and the possible repeat is counted.
 *
 * The rule is a pure function, and takes the files to stand still (unsettled.ts sees to that). It yields a question
 * when it needs to know a file's content (evidence.ts answers), and returns decisions (log-set.ts carries them out).
 */
import { parse } from "node:path";
import { BANNER_BYTES, byStrength, type Claim, claimsOf, isIntact, ownClaim, tieOf } from "./claims.ts";
import { FreeFiles, isOld, isRotationOf, tookPlaceOf } from "./free-files.ts";
import { namedAfter, replacedByDraft, rotatedFrom, seriesOf, uncompressedName } from "./rotated-names.ts";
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

/** For this long after its last change, a copy may turn out to be the first half of a rotation. */
export const COPY_GRACE_MS = 5000;

type Asking<Log, T> = Generator<Question<Log>, T, Answer>;

/** Logs that are in no doubt, and files that are no log's, are left out of the decisions. */
export function identify<Log extends KnownLog>(scene: Scene<Log>): Asking<Log, Decision<Log>[]> {
  return new Identification(scene).decide();
}

class Identification<Log extends KnownLog> {
  readonly #scene: Scene<Log>;
  readonly #free: FreeFiles;
  readonly #matches = new Map<Log, Claim<Log>>();
  /** Copies of a file that still has what they do. */
  readonly #copies = new Map<SeenFile, Pick<KnownLog, "isDeleted">>();
  readonly #unreadable = new Set<SeenFile>();
  /** The files that may have a log which cannot be decided on now. */
  readonly #deferred = new Set<SeenFile>();
  /** The files that start as a log does and then go on otherwise, as when a cut left the same banner. */
  readonly #missed = new Set<SeenFile>();
  /** For each file, how many of its first bytes some log shares, or may. */
  readonly #alike = new Map<SeenFile, number>();
  #byReal: Map<string, SeenFile> | undefined;
  /** Every file, whether or not a log has it. */
  #all: FreeFiles | undefined;

  constructor(scene: Scene<Log>) {
    this.#scene = scene;
    const settled = new Set(scene.logs.map(({ file, isInDoubt }) => (isInDoubt ? undefined : file?.key)));
    this.#free = new FreeFiles(scene.files.filter(({ key }) => !settled.has(key)));
  }

  *decide(): Asking<Log, Decision<Log>[]> {
    const decisions: Decision<Log>[] = [];
    // Of two logs that fit one inode, the one with more evidence gets it.
    const logs = this.#scene.logs
      .filter((log) => log.isInDoubt || this.#mayHaveCopy(log))
      .sort((a, b) => b.offset - a.offset);
    const owns = new Map<Log, readonly [SeenFile, Likeness] | undefined>();
    for (const log of logs) {
      const own = log.file ?? this.#free.withInode(log.last.inode).find((file) => mayBeOwn(file, log));
      const likeness = own && (yield* this.#likeness(own, log));
      if (own && !likeness) decisions.push(this.#defer(log, own));
      else owns.set(log, own && likeness && [own, likeness]);
      if (!own || !likeness) continue;
      if (isIntact(likeness, log) && (log.file || isSameFile(own, log)))
        this.#assign(ownClaim(log, own, likeness));
      else if (this.#at(own.real)?.key === own.key) this.#free.add(own);
    }
    for (const [log, { file }] of this.#matches) if (!log.isDeleted) yield* this.#findCopies(log, file);
    const claims: Claim<Log>[] = [];
    for (const [log, own] of owns) {
      const file = this.#matches.get(log)?.file;
      if (!file) claims.push(...(yield* this.#claimsOfDisplaced(log, own)));
      else if (log.isDeleted) claims.push(...(yield* this.#claimsOfDeleted(log, file)));
    }
    this.#grant(claims);
    for (const log of owns.keys()) {
      const match = this.#matches.get(log);
      if (log.isInDoubt || !match || match.file !== log.file || match.shared < log.offset)
        decisions.push(yield* this.#decideOn(log, match));
    }
    return [...decisions, ...(yield* this.#decideOnRest())];
  }

  /** For a log whose own file cannot be read now. */
  #defer(log: Log, own: SeenFile): Decision<Log> {
    this.#free.delete(own);
    const mayHaveIt = (file: SeenFile): boolean => isRotationOf(file, log) || tookPlaceOf(file, log);
    for (const file of this.#free.relativesOf(log, mayHaveIt)) this.#deferred.add(file);
    return { act: "wait", file: own };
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

  /** For a log that keeps its file. A relative is a copy of that, or another log. */
  *#findCopies(log: Log, own: SeenFile): Asking<Log, void> {
    for (const file of this.#free.relativesOf(log, (other) => !isOld(other, log))) {
      const isGzip = (yield* this.#encoding(file)) === "gzip";
      const isNamedAfter = !tookPlaceOf(file, log) && namedAfter(file.real).includes(own.real);
      if (!isNamedAfter && !(isGzip && file.modified >= own.modified)) continue;
      if (this.#copies.has(file) || this.#isBeingCompressed(file)) continue;
      if ((yield* this.#encoding(own)) !== "text") return;
      const overlap = yield* this.#overlap(file, own, log);
      // Where a whole folder is synced, the longer copy may arrive before the file that replaces the original.
      const isAhead = !isGzip && file.modified > own.modified && this.#isFresh(file);
      if (overlap === "within" || (overlap === "beyond" && isAhead)) this.#copies.set(file, log);
      else if (overlap && log.offset > 0 && (yield* this.#likeness(file, log))?.holdsAll)
        this.#missed.add(file);
    }
  }

  /** For a log that is not sure to keep its file. Its relatives are compared with what is known of it. */
  *#claimsOfDisplaced(log: Log, own: readonly [SeenFile, Likeness] | undefined): Asking<Log, Claim<Log>[]> {
    const { offset, last } = log;
    if (offset === 0 && last.size === 0) return claimsOf(log, own, new Map());
    // A copy of the file that replaced the log's may have been given its inode.
    if (own && !log.file && !isSameFile(own[0], log)) yield* this.#compareWithOriginal(own[0]);
    // An old rotation may start with the same banner, but with no more than that. One made before the log is no copy of it.
    const mayHold = (file: SeenFile): boolean =>
      !isOld(file, log) || (offset >= BANNER_BYTES && !(file.born > 0 && file.born < last.born));
    const relatives = new Map<SeenFile, Likeness>();
    for (const file of this.#free.relativesOf(log, (other) => other.key !== own?.[0].key && mayHold(other))) {
      const likeness = this.#isPending(file) ? undefined : yield* this.#likeness(file, log);
      if (!likeness) continue;
      if (likeness.holdsAll || likeness.shared > 0) yield* this.#compareWithOriginal(file);
      // A rotation that has only the banner also looks like a copy of the next log.
      if (this.#copies.has(file) && !(yield { ask: "length", file, length: last.size })) continue;
      relatives.set(file, likeness);
    }
    return claimsOf(log, own, relatives);
  }

  /** For a log whose file is deleted, but open. Its relatives are compared with that file. */
  *#claimsOfDeleted(log: Log, own: SeenFile): Asking<Log, Claim<Log>[]> {
    const claims: Claim<Log>[] = [];
    const isOwnText = (yield* this.#encoding(own)) === "text";
    for (const file of this.#free.relativesOf(log, (other) => !isOld(other, log))) {
      if (this.#copies.has(file) || this.#isBeingCompressed(file)) continue;
      const isGzip = (yield* this.#encoding(file)) === "gzip";
      const claim = { log, file, tie: tieOf(file, log, false), shared: log.offset };
      // Comparing two gzip files is costly, and can wait until the deleted one is read out.
      if (!isOwnText && isGzip) claims.push({ ...claim, tie: "relative", proof: log.offset, reach: 0 });
      const overlap = isOwnText ? yield* this.#overlap(file, own, log) : "apart";
      if (!overlap || overlap === "apart") continue;
      yield* this.#compareWithOriginal(file);
      const reach = isGzip ? 0 : Math.min(file.size, own.size);
      if (claim.tie === "replacement" && (reach === 0 || reach < own.size)) continue;
      claims.push({ ...claim, proof: isGzip ? own.size : reach, reach });
    }
    return claims;
  }

  #grant(claims: Claim<Log>[]): void {
    const served = new Set<Log>();
    /** The logs that have a stronger claim, to a file that is held back. */
    const waiting = new Set<Log>();
    for (const claim of claims.sort(byStrength)) {
      const { log, file, tie, shared, reach } = claim;
      if (!this.#free.has(file)) continue;
      const own = this.#matches.get(log);
      if (this.#isPending(file)) waiting.add(log);
      else if (own?.tie === "intact" && log.isDeleted && tie !== "replacement") {
        // A deleted file may still grow, so its log leaves it only for a replacement, and holds the others back.
        this.#copies.set(file, log);
        if (tie === "rotation" && reach >= own.file.size) served.add(log);
      } else if (served.has(log)) continue;
      else if (waiting.has(log) && shared < log.offset) this.#deferred.add(file);
      else {
        this.#assign(claim);
        served.add(log);
      }
    }
  }

  *#decideOn(log: Log, match: Claim<Log> | undefined): Asking<Log, Decision<Log>> {
    const found = Math.max(match?.reach ?? 0, log.offset);
    const merged = found < log.last.size ? yield* this.#reachInOthers(log, match?.file) : 0;
    if (!match) return { act: "miss", log, merged, isSure: this.#isSure(log) };
    const lost = log.last.size - Math.max(found, merged);
    const { file, shared, reach } = match;
    const repeated = match.unproved === undefined ? 0 : match.unproved - shared;
    return {
      act: "resume",
      log,
      file,
      shared,
      reach,
      repeated,
      lost: lost > 0 && this.#isSure(log) ? lost : 0,
    };
  }

  /**
   * How much of a log is in a file that it has not got, and so is not lost: a copy that became a log of its own as the
   * cut was slow to follow, or a file that fits two logs with one banner.
   */
  *#reachInOthers(log: Log, own: SeenFile | undefined): Asking<Log, number> {
    const { last, offset } = log;
    this.#all ??= new FreeFiles(this.#scene.files);
    const mayHold = (file: SeenFile): boolean =>
      file !== own &&
      (isRotationOf(file, log) || tookPlaceOf(file, log)) &&
      (file.modified >= last.modified || (offset >= BANNER_BYTES && file.born >= last.born));
    let most = 0;
    for (const file of this.#all.relativesOf(log, mayHold)) {
      const { holdsAll, reach = 0 } = (yield* this.#likeness(file, log)) ?? {};
      // A shorter file may be the next log, unless the name has not passed on and it is a rotation.
      const isCopy = reach >= last.size || (log.hasName && tieOf(file, log, false) === "rotation");
      if (holdsAll && isCopy) most = Math.max(most, reach);
    }
    return most;
  }

  *#decideOnRest(): Asking<Log, Decision<Log>[]> {
    const decisions: Decision<Log>[] = [];
    const families = this.#families();
    const series = this.#series();
    const vanished = this.#scene.logs.filter(
      (log) => log.isInDoubt && log.hasName && !this.#matches.has(log),
    );
    const vanishedAt = new Map(vanished.map(({ home, last }) => [home, last.modified]));
    for (const file of this.#free) {
      const numbered = series.size + vanished.length > 0 ? [...seriesOf(file.real).values()] : [];
      const homes = file.name
        ? [file.real]
        : [...rotatedFrom(file.real), ...numbered.flatMap((each) => series.get(each) ?? [])];
      const home = homes.find((other) => families.has(other));
      const mayFollow = (other: string): boolean => file.modified > (vanishedAt.get(other) ?? Infinity);
      if (!home && numbered.length > 0 && namedAfter(file.real).some(mayFollow))
        decisions.push({ act: "pass", file, why: "unsure" });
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
    yield* this.#compareWithOriginal(file);
    const original = this.#copies.get(file);
    if (file.size === 0 && (original || !file.name)) return { act: "wait", file };
    if (!original) return undefined;
    if (!original.isDeleted && this.#isFresh(file)) return graceEnd;
    if (original.isDeleted || !file.name) return { act: "wait", file };
    return encoding === "gzip" ? { act: "pass", file, why: "duplicate" } : undefined;
  }

  /** Finds out whether a file is a copy of the one that it is named after, which no log may have had so far. */
  *#compareWithOriginal(file: SeenFile): Asking<Log, void> {
    const replaced = replacedByDraft(file.real);
    for (const own of (replaced ? [replaced] : namedAfter(file.real)).flatMap(
      (real) => this.#at(real) ?? [],
    )) {
      if (this.#copies.has(file) || !(own.name || own.real === uncompressedName(file.real))) continue;
      const overlap = yield { ask: "overlap", file, own };
      if (overlap === "within" || (replaced && overlap === "beyond"))
        this.#copies.set(file, { isDeleted: false });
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
      if (isLive && log.offset >= BANNER_BYTES)
        families.set(log.home, { name: log.name, until: log.blindUntil });
    }
    return families;
  }

  /** The homes of the logs that have gone on under a numbered name that no group matches, by the series of that name. */
  #series(): Map<string, string> {
    const homes = new Map<string, string>();
    for (const log of this.#scene.logs) {
      const match = this.#matches.get(log);
      const file = match?.file ?? log.file;
      if (!file || file.name || this.#free.size === 0) continue;
      const series = seriesOf(file.real).get(parse(log.home).name);
      // A log of only a banner may have gone on in another worker's file.
      const isRenamed = match?.tie === "intact" && file.real !== log.last.real;
      if (series && (isRenamed || log.offset >= BANNER_BYTES || isRotationOf(file, log)))
        homes.set(series, log.home);
    }
    return homes;
  }

  #assign(claim: Claim<Log>): void {
    this.#matches.set(claim.log, claim);
    this.#free.delete(claim.file);
  }

  /** Whether no file that may have the log is undecided. */
  #isSure(log: Log): boolean {
    return this.#free.relativesOf(log, (file) => this.#isPending(file)).length === 0;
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

  *#overlap(file: SeenFile, own: SeenFile, log: Log): Asking<Log, Overlap | undefined> {
    const overlap = (yield { ask: "overlap", file, own, log }) as Overlap | undefined;
    if (!overlap) this.#unreadable.add(file);
    return overlap;
  }

  *#likeness(file: SeenFile, log: Log): Asking<Log, Likeness | undefined> {
    const likeness = (yield { ask: "likeness", file, log }) as Likeness | undefined;
    if (likeness)
      this.#alike.set(file, Math.max(likeness.unproved ?? likeness.shared, this.#alike.get(file) ?? 0));
    else this.#unreadable.add(file);
    return likeness;
  }
}

/** For a file with the log's inode, which the system may have given to another file since. */
function isSameFile(file: SeenFile, log: KnownLog): boolean {
  const { offset, last } = log;
  return (file.born > 0 && file.born === last.born) || (offset >= BANNER_BYTES && file.real === last.real);
}

/** The same, where birth times may be unknown. */
function mayBeOwn(file: SeenFile, log: KnownLog): boolean {
  if (log.offset >= BANNER_BYTES || isSameFile(file, log)) return true;
  if (file.born > 0 && log.last.born > 0) return false;
  return log.offset > 0 || file.name?.path === log.name.path || isRotationOf(file, log);
}
