import { KERNEL_BASE64 } from "./kernel.gen.ts";

export type CrcKind = "crc32" | "crc32c";

export const CRC_BYTES = 4;
export const POLYNOMIALS: Record<CrcKind, number> = { crc32: 0xedb88320, crc32c: 0x82f63b78 };

interface Kernel {
  memory: Buffer;
  update(table: number, crc: number, start: number, end: number): number;
  chunks(table: number, start: number, end: number, chunkSize: number, out: number): void;
  foldedChunks: Kernel["chunks"];
  mix(start: number, end: number, from: number, ...distances: number[]): void;
}

// Node has this global, but its types come only with the DOM's.
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { exports: Omit<Kernel, "memory"> & { memory: { buffer: ArrayBuffer } } };
};

// The kernel's memory: | CRC32 tables | CRC32C tables | sums | a fold's rest | zeros | data |
const TABLE_AT: Record<CrcKind, number> = { crc32: 0, crc32c: 16_384 };
const SUMS_AT = 32_768;
const MAX_CHUNKS = 8192;
const REST_AT = SUMS_AT + MAX_CHUNKS * CRC_BYTES;
const DATA_AT = REST_AT + 8192;
const MAX_DATA = 256 * 1024;

/**
 * Each polynomial divides one with only six terms, for CRC32C x²⁰⁹ + x¹⁴⁴ + x⁵⁴ + x³⁹ + x¹⁴ + 1, and so also that
 * one with x¹²⁸ for x. A CRC therefore stays the same when a 16-byte word is zeroed and XORed into the five words
 * that lie this many bytes after it.
 */
const FOLD_DISTANCES: Record<CrcKind, number[]> = {
  crc32: [186, 123, 85, 79, 0].map((exponent) => (203 - exponent) * 16),
  crc32c: [144, 54, 39, 14, 0].map((exponent) => (209 - exponent) * 16),
};
const FOLD_STEP_BYTES = 64;
/** The longest of those distances, in whole steps. */
const FOLD_REST_BYTES = 53 * FOLD_STEP_BYTES;
/** Below this, folding saves less than it costs. */
const LEAST_FOLDED_BYTES = 2 * FOLD_REST_BYTES;

let loaded: Kernel | undefined;

/** Waits for the first use, as it takes a twentieth of the time of a short command. */
function loadKernel(): Kernel {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(KERNEL_BASE64, "base64")));
  fillTables(exports.memory.buffer, "crc32");
  fillTables(exports.memory.buffer, "crc32c");
  // Node 20's optimizer can lose the result of a WebAssembly call that it inlines. It inlines none through a proxy.
  loaded = {
    memory: Buffer.from(exports.memory.buffer),
    update: new Proxy(exports.update, {}),
    chunks: new Proxy(exports.chunks, {}),
    foldedChunks: new Proxy(exports.foldedChunks, {}),
    mix: new Proxy(exports.mix, {}),
  };
  return loaded;
}

function fillTables(memory: ArrayBuffer, kind: CrcKind): void {
  const polynomial = POLYNOMIALS[kind];
  const tables = new Int32Array(memory, TABLE_AT[kind], 16 * 256);
  for (let byte = 0; byte < 256; byte++) {
    let value = byte;
    for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? polynomial : 0);
    tables[byte] = value;
  }
  for (let index = 256; index < tables.length; index++) {
    const previous = tables[index - 256] as number;
    tables[index] = (previous >>> 8) ^ (tables[previous & 255] as number);
  }
}

/** The unsigned CRC of `bytes`. Give an earlier result as `previous` to continue it. */
export function crc(kind: CrcKind, bytes: Uint8Array, previous = 0): number {
  const kernel = loaded ?? loadKernel();
  let value = previous;
  for (let start = 0; start < bytes.length; start += MAX_DATA) {
    const part = partOf(bytes, start, MAX_DATA);
    kernel.memory.set(part, DATA_AT);
    value =
      part.length < LEAST_FOLDED_BYTES
        ? kernel.update(TABLE_AT[kind], value, DATA_AT, DATA_AT + part.length)
        : fold(kernel, kind, value, part.length);
  }
  return value >>> 0;
}

