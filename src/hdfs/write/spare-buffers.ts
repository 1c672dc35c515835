/**
 * Packet buffers that are used again. A new one costs a page fault for each 4 KiB, and stays in memory until the
 * next collection. All files share these, so that a quiet file holds none.
 */
const spares: Buffer[] = [];

/** Smaller ones are cheap. */
const LEAST_SPARE_BYTES = 64 * 1024;
/** One writer's window. */
const MOST_SPARE_BYTES = 16 * 1024 * 1024;

/** Its bytes are whatever they were. */
export function takeBuffer(size: number): Buffer {
  return spares.at(-1)?.length === size ? (spares.pop() as Buffer) : Buffer.allocUnsafeSlow(size);
}

/** Takes an acknowledged packet's data. If that reaches the end of its buffer, no other packet needs the buffer. */
export function releaseData({ buffer, byteOffset, length }: Buffer): void {
  const size = buffer.byteLength;
  if (size < LEAST_SPARE_BYTES || byteOffset + length < size) return;
  if (spares[0]?.length !== size) spares.length = 0;
  if (spares.length * size < MOST_SPARE_BYTES) spares.push(Buffer.from(buffer));
}
