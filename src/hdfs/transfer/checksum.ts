import { combineChunkCrcs } from "../../formats/crc/combine.ts";
import { CRC_BYTES, computeChunkCrcs, crc, findCorruptChunk } from "../../formats/crc/crc.ts";
import type { Checksum } from "../proto/data-transfer.gen.ts";

const KINDS = { CHECKSUM_NULL: undefined, CHECKSUM_CRC32: "crc32", CHECKSUM_CRC32C: "crc32c" } as const;
/** From this length on, one CRC of all the data is quicker than one for each chunk. */
const LONG_BYTES = 32 * 1024;

/** How many bytes of checksums go with `dataLength` bytes that start on a chunk boundary. */
export function sumsLength({ type, bytesPerChecksum }: Checksum, dataLength: number): number {
  return KINDS[type] ? Math.ceil(dataLength / bytesPerChecksum) * CRC_BYTES : 0;
}

export function computeSums(checksum: Checksum, data: Uint8Array): Buffer {
  const kind = KINDS[checksum.type];
  const sums = Buffer.allocUnsafe(sumsLength(checksum, data.length));
  if (kind) computeChunkCrcs(kind, data, checksum.bytesPerChecksum, sums);
  return sums;
}

/** The checksum of the bytes that `sum` stands for, followed by `more`. */
export function continueSum({ type }: Checksum, sum: Buffer, more: Uint8Array): Buffer {
  const kind = KINDS[type];
  const continued = Buffer.alloc(kind ? CRC_BYTES : 0);
  if (kind) continued.writeUInt32BE(crc(kind, more, sum.readUInt32BE()));
  return continued;
}

/** Where in `data` the first chunk starts that does not match its checksum, or -1 when all do. */
export function findCorruption(checksum: Checksum, data: Uint8Array, sums: Uint8Array): number {
  const { type, bytesPerChecksum } = checksum;
  const kind = KINDS[type];
  if (!kind) return -1;
  const isLong = data.length >= LONG_BYTES && sums.length >= sumsLength(checksum, data.length);
  if (isLong && crc(kind, data) === combineChunkCrcs(kind, sums, bytesPerChecksum, data.length)) return -1;
  const chunk = findCorruptChunk(kind, data, bytesPerChecksum, sums);
  return chunk < 0 ? -1 : chunk * bytesPerChecksum;
}
