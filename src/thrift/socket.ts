import type { Duplex } from "node:stream";
import { ByteQueue } from "../base/byte-queue.ts";
import { codeOf, HowdahError } from "../base/errors.ts";

/**
 * One end of a connection, on which the two ends take turns. Its waits end when it does, so a deadline is a timer
 * that calls `destroy`.
 */
export class ThriftSocket {
  readonly #stream: Duplex;
  readonly #input = new ByteQueue();
  readonly #ended = new AbortController();
  #wake: (() => void) | undefined;

  constructor(stream: Duplex) {
    this.#stream = stream;
    stream.on("data", (chunk: Buffer) => {
      this.#input.push(chunk);
      if (this.#wake) this.#wake();
      else stream.pause();
    });
    stream.on("error", (cause) => this.#lose(cause));
    stream.on("end", () => this.#lose());
    stream.on("close", () => this.#lose());
    stream.resume();
  }

  /** Aborts when the connection ends. If the peer ended it, the reason completes the sentence "The peer ...". */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Waits until `take` gets a value out of what has arrived. */
  async read<Value>(take: (input: ByteQueue) => Value | undefined): Promise<Value> {
    for (;;) {
      const value = take(this.#input);
      if (value !== undefined) return value;
      this.ended.throwIfAborted();
      this.#stream.resume();
      await this.#change();
    }
  }

  /** Waits until the operating system has the bytes, or the connection ends. */
  write(bytes: Uint8Array): Promise<void> {
    return new Promise((resolve) => this.#stream.write(bytes, () => resolve()));
  }

  destroy(reason?: unknown): void {
    this.#ended.abort(reason);
    this.#stream.destroy();
    this.#wake?.();
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = (): void => {
        this.#wake = undefined;
        resolve();
      };
    });
  }

  #lose(cause?: Error): void {
    const reason = cause ? ` (${codeOf(cause) ?? cause.message})` : "";
    this.destroy(new HowdahError("ERR_CONNECTION_LOST", `closed the connection${reason}.`, { cause }));
  }
}
