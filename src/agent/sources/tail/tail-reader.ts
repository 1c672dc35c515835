import { EventBatch } from "../../../flume/events/batch.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import { charsetOf, HEAD_BYTES } from "../../framing/decoding.ts";
import { Framer, type FramingInput, type FramingRules, reachOf, WINDOW_BYTES } from "../../framing/framer.ts";
import { cutWarning } from "../../framing/multiline.ts";
import { CHUNK_BYTES, type Chunk, ChunkReader, confirm, type Position } from "../files/position.ts";
import { BANNER_BYTES } from "./claims.ts";
import { type Ending, type FollowedLog, openingOf } from "./followed-log.ts";
import { type OpenLogFile, readAt, ZERO_RUN } from "./open-file.ts";
import { lengthWithoutZeros, nextText, startsWithZeros } from "./zeros.ts";

/** How far a file system's clock may be ahead of this machine's. */
const CLOCK_SLACK_MS = 1000;

/** What a reader needs of the source that gives it turns. */
export interface TurnKeeper {
  readonly maxBatchCount: number;
  /** The log's file. Nothing if it is not where it was. */
  open(log: FollowedLog): Promise<OpenLogFile | undefined>;
  /** Resolves once the channels can take a batch, if they cannot now. Logs may move to other files meanwhile. */
  room(): Promise<void> | undefined;
  headersOf(log: FollowedLog): ReadonlyMap<string, string>;
  /** What follows the log's bytes, if it has not grown. */
  endingOf(log: FollowedLog): Ending;
  /** How many of its last bytes a log's trail may hold. */
  trailBytes(): number;
}

/** How a turn ended: with all whole events read, with more to read, or with a file that is not the log's. */
export type TurnEnd = "end" | "more" | "doubt";

/** Turns what is new in a log into batches. */
export class TailReader {
  readonly #rules: FramingRules;
  readonly #turns: TurnKeeper;
  readonly #report: Reporter;
  readonly #framer: Framer;
  readonly #chunks = new ChunkReader();
  readonly #warned = new WeakSet<FollowedLog>();
  #batchesLeft = 0;

  constructor(rules: FramingRules, turns: TurnKeeper, report: Reporter) {
    this.#rules = rules;
    this.#turns = turns;
    this.#report = report;
    this.#framer = new Framer(rules);
  }

