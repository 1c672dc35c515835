import { CallChain, limitsOf } from "../../flume/client/calls.ts";
import { HostRouter } from "../../flume/client/host-router.ts";
import type { RpcClientOptions } from "../../flume/client/options.ts";
import { MAX_BATCH_EVENTS } from "../../flume/protocol.ts";
import { formatAddress, toAddress } from "../../net/address.ts";
import { CONNECTION_COUNTERS } from "../common/connection-counters.ts";
import { sentence } from "../contracts/reporter.ts";
import type { Delivery, Sink, SinkContext } from "../contracts/sink.ts";
import { SuspectError } from "./oversized.ts";
import { type HopOptions, Receiver, type SendAttempt } from "./receiver.ts";

/** A host that is down fails every batch that tries it, and is worth a line only now and then. */
const FAILOVER_WARNING_MS = 60_000;

/** The sending end of a hop, over Avro RPC or Thrift. It picks the receiver for each batch. */
export class AvroSink implements Sink {
  readonly batchSize: number;
  readonly #options: HopOptions;
  readonly #context: SinkContext;
  readonly #receivers = new Map<string, Receiver>();
  readonly #first: Receiver;
  /** Set if it fails over or balances the load. */
  readonly #router: HostRouter | undefined;
  readonly #quietUntil = new Map<string, number>();
  readonly #closed = new AbortController();
  /** The batches in flight are one chain, so that none is stored ahead of one that was refused. */
  #chain: CallChain | undefined;
  #inFlight = 0;

  constructor(options: Omit<HopOptions, "batchSize"> & RpcClientOptions, context: SinkContext) {
    this.batchSize = Math.min(limitsOf(options, { batchSize: 100 }).batchSize, MAX_BATCH_EVENTS);
    this.#options = {
      ...options,
      batchSize: this.batchSize,
      onConnection: (change) => context.report.count(CONNECTION_COUNTERS[change]),
    };
    this.#context = context;
    const isRouted = (options.type ?? "default") !== "default";
    const hosts = options.hosts.slice(0, isRouted ? undefined : 1).map((at) => formatAddress(toAddress(at)));
    for (const host of new Set(hosts)) this.#receivers.set(host, new Receiver(host, this.#options, context));
    this.#first = this.#receiver(hosts[0] as string);
    if (isRouted)
      this.#router = new HostRouter(hosts, options, (host) =>
        this.#receiver(host).probe(this.#closed.signal),
      );
  }

  /** A host that has not answered yet, such as a standby, has its batches sent in calls of the usual size. */
  get catchUpSize(): number {
    return Math.max(...Array.from(this.#receivers.values(), ({ callSize }) => callSize));
  }

  get maxInFlight(): number {
    return this.#router ? (this.#options.maxBatchesInFlight ?? 1) : this.#first.maxInFlight;
  }

  async deliver(take: Delivery, signal: AbortSignal): Promise<void> {
    if (this.#inFlight++ === 0 && this.#options.maxBatchesInFlight === undefined)
      this.#chain = new CallChain();
    try {
      if (this.#router) await this.#route(this.#router, take, signal);
      else await this.#first.deliver({ take, chain: this.#chain, signal });
    } finally {
      this.#inFlight--;
    }
    if (this.#first.hasAlternatives) await this.#first.commit(take);
  }

  async probe(signal: AbortSignal): Promise<void> {
    if (!this.#router && this.#first.hasAlternatives) await this.#first.probe(signal);
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await Promise.all(Array.from(this.#receivers.values(), (receiver) => receiver.close()));
  }

  async #route(router: HostRouter, take: Delivery, signal: AbortSignal): Promise<void> {
    let attempt: SendAttempt;
    let suspicion: SuspectError | undefined;
    const deliverTo = (host: string): Promise<void> => {
      attempt = { take, chain: undefined, signal };
      return this.#receiver(host)
        .deliver(attempt)
        .catch((error: unknown) => {
          if (!(error instanceof SuspectError && attempt.isWithheld)) throw error;
          // The host is not to blame, and must get the later events that show whether this one is too large.
          suspicion = error;
        });
    };
    const onFailover = (error: unknown, host: string): void => {
      // This ends the delivery, and the rollback leaves the withheld events with their receiver.
      if (attempt.isWithheld) throw error;
      if (performance.now() < (this.#quietUntil.get(host) ?? 0)) return;
      this.#quietUntil.set(host, performance.now() + FAILOVER_WARNING_MS);
      this.#context.report.warn(`${sentence(error)} Trying the next host.`);
    };
    await router.send(deliverTo, { signal, onFailover });
    if (suspicion) throw suspicion;
  }

  #receiver(host: string): Receiver {
    return this.#receivers.get(host) as Receiver;
  }
}
