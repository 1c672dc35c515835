import type { Abortable, Deadline } from "../../base/deadline.ts";
import { codeOf, messageOf, TransportError, withMayHaveRun } from "../../base/errors.ts";
import { Fifo } from "../../base/fifo.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import type { ClientTransport } from "../../net/client-transport.ts";
import { type CallChain, SkippedError } from "../call-chain.ts";
import type { PeerMessages } from "../service.ts";
import { type AvroReader, malformed } from "../wire/binary.ts";
import {
  CHAIN,
  KEEPS_ORDER,
  type Metadata,
  type Outcome,
  PING,
  readMetadata,
  readOutcome,
} from "../wire/envelope.ts";
import type { ClientHandshake } from "../wire/handshake.ts";
import { ClientSocket } from "./socket.ts";

export interface ConnectionSettings extends Address {
  readonly connectTimeoutMs: number;
  readonly requestTimeoutMs: number;
  readonly maxCallsInFlight: number;
  readonly maxFrameBytes: number;
  readonly ordered: boolean;
  readonly transport: ClientTransport;
}

export interface AvroCall extends Abortable {
  readonly name: string;
  readonly oneWay: boolean;
  readonly parts: Uint8Array[];
  readonly chain: CallChain | undefined;
  readonly extraTimeMs: number;
  readonly onReplyMetadata: ((metadata: Metadata) => void) | undefined;
  resolve(response: unknown): void;
  reject(error: unknown): void;
}

/**
 * One connection, from dialling to its end. Calls go out in the order given: the first with the handshake,
 * the others once that is done. A call cancelled in flight keeps its place until its reply or timeout, so
 * cancelling harms neither the handshake, nor the order, nor the bound on memory.
 */
export class ClientConnection {
  /** Resolves once it takes no calls and has none in flight. */
  readonly ended: Promise<void>;
  readonly #settings: ConnectionSettings;
  readonly #address: string;
  readonly #handshake: ClientHandshake;
  #onEnd = (): void => {};
  readonly #waiting = new Fifo<AvroCall>();
  readonly #dialling = new AbortController();
  #socket: ClientSocket | undefined;
  #messages: PeerMessages | undefined;
  #inFlight = 0;
  #serverKeepsOrder = false;
  #failure: TransportError | undefined;

  /** It dials once `after` resolves. */
  constructor(settings: ConnectionSettings, handshake: ClientHandshake, after: Promise<void> | undefined) {
    this.#settings = settings;
    this.#address = formatAddress(settings);
    this.#handshake = handshake;
    this.ended = new Promise((resolve) => {
      this.#onEnd = resolve;
    });
    this.#dial(after).catch((error: unknown) => this.#retire(this.#explain(error)));
  }

  get takesCalls(): boolean {
    return !this.#failure;
  }

  /** Whether the server has answered the handshake, and nothing has failed since. */
  get isOpen(): boolean {
    return this.takesCalls && this.#messages !== undefined;
  }

  get keepsOrder(): boolean {
    return this.takesCalls && this.#serverKeepsOrder;
  }

  submit(call: AvroCall): void {
    this.#waiting.push(call);
    this.#pump();
  }

  destroy(error: TransportError): void {
    this.#dialling.abort(error);
    this.#socket?.destroy(error);
    this.#retire(error);
  }

  async #dial(after: Promise<void> | undefined): Promise<void> {
    await after;
    const { transport, connectTimeoutMs, maxFrameBytes } = this.#settings;
    const socket = await transport.open(connectTimeoutMs, this.#dialling.signal);
    const onLost = (error: TransportError): void => this.#retire(error);
    this.#socket = new ClientSocket(socket, { address: this.#address, maxFrameBytes, onLost });
    this.#pump();
  }

