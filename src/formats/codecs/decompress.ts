/** Readers for Hadoop's codecs. Each takes any number of streams, back to back, as one. */
import { constants, crc32, createInflate, createInflateRaw, type Inflate } from "node:zlib";
import { HowdahError, messageOf } from "../../base/errors.ts";
import {
  type Chunks,
  checkLength,
  type Decompressor,
  damaged,
  type Input,
  MAX_BLOCK_BYTES,
  orDamaged,
} from "../input.ts";
import { bzip2 } from "./bzip2.ts";
import { ZLIB_OPTIONS } from "./compress.ts";
import { zstd } from "./zstd.ts";

const FEED_BYTES = 64 * 1024;

/** zlib stops at the end of a stream, and tells by `bytesWritten` how much of its input that was. */
async function* zlibStream(input: Input, engine: Inflate): Chunks {
  let skipped = 0;
  async function feed(): Promise<void> {
    while (await input.has(1)) {
      const chunk = input.queue.peek(Math.min(input.queue.length, FEED_BYTES));
      await new Promise((resolve) => engine.write(chunk, resolve));
      if (engine.destroyed || engine.bytesWritten < skipped + chunk.length) return;
      input.queue.skip(chunk.length);
      skipped += chunk.length;
    }
    engine.end();
  }
  feed().catch((error: Error) => engine.destroy(error));
  try {
    yield* engine;
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code?.startsWith("Z_") ? damaged(messageOf(error)) : error;
  }
  input.queue.skip(engine.bytesWritten - skipped);
}

/** A stream that is cut short gives all that it has, and no error: what holds it shows whether it was whole. */
export const rawDeflate: Decompressor = (input) =>
  zlibStream(input, createInflateRaw({ ...ZLIB_OPTIONS, finishFlush: constants.Z_SYNC_FLUSH }));

const GZIP_START = Buffer.of(0x1f, 0x8b, 8);
const GZIP_FLAGS = { headerCrc: 2, extra: 4, name: 8, comment: 16 };

/** Whether a file that starts with these bytes is gzip. It takes three. */
export const isGzip = (head: Buffer): boolean => GZIP_START.equals(head.subarray(0, GZIP_START.length));

/**
 * Gives every byte before a fault. Node's gunzip would drop the last of them along with its error, so the members
 * are walked here. Zeros after a member are padding. Other bytes there fail with `ERR_STRAY_BYTES`.
 */
export async function* gzip(input: Input): Chunks {
  if (!isGzip(await input.peek(3))) throw damaged("it is not in the gzip format");
  do {
    await skipGzipHeader(input);
    let [crc, length] = [0, 0];
    for await (const chunk of rawDeflate(input)) {
      crc = crc32(chunk, crc);
      length += chunk.length;
      yield chunk;
    }
    const trailer = await input.take(8);
    if (trailer.readUInt32LE(0) !== crc || trailer.readUInt32LE(4) !== length % 2 ** 32) {
      throw damaged("a checksum is wrong");
    }
    await skipWhile(input, (byte) => byte === 0);
  } while (isGzip(await input.peek(3)));
  if (await input.has(1)) {
    throw new HowdahError(
      "ERR_STRAY_BYTES",
      "The file has bytes that are not gzip after its compressed data",
    );
  }
}

async function skipGzipHeader(input: Input): Promise<void> {
  const flags = (await input.take(10)).readUInt8(3);
  if (flags & GZIP_FLAGS.extra) await input.skip((await input.take(2)).readUInt16LE());
  for (const text of [GZIP_FLAGS.name, GZIP_FLAGS.comment]) {
    if (!(flags & text)) continue;
    await skipWhile(input, (byte) => byte !== 0);
    await input.skip(1);
  }
  if (flags & GZIP_FLAGS.headerCrc) await input.skip(2);
}

async function skipWhile(input: Input, isSkipped: (byte: number) => boolean): Promise<void> {
  while (await input.has(1)) {
    const bytes = input.queue.peek(Math.min(input.queue.length, 256));
    const end = bytes.findIndex((byte) => !isSkipped(byte));
    input.queue.skip(end < 0 ? bytes.length : end);
    if (end >= 0) return;
  }
}

async function* deflate(input: Input): Chunks {
  while (await input.has(1)) yield* zlibStream(input, createInflate(ZLIB_OPTIONS));
}

