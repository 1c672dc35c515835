import { byteLengthOf } from "../../base/byte-queue.ts";
import type { Abortable } from "../../base/deadline.ts";
import { TransportError } from "../../base/errors.ts";
import { DEFAULT_MAX_FRAME_BYTES } from "../../base/frame-budget.ts";
import { formatAddress } from "../../net/address.ts";
import { ClientTransport, type ClientTransportOptions } from "../../net/client-transport.ts";
import { LOOPBACK } from "../../net/listen.ts";
import { type CloseOptions, checkPort, limitsOf, refuseFlumeProperties } from "../../net/options.ts";
import type { CallChain } from "../call-chain.ts";
import type { AvroService } from "../service.ts";
import { CHAIN, encodeCall, type Metadata, PING } from "../wire/envelope.ts";
import { ClientHandshake } from "../wire/handshake.ts";
import { ClientConnection, type ConnectionSettings } from "./connection.ts";
import { OpenCalls } from "./open-calls.ts";

export interface ClientOptions extends ClientTransportOptions {
  /** Default: 127.0.0.1. */
  host?: string | undefined;
  port: number;
  /** Bounds connecting, and again the first call with its handshake. Default: 20,000. */
  connectTimeoutMs?: number | undefined;
  /** Bounds each later call, from when it is sent and those before it are answered. Default: 20,000. */
  requestTimeoutMs?: number | undefined;
  /** Default: 128. Further calls wait their turn. */
  maxCallsInFlight?: number | undefined;
  /** The largest call or reply. Default: 64 MiB. */
  maxFrameBytes?: number | undefined;
  /** Sends one call at a time, unless the server says that it keeps them in order. Default: false. */
  ordered?: boolean | undefined;
}

export interface AvroCallOptions extends Abortable {
  metadata?: Metadata | undefined;
  /** On an `ordered` client, the call is skipped if an earlier one with the same chain fails. */
  chain?: CallChain | undefined;
  /** @internal Added to the timeout, for a call that takes long to travel. */
  extraTimeMs?: number | undefined;
  onReplyMetadata?: ((metadata: Metadata) => void) | undefined;
}

export const DEFAULT_TIMEOUT_MS = 20_000;

const PEER = { name: "the Avro RPC server", tlsAdvice: "Set ssl and compression-type alike at both ends" };

const DEFAULTS = {
  connectTimeoutMs: DEFAULT_TIMEOUT_MS,
  requestTimeoutMs: DEFAULT_TIMEOUT_MS,
  maxCallsInFlight: 128,
  maxFrameBytes: DEFAULT_MAX_FRAME_BYTES,
};

/** Calls a service at one address. It connects when a call needs it, and never sends a call twice. */
export class Requestor {
  readonly address: string;
  readonly #service: AvroService;
  readonly #settings: ConnectionSettings;
  readonly #handshake: ClientHandshake;
  /** The current connection, and retired ones whose last calls are still in flight. */
  readonly #connections = new Set<ClientConnection>();
  readonly #calls: OpenCalls;
  #current: ClientConnection | undefined;

  constructor(service: AvroService, options: ClientOptions) {
    const { host = LOOPBACK, port, ordered = false } = options;
    checkPort(port, 1);
    refuseFlumeProperties(options);
    this.#service = service;
    const transport = new ClientTransport({ host, port }, options, PEER);
    this.#settings = { host, port, ordered, transport, ...limitsOf(options, DEFAULTS) };
    this.#handshake = new ClientHandshake(service);
    this.address = formatAddress(this.#settings);
    this.#calls = new OpenCalls(this.address);
  }

  get isConnected(): boolean {
    return this.#current?.isOpen ?? false;
  }

  /** Whether the server, on the connection that is open now, has said that it keeps calls in order. */
  get serverKeepsOrder(): boolean {
    return this.#current?.keepsOrder ?? false;
  }

  call(name: string, request: unknown, options: AvroCallOptions = {}): Promise<unknown> {
    const reply = this.#calls.run(() => this.#submit(name, request, options), options);
    const { chain } = options;
    if (chain) reply.catch(() => chain.break());
    return reply;
  }

  async ping(options?: Abortable): Promise<void> {
    await this.call(PING, undefined, options);
  }

  /** Refuses new calls, lets those already made finish, and fails any that outlast the timeout. */
  async close(options?: CloseOptions): Promise<void> {
    await this.#calls.close(options);
    const { address } = this;
    const message = `The client for ${address} was closed during the call.`;
    const error = new TransportError("ERR_CLOSED", message, { address, mayHaveRun: true });
    for (const connection of this.#connections) connection.destroy(error);
  }

  #submit(name: string, request: unknown, options: AvroCallOptions): Promise<unknown> {
    const { signal, chain, extraTimeMs = 0, onReplyMetadata } = options;
    const codec = this.#service.messages.get(name);
    // The chain breaks as soon as the failure is known: a turn later, its next call would be on its way.
    return new Promise((succeed, fail) => {
      const resolve = (response: unknown): void => {
        if (codec?.isRefusal?.(response)) chain?.break();
        succeed(response);
      };
      const reject = (error: unknown): void => {
        chain?.break();
        fail(error);
      };
      try {
        const metadata = chain ? new Map(options.metadata).set(CHAIN, chain.id) : options.metadata;
        const parts = encodeCall(name, metadata, codec?.encodeRequest(request) ?? []);
        this.#checkSize(byteLengthOf(parts));
        const oneWay = codec?.oneWay ?? false;
        this.#connect().submit({
          name,
          oneWay,
          parts,
          chain,
          extraTimeMs,
          signal,
          onReplyMetadata,
          resolve,
          reject,
        });
      } catch (error) {
        reject(error);
      }
    });
  }

  #checkSize(size: number): void {
    const limit = this.#settings.maxFrameBytes;
    if (size <= limit) return;
    const message = `A call of ${size} bytes is over the limit of ${limit}. Send less at a time.`;
    throw new TransportError("ERR_TOO_LARGE", message, { address: this.address, mayHaveRun: false });
  }

  #connect(): ClientConnection {
    if (this.#current?.takesCalls) return this.#current;
    // A timeout retires a connection with calls still in flight, which those on the next must not overtake.
    const after = this.#settings.ordered ? this.#current?.ended : undefined;
    const connection = new ClientConnection(this.#settings, this.#handshake, after);
    void connection.ended.then(() => this.#connections.delete(connection));
    this.#connections.add(connection);
    this.#current = connection;
    return connection;
  }
}
