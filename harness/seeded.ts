import { createCipheriv, createHash } from "node:crypto";

/** Parameters for `fc.assert`: the same cases on every run. */
export const seeded = { seed: 8020, numRuns: 200 };

/** Bytes that look random, and are the same for the same seed. */
export function seededBytes(length: number, seed = 0): Buffer {
  const key = createHash("md5").update(String(seed)).digest();
  return createCipheriv("aes-128-ctr", key, key).update(Buffer.alloc(length));
}

/** Cuts `bytes` into pieces of the given sizes, used over and over. */
export function inPieces(bytes: Buffer, sizes: number[]): Buffer[] {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1).length) {
    pieces.push(bytes.subarray(at, at + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}
