import { Fifo } from "../../base/fifo.ts";

/** Hadoop's FairCallQueue: a bounded queue for each level, served in turn by weight. One level is plain FIFO. */
export class FairCallQueue<Call extends { readonly level: number }> {
  readonly #levels: Fifo<Call>[];
  readonly #weights: readonly number[];
  readonly #levelCapacity: number;
  #length = 0;
  #turn = 0;
  #servedThisTurn = 0;

  constructor(capacity: number, weights: readonly number[]) {
    this.#weights = weights;
    this.#levels = weights.map(() => new Fifo());
    this.#levelCapacity = Math.ceil(capacity / weights.length);
  }

  hasRoom(level: number): boolean {
    return this.#placeFor(level) !== undefined;
  }

  offer(call: Call): boolean {
    const place = this.#placeFor(call.level);
    if (!place) return false;
    place.push(call);
    this.#length++;
    return true;
  }

  poll(): Call | undefined {
    while (this.#length > 0) {
      const hasTurn = this.#servedThisTurn++ < (this.#weights[this.#turn] as number);
      const call = hasTurn ? this.#levels[this.#turn]?.shift() : undefined;
      if (call) {
        this.#length--;
        return call;
      }
      this.#turn = (this.#turn + 1) % this.#levels.length;
      this.#servedThisTurn = 0;
    }
    return undefined;
  }

  /** A call that finds its level full spills into those below it. */
  #placeFor(level: number): Fifo<Call> | undefined {
    return this.#levels.find((calls, index) => index >= level && calls.length < this.#levelCapacity);
  }
}
