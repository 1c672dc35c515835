import type { Writable } from "node:stream";

/** Joins all that is written in one turn of the event loop into one system call. */
export class CoalescingWriter {
  readonly #stream: Writable;
  readonly #mostJoined: number;
  #joined = 0;
  #corked = false;

  /** With `mostJoined`, each so many writes go out at once, and the peer works on them while the rest are made. */
  constructor(stream: Writable, mostJoined = Infinity) {
    this.#stream = stream;
    this.#mostJoined = mostJoined;
  }

  /** Returns false, as a stream does, when the caller should wait for `drain`. */
  write(bytes: Uint8Array, onSent?: (error?: Error | null) => void): boolean {
    if (!this.#corked) {
      this.#corked = true;
      this.#stream.cork();
      // A microtask first, so that the tick comes after every promise that is already due.
      queueMicrotask(this.#flushNextTick);
    } else if (this.#joined === this.#mostJoined) {
      this.sendNow();
    }
    this.#joined++;
    return this.#stream.write(bytes, onSent);
  }

  /** For bytes that nothing is likely to follow in this turn. They wait only if earlier ones do. */
  writeAlone(bytes: Uint8Array): boolean {
    return this.#stream.write(bytes);
  }

  /** Lets the peer start on what was written so far. */
  sendNow(): void {
    if (!this.#corked) return;
    this.#joined = 0;
    this.#stream.uncork();
    this.#stream.cork();
  }

  readonly #flushNextTick = (): void => process.nextTick(this.#flush);

  readonly #flush = (): void => {
    this.#corked = false;
    this.#joined = 0;
    this.#stream.uncork();
  };
}
