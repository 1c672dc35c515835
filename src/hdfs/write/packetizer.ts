import type { Checksum } from "../proto/data-transfer.gen.ts";
import { BufferPool } from "../transfer/buffer-pool.ts";
import { computeSums, sumsLength } from "../transfer/checksum.ts";
import { MAX_PACKET_BYTES, NO_BYTES, type Packet } from "../transfer/packet.ts";

export interface PacketLayout {
  readonly blockSize: number;
  readonly packetSize: number;
  readonly checksum: Checksum;
  readonly syncBlocks: boolean;
}

/** A buffer has from this to the packet size, by how much comes between flushes, so that quiet files cost little. */
const FIRST_BUFFER_BYTES = 16 * 1024;
const HEADER_ROOM_BYTES = 64;
/** Smaller buffers are cheap to make. */
const LEAST_POOLED_BYTES = 64 * 1024;

/** As large as one writer's window. All files share it, so that a quiet file holds no spare buffer. */
const pool = new BufferPool(16 * 1024 * 1024);

/** Takes an acknowledged packet's data. If that reaches the end of its buffer, no other packet needs the buffer. */
export function releaseData({ buffer, byteOffset, length }: Buffer): void {
  const size = buffer.byteLength;
  if (size >= LEAST_POOLED_BYTES && byteOffset + length === size) pool.release(buffer);
}

/**
 * Cuts a file's bytes into packets and blocks. Bytes are copied once, into a buffer that starts on a chunk
 * boundary and is only ever added to. Packets are views of it, so they stay valid until they are acknowledged.
 */
export class Packetizer {
  readonly #layout: PacketLayout;
  readonly #emit: (packet: Packet) => void;
  #buffer = NO_BYTES;
  #filled = 0;
  /** How much of the buffer has gone into packets. */
  #emitted = 0;
  #sinceFlush = 0;
  #blockLength: number;
  #nextSeqno = 0;
  #isSynced = true;
  /** A sync reaches only the open block, so for a writer who syncs, each block must be synced as it ends. */
  #syncsBlocks: boolean;

  /** `blockLength` is what the first block holds already. */
  constructor(layout: PacketLayout, emit: (packet: Packet) => void, blockLength = 0) {
    this.#blockLength = blockLength;
    this.#layout = layout;
    this.#emit = emit;
    this.#syncsBlocks = layout.syncBlocks;
  }

  write(bytes: Uint8Array): void {
    this.#sinceFlush += bytes.length;
    for (let start = 0; start < bytes.length; ) {
      if (this.#filled === this.#buffer.length) this.#startBuffer();
      const part = bytes.subarray(start, start + this.#buffer.length - this.#filled);
      this.#buffer.set(part, this.#filled);
      this.#filled += part.length;
      this.#blockLength += part.length;
      start += part.length;
      if (this.#blockLength === this.#layout.blockSize) this.endBlock();
      else if (this.#filled === this.#buffer.length) this.#emitRest(false);
    }
  }

  flush(sync: boolean): void {
    this.#sinceFlush = 0;
    this.#syncsBlocks ||= sync;
    this.#emitRest(sync);
  }

  endBlock(): void {
    if (this.#blockLength === 0) return;
    // The sync that the last packet asks for is not repeated when a pipeline fails as it closes.
    this.#emitRest(this.#syncsBlocks);
    this.#emitPacket(NO_BYTES, { last: true, sync: this.#syncsBlocks });
    this.#blockLength = 0;
  }

  #emitRest(sync: boolean): void {
    if (this.#emitted < this.#filled) {
      // A checksum covers a whole chunk, so one that went out unfinished goes again from its start.
      const start = this.#emitted - (this.#emitted % this.#layout.checksum.bytesPerChecksum);
      this.#emitted = this.#filled;
      this.#emitPacket(this.#buffer.subarray(start, this.#filled), { last: false, sync });
    } else if (sync && !this.#isSynced && this.#blockLength > 0) {
      // Java's DataNode ignores the flag on bytes that it already has, but obeys it on an empty packet.
      this.#emitPacket(NO_BYTES, { last: false, sync });
    }
  }

  #startBuffer(): void {
    const { blockSize, packetSize, checksum } = this.#layout;
    const chunk = checksum.bytesPerChecksum;
    const wanted = Math.min(packetSize, Math.max(FIRST_BUFFER_BYTES, 2 * this.#sinceFlush));
    const mostChunks = Math.floor(
      (MAX_PACKET_BYTES - HEADER_ROOM_BYTES) / (chunk + sumsLength(checksum, chunk)),
    );
    // An append that starts inside a chunk sends the rest of that chunk alone, and the DataNodes join the checksums.
    const inChunk = this.#blockLength % chunk;
    const size = inChunk > 0 ? chunk - inChunk : Math.min(Math.ceil(wanted / chunk), mostChunks) * chunk;
    this.#buffer = pool.take(Math.min(size, blockSize - this.#blockLength));
    this.#filled = 0;
    this.#emitted = 0;
  }

  #emitPacket(data: Buffer, { last, sync }: Pick<Packet, "last" | "sync">): void {
    const offsetInBlock = this.#blockLength - data.length;
    const sums = computeSums(this.#layout.checksum, data);
    this.#isSynced = sync;
    this.#emit({ offsetInBlock, seqno: this.#nextSeqno++, last, sync, sums, data });
  }
}
