import { once } from "node:events";
import { isIP } from "node:net";
import type { Duplex } from "node:stream";
import { withDeadline } from "../base/deadline.ts";
import { codeOf, messageOf, TransportError, type TransportErrorCode } from "../base/errors.ts";
import { type Address, formatAddress } from "./address.ts";
import { dial } from "./dial.ts";
import { type CompressionOptions, deflateLevelOf, tlsProblemOf } from "./options.ts";
import type { ClientTlsOptions } from "./tls/options.ts";

export interface ClientTransportOptions extends CompressionOptions {
  /** `true` is TLS with Node's list of authorities. */
  tls?: ClientTlsOptions | boolean | undefined;
  /** Hears of each connection that is made, ends or cannot be made. It must not throw. */
  onConnection?: ((change: "opened" | "closed" | "failed") => void) | undefined;
}

/** What should be listening, for messages. */
export interface PeerKind {
  /** Such as "the Thrift server". */
  readonly name: string;
  /** What to do if it does not speak TLS. */
  readonly tlsAdvice: string;
}

type Layer = (wire: Duplex) => Promise<Duplex>;

/**
 * Opens connections to one server, with their TLS and deflate. Given both, Flume 1.9 has TLS on the wire and
 * deflate inside it, and 1.10 and later the reverse. Nothing tells a client which, so it tries the other order
 * when a TLS handshake is not understood, and keeps to the one that worked.
 */
export class ClientTransport {
  readonly #server: Address;
  readonly #peer: PeerKind;
  readonly #onConnection: ClientTransportOptions["onConnection"];
  /** From the wire inwards. */
  #layers: Layer[] = [];

  constructor(server: Address, options: ClientTransportOptions, peer: PeerKind) {
    this.#peer = peer;
    this.#server = server;
    this.#onConnection = options.onConnection;
    const { tls } = options;
    const level = deflateLevelOf(options);
    if (tls) this.#layers.push((wire) => this.#secure(wire, tls === true ? {} : tls));
    if (level === undefined) return;
    this.#layers.push(async (wire) => new (await import("./deflate-stream.ts")).DeflateStream(wire, level));
  }

  /** The caller listens for `error` on the stream from then on. */
  async open(timeoutMs: number, signal: AbortSignal): Promise<Duplex> {
    try {
      const stream = await this.#openInEitherOrder(timeoutMs, signal);
      this.#onConnection?.("opened");
      return stream.once("close", () => this.#onConnection?.("closed"));
    } catch (error) {
      if (!signal.aborted) this.#onConnection?.("failed");
      throw error;
    }
  }

  async #openInEitherOrder(timeoutMs: number, signal: AbortSignal): Promise<Duplex> {
    const layers = this.#layers;
    const endsAt = performance.now() + timeoutMs;
    try {
      return await this.#open(layers, timeoutMs, signal);
    } catch (error) {
      if (layers.length < 2 || codeOf(error) !== "ERR_WRONG_PROTOCOL") throw error;
      const reversed = layers.toReversed();
      const stream = await this.#open(reversed, Math.max(1, Math.ceil(endsAt - performance.now())), signal);
      this.#layers = reversed;
      return stream;
    }
  }

  async #open(layers: Layer[], timeoutMs: number, signal: AbortSignal): Promise<Duplex> {
    const endsAt = performance.now() + timeoutMs;
    const socket = await dial(this.#server, { timeoutMs, signal, peer: this.#peer.name });
    const onTimeout = (): TransportError =>
      this.#failure("ERR_CONNECT_TIMEOUT", `no TLS handshake in ${timeoutMs} ms. ${this.#peer.tlsAdvice}.`);
    let stream: Duplex = socket;
    try {
      for (const layer of layers) {
        // A layer takes a moment to load. A wire that fails meanwhile shows as closed.
        stream.on("error", () => {});
        stream = await withDeadline(layer(stream), {
          timeoutMs: endsAt - performance.now(),
          signal,
          onTimeout,
        });
      }
      if (socket.destroyed) throw this.#failure("ERR_CONNECT", "it closed the connection. Check its log.");
      return stream.once("close", () => socket.destroy());
    } catch (error) {
      stream.destroy();
      socket.destroy();
      throw error;
    }
  }

  async #secure(wire: Duplex, options: ClientTlsOptions): Promise<Duplex> {
    const [tls, { loadClientTls }] = await Promise.all([import("node:tls"), import("./tls/context.ts")]);
    const loaded = await loadClientTls(options).catch((cause: unknown) => {
      throw this.#failure("ERR_TLS_CONFIG", messageOf(cause), cause);
    });
    if (!wire.readable) throw this.#failure("ERR_CONNECT", "it closed the connection. Check its log.");
    const { host } = this.#server;
    const secure = tls.connect({ ...loaded, socket: wire, host, servername: isIP(host) ? undefined : host });
    // A handshake that was given up on may still fail.
    secure.on("error", () => {});
    await once(secure, "secureConnect").catch((cause: unknown) => {
      throw this.#explainTls(cause, Boolean(secure.authorizationError));
    });
    return secure;
  }

  #explainTls(cause: unknown, isUntrusted: boolean): TransportError {
    const problem = tlsProblemOf(cause);
    if (codeOf(cause) === "ERR_TLS_CERT_ALTNAME_INVALID") {
      const advice = "Use a name that it has, or set verify-hostname to false";
      return this.#failure("ERR_TLS", `its certificate is for another host (${problem}). ${advice}.`, cause);
    }
    if (isUntrusted) {
      const advice = "Set truststore to a store that vouches for it";
      return this.#failure("ERR_TLS", `its certificate is not trusted (${problem}). ${advice}.`, cause);
    }
    if (/\balert\b/.test(problem)) {
      const advice = "Check that both ends share a protocol and a cipher suite";
      return this.#failure("ERR_TLS", `it refused the TLS handshake (${problem}). ${advice}.`, cause);
    }
    const advice = `${this.#peer.tlsAdvice}, and check its log`;
    return this.#failure("ERR_WRONG_PROTOCOL", `it did not answer in TLS (${problem}). ${advice}.`, cause);
  }

  #failure(code: TransportErrorCode, problem: string, cause?: unknown): TransportError {
    const address = formatAddress(this.#server);
    const message = `Cannot connect to ${this.#peer.name} at ${address}: ${problem}`;
    return new TransportError(code, message, { address, mayHaveRun: false, cause });
  }
}
