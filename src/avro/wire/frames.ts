import { ByteQueue, byteLengthOf } from "../../base/byte-queue.ts";
import { HowdahError } from "../../base/errors.ts";
import { CHUNK_OVERHEAD_BYTES, DEFAULT_MAX_FRAME_BYTES } from "../../base/frame-budget.ts";
import { refuseHttp, refuseTls, wrongProtocol } from "../../net/wrong-protocol.ts";

// Netty framing, all big-endian: int32 serial, int32 count, then `count` times an int32 length and its bytes.
// Java cuts buffers in the middle of values and sends empty ones, so only their join means anything.

export interface AvroFrame {
  readonly serial: number;
  readonly payload: Buffer;
}

const MAX_BUFFERS = 65_536;

/** Larger parts go to the socket as they are. */
const MAX_COPIED_BYTES = 4096;

/** The pieces to write for a frame of one buffer. */
export function encodeFrame(serial: number, parts: readonly Uint8Array[]): Uint8Array[] {
  const size = byteLengthOf(parts);
  const isCopied = size <= MAX_COPIED_BYTES;
  const head = Buffer.allocUnsafe(12 + (isCopied ? size : 0));
  head.writeInt32BE(serial, 0);
  head.writeInt32BE(1, 4);
  let at = head.writeInt32BE(size, 8);
  if (!isCopied) return [head, ...parts];
  for (const part of parts) {
    head.set(part, at);
    at += part.length;
  }
  return [head];
}

/** Cuts one direction of a connection into frames. Its errors complete the sentence "The peer ...". */
export class FrameDecoder {
  readonly #input = new ByteQueue();
  readonly #maxFrameBytes: number;
  #isFirst = true;
  #serial = 0;
  #buffersLeft = 0;
  #buffers: Buffer[] = [];
  #size = 0;
  #chunks = 0;
  #lastChunkLength = 0;
  #isInOneChunk = false;

  constructor(maxFrameBytes: number = DEFAULT_MAX_FRAME_BYTES) {
    this.#maxFrameBytes = maxFrameBytes;
  }

  /** Whether bytes have arrived that `next` has not given out. */
  get hasInput(): boolean {
    return this.#input.length > 0 || this.#buffersLeft > 0;
  }

  /** The memory that those bytes take. */
  get heldBytes(): number {
    return this.hasInput ? this.#input.length + this.#size + this.#chunks * CHUNK_OVERHEAD_BYTES : 0;
  }

  /** The chunk becomes the decoder's, which may write to it. */
  push(chunk: Buffer): void {
    this.#chunks++;
    this.#lastChunkLength = chunk.length;
    this.#isInOneChunk = false;
    this.#input.push(chunk);
  }

  /** The next frame, if all of it has arrived. */
  next(): AvroFrame | undefined {
    if (this.#buffersLeft === 0 && !this.#readHeader()) return undefined;
    while (this.#buffersLeft > 0) if (!this.#readBuffer()) return undefined;
    const buffers = this.#buffers;
    this.#buffers = [];
    this.#size = 0;
    this.#chunks = 0;
    return { serial: this.#serial, payload: this.#join(buffers) };
  }

  /** Within one chunk, the buffers are moved together over the lengths between them, which spares a new one. */
  #join(buffers: readonly Buffer[]): Buffer {
    const first = buffers[0];
    if (first && buffers.length === 1) return first;
    if (!first || !this.#isInOneChunk) return Buffer.concat(buffers);
    const joined = Buffer.from(first.buffer, first.byteOffset, byteLengthOf(buffers));
    let at = first.length;
    for (const buffer of buffers.slice(1)) at += buffer.copy(joined, at);
    return joined;
  }

  #readHeader(): boolean {
    if (this.#isFirst && this.#input.length >= 4) refuseOtherProtocols(this.#input.peek(4));
    if (this.#input.length < 8) return false;
    this.#isInOneChunk = this.#input.length <= this.#lastChunkLength;
    this.#serial = this.#input.peekInt32();
    this.#buffersLeft = this.#input.peekInt32(4);
    this.#input.skip(8);
    if (this.#buffersLeft < 1 || this.#buffersLeft > MAX_BUFFERS) throw this.#badCount();
    this.#isFirst = false;
    return true;
  }

  #readBuffer(): boolean {
    if (this.#input.length < 4) return false;
    const length = this.#input.peekInt32();
    if (length < 0) throw new HowdahError("ERR_MALFORMED", `sent a buffer of ${length} bytes.`);
    if (this.#size + length > this.#maxFrameBytes) {
      throw new HowdahError(
        "ERR_TOO_LARGE",
        `sent a frame over the limit of ${this.#maxFrameBytes} bytes. Send less at a time, or raise the limit.`,
      );
    }
    if (this.#input.length < 4 + length) return false;
    this.#input.skip(4);
    // The buffers of a frame that has several are copied once, when they are joined.
    const isOnlyBuffer = this.#buffersLeft === 1 && this.#size === 0;
    if (isOnlyBuffer) this.#buffers.push(this.#input.take(length));
    else this.#input.takeInto(this.#buffers, length);
    this.#size += length;
    this.#buffersLeft--;
    return true;
  }

  #badCount(): HowdahError {
    if (!this.#isFirst) {
      const problem = `sent a frame of ${this.#buffersLeft} buffers, where 1 to ${MAX_BUFFERS} are allowed.`;
      return new HowdahError("ERR_MALFORMED", problem);
    }
    // The specification's framing starts with a buffer's length, where Netty's has a first serial of 0 or 1.
    const startsWithLength = this.#serial > 1 && this.#serial <= this.#maxFrameBytes;
    return wrongProtocol(
      startsWithLength
        ? "seems to use the Avro specification's framing, not Netty's. Use Avro's Netty transport there."
        : "does not speak Avro RPC. Check the host and port.",
    );
  }
}

function refuseOtherProtocols(start: Buffer): void {
  refuseHttp(start, "Avro RPC");
  refuseTls(start);
  if (start[0] === 0x78 && start.readUInt16BE() % 31 === 0) {
    throw wrongProtocol("sends deflate, and this end is plain. Set compression-type alike at both ends.");
  }
}
