/**
 * How much a sink puts in one call to a receiver. Flume's protocol states no limits: a call with more events than
 * the receiver's transactionCapacity, or more bytes than its memory holds, fails just as one to a full channel
 * does, and one that takes too long on a slow link fails as one to a frozen receiver does. So a call that fails is
 * halved, though never to below a size that has worked, and calls that succeed double again.
 */

import type { EventBatch } from "../../flume/events/batch.ts";
import { MAX_EVENT_BYTES } from "../../flume/events/event.ts";
import { backoffMs } from "../../net/retry.ts";

const MEASURES = ["events", "bytes"] as const;
type Size = Record<(typeof MEASURES)[number], number>;

/** In bytes a millisecond: what a link is taken to carry until it has shown more, and the least after timeouts. */
const RATES = { first: 25, lowest: 2 };
/** How long calls stay at a size after a larger one was refused. */
const PLATEAU = { baseMs: 1000, maxMs: 60_000 };

const sizeOf = ({ length, bytes }: EventBatch): Size => ({ events: length, bytes: bytes.length });

export class CallSize {
  readonly #timeoutMs: number;
  readonly #limit: Size = { events: Infinity, bytes: Infinity };
  /** The most that the receiver has taken in one call. */
  #accepted: Size = { events: 0, bytes: 0 };
  #refused: Size = { events: 0, bytes: 0 };
  #plateaus = 0;
  #growsFrom = 0;
  /** What the link is trusted to carry within one timeout. */
  #timelyBytes: number;
  /** What the speed of small calls suggests that it carries. It only keeps a fast link's timeouts short. */
  #likelyBytes = 0;
  #isSlow = false;
  #timedOutAt = -Infinity;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
    this.#timelyBytes = RATES.first * timeoutMs;
  }

  /** The events at the start of a batch that go in the next call: one at least. */
  firstCallOf(batch: EventBatch): EventBatch {
    const maxBytes = Math.min(this.#limit.bytes, this.#timelyBytes, MAX_EVENT_BYTES);
    const fits = (count: number): boolean => batch.slice(0, count).bytes.length <= maxBytes;
    let most = Math.min(batch.length, this.#limit.events);
    for (let least = fits(most) ? most : 1; least < most; ) {
      const middle = Math.ceil((least + most) / 2);
      if (fits(middle)) least = middle;
      else most = middle - 1;
    }
    return batch.slice(0, most);
  }

  /** What a call needs beyond the timeout, when its one event is too large to travel within it. */
  extraTimeFor({ bytes }: EventBatch): number {
    const inOneTimeout = Math.max(this.#timelyBytes, this.#isSlow ? 0 : this.#likelyBytes);
    return Math.max(0, Math.ceil(this.#timeoutMs * (bytes.length / inOneTimeout - 1)));
  }

  isLargerThanAnyAccepted({ bytes }: EventBatch): boolean {
    return bytes.length > this.#accepted.bytes;
  }

  accepted(call: EventBatch, tookMs: number): void {
    const size = sizeOf(call);
    const grows = performance.now() >= this.#growsFrom;
    for (const measure of MEASURES) {
      this.#accepted[measure] = Math.max(this.#accepted[measure], size[measure]);
      if (grows) this.#limit[measure] = Math.max(this.#limit[measure], 2 * size[measure]);
    }
    if (MEASURES.every((measure) => size[measure] >= this.#refused[measure])) this.#plateaus = 0;
    const inHalfATimeout = (size.bytes * this.#timeoutMs) / (2 * tookMs);
    this.#likelyBytes = Math.max(this.#likelyBytes, inHalfATimeout);
    if (size.bytes > this.#timelyBytes) this.#isSlow = tookMs > this.#timeoutMs / 2;
    // The speed of a small call proves little, since links let short bursts through.
    this.#timelyBytes = Math.max(this.#timelyBytes, Math.min(2 * size.bytes, inHalfATimeout));
  }

  refused(call: EventBatch): void {
    const size = sizeOf(call);
    const exceeded = MEASURES.filter((measure) => size[measure] > this.#accepted[measure]);
    if (call.length === 1 || exceeded.length === 0) return;
    for (const measure of exceeded)
      this.#limit[measure] = Math.max(this.#accepted[measure], Math.ceil(size[measure] / 2));
    this.#refused = size;
    if (this.#accepted.events > 0 && performance.now() >= this.#growsFrom)
      this.#growsFrom = performance.now() + backoffMs(PLATEAU, this.#plateaus++);
  }

  timedOut({ bytes }: EventBatch): void {
    const [lowest, first] = [RATES.lowest * this.#timeoutMs, RATES.first * this.#timeoutMs];
    // Calls that time out together count once, and a small one was not too large for the link.
    if (bytes.length <= lowest || performance.now() < this.#timedOutAt + this.#timeoutMs) return;
    this.#timedOutAt = performance.now();
    this.#isSlow ||= bytes.length > this.#timelyBytes;
    this.#timelyBytes = Math.max(lowest, Math.min(first, Math.min(this.#timelyBytes, bytes.length) / 2));
  }

  /** The receiver may have restarted with other limits. */
  reconnected(): void {
    this.#accepted = { events: 0, bytes: 0 };
  }
}
