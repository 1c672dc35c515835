/** Work that would hold up the event loop, done in a worker thread: `JobThread` asks, and `serveJobs` answers. */
import { createRequire } from "node:module";
import { parentPort, type TransferListItem, Worker } from "node:worker_threads";
import { HowdahError, messageOf } from "./errors.ts";

type Reply<Result> = { id: number; result: Result } | { id: number; failure: string };

interface Waiter<Result> {
  resolve(result: Result): void;
  reject(error: Error): void;
}

/** A thread that starts with its first job, and again after a crash. It keeps the process alive only while it has jobs. */
export class JobThread<Job, Result> {
  readonly #script: string;
  readonly #waiters = new Map<number, Waiter<Result>>();
  #worker: Worker | undefined;
  #lastId = 0;

  /** `script` is one of the package's `imports`. */
  constructor(script: `#${string}`) {
    this.#script = script;
  }

  /** No deadline: a job is a computation in memory, which always ends. Callers bound how many they start. */
  run(job: Job, transfer: TransferListItem[] = []): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#worker ??= this.#start();
      this.#worker.postMessage({ id: ++this.#lastId, job }, transfer);
      this.#waiters.set(this.#lastId, { resolve, reject });
      this.#worker.ref();
    });
  }

  #start(): Worker {
    // The caller's flags, such as loaders and `--input-type`, are not for this script.
    const worker = new Worker(createRequire(import.meta.url).resolve(this.#script), {
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 8 },
    });
    let problem = "it ended";
    worker.on("message", (reply: Reply<Result>) => {
      const waiter = this.#waiters.get(reply.id);
      this.#waiters.delete(reply.id);
      if (this.#waiters.size === 0) worker.unref();
      if ("result" in reply) waiter?.resolve(reply.result);
      else waiter?.reject(failed(reply.failure));
    });
    worker.on("error", (error) => {
      problem = messageOf(error);
    });
    worker.on("exit", () => {
      this.#worker = undefined;
      for (const { reject } of this.#waiters.values()) reject(failed(problem));
      this.#waiters.clear();
    });
    return worker;
  }
}

function failed(problem: string): HowdahError {
  return new HowdahError("ERR_ENCODER", `The thread that encodes files failed: ${problem}`);
}

/** Answers a `JobThread`'s jobs, one at a time and in order. */
export function serveJobs<Job, Result>(work: (job: Job) => Result | Promise<Result>): void {
  let last: Promise<unknown> = Promise.resolve();
  parentPort?.on("message", ({ id, job }: { id: number; job: Job }) => {
    last = last
      .then(() => work(job))
      .then(
        (result) => parentPort?.postMessage({ id, result }),
        (error) => parentPort?.postMessage({ id, failure: messageOf(error) }),
      );
  });
}

/** A Buffer crosses between threads as a plain Uint8Array. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
