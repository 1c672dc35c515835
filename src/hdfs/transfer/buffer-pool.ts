/**
 * Large buffers that are used again. A new one costs a page fault for each 4 KiB, and stays in memory until the
 * next collection. A pool holds buffers of one size: the size that it was last given.
 */
export class BufferPool {
  readonly #mostBytes: number;
  readonly #spares: Buffer[] = [];

  constructor(mostBytes: number) {
    this.#mostBytes = mostBytes;
  }

  /** The buffer has its memory to itself, and is not zeroed. */
  take(size: number): Buffer {
    return this.#spares.at(-1)?.length === size
      ? (this.#spares.pop() as Buffer)
      : Buffer.allocUnsafeSlow(size);
  }

  /** Takes back memory of which no view will be used again. */
  release(memory: ArrayBufferLike): void {
    const spares = this.#spares;
    if (spares[0]?.length !== memory.byteLength) spares.length = 0;
    if (spares.length * memory.byteLength < this.#mostBytes) spares.push(Buffer.from(memory));
  }
}
