import type { Socket } from "node:net";
import { ByteQueue } from "../../base/byte-queue.ts";
import { type Abortable, watchSignal } from "../../base/deadline.ts";
import { messageOf, TransportError, type TransportErrorCode } from "../../base/errors.ts";
import type { Message } from "../../formats/protobuf/message.ts";
import { CoalescingWriter } from "../../net/coalescing-writer.ts";
import { freeBuffers } from "./free-buffers.ts";
import { takeDelimited } from "./ops.ts";
import { encodePacketHead, type Packet } from "./packet.ts";

export interface TransferConnectionOptions {
  /** Who is at the other end, for messages: "the DataNode". */
  peer: string;
  address: string;
  /** How long the peer may keep one `receive` or `drained` waiting. */
  timeoutMs: number;
  /** What to tell the user if the peer hangs up before it has said anything. */
  advice?: string | undefined;
}

/** Protects each direction's bytes, which must pass through it in order. */
export interface StreamCipher {
  /** False if `open` is done with a chunk when it returns. */
  readonly keepsChunks: boolean;
  /** Gives a new buffer. */
  seal(bytes: Uint8Array): Buffer;
  /** Throws if the bytes were tampered with. */
  open(chunk: Buffer, into: ByteQueue): void;
}

/** Past this, reading pauses until the bytes have been taken, so that TCP slows the sender. */
const READ_AHEAD_BYTES = 1024 * 1024;

const EXTRA_TIMEOUT_PER_NODE_MS = 5000;

/** As in Hadoop, the wait for a chain of nodes is a little longer for each, so that a timeout blames the right one. */
export function ackTimeoutMs(socketTimeoutMs: number, nodes: number): number {
  return socketTimeoutMs + EXTRA_TIMEOUT_PER_NODE_MS * nodes;
}

/** Either end of a data-port socket. A timeout or an abort ends it, as the stream would be out of step. */
export class TransferConnection {
  readonly #socket: Socket;
  readonly #options: TransferConnectionOptions;
  readonly #writer: CoalescingWriter;
  readonly #received = new ByteQueue();
  #waiters: (() => void)[] = [];
  #cipher: StreamCipher | undefined;
  /** Makes the error only when someone asks: most connections just end, and a stack trace is dear. */
  #failure: (() => TransportError) | undefined;
  #hasHeard = false;
  #keepsProcessAlive = true;

