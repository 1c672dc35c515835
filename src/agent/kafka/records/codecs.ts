/** Kafka's four codecs. The readers are those of `formats/`, since they limit what a batch may expand to. */
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { messageOf } from "../../../base/errors.ts";
import { rawSnappy as packSnappy, ZLIB_OPTIONS, zstdFrame } from "../../../formats/codecs/compress.ts";
import { rawLz4, rawSnappy } from "../../../formats/codecs/decompress.ts";
import { zstd } from "../../../formats/codecs/zstd.ts";
import { type Chunks, Cursor, Input } from "../../../formats/input.ts";
import { badBatch, CODECS, type KafkaCodec, MAX_BATCH_BYTES } from "./layout.ts";

/** Java's clients put this and two version numbers before blocks of Snappy. Others send one bare block. */
const XERIAL_MAGIC = Buffer.from("82534e4150505900", "hex");
const LZ4_MAGIC = 0x184d2204;
const Lz4Flag = { dictionary: 0x01, contentSize: 0x08, blockChecksum: 0x10, independent: 0x20 };
const LZ4_STORED = 2 ** 31;

export async function compress(codec: Exclude<KafkaCodec, "none">, plain: Buffer): Promise<Uint8Array> {
  if (codec === "gzip") return promisify(gzip)(plain, ZLIB_OPTIONS);
  if (codec === "snappy") return packSnappy(plain);
  if (codec === "lz4") return (await import("lz4-napi")).compressFrameSync(plain);
  return zstdFrame(plain);
}

export async function decompress(codecNumber: number, bytes: Buffer): Promise<Buffer> {
  const codec = CODECS[codecNumber];
  if (!codec) throw badBatch(`it has the unknown codec ${codecNumber}`);
  try {
    if (codec === "none") return bytes;
    if (codec === "gzip")
      return await promisify(gunzip)(bytes, { ...ZLIB_OPTIONS, maxOutputLength: MAX_BATCH_BYTES });
    return await join(codec === "zstd" ? zstd(new Input(bytes)) : { snappy, lz4 }[codec](bytes));
  } catch (error) {
    const problem = messageOf(error).replace(/^The file( is damaged or unfinished:)?/, "");
    throw badBatch(`its ${codec} data cannot be expanded (${problem.trim()})`);
  }
}

async function join(chunks: Chunks): Promise<Buffer> {
  const parts: Buffer[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > MAX_BATCH_BYTES) throw new Error("it is over the limit of 256 MiB");
    parts.push(chunk);
  }
  return parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts, length);
}

async function* snappy(bytes: Buffer): Chunks {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) return yield await rawSnappy(bytes);
  const cursor = new Cursor(bytes);
  cursor.skip(XERIAL_MAGIC.length + 8);
  while (cursor.remaining > 0) yield await rawSnappy(cursor.take(cursor.take(4).readInt32BE()));
}

/** An LZ4 frame. The batch's CRC covers it, so its own checksums are passed over. */
async function* lz4(bytes: Buffer): Chunks {
  const cursor = new Cursor(bytes);
  const word = (): number => cursor.take(4).readUInt32LE();
  if (word() !== LZ4_MAGIC) throw new Error("it is no LZ4 frame");
  const flags = cursor.byte();
  if (!(flags & Lz4Flag.independent) || flags & Lz4Flag.dictionary)
    throw new Error("its blocks depend on other data, which Kafka does not allow");
  const maxBlockBytes = 2 ** (8 + 2 * ((cursor.byte() >> 4) & 7));
  cursor.skip(flags & Lz4Flag.contentSize ? 9 : 1);
  for (let size = word(); size > 0; size = word()) {
    const block = cursor.take(size % LZ4_STORED);
    yield size >= LZ4_STORED ? block : await rawLz4(block, maxBlockBytes);
    if (flags & Lz4Flag.blockChecksum) cursor.skip(4);
  }
}
