import { createRequire } from "node:module";
import type { Writable } from "node:stream";
import type { LogTransportOptions } from "./shipper.ts";
import { LogThread } from "./thread.ts";

/** The options that every winston transport has. */
interface WinstonOptions {
  level?: string | undefined;
  format?: object | undefined;
  silent?: boolean | undefined;
  handleExceptions?: boolean | undefined;
  handleRejections?: boolean | undefined;
}

/** Where a logger's format leaves the finished line. */
const MESSAGE = Symbol.for("message");

/** A transport for the application's own winston. It emits `dropped` with the total, and never `error`. */
export function winstonTransport(
  options: LogTransportOptions & WinstonOptions,
): Writable & { readonly dropped: number } {
  const { level, format, silent, handleExceptions, handleRejections, ...shipping } = options;
  const { Transport } = createRequire(import.meta.url)("winston") as {
    Transport: new (options: WinstonOptions) => Writable;
  };

  class HowdahTransport extends Transport {
    readonly name = "howdah";
    /** A closed transport still gets lines from a second logger, or after `logger.configure` has added it again. */
    #thread: LogThread | undefined = this.#open();
    #droppedBefore = 0;

    get dropped(): number {
      return this.#droppedBefore + (this.#thread?.dropped ?? 0);
    }

    log(info: Record<string | symbol, unknown>, done: () => void): void {
      this.#thread ??= this.#open();
      this.#thread.add(String(info[MESSAGE] ?? info.message));
      done();
    }

    /** winston calls this when the transport is removed, or its logger closed. */
    async close(): Promise<void> {
      const thread = this.#thread;
      this.#thread = undefined;
      await thread?.close();
      this.#droppedBefore += thread?.dropped ?? 0;
    }

    override _final(done: () => void): void {
      void this.close().then(done);
    }

    #open(): LogThread {
      return new LogThread(shipping, (total) => this.emit("dropped", this.#droppedBefore + total));
    }
  }

  return new HowdahTransport({ level, format, silent, handleExceptions, handleRejections });
}