/** XOR is several times as fast as the tables, so the data is folded into its last bytes, and they see only those. */
function fold(kernel: Kernel, kind: CrcKind, previous: number, length: number): number {
  const { memory } = kernel;
  const restBytes = FOLD_REST_BYTES + (length % FOLD_STEP_BYTES);
  const [cut, end] = [DATA_AT + length - restBytes, DATA_AT + length];
  memory.writeInt32LE(memory.readInt32LE(DATA_AT) ^ ~previous, DATA_AT);
  kernel.mix(DATA_AT, cut, DATA_AT, ...FOLD_DISTANCES[kind]);
  // The rest takes in the words before it, but not its own.
  memory.copyWithin(REST_AT, cut, end).fill(0, cut, end);
  kernel.mix(REST_AT, REST_AT + FOLD_REST_BYTES, cut, ...FOLD_DISTANCES[kind]);
  return kernel.update(TABLE_AT[kind], ~0, REST_AT, REST_AT + restBytes);
}

export function crc32c(bytes: Uint8Array, previous = 0): number {
  return crc("crc32c", bytes, previous);
}

/** Writes into `sums` a big-endian CRC for each `chunkSize` bytes of `data`. The last chunk may be short. */
export function computeChunkCrcs(kind: CrcKind, data: Uint8Array, chunkSize: number, sums: Uint8Array): void {
  const { memory } = loaded ?? loadKernel();
  const step = chunksPerCall(chunkSize);
  for (let chunk = 0; chunk * chunkSize < data.length; chunk += step) {
    const count = sumChunks(kind, partOf(data, chunk * chunkSize, step * chunkSize), chunkSize);
    sums.set(memory.subarray(SUMS_AT, SUMS_AT + count * CRC_BYTES), chunk * CRC_BYTES);
  }
}

/** The index of the first chunk of `data` that does not match its CRC in `sums`, or -1. */
export function findCorruptChunk(
  kind: CrcKind,
  data: Uint8Array,
  chunkSize: number,
  sums: Uint8Array,
): number {
  const { memory } = loaded ?? loadKernel();
  const step = chunksPerCall(chunkSize);
  for (let chunk = 0; chunk * chunkSize < data.length; chunk += step) {
    const count = sumChunks(kind, partOf(data, chunk * chunkSize, step * chunkSize), chunkSize);
    for (let at = 0; at < count * CRC_BYTES; at++)
      if (memory[SUMS_AT + at] !== sums[chunk * CRC_BYTES + at]) return chunk + Math.floor(at / CRC_BYTES);
  }
  return -1;
}

function chunksPerCall(chunkSize: number): number {
  return Math.max(1, Math.min(MAX_CHUNKS, Math.floor(MAX_DATA / chunkSize)));
}

/** Mostly that is all of it, and a view would cost as much as checking a chunk. */
function partOf(bytes: Uint8Array, start: number, length: number): Uint8Array {
  return start === 0 && length >= bytes.length ? bytes : bytes.subarray(start, start + length);
}

/** Leaves the sums of one call's worth of chunks at `SUMS_AT`, and gives their number. */
function sumChunks(kind: CrcKind, data: Uint8Array, chunkSize: number): number {
  const kernel = loaded ?? loadKernel();
  if (data.length <= chunkSize) {
    kernel.memory.writeUInt32BE(crc(kind, data), SUMS_AT);
  } else {
    kernel.memory.set(data, DATA_AT);
    const canFold = kind === "crc32c" && chunkSize > 32 && chunkSize % 8 === 0;
    (canFold ? kernel.foldedChunks : kernel.chunks)(
      TABLE_AT[kind],
      DATA_AT,
      DATA_AT + data.length,
      chunkSize,
      SUMS_AT,
    );
  }
  return Math.ceil(data.length / chunkSize);
}
