/**
 * Takes each batch along the hosts of a failover or load-balancing client. A host that is down fails at once, so
 * batches can keep trying it. One that hangs would cost each of them a whole timeout, so it is passed over until
 * it has answered a ping.
 */
import type { Abortable } from "../../base/deadline.ts";
import { codeOf, TransportError, withMayHaveRun } from "../../base/errors.ts";
import { backoffMs } from "../../net/retry.ts";
import { HostsFailedError } from "../errors.ts";
import type { RpcClientOptions } from "./options.ts";
import { failover, loadBalance, type Routing } from "./routing.ts";

/** Failures that are the call's or the client's own, and would be the same at any host. */
const NOT_THE_HOSTS_FAULT = ["ERR_CLOSED", "ERR_TOO_LARGE", "ERR_TLS_CONFIG"];
/** For a host that answers pings, and still hangs on batches. */
const REST = { baseMs: 30_000, maxMs: 300_000 };

type Failure = [host: string, error: unknown];

interface Silence {
  readonly error: unknown;
  readonly pingsFrom: number;
  isPinging: boolean;
}

export class HostRouter {
  readonly #routing: Routing;
  readonly #ping: (host: string) => Promise<void>;
  readonly #silent = new Map<string, Silence>();
  /** For each host, how often it has timed out since it last took a batch. */
  readonly #timeouts = new Map<string, number>();

  constructor(hosts: readonly string[], options: RpcClientOptions, ping: (host: string) => Promise<void>) {
    this.#routing = (options.type === "failover" ? failover : loadBalance)(hosts, options);
    this.#ping = ping;
  }

  /** Makes attempts until one succeeds. */
  async send(
    attempt: (host: string) => Promise<void>,
    { signal, onFailover }: Abortable & Pick<RpcClientOptions, "onFailover">,
  ): Promise<void> {
    const failures: Failure[] = [];
    const route = this.#route(failures);
    for (let step = route.next(); !step.done; ) {
      const host = step.value;
      try {
        await attempt(host);
        this.#silent.delete(host);
        this.#timeouts.delete(host);
        return;
      } catch (error) {
        signal?.throwIfAborted();
        failures.push([host, error]);
        if (NOT_THE_HOSTS_FAULT.includes(codeOf(error) ?? "")) {
          throw withMayHaveRun(error, new HostsFailedError(failures).mayHaveRun);
        }
        if (isTimeout(error)) this.#noteSilence(host, error);
        step = route.next();
        if (!step.done) onFailover?.(error, host);
      }
    }
    throw new HostsFailedError(failures);
  }

  /** The hosts for one batch. The silent ones come last, and only if no other could be reached. */
  *#route(failures: readonly Failure[]): Generator<string, void> {
    const passedOver = new Set<string>();
    const route = this.#routing();
    for (let step = route.next(); !step.done; ) {
      const host = step.value;
      const silence = this.#silent.get(host);
      if (silence) {
        this.#watch(host, silence);
        passedOver.add(host);
      } else yield host;
      step = route.next(silence ? silence.error : failures.at(-1)?.[1]);
    }
    for (const [host] of failures) passedOver.delete(host);
    if (failures.every(([, error]) => error instanceof TransportError)) yield* passedOver;
  }

  #noteSilence(host: string, error: unknown): void {
    if (this.#silent.has(host)) return;
    const earlier = this.#timeouts.get(host) ?? 0;
    this.#timeouts.set(host, earlier + 1);
    const pingsFrom = performance.now() + (earlier === 0 ? 0 : backoffMs(REST, earlier - 1));
    this.#silent.set(host, { error: withMayHaveRun(error, false), pingsFrom, isPinging: false });
  }

  #watch(host: string, silence: Silence): void {
    if (silence.isPinging || performance.now() < silence.pingsFrom) return;
    silence.isPinging = true;
    const end = (error?: unknown): void => {
      silence.isPinging = false;
      if (!isTimeout(error) && this.#silent.get(host) === silence) this.#silent.delete(host);
    };
    this.#ping(host).then(end, end);
  }
}

export function isTimeout(error: unknown): boolean {
  return codeOf(error) === "ERR_TIMEOUT" || codeOf(error) === "ERR_CONNECT_TIMEOUT";
}
