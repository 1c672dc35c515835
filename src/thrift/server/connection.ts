import type { Duplex } from "node:stream";
import type { ByteQueue } from "../../base/byte-queue.ts";
import { watchDeadline } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf, quote } from "../../base/errors.ts";
import type { Address } from "../../net/address.ts";
import {
  clientFault,
  PROGRESS_BYTES,
  type ServedConnection,
  type SharedParts,
} from "../../net/connection-server.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import type { Authenticate } from "../sasl.ts";
import { ThriftSocket } from "../socket.ts";
import { takeFrame, takeSaslStep } from "../wire/frames.ts";
import {
  ExceptionType,
  encodeMessage,
  exceptionCodec,
  readRest,
  type ThriftMethod,
} from "../wire/messages.ts";
import { readerOf } from "../wire/reader.ts";
import { MessageKind } from "../wire/types.ts";

export interface ThriftCall {
  readonly method: string;
  /** Aborts when nobody can get the reply any more. */
  readonly signal: AbortSignal;
  readonly peer: Address;
}

export interface ThriftService<Args, Result> {
  readonly methods: readonly ThriftMethod<Args, Result>[];
  /** It must not reject. */
  handle(args: Args, call: ThriftCall): Promise<Result>;
}

export interface ThriftServerParts<Args, Result> extends SharedParts {
  readonly service: ThriftService<Args, Result>;
  readonly authenticate: Authenticate | undefined;
}

/** Answers one client's calls, one at a time, each in the protocol that it came in. */
export class ThriftServerConnection<Args, Result> implements ServedConnection {
  readonly ended: Promise<void>;
  readonly #socket: ThriftSocket;
  readonly #peer: Address;
  readonly #server: ThriftServerParts<Args, Result>;
  #isInCall = false;
  #isClosing = false;
  #stopTimer: (() => void) | undefined;

  constructor(stream: Duplex, peer: Address, server: ThriftServerParts<Args, Result>) {
    this.#socket = new ThriftSocket(stream);
    this.#peer = peer;
    this.#server = server;
    this.ended = this.#serve()
      .catch((error: unknown) => this.#refuse(error))
      .finally(() => {
        this.#stopTimer?.();
        this.destroy();
      });
  }

  close(): void {
    this.#isClosing = true;
    if (!this.#isInCall) this.destroy();
  }

  destroy(): void {
    this.#socket.destroy(new HowdahError("ERR_CONNECTION_LOST", "The client's connection has closed."));
  }

  evict(): void {
    const problem = `has the largest of the unfinished frames, which together are over the limit of ${this.#server.budget.limit} bytes.`;
    this.#socket.destroy(new HowdahError("ERR_TOO_LARGE", `${problem} Send less at a time.`));
  }

  async #serve(): Promise<void> {
    const socket = this.#socket;
    await this.#server.authenticate?.({
      send: (step) => socket.write(step),
      receive: () => this.#read(takeSaslStep),
    });
    while (!this.#isClosing) await this.#serveCall();
  }

  async #serveCall(): Promise<void> {
    // Silence between calls is no fault: Java's client keeps its connections in a pool.
    this.#clearTimer();
    const message = await this.#read((input) => takeFrame(input, this.#server.maxFrameBytes));
    this.#clearTimer();
    // A client that has left will send its call again.
    this.#socket.ended.throwIfAborted();
    this.#isInCall = true;
    const reply = await this.#answer(message);
    this.#startTimer("read its replies");
    await this.#socket.write(reply);
    this.#isInCall = false;
  }

  async #read<Value>(take: (input: ByteQueue) => Value | undefined): Promise<Value> {
    const { budget } = this.#server;
    let timedFrom = 0;
    const takeOrWatch = (input: ByteQueue): Value | undefined => {
      if (input.length - timedFrom >= PROGRESS_BYTES) {
        timedFrom = input.length;
        this.#clearTimer();
      }
      if (input.length > 0) this.#startTimer("finish its handshake, a frame, or 512 KiB of one,");
      const value = take(input);
      if (value === undefined) budget.set(this, input.heldBytes);
      return value;
    };
    return this.#socket.read(takeOrWatch).finally(() => budget.set(this, 0));
  }

  async #answer(message: Buffer): Promise<Buffer> {
    const { service, report } = this.#server;
    const peer = this.#peer;
    const reader = readerOf(message);
    const header = reader.header();
    const { protocol } = reader;
    const method = service.methods.find(({ name }) => name === header.name);
    const refuse = (type: number, code: string, text: string): Buffer => {
      report(clientFault(code, peer, `sent a call that cannot be read. ${text}`), peer);
      return encodeMessage(protocol, { ...header, kind: MessageKind.exception }, exceptionCodec, {
        type,
        text,
      });
    };
    if (!method || header.kind !== MessageKind.call) {
      const text = `This server has no method named ${quote(header.name)}.`;
      return refuse(ExceptionType.unknownMethod, "ERR_MALFORMED", text);
    }
    let args: Args;
    try {
      args = readRest(reader, method.args);
    } catch (error) {
      return refuse(ExceptionType.protocolError, codeOf(error) ?? "ERR_MALFORMED", messageOf(error));
    }
    const result = await service.handle(args, { method: method.name, signal: this.#socket.ended, peer });
    return encodeMessage(protocol, { ...header, kind: MessageKind.reply }, method.result, result);
  }

  #startTimer(task: string): void {
    const timeoutMs = this.#server.frameTimeoutMs;
    const onTimeout = (): HowdahError =>
      new HowdahError("ERR_TIMEOUT", `did not ${task} in ${timeoutMs} ms.`);
    this.#stopTimer ??= watchDeadline({ timeoutMs, onTimeout }, (error) => this.#socket.destroy(error));
  }

  #clearTimer(): void {
    this.#stopTimer?.();
    this.#stopTimer = undefined;
  }

  #refuse(error: unknown): void {
    const code = codeOf(error) ?? "ERR_MALFORMED";
    if (code === "ERR_CONNECTION_LOST") return;
    const isSentence = error instanceof AuthenticationError || code === "ERR_MALFORMED";
    const problem = `${isSentence ? "was refused. " : ""}${messageOf(error)}`;
    this.#server.report(clientFault(code, this.#peer, problem), this.#peer);
  }
}
