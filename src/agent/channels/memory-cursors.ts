/**
 * Adds cursors and identities, in memory, to a channel that is only a queue, so that every source and sink works
 * with it. They are lost with the process, as a memory channel's are, so a crash may repeat events.
 *
 * A queue cannot tell which events it offers for a second time. So an event gets its identity when it first leaves
 * the queue, and a rollback keeps it here. The queue's own take is committed once all of its events are. Until
 * then they hold their room in the queue, even if they are withheld.
 */
import { type Abortable, withDeadline } from "../../base/deadline.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import { spanOf } from "../common/run-queue.ts";
import { countOf, overlap } from "../common/span-set.ts";
import type { Channel, Take, TakeOptions } from "../contracts/channel.ts";
import type {
  CursorChannel,
  CursorPutOptions,
  CursorTake,
  CursorUpdate,
  Span,
  Withheld,
} from "../contracts/cursors.ts";
import { Loans } from "./loans.ts";
import { applyCursors, changesOf, channelFull, KEEP_ALIVE_SECONDS, newEpoch } from "./rules.ts";

/** A take from the queue, with the sequence numbers that its events were given. */
interface OpenTake extends Span {
  readonly take: Take;
  uncommitted: number;
}

/** Gives the channel itself if it has cursors of its own. */
export function withCursors(channel: Channel, name: string): CursorChannel {
  return "cursors" in channel ? (channel as CursorChannel) : new MemoryCursorChannel(channel, name);
}

class MemoryCursorChannel implements CursorChannel {
  readonly persistsCursors = false;
  /** A put with cursors waits for the one before it to end. */
  readonly groupsCommits = false;
  readonly cursors = new Map<string, string>();
  readonly #queue: Channel;
  readonly #name: string;
  readonly #epoch = newEpoch();
  readonly #loans = new Loans({ remove: async () => {}, fill: () => 0, madeRoom: () => {} });
  readonly #open = new Set<OpenTake>();
  /** Each interrupts a take that waits for the queue. */
  readonly #waits = new Set<AbortController>();
  /** Resolves when the next put may start. */
  #putTurn: Promise<unknown> = Promise.resolve();
  #nextSequence = 0;

  constructor(queue: Channel, name: string) {
    this.#queue = queue;
    this.#name = name;
  }

  get persistsEvents(): boolean {
    return this.#queue.persistsEvents;
  }

  get size(): number {
    let { size } = this.#queue;
    for (const open of this.#open) size -= open.take.batch.length - open.uncommitted;
    return size;
  }

  get capacity(): number {
    return this.#queue.capacity;
  }

  get transactionCapacity(): number {
    return this.#queue.transactionCapacity;
  }

  async put(batch: EventBatch, { cursors, signal, timeoutMs }: CursorPutOptions = {}): Promise<void> {
    const earlier = this.#putTurn;
    let passTurn = (): void => {};
    this.#putTurn = new Promise((resolve) => {
      passTurn = (): void => resolve(earlier);
    });
    try {
      await withDeadline(earlier, {
        signal,
        timeoutMs: timeoutMs ?? KEEP_ALIVE_SECONDS * 1000,
        onTimeout: () => channelFull(this.#name),
      });
      // An update may refuse its put, and must do so before the events are stored.
      changesOf(cursors, this.cursors);
      const stored = batch.length > 0 ? this.#queue.put(batch, { signal, timeoutMs }) : undefined;
      if (!cursors) passTurn();
      await stored;
      this.#update(cursors);
    } finally {
      passTurn();
    }
  }

  async take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined> {
    const endsAt = performance.now() + options.timeoutMs;
    for (let { timeoutMs } = options; this.#loans.waitingBytes === 0; ) {
      await this.#fetch(maxEvents, { ...options, timeoutMs });
      timeoutMs = endsAt - performance.now();
      if (timeoutMs <= 0) break;
    }
    return this.#track(await this.#loans.take(maxEvents, { signal: options.signal, timeoutMs: 0 }));
  }

  withhold(span: Span): Withheld {
    const withheld = this.#loans.withhold(span);
    return {
      isUrgent: false,
      take: async (options) => this.#track(await withheld.take(options)),
      release: () => {
        withheld.release();
        this.#wakeTakes();
      },
    };
  }

  async setCursors(cursors: CursorUpdate): Promise<void> {
    this.#update(cursors);
  }

  lowestUncommitted(): number {
    return this.#loans.lowest ?? this.#nextSequence;
  }

  whenDelivered(callback: () => void): void {
    if (this.#queue.whenDelivered) this.#queue.whenDelivered(callback);
    else callback();
  }

  emptied(options: Abortable): Promise<void> {
    return this.#queue.emptied(options);
  }

  close(): Promise<void> {
    return this.#queue.close();
  }

  /** Takes events from the queue and numbers them. It returns early if others are rolled back meanwhile. */
  async #fetch(maxEvents: number, options: TakeOptions): Promise<void> {
    const { signal } = options;
    signal?.throwIfAborted();
    const wait = new AbortController();
    const interrupt = (): void => wait.abort();
    signal?.addEventListener("abort", interrupt);
    this.#waits.add(wait);
    try {
      const take = await this.#queue.take(maxEvents, { ...options, signal: wait.signal });
      if (!take) return;
      const run = { epoch: this.#epoch, sequence: this.#nextSequence, batch: take.batch };
      this.#nextSequence += take.batch.length;
      this.#open.add({ ...spanOf(run), take, uncommitted: take.batch.length });
      this.#loans.offer(run);
    } catch (error) {
      signal?.throwIfAborted();
      if (!wait.signal.aborted) throw error;
    } finally {
      this.#waits.delete(wait);
      signal?.removeEventListener("abort", interrupt);
    }
  }

  #track(take: CursorTake | undefined): CursorTake | undefined {
    if (!take) return undefined;
    const { batch, first } = take;
    const commit = async (cursors: CursorUpdate | undefined): Promise<void> => {
      await Promise.all([take.commit(), this.#commitInQueue(spanOf({ ...first, batch }))]);
      this.#update(cursors);
    };
    let ended: Promise<void> | undefined;
    return {
      batch,
      first,
      commit: (cursors) => (ended ??= commit(cursors)),
      rollback: () => {
        ended ??= Promise.resolve();
        take.rollback();
        this.#wakeTakes();
      },
    };
  }

  /** If this fails, the queue offers the events again, and they get new identities. */
  async #commitInQueue(span: Span): Promise<void> {
    const commits: Promise<void>[] = [];
    for (const open of this.#open) {
      const shared = overlap(open, span);
      if (shared) open.uncommitted -= countOf([shared]);
      if (open.uncommitted > 0) continue;
      this.#open.delete(open);
      commits.push(open.take.commit());
    }
    await Promise.all(commits);
  }

  #wakeTakes(): void {
    if (this.#loans.waitingBytes > 0) for (const wait of this.#waits) wait.abort();
  }

  #update(cursors: CursorUpdate | undefined): void {
    applyCursors(this.cursors, changesOf(cursors, this.cursors));
  }
}
