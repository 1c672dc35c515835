import type { Duplex } from "node:stream";
import { type Deadline, withDeadline } from "../../base/deadline.ts";
import {
  codeOf,
  HowdahError,
  messageOf,
  TransportError,
  type TransportErrorCode,
} from "../../base/errors.ts";
import { CallsInFlight } from "../../net/calls-in-flight.ts";
import { CoalescingWriter } from "../../net/coalescing-writer.ts";
import { tlsProblemOf } from "../../net/options.ts";
import { AvroReader, NO_BYTES } from "../wire/binary.ts";
import { encodeFrame, FrameDecoder } from "../wire/frames.ts";

export interface ClientSocketOptions {
  address: string;
  maxFrameBytes: number;
  onLost(error: TransportError): void;
}

/** If all of a turn's calls went in one write, client and server would take turns, and never work at once. */
const ENOUGH_BYTES = 32 * 1024;

/** Sends frames, and matches replies to them by serial. */
export class ClientSocket {
  readonly #socket: Duplex;
  readonly #options: ClientSocketOptions;
  readonly #writer: CoalescingWriter;
  readonly #decoder: FrameDecoder;
  readonly #replies = new CallsInFlight<AvroReader>({ isQueue: true });
  #serial = 0;
  #hasHeard = false;
  #failure: Error | undefined;

  constructor(socket: Duplex, options: ClientSocketOptions) {
    this.#socket = socket;
    this.#options = options;
    this.#writer = new CoalescingWriter(socket);
    this.#decoder = new FrameDecoder(options.maxFrameBytes);
    socket.on("data", (chunk) => this.#receive(chunk));
    socket.on("error", (cause) => this.#lose(cause));
    socket.on("end", () => this.#lose());
    socket.on("close", () => this.#lose());
  }

  /** Gives the reply. */
  exchange(parts: Uint8Array[], deadline: Deadline): Promise<AvroReader> {
    if (this.#failure) return Promise.reject(this.#failure);
    return this.#replies.expect(this.#write(parts), deadline);
  }

  /** For a frame that gets no reply: waits until the operating system has taken it. */
  send(parts: Uint8Array[], deadline: Deadline): Promise<void> {
    this.#write(parts);
    const written = new Promise<void>((resolve, reject) => {
      this.#socket.write(NO_BYTES, (error) => {
        if (error) this.#lose(error);
        if (this.#failure) reject(this.#failure);
        else resolve();
      });
    });
    return withDeadline(written, deadline);
  }

  destroy(error: Error): void {
    this.#failure ??= error;
    this.#socket.destroy();
    this.#replies.rejectAll(this.#failure);
  }

  #write(parts: Uint8Array[]): number {
    this.#serial = (this.#serial + 1) | 0;
    for (const piece of encodeFrame(this.#serial, parts)) this.#writer.write(piece);
    if (this.#socket.writableLength >= ENOUGH_BYTES) this.#writer.sendNow();
    return this.#serial;
  }

  #receive(chunk: Buffer): void {
    this.#hasHeard = true;
    this.#decoder.push(chunk);
    try {
      for (let frame = this.#decoder.next(); frame; frame = this.#decoder.next()) {
        this.#replies.resolve(frame.serial, new AvroReader(frame.payload));
      }
    } catch (error) {
      this.#fail(codeOf(error) as TransportErrorCode, messageOf(error));
    }
  }

  #lose(cause?: Error): void {
    if (cause instanceof HowdahError) this.#fail(cause.code as TransportErrorCode, cause.message, cause);
    // In TLS 1.3 a server judges the client's certificate after the client's side of the handshake is done.
    if (!this.#hasHeard && /^ERR_SSL_.*ALERT/.test(codeOf(cause) ?? "")) {
      const advice = "Set keystore to a certificate that it trusts";
      this.#fail("ERR_TLS", `refused the TLS handshake (${tlsProblemOf(cause)}). ${advice}.`, cause);
    }
    const reason = cause ? ` (${codeOf(cause) ?? cause.message})` : "";
    const advice = this.#hasHeard
      ? "Check that it is running, and its log"
      : "Check that the port is an Avro RPC server's, and whether it needs TLS, a client certificate or compression";
    this.#fail("ERR_CONNECTION_LOST", `closed the connection${reason}. ${advice}.`, cause);
  }

  #fail(code: TransportErrorCode, problem: string, cause?: Error): void {
    if (this.#failure) return;
    const { address, onLost } = this.#options;
    const mayHaveRun = code !== "ERR_WRONG_PROTOCOL" && code !== "ERR_TLS";
    const error = new TransportError(code, `The server at ${address} ${problem}`, {
      address,
      mayHaveRun,
      cause,
    });
    this.destroy(error);
    onLost(error);
  }
}
