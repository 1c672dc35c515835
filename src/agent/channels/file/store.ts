import { byteLengthOf } from "../../../base/byte-queue.ts";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";
import { type Files, privateFiles } from "../../../journal/files.ts";
import { DamageError } from "../../../journal/format.ts";
import { diskFull, Journal, SEGMENT_BYTES, writeFailure } from "../../../journal/journal.ts";
import type { Extent } from "../../../journal/segment.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { Change } from "../../proto/channel.gen.ts";
import { checkpointIn, Ledger } from "./ledger.ts";
import { changeIn, encodeRecord } from "./record.ts";
import { MIN_RESERVE_BYTES, Reserve, reserveFor } from "./reserve.ts";

export interface ChannelStoreOptions {
  readonly folder: string;
  readonly maxFileSize: number;
  readonly minimumRequiredSpace: number;
  readonly report: Reporter;
  readonly files?: Files | undefined;
}

/** What a full disk must have to spare after a checkpoint, beside room for the next, for cursors to grow. */
const GROWTH_MARGIN_BYTES = 64 * 1024;

/** A channel's folder: the journal, its checkpoint, and the space on the disk. */
export class ChannelStore {
  readonly folder: string;
  readonly journal: Journal;
  readonly ledger: Ledger;
  readonly #options: ChannelStoreOptions;
  readonly #files: Files;
  readonly #reserve: Reserve;
  #checkpointAt: number;
  #tidying: Promise<void> | undefined;
  /** How many bytes of events may be written before the disk is asked again. */
  #allowance = 0;
  /** Set while the checkpoint on disk may count commits that were refused. */
  #isCheckpointInDoubt = false;

  private constructor(options: ChannelStoreOptions, journal: Journal, ledger: Ledger) {
    this.folder = options.folder;
    this.journal = journal;
    this.ledger = ledger;
    this.#options = options;
    this.#files = options.files ?? privateFiles;
    this.#reserve = new Reserve(this.#files, this.folder);
    this.#checkpointAt = ledger.position;
  }

  static async open(options: ChannelStoreOptions): Promise<ChannelStore> {
    const { folder, files = privateFiles, report } = options;
    let journal: Journal | undefined;
    try {
      journal = await Journal.open(folder, { files, segmentBytes: segmentBytesOf(options) });
      const store = new ChannelStore(options, journal, await Ledger.read(files, folder));
      await store.#replay();
      if (journal.repairedBytes > 0)
        report.info(`Cut off ${journal.repairedBytes} bytes of a write that was never acknowledged.`);
      return store;
    } catch (error) {
      await journal?.close();
      throw withRepairAdvice(error, folder);
    }
  }

  /** About how much of the disk its files take. */
  get usedBytes(): number {
    return this.journal.end - this.journal.start + this.#reserve.bytes + this.ledger.bytes;
  }

