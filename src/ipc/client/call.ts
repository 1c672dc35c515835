import { sleep } from "../../base/deadline.ts";
import { TransportError, withMayHaveRun } from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import type { RetriedCall, Route, SharedRoute } from "../../net/failover.ts";
import type { Failure, RetryDecision, RetryPolicy } from "../../net/retry.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import { diagnostics } from "../diagnostics.ts";
import { RemoteError } from "../errors.ts";
import type { CallOptions, Method } from "../service.ts";
import { requestFrame } from "../wire.ts";
import type { IpcClientConnection, IpcRequest } from "./connection.ts";
import { loginDelayMs } from "./policies.ts";
import type { ConnectionPool } from "./pool.ts";
import type { Answer, FailoverProvider, SendOptions } from "./providers.ts";

/** What all calls of one stub's method have in common. */
export interface Binding {
  readonly pool: ConnectionPool;
  readonly protocol: string;
  readonly method: Method;
  /** The encoded `RequestHeader`. */
  readonly target: Uint8Array;
  readonly route: SharedRoute<FailoverProvider>;
  readonly policy: RetryPolicy;
  connectionTo(address: Address): IpcClientConnection;
}

/** One call through all of its attempts, which share its id so that the server can tell a retry. */
export class OutgoingCall implements RetriedCall<FailoverProvider, Answer> {
  readonly route: Route<FailoverProvider>;
  readonly policy: RetryPolicy;
  readonly repeatable: boolean;
  readonly signal: AbortSignal | undefined;
  readonly #binding: Binding;
  readonly #callId: number;
  readonly #parameter: Uint8Array;
  readonly #timeoutMs: number | undefined;
  #errors: Map<string, unknown> | undefined;
  /** Once any attempt may have run, so may the call, however the later ones fail. */
  #mayHaveRun = false;

  constructor(binding: Binding, request: unknown, { signal, timeoutMs }: CallOptions) {
    this.route = binding.route.forCall();
    this.policy = binding.policy;
    this.repeatable = binding.method.idempotent || binding.method.atMostOnce;
    this.signal = signal;
    this.#binding = binding;
    this.#callId = binding.pool.nextCallId();
    this.#parameter = binding.method.request.encode(request);
    this.#timeoutMs = timeoutMs;
  }

  get closed(): AbortSignal {
    return this.#binding.pool.closed;
  }

  get errors(): Map<string, unknown> {
    this.#errors ??= new Map();
    return this.#errors;
  }

  attempt(provider: FailoverProvider, retries: number): Promise<Answer> {
    const send = (address: Address, options: SendOptions = {}): Promise<Answer> =>
      this.#send(address, retries, options);
    return provider.attempt({ method: this.#binding.method, signal: this.signal, send });
  }

  onRetry({ error, retries }: Failure, decision: RetryDecision): void {
    // A provider may fail an attempt with the error of a call of its own, such as an msync.
    const address =
      error instanceof TransportError || error instanceof RemoteError ? error.address : undefined;
    if (address) this.errors.set(address, error);
    diagnostics.retry.publish({ ...this.#describe(), retries, error, ...decision });
  }

  #send(
    address: Address,
    retryCount: number,
    { signal = this.signal, stateId }: SendOptions,
  ): Promise<Answer> {
    const { pool, method, target } = this.#binding;
    const callId = this.#callId;
    const frame = requestFrame(
      { callId, clientId: pool.clientId, retryCount, stateId },
      target,
      this.#parameter,
    );
    const request = { callId, method: method.name, frame, signal, timeoutMs: this.#timeoutMs };
    const send = (): Promise<Answer> =>
      this.#sendOnce(address, request).catch((error: unknown) => this.#recover(error, address, request));
    return diagnostics.call.hasSubscribers ? this.#published(send, address, retryCount) : send();
  }

  #sendOnce(address: Address, request: IpcRequest): Promise<Answer> {
    try {
      return this.#binding.connectionTo(address).call(request);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Logs in again for as long as that may help, and otherwise fails the attempt. */
  async #recover(firstError: unknown, address: Address, request: IpcRequest): Promise<Answer> {
    const { signal } = request;
    const failedAt = performance.now();
    let thrown = firstError;
    for (let logins = 0; ; logins++) {
      const delayMs = loginDelayMs(thrown, logins, performance.now() - failedAt);
      if (delayMs === undefined) break;
      try {
        await sleep(delayMs, { signal: AbortSignal.any(signal ? [signal, this.closed] : [this.closed]) });
        return await this.#sendOnce(address, request);
      } catch (error) {
        thrown = error;
        if (signal?.aborted) break;
      }
    }
    this.#mayHaveRun ||= thrown instanceof TransportError && thrown.mayHaveRun;
    const error =
      this.#mayHaveRun && thrown instanceof AuthenticationError
        ? new AuthenticationError(thrown.code, thrown.message, { cause: thrown.cause, mayHaveRun: true })
        : withMayHaveRun(thrown, this.#mayHaveRun);
    if (!signal?.aborted) this.errors.set(formatAddress(address), error);
    throw error;
  }

  async #published(send: () => Promise<Answer>, address: Address, retries: number): Promise<Answer> {
    const startedAt = performance.now();
    let error: unknown;
    try {
      return await send();
    } catch (thrown) {
      error = thrown;
      throw thrown;
    } finally {
      const durationMs = performance.now() - startedAt;
      diagnostics.call.publish({ ...this.#describe(), address, retries, durationMs, error });
    }
  }

  #describe(): { protocol: string; method: string; callId: number } {
    return { protocol: this.#binding.protocol, method: this.#binding.method.name, callId: this.#callId };
  }
}
