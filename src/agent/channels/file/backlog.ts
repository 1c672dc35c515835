import { Fifo } from "../../../base/fifo.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";
import type { Journal } from "../../../journal/journal.ts";
import type { Extent } from "../../../journal/segment.ts";
import type { Put } from "../../proto/channel.gen.ts";
import { type Loans, READ_AHEAD_BYTES } from "../loans.ts";
import type { Ledger } from "./ledger.ts";
import { changeIn, eventsIn } from "./record.ts";
import { withRepairAdvice } from "./store.ts";

/** Feeds the sinks from the journal. While they keep up, a put goes straight to them and is never read back. */
export class Backlog {
  readonly #journal: Journal;
  readonly #ledger: Ledger;
  readonly #loans: Loans;
  readonly #folder: string;
  /** The puts that were offered and may not be wholly committed: where each lies, where its numbers end, and its time. */
  readonly #offered = new Fifo<{ position: number; end: number; time: number | undefined }>();
  /** Everything before this position was offered. */
  #position: number;
  #reading: Promise<void> | undefined;
  #isClosed = false;
  /** Stands for the oldest put while that is being read. */
  #oldest: { time: number | undefined } | undefined;

  constructor(store: { journal: Journal; ledger: Ledger; folder: string }, loans: Loans) {
    this.#journal = store.journal;
    this.#ledger = store.ledger;
    this.#folder = store.folder;
    this.#loans = loans;
    this.#position = store.ledger.head;
    if (this.#position < this.#journal.end) loans.setOfferedBelow(0);
  }

  /** The oldest put that is not wholly committed. After a start, it is known once the first read has ended. */
  get oldest(): { time: number | undefined } | undefined {
    // A channel with no sink has had no cause to read.
    if (!this.#oldest) this.readAhead();
    return this.#oldest;
  }

  /** Learns of a record that has just become durable. */
  appended(extent: Extent, put: Put | undefined, events: EventBatch): void {
    const isNext = extent.position === this.#position && !this.#reading;
    if (isNext && (!put || this.#wantsMore)) this.#offer(extent, put, () => events);
    else if (put) this.readAhead();
    this.#moveHead();
  }

  /** Reads on in the background, if there is room. A failure goes to the takes that wait. */
  readAhead(): void {
    if (this.#reading || !this.#isDue) return;
    this.#reading = this.#read().then(
      () => {
        this.#reading = undefined;
        this.readAhead();
      },
      (error: unknown) => {
        this.#reading = undefined;
        this.#loans.interrupt(withRepairAdvice(error, this.#folder));
      },
    );
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#reading;
  }

  get #wantsMore(): boolean {
    return this.#loans.waitingBytes < READ_AHEAD_BYTES || this.#loans.lacksWithheld;
  }

  get #isDue(): boolean {
    return !this.#isClosed && this.#wantsMore && this.#position < this.#journal.end;
  }

  async #read(): Promise<void> {
    const { end } = this.#journal;
    const records = await this.#journal.read(this.#position);
    if (records.length === 0) this.#position = end;
    for (const record of records) {
      const { put } = changeIn(record.payload, this.#folder);
      this.#offer(record, put, ({ span }) => eventsIn(record.payload, span));
    }
    // From here on, a sink can name only events that it was offered.
    if (this.#position >= end) this.#loans.setOfferedBelow(Infinity);
    this.#moveHead();
  }

  #offer({ position, next }: Extent, put: Put | undefined, eventsOf: (put: Put) => EventBatch): void {
    const held = put ? this.#ledger.taken.missingFrom(put.span) : [];
    if (put && held.length > 0) {
      const { epoch, span } = put;
      const events = eventsOf(put);
      this.#offered.push({ position, end: span.end, time: put.time });
      for (const { start, end } of held) {
        this.#loans.offer({
          epoch,
          sequence: start,
          batch: events.slice(start - span.start, end - span.start),
        });
      }
    }
    if (put && this.#loans.offeredBelow < put.span.end) this.#loans.setOfferedBelow(put.span.end);
    this.#position = next;
  }

  #moveHead(): void {
    const lowest = this.#ledger.taken.firstMissing;
    while ((this.#offered.at(0)?.end ?? Infinity) <= lowest) this.#offered.shift();
    this.#oldest = this.#offered.at(0) ?? (this.#ledger.size > 0 ? this.#oldest : undefined);
    this.#ledger.head = Math.min(this.#offered.at(0)?.position ?? this.#position, this.#ledger.position);
  }
}
