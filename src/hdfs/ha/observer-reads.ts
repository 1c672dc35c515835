import { LONGEST_TIMER_MS, untilAborted } from "../../base/deadline.ts";
import type { IpcClient } from "../../ipc/client/client.ts";
import { isAnswer, noRetry } from "../../ipc/client/policies.ts";
import type { Answer, Attempt, FailoverProvider } from "../../ipc/client/providers.ts";
import { isRemote, JavaClass } from "../../ipc/errors.ts";
import type { Stub } from "../../ipc/service.ts";
import type { Address } from "../../net/address.ts";
import { ClientProtocol } from "../protocols.ts";

export interface ObserverReadOptions {
  readonly ipc: IpcClient;
  readonly namenodes: readonly Address[];
  /** Finds the active NameNode. */
  readonly active: FailoverProvider;
  /** How long the client's view may go without news from the active. */
  readonly msyncPeriodMs: number;
  /** How long the search rests after it found no observer. */
  readonly probePeriodMs: number;
  readonly probeTimeoutMs: number;
}

/**
 * Hadoop's `ObserverReadProxyProvider`. Each reply says how far its NameNode's edits go, and each request
 * carries the furthest yet seen. An observer answers only once it has come that far, so a client sees its
 * own writes and never goes back in time.
 */
export class ObserverReads implements FailoverProvider {
  readonly #options: ObserverReadOptions;
  /** Makes one attempt on the active. A failure is the read's own, and is retried with it. */
  readonly #active: Stub<typeof ClientProtocol>;
  #stateId: bigint | undefined;
  #syncedAt = -Infinity;
  #syncing: Promise<unknown> | undefined;
  #search: Promise<Address | undefined> | undefined;
  #restsUntil = 0;

  constructor(options: ObserverReadOptions) {
    const toActive = { attempt: (attempt: Attempt) => this.#toActive(attempt), failOver: () => {} };
    this.#options = options;
    this.#active = options.ipc.stub(ClientProtocol, toActive, { retry: noRetry });
  }

  async attempt(attempt: Attempt): Promise<Answer> {
    if (attempt.method.readOnly && performance.now() >= this.#restsUntil) {
      await untilAborted(this.#sync(), attempt.signal);
      // Without state ids, nothing would hold an observer to this client's writes.
      const answer = this.#stateId !== undefined && (await this.#toObserver(attempt));
      if (answer) return answer;
    }
    return this.#toActive(attempt);
  }

  failOver(): void {
    this.#syncing = undefined;
    this.#options.active.failOver();
  }

  async #sync(): Promise<void> {
    const { msyncPeriodMs } = this.#options;
    if (performance.now() - this.#syncedAt < msyncPeriodMs) return;
    // One that is under way may have been answered before this read began.
    if (msyncPeriodMs === 0) return void (await this.#active.msync({}));
    this.#syncing ??= this.#active.msync({}).finally(() => {
      this.#syncing = undefined;
    });
    await this.#syncing;
  }

  async #toActive(attempt: Attempt): Promise<Answer> {
    const startedAt = performance.now();
    const answer = await this.#options.active.attempt(this.#aligned(attempt));
    this.#syncedAt = Math.max(this.#syncedAt, startedAt);
    return answer;
  }

  /** Gives nothing when the read is for the active after all. */
  async #toObserver(attempt: Attempt): Promise<Answer | undefined> {
    const failed: Address[] = [];
    for (;;) {
      this.#search ??= this.#findObserver(failed);
      const search = this.#search;
      const observer = await untilAborted(search, attempt.signal);
      if (!observer || failed.includes(observer)) return undefined;
      try {
        return await this.#aligned(attempt).send(observer);
      } catch (error) {
        if (isRemote(error, JavaClass.retryOnActive)) return undefined;
        if (isAnswer(error) || attempt.signal?.aborted) throw error;
        failed.push(observer);
        if (this.#search === search) this.#search = undefined;
      }
    }
  }

  /** Asks all at once, and takes the first that says it is an observer. */
  async #findObserver(except: readonly Address[]): Promise<Address | undefined> {
    const { ipc, namenodes, probePeriodMs, probeTimeoutMs } = this.#options;
    const signal = AbortSignal.timeout(Math.min(Math.ceil(probeTimeoutMs), LONGEST_TIMER_MS));
    const probe = async (address: Address): Promise<Address> => {
      const { state } = await ipc.stub(ClientProtocol, address).getHAServiceState({}, { signal });
      return state === "OBSERVER" ? address : Promise.reject(state);
    };
    const candidates = namenodes.filter((address) => !except.includes(address));
    const observer = await Promise.any(candidates.map(probe)).catch(() => undefined);
    if (observer) return observer;
    this.#search = undefined;
    if (candidates.length === namenodes.length) this.#restsUntil = performance.now() + probePeriodMs;
    return undefined;
  }

  /** The same attempt, sending and keeping the state id. */
  #aligned({ method, signal, send }: Attempt): Attempt {
    return {
      method,
      signal,
      send: async (address, options) => {
        const answer = await send(address, { ...options, stateId: this.#stateId });
        if (answer.stateId !== undefined && answer.stateId > (this.#stateId ?? -1n))
          this.#stateId = answer.stateId;
        return answer;
      },
    };
  }
}
