import type { Writable } from "node:stream";

/** Joins all that is written in one turn of the event loop into one system call. */
export class CoalescingWriter {
  readonly #stream: Writable;
  #corked = false;

  constructor(stream: Writable) {
    this.#stream = stream;
  }

  /** Returns false, as a stream does, when the caller should wait for `drain`. */
  write(bytes: Uint8Array, onSent?: (error?: Error | null) => void): boolean {
    if (!this.#corked) {
      this.#corked = true;
      this.#stream.cork();
      // A microtask first, so that the tick comes after every promise that is already due.
      queueMicrotask(this.#flushNextTick);
    }
    return this.#stream.write(bytes, onSent);
  }

  /** For bytes that nothing is likely to follow in this turn. They wait only if earlier ones do. */
  writeAlone(bytes: Uint8Array): boolean {
    return this.#stream.write(bytes);
  }

  /** Lets the peer start on what was written so far. */
  sendNow(): void {
    if (!this.#corked) return;
    this.#stream.uncork();
    this.#stream.cork();
  }

  readonly #flushNextTick = (): void => process.nextTick(this.#flush);

  readonly #flush = (): void => {
    this.#corked = false;
    this.#stream.uncork();
  };
}
