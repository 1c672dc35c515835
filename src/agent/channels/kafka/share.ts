/**
 * The partitions that one generation of the group gave this agent, as a channel for its sinks.
 *
 * The invariant: the group's offsets and the sinks' cursors change together, and a sink sees a cursor only once Kafka
 * has it. After a commit has failed, nobody here knows what Kafka has, and another agent may be finishing the sinks'
 * files. So the share then ends and refuses every later commit, and the next one starts from what it reads.
 */
import { Condition } from "../../../base/condition.ts";
import type { Abortable } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import { spanOf } from "../../common/run-queue.ts";
import type { TakeOptions } from "../../contracts/channel.ts";
import type { CursorTake, CursorUpdate, Span, Withheld } from "../../contracts/cursors.ts";
import type { ChannelShare } from "../../contracts/reassignment.ts";
import { sentence } from "../../contracts/reporter.ts";
import { Loans } from "../loans.ts";
import { applyCursors, type CursorChange, changesOf } from "../rules.ts";
import type { PartitionCheckpoint } from "./checkpoints.ts";
import { ShareProgress } from "./progress.ts";
import type { FetchedEvents } from "./records.ts";

/** No more is fetched while this much waits to be taken. */
const READ_AHEAD_BYTES = 4 * 1024 * 1024;
/** Nor while the checkpoint has this many spans past its offsets, which keeps a commit small. */
const MAX_SPANS_AHEAD = 200;

function reassigned(cause?: unknown): HowdahError {
  const why = cause === undefined ? "" : ` ${sentence(cause)}`;
  const message = `The channel's partitions are being reassigned, and their next reader goes on from the last commit.${why}`;
  return new HowdahError("ERR_REASSIGNED", message, { cause });
}

export const NO_SHARE: ChannelShare = {
  epoch: "",
  persistsEvents: true,
  persistsCursors: true,
  cursors: new Map(),
  lowestUncommitted: () => 0,
  setCursors: () => Promise.reject(reassigned()),
  withhold: () => ({ isUrgent: false, take: async () => undefined, release: () => {} }),
};

interface PendingCommit {
  readonly sequences: Span | undefined;
  readonly cursors: CursorUpdate | undefined;
  resolve(): void;
  reject(error: unknown): void;
}

export interface ShareStart {
  readonly epoch: string;
  readonly checkpoints: readonly PartitionCheckpoint[];
  save(checkpoints: readonly PartitionCheckpoint[]): Promise<void>;
  /** Hears of the commit that failed. */
  onLost(error: unknown): void;
}

