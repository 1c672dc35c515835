import { readFileSync, writeFileSync } from "node:fs";
import { expect } from "vitest";

export const CELL = 1024 * 1024;
/** Two stripes to a block group. */
export const smallBlocks = { "dfs.blocksize": String(2 * CELL) };

/** Flips a bit of a block on its DataNode's disk. */
export function damage({ file }, at: number) {
  const bytes = readFileSync(file());
  bytes[at] ^= 1;
  writeFileSync(file(), bytes);
}

/** A failure of `toEqual` would print megabytes. */
export function expectBytes(actual: Buffer, expected: Buffer, what = "") {
  expect(actual.length, what).toBe(expected.length);
  expect(actual.equals(expected), what).toBe(true);
}
