import { JavaClass, RemoteError } from "../errors.ts";
import type { CallQueue, IpcServerConnection, QueuedCall } from "./connection.ts";
import { FairCallQueue } from "./fair-queue.ts";
import { invoke } from "./invoke.ts";
import type { ServerSettings } from "./options.ts";
import { encodeFailure, isFatal, successFrame } from "./responses.ts";
import type { RetryCache } from "./retry-cache.ts";
import type { Endpoint, MethodRouter } from "./router.ts";
import { DecayScheduler, firstComeFirstServed, type Scheduler } from "./scheduler.ts";

/** The call queue and the handlers that serve it. */
export class Dispatcher implements CallQueue {
  readonly #router: MethodRouter;
  readonly #retryCache: RetryCache;
  readonly #settings: ServerSettings;
  readonly #scheduler: Scheduler;
  readonly #queue: FairCallQueue<QueuedCall>;
  /** For each level, the connections that found it full, in the order in which they get its next free place. */
  readonly #blocked: Set<IpcServerConnection>[];
  #running = 0;

  constructor(router: MethodRouter, retryCache: RetryCache, settings: ServerSettings) {
    const { fairQueue, queueSize } = settings;
    this.#router = router;
    this.#retryCache = retryCache;
    this.#settings = settings;
    this.#scheduler = fairQueue
      ? new DecayScheduler(fairQueue === true ? {} : fairQueue)
      : firstComeFirstServed;
    this.#queue = new FairCallQueue(queueSize, this.#scheduler.weights);
    this.#blocked = this.#scheduler.weights.map(() => new Set());
  }

  levelFor(user: string, now: number): number {
    return this.#scheduler.levelFor(user, now);
  }

  admit(call: QueuedCall): boolean {
    const { backoff } = this.#settings;
    if (backoff && this.#scheduler.shouldShed(call.level)) {
      this.#backOff(call);
    } else if (this.#queue.offer(call)) {
      this.#startCalls();
    } else if (backoff) {
      this.#backOff(call);
    } else {
      this.#blocked[call.level]?.add(call.connection);
      return false;
    }
    return true;
  }

  /** As in Java, a caller on the lowest level also loses its connection. */
  #backOff({ header, connection, level }: QueuedCall): void {
    const className = this.#settings.backoff === "failover" ? JavaClass.standby : JavaClass.retriable;
    const fatal = level === this.#blocked.length - 1;
    const error = new RemoteError(className, "Server too busy", { detail: "ERROR_RPC_SERVER", fatal });
    this.#fail(connection, header, error);
  }

  #fail(connection: IpcServerConnection, header: QueuedCall["header"], error: unknown): void {
    connection.answer(encodeFailure(header, error));
    if (isFatal(error)) connection.end();
  }

  #startCalls(): void {
    while (this.#running < this.#settings.handlers) {
      const call = this.#queue.poll();
      if (!call) return;
      const { connection } = call;
      if (connection.isClosed) continue;
      if (connection.isStalled) {
        connection.hold(call);
        continue;
      }
      const endpoint = this.#router.find(call.target);
      if (endpoint instanceof RemoteError) this.#fail(connection, call.header, endpoint);
      else this.#run(call, endpoint);
    }
  }

  /** A handler that needs no promise costs none, and holds no place among those that are running. */
  #run(call: QueuedCall, endpoint: Endpoint): void {
    const startedAt = performance.now();
    try {
      const result = invoke(call, endpoint, this.#retryCache);
      if (result instanceof Promise) void this.#await(call, endpoint, startedAt, result);
      else this.#succeed(call, endpoint, startedAt, result);
    } catch (error) {
      this.#reject(call, endpoint, startedAt, error);
    }
  }

  async #await(
    call: QueuedCall,
    endpoint: Endpoint,
    startedAt: number,
    result: Promise<Uint8Array>,
  ): Promise<void> {
    this.#running++;
    try {
      this.#succeed(call, endpoint, startedAt, await result);
    } catch (error) {
      this.#reject(call, endpoint, startedAt, error);
    }
    this.#running--;
    this.#startCalls();
    this.#unblock();
  }

  #succeed(call: QueuedCall, endpoint: Endpoint, startedAt: number, result: Uint8Array): void {
    const endedAt = performance.now();
    call.connection.answer(successFrame(call.header, result), endedAt);
    this.#count(call, endpoint, startedAt, endedAt);
  }

  #reject(call: QueuedCall, endpoint: Endpoint, startedAt: number, error: unknown): void {
    this.#fail(call.connection, call.header, error);
    endpoint.stats.errors++;
    this.#count(call, endpoint, startedAt, performance.now());
  }

  #count({ level, receivedAt }: QueuedCall, { stats }: Endpoint, startedAt: number, endedAt: number): void {
    stats.calls++;
    stats.queueMs += startedAt - receivedAt;
    stats.processingMs += endedAt - startedAt;
    this.#scheduler.answered(level, endedAt - receivedAt);
  }

  /** Gives free places to the connections that have waited longest. One that blocks again goes to the back. */
  #unblock(): void {
    this.#blocked.forEach((waiting, level) => {
      for (const connection of waiting) {
        if (!this.#queue.hasRoom(level)) break;
        waiting.delete(connection);
        connection.advance();
      }
    });
  }
}