export class KafkaShare implements ChannelShare {
  readonly persistsEvents = true;
  readonly persistsCursors = true;
  readonly epoch: string;
  readonly cursors: Map<string, string>;
  readonly #start: ShareStart;
  readonly #progress = new ShareProgress();
  readonly #changed = new Condition();
  readonly #loans = new Loans({
    remove: (run, cursors) => this.#commit(spanOf(run), cursors),
    fill: () => 0,
    madeRoom: () => this.#changed.notify(),
  });
  /** The commits that share the next call to Kafka. */
  #pending: PendingCommit[] = [];
  #saving: Promise<void> = Promise.resolve();
  /** The sequence numbers of the commits that Kafka has not answered. */
  readonly #unconfirmed = new Set<Span>();
  #saved: readonly PartitionCheckpoint[];
  #end: HowdahError | undefined;

  /** It inherits the cursors of all its partitions, which may be those of several agents. */
  constructor(start: ShareStart) {
    this.epoch = start.epoch;
    this.cursors = new Map(start.checkpoints.flatMap(({ cursors }) => [...cursors]));
    this.#start = start;
    this.#saved = start.checkpoints;
    for (const checkpoint of start.checkpoints) this.#progress.start(checkpoint);
  }

  get size(): number {
    return this.#progress.size;
  }

  get oldestTime(): number | undefined {
    return this.#progress.oldestTime;
  }

  /** What Kafka has. */
  get checkpoints(): readonly PartitionCheckpoint[] {
    return this.#saved;
  }

  /** Waits until more events may be offered. Sinks that fail hold the channel up for as long as they do. */
  async room({ signal }: Abortable): Promise<void> {
    const wait = { signal, timeoutMs: Infinity };
    // With nothing left to deliver, only more records can close the gaps between the spans.
    const hasFewSpans = (): boolean => this.size === 0 || this.#progress.spansAhead < MAX_SPANS_AHEAD;
    if (!hasFewSpans()) await this.#loans.hurryUntil(this.#changed.until(hasFewSpans, wait));
    await this.#changed.until(() => this.#loans.waitingBytes < READ_AHEAD_BYTES, wait);
  }

  /** Its dead letters must be stored by now. They are committed at once, or the next share would store them again. */
  offer(partition: number, events: Omit<FetchedEvents, "rejected">): void {
    const sequence = this.#progress.offer(partition, events);
    const { batch, rejectedSpans } = events;
    this.#progress.skip(partition, rejectedSpans);
    if (batch.length > 0) this.#loans.offer({ epoch: this.epoch, sequence, batch });
    if (batch.length === 0 || rejectedSpans.length > 0) this.save().catch(() => {});
  }

  /** For a partition that has lost its end. */
  rewind(partition: number, offset: number): void {
    this.#progress.start({ partition, offset, delivered: [] });
  }

  async take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined> {
    const take = await this.#loans.take(maxEvents, options);
    this.#changed.notify();
    return take;
  }

  /** Resolves once the group's offsets have reached these, by partition. */
  async reached(ends: ReadonlyMap<number, number>, { signal }: Abortable): Promise<void> {
    const holds = (): boolean =>
      this.#saved.every(({ partition, offset }) => offset >= (ends.get(partition) ?? 0));
    await this.#loans.hurryUntil(this.#changed.until(holds, { signal, timeoutMs: Infinity }));
  }

  lowestUncommitted(epoch: string): number {
    // An earlier share's events come again under new identities, if at all.
    if (epoch !== this.epoch) return Number.MAX_SAFE_INTEGER;
    const unconfirmed = Array.from(this.#unconfirmed, ({ start }) => start);
    return Math.min(this.#loans.lowest ?? this.#progress.nextSequence, ...unconfirmed);
  }

  withhold(span: Span): Withheld {
    return this.#loans.withhold(span);
  }

  setCursors(cursors: CursorUpdate): Promise<void> {
    return this.#commit(undefined, cursors);
  }

  /** Commits the checkpoint as it is. */
  save(): Promise<void> {
    return this.#commit(undefined, undefined);
  }

  /** Finishes the commits that it has, and takes no more. */
  async end(): Promise<void> {
    await this.#saving;
    this.#end ??= reassigned();
  }

  #commit(sequences: Span | undefined, cursors: CursorUpdate | undefined): Promise<void> {
    if (sequences) this.#unconfirmed.add(sequences);
    return new Promise<void>((resolve, reject) => {
      if (this.#pending.push({ sequences, cursors, resolve, reject }) === 1)
        this.#saving = this.#saving.then(() => this.#savePending());
    }).finally(() => sequences && this.#unconfirmed.delete(sequences));
  }

  async #savePending(): Promise<void> {
    const cursors = new Map(this.cursors);
    const changes: CursorChange[][] = [];
    const accepted = this.#pending.splice(0).filter((commit) => {
      try {
        if (this.#end) throw this.#end;
        const own = changesOf(commit.cursors, cursors);
        applyCursors(cursors, own);
        changes.push(own);
        if (commit.sequences) this.#progress.commit(commit.sequences);
        return true;
      } catch (error) {
        commit.reject(error);
        return false;
      }
    });
    if (accepted.length === 0) return;
    const checkpoints = this.#start.checkpoints.map((each, index) => ({
      ...each,
      ...this.#progress.of(each.partition),
      cursors: index === 0 ? cursors : NO_SHARE.cursors,
    }));
    try {
      await this.#start.save(checkpoints);
    } catch (error) {
      this.#end = reassigned(error);
      this.#start.onLost(error);
      for (const commit of accepted) commit.reject(this.#end);
      return;
    }
    applyCursors(this.cursors, changes.flat());
    this.#saved = checkpoints;
    for (const commit of accepted) commit.resolve();
    this.#changed.notify();
  }
}
