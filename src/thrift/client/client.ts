import { withDeadline } from "../../base/deadline.ts";
import {
  codeOf,
  HowdahError,
  messageOf,
  quote,
  TransportError,
  type TransportErrorCode,
} from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { ClientTransport, type ClientTransportOptions } from "../../net/client-transport.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import type { ThriftClientKerberos } from "../sasl.ts";
import { ThriftSocket } from "../socket.ts";
import { takeFrame, takeSaslStep } from "../wire/frames.ts";
import { decodeReply, encodeMessage, type ThriftMethod } from "../wire/messages.ts";
import { MessageKind, type ThriftProtocol } from "../wire/types.ts";

export interface ThriftOptions {
  /** The server must have the same, unless it is howdah. Default: `compact`. */
  protocol?: ThriftProtocol | undefined;
  kerberos?: ThriftClientKerberos | undefined;
}

export interface ThriftClientOptions
  extends ThriftOptions,
    Pick<ClientTransportOptions, "tls" | "onConnection"> {
  /** Bounds connecting, and again the Kerberos handshake. */
  readonly connectTimeoutMs: number;
  readonly requestTimeoutMs: number;
}

/** A reply is a status, or the text of an exception. */
const MAX_REPLY_BYTES = 1024 * 1024;

const PEER = { name: "the Thrift server", tlsAdvice: "Set ssl alike at both ends" };

/** The server answered with an exception. */
export class ThriftRemoteError extends HowdahError {
  readonly mayHaveRun = true;

  constructor(address: string, text: string) {
    super("ERR_THRIFT_REMOTE", `The server at ${address} failed the call: ${quote(text)}`);
    this.name = "ThriftRemoteError";
  }
}

/** Makes one call at a time to one server. It connects when a call needs it, and never sends a call twice. */
export class ThriftClient {
  readonly #server: Address;
  readonly #address: string;
  readonly #options: ThriftClientOptions;
  readonly #transport: ClientTransport;
  readonly #closed = new AbortController();
  #socket: ThriftSocket | undefined;
  #hasHeard = false;
  #serial = 0;

  constructor(server: Address, options: ThriftClientOptions) {
    this.#server = server;
    this.#address = formatAddress(server);
    this.#options = options;
    const { tls, onConnection } = options;
    this.#transport = new ClientTransport(server, { tls, onConnection }, PEER);
  }

  /** Whether the server has answered on the connection that is open now. */
  get isConnected(): boolean {
    return this.#hasHeard && this.#socket?.ended.aborted === false;
  }

  /** The caller awaits each call before it makes the next. */
  async call<Args, Result>(method: ThriftMethod<Args, Result>, args: Args, extraTimeMs = 0): Promise<Result> {
    const { protocol = "compact", requestTimeoutMs } = this.#options;
    const { name } = method;
    const socket = this.#socket?.ended.aborted === false ? this.#socket : await this.#connect();
    this.#serial = (this.#serial + 1) | 0;
    const serial = this.#serial;
    void socket.write(encodeMessage(protocol, { name, kind: MessageKind.call, serial }, method.args, args));
    const reply = socket
      .read((input) => takeFrame(input, MAX_REPLY_BYTES))
      .then((message) => decodeReply(message, serial, method.result));
    const outcome = await this.#await(reply, name, requestTimeoutMs + extraTimeMs, true);
    this.#hasHeard = true;
    if ("result" in outcome) return outcome.result;
    // Java leaves the rest of a call that it could not read in the stream.
    socket.destroy();
    throw new ThriftRemoteError(this.#address, outcome.exception.text);
  }

  /** Fails the call in flight. */
  close(): void {
    const address = this.#address;
    const message = `The client for ${address} was closed during the call.`;
    this.#closed.abort(new TransportError("ERR_CLOSED", message, { address, mayHaveRun: true }));
    this.#socket?.destroy(this.#closed.signal.reason);
  }

  async #connect(): Promise<ThriftSocket> {
    const { connectTimeoutMs, kerberos } = this.#options;
    const socket = new ThriftSocket(await this.#transport.open(connectTimeoutMs, this.#closed.signal));
    this.#socket = socket;
    this.#hasHeard = false;
    if (!kerberos) return socket;
    const peer = { send: (step: Buffer) => socket.write(step), receive: () => socket.read(takeSaslStep) };
    const loggedIn = import("../sasl.ts").then(({ logIn }) => logIn(peer, this.#server.host, kerberos));
    await this.#await(loggedIn, "the Kerberos handshake", connectTimeoutMs, false);
    return socket;
  }

  /** After a failure nothing shows where the next reply starts, so the connection ends. */
  async #await<T>(work: Promise<T>, what: string, timeoutMs: number, isCall: boolean): Promise<T> {
    const advice = isCall ? "Check its load and its log" : "Check that it has kerberos set, and the KDC";
    const onTimeout = (): HowdahError =>
      new HowdahError(
        isCall ? "ERR_TIMEOUT" : "ERR_CONNECT_TIMEOUT",
        `did not answer ${what} in ${timeoutMs} ms. ${advice}.`,
      );
    try {
      return await withDeadline(work, { timeoutMs, signal: this.#closed.signal, onTimeout });
    } catch (cause) {
      this.#socket?.destroy(cause);
      throw this.#explain(cause, isCall);
    }
  }

  #explain(cause: unknown, isCall: boolean): unknown {
    if (cause instanceof TransportError) return cause;
    const address = this.#address;
    if (cause instanceof AuthenticationError)
      return new AuthenticationError(cause.code, `Cannot log in to ${address}. ${cause.message}`, { cause });
    const code = codeOf(cause) ?? "ERR_MALFORMED";
    const mayHaveRun = isCall && code !== "ERR_WRONG_PROTOCOL";
    const message = `The server at ${address} ${this.#problemOf(code, messageOf(cause))}`;
    return new TransportError(code as TransportErrorCode, message, { address, mayHaveRun, cause });
  }

  #problemOf(code: string, message: string): string {
    if (code === "ERR_MALFORMED") return `sent a reply that cannot be used. ${message}`;
    if (code !== "ERR_CONNECTION_LOST") return message;
    return this.#hasHeard
      ? `${message} Check that it is running, and its log.`
      : `${message} Check that the port is a Thrift server's, that protocol, ssl and kerberos are alike at both ends, and whether it needs a client certificate.`;
  }
}