  constructor(socket: Socket, options: TransferConnectionOptions) {
    this.#socket = socket;
    this.#options = options;
    this.#writer = new CoalescingWriter(socket);
    socket.on("data", (chunk: Buffer) => {
      this.#hasHeard = true;
      this.#accept(chunk);
      if (this.#received.length > READ_AHEAD_BYTES) socket.pause();
      this.#wake();
    });
    socket.on("drain", () => this.#wake());
    socket.on("end", () => this.#wake());
    socket.on("error", (error) => this.#fail("ERR_CONNECTION_LOST", `was lost (${messageOf(error)})`));
    socket.on("close", () => this.#fail("ERR_CONNECTION_LOST", "was closed by the other end"));
  }

  /** While false, the socket may read over the bytes that it has delivered. */
  get keepsChunks(): boolean {
    return this.#cipher?.keepsChunks ?? true;
  }

  get bytesReceived(): number {
    return this.#socket.bytesRead;
  }

  /** From now on, all bytes pass through `cipher`. So do any that have arrived and are still unread. */
  protect(cipher: StreamCipher): void {
    this.#cipher = cipher;
    this.#accept(this.#received.take(this.#received.length));
  }

  /** Returns false, as a stream does, when the caller should wait for `drained`. */
  send(bytes: Uint8Array): boolean {
    if (!this.#cipher) return this.#writer.write(bytes);
    const sealed = this.#cipher.seal(bytes);
    return this.#writer.write(sealed, (error) => error || freeBuffers([sealed]));
  }

  /** The packet's data must not change until it has been sent. */
  sendPacket(packet: Packet): boolean {
    const hasRoom = this.send(encodePacketHead(packet));
    return packet.data.length > 0 ? this.send(packet.data) : hasRoom;
  }

  async drained(options: Abortable = {}): Promise<void> {
    await this.#until(() => (this.#failure || this.#socket.writableNeedDrain ? undefined : true), options);
  }

  /** Waits until `take` can make a value of the bytes received. */
  receive<T>(take: (queue: ByteQueue) => T | undefined, options: Abortable = {}): Promise<T> {
    return this.#until(() => {
      const value = take(this.#received);
      if (value !== undefined) return value;
      // The peer may still be listening, so what is being sent to it goes on.
      if (this.#socket.readableEnded && !this.#failure)
        throw this.#errorOf("ERR_CONNECTION_LOST", "was closed by the other end");
      this.#socket.resume();
      return undefined;
    }, options);
  }

  /** The chunks that have been read to their end since the call before. The first call starts the list. */
  takeSpentChunks(): Buffer[] {
    const spent = this.#received.spent ?? [];
    this.#received.spent = [];
    return spent;
  }

  stopListingSpentChunks(): void {
    this.#received.spent = undefined;
  }

  receiveMessage<T>(codec: Message<T>, options?: Abortable): Promise<T> {
    return this.receive((queue) => takeDelimited(queue, codec), options);
  }

  /** Lets the process exit although this connection is open, or is being waited on. */
  unref(): void {
    this.#keepsProcessAlive = false;
    this.#socket.unref();
  }

  ref(): void {
    this.#keepsProcessAlive = true;
    this.#socket.ref();
  }

  /** Closes once all that was given to `send` has gone out. */
  end(): void {
    this.#socket.destroySoon();
    this.#socket.setTimeout(this.#options.timeoutMs, () => this.destroy());
  }

  destroy(): void {
    this.#fail("ERR_CLOSED", "has been closed");
  }

  async #until<T>(poll: () => T | undefined, { signal }: Abortable): Promise<T> {
    const { timeoutMs } = this.#options;
    let unwatch: (() => void) | undefined;
    let timer: NodeJS.Timeout | undefined;
    const giveUp = (): void => {
      if (timer) this.#fail("ERR_TIMEOUT", `was silent for ${timeoutMs} ms`);
    };
    try {
      for (;;) {
        signal?.throwIfAborted();
        const value = poll();
        if (value !== undefined) return value;
        if (this.#failure) throw this.#failure();
        if (!timer) {
          // If it was this process that stood still, the answer is waiting to be read. That gets its turn first.
          timer = setTimeout(() => setImmediate(giveUp), timeoutMs);
          if (!this.#keepsProcessAlive) timer.unref();
          unwatch = signal && watchSignal(signal, () => this.destroy());
        }
        await new Promise<void>((resolve) => this.#waiters.push(resolve));
      }
    } finally {
      clearTimeout(timer);
      timer = undefined;
      unwatch?.();
    }
  }

  #accept(chunk: Buffer): void {
    try {
      if (this.#cipher) this.#cipher.open(chunk, this.#received);
      else this.#received.push(chunk);
    } catch {
      this.#fail("ERR_INTEGRITY", "carried a message that was altered or repeated on its way");
    }
  }

  #wake(): void {
    for (const wake of this.#waiters) wake();
    this.#waiters = [];
  }

  #errorOf(code: TransportErrorCode, what: string): TransportError {
    const { peer, address, advice } = this.#options;
    const isRebuff = advice && code === "ERR_CONNECTION_LOST" && !this.#hasHeard;
    const message = `The connection to ${peer} at ${address} ${what}.${isRebuff ? ` ${advice}` : ""}`;
    return new TransportError(code, message, { address, mayHaveRun: true });
  }

  #fail(code: TransportErrorCode, what: string): void {
    this.#failure ??= () => this.#errorOf(code, what);
    this.#socket.destroy();
    this.#wake();
  }
}
