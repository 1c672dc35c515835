import type { Socket } from "node:net";
import { type API, apiVersionsV1, Connection, ResponseError } from "#kafka-library";
import { type Abortable, LONGEST_TIMER_MS, withDeadline } from "../../base/deadline.ts";
import {
  codeOf,
  HowdahError,
  messageOf,
  TransportError,
  type TransportErrorCode,
} from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { fetchApi } from "./data-calls.ts";
import type { ClusterOptions } from "./options.ts";
import { saslOptionsOf } from "./sasl.ts";

/** The first answer on a connection lists the broker's API versions, in about 500 bytes. */
const MAX_FIRST_ANSWER_BYTES = 64 * 1024;
const MAX_ANSWER_BYTES = 256 * 1024 * 1024;
const PROTOCOL_ADVICE = "Check the port, and that security.protocol is that listener's.";

export interface CallOptions extends Abortable {
  /** How long the broker may hold the call on purpose, beyond the request timeout. */
  waitMs?: number;
}

/** One connection to a broker, which answers its calls one at a time. After any failure it is closed for good. */
export class BrokerConnection {
  readonly #address: string;
  readonly #options: ClusterOptions;
  readonly #ready: Promise<void>;
  readonly #newestVersions = new Map<number, number>();
  #connection: Connection | undefined;
  #failure: unknown;
  #unanswered = 0;
  #hasServed = false;

  constructor(address: Address, options: ClusterOptions) {
    this.#address = formatAddress(address);
    this.#options = options;
    this.#ready = this.#connect(address);
    this.#ready.catch((error: unknown) => this.close(error));
  }

  get isClosed(): boolean {
    return this.#failure !== undefined;
  }

