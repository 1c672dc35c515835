/** Hadoop's local file system keeps `.NAME.crc` beside a file: `crc\0`, the chunk size, and each chunk's CRC-32. */
import { type FileHandle, open, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { HowdahError } from "../../../hdfs/index.ts";
import type { Bytes } from "./place.ts";

const CHUNK_BYTES = 512;
const MAGIC = "crc\0";
const HEADER_BYTES = 8;

export function checksumFileOf(path: string): string {
  return join(dirname(path), `.${basename(path)}.crc`);
}

/** Passes the bytes on, and writes their checksums to `path`. */
export async function* withChecksumFile(bytes: Bytes, path: string): Bytes {
  await rm(path, { force: true });
  const file = await open(path, "wx");
  try {
    await file.writeFile(Buffer.concat([Buffer.from(MAGIC), bigEndian([CHUNK_BYTES])]));
    let rest: Buffer = Buffer.alloc(0);
    for await (const piece of bytes) {
      const sums: number[] = [];
      for (
        rest = Buffer.concat([rest, piece]);
        rest.length >= CHUNK_BYTES;
        rest = rest.subarray(CHUNK_BYTES)
      ) {
        sums.push(crc32(rest.subarray(0, CHUNK_BYTES)));
      }
      await file.writeFile(bigEndian(sums));
      yield piece;
    }
    if (rest.length > 0) await file.writeFile(bigEndian([crc32(rest)]));
  } finally {
    await file.close();
  }
}

/**
 * Passes on the bytes of the file at `path`, once each chunk has matched its checksum. As in Java, a checksum file
 * that is missing, cannot be opened or has no header is passed over.
 */
export async function* checkedByChecksumFile(bytes: Bytes, path: string, shown: string): Bytes {
  const sums = await open(checksumFileOf(path)).catch(() => undefined);
  try {
    const header = sums && (await readNext(sums, HEADER_BYTES).catch(() => undefined));
    const isHeader = header?.length === HEADER_BYTES && header.toString("latin1", 0, 4) === MAGIC;
    const chunkBytes = isHeader ? header.readInt32BE(4) : 0;
    if (!sums || chunkBytes <= 0) return yield* bytes;
    let offset = 0;
    const check = async (data: Buffer): Promise<Buffer> => {
      const expected = await readNext(sums, 4 * Math.ceil(data.length / chunkBytes));
      for (let at = 0, sumAt = 0; at < data.length; at += chunkBytes, sumAt += 4) {
        if (
          sumAt + 4 <= expected.length &&
          crc32(data.subarray(at, at + chunkBytes)) === expected.readUInt32BE(sumAt)
        )
          continue;
        const advice = `If it was changed on purpose, delete ${checksumFileOf(path)}`;
        throw new HowdahError("ERR_CHECKSUM", `Checksum error: ${shown} at ${offset + at}. ${advice}`);
      }
      offset += data.length;
      return data;
    };
    let rest: Buffer = Buffer.alloc(0);
    for await (const piece of bytes) {
      const data = Buffer.concat([rest, piece]);
      rest = data.subarray(data.length - (data.length % chunkBytes));
      if (data.length > rest.length) yield await check(data.subarray(0, data.length - rest.length));
    }
    if (rest.length > 0) yield await check(rest);
  } finally {
    await sums?.close();
  }
}

async function readNext(file: FileHandle, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length);
  return buffer.subarray(0, bytesRead);
}

function bigEndian(numbers: number[]): Buffer {
  const bytes = Buffer.allocUnsafe(4 * numbers.length);
  for (const [index, number] of numbers.entries()) bytes.writeUInt32BE(number, 4 * index);
  return bytes;
}
