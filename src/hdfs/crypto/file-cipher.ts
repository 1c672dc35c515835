/**
 * A file in an encryption zone is one counter-mode stream, from its first byte to its last. Lengths do not change,
 * and the key stream at any byte follows from its offset in the file, so a read or an append can start anywhere.
 * The cipher sits above the blocks: checksums, parity and resent packets are all of cipher text.
 */
import { type Cipher, createCipheriv, type KeyObject } from "node:crypto";
import type { ByteSource } from "../read/byte-source.ts";
import { freeBuffers } from "../transfer/free-buffers.ts";

const COUNTER_BYTES = 16;
const PIECE_BYTES = 64 * 1024;
const PIECES_PER_BATCH = 4;

// glibc gives free memory back to the system, except up to twice the largest block that it has seen freed. Without
// this one, each batch would be on new pages, which costs more than the cipher does.
freeBuffers([Buffer.allocUnsafeSlow(4 * 1024 * 1024)]);

/** One file's key. A `KeyObject` shows nothing of itself when it is printed. */
export class FileCipher {
  readonly #algorithm: string;
  readonly #key: KeyObject;
  readonly #firstCounter: bigint;

  constructor(algorithm: string, key: KeyObject, iv: Buffer) {
    this.#algorithm = algorithm;
    this.#key = key;
    this.#firstCounter = BigInt(`0x${iv.toString("hex")}`);
  }

  decrypting(stored: ByteSource): ByteSource {
    const startAt = (offset: number): Cipher => this.startAt(offset);
    return {
      size: stored.size,
      async *read(range) {
        const cipher = startAt(range.start);
        // The plain text is a copy, so the buffers below can always be used again.
        for await (const pieces of stored.read({ ...range, reuse: true })) {
          for (const plain of inBatches(cipher, pieces)) {
            yield plain;
            if (range.reuse) freeBuffers(plain);
          }
        }
      },
    };
  }

  /** The key stream from this offset of the file on. It both encrypts and decrypts. */
  startAt(offset: number): Cipher {
    const counter = BigInt.asUintN(128, this.#firstCounter + BigInt(Math.floor(offset / COUNTER_BYTES)));
    const iv = Buffer.from(counter.toString(16).padStart(2 * COUNTER_BYTES, "0"), "hex");
    const cipher = createCipheriv(this.#algorithm, this.#key, iv);
    cipher.update(Buffer.alloc(offset % COUNTER_BYTES));
    return cipher;
  }
}

/** Node gives each output new memory. Made and freed in small batches, it stays in the processor's cache. */
export function* inBatches(cipher: Cipher, inputs: readonly Uint8Array[]): Generator<Buffer[]> {
  const batch: Buffer[] = [];
  for (const input of inputs) {
    for (let at = 0; at < input.length; at += PIECE_BYTES) {
      if (batch.push(cipher.update(input.subarray(at, at + PIECE_BYTES))) === PIECES_PER_BATCH)
        yield batch.splice(0);
    }
  }
  if (batch.length > 0) yield batch;
}
