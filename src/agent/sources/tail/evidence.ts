import { crc32 } from "node:zlib";
import { confirm, headOf, type Position, SPAN, tailAt } from "../files/position.ts";
import { BANNER_BYTES } from "./claims.ts";
import { type FollowedLog, stampOf } from "./followed-log.ts";
import { type OpenLogFile, readAt } from "./open-file.ts";
import type { OpenLogFiles } from "./open-files.ts";
import { rotatedFrom } from "./rotated-names.ts";
import type { Answer, Likeness, Overlap, Question, SeenFile } from "./scene.ts";
import type { Concern } from "./unsettled.ts";
import { CALLS_AT_ONCE, inGroups, isGone } from "./watched-folder.ts";

/** From this length on, a gzip file's start and declared length are taken for proof, and it is not unpacked. */
const LARGE_BYTES = 16 * 1024 * 1024;
const UNLIKE: Likeness = { holdsAll: false, shared: 0, endsThere: false, reach: undefined };

type SharedStart = Omit<Likeness, "reach">;

/** Answers the identity rule's questions from the files. */
export class Evidence {
  /** Why files could not be read, by key. */
  readonly errors = new Map<string, unknown>();
  /** The paths at which files were listed and then not found, by key. */
  readonly moved = new Map<string, string>();
  /** The keys of the compressed files that have exactly what was read of their logs. */
  readonly unpacked = new Set<string>();
  /** Whether a log has learnt where a copy of it ends, which must outlive a kill. */
  hasFoundCopy = false;
  readonly #open: OpenLogFiles;
  readonly #examined = new Map<OpenLogFile, SeenFile>();

  constructor(open: OpenLogFiles) {
    this.#open = open;
  }

