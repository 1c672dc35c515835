import { byteLengthOf } from "../base/byte-queue.ts";
import { type Files, type OpenFile, replaceFile } from "./files.ts";
import {
  claimedSize,
  DamageError,
  decodeSegmentHeader,
  encodeGroup,
  encodeSegmentHeader,
  holdsLaterGroup,
  newSegmentHeader,
  payloadAt,
  RECORD_HEADER_BYTES,
  SEGMENT_HEADER_BYTES,
  type SegmentHeader,
} from "./format.ts";

/** Where a record lies. Positions count bytes from the journal's beginning, and never repeat. */
export interface Extent {
  readonly position: number;
  /** The position of whatever follows. */
  readonly next: number;
}

export interface JournalRecord extends Extent {
  readonly payload: Buffer;
}

export const READ_BYTES = 1024 * 1024;

/** One open file of records, addressed by position. */
export class Segment {
  readonly path: string;
  readonly #file: OpenFile;
  readonly #header: SegmentHeader;
  #end: number;
  /** Where the zeros that `padTo` wrote end. */
  #paddedTo = 0;
  /** Set while the file may hold bytes past `end`, from a write that failed. */
  #hasLeftovers = false;

  private constructor(path: string, file: OpenFile, header: SegmentHeader, size: number) {
    this.path = path;
    this.#file = file;
    this.#header = header;
    this.#end = header.start + size - SEGMENT_HEADER_BYTES;
  }

  static async open(files: Files, path: string, mode: "read" | "log"): Promise<Segment> {
    const file = await files.open(path, mode);
    try {
      const header = decodeSegmentHeader(await file.read(0, SEGMENT_HEADER_BYTES), path);
      return new Segment(path, file, header, await files.size(path));
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  static async create(files: Files, path: string, start: number): Promise<Segment> {
    await replaceFile(files, path, [encodeSegmentHeader(newSegmentHeader(start))]);
    return Segment.open(files, path, "log");
  }

  get start(): number {
    return this.#header.start;
  }

  get end(): number {
    return this.#end;
  }

  /** How many bytes can be appended before the file has to grow. */
  get padding(): number {
    return Math.max(0, this.#paddedTo - this.#end);
  }

  /** The records from `position` on, seals included: at least one, and then as many as fit in `maxBytes`. */
  async read(position: number, maxBytes: number): Promise<JournalRecord[]> {
    const records = await this.#intactRecords(position, maxBytes);
    if (records.length > 0) return records;
    throw this.damage(position, position < this.#end ? "a record fails its checksum" : "the file ends early");
  }

  /** Writes one group and syncs it. After a failure the segment is as it was. */
  async append(payloads: readonly (readonly Uint8Array[])[]): Promise<void> {
    const parts = encodeGroup(this.#header.marker, payloads);
    if (this.#hasLeftovers) await this.trim();
    try {
      await this.#file.write(this.#offsetOf(this.#end), parts);
      await this.#file.sync();
    } catch (error) {
      this.#hasLeftovers = true;
      // If this fails too, it is tried again before anything else is written.
      await this.trim().catch(() => {});
      throw error;
    }
    this.#end += byteLengthOf(parts);
  }

  /** Writes zeros from the last record up to `position`, for later groups to overwrite. */
  async padTo(position: number): Promise<void> {
    if (this.#hasLeftovers) await this.trim();
    this.#hasLeftovers = true;
    await this.#file.write(this.#offsetOf(this.#end), [Buffer.alloc(position - this.#end)]);
    this.#hasLeftovers = false;
    this.#paddedTo = position;
  }

  /** Cuts off what follows the last record: padding, or the rest of a write that failed. */
  async trim(): Promise<void> {
    if (!this.#hasLeftovers && this.padding === 0) return;
    this.#hasLeftovers = true;
    this.#paddedTo = 0;
    await this.#file.truncate(this.#offsetOf(this.#end));
    await this.#file.sync();
    this.#hasLeftovers = false;
  }

  /** Checks every record, cuts off a write that a crash tore, and gives its length without the zeros after it. */
  async repairTail(): Promise<number> {
    let position = this.start;
    while (position < this.#end) {
      const last = (await this.#intactRecords(position, READ_BYTES)).at(-1);
      if (!last) break;
      position = last.next;
    }
    const tail = await this.#bytesAt(position, Infinity);
    if (holdsLaterGroup(tail, this.#header.marker))
      throw this.damage(position, "a record fails its checksum");
    this.#end = position;
    // Also with nothing to cut: what a killed process wrote may not have reached the disk yet.
    this.#hasLeftovers = true;
    await this.trim();
    return tail.findLastIndex((byte) => byte !== 0) + 1;
  }

  damage(position: number, problem: string): DamageError {
    return new DamageError(this.path, this.#offsetOf(Math.min(position, this.#end)), problem);
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #intactRecords(position: number, maxBytes: number): Promise<JournalRecord[]> {
    const { marker } = this.#header;
    let bytes = await this.#bytesAt(position, Math.max(maxBytes, RECORD_HEADER_BYTES));
    const firstSize = claimedSize(bytes, 0, marker) ?? 0;
    if (firstSize > bytes.length) bytes = await this.#bytesAt(position, firstSize);
    const records: JournalRecord[] = [];
    for (let offset = 0; ; ) {
      const payload = payloadAt(bytes, offset, marker);
      if (!payload) return records;
      const size = RECORD_HEADER_BYTES + payload.length;
      records.push({ position: position + offset, next: position + offset + size, payload });
      offset += size;
    }
  }

  #bytesAt(position: number, length: number): Promise<Buffer> {
    return this.#file.read(this.#offsetOf(position), Math.max(0, Math.min(length, this.#end - position)));
  }

  #offsetOf(position: number): number {
    return SEGMENT_HEADER_BYTES + position - this.start;
  }
}