  async read(log: FollowedLog): Promise<TurnEnd> {
    this.#batchesLeft = this.#turns.maxBatchCount;
    let goal: number | undefined;
    for (let length = CHUNK_BYTES; ; ) {
      const from = log.progress.position as Position;
      const file = await this.#open(log, from);
      const until = log.progress.nextJoin;
      const wanted = Math.min(length, until ? reachOf(until) - from.offset : Infinity);
      const chunk = file && (await this.#chunks.read(file, from, wanted));
      if (!file || !chunk || (from.offset === 0 && !file.takeHead(chunk.bytes))) return "doubt";
      // A position at the start has no checksum that would show a truncation.
      const isAtStart = from.offset === 0 && !until;
      if (isAtStart && !log.opensAs(chunk.bytes)) return "doubt";
      if (chunk.isAtEnd && until && from.offset + chunk.bytes.length < until.offset) return "doubt";
      const text = length < WINDOW_BYTES && !until ? await this.#textOf(log, file, chunk, from) : chunk;
      if (!text) return "more";
      // A look at the folder may come before these bytes are put, and must know a copy of them for this log's.
      if (file.encoding === "text" && !log.followThrough(chunk, from.offset, text.bytes.length))
        return "doubt";
      const end = from.offset + text.bytes.length;
      if (from.offset < BANNER_BYTES)
        log.blindUntil = end < BANNER_BYTES ? Infinity : Date.now() + CLOCK_SLACK_MS;
      if (isAtStart) log.opening = openingOf(file.head) ?? log.opening;
      const ending = text.isAtEnd ? this.#reachEnd(log, file, end) : "open";
      const { name } = log;
      const input = { bytes: text.bytes, from, head: file.head, ending, path: name.path };
      const isWhole = await this.#send(log, file, chunk, {
        ...input,
        // A copy that ends short of it has no lines to hold back.
        until: chunk.isAtEnd ? undefined : until,
        headers: this.#turns.headersOf(log),
      });
      if (!isWhole) return "more";
      if (text.isAtEnd) return "end";
      // A file that grows faster than it is read must not keep the others from their turns.
      goal ??= file.encoding === "text" ? Math.max(log.last.size, from.offset + CHUNK_BYTES) : Infinity;
      const hasAdvanced = (log.progress.position as Position).offset > from.offset;
      if (hasAdvanced && end > goal) return "more";
      length = hasAdvanced ? CHUNK_BYTES : Math.min(length * 2, WINDOW_BYTES);
    }
  }

  async #open(log: FollowedLog, from: Position): Promise<OpenLogFile | undefined> {
    const file = await this.#turns.open(log);
    // A compressed file may have grown, and a byte order mark may have been unfinished.
    const isHeadShort = from.offset > 0 && (file?.head.length ?? 0) < HEAD_BYTES;
    if (file && (!file.isExamined || file.encoding !== "text" || isHeadShort)) await file.examine();
    if (!file || file.encoding === "foreign") return undefined;
    file.isConfirmed ||= (await confirm(file, from)) !== undefined;
    return file.isConfirmed ? file : undefined;
  }

  /** The chunk without the zeros that wait to be filled. Nothing if it has to be read again. */
  async #textOf(
    log: FollowedLog,
    file: OpenLogFile,
    chunk: Chunk,
    from: Position,
  ): Promise<Pick<Chunk, "bytes" | "isAtEnd"> | undefined> {
    const unpadded = startsWithZeros(chunk.bytes) ? 0 : lengthWithoutZeros(chunk.bytes);
    log.isPadded = false;
    if (unpadded === chunk.bytes.length) return chunk;
    const unit = charsetOf(file.head, this.#rules).charset.newlineBytes;
    const bytes = chunk.bytes.subarray(0, Math.ceil(unpadded / unit) * unit);
    const hasGoneIdle = log.lastEnding !== "final" && this.#turns.endingOf(log) === "final";
    const next = await nextText(file, from.offset + bytes.length, hasGoneIdle);
    // A writer that fills zeros can overtake a read, which then has zeros where the file no longer has.
    const isDoubtful = bytes.length === 0 ? next !== undefined : bytes.includes(ZERO_RUN);
    const seen = bytes.length === 0 ? ZERO_RUN : bytes;
    if (isDoubtful && !seen.equals(await readAt(file, from.offset, seen.length))) return undefined;
    log.isPadded = next === undefined;
    if (bytes.length > 0 || next === undefined) return { bytes, isAtEnd: log.isPadded };
    const pastHole = await confirm(file, { path: from.path, offset: next - (next % unit) });
    if (pastHole) log.progress.put(EventBatch.empty, pastHole);
    return undefined;
  }

  #reachEnd(log: FollowedLog, file: OpenLogFile, end: number): Ending {
    const isPacked = file.encoding === "gzip";
    const isExact = log.isPadded || (isPacked && !file.fault);
    if (end > log.last.size || (isExact && end < log.last.size)) log.setSize(end);
    log.lastEnding = isPacked && !file.fault ? "final" : this.#turns.endingOf(log);
    return log.lastEnding;
  }

  /** Gives false if the turn is over before all of the input's events are sent. */
  async #send(log: FollowedLog, file: OpenLogFile, chunk: Chunk, input: FramingInput): Promise<boolean> {
    const { progress } = log;
    const { from } = input;
    const hasPlainNewlines = charsetOf(file.head, this.#rules).charset.newlineBytes === 1;
    let reached = progress.position as Position;
    let remembered = from.offset;
    const trailBytes = this.#turns.trailBytes();
    const chunkEnd = from.offset + chunk.bytes.length;
    const fileEnd = chunk.isAtEnd || log.last.size > chunkEnd || log.isPadded ? log.last.size : Infinity;
    const remember = (): void => {
      if (reached.offset === remembered || file.encoding !== "text") return;
      // Only the end of a file is at risk.
      const isNearEnd = hasPlainNewlines && fileEnd - reached.offset < trailBytes;
      const recent = isNearEnd
        ? chunk.withLeadIn(remembered - from.offset, reached.offset - from.offset)
        : undefined;
      log.trail.add(reached, recent, trailBytes);
      remembered = reached.offset;
    };
    for await (const frame of this.#framer.frames(input)) {
      const waiting = this.#turns.room();
      if (waiting) {
        remember();
        await waiting;
        if (log.isInDoubt || progress.position !== reached) return false;
      }
      const { offset, ahead } = frame.end;
      const position = chunk.positionAt(offset - from.offset);
      progress.put(frame.batch, ahead ? { ...position, ahead } : position, frame);
      reached = progress.position as Position;
      if (frame.hasCut) this.#warnOfCut(log);
      if (--this.#batchesLeft === 0) break;
    }
    remember();
    return this.#batchesLeft > 0;
  }

  #warnOfCut(log: FollowedLog): void {
    if (this.#warned.has(log)) return;
    this.#warned.add(log);
    this.#report.warn(cutWarning(log.name.path, this.#rules.multiline));
  }
}