  async freeBytes(): Promise<number> {
    return (await this.#files.space(this.folder)).freeBytes;
  }

  /** Claims space for events, or fails with the reason. No append may be under way. */
  async claim(bytes: number): Promise<void> {
    if (bytes > this.#allowance) await this.#measure(bytes);
    this.#allowance -= bytes;
  }

  /**
   * Makes changes durable, for the caller to apply to the ledger. On a full disk, commits go into a new
   * checkpoint, which takes the old one's space: as records they could use up the reserve before a segment is free.
   */
  async write(records: readonly (readonly [Change, EventBatch])[]): Promise<Extent[]> {
    const { journal } = this;
    if (this.#isCheckpointInDoubt) await this.#saveWith([]);
    const changes = records.map(([change]) => change);
    const checkpointBytes = this.ledger.bytesWith(changes);
    const encoded = records.map((record) => encodeRecord(...record));
    if (this.#reserve.bytes > 0 || changes.some(({ put }) => put)) await this.#growReserve(checkpointBytes);
    else {
      const freeBytes = await this.freeBytes();
      if (freeBytes - byteLengthOf(encoded.flat()) < 2 * checkpointBytes + MIN_RESERVE_BYTES) {
        await this.#requireRoomToGrow(changes, freeBytes);
        await this.#saveWith(changes);
        return records.map(() => ({ position: journal.end, next: journal.end }));
      }
    }
    return Promise.all(encoded.map((parts) => journal.append(...parts)));
  }

  /** After a write has failed: frees the reserve, and says whether there was one. */
  makeRoom(): Promise<boolean> {
    this.#allowance = 0;
    return this.#reserve.release();
  }

  /** In the background: writes a checkpoint when one is due, and deletes the segments that it makes needless. */
  tidy(): void {
    const { position, head } = this.ledger;
    const isDue = position - this.#checkpointAt >= segmentBytesOf(this.#options);
    if (this.#tidying || !(isDue || this.journal.hasSegmentBefore(head))) return;
    this.#tidying = this.#checkpoint().then((isDone) => {
      this.#tidying = undefined;
      if (isDone) this.tidy();
    });
  }

  async close(): Promise<void> {
    while (this.#tidying) await this.#tidying;
    if (this.ledger.position > this.#checkpointAt) await this.#checkpoint();
    await this.journal.close();
  }

  async #replay(): Promise<void> {
    const { journal, ledger } = this;
    // Reading fails if a segment that the checkpoint relies on is gone.
    if (ledger.head < journal.start) await journal.read(ledger.head);
    for await (const { payload, next } of journal.records(ledger.position)) {
      ledger.apply(changeIn(payload, this.folder), next);
    }
    ledger.position = journal.end;
    await this.#reserve.measure();
    if (this.#reserve.bytes > 0) await this.#reserve.growTo(reserveFor(ledger.bytes)).catch(() => {});
  }

  async #growReserve(checkpointBytes: number): Promise<void> {
    await this.#reserve.growTo(reserveFor(checkpointBytes)).catch((cause: unknown) => {
      throw writeFailure(this.folder, cause);
    });
  }

  /** A checkpoint that left no room for the next would be the last. Only a sink's commit may risk that. */
  async #requireRoomToGrow(changes: readonly Change[], freeBytes: number): Promise<void> {
    const bytes = this.ledger.bytesWith(changes.filter(({ taken }) => !taken));
    if (bytes === this.ledger.bytes) return;
    const replacedBytes = await this.#files.size(checkpointIn(this.folder)).catch(() => 0);
    if (freeBytes + replacedBytes < 2 * bytes + GROWTH_MARGIN_BYTES) throw diskFull(this.folder);
  }

  async #saveWith(changes: readonly Change[]): Promise<void> {
    while (this.#tidying) await this.#tidying;
    this.#isCheckpointInDoubt = true;
    try {
      await this.ledger.with(changes).write(this.#files, this.folder);
    } catch (cause) {
      throw writeFailure(this.folder, cause);
    }
    this.#isCheckpointInDoubt = false;
  }

  async #measure(bytes: number): Promise<void> {
    const { minimumRequiredSpace } = this.#options;
    const freeBytes = await this.freeBytes();
    const reserveBytes = reserveFor(this.ledger.bytes);
    const spare = freeBytes - minimumRequiredSpace - Math.max(0, reserveBytes - this.#reserve.bytes);
    if (spare < bytes) {
      await this.#retireLastSegment();
      throw new HowdahError(
        "ERR_DISK_FULL",
        `The disk that holds ${this.folder} has ${freeBytes} bytes free, and minimumRequiredSpace is ${minimumRequiredSpace}. Free some space.`,
      );
    }
    this.#allowance = Math.max(bytes, Math.min(spare, SEGMENT_BYTES));
  }

  /** The last segment is never deleted, so on a full disk it must not be one that matters. */
  async #retireLastSegment(): Promise<void> {
    await this.journal.rollAt(MIN_RESERVE_BYTES / 16).catch(() => this.makeRoom());
    this.tidy();
  }

  async #checkpoint(): Promise<boolean> {
    const { position, head } = this.ledger;
    try {
      await this.ledger.write(this.#files, this.folder);
      this.#checkpointAt = position;
      await this.journal.dropBefore(head);
      return true;
    } catch (cause) {
      this.#options.report.count("CheckpointWriteErrorCount");
      this.#options.report.failing(writeFailure(this.folder, cause), "Its old files stay until it can.");
      await this.makeRoom();
      return false;
    }
  }
}

function segmentBytesOf({ maxFileSize }: ChannelStoreOptions): number {
  return Math.min(maxFileSize, SEGMENT_BYTES);
}

/** Adds the way out to an error that a repair would end. */
export function withRepairAdvice(error: unknown, folder: string): unknown {
  const remedy = `with the agent stopped run: howdah channel repair ${folder}`;
  if (error instanceof DamageError) return new DamageError(error.file, error.offset, error.problem, remedy);
  if (codeOf(error) !== "ERR_JOURNAL_POSITION") return error;
  return new HowdahError("ERR_DAMAGED", `${messageOf(error)} Or else, ${remedy}`, { cause: error });
}
