import { JavaClass, RemoteError } from "../errors.ts";
import type { CallQueue, IpcServerConnection, QueuedCall } from "./connection.ts";
import { FairCallQueue } from "./fair-queue.ts";
import { invoke } from "./invoke.ts";
import type { ServerSettings } from "./options.ts";
import { encodeFailure, encodeSuccess, isFatal } from "./responses.ts";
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
      else void this.#run(call, endpoint);
    }
  }

  async #run(call: QueuedCall, endpoint: Endpoint): Promise<void> {
    const { connection, header, receivedAt } = call;
    const { stats } = endpoint;
    const startedAt = performance.now();
    this.#running++;
    try {
      connection.answer(encodeSuccess(header, await invoke(call, endpoint, this.#retryCache)));
    } catch (error) {
      this.#fail(connection, header, error);
      stats.errors++;
    }
    this.#running--;

    const endedAt = performance.now();
    stats.calls++;
    stats.queueMs += startedAt - receivedAt;
    stats.processingMs += endedAt - startedAt;
    this.#scheduler.answered(call.level, endedAt - receivedAt);
    this.#startCalls();
    this.#unblock();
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
