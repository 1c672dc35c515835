import { join } from "node:path";
import { byteLengthOf } from "../base/byte-queue.ts";
import { codeOf, HowdahError, messageOf } from "../base/errors.ts";
import { diskFiles, type Files } from "./files.ts";
import { RECORD_HEADER_BYTES } from "./format.ts";
import { type Extent, type JournalRecord, READ_BYTES, Segment } from "./segment.ts";

export interface JournalOptions {
  files?: Files | undefined;
  /** A new segment is begun once one has this many bytes. Opening reads only the last. */
  segmentBytes?: number | undefined;
}

interface QueuedAppend {
  parts: readonly Uint8Array[];
  resolve(extent: Extent): void;
  reject(error: unknown): void;
}

export const SEGMENT_BYTES = 32 * 1024 * 1024;
const MAX_WAITING_BYTES = 1024 * 1024 * 1024;

/**
 * A sync that lengthens a file must also write its metadata, which takes about as long again. So small groups overwrite
 * zeros that were written ahead, a step at a time. For large groups, writing each byte twice would cost more than that.
 */
const PADDING = { maxStepBytes: 1024 * 1024, minStepBytes: 64 * 1024, groupsPerStep: 8 };
/** Padding never takes the last of a disk's space, which a checkpoint may need. */
const MIN_FREE_BYTES_TO_PAD = 64 * 1024 * 1024;

/**
 * An append-only log in a folder. Records that are appended while a sync is under way share the next one.
 * The caller holds the lock on the folder, or on one above it.
 */
export class Journal {
  /** How many bytes of an unfinished write were cut off at opening. */
  readonly repairedBytes: number;
  readonly #folder: string;
  readonly #files: Files;
  readonly #segmentBytes: number;
  /** The first position of each segment, rising. */
  readonly #starts: number[];
  #last: Segment;
  #waiting: QueuedAppend[] = [];
  #waitingBytes = 0;
  #writing: Promise<void> | undefined;
  #needsSeal = false;
  #isRolling = false;
  /** Cleared for the rest of a segment when the disk had no room for padding. */
  #mayPad = true;
  #closed: Promise<void> | undefined;

  private constructor(
    folder: string,
    options: JournalOptions,
    starts: number[],
    last: Segment,
    repaired: number,
  ) {
    this.#folder = folder;
    this.#files = options.files ?? diskFiles;
    this.#segmentBytes = options.segmentBytes ?? SEGMENT_BYTES;
    this.#starts = starts;
    this.#last = last;
    this.repairedBytes = repaired;
  }

  /** Opens the journal in `folder`, or begins one. */
  static async open(folder: string, options: JournalOptions = {}): Promise<Journal> {
    const { files = diskFiles } = options;
    await files.makeFolder(folder);
    const starts = await segmentStarts(files, folder);
    const lastStart = starts.at(-1);
    if (lastStart === undefined) {
      return new Journal(folder, options, [0], await Segment.create(files, pathOf(folder, 0), 0), 0);
    }
    const last = await Segment.open(files, pathOf(folder, lastStart), "log");
    try {
      requireStart(last, lastStart);
      await files.syncFolder(folder);
      return new Journal(folder, options, starts, last, await last.repairTail());
    } catch (error) {
      await last.close();
      throw error;
    }
  }

  /** The position of the oldest record that is still kept. */
  get start(): number {
    return this.#starts[0] as number;
  }

  /** The position after the last durable record. */
  get end(): number {
    return this.#last.end;
  }

