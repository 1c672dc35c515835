import { Condition } from "../../base/condition.ts";
import type { Abortable } from "../../base/deadline.ts";
import { Fifo } from "../../base/fifo.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { Run } from "../common/run-queue.ts";
import type { TakeOptions } from "../contracts/channel.ts";
import { defineChannel } from "../contracts/channel.ts";
import type {
  CursorChannel,
  CursorPutOptions,
  CursorTake,
  CursorUpdate,
  Span,
  Withheld,
} from "../contracts/cursors.ts";
import { integer, noEffect, type Settings } from "../keys/keys.ts";
import { Loans } from "./loans.ts";
import {
  applyCursors,
  changesOf,
  channelFull,
  checkCapacities,
  newEpoch,
  requireFit,
  sizeKeys,
} from "./rules.ts";

/** Puts this close together share a time, so that the times take little memory however small the batches are. */
const TIME_STEP_MS = 100;

const keys = {
  ...sizeKeys({ capacity: 100, transactionCapacity: 100 }),
  byteCapacity: integer("The most bytes that it holds, headers included; 0 for no limit.").default(2 ** 30),
  byteCapacityBufferPercentage: noEffect("headers are counted, so they need no allowance"),
};

export default defineChannel({
  summary: "Holds events in memory. Those that it holds when the process dies are lost.",
  keys,
  batchSizeKey: "transactionCapacity",
  check: checkCapacities,
  open: (settings, { name }) => new MemoryChannel(name, settings),
  adjust: (channel, settings) => (channel as MemoryChannel).adjust(settings),
});

class MemoryChannel implements CursorChannel {
  readonly persistsEvents = false;
  readonly persistsCursors = false;
  readonly groupsCommits = false;
  readonly cursors = new Map<string, string>();
  readonly #name: string;
  #settings: Settings<typeof keys>;
  readonly #epoch = newEpoch();
  readonly #loans: Loans = new Loans({
    isAboutToLose: () => this.#emptyings > 0,
    remove: async (run, cursors) => this.#remove(run, cursors),
    fill: () => Math.max(this.#size / this.capacity, this.#bytes / (this.#settings.byteCapacity || Infinity)),
    madeRoom: () => this.#hasRoom.notify(),
  });
  /** The puts that wait for room, oldest first. */
  readonly #puts = new Set<object>();
  readonly #hasRoom = new Condition();
  readonly #awaitingDelivery = new Fifo<{ below: number; callback(): void }>();
  /** When the events from each sequence number on were put. */
  readonly #times = new Fifo<{ from: number; time: number }>();
  #lastTime = 0;
  #nextSequence = 0;
  #size = 0;
  #bytes = 0;
  /** How many stops are waiting for it to empty. */
  #emptyings = 0;

  constructor(name: string, settings: Settings<typeof keys>) {
    this.#name = name;
    this.#settings = settings;
  }

  get size(): number {
    return this.#size;
  }

  get nextSequence(): number {
    return this.#nextSequence;
  }

  get capacity(): number {
    return this.#settings.capacity;
  }

  get oldestTime(): number | undefined {
    this.#forgetTimes();
    return this.#size > 0 ? this.#times.at(0)?.time : undefined;
  }

  get transactionCapacity(): number {
    return this.#settings.transactionCapacity;
  }

  adjust(settings: Settings<typeof keys>): void {
    this.#settings = settings;
    this.#hasRoom.notify();
  }

  async put(batch: EventBatch, { cursors, signal, timeoutMs }: CursorPutOptions = {}): Promise<void> {
    requireFit(this.#name, batch, this.#settings);
    signal?.throwIfAborted();
    if (this.#puts.size === 0 && this.#fits(batch)) return this.#store(batch, cursors);
    const waitMs = timeoutMs ?? this.#settings["keep-alive"] * 1000;
    const turn = {};
    this.#puts.add(turn);
    let refusal: { error: unknown } | undefined;
    const store = (): boolean => {
      const [oldest] = this.#puts;
      if (oldest !== turn || !this.#fits(batch)) return false;
      this.#puts.delete(turn);
      try {
        this.#store(batch, cursors);
      } catch (error) {
        // A cursor update may refuse its put. That must not fail whoever made the room.
        refusal = { error };
      }
      return true;
    };
    try {
      const stored = this.#hasRoom.until(store, { signal, timeoutMs: waitMs });
      if (!(await this.#loans.hurryUntil(stored))) throw channelFull(this.#name);
    } finally {
      if (this.#puts.delete(turn)) this.#hasRoom.notify();
    }
    if (refusal) throw refusal.error;
  }

  take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined> {
    return this.#loans.take(maxEvents, options);
  }

  withhold(span: Span): Withheld {
    return this.#loans.withhold(span);
  }

  async setCursors(cursors: CursorUpdate): Promise<void> {
    this.#update(cursors);
  }

  lowestUncommitted(): number {
    return this.#loans.lowest ?? this.#nextSequence;
  }

  whenDelivered(callback: () => void): void {
    this.#awaitingDelivery.push({ below: this.#nextSequence, callback });
    this.#announceDelivery();
  }

  async emptied({ signal }: Abortable): Promise<void> {
    this.#emptyings++;
    // A stop passes its deadline as the signal. A drain waits for as long as the sinks need.
    await this.#loans
      .hurryUntil(this.#hasRoom.until(() => this.#size === 0, { signal, timeoutMs: Infinity }))
      .finally(() => this.#emptyings--);
  }

  async close(): Promise<void> {}

  /** An empty channel takes a batch of any number of bytes, which otherwise would wait for ever. */
  #fits({ length, bytes }: EventBatch): boolean {
    const { capacity, byteCapacity } = this.#settings;
    const { withheld } = this.#loans;
    const size = this.#size - withheld.events;
    if (size === 0) return true;
    return (
      size + length <= capacity && this.#bytes - withheld.bytes + bytes.length <= (byteCapacity || Infinity)
    );
  }

  #store(batch: EventBatch, cursors: CursorUpdate | undefined): void {
    this.#update(cursors);
    if (batch.length === 0) return;
    const sequence = this.#nextSequence;
    this.#noteTime();
    this.#nextSequence += batch.length;
    this.#size += batch.length;
    this.#bytes += batch.bytes.length;
    this.#loans.offer({ epoch: this.#epoch, sequence, batch });
  }

  #noteTime(): void {
    const time = Date.now();
    if (Math.abs(time - this.#lastTime) < TIME_STEP_MS) return;
    this.#lastTime = time;
    this.#times.push({ from: this.#nextSequence, time });
    this.#forgetTimes();
  }

  #forgetTimes(): void {
    const lowest = this.lowestUncommitted();
    while ((this.#times.at(1)?.from ?? Infinity) <= lowest) this.#times.shift();
  }

  #remove({ batch }: Run, cursors: CursorUpdate | undefined): void {
    this.#update(cursors);
    this.#size -= batch.length;
    this.#bytes -= batch.bytes.length;
    this.#announceDelivery();
    this.#hasRoom.notify();
  }

  #announceDelivery(): void {
    if (this.#awaitingDelivery.length === 0) return;
    const lowest = this.lowestUncommitted();
    while ((this.#awaitingDelivery.at(0)?.below ?? Infinity) <= lowest)
      this.#awaitingDelivery.shift()?.callback();
  }

  #update(cursors: CursorUpdate | undefined): void {
    if (cursors) applyCursors(this.cursors, changesOf(cursors, this.cursors));
  }
}