  async supports({ key, version }: { key: number; version: number }, options: Abortable): Promise<boolean> {
    await this.#within(this.#ready, options, this.#options.connectTimeoutMs + 1000);
    return (this.#newestVersions.get(key) ?? -1) >= version;
  }

  /** Gives the answer with whatever error codes it holds. */
  async call<Args extends unknown[], Answer>(
    api: API<Args, Answer>,
    args: NoInfer<Args>,
    options: CallOptions,
  ): Promise<Answer> {
    const timeoutMs = this.#options.requestTimeoutMs + (options.waitMs ?? 0);
    await this.#within(this.#ready, options, timeoutMs + this.#options.connectTimeoutMs);
    const answer = await this.#within(this.#send(api, args), options, timeoutMs);
    this.#hasServed = true;
    return answer;
  }

  close(reason: unknown = this.#error("ERR_CONNECTION_LOST", "The connection to", "was closed.")): void {
    if (this.isClosed) return;
    this.#failure = reason;
    // That ends the library's timers, but would wait for a silent broker.
    this.#connection?.close(() => {});
    this.#connection?.socket?.destroy();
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

  async #connect({ host, port }: Address): Promise<void> {
    const { clientId, tls, sasl, connectTimeoutMs } = this.#options;
    const connection = new Connection(clientId, {
      connectTimeout: connectTimeoutMs,
      // Each call has a deadline of its own.
      requestTimeout: LONGEST_TIMER_MS,
      keepAlive: { initialDelay: 60_000 },
      handleBackPressure: true,
      tls: tls && (await (await import("../../net/tls/context.ts")).loadClientTls(tls)),
      sasl: sasl && saslOptionsOf(sasl, host),
    });
    if (this.isClosed) throw this.#failure;
    this.#connection = connection;
    const connected = connection.connect(host, port);
    connection.on("error", (error) => this.close(this.#explain(error)));
    connection.on("close", () => this.close(this.#lost("it hung up", PROTOCOL_ADVICE)));
    connection.socket.once(tls ? "secureConnect" : "connect", () => this.#guard(connection.socket));
    try {
      await connected;
      const { apiKeys } = await this.#send(apiVersionsV1.api, ["", ""]);
      for (const { apiKey, maxVersion } of apiKeys) this.#newestVersions.set(apiKey, maxVersion);
    } catch (error) {
      throw this.#failure ?? this.#explain(error);
    }
    if ((this.#newestVersions.get(fetchApi.key) ?? -1) < fetchApi.version)
      throw this.#error(
        "ERR_WRONG_PROTOCOL",
        "howdah needs Kafka 2.1 or later, and",
        "is older or no broker.",
      );
  }

  /** The library trusts each length that it reads, and throws from its listener where no caller can catch it. */
  #guard(socket: Socket): void {
    const receive = socket.listeners("data")[0] as (chunk: Buffer) => void;
    let isFirst = true;
    socket.off("data", receive).on("data", (chunk: Buffer) => {
      try {
        this.#unanswered += chunk.length;
        if (this.#unanswered > MAX_ANSWER_BYTES) throw new Error("an answer is over 256 MiB");
        if (isFirst && chunk.length >= 4 && chunk.readUInt32BE() > MAX_FIRST_ANSWER_BYTES)
          throw new Error("it speaks TLS or another protocol");
        isFirst = false;
        receive(chunk);
      } catch (cause) {
        this.close(this.#unreadable(cause));
      }
    });
  }

  #send<Args extends unknown[], Answer>(api: API<Args, Answer>, args: Args): Promise<Answer> {
    if (this.isClosed) return Promise.reject(this.#failure);
    return api
      .async(this.#connection as Connection, ...args)
      .catch((error: unknown) => {
        if (error instanceof ResponseError) return error.response as Answer;
        throw this.#failure ?? this.#explain(error);
      })
      .finally(() => {
        this.#unanswered = 0;
      });
  }

  /** Finds, in the library's nested errors, the one that tells a user what to do. */
  #explain(error: unknown): unknown {
    const causes: Error[] = [];
    for (let each = error; each instanceof Error; each = each.cause ?? (each as AggregateError).errors?.[0])
      causes.push(each);
    const ours = causes.find((each) => each instanceof HowdahError);
    if (ours) return ours;
    const root = causes.at(-1) as Error & { serverErrorMessage?: string };
    const code = codeOf(root) ?? "";
    const detail = (root.serverErrorMessage ?? root.message).trim().replace(/\.$/, "");
    if (causes.some((each) => codeOf(each) === "PLT_KFK_AUTHENTICATION") && !/NETWORK|^ECONN/.test(code)) {
      const advice = "Check security.protocol, sasl.mechanism and the login in the JAAS config";
      const message = `Cannot log in to the Kafka broker at ${this.#address}: ${detail}. ${advice}.`;
      return new HowdahError("ERR_KAFKA_LOGIN", message, { cause: error });
    }
    if (/^ERR_(TLS|SSL)|CERT|SIGNATURE/.test(code)) {
      const advice = `Check ssl.truststore.location, ssl.keystore.location and the host's name`;
      return this.#error("ERR_TLS", "TLS failed with", `(${detail}). ${advice}.`, error);
    }
    if (code !== "PLT_KFK_NETWORK" && !("syscall" in root) && code !== "ECONNRESET")
      return this.#unreadable(error);
    // A broker hangs up on a client that speaks another security protocol.
    const hasHungUp = /^(ECONNRESET|EPIPE)$/.test(code) || /closed/.test(detail);
    return this.#lost(
      detail,
      hasHungUp ? PROTOCOL_ADVICE : "Check that it is running, and the host and port.",
      error,
    );
  }

  /** `advice` is for a connection that has served no call. A listener with SASL tells anyone its API versions. */
  #lost(detail: string, advice: string, cause?: unknown): Error {
    const problem = this.#hasServed ? `(${detail}).` : `(${detail}). ${advice}`;
    return this.#newestVersions.size > 0
      ? this.#error("ERR_CONNECTION_LOST", "The connection to", `was lost ${problem}`, cause)
      : this.#error("ERR_CONNECT", "Cannot connect to", problem, cause);
  }

  #unreadable(cause: unknown): Error {
    const problem = `(${messageOf(cause).replace(/\.$/, "")}). ${PROTOCOL_ADVICE}`;
    return this.#error("ERR_WRONG_PROTOCOL", "Cannot read the answer of", problem, cause);
  }

  #error(code: TransportErrorCode, before: string, after: string, cause?: unknown): Error {
    const address = this.#address;
    const message = `${before} the Kafka broker at ${address} ${after}`;
    return new TransportError(code, message, { address, mayHaveRun: true, cause });
  }
}
