import { setMaxListeners } from "node:events";
import type { Duplex } from "node:stream";
import { watchDeadline, watchSignal } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf, quote } from "../../base/errors.ts";
import type { Address } from "../../net/address.ts";
import { CoalescingWriter } from "../../net/coalescing-writer.ts";
import { clientFault, PROGRESS_BYTES, type SharedParts } from "../../net/connection-server.ts";
import { type ChainLink, ServedChains, SkippedError } from "../call-chain.ts";
import type { MessageCodec, PeerMessages } from "../service.ts";
import { AvroReader, encodeMap, NO_BYTES } from "../wire/binary.ts";
import { CHAIN, KEEPS_ORDER, outcomes, PING, readMetadata } from "../wire/envelope.ts";
import { type AvroFrame, encodeFrame, FrameDecoder } from "../wire/frames.ts";
import type { ServerHandshake } from "../wire/handshake.ts";

export interface AvroCallContext {
  /** The name of the message. */
  readonly message: string;
  /** Aborts when nobody can get the reply any more. */
  readonly signal: AbortSignal;
  readonly metadata: ReadonlyMap<string, Buffer>;
  /** What the handler puts here goes back with the reply. */
  readonly replyMetadata: Map<string, Uint8Array>;
  readonly peer: Address;
  /** @internal Set for a call of a chain. */
  readonly link?: ChainLink;
}

export interface AvroServerParts extends SharedParts {
  readonly handshake: ServerHandshake;
  readonly maxCallsPerConnection: number;
  readonly keepsOrder: boolean;
  handle(request: unknown, context: AvroCallContext): unknown;
}

/** A message's codec, or why this client cannot call it. */
type Codec = MessageCodec | Error;

interface ReplyTail {
  /** What follows the reply's metadata. */
  readonly parts: Uint8Array[];
  readonly hasFailed: boolean;
}

/** Starts one client's calls in order, and reads no further while too many run or their replies back up. */
export class ServerConnection {
  readonly #socket: Duplex;
  readonly #server: AvroServerParts;
  readonly #onEnd: () => void;
  readonly #peer: Address;
  readonly #writer: CoalescingWriter;
  readonly #decoder: FrameDecoder;
  readonly #gone = new AbortController();
  readonly #chains = new ServedChains(() => this.#pump());
  #messages: PeerMessages | undefined;
  /** A frame that waits for its turn. */
  #next: AvroFrame | undefined;
  #running = 0;
  /** What has come since the frame timer started. */
  #bytesInTime = 0;
  #isClosing = false;
  #isGone = false;
  #stopFrameTimer: (() => void) | undefined;

