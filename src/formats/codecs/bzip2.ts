/**
 *     | "BZh" and a digit | blocks | end mark | CRC of the blocks' CRCs | bits to fill the byte |
 *
 * A block starts at any bit, with a mark and its CRC. The library decodes a whole file or one block, and only the
 * second bounds memory, so the walk from block to block is made here. A block's last step, which writes out runs of
 * one byte, can make it fifty times as long. Its length is counted before that step, so that it can be refused cheaply.
 */
import type { SortedBlock } from "seek-bzip";
import { type Chunks, damaged, type Input, orDamaged, type Packed } from "../input.ts";

const HEADER_BYTES = 4;
const MARK_BITS = 48;
const CRC_BITS = 32;
const BLOCK_MARK = 0x314159265359;
const END_MARK = 0x177245385090;
/** More than a block of 900 kB can come to, however badly it compresses. */
const MOST_BLOCK_BYTES = 2 * 1024 * 1024;
/** A block of repeated bytes can come to 45 MB, so it is given in pieces that need no copying. */
const PIECE_BYTES = 64 * 1024;

export async function* bzip2(input: Input): Chunks {
  for await (const block of bzip2Blocks(input)) {
    const plain = block.unpack();
    for (let at = 0; at < plain.length; at += PIECE_BYTES) yield plain.subarray(at, at + PIECE_BYTES);
  }
}

export async function* bzip2Blocks(input: Input): AsyncIterable<Packed> {
  let window: Buffer = Buffer.alloc(0);
  let bit = 0;
  async function refill(): Promise<boolean> {
    const start = bit >> 3;
    if (window.length - start < MOST_BLOCK_BYTES && (await input.has(1))) {
      await input.has(2 * MOST_BLOCK_BYTES);
      window = Buffer.concat([window.subarray(start), input.queue.take(input.queue.length)]);
      bit &= 7;
    }
    return bit >> 3 < window.length;
  }

  while (await refill()) {
    const header = window.subarray(bit >> 3, (bit >> 3) + HEADER_BYTES);
    if (!/^BZh[1-9]$/.test(header.toString("latin1"))) throw damaged("it is not in the bzip2 format");
    bit += 8 * HEADER_BYTES;
    let crc = 0;
    while (bitsAt(window, bit, MARK_BITS) !== END_MARK) {
      crc = ((crc << 1) | (crc >>> 31)) ^ bitsAt(window, bit + MARK_BITS, CRC_BITS);
      const { block, end } = await decodeBlock(header, window, bit);
      yield block;
      bit = nextMark(window, end);
      await refill();
    }
    if (bitsAt(window, bit + MARK_BITS, CRC_BITS) !== crc >>> 0) throw damaged("a checksum is wrong");
    bit = 8 * Math.ceil((bit + MARK_BITS + CRC_BITS) / 8);
  }
}

/** `end` is the index after the last byte that the block has a part of. */
async function decodeBlock(
  header: Buffer,
  window: Buffer,
  bit: number,
): Promise<{ block: Packed; end: number }> {
  // No longer kept up. It stays because it shows a block's length before expanding it, which a quick refusal needs.
  const { default: Bunzip } = await import("seek-bzip");
  // The library reads the header, and then seeks to the block.
  let [bytes, position] = [header, 0];
  const source = Object.assign(new Bunzip.Stream(), {
    readByte(): number {
      if (position >= bytes.length) throw new Error("it ends inside a block");
      return bytes[position++] as number;
    },
    seek(to: number): void {
      [bytes, position] = [window, to];
    },
  });
  const decoder = orDamaged(() => new Bunzip(source));
  decoder.reader.seek(bit);
  orDamaged(() => decoder._init_block());
  const length = plainLength(decoder);
  function unpack(): Buffer {
    const plain = Buffer.allocUnsafe(length);
    let filled = 0;
    decoder.outputStream = {
      writeByte(byte: number): void {
        plain[filled++] = byte;
      },
    };
    orDamaged(() => decoder._read_bunzip());
    return plain;
  }
  return { block: { length, unpack }, end: position };
}

/** Each entry has a byte, and above it the index of the next. After four equal bytes comes a count of more. */
function plainLength({ dbuf, writePos, writeCurrent, writeCount, writeRun }: SortedBlock): number {
  let [next, byte, run, length] = [writePos, writeCurrent, writeRun, 0];
  for (let left = writeCount; left > 0; left--) {
    const previous = byte;
    const entry = dbuf[next] as number;
    const isCount = run++ === 3;
    next = entry >> 8;
    byte = isCount ? -1 : entry & 0xff;
    length += isCount ? entry & 0xff : 1;
    if (byte !== previous) run = 0;
  }
  return length;
}

/** No mark overlaps itself or the other when shifted by less than a byte, so at most one place fits. */
function nextMark(window: Buffer, end: number): number {
  for (let bit = 8 * end - 7; bit <= 8 * end; bit++) {
    const mark = bitsAt(window, bit, MARK_BITS);
    if (mark === BLOCK_MARK || mark === END_MARK) return bit;
  }
  throw damaged("a block is followed by neither another nor the end");
}

function bitsAt(bytes: Buffer, start: number, count: number): number {
  if (start + count > 8 * bytes.length) throw damaged("it ends inside a block");
  let value = 0;
  for (let bit = start; bit < start + count; bit++)
    value = 2 * value + (((bytes[bit >> 3] as number) >> (7 - (bit & 7))) & 1);
  return value;
}
