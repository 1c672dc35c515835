import { CRC_BYTES, type CrcKind, POLYNOMIALS } from "./crc.ts";

/** In a CRC's bit order the top bit is the coefficient of x⁰. */
const ONE = 0x8000_0000;
const X_TO_THE_8 = 0x0080_0000;

/** The CRC of two runs of bytes, one after the other, from the CRC of each: `first` · x^(8 · length) + `second`. */
export function combineCrcs(kind: CrcKind, first: number, second: number, secondLength: number): number {
  const polynomial = POLYNOMIALS[kind];
  let shifted = first;
  let power = X_TO_THE_8;
  for (let rest = secondLength; rest > 0; rest = Math.floor(rest / 2)) {
    if (rest % 2 === 1) shifted = multiply(shifted, power, polynomial);
    power = multiply(power, power, polynomial);
  }
  return (shifted ^ second) >>> 0;
}

/** The CRC of `length` bytes, from the big-endian CRC of each `chunkSize` of them. The last chunk may be short. */
export function combineChunkCrcs(kind: CrcKind, sums: Uint8Array, chunkSize: number, length: number): number {
  const shift = shiftTable(kind, chunkSize);
  const view = new DataView(sums.buffer, sums.byteOffset, sums.length);
  const wholeEnd = Math.floor(length / chunkSize) * CRC_BYTES;
  let value = 0;
  for (let at = 0; at < wholeEnd; at += CRC_BYTES) {
    const low = (shift[value & 255] as number) ^ (shift[256 + ((value >>> 8) & 255)] as number);
    const high = (shift[512 + ((value >>> 16) & 255)] as number) ^ (shift[768 + (value >>> 24)] as number);
    value = view.getInt32(at) ^ low ^ high;
  }
  const shortBytes = length % chunkSize;
  return shortBytes > 0 ? combineCrcs(kind, value, view.getInt32(wholeEnd), shortBytes) : value >>> 0;
}

/** One is kept, since nearly every file has the same kind and size. */
let latest: { kind: CrcKind; chunkSize: number; table: Int32Array } | undefined;

/** For each value of each of a CRC's four bytes, what it has become one chunk later. */
function shiftTable(kind: CrcKind, chunkSize: number): Int32Array {
  if (latest?.kind !== kind || latest.chunkSize !== chunkSize) {
    const power = combineCrcs(kind, ONE, 0, chunkSize);
    const table = new Int32Array(4 * 256).map((_, index) =>
      multiply((index & 255) << ((index >> 8) * 8), power, POLYNOMIALS[kind]),
    );
    latest = { kind, chunkSize, table };
  }
  return latest.table;
}

function multiply(left: number, right: number, polynomial: number): number {
  let product = 0;
  for (let bits = left | 0, term = right; bits !== 0; bits <<= 1) {
    if (bits < 0) product ^= term;
    term = (term >>> 1) ^ (term & 1 ? polynomial : 0);
  }
  return product;
}