  /**
   * Adds one record made of `parts`, which must stay unchanged until it resolves, and resolves once it is
   * durable. When a write fails, so does every append that was waiting; later ones try the disk again.
   */
  append(...parts: Uint8Array[]): Promise<Extent> {
    return new Promise((resolve, reject) => {
      const length = byteLengthOf(parts);
      if (length === 0) throw new RangeError("A journal record cannot be empty");
      if (this.#closed) throw new HowdahError("ERR_CLOSED", `The journal in ${this.#folder} is closed.`);
      if (this.#waitingBytes + length > MAX_WAITING_BYTES) {
        const message = `Over 1 GiB would be waiting for the disk in ${this.#folder}. Write less at a time.`;
        throw new HowdahError("ERR_TOO_LARGE", message);
      }
      this.#waiting.push({ parts, resolve, reject });
      this.#waitingBytes += length;
      this.#writing ??= Promise.resolve().then(() => this.#writeWaiting());
    });
  }

  /** Durable records from `position` on: about `maxBytes` of them, at least one, and none only at the end. */
  async read(position: number, maxBytes = READ_BYTES): Promise<JournalRecord[]> {
    if (position < this.start || position > this.end) {
      throw new HowdahError(
        "ERR_JOURNAL_POSITION",
        `The journal in ${this.#folder} holds positions ${this.start} to ${this.end}, and not ${position}. If files were removed from it, restore them.`,
      );
    }
    for (let from = position; from < this.end; ) {
      const withSeals = await this.#readSegment(from, Math.min(maxBytes, this.end - from));
      const records = withSeals.filter(({ payload }) => payload.length > 0);
      if (records.length > 0) return records;
      from = (withSeals.at(-1) as JournalRecord).next;
    }
    return [];
  }

  async *records(position = this.start): AsyncGenerator<JournalRecord> {
    let records = await this.read(position);
    for (let last = records.at(-1); last; last = records.at(-1)) {
      yield* records;
      records = await this.read(last.next);
    }
  }

  /** Whether `dropBefore` would give anything back. */
  hasSegmentBefore(position: number): boolean {
    return (this.#starts[1] ?? Infinity) <= position;
  }

  /** Begins a new segment if the last has `minBytes`, so that it can be dropped. No append may be under way. */
  async rollAt(minBytes: number): Promise<void> {
    if (this.#isRollDue(minBytes)) await this.#roll();
  }

  /** Gives back the space of the segments that lie wholly before `position`. The last always stays. */
  async dropBefore(position: number): Promise<void> {
    while (this.hasSegmentBefore(position)) {
      await this.#files.remove(pathOf(this.#folder, this.#starts.shift() as number));
      // One at a time, so that a crash leaves no gap.
      await this.#files.syncFolder(this.#folder);
    }
  }

  /** Finishes the appends that are waiting. */
  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  async #close(): Promise<void> {
    await this.#writing;
    // With a seal after it, damage to the last group cannot pass for a torn write. Nothing else needs it.
    if (this.#needsSeal) await this.#last.append([[]]).catch(() => {});
    await this.#last.trim().catch(() => {});
    await this.#last.close();
  }

  async #readSegment(position: number, maxBytes: number): Promise<JournalRecord[]> {
    const start = this.#starts.findLast((each) => each <= position) ?? position;
    const segment = await Segment.open(this.#files, pathOf(this.#folder, start), "read");
    try {
      requireStart(segment, start);
      return await segment.read(position, maxBytes);
    } finally {
      await segment.close();
    }
  }

  async #writeWaiting(): Promise<void> {
    while (this.#waiting.length > 0) {
      const bytes = this.#waitingBytes + RECORD_HEADER_BYTES * this.#waiting.length;
      const group = this.#takeWaiting();
      try {
        await this.#writeGroup(group, bytes);
      } catch (cause) {
        const error = writeFailure(this.#folder, cause);
        for (const { reject } of [...group, ...this.#takeWaiting()]) reject(error);
      }
    }
    this.#writing = undefined;
  }

  #takeWaiting(): QueuedAppend[] {
    this.#waitingBytes = 0;
    return this.#waiting.splice(0);
  }

  async #writeGroup(group: QueuedAppend[], bytes: number): Promise<void> {
    if (this.#isRollDue(this.#segmentBytes)) await this.#roll();
    if (this.#mayPad && this.#last.padding < bytes) await this.#padFor(bytes);
    let position = this.end;
    await this.#last.append(group.map(({ parts }) => parts));
    this.#needsSeal = true;
    for (const { parts, resolve } of group) {
      const next = position + RECORD_HEADER_BYTES + byteLengthOf(parts);
      resolve({ position, next });
      position = next;
    }
  }

  /** A step is no larger than what the segment holds, so that a quiet journal stays small. */
  async #padFor(groupBytes: number): Promise<void> {
    const held = this.end - this.#last.start;
    const step = Math.min(PADDING.maxStepBytes, held, this.#segmentBytes - held);
    if (step < Math.max(PADDING.minStepBytes, PADDING.groupsPerStep * groupBytes)) return;
    try {
      this.#mayPad = (await this.#files.space(this.#folder)).freeBytes >= MIN_FREE_BYTES_TO_PAD;
      if (this.#mayPad) await this.#last.padTo(this.end + step);
    } catch {
      // The group may fit all the same, as under a quota. If it does not, its own write says why.
      this.#mayPad = false;
    }
  }

  #isRollDue(minBytes: number): boolean {
    return this.#isRolling || this.end - this.#last.start >= minBytes;
  }

  async #roll(): Promise<void> {
    // A roll that fails may leave the new file behind, so not even a seal may lengthen the old one.
    this.#isRolling = true;
    this.#needsSeal = false;
    const previous = this.#last;
    await previous.trim();
    this.#last = await Segment.create(this.#files, pathOf(this.#folder, this.end), this.end);
    this.#starts.push(this.#last.start);
    this.#isRolling = false;
    this.#mayPad = true;
    await previous.close();
  }
}

export function isSegmentName(name: string): boolean {
  return /^\d{16}\.log$/.test(name);
}

/** The first position of each segment in a folder, rising. */
export async function segmentStarts(files: Files, folder: string): Promise<number[]> {
  const names = (await files.list(folder)).filter(isSegmentName).sort();
  return names.map((name) => Number.parseInt(name, 10));
}

export function pathOf(folder: string, start: number): string {
  return join(folder, `${String(start).padStart(16, "0")}.log`);
}

function requireStart(segment: Segment, start: number): void {
  if (segment.start !== start) throw segment.damage(segment.start, "its name does not match its header");
}

export function diskFull(folder: string, cause?: unknown): HowdahError {
  return new HowdahError("ERR_DISK_FULL", `The disk that holds ${folder} is full. Free some space.`, {
    cause,
  });
}

/** Explains a failed write to a store. The code is `ERR_DISK_FULL` or `ERR_DISK`. */
export function writeFailure(folder: string, cause: unknown): HowdahError {
  return ["ENOSPC", "EDQUOT"].includes(codeOf(cause) ?? "")
    ? diskFull(folder, cause)
    : new HowdahError(
        "ERR_DISK",
        `Cannot write in ${folder}: ${messageOf(cause)}. Check the disk and its permissions.`,
        { cause },
      );
}
