import { HowdahError } from "../../base/errors.ts";
import { CRC_BYTES } from "../../formats/crc/crc.ts";
import type { Checksum } from "../../hdfs/proto/data-transfer.gen.ts";
import { computeSums, continueSum, sumsLength } from "../../hdfs/transfer/checksum.ts";
import type { Files } from "../../journal/files.ts";
import {
  chunkEnd,
  chunkStart,
  folderOf,
  type OpenState,
  type Replica,
  sumPosition,
  sumsPathOf,
} from "./replica.ts";
import { allDone, type ReplicaFiles } from "./replica-files.ts";

export interface WriterOptions {
  files: Files;
  root: string;
  replica: Replica;
  opened: ReplicaFiles;
  checksum: Checksum;
  onGrowth(bytes: number): void;
  /** Called when the replica has a new stamp or state. */
  onChange(): void;
  onClose(): void;
}

/** Adds to an open replica. Packets are staged, so that all that arrive together take one write. */
export class ReplicaWriter {
  readonly replica: Replica;
  readonly checksum: Checksum;
  /** Called when the writer is closed, which a recovery or a deletion may do at any time. */
  onInterrupt: (() => void) | undefined;
  readonly #options: WriterOptions;
  #data: Buffer[] = [];
  /** For whole chunks only. */
  #sums: Buffer[] = [];
  #tailSum: Buffer | undefined;
  #stagedLength: number;
  /** Undefined until the first sync. */
  #syncedLength: number | undefined;
  #work: Promise<unknown> = Promise.resolve();
  #closed: Promise<void> | undefined;

  constructor(options: WriterOptions) {
    this.#options = options;
    this.replica = options.replica;
    this.checksum = options.checksum;
    this.#stagedLength = options.replica.length;
  }

  /** Resolves once the disk work that is under way has ended. */
  get idle(): Promise<unknown> {
    return this.#work;
  }

