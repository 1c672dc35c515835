/**
 * The bytes of a segment. Integers are big-endian, and checksums are CRC-32.
 *
 *   header  "HWDJ" | version u32 | position of the first record u64 | marker u32 | checksum of the above u32
 *   record  marker u32 | checksum of the rest u32 | payload length u32 | offset in its group u32 | payload
 *
 * The marker is random for each segment, so that records can be found again past damage and no payload
 * can pose as one. A group is what one sync made durable. A record with no payload is a seal.
 */
import { randomInt } from "node:crypto";
import { byteLengthOf } from "../base/byte-queue.ts";
import { HowdahError } from "../base/errors.ts";
import { crc } from "../formats/crc/crc.ts";

const MAGIC = "HWDJ";
const VERSION = 1;
export const SEGMENT_HEADER_BYTES = 24;
export const RECORD_HEADER_BYTES = 16;

/** Ours is twice as fast as zlib's on a batch of events. */
const crc32 = (bytes: Uint8Array, previous?: number): number => crc("crc32", bytes, previous);

export interface SegmentHeader {
  readonly start: number;
  readonly marker: number;
}

/** Stored bytes that are not what was written. */
export class DamageError extends HowdahError {
  readonly file: string;
  readonly offset: number;
  readonly problem: string;

  constructor(file: string, offset: number, problem: string, remedy = "restore the folder from a copy") {
    super(
      "ERR_DAMAGED",
      `${file} is damaged at offset ${offset}: ${problem}. Check the disk, and ${remedy}.`,
    );
    this.problem = problem;
    this.name = "DamageError";
    this.file = file;
    this.offset = offset;
  }
}

export function requireVersion(file: string, found: unknown, known: number): void {
  if (found === known) return;
  throw new HowdahError(
    "ERR_FORMAT_VERSION",
    `${file} has format version ${found}, and this howdah reads version ${known}. Use the release that wrote it, or a later one.`,
  );
}

export function newSegmentHeader(start: number): SegmentHeader {
  return { start, marker: randomInt(2 ** 24, 2 ** 32) };
}

export function encodeSegmentHeader({ start, marker }: SegmentHeader): Buffer {
  const bytes = Buffer.alloc(SEGMENT_HEADER_BYTES);
  bytes.write(MAGIC, "latin1");
  bytes.writeUInt32BE(VERSION, 4);
  bytes.writeBigUInt64BE(BigInt(start), 8);
  bytes.writeUInt32BE(marker, 16);
  bytes.writeUInt32BE(crc32(bytes.subarray(0, 20)), 20);
  return bytes;
}

export function decodeSegmentHeader(bytes: Buffer, file: string): SegmentHeader {
  if (bytes.length < SEGMENT_HEADER_BYTES || bytes.toString("latin1", 0, 4) !== MAGIC) {
    throw new DamageError(file, 0, "it does not start as a journal file does");
  }
  if (bytes.readUInt32BE(20) !== crc32(bytes.subarray(0, 20))) {
    throw new DamageError(file, 0, "its header fails its checksum");
  }
  requireVersion(file, bytes.readUInt32BE(4), VERSION);
  return { start: Number(bytes.readBigUInt64BE(8)), marker: bytes.readUInt32BE(16) };
}

/** The bytes of a group of records, each given in parts. The payloads are not copied. */
export function encodeGroup(marker: number, payloads: readonly (readonly Uint8Array[])[]): Uint8Array[] {
  const parts: Uint8Array[] = [];
  let offset = 0;
  for (const payload of payloads) {
    const length = byteLengthOf(payload);
    const header = Buffer.allocUnsafe(RECORD_HEADER_BYTES);
    header.writeUInt32BE(marker, 0);
    header.writeUInt32BE(length, 8);
    header.writeUInt32BE(offset, 12);
    let checksum = crc32(header.subarray(8));
    parts.push(header);
    for (const part of payload) {
      if (part.length === 0) continue;
      checksum = crc32(part, checksum);
      parts.push(part);
    }
    header.writeUInt32BE(checksum, 4);
    offset += RECORD_HEADER_BYTES + length;
  }
  return parts;
}

/** The size, with its header, that the record at `offset` claims. Undefined if none starts there. */
export function claimedSize(bytes: Buffer, offset: number, marker: number): number | undefined {
  if (offset + RECORD_HEADER_BYTES > bytes.length || bytes.readUInt32BE(offset) !== marker) return undefined;
  return RECORD_HEADER_BYTES + bytes.readUInt32BE(offset + 8);
}

/** The payload of the record at `offset`, if all of it is there and intact. */
export function payloadAt(bytes: Buffer, offset: number, marker: number): Buffer | undefined {
  const end = offset + (claimedSize(bytes, offset, marker) ?? Infinity);
  if (end > bytes.length) return undefined;
  const isIntact = crc32(bytes.subarray(offset + 8, end)) === bytes.readUInt32BE(offset + 4);
  return isIntact ? bytes.subarray(offset + RECORD_HEADER_BYTES, end) : undefined;
}

/**
 * Tells a torn write from damage, given the bytes from a bad record to the end of the file. A power cut
 * can keep any pages of the last group, but a later group is begun only once that one is durable.
 */
export function holdsLaterGroup(tail: Buffer, marker: number): boolean {
  const needle = Buffer.alloc(4);
  needle.writeUInt32BE(marker);
  for (let at = tail.indexOf(needle, 1); at !== -1; at = tail.indexOf(needle, at + 1)) {
    if (payloadAt(tail, at, marker) && tail.readUInt32BE(at + 12) < at) return true;
  }
  return false;
}