  /** Opens files that will be asked about, several at a time. */
  async prepare(files: readonly SeenFile[]): Promise<void> {
    for (let at = 0; at < files.length && this.#open.room >= CALLS_AT_ONCE; at += CALLS_AT_ONCE)
      await Promise.all(files.slice(at, at + CALLS_AT_ONCE).map((file) => this.about(file, async () => {})));
  }

  async settle<T>(inquiry: Generator<Question<FollowedLog>, T, Answer>): Promise<T> {
    let step = inquiry.next();
    while (!step.done) {
      const question = step.value;
      step = inquiry.next(await this.about(question.file, (opened) => this.#answer(question, opened)));
    }
    return step.value;
  }

  /** The paths of the wanted files that were not where they were listed, or have been cut since they were examined. */
  async changesAmong({ isWanted }: Concern): Promise<string[]> {
    const changed = [...this.moved.values()];
    const open = [...this.#examined].filter(([opened, file]) => this.#open.get(file) === opened);
    await inGroups(open, async ([opened, { real }]) => {
      if (isWanted(real) && !(await opened.isAsExamined().catch(() => false))) changed.push(real);
    });
    return changed;
  }

  /** Gives nothing if the file cannot be read now. */
  async about<T>(file: SeenFile, look: (opened: OpenLogFile) => Promise<T>): Promise<T | undefined> {
    try {
      const opened = await this.#open.use(file);
      if (opened) {
        if (!this.#examined.has(opened)) await opened.examine();
        this.#examined.set(opened, file);
        return await look(opened);
      }
    } catch (error) {
      if (!isGone(error)) return void this.errors.set(file.key, error);
      await this.#open.close(file);
    }
    return void this.moved.set(file.key, file.real);
  }

  async #answer(question: Question<FollowedLog>, opened: OpenLogFile): Promise<Answer> {
    if (question.ask === "encoding") return opened.encoding;
    if (question.ask === "length")
      return opened.encoding === "gzip"
        ? opened.declaresLength(question.length)
        : opened.size === question.length;
    if (question.ask === "likeness") return this.#likeness(question.file, opened, question.log);
    const { file, log } = question;
    if (log?.copy === `${file.key} ${stampOf(file)}`) return "within";
    return this.about(question.own, (own) => this.#overlap(file, opened, own, log));
  }

  async #overlap(
    file: SeenFile,
    opened: OpenLogFile,
    own: OpenLogFile,
    log: FollowedLog | undefined,
  ): Promise<Overlap> {
    const common = Math.min(opened.head.length, own.head.length);
    if (opened.encoding === "foreign" || opened.head.compare(own.head, 0, common, 0, common) !== 0)
      return "apart";
    // That only makes it wait until the deleted file is read out, and spares unpacking it at each look until then.
    if (opened.encoding === "gzip" && log?.isDeleted) return "within";
    const ownLength = await own.length();
    const length = await opened.length(ownLength + 1);
    const end = await confirm(opened, { path: file.real, offset: Math.min(length, ownLength) });
    if (!end || !(await confirm(own, end))) return "apart";
    if (length > ownLength) return "beyond";
    if (length === 0 || !log || !(await log.isIn(own))) return "within";
    // After a cut, this is all that shows the copy to have nothing new.
    if (log.trail.pin([end.offset, end.tail as number])) this.hasFoundCopy = true;
    if (opened.encoding === "gzip" && log.offset >= BANNER_BYTES) log.copy = `${file.key} ${stampOf(file)}`;
    return "within";
  }

  async #likeness(file: SeenFile, opened: OpenLogFile, log: FollowedLog): Promise<Likeness> {
    if (opened.encoding === "foreign") return UNLIKE;
    const start = await this.#sharedStart(file, opened, log);
    if (!start.holdsAll && start.shared === 0) return { ...UNLIKE, unproved: start.unproved };
    const isKnown = start.shared >= log.last.size || this.unpacked.has(file.key);
    return { ...start, reach: isKnown ? log.last.size : await reachIn(opened, log) };
  }

  async #sharedStart(file: SeenFile, opened: OpenLogFile, log: FollowedLog): Promise<SharedStart> {
    const { offset, last } = log;
    const whole = { holdsAll: true, shared: offset, endsThere: false };
    const isOwn = file.inode === last.inode;
    const isPacked = opened.encoding === "gzip";
    if (offset === 0) {
      const [length, head] = log.opening ?? [0, 0];
      return (await headOf(opened, length)) === head ? whole : UNLIKE;
    }
    // Most files are told apart by the start that was read when they were examined.
    const ownHead = opened.head.length === SPAN ? crc32(opened.head) : undefined;
    const isOtherStart = ({ head }: Position): boolean =>
      head !== undefined && ownHead !== undefined && head !== ownHead;
    if (offset >= SPAN && log.progress.claims.every(isOtherStart)) return UNLIKE;
    for (const claim of log.progress.claims) {
      if (claim.head === undefined) {
        // Flume's positions have no fingerprint, so only the name tells the file from another with its inode.
        const isNamed = file.name?.path === claim.path || rotatedFrom(file.real).includes(claim.path);
        if (isOwn && isNamed && !isPacked && (await confirm(opened, claim))) return whole;
      } else if (isPacked && (await this.#isUnpacked(file, opened, log, claim))) return whole;
      else if (await confirm(opened, claim)) return whole;
    }
    return sharedTrail(opened, log);
  }

  async #isUnpacked(
    file: SeenFile,
    opened: OpenLogFile,
    log: FollowedLog,
    claim: Position,
  ): Promise<boolean> {
    const { offset, head } = claim;
    if (head !== (await headOf(opened, offset))) return false;
    const isKnown = log.stamp === stampOf(file) && offset === log.last.size;
    if (!isKnown && !(offset >= LARGE_BYTES && (await opened.declaresLength(offset)))) return false;
    this.unpacked.add(file.key);
    return true;
  }
}

async function reachIn(opened: OpenLogFile, { last }: FollowedLog): Promise<number | undefined> {
  const { size, tail } = last;
  // The size of a log that began in a gzip file is not known until it is read.
  if (tail === undefined) return opened.encoding === "gzip" ? size : opened.length(size);
  const found = await tailAt(opened, size);
  if (found === undefined) return opened.length(size - 1);
  return found === tail ? size : undefined;
}

async function sharedTrail(opened: OpenLogFile, log: FollowedLog): Promise<SharedStart> {
  const { progress, trail, offset, rewoundTo = offset } = log;
  const hasHeads = offset >= SPAN && opened.head.length === SPAN;
  if (opened.head.length === 0 || (hasHeads && (await headOf(opened, SPAN)) !== progress.claim?.head))
    return UNLIKE;
  let shared = 0;
  let isRefuted = false;
  for (const [mark, tail] of trail.upTo(Math.min(offset, rewoundTo))) {
    const found = await tailAt(opened, mark);
    isRefuted = found !== undefined && found !== tail;
    if (found !== tail) break;
    shared = mark;
  }
  const rest = await readAt(opened, shared, BANNER_BYTES);
  // The log may have been taken back to there before a restart, and the new cursor not have been stored.
  const holdsAll = shared > 0 && shared === log.rewoundTo;
  const endsThere = rest.length < BANNER_BYTES && !rest.includes("\n");
  // A kill may have come before the trail was saved. A file that reaches the position is refuted by that.
  const length = hasHeads && !holdsAll && !endsThere && !isRefuted ? await opened.length(offset) : offset;
  return { holdsAll, shared, endsThere, unproved: length < offset ? length : undefined };
}