  /**
   * Opens a replica that exists under a new stamp, and cuts it to `length`. All of it is synced: the NameNode
   * is about to store that stamp, after which a replica with the old one is worthless.
   */
  resume(stamp: number, length: number): Promise<void> {
    const { opened, checksum, replica, onGrowth } = this.#options;
    return this.#run(async () => {
      const needsCut = replica.open !== undefined || length < replica.length;
      const tailSum = await opened.tailSumAt(checksum, replica, length);
      await opened.sync();
      await opened.writeHeader({ checksum, syncedLength: length });
      await opened.sums.sync();
      this.#syncedLength = this.#stagedLength = length;
      this.#tailSum = tailSum;
      const growth = length - replica.length;
      await this.#rename({ stamp, length, open: { kind: "written", visibleLength: length, tailSum } });
      onGrowth(growth);
      if (needsCut) await opened.cut(checksum, length, tailSum).then(() => opened.sync());
    });
  }

  /**
   * Takes the bytes that are new: after a flush or a recovery, a writer sends some again. Data that
   * starts inside a chunk, as an append's may, comes without `sums`, which are then computed here.
   */
  stage(offset: number, data: Buffer, sums: Buffer | undefined): void {
    const [{ checksum }, start, end] = [this, this.#stagedLength, offset + data.length];
    if (data.length === 0 || end <= start) return;
    if (offset > start) {
      const message = `A packet has bytes ${offset} to ${end} of block ${this.replica.id}, which has ${start} so far.`;
      throw new HowdahError("ERR_MALFORMED", message);
    }
    const fresh = data.subarray(start - offset);
    const freshSums =
      sums?.subarray(sumsLength(checksum, chunkStart(checksum, start) - offset)) ??
      this.#sumsAfter(start, fresh);
    const wholeSumBytes = sumsLength(checksum, chunkStart(checksum, end) - chunkStart(checksum, start));
    this.#data.push(fresh);
    this.#sums.push(freshSums.subarray(0, wholeSumBytes));
    this.#tailSum =
      freshSums.length > wholeSumBytes ? Buffer.from(freshSums.subarray(-CRC_BYTES)) : undefined;
    this.#stagedLength = end;
  }

  /** Hands what is staged to the operating system. */
  flush(): Promise<void> {
    const { replica, opened, checksum, onGrowth } = this.#options;
    return this.#run(async () => {
      if (this.#data.length === 0) return;
      const [length, tailSum] = [this.#stagedLength, this.#tailSum];
      const sums = this.#sums.splice(0).concat(tailSum ?? []);
      const state = replica.open as OpenState;
      const dataWritten = opened.data.write(replica.length, this.#data.splice(0));
      // Data before a checksum that replaces one: if the process dies in between, the old one still fits.
      if (state.tailSum) await dataWritten;
      await allDone([dataWritten, opened.sums.write(sumPosition(checksum, replica.length), sums)]);
      onGrowth(length - replica.length);
      replica.length = length;
      state.tailSum = tailSum;
    });
  }

  /** Makes what was flushed survive a power cut. */
  sync(): Promise<void> {
    return this.#run(() => this.#sync());
  }

  acknowledge(length: number): void {
    const { open } = this.replica;
    if (open && !this.#closed) open.visibleLength = Math.max(open.visibleLength, length);
  }

  /** Ends the replica. A copy is always synced, as its original may have been. */
  finish(): Promise<void> {
    return this.#run(async () => {
      // A finished replica that lost its end is of no use, and would take the bytes that were synced with it.
      if (this.#syncedLength !== undefined || this.replica.open?.kind === "copy") await this.#sync();
      await this.#rename({ open: undefined });
    });
  }

  /** Makes a copy into a replica that a client can go on writing. */
  keepOpen(visibleLength: number): Promise<void> {
    return this.#run(async () => {
      await this.#sync();
      await this.#rename({ open: { kind: "written", visibleLength, tailSum: this.#tailSum } });
    });
  }

  close(): Promise<void> {
    const { opened, onClose } = this.#options;
    this.#closed ??= this.#work.then(() => opened.close()).finally(onClose);
    return this.#closed;
  }

  interrupt(): Promise<void> {
    this.onInterrupt?.();
    return this.close();
  }

  #sumsAfter(start: number, fresh: Buffer): Buffer {
    const boundary = chunkEnd(this.checksum, start) - start;
    const later = computeSums(this.checksum, fresh.subarray(boundary));
    if (!this.#tailSum) return later;
    return Buffer.concat([continueSum(this.checksum, this.#tailSum, fresh.subarray(0, boundary)), later]);
  }

  /** One wait for the disk is enough, because the header's claim is checked against the data at a start. */
  async #sync(): Promise<void> {
    const { files, root, replica, opened, checksum } = this.#options;
    if (this.#syncedLength === replica.length) return;
    const claim = { length: replica.length, tailSum: replica.open?.tailSum };
    await opened.writeHeader({ checksum, syncedLength: this.#syncedLength ?? 0, claim });
    await opened.sync();
    if (this.#syncedLength === undefined) await files.syncFolder(folderOf(root, replica.id));
    this.#syncedLength = claim.length;
  }

  async #rename(changes: Partial<Replica>): Promise<void> {
    const { files, root, replica, onChange } = this.#options;
    await files.rename(sumsPathOf(root, replica), sumsPathOf(root, { ...replica, ...changes }));
    Object.assign(replica, changes);
    if (this.#syncedLength !== undefined) await files.syncFolder(folderOf(root, replica.id));
    onChange();
  }

  /** The caller waits for each piece of work before it asks for the next. */
  async #run(work: () => Promise<void>): Promise<void> {
    if (this.#closed) {
      throw new HowdahError(
        "ERR_INTERRUPTED",
        `Block ${this.replica.id} was recovered or deleted meanwhile.`,
      );
    }
    const working = work();
    this.#work = working.catch(() => {});
    await working;
  }
}
