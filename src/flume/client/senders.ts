import { type AvroCallOptions, Requestor } from "../../avro/client/requestor.ts";
import type { Abortable } from "../../base/deadline.ts";
import { type Address, formatAddress, toAddress } from "../../net/address.ts";
import { invalidOption, limitsOf } from "../../net/options.ts";
import { StatusError } from "../errors.ts";
import type { EventBatch } from "../events/batch.ts";
import { flumeService, type Status } from "../protocol.ts";
import { ThriftSender } from "../thrift/sender.ts";
import { HostRouter } from "./host-router.ts";
import type { RpcClientOptions } from "./options.ts";
import type { HostSender, Sender } from "./sender.ts";

export function createSender(options: RpcClientOptions): Sender {
  const { type = "default" } = options;
  const addresses = options.hosts.map(toAddress);
  if (!addresses[0]) throw invalidOption("hosts is empty. Give at least one host:port.");
  if (type === "default") return createHostSender(addresses[0], options);
  if (type === "failover" || type === "loadbalance") return new RoutedSender(addresses, options);
  throw invalidOption(`type must be default, failover or loadbalance, not ${JSON.stringify(type)}.`);
}

export function createHostSender(server: Address, options: RpcClientOptions): HostSender {
  return options.thrift ? new ThriftSender(server, options) : new AvroSender(server, options);
}

/**
 * Enough to keep a receiver busy while replies travel. A full channel may hold each for its keep-alive of 3 s, and
 * the last must still be answered within the default 20 s.
 */
const ORDERED_BATCHES_IN_FLIGHT = 6;

class AvroSender implements HostSender {
  readonly address: string;
  readonly #requestor: Requestor;
  readonly #isOrdered: boolean;
  readonly #limit: number;

  constructor({ host, port }: Address, options: RpcClientOptions) {
    this.#isOrdered = options.maxBatchesInFlight === undefined;
    this.#limit = limitsOf(options, { maxBatchesInFlight: ORDERED_BATCHES_IN_FLIGHT }).maxBatchesInFlight;
    const pace = { ordered: this.#isOrdered, maxCallsInFlight: this.#limit };
    this.#requestor = new Requestor(flumeService, { ...options, host, port, ...pace });
    this.address = this.#requestor.address;
  }

  get maxBatchesInFlight(): number {
    return this.#isOrdered && !this.#requestor.serverKeepsOrder ? 1 : this.#limit;
  }

  get isConnected(): boolean {
    return this.#requestor.isConnected;
  }

  ping(options?: Abortable): Promise<void> {
    return this.#requestor.ping(options);
  }

  needsTurn(): boolean {
    return false;
  }

  async send(message: string, batch: EventBatch, options: AvroCallOptions): Promise<void> {
    const status = (await this.#requestor.call(message, batch, options)) as Status;
    if (status !== "OK") throw new StatusError(status, this.address);
  }

  close(): Promise<void> {
    return this.#requestor.close({ timeoutMs: 0 });
  }
}

class RoutedSender implements Sender {
  readonly address: string;
  readonly maxBatchesInFlight: number;
  readonly #options: RpcClientOptions;
  readonly #hosts: Map<string, HostSender>;
  readonly #router: HostRouter;

  constructor(addresses: Address[], options: RpcClientOptions) {
    this.#options = options;
    this.#hosts = new Map(addresses.map((at) => [formatAddress(at), createHostSender(at, options)]));
    // A host that is listed twice gets twice the share.
    const hosts = addresses.map(formatAddress);
    this.#router = new HostRouter(hosts, options, (host) => this.#senderTo(host).ping());
    this.address = hosts.join(", ");
    this.maxBatchesInFlight = options.maxBatchesInFlight ?? 1;
  }

  /** Batches that fail together would reach the next host in any order, and no host sees the whole of a chain. */
  needsTurn({ chain }: AvroCallOptions): boolean {
    const { type, maxBatchesInFlight } = this.#options;
    return chain !== undefined || (type === "failover" && maxBatchesInFlight === undefined);
  }

  send(message: string, batch: EventBatch, options: AvroCallOptions): Promise<void> {
    const attempt = (host: string): Promise<void> =>
      this.#senderTo(host).send(message, batch, { ...options, chain: undefined });
    return this.#router.send(attempt, { signal: options.signal, onFailover: this.#options.onFailover });
  }

  async close(): Promise<void> {
    await Promise.all([...this.#hosts.values()].map((host) => host.close()));
  }

  #senderTo(host: string): HostSender {
    return this.#hosts.get(host) as HostSender;
  }
}
