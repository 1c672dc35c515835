import type { OnReadOpts } from "node:net";
import { BufferPool } from "./buffer-pool.ts";
import { freeBuffers } from "./free-buffers.ts";

const FIRST_SLAB_BYTES = 16 * 1024;
const LARGEST_SLAB_BYTES = 1024 * 1024;

const slabs = new WeakSet<ArrayBufferLike>();
/** Only slabs of the largest size come back. */
const pool = new BufferPool(4 * LARGEST_SLAB_BYTES);

function takeSlab(size: number): Buffer {
  const slab = pool.take(size);
  slabs.add(slab.buffer);
  return slab;
}

/**
 * Has a socket read into large buffers, each read straight after the one before. Node's own reads are of 64 KiB at
 * most, each in its own buffer, so every packet would cost two system calls and a copy to join its parts.
 * While `isKept` says so, no byte is written over, and `onBytes` may keep what it is given.
 */
export function intoSlabs(onBytes: (bytes: Buffer) => void, isKept: () => boolean): OnReadOpts {
  let slabBytes = FIRST_SLAB_BYTES;
  let free = takeSlab(slabBytes);
  return {
    buffer: () => free,
    callback(count): boolean {
      const bytes = free.subarray(0, count);
      const isFull = count === free.length;
      const isSpent = isKept();
      if (isSpent) free = free.subarray(count);
      if (isFull && (isSpent || count < LARGEST_SLAB_BYTES)) {
        slabBytes = Math.min(slabBytes * 4, LARGEST_SLAB_BYTES);
        free = takeSlab(slabBytes);
      }
      onBytes(bytes);
      return true;
    },
  };
}

/** Gives back the memory of one read, whose reader keeps none of it. New memory costs as much as the read itself. */
export class Recycler {
  /** The latest slab that this read began. The one before may hold bytes that an earlier read gave away. */
  #own: ArrayBufferLike | undefined;

  /** Takes the chunks that a connection is done with, in their order: parts of slabs, or what a cipher made. */
  recycle(chunks: readonly Buffer[]): void {
    for (const { buffer, byteOffset, length } of chunks) {
      if (byteOffset === 0 && slabs.has(buffer)) this.#own = buffer;
      const endsOwnSlab = buffer === this.#own && byteOffset + length === LARGEST_SLAB_BYTES;
      if (endsOwnSlab) pool.release(buffer);
    }
    freeBuffers(chunks.filter(({ buffer }) => !slabs.has(buffer)));
  }
}
