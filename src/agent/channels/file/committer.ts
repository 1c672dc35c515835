/**
 * Group commit for the file channel: the one writer of its journal.
 *
 * A sync takes as long for one batch as for many, so all the puts, takes and cursor changes that are waiting are
 * written as one group, with one sync. The invariant is that nothing shows before it is durable: only after the
 * sync does a change reach the ledger, the sinks or its caller. Each cursor update sees all the changes before it,
 * and none that failed.
 *
 * Strict first in, first out would deadlock: a put that waits for room would block the take commits that make the
 * room. So puts keep their order among themselves, and the other commits may pass them. The same holds on a full
 * disk, where puts pause and commits go on, because commits are what frees space.
 */
import type { EventBatch } from "../../../flume/events/batch.ts";
import type { Extent } from "../../../journal/segment.ts";
import type { CursorUpdate, Span } from "../../contracts/cursors.ts";
import type { Change } from "../../proto/channel.gen.ts";
import { applyCursors, changesOf, newEpoch } from "../rules.ts";
import { VERSION } from "./record.ts";
import type { ChannelStore } from "./store.ts";

/** A change that waits for its turn. */
export interface CommitRequest {
  /** Also a put with no events keeps its place, as its cursors may count on the puts before it. */
  readonly isPut: boolean;
  readonly events: EventBatch;
  readonly taken?: Span | undefined;
  readonly cursors: CursorUpdate | undefined;
  /** What it fails with, if it cannot be written at its next turn. */
  refusal?: { readonly error: unknown };
  resolve(): void;
  reject(error: unknown): void;
}

interface Listener {
  durable(extent: Extent, change: Change, events: EventBatch): void;
  /** The disk takes no events for now. */
  blocked(error: unknown): void;
  unblocked(): void;
}

const RETRY_MS = 250;
/** How long sinks' commits that follow a put wait for the next, which would otherwise have to wait for their sync. */
const LINGER_MS = 3;
const MAX_GROUP_BYTES = 16 * 1024 * 1024;

export class Committer {
  readonly #store: ChannelStore;
  readonly #capacity: () => number;
  readonly #listener: Listener;
  readonly #epoch = newEpoch();
  readonly #queue = new Set<CommitRequest>();
  #group = new Set<CommitRequest>();
  /** The cursors as they will be once the group that is being written is durable. */
  #draft: Map<string, string>;
  #writing: Promise<void> | undefined;
  #pause: NodeJS.Timeout | undefined;
  #linger: NodeJS.Timeout | undefined;

  constructor(store: ChannelStore, capacity: () => number, listener: Listener) {
    this.#store = store;
    this.#capacity = capacity;
    this.#listener = listener;
    this.#draft = new Map(store.ledger.cursors);
  }

  submit(request: CommitRequest): void {
    this.#queue.add(request);
    this.#wake();
  }

  /** Fails a put if it has no room. One that only waits for a sync goes on: a slow disk is not a full channel. */
  withdraw(request: CommitRequest, error: unknown): void {
    request.refusal = { error };
    this.#wake();
  }

  /** Looks at the capacity again. */
  capacityChanged(): void {
    if (this.#queue.size > 0) this.#wake();
  }

  /** Writes what can be written, and fails the rest with `error`. */
  async close(error: unknown): Promise<void> {
    do await this.#writing;
    while (this.#stopLingering());
    clearTimeout(this.#pause);
    for (const request of this.#queue) request.reject(error);
    this.#queue.clear();
  }

  #wake(): void {
    this.#writing ??= Promise.resolve().then(() => this.#writeWaiting());
  }

  /** Lets the commits that wait for a put go ahead. Says whether it was lingering. */
  #stopLingering(): boolean {
    if (!this.#linger) return false;
    clearTimeout(this.#linger);
    this.#linger = undefined;
    this.#wake();
    return true;
  }

  async #writeWaiting(): Promise<void> {
    for (this.#group = this.#nextGroup(); this.#group.size > 0; this.#group = this.#nextGroup()) {
      const bytes = [...this.#group].reduce((sum, { events }) => sum + events.bytes.length, 0);
      try {
        await this.#store.claim(bytes);
        await this.#write(bytes > 0);
      } catch (error) {
        this.#pausePuts(error);
      }
      for (const request of this.#group) this.#dropIfRefused(request);
    }
    this.#writing = undefined;
  }

  #nextGroup(): Set<CommitRequest> {
    const group = new Set<CommitRequest>();
    if (this.#linger && [...this.#queue].every(({ taken }) => taken)) return group;
    let { size } = this.#store.ledger;
    let bytes = 0;
    let takesPuts = this.#pause === undefined;
    for (const request of this.#queue) {
      if (request.isPut) {
        const { length } = request.events;
        const fits: boolean = takesPuts && (length === 0 || size + length <= this.#capacity());
        if (!fits && this.#dropIfRefused(request)) continue;
        takesPuts = fits;
        if (!fits || bytes >= MAX_GROUP_BYTES) continue;
        size += length;
        bytes += request.events.bytes.length;
      }
      group.add(request);
    }
    return group;
  }

  #dropIfRefused(request: CommitRequest): boolean {
    if (!request.refusal || !this.#queue.delete(request)) return false;
    request.reject(request.refusal.error);
    return true;
  }

  async #write(hasEvents: boolean): Promise<void> {
    const { ledger } = this.#store;
    const steps = this.#draftChanges();
    let extents: Extent[];
    try {
      extents = await this.#store.write(steps.map(({ change, request }) => [change, request.events]));
    } catch (error) {
      this.#draft = new Map(ledger.cursors);
      // Commits are tried again while that may help: without the puts, or in the space that was freed.
      const hasFreedSpace = await this.#store.makeRoom();
      if (!hasEvents && !hasFreedSpace) for (const request of this.#group) request.refusal ??= { error };
      throw error;
    }
    for (const [index, { change, request }] of steps.entries()) {
      const extent = extents[index] as Extent;
      ledger.apply(change, extent.next);
      this.#listener.durable(extent, change, request.events);
      this.#queue.delete(request);
      request.resolve();
    }
    if (hasEvents) this.#listener.unblocked();
    clearTimeout(this.#linger);
    this.#linger = hasEvents ? setTimeout(() => this.#stopLingering(), LINGER_MS) : undefined;
    this.#store.tidy();
  }

  #draftChanges(): { change: Change; request: CommitRequest }[] {
    let start = this.#store.ledger.nextSequence;
    const time = Date.now();
    return [...this.#group].flatMap((request) => {
      const change: Change = { version: VERSION, taken: request.taken, cursors: [] };
      try {
        change.cursors = changesOf(request.cursors, this.#draft);
      } catch (error) {
        request.refusal = { error };
        return [];
      }
      applyCursors(this.#draft, change.cursors);
      const end = start + request.events.length;
      if (end > start) change.put = { epoch: this.#epoch, span: { start, end }, time };
      start = end;
      return [{ change, request }];
    });
  }

  #pausePuts(error: unknown): void {
    this.#listener.blocked(error);
    this.#pause ??= setTimeout(() => {
      this.#pause = undefined;
      this.#wake();
    }, RETRY_MS);
  }
}
