import type { EventBatch } from "../../flume/events/batch.ts";

/** How many seconds of history a component keeps. */
export const HISTORY_SECONDS = 300;

/** A balancer sends nothing to an unhealthy agent, so a refusal counts against health for only this long. */
export const REFUSAL_LASTS_MS = 30_000;

export type Tap = (batch: EventBatch) => void;

const currentSecond = (): number => Math.floor(performance.now() / 1000);

/** What passes through a component, and for how long nothing has. It costs a few steps for a batch, and has no timer. */
export class Traffic {
  /** Each sees every batch, and must return quickly. */
  readonly taps: Set<Tap> = new Set();
  /** Events by second, in a ring that ends with the current one. */
  readonly #ring = new Uint32Array(HISTORY_SECONDS + 1);
  #second = currentSecond();
  #underWay = 0;
  #waitsSince: number | undefined;
  #turnedAwayAt = 0;

  /** For how long work has been waiting, with none of it finished. */
  get waitMs(): number {
    this.#forgetAbsentSenders();
    return this.#waitsSince === undefined ? 0 : performance.now() - this.#waitsSince;
  }

  /** The events of each of the last whole seconds, oldest first. */
  get history(): number[] {
    const next = this.#advance() + 1;
    return [...this.#ring.subarray(next), ...this.#ring.subarray(0, next - 1)];
  }

  show(batch: EventBatch): void {
    for (const tap of this.taps) tap(batch);
  }

  passed(events: number): void {
    (this.#ring[this.#advance()] as number) += events;
  }

  /** A put or a delivery starts. One of the next three follows. */
  began(): void {
    this.#forgetAbsentSenders();
    this.#underWay++;
    this.#waitsSince ??= performance.now();
  }

  finished(): void {
    this.#waitsSince = --this.#underWay > 0 ? performance.now() : undefined;
  }

  failed(): void {
    this.#underWay--;
    this.relieved();
  }

  /** It found no room, and its sender will be back. So the wait goes on until `relieved`, or until other work ends. */
  turnedAway(): void {
    this.#underWay--;
    this.#turnedAwayAt = performance.now();
  }

  relieved(): void {
    if (this.#underWay === 0) this.#waitsSince = undefined;
  }

  /** With no sender and no events to deliver, nothing else would show that a full disk has room again. */
  #forgetAbsentSenders(): void {
    if (this.#underWay > 0 || this.#waitsSince === undefined) return;
    if (performance.now() - this.#turnedAwayAt > REFUSAL_LASTS_MS) this.relieved();
  }

  /** Clears the seconds that have gone by, and gives the place of the current one. */
  #advance(): number {
    const now = currentSecond();
    const { length } = this.#ring;
    for (let second = Math.max(this.#second, now - length) + 1; second <= now; second++)
      this.#ring[second % length] = 0;
    this.#second = now;
    return now % length;
  }
}
