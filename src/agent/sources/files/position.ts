import { crc32 } from "node:zlib";

/** How many bytes a fingerprint covers, at the start of a file and before an offset. */
export const SPAN = 1024;
export const CHUNK_BYTES = 1024 * 1024;

/** An open file, or what a compressed one holds. */
export interface ReadableFile {
  read(into: Buffer, at: number, length: number, position: number): Promise<{ bytesRead: number }>;
}

/** How far a file has been read. An inode can be reused and a file cut, so this also says what was there. */
export interface Position {
  readonly path: string;
  readonly offset: number;
  /** The CRC-32 of the file's first bytes, up to the offset. Flume's positions have none. */
  readonly head?: number | undefined;
  /** The CRC-32 of the last bytes before the offset. */
  readonly tail?: number | undefined;
  /** In a container's log, for each stream: how many bytes past the offset its lines have been sent. */
  readonly ahead?: readonly number[] | undefined;
  /** For a file that is not meant to change: its size and time. */
  readonly stamp?: string | undefined;
}

export function startOf(path: string, stamp?: string): Position {
  return { path, offset: 0, head: 0, tail: 0, stamp };
}

/** The fingerprint of the first bytes that a position at `offset` has, if the file holds that many. */
export function headOf(file: ReadableFile, offset: number): Promise<number | undefined> {
  return tailAt(file, Math.min(offset, SPAN));
}

/** `position` with its fingerprints, if the file reaches it and has the content that it was taken from. */
export async function confirm(file: ReadableFile, position: Position): Promise<Position | undefined> {
  const { path, offset, ahead, stamp } = position;
  const head = await headOf(file, offset);
  const tail = offset <= SPAN ? head : await tailAt(file, offset);
  if (head === undefined || tail === undefined) return undefined;
  const isSame = head === (position.head ?? head) && tail === (position.tail ?? tail);
  return isSame ? { path, offset, head, tail, ...(ahead && { ahead }), stamp } : undefined;
}

/** The fingerprint of the last bytes that a position at `end` has, if the file reaches it. */
export async function tailAt(file: ReadableFile, end: number): Promise<number | undefined> {
  if (end === 0) return 0;
  const bytes = Buffer.allocUnsafe(Math.min(end, SPAN));
  const { bytesRead } = await file.read(bytes, 0, bytes.length, end - bytes.length);
  return bytesRead === bytes.length ? crc32(bytes) : undefined;
}

/** Bytes of a file from a position on. They are good until their reader's next read. */
export interface Chunk {
  readonly bytes: Buffer;
  /** Whether the file ended here. */
  readonly isAtEnd: boolean;
  /** The position of `bytes[index]`. */
  positionAt(index: number): Position;
  /** A part of the bytes, after the `leadIn` ones before it that a fingerprint covers. */
  withLeadIn(start: number, end: number): { bytes: Buffer; leadIn: number };
}

export class ChunkReader {
  readonly #buffer = Buffer.allocUnsafe(SPAN + CHUNK_BYTES);

  /**
   * Gives nothing if the file no longer has what came before `from`. One read fetches that and the new bytes,
   * so the file cannot be cut and grown again between the check and the use.
   */
  async read(file: ReadableFile, from: Position, length: number): Promise<Chunk | undefined> {
    const before = Math.min(from.offset, SPAN);
    const buffer = length > CHUNK_BYTES ? Buffer.allocUnsafe(before + length) : this.#buffer;
    const { bytesRead } = await file.read(buffer, 0, before + length, from.offset - before);
    if (bytesRead < before || crc32(buffer.subarray(0, before)) !== from.tail) return undefined;
    function positionAt(index: number): Position {
      const end = before + index;
      const head = from.offset >= SPAN ? from.head : crc32(buffer.subarray(0, Math.min(end, SPAN)));
      const tail = crc32(buffer.subarray(Math.max(end - SPAN, 0), end));
      return { path: from.path, offset: from.offset + index, head, tail, stamp: from.stamp };
    }
    function withLeadIn(start: number, end: number): { bytes: Buffer; leadIn: number } {
      const leadIn = Math.min(before + start, SPAN);
      return { bytes: buffer.subarray(before + start - leadIn, before + end), leadIn };
    }
    const isAtEnd = bytesRead < before + length;
    return { bytes: buffer.subarray(before, bytesRead), isAtEnd, positionAt, withLeadIn };
  }
}