  #pump(): void {
    if (this.#failure && this.#inFlight === 0) {
      this.#socket?.destroy(this.#failure);
      this.#onEnd();
    }
    // Flume 1.10 and later store batches that are in flight together in any order.
    const mayOverlap = this.#messages && (!this.#settings.ordered || this.#serverKeepsOrder);
    const limit = mayOverlap ? this.#settings.maxCallsInFlight : 1;
    while (this.#socket && this.#inFlight < limit) {
      const call = this.#waiting.shift();
      if (!call) return;
      if (call.signal?.aborted) call.reject(call.signal.reason);
      else if (call.chain?.isBroken) call.reject(new SkippedError());
      else void this.#run(call, this.#socket);
    }
  }

  async #run(call: AvroCall, socket: ClientSocket): Promise<void> {
    this.#inFlight++;
    try {
      const outcome = await (this.#messages ? this.#send(call, socket) : this.#sendFirst(call, socket));
      if ("error" in outcome) call.reject(outcome.error);
      else call.resolve(outcome.response);
    } catch (cause) {
      // A response that our schema cannot take is the fault of one message, and not of the connection.
      const error = codeOf(cause) === "ERR_AVRO_INCOMPATIBLE" ? cause : this.#explain(cause);
      call.reject(error);
      if (error instanceof TransportError) this.#retire(error);
    }
    this.#inFlight--;
    this.#pump();
  }

  async #sendFirst(call: AvroCall, socket: ClientSocket): Promise<Outcome> {
    const deadline = this.#deadline(
      "ERR_CONNECT_TIMEOUT",
      this.#settings.connectTimeoutMs + call.extraTimeMs,
      "the handshake",
    );
    for (const withText of [false, true]) {
      const reply = await socket.exchange([this.#handshake.request({ withText }), ...call.parts], deadline);
      this.#messages = await this.#handshake.accept(reply);
      if (this.#messages) return this.#readReply(call, reply);
    }
    throw malformed("the handshake asks for our protocol a second time");
  }

  async #send(call: AvroCall, socket: ClientSocket): Promise<Outcome> {
    const codec = this.#messages?.get(call.name);
    if (codec instanceof Error) return { error: codec };
    const deadline = this.#deadline(
      "ERR_TIMEOUT",
      this.#settings.requestTimeoutMs + call.extraTimeMs,
      call.name || "a ping",
    );
    if (call.oneWay) return { response: await socket.send(call.parts, deadline) };
    return this.#readReply(call, await socket.exchange(call.parts, deadline));
  }

  #readReply(call: AvroCall, reply: AvroReader): Outcome {
    const codec = this.#messages?.get(call.name);
    if (call.name === PING || !codec) return { response: undefined };
    if (codec instanceof Error) return { error: codec };
    // Some servers answer a one-way call that carries the handshake with the handshake alone.
    if (call.oneWay && reply.remaining === 0) return { response: undefined };
    const metadata = readMetadata(reply);
    this.#serverKeepsOrder = metadata.has(KEEPS_ORDER);
    if (call.chain && metadata.has(CHAIN)) return { error: new SkippedError() };
    call.onReplyMetadata?.(metadata);
    const outcome = readOutcome(reply, codec, this.#address);
    return call.oneWay && "response" in outcome ? { response: undefined } : outcome;
  }

  #deadline(code: "ERR_TIMEOUT" | "ERR_CONNECT_TIMEOUT", timeoutMs: number, what: string): Deadline {
    const address = this.#address;
    const advice = this.#messages ? "Check its load and its log" : "Check that it is an Avro RPC server";
    const onTimeout = (): TransportError =>
      new TransportError(
        code,
        `The server at ${address} did not answer ${what} in ${timeoutMs} ms. ${advice}.`,
        {
          address,
          mayHaveRun: true,
        },
      );
    return { timeoutMs, onTimeout };
  }

  #explain(cause: unknown): TransportError {
    if (cause instanceof TransportError) return cause;
    const address = this.#address;
    const code = codeOf(cause) === "ERR_TOO_LARGE" ? "ERR_TOO_LARGE" : "ERR_MALFORMED";
    const message = `Cannot use the reply from ${address}. ${messageOf(cause)}`;
    return new TransportError(code, message, { address, mayHaveRun: true, cause });
  }

  /** Takes no more calls, and fails those not yet sent. The ones in flight may still finish. */
  #retire(error: TransportError): void {
    this.#failure ??= error;
    const unsent = withMayHaveRun(error, false);
    while (this.#waiting.length > 0) this.#waiting.shift()?.reject(unsent);
    this.#pump();
  }
}
