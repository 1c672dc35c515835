import { BufferPool } from "../transfer/buffer-pool.ts";

/** Holds the stripes of one writer's window, with their parity. All files share it. */
const pool = new BufferPool(48 * 1024 * 1024);

/** Memory for one cell, which is not zeroed. */
export function takeCell(cellSize: number): Buffer {
  return pool.take(cellSize);
}

/** Takes a cell, or a part of one, when no view of it will be used again. */
export function releaseCell(cell: Buffer): void {
  pool.release(cell.buffer);
}