  constructor(socket: Duplex, peer: Address, server: AvroServerParts, onEnd: () => void) {
    this.#socket = socket;
    this.#server = server;
    this.#onEnd = onEnd;
    this.#peer = peer;
    this.#writer = new CoalescingWriter(socket);
    this.#decoder = new FrameDecoder(server.maxFrameBytes);
    setMaxListeners(0, this.#gone.signal);
    // Node gives each signal a shape of its own, so with many clients any look at one is slow. This flag spares
    // those, and while it is watched, the handlers' waits need not add and remove a listener.
    watchSignal(this.#gone.signal, () => {
      this.#isGone = true;
    });
    socket.on("data", (chunk) => {
      if (!this.#isClosing) this.#decoder.push(chunk);
      this.#bytesInTime += chunk.length;
      if (this.#bytesInTime >= PROGRESS_BYTES) this.#watchFrame(false);
      this.#pump();
    });
    socket.on("drain", () => this.#pump());
    // A reset is an ordinary way for a client to leave, and `close` follows it.
    socket.on("error", (error) => {
      if (error instanceof HowdahError) this.#refuse(error.code, error.message);
    });
    socket.on("close", () => {
      this.#gone.abort(new HowdahError("ERR_CONNECTION_LOST", "The client's connection has closed."));
      this.#pump();
    });
    socket.resume();
  }

  /** Starts no more calls, and ends the connection once those running are answered. */
  close(): void {
    this.#isClosing = true;
    this.#next = undefined;
    this.#pump();
  }

  destroy(): void {
    this.#socket.destroy();
    this.close();
  }

  evict(): void {
    const problem = `has the largest of the unfinished frames, which together are over the limit of ${this.#server.budget.limit} bytes.`;
    this.#refuse("ERR_TOO_LARGE", `${problem} Send less at a time, or raise the limit.`);
  }

  #pump(): void {
    try {
      this.#startCalls();
    } catch (error) {
      this.#refuse(codeOf(error) ?? "ERR_MALFORMED", messageOf(error));
    }
    if (this.#next) this.#socket.pause();
    else this.#socket.resume();
    const isOpen = !this.#isClosing && !this.#isGone;
    // Silence between frames is no fault: Java's client connects when it is made, and has no heartbeat.
    this.#watchFrame(isOpen && this.#decoder.hasInput && !this.#next);
    this.#server.budget.set(this, isOpen ? this.#decoder.heldBytes : 0);
    if (isOpen || this.#running > 0) return;
    if (this.#isGone) this.#onEnd();
    else this.#socket.end();
  }

  #startCalls(): void {
    while (!this.#isClosing) {
      this.#next ??= this.#decoder.next();
      if (!this.#next) return;
      this.#watchFrame(false);
      const limit = this.#messages ? this.#server.maxCallsPerConnection : 1;
      const { handedOver, isHolding } = this.#chains;
      if (this.#running - handedOver >= limit || isHolding || this.#socket.writableNeedDrain) return;
      const frame = this.#next;
      this.#next = undefined;
      void this.#serve(frame);
    }
  }

  async #serve({ serial, payload }: AvroFrame): Promise<void> {
    this.#running++;
    const reader = new AvroReader(payload);
    try {
      const reply = await (this.#messages ? this.#answer(reader, false) : this.#answerFirst(reader));
      if (reply && this.#socket.writable) {
        const pieces = encodeFrame(serial, reply);
        const isAlone = pieces.length === 1 && this.#running === 1 && !this.#next;
        if (isAlone) this.#writer.writeAlone(pieces[0] as Uint8Array);
        else for (const piece of pieces) this.#writer.write(piece);
      }
    } catch (error) {
      this.#refuse(codeOf(error) ?? "ERR_MALFORMED", `sent a call that cannot be read. ${messageOf(error)}`);
    }
    this.#running--;
    this.#pump();
  }

  async #answerFirst(reader: AvroReader): Promise<Uint8Array[]> {
    const { prefix, messages } = await this.#server.handshake.answer(reader);
    this.#messages = messages;
    const answer = messages && this.#answer(reader, true);
    // The calls behind this one need not wait for its handler.
    this.#pump();
    return [prefix, ...((await answer) ?? [])];
  }

  /** The reply, if the call gets one. */
  async #answer(reader: AvroReader, hasHandshake: boolean): Promise<Uint8Array[] | undefined> {
    const metadata = readMetadata(reader);
    const name = reader.string();
    if (name === PING) return [];
    const codec = this.#messages?.get(name) ?? unknownMessage(name);
    const isOneWay = !(codec instanceof Error) && codec.oneWay;
    // A client that has left will send its other calls again, but believes that one-way calls were delivered.
    const signal = isOneWay ? this.#server.signal : this.#gone.signal;
    if (isOneWay ? signal.aborted : this.#isGone) return undefined;
    const replyMetadata = new Map<string, Uint8Array>();
    if (this.#server.keepsOrder) replyMetadata.set(KEEPS_ORDER, NO_BYTES);
    const context = { message: name, signal, metadata, replyMetadata, peer: this.#peer };
    const chain = metadata.get(CHAIN);
    const { parts } = await (chain
      ? this.#runInChain(chain, codec, reader, context)
      : this.#run(codec, reader, context));
    return isOneWay && !hasHandshake ? undefined : [encodeMap(replyMetadata), ...parts];
  }

  async #runInChain(
    chain: Buffer,
    codec: Codec,
    reader: AvroReader,
    context: AvroCallContext,
  ): Promise<ReplyTail> {
    const ending = await this.#chains.run(chain, (link) => this.#run(codec, reader, { link, ...context }));
    if (ending) return ending;
    context.replyMetadata.set(CHAIN, NO_BYTES);
    return { parts: outcomes.systemError(new SkippedError().message), hasFailed: true };
  }

  async #run(codec: Codec, reader: AvroReader, context: AvroCallContext): Promise<ReplyTail> {
    try {
      if (codec instanceof Error) throw codec;
      const response = await this.#server.handle(codec.decodeRequest(reader), context);
      const parts = outcomes.response(codec.oneWay ? [] : codec.encodeResponse(response));
      return { parts, hasFailed: codec.isRefusal?.(response) ?? false };
    } catch (error) {
      return { parts: this.#encodeFailure(error, codec), hasFailed: true };
    }
  }

  #encodeFailure(error: unknown, codec: Codec): Uint8Array[] {
    try {
      const declared = codec instanceof Error ? undefined : codec.encodeError?.(error);
      if (declared) return outcomes.declaredError(declared);
      throw error;
    } catch (undeclared) {
      if (undeclared !== this.#gone.signal.reason) this.#server.report(undeclared, this.#peer);
      return outcomes.systemError(messageOf(undeclared));
    }
  }

  #watchFrame(isAwaited: boolean): void {
    if (!isAwaited) {
      this.#stopFrameTimer?.();
      this.#stopFrameTimer = undefined;
      this.#bytesInTime = 0;
      return;
    }
    const timeoutMs = this.#server.frameTimeoutMs;
    this.#stopFrameTimer ??= watchDeadline({ timeoutMs, onTimeout: () => undefined }, () =>
      this.#refuse("ERR_TIMEOUT", `did not finish a frame, or 512 KiB of it, in ${timeoutMs} ms.`),
    );
  }

  #refuse(code: string, problem: string): void {
    this.destroy();
    this.#server.report(clientFault(code, this.#peer, problem), this.#peer);
  }
}

function unknownMessage(name: string): HowdahError {
  return new HowdahError("ERR_AVRO_INCOMPATIBLE", `This server has no message named ${quote(name)}.`);
}
