import { crc32 } from "node:zlib";
import type { FramingInput } from "../../framing/framer.ts";
import { type Chunk, type ReadableFile, SPAN, tailAt } from "../files/position.ts";
import type { FileProgress } from "../files/progress.ts";
import { mayBeFilled, readAt } from "./open-file.ts";
import { rotatedFrom } from "./rotated-names.ts";
import type { KnownLog, MatchedName, SeenFile } from "./scene.ts";
import { type Mark, Trail } from "./trail.ts";

/** What is saved of a log beside its position. It helps to find the log again, and never decides what is sent. */
export interface LogNote {
  readonly id: string;
  readonly path: string;
  readonly home: string;
  readonly last: KnownLog["last"];
  readonly hasName: boolean;
  /** Absent while that lasts, or if it is not known. */
  readonly blindUntil?: number | undefined;
  /** The size and time of a compressed file that was read to its end. */
  readonly stamp?: string | undefined;
  /** The length and CRC-32 of its first bytes. They stand in for a position while none of it is read. */
  readonly opening?: Mark | undefined;
  /** The offset that it was taken back to, while the channels may still have a later cursor. */
  readonly rewoundTo?: number | undefined;
  readonly trail?: string | undefined;
}

export type Ending = FramingInput["ending"];

export const stampOf = ({ size, modified }: SeenFile): string => `${size}:${modified}`;

export const openingOf = (head: Buffer): Mark | undefined =>
  mayBeFilled(head) ? undefined : [head.length, crc32(head)];

const tailOf = (end: Buffer): number | undefined => (mayBeFilled(end) ? undefined : crc32(end));

/** A log that is followed, in whatever file has it now. It outlives a reload. */
export class FollowedLog implements KnownLog {
  readonly id: string;
  readonly trail: Trail;
  /** Its last name that a group matched. */
  name: MatchedName;
  home: string;
  last: KnownLog["last"];
  hasName: boolean;
  blindUntil: number;
  stamp: string | undefined;
  opening: Mark | undefined;
  rewoundTo: number | undefined;
  /** Of the run that is under way. */
  progress!: FileProgress;
  file: SeenFile | undefined;
  isInDoubt = true;
  /** Whether its file is open, but in no folder that the source looks at. */
  isAway = false;
  isDeleted = false;
  /** The copy of its unread bytes that a stop has made, if that is its file. */
  keptAt: string | undefined;
  /** The key and stamp of a gzip file that was found to be a copy of it, which is costly to find. */
  copy: string | undefined;
  /** Since when no file has had it, and in how many looks at which no file was moving. */
  missing: { readonly since: number; looks: number } | undefined;
  /** Found once no file in its own folder has it. */
  oldHomes: string[] | undefined;
  /** While no file has it: how many of its first bytes are read as another log's. */
  merged = 0;
  /** Logs are read in this order, so that a rotated one comes before the one that took its name. */
  rank: number | undefined;
  /** When it last grew, or left its folder. */
  activeAt = Date.now();
  /** Whether its file ends in zeros that a writer has yet to fill. */
  isPadded = false;
  /** What its last turn took to follow its bytes. */
  lastEnding: Ending | undefined;
  /** `sent` once it is idle and read to its end, and `safe` once those events would outlive the process. */
  stage: "active" | "sent" | "safe" = "active";

  constructor(note: LogNote) {
    this.id = note.id;
    this.name = { path: note.path, since: 0 };
    this.home = note.home;
    this.last = note.last;
    this.hasName = note.hasName;
    this.blindUntil = note.blindUntil ?? Infinity;
    this.stamp = note.stamp;
    this.opening = note.opening;
    this.rewoundTo = note.rewoundTo;
    this.trail = Trail.decode(note.trail ?? "");
  }

  get offset(): number {
    return this.progress.claim?.offset ?? 0;
  }

  /** The bytes that are known to have been written, and that some channel lacks. */
  get unread(): number {
    return Math.max(this.last.size - (this.progress.position?.offset ?? this.offset), 0);
  }

  /** Whether its file is a compressed one that has nothing more to give. */
  get isUnpacked(): boolean {
    return (
      this.stamp !== undefined && this.file !== undefined && this.stamp === stampOf(this.file) && !this.unread
    );
  }

  /**
   * Whether a file is this log's, rotated earlier, read to its end and not written to since. Nothing rewrites a
   * rotated file in place, so it need not be opened to tell. There may be thousands, all renamed at each rotation.
   */
  isArchivedIn(file: SeenFile): boolean {
    const { inode, born, size, modified, real } = this.last;
    if (file.inode !== inode || file.born !== born || this.isAway) return false;
    const isUnchanged = stampOf(file) === (this.stamp ?? `${size}:${modified}`);
    return isUnchanged && this.progress.isAt(size) && rotatedFrom(real).length > 0;
  }

  /** A quick check that a file has not been cut and written anew. */
  async isIn(file: ReadableFile): Promise<boolean> {
    const [end, tail] = this.#furthestMark();
    return (await tailAt(file, end)) === tail;
  }

  /**
   * Takes note that its file has that size. False if the file has been cut and written anew, as the size is then
   * another log's. What was known is checked last, so that it vouches for the new end.
   */
  async followTo(file: ReadableFile, size: number): Promise<boolean> {
    const length = Math.min(size, SPAN);
    const isGrown = size > this.last.size && !this.isPadded;
    const end = isGrown ? await readAt(file, size - length, length) : undefined;
    if ((end && end.length < length) || !(await this.isIn(file))) return false;
    if (end) this.setSize(size, tailOf(end));
    return true;
  }

  /** The same for the first `length` bytes of a chunk that was read at `from`. */
  followThrough(chunk: Chunk, from: number, length: number): boolean {
    const { size, tail } = this.last;
    const tailAt = (end: number): number | undefined =>
      tailOf(chunk.withLeadIn(end - from, end - from).bytes);
    if (size > from + length) return tail === undefined || !chunk.isAtEnd;
    if (size > from && tail !== undefined && tailAt(size) !== tail) return false;
    if (size === from + length) return true;
    this.setSize(from + length, tailAt(from + length));
    this.markActive();
    return true;
  }

  #furthestMark(): readonly [offset: number, tail: number | undefined] {
    const { offset = 0, tail } = this.progress.position ?? {};
    if (this.last.size > offset && this.last.tail !== undefined) return [this.last.size, this.last.tail];
    return offset > 0 ? [offset, tail] : (this.opening ?? [0, 0]);
  }

  /** Whether the first bytes of a file are those that the log was last seen to have. */
  opensAs(start: Buffer): boolean {
    return !this.opening || crc32(start.subarray(0, this.opening[0])) === this.opening[1];
  }

  /** For when a new log has its inode. No file has inode 0, so this one cannot take it back after a restart. */
  giveUpInode(): void {
    this.last = { ...this.last, inode: "0" };
  }

  setSize(size: number, tail?: number): void {
    this.last = { ...this.last, size, tail };
  }

  markActive(): void {
    this.activeAt = Date.now();
    this.stage = "active";
  }

  /** `lines` is how many of its last lines the trail may tell apart. */
  note(lines: number): LogNote {
    const { id, name, home, last, hasName, stamp, opening, rewoundTo } = this;
    const blindUntil = this.blindUntil === Infinity ? undefined : this.blindUntil;
    return {
      id,
      path: name.path,
      home,
      last,
      hasName,
      blindUntil,
      stamp,
      opening,
      rewoundTo,
      trail: this.trail.encode(lines) || undefined,
    };
  }
}