/** Each block is its plain length, and then pieces that have their compressed length before them. */
async function* blocks(input: Input, expand: (piece: Buffer, most: number) => Promise<Buffer>): Chunks {
  while (await input.has(1)) {
    for (let left = checkLength(await input.int32()); left > 0; ) {
      const plain = await expand(await input.take(await input.int32()), left);
      left -= plain.length;
      yield plain;
    }
  }
}

/** Each compressed byte stands for at most this many, whatever length is claimed. */
const MOST_GROWTH = { snappy: 22, lz4: 255 };
const MOST_VARINT_BYTES = 5;

export async function rawSnappy(piece: Buffer, most = MAX_BLOCK_BYTES): Promise<Buffer> {
  // The library allocates whatever length the block claims.
  const [claimed] = varintAt(piece.subarray(0, MOST_VARINT_BYTES), 0);
  if (claimed > Math.min(most, piece.length * MOST_GROWTH.snappy)) {
    throw damaged(`a Snappy block claims a length of ${claimed}, which is too big`);
  }
  const snappy = await import("snappy");
  return orDamaged(() => snappy.uncompressSync(piece, { asBuffer: true }) as Buffer);
}

export async function rawLz4(piece: Buffer, most: number): Promise<Buffer> {
  const lz4 = await import("lz4-napi");
  // The library wants the plain length before the block, and takes it as an upper bound.
  const bound = Buffer.allocUnsafe(4);
  bound.writeUInt32LE(Math.min(most, piece.length * MOST_GROWTH.lz4));
  return orDamaged(() => lz4.uncompressSync(Buffer.concat([bound, piece])));
}

const LZ4_FRAME = /^(04224d18|02214c18|5.2a4d18)/;
const SNAPPY_STREAM = /^(ff060000734e61507059|82534e4150505900)/;

async function* hadoopLz4(input: Input): Chunks {
  if (LZ4_FRAME.test((await input.peek(4)).toString("hex"))) {
    throw otherFormat("an LZ4 frame, as the lz4 command writes", "Lz4Codec", "lz4 -d");
  }
  yield* blocks(input, rawLz4);
}

async function* hadoopSnappy(input: Input): Chunks {
  const head = await input.peek(13);
  if (SNAPPY_STREAM.test(head.toString("hex"))) {
    throw otherFormat("a framed Snappy stream", "SnappyCodec", "a Snappy tool");
  }
  if (isRawSnappy(head)) throw otherFormat("raw Snappy", "SnappyCodec", "a Snappy tool");
  yield* blocks(input, rawSnappy);
}

/** Raw Snappy is a varint and then a literal. Hadoop's has two lengths, and then a varint within the first. */
function isRawSnappy(head: Buffer): boolean {
  const [length, end] = varintAt(head, 0);
  if (length === 0 || end >= head.length || (head[end] as number) & 3) return false;
  if (head.length < 9 || head.readUInt32BE(0) > MAX_BLOCK_BYTES) return true;
  return head.readUInt32BE(4) > 2 * head.readUInt32BE(0) + 32 || varintAt(head, 8)[0] > head.readUInt32BE(0);
}

function varintAt(bytes: Buffer, start: number): [value: number, end: number] {
  let [value, at] = [0, start];
  do value += ((bytes[at] ?? 0) & 0x7f) * 128 ** (at - start);
  while ((bytes[at++] ?? 0) >= 0x80);
  return [value, at];
}

function otherFormat(what: string, codec: string, tool: string): HowdahError {
  const message = `The file is ${what}, and not the blocks of Hadoop's ${codec} that its name stands for. Pipe it from -cat to ${tool}`;
  return new HowdahError("ENOTSUP", message);
}

/** `name` is the class's, in `org.apache.hadoop.io.compress`. */
export const hadoopCodecs: readonly { name: string; extension: string; decompress: Decompressor }[] = [
  { name: "GzipCodec", extension: ".gz", decompress: gzip },
  { name: "DefaultCodec", extension: ".deflate", decompress: deflate },
  { name: "DeflateCodec", extension: ".deflate", decompress: deflate },
  { name: "SnappyCodec", extension: ".snappy", decompress: hadoopSnappy },
  { name: "Lz4Codec", extension: ".lz4", decompress: hadoopLz4 },
  { name: "BZip2Codec", extension: ".bz2", decompress: bzip2 },
  { name: "ZStandardCodec", extension: ".zst", decompress: zstd },
];
