/**
 * A replica is two files. `<id>.data` has the block's bytes and nothing else. The other is named
 * `<id>_<stamp>.open` at first and `<id>_<stamp>_<length>.sums` once finished, so that one rename finishes
 * a replica and a start needs only to list folders:
 *
 *   "HWDB" | version u32 | checksum type u32 | chunk size u32
 *   synced length u48 | claimed length u48 | checksum of the claim's short last chunk u32
 *   a checksum for each chunk
 */
import { join } from "node:path";
import type { Checksum } from "../../hdfs/proto/data-transfer.gen.ts";
import { ChecksumType } from "../../hdfs/proto/hdfs.gen.ts";
import { sumsLength } from "../../hdfs/transfer/checksum.ts";
import { DamageError, requireVersion } from "../../journal/format.ts";

const MAGIC = "HWDB";
const VERSION = 1;
export const SUMS_HEADER_BYTES = 32;
const BLOCKS_PER_FOLDER = 4096;
const FOLDERS = 256;
const SUMS_NAME = /^\d+_\d+(?:_\d+\.sums|\.open|\.copy)$/;

export interface Replica {
  readonly id: number;
  stamp: number;
  length: number;
  /** Undefined once the replica is finished. */
  open: OpenState | undefined;
}

export interface OpenState {
  /**
   * `found` was left open by an earlier run, and `unreadable` too, but could not be checked. A `copy` is
   * still arriving from another DataNode, and counts for nothing until all of it is here.
   */
  readonly kind: "written" | "found" | "unreadable" | "copy";
  /** What the whole pipeline has acknowledged, and readers may therefore see. */
  visibleLength: number;
  /** The checksum of the short chunk that ends at `length`. The one on disk may be changing. */
  tailSum?: Buffer | undefined;
}

export function visibleLengthOf({ open, length }: Replica): number {
  return open?.visibleLength ?? length;
}

export function folderOf(root: string, id: number): string {
  return join(root, (Math.floor(id / BLOCKS_PER_FOLDER) % FOLDERS).toString(16).padStart(2, "0"));
}

export function dataPathOf(root: string, id: number): string {
  return join(folderOf(root, id), `${id}.data`);
}

export function sumsPathOf(root: string, { id, stamp, length, open }: Replica): string {
  const ending = !open ? `_${length}.sums` : open.kind === "copy" ? ".copy" : ".open";
  return join(folderOf(root, id), `${id}_${stamp}${ending}`);
}

/** The replica that a file of checksums is named after. An open one's length is not known yet. */
export function parseSumsName(name: string): Replica | undefined {
  // A start reads millions of names, and the groups of a match would cost more than all the rest.
  if (name.endsWith(".data") || !SUMS_NAME.test(name)) return undefined;
  const stampAt = name.indexOf("_") + 1;
  const [id, stamp] = [numberAt(name, 0), numberAt(name, stampAt)];
  const lengthAt = name.indexOf("_", stampAt) + 1;
  if (lengthAt > 0) return { id, stamp, length: numberAt(name, lengthAt), open: undefined };
  return {
    id,
    stamp,
    length: 0,
    open: { kind: name.endsWith(".copy") ? "copy" : "found", visibleLength: 0 },
  };
}

function numberAt(name: string, start: number): number {
  let value = 0;
  for (let at = start, digit = 0; digit >= 0 && digit <= 9; digit = name.charCodeAt(at++) - 0x30)
    value = value * 10 + digit;
  return value;
}

export function chunkStart({ bytesPerChecksum }: Checksum, offset: number): number {
  return offset - (offset % bytesPerChecksum);
}

/** The first chunk boundary at or after `offset`. */
export function chunkEnd(checksum: Checksum, offset: number): number {
  return chunkStart(checksum, offset + checksum.bytesPerChecksum - 1);
}

/** Where the checksum of the chunk that holds `offset` is in its file. */
export function sumPosition(checksum: Checksum, offset: number): number {
  return SUMS_HEADER_BYTES + sumsLength(checksum, chunkStart(checksum, offset));
}

export interface SumsHeader {
  checksum: Checksum;
  /** This much of the data was on disk before the header said so. */
  syncedLength: number;
  /** Where the last sync was to reach. It got there if the data fits the checksums, with this one for the last. */
  claim?: { length: number; tailSum: Buffer | undefined };
}

export function encodeSumsHeader({ checksum, syncedLength, claim }: SumsHeader): Buffer {
  const bytes = Buffer.alloc(SUMS_HEADER_BYTES);
  bytes.write(MAGIC, "latin1");
  bytes.writeUInt32BE(VERSION, 4);
  bytes.writeUInt32BE(ChecksumType.numbers[checksum.type], 8);
  bytes.writeUInt32BE(checksum.bytesPerChecksum, 12);
  bytes.writeUIntBE(syncedLength, 16, 6);
  bytes.writeUIntBE(claim?.length ?? 0, 22, 6);
  claim?.tailSum?.copy(bytes, 28);
  return bytes;
}

export function decodeSumsHeader(bytes: Buffer, file: string): Required<SumsHeader> {
  if (bytes.length < SUMS_HEADER_BYTES || bytes.toString("latin1", 0, 4) !== MAGIC) {
    throw new DamageError(file, 0, "it does not start as a file of checksums does");
  }
  requireVersion(file, bytes.readUInt32BE(4), VERSION);
  const type = ChecksumType.names.get(bytes.readUInt32BE(8));
  const bytesPerChecksum = bytes.readUInt32BE(12);
  if (!type || bytesPerChecksum === 0) throw new DamageError(file, 8, "it names no known kind of checksum");
  const claim = { length: bytes.readUIntBE(22, 6), tailSum: bytes.subarray(28, SUMS_HEADER_BYTES) };
  return { checksum: { type, bytesPerChecksum }, syncedLength: bytes.readUIntBE(16, 6), claim };
}
