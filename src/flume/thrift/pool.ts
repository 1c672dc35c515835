import { SkippedError } from "../../avro/call-chain.ts";
import type { AvroCallOptions } from "../../avro/client/requestor.ts";
import { type Abortable, untilAborted } from "../../base/deadline.ts";
import { TransportError } from "../../base/errors.ts";
import { Semaphore } from "../../base/semaphore.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { ThriftClient, type ThriftClientOptions } from "../../thrift/client/client.ts";
import { StatusError } from "../errors.ts";
import { EventBatch } from "../events/batch.ts";
import { MAX_EVENT_BYTES } from "../events/event.ts";
import { append, appendBatch } from "./protocol.ts";

/** The connections to one Thrift source. Each carries one call at a time, so a pool of one keeps their order. */
export class ThriftPool {
  readonly #address: string;
  readonly #open: () => ThriftClient;
  readonly #slots: Semaphore;
  readonly #all: ThriftClient[] = [];
  readonly #idle: ThriftClient[] = [];
  #isClosed = false;

  constructor(server: Address, size: number, options: ThriftClientOptions) {
    this.#address = formatAddress(server);
    this.#open = (): ThriftClient => new ThriftClient(server, options);
    this.#slots = new Semaphore(size);
  }

  get isConnected(): boolean {
    return this.#all.some(({ isConnected }) => isConnected);
  }

  /** Thrift has no ping, but any answer to an empty batch is a sign of life. */
  async ping({ signal }: Abortable = {}): Promise<void> {
    await this.#withClient((client) => client.call(appendBatch, EventBatch.empty), signal);
  }

  send(message: string, batch: EventBatch, { signal, chain, extraTimeMs }: AvroCallOptions): Promise<void> {
    return this.#withClient(async (client) => {
      if (chain?.isBroken) throw new SkippedError();
      try {
        const { length } = batch.bytes;
        if (length > MAX_EVENT_BYTES)
          throw this.#refusal(
            "ERR_TOO_LARGE",
            `An event of ${length} bytes is over the limit of ${MAX_EVENT_BYTES}.`,
          );
        const status = await client.call(message === append.name ? append : appendBatch, batch, extraTimeMs);
        if (status !== "OK") throw new StatusError(status, this.#address, "Thrift");
      } catch (error) {
        // The next call gets the connection before our caller hears of this.
        chain?.break();
        throw error;
      }
    }, signal);
  }

  close(): void {
    this.#isClosed = true;
    for (const client of this.#all) client.close();
  }

  /** A call that is cancelled in flight keeps its connection until it ends, so that the next cannot overtake it. */
  async #withClient<T>(
    work: (client: ThriftClient) => Promise<T>,
    signal: AbortSignal | undefined,
  ): Promise<T> {
    // Each call that is ahead has a deadline.
    await this.#slots.acquire({ signal, timeoutMs: Infinity, onTimeout: () => undefined });
    const working = this.#lend(work).finally(() => this.#slots.release());
    return untilAborted(working, signal);
  }

  async #lend<T>(work: (client: ThriftClient) => Promise<T>): Promise<T> {
    if (this.#isClosed) throw this.#refusal("ERR_CLOSED", `The client for ${this.#address} is closed.`);
    const client = this.#idle.pop() ?? this.#open();
    if (!this.#all.includes(client)) this.#all.push(client);
    return work(client).finally(() => this.#idle.push(client));
  }

  #refusal(code: "ERR_CLOSED" | "ERR_TOO_LARGE", message: string): TransportError {
    return new TransportError(code, message, { address: this.#address, mayHaveRun: false });
  }
}
