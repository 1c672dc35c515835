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
    readonly #thread = new LogThread(shipping, (total) => this.emit("dropped", total));

    get dropped(): number {
      return this.#thread.dropped;
    }

    log(info: Record<string | symbol, unknown>, done: () => void): void {
      this.#thread.add(String(info[MESSAGE] ?? info.message));
      done();
    }

    /** winston calls this when the transport is removed, or its logger closed. */
    close(): void {
      void this.#thread.close();
    }

    override _final(done: () => void): void {
      void this.#thread.close().then(done);
    }
  }

  return new HowdahTransport({ level, format, silent, handleExceptions, handleRejections });
}
