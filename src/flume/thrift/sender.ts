import { type AvroCallOptions, DEFAULT_TIMEOUT_MS } from "../../avro/client/requestor.ts";
import type { Abortable } from "../../base/deadline.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { checkPort, invalidOption, limitsOf } from "../../net/options.ts";
import type { RpcClientOptions } from "../client/options.ts";
import type { HostSender } from "../client/sender.ts";
import type { EventBatch } from "../events/batch.ts";
import type { ThriftPool } from "./pool.ts";

/** Sends to one Thrift source. It checks its options at once, and loads Thrift's code at the first call. */
export class ThriftSender implements HostSender {
  readonly address: string;
  readonly maxBatchesInFlight: number;
  readonly #load: () => Promise<ThriftPool>;
  #loading: Promise<ThriftPool> | undefined;
  #pool: ThriftPool | undefined;

  constructor(server: Address, options: RpcClientOptions) {
    checkPort(server.port, 1);
    checkThriftOptions(options);
    const { maxBatchesInFlight, ...timeouts } = limitsOf(options, {
      maxBatchesInFlight: 1,
      connectTimeoutMs: DEFAULT_TIMEOUT_MS,
      requestTimeoutMs: DEFAULT_TIMEOUT_MS,
    });
    const { thrift, tls, onConnection } = options;
    this.address = formatAddress(server);
    this.maxBatchesInFlight = maxBatchesInFlight;
    this.#load = async (): Promise<ThriftPool> => {
      const { ThriftPool } = await import("./pool.ts");
      this.#pool = new ThriftPool(server, maxBatchesInFlight, { ...thrift, ...timeouts, tls, onConnection });
      return this.#pool;
    };
  }

  get isConnected(): boolean {
    return this.#pool?.isConnected ?? false;
  }

  async ping(options?: Abortable): Promise<void> {
    await (await this.#loaded()).ping(options);
  }

  needsTurn(): boolean {
    return false;
  }

  async send(message: string, batch: EventBatch, options: AvroCallOptions): Promise<void> {
    await (await this.#loaded()).send(message, batch, options);
  }

  async close(): Promise<void> {
    (await this.#loaded()).close();
  }

  #loaded(): Promise<ThriftPool> {
    this.#loading ??= this.#load();
    return this.#loading;
  }
}

function checkThriftOptions({ thrift = {}, compression = "none" }: RpcClientOptions): void {
  const { protocol = "compact", kerberos } = thrift;
  if (protocol !== "compact" && protocol !== "binary")
    throw invalidOption(`thrift.protocol must be compact or binary, not ${JSON.stringify(protocol)}.`);
  if (kerberos && !kerberos.serverPrincipal)
    throw invalidOption("thrift.kerberos needs serverPrincipal: who the Thrift source must be.");
  if (compression !== "none")
    throw invalidOption("Flume's Thrift has no compression. Leave that option out.");
}
