import { promisify } from "node:util";
import {
  deflate,
  deflateRaw,
  deflateRawSync,
  deflateSync,
  gzip,
  gzipSync,
  type ZlibOptions,
} from "node:zlib";

/** One of Hadoop's compression codecs. */
export interface CompressionCodec {
  readonly className: string;
  readonly extension: string;
  /** Gives a finished stream. Hadoop's readers take any number of them, back to back, as one file. */
  compress(bytes: Buffer): Promise<Buffer>;
}

const PACKAGE = "org.apache.hadoop.io.compress";

/** zlib goes back to the event loop each time that its output buffer is full. */
export const ZLIB_OPTIONS = { chunkSize: 64 * 1024 };
/** Up to this size, a hand-over to another thread and zlib's usual tables cost more than the work. */
const SMALL_BYTES = 2048;
const SMALL = { chunkSize: 1024, windowBits: 12, memLevel: 5 };

/** A slow flow has time for zlib's best level, which makes up for its short blocks. */
const BEST_BYTES_PER_SECOND = 256 * 1024;
const BEST = { ...ZLIB_OPTIONS, level: 9 };
/** A block this large comes of a backlog. A fast level packs it about as well as the usual one packs 100 lines. */
const LARGE_BYTES = 128 * 1024;
const FAST = { chunkSize: 128 * 1024, level: 3 };
let recent = { second: 0, bytes: 0 };

function optionsFor({ length }: Buffer): ZlibOptions {
  const second = Math.floor(performance.now() / 1000);
  recent = { second, bytes: length + (second === recent.second ? recent.bytes : 0) };
  if (recent.bytes <= BEST_BYTES_PER_SECOND) return BEST;
  return length >= LARGE_BYTES ? FAST : ZLIB_OPTIONS;
}

function zlibCodec(inBackground: typeof gzip, atOnce: typeof gzipSync): CompressionCodec["compress"] {
  const compress = promisify<Buffer, ZlibOptions, Buffer>(inBackground);
  return async (bytes) =>
    bytes.length <= SMALL_BYTES ? atOnce(bytes, SMALL) : compress(bytes, optionsFor(bytes));
}

const zlibStream = zlibCodec(deflate, deflateSync);

/** Deflate's bare format, with no header or checksum. */
export const rawDeflate: CompressionCodec["compress"] = zlibCodec(deflateRaw, deflateRawSync);

export const codecs = {
  gzip: {
    className: `${PACKAGE}.GzipCodec`,
    extension: ".gz",
    compress: zlibCodec(gzip, gzipSync),
  },
  default: { className: `${PACKAGE}.DefaultCodec`, extension: ".deflate", compress: zlibStream },
  deflate: { className: `${PACKAGE}.DeflateCodec`, extension: ".deflate", compress: zlibStream },
  snappy: { className: `${PACKAGE}.SnappyCodec`, extension: ".snappy", compress: inBlocks(rawSnappy) },
  lz4: { className: `${PACKAGE}.Lz4Codec`, extension: ".lz4", compress: inBlocks(rawLz4) },
  zstd: { className: `${PACKAGE}.ZStandardCodec`, extension: ".zst", compress: zstdFrame },
  bzip2: {
    className: `${PACKAGE}.BZip2Codec`,
    extension: ".bz2",
    compress: async (bytes) => (await import("./bzip2-streams.ts")).bzip2Streams(bytes),
  },
} as const satisfies Record<string, CompressionCodec>;

/** Snappy's bare format, with no framing. */
export async function rawSnappy(bytes: Buffer): Promise<Buffer> {
  const snappy = await import("snappy");
  return bytes.length <= SMALL_BYTES ? snappy.compressSync(bytes) : snappy.compress(bytes);
}

async function rawLz4(bytes: Buffer): Promise<Buffer> {
  const lz4 = await import("lz4-napi");
  // The library puts the plain length before the block.
  return (bytes.length <= SMALL_BYTES ? lz4.compressSync(bytes) : await lz4.compress(bytes)).subarray(4);
}

/** On logs this level is the fastest, and about as small as zstd's usual one. */
const ZSTD_LEVEL = 1;

export async function zstdFrame(bytes: Buffer): Promise<Buffer> {
  const { Encoder } = (await import("@toondepauw/node-zstd")).default;
  return new Encoder(ZSTD_LEVEL).encode(bytes);
}

/** Hadoop reads a block into 256 KiB, which must hold it compressed too, even if that made it grow. */
const BLOCK_BYTES = 192 * 1024;

/** Each block is its plain length, its compressed length (32 bits each) and the compressed bytes. */
function inBlocks(compress: CompressionCodec["compress"]): CompressionCodec["compress"] {
  return async (bytes) => {
    const parts: Buffer[] = [];
    for (let start = 0; start < bytes.length; start += BLOCK_BYTES) {
      const plain = bytes.subarray(start, start + BLOCK_BYTES);
      const compressed = await compress(plain);
      const lengths = Buffer.allocUnsafe(8);
      lengths.writeUInt32BE(plain.length, 0);
      lengths.writeUInt32BE(compressed.length, 4);
      parts.push(lengths, compressed);
    }
    return Buffer.concat(parts);
  };
}
