/**
 * Runs a `LogShipper` in a worker thread. `process.exit()` and an uncaught exception leave the main thread no further
 * turn, and those last lines matter most. It can still block until another thread has sent them.
 */
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { limitsOf } from "../../net/options.ts";
import { DEFAULT_LIMITS, LogShipper, type LogTransportOptions } from "./shipper.ts";

/** The places in the memory that both threads see. */
export const [IN_TRANSIT, DROPPED, DRAINS] = [0, 1, 2];

export interface LogThreadData {
  readonly options: LogTransportOptions;
  readonly shared: BigInt64Array;
}

export interface LogMessage {
  readonly lines: string[];
  readonly times: number[];
  /** The characters in the lines. */
  size: number;
  /** Lines that found no room on the way to the thread. */
  dropped: number;
  /** What the shipper does after these lines. */
  ending?: "drain" | "close" | undefined;
}

const MESSAGE_CHARACTERS = 64 * 1024;
/** Beyond the shipper's own deadline, for the thread to start and to end. */
const GRACE_MS = 2000;

const emptyMessage = (): LogMessage => ({ lines: [], times: [], size: 0, dropped: 0 });

/** It takes no lines after `close`. */
export class LogThread {
  readonly #worker: Worker;
  readonly #shared = new BigInt64Array(new SharedArrayBuffer(3 * 8));
  readonly #limits: typeof DEFAULT_LIMITS;
  readonly #ended: Promise<unknown>;
  #next = emptyMessage();
  #posting: NodeJS.Immediate | undefined;
  #isClosing = false;
  /** How many drains the thread was asked for. A close is one too. */
  #drains = 0n;
  /** Set once the process exits: the time up to which it may wait. */
  #exitsBy: number | undefined;

  constructor(options: LogTransportOptions, onDropped: (total: number) => void) {
    // A wrong option is reported here, to the code that gave it. A shipper opens nothing before its first line.
    new LogShipper(options, onDropped);
    this.#limits = limitsOf(options, DEFAULT_LIMITS);
    const workerData: LogThreadData = { options, shared: this.#shared };
    this.#worker = new Worker(createRequire(import.meta.url).resolve("#log-worker"), {
      workerData,
      execArgv: [],
    });
    this.#worker.on("message", onDropped).on("error", (error) => process.emitWarning(error));
    this.#worker.unref();
    process.on("exit", this.#drainAtExit);
    this.#ended = new Promise((resolve) => this.#worker.once("exit", resolve)).then(() =>
      process.off("exit", this.#drainAtExit),
    );
  }

  get dropped(): number {
    return Number(Atomics.load(this.#shared, DROPPED));
  }

  add(line: string): void {
    const next = this.#next;
    if (Atomics.load(this.#shared, IN_TRANSIT) > this.#limits.maxBufferBytes) next.dropped++;
    else {
      next.lines.push(line);
      next.times.push(Date.now());
      next.size += line.length + 1;
    }
    // The application's own handler of `exit` may run after this one's, and log.
    if (this.#exitsBy !== undefined) this.#drainAtExit();
    else if (next.size >= MESSAGE_CHARACTERS) this.#post();
    else this.#posting ??= setImmediate(() => this.#post());
  }

  /** Resolves once every line is sent or dropped. */
  async close(): Promise<void> {
    this.#worker.ref();
    this.#post("close");
    await this.#ended;
  }

  readonly #drainAtExit = (): void => {
    this.#exitsBy ??= performance.now() + this.#limits.exitTimeoutMs + GRACE_MS;
    this.#post("drain");
    Atomics.wait(this.#shared, DRAINS, this.#drains - 1n, this.#exitsBy - performance.now());
  };

  #post(ending?: LogMessage["ending"]): void {
    clearImmediate(this.#posting);
    this.#posting = undefined;
    if (this.#isClosing) return;
    this.#isClosing = ending === "close";
    if (ending) this.#drains++;
    Atomics.add(this.#shared, IN_TRANSIT, BigInt(this.#next.size));
    this.#worker.postMessage({ ...this.#next, ending });
    this.#next = emptyMessage();
  }
}
