import { connect, isIP, type OnReadOpts, type Socket } from "node:net";
import { type API, apiVersionsV1 } from "#kafka-library";
import { type Abortable, withDeadline } from "../../base/deadline.ts";
import { codeOf, messageOf, TransportError, type TransportErrorCode } from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { type Allocate, CallStream } from "./call-stream.ts";
import { fetchApi } from "./data-calls.ts";
import type { ClusterOptions, SaslLogin } from "./options.ts";
import { logIn } from "./sasl.ts";

const PROTOCOL_ADVICE = "Check the port, and that security.protocol is that listener's.";
const ADDRESS_ADVICE = "Check that it is running, and the host and port.";
/** A broker hangs up on a call that comes after the end of its session, so a login is renewed well before. */
const USED_SHARE_OF_SESSION = 0.8;

/** All connections share it, since each read is copied out before the next. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);

export interface CallOptions extends Abortable {
  /** How long the broker may hold the call on purpose, beyond the request timeout. */
  waitMs?: number;
  allocate?: Allocate;
}

/** One connection to a broker, which answers its calls one at a time. After any failure it is closed for good. */
export class BrokerConnection {
  readonly #host: string;
  readonly #address: string;
  readonly #options: ClusterOptions;
  readonly #newestVersions = new Map<number, number>();
  /** Resolves once it has connected, and has finished its latest login. */
  #ready: Promise<void>;
  #logInAgainAt = Infinity;
  #socket: Socket | undefined;
  #calls: CallStream | undefined;
  #failure: unknown;
  #hasServed = false;

  constructor(address: Address, options: ClusterOptions) {
    this.#host = address.host;
    this.#address = formatAddress(address);
    this.#options = options;
    this.#ready = this.#connect(address);
    this.#ready.catch((error: unknown) => this.close(error));
  }

  get isClosed(): boolean {
    return this.#failure !== undefined;
  }

  async supports(api: { key: number; version: number }, options: Abortable): Promise<boolean> {
    await this.#within(this.#ready, options, this.#options.connectTimeoutMs + 1000);
    return this.#supports(api);
  }

  /** Gives the answer with whatever error codes it holds. */
  async call<Args extends unknown[], Answer>(
    api: API<Args, Answer>,
    args: NoInfer<Args>,
    options: CallOptions,
  ): Promise<Answer> {
    const { requestTimeoutMs, connectTimeoutMs, sasl } = this.#options;
    const timeoutMs = requestTimeoutMs + (options.waitMs ?? 0);
    if (sasl && performance.now() >= this.#logInAgainAt) this.#ready = this.#logIn(sasl);
    // No call may come between the steps of a login, which another call may begin while this one waits.
    for (let ready: Promise<void> | undefined; ready !== this.#ready; ) {
      ready = this.#ready;
      await this.#within(ready, options, timeoutMs + connectTimeoutMs);
    }
    const answer = await this.#within(this.#send(api, args, options.allocate), options, timeoutMs);
    this.#hasServed = true;
    return answer;
  }

  close(reason: unknown = this.#error("ERR_CONNECTION_LOST", "The connection to", "was closed.")): void {
    if (this.isClosed) return;
    this.#failure = reason;
    this.#socket?.destroy();
    this.#calls?.fail(reason);
  }

  /** A call that is given up would hold up those behind it, so its connection goes too. */
  async #within<T>(work: Promise<T>, { signal }: Abortable, timeoutMs: number): Promise<T> {
    const onTimeout = (): Error => this.#error("ERR_TIMEOUT", "No answer came from", `in ${timeoutMs} ms.`);
    try {
      return await withDeadline(work, { signal, timeoutMs, onTimeout });
    } catch (error) {
      this.close(signal?.aborted ? undefined : error);
      throw error;
    }
  }

