/**
 *     | magic | flags | window | dictionary | content size | blocks | checksum |
 *
 * The library sets aside whatever window a frame asks for, expands at once all the blocks that it is given, and
 * skips the checksum. So the frames are walked here, to check both and to give it one block at a time.
 */
import type { XXHashAPI } from "xxhash-wasm";
import {
  type Chunks,
  damaged,
  type Input,
  MAX_BLOCK_BYTES,
  orDamaged,
  overLimit,
  unsupported,
} from "../input.ts";

const FRAME_MAGIC = 0xfd2fb528;
/** Less its last four bits, which are free. */
const SKIPPABLE_MAGIC = 0x184d2a5;
const REPEATED_BYTE_BLOCK = 1;
const MAX_ZSTD_BLOCK_BYTES = 128 * 1024;

let xxhash: Promise<XXHashAPI> | undefined;

function loadXxhash(): Promise<XXHashAPI> {
  xxhash ??= import("xxhash-wasm").then(({ default: load }) => load());
  return xxhash;
}

export async function* zstd(input: Input): Chunks {
  while (await input.has(1)) {
    const magic = await input.take(4);
    if (magic.readUInt32LE() === FRAME_MAGIC) yield* frame(input, magic);
    else if (magic.readUInt32LE() >>> 4 !== SKIPPABLE_MAGIC)
      throw damaged("it is not in the Zstandard format");
    else await input.skip((await input.take(4)).readUInt32LE());
  }
}

async function* frame(input: Input, magic: Buffer): Chunks {
  const flags = (await input.take(1)).readUInt8();
  const isOneSegment = Boolean(flags & 0x20);
  const window = await input.take(isOneSegment ? 0 : 1);
  const dictionary = await input.take((1 << (flags & 3)) >> 1);
  const size = await input.take(flags >> 6 ? 1 << (flags >> 6) : Number(isOneSegment));
  if (dictionary.some(Boolean)) throw unsupported("Zstandard with a dictionary");
  const windowBytes = isOneSegment ? littleEndian(size) : windowSize(window.readUInt8());
  if (windowBytes > MAX_BLOCK_BYTES) throw overLimit("a Zstandard window", "256 MiB");

  const { Decompress } = await import("fzstd");
  const plain: Buffer[] = [];
  const engine = new Decompress((chunk) => plain.push(Buffer.from(chunk)));
  const hash = flags & 4 ? (await loadXxhash()).create64() : undefined;
  let pending = [magic, Buffer.of(flags), window, dictionary, size];
  for (let isLast = false; !isLast; pending = []) {
    const head = await input.take(3);
    const bits = littleEndian(head);
    if (bits >> 3 > MAX_ZSTD_BLOCK_BYTES) throw damaged("a block is longer than Zstandard allows");
    const body = await input.take(((bits >> 1) & 3) === REPEATED_BYTE_BLOCK ? 1 : bits >> 3);
    isLast = Boolean(bits & 1);
    const checksum = await input.take(isLast && hash ? 4 : 0);
    orDamaged(() => engine.push(Buffer.concat([...pending, head, body, checksum]), isLast));
    for (const chunk of plain) hash?.update(chunk);
    if (isLast && hash && Number(hash.digest() & 0xffffffffn) !== checksum.readUInt32LE()) {
      throw damaged("a checksum is wrong");
    }
    yield* plain.splice(0);
  }
}

function windowSize(descriptor: number): number {
  return 2 ** (10 + (descriptor >> 3)) * (1 + (descriptor & 7) / 8);
}

function littleEndian(bytes: Buffer): number {
  return bytes.reduceRight((value, byte) => 256 * value + byte, 0);
}