  async #connect(address: Address): Promise<void> {
    const { clientId, tls, sasl, connectTimeoutMs } = this.#options;
    const onread: OnReadOpts = { buffer: scratch, callback: (count) => this.#receive(count) };
    const open = await this.#opener();
    if (this.isClosed) throw this.#failure;
    const socket = open({ ...address, onread });
    this.#socket = socket;
    this.#calls = new CallStream(clientId, socket);
    socket.setNoDelay().setKeepAlive(true, 60_000);
    // The socket's own timeout would start again for the call that waits behind a TLS handshake.
    const timer = setTimeout(() => this.close(this.#lost("it timed out", ADDRESS_ADVICE)), connectTimeoutMs);
    for (const event of [tls ? "secureConnect" : "connect", "close"])
      socket.once(event, () => clearTimeout(timer));
    socket.on("error", (error) => this.close(this.#explain(error)));
    for (const event of ["end", "close"])
      socket.on(event, () => this.close(this.#lost("it hung up", PROTOCOL_ADVICE)));
    const { apiKeys } = await this.#send(apiVersionsV1.api, ["", ""]);
    for (const { apiKey, maxVersion } of apiKeys) this.#newestVersions.set(apiKey, maxVersion);
    if (!this.#supports(fetchApi))
      throw this.#error(
        "ERR_WRONG_PROTOCOL",
        "howdah needs Kafka 2.1 or later, and",
        "is older or no broker.",
      );
    if (sasl) await this.#logIn(sasl);
  }

  async #opener(): Promise<(to: Address & { onread: OnReadOpts }) => Socket> {
    if (!this.#options.tls) return connect;
    const [tls, { loadClientTls }] = await Promise.all([
      import("node:tls"),
      import("../../net/tls/context.ts"),
    ]);
    const context = await loadClientTls(this.#options.tls);
    return (to) => tls.connect({ ...context, ...to, ...(isIP(to.host) ? {} : { servername: to.host }) });
  }

  async #logIn(login: SaslLogin): Promise<void> {
    const start = performance.now();
    this.#logInAgainAt = Infinity;
    const sessionMs = await logIn(login, {
      host: this.#host,
      address: this.#address,
      supports: (api) => this.#supports(api),
      call: (api, args) => this.#send(api, args),
    });
    this.#logInAgainAt = start + USED_SHARE_OF_SESSION * sessionMs;
  }

  #supports({ key, version }: { key: number; version: number }): boolean {
    return (this.#newestVersions.get(key) ?? -1) >= version;
  }

  #receive(count: number): boolean {
    try {
      if (!this.isClosed) this.#calls?.receive(scratch.subarray(0, count));
    } catch (cause) {
      const problem = `(${messageOf(cause).replace(/\.$/, "")}). ${PROTOCOL_ADVICE}`;
      this.close(this.#error("ERR_WRONG_PROTOCOL", "Cannot read the answer of", problem, cause));
    }
    return true;
  }

  #send<Args extends unknown[], Answer>(
    api: API<Args, Answer>,
    args: Args,
    allocate?: Allocate,
  ): Promise<Answer> {
    if (this.isClosed) return Promise.reject(this.#failure);
    return (this.#calls as CallStream).call(api, args, allocate);
  }

  #explain(error: Error): Error {
    const code = codeOf(error) ?? "";
    // A host with several addresses gives an error for each.
    const detail = messageOf(error instanceof AggregateError ? error.errors[0] : error)
      .trim()
      .replace(/\.$/, "");
    if (/^ERR_(TLS|SSL)|CERT|SIGNATURE/.test(code)) {
      const advice = `Check ssl.truststore.location, ssl.keystore.location and the host's name`;
      return this.#error("ERR_TLS", "TLS failed with", `(${detail}). ${advice}.`, error);
    }
    // A broker hangs up on a client that speaks another security protocol.
    return this.#lost(detail, /^(ECONNRESET|EPIPE)$/.test(code) ? PROTOCOL_ADVICE : ADDRESS_ADVICE, error);
  }

  /** `advice` is for a connection that has served no call. A listener with SASL tells anyone its API versions. */
  #lost(detail: string, advice: string, cause?: unknown): Error {
    const problem = this.#hasServed ? `(${detail}).` : `(${detail}). ${advice}`;
    return this.#newestVersions.size > 0
      ? this.#error("ERR_CONNECTION_LOST", "The connection to", `was lost ${problem}`, cause)
      : this.#error("ERR_CONNECT", "Cannot connect to", problem, cause);
  }

  #error(code: TransportErrorCode, before: string, after: string, cause?: unknown): Error {
    const address = this.#address;
    const message = `${before} the Kafka broker at ${address} ${after}`;
    return new TransportError(code, message, { address, mayHaveRun: true, cause });
  }
}
