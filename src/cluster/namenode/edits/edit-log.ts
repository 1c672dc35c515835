import { join } from "node:path";
import { byteLengthOf } from "../../../base/byte-queue.ts";
import { Condition } from "../../../base/condition.ts";
import { sleep } from "../../../base/deadline.ts";
import { HowdahError, messageOf } from "../../../base/errors.ts";
import type { Files } from "../../../journal/files.ts";
import { requireVersion } from "../../../journal/format.ts";
import { Journal, writeFailure } from "../../../journal/journal.ts";
import { readSnapshot, writeSnapshot } from "../../../journal/snapshot.ts";
import { type Edit, EditBatch } from "../../proto/edits.gen.ts";
import { refusal } from "../../refusals.ts";
import { Namespace } from "../tree/namespace.ts";

export interface EditLogOptions {
  folder: string;
  files: Files;
  warn(message: string): void;
  /** A checkpoint is due once the journal has grown by this much, and by a quarter of the last checkpoint's size. */
  checkpointBytes?: number | undefined;
}

const VERSION = 1;
const CHECKPOINT_BYTES = 8 * 1024 * 1024;
const EDITS_PER_CHECKPOINT_RECORD = 1000;
const CHECKPOINT_RECORDS_PER_TURN = 8;
const RETRY_MS = 250;
const DURABLE_TIMEOUT_MS = 60_000;

/**
 * Keeps a namespace on disk. An edit takes effect at once, so that the next call sees it, and is
 * acknowledged after `durable`. Edits made in one turn of the event loop survive a crash all or none.
 */
export class EditLog {
  readonly namespace: Namespace;
  /** Set while the journal cannot be written. Its edits are tried again, and no new one should be made. */
  failure: HowdahError | undefined;
  /** Set while a checkpoint is encoded. The namespace can be read, but an edit has to wait for this. */
  pause: Promise<unknown> | undefined;
  readonly #options: EditLogOptions;
  readonly #journal: Journal;
  readonly #progress = new Condition();
  #unwritten: Edit[] = [];
  #madeCount = 0;
  #durableCount = 0;
  #checkpoint: { position: number; bytes: number };
  #writing: Promise<void> | undefined;
  #checkpointing: Promise<HowdahError | undefined> | undefined;
  #isCheckpointWanted = false;
  #isClosing = false;

  private constructor(
    options: EditLogOptions,
    namespace: Namespace,
    journal: Journal,
    checkpoint: { position: number; bytes: number },
  ) {
    this.#options = options;
    this.namespace = namespace;
    this.#journal = journal;
    this.#checkpoint = checkpoint;
    namespace.replies.durable = () => this.durable();
  }

  static async open(options: EditLogOptions): Promise<EditLog> {
    const { folder, files, checkpointBytes = CHECKPOINT_BYTES } = options;
    const namespace = new Namespace();
    const journal = await Journal.open(join(folder, "edits"), { files, segmentBytes: checkpointBytes });
    try {
      const checkpoint = { position: 0, bytes: 0 };
      const position = await readSnapshot(files, join(folder, "checkpoint"), (record) => {
        checkpoint.bytes += record.length;
        replay(namespace, record, folder);
      });
      checkpoint.position = position ?? 0;
      for await (const { payload } of journal.records(checkpoint.position))
        replay(namespace, payload, folder);
      return new EditLog(options, namespace, journal, checkpoint);
    } catch (error) {
      await journal.close();
      throw error;
    }
  }

  /** Rises with every durable edit, across restarts too. */
  get position(): number {
    return this.#journal.end;
  }

  /** True once `close` was called, by this log's NameNode or by the one that takes over from it. */
  get isClosed(): boolean {
    return this.#isClosing;
  }

  make(edit: Edit): void {
    if (this.#isClosing) throw refusal("standby", "This NameNode has given up the journal.");
    if (this.pause) throw new Error("An edit was made while a checkpoint was being encoded.");
    this.namespace.apply(edit);
    this.#unwritten.push(edit);
    this.#madeCount++;
    this.#writing ??= new Promise(setImmediate).then(() => this.#writeAll());
  }

  /** Waits until every edit made so far is on disk. */
  async durable(timeoutMs = DURABLE_TIMEOUT_MS): Promise<void> {
    const count = this.#madeCount;
    const isDurable = (): boolean => this.#durableCount >= count;
    const hasGivenUp = (): boolean => this.#isClosing && this.failure !== undefined;
    await this.#progress.until(() => isDurable() || hasGivenUp(), { timeoutMs });
    if (isDurable()) return;
    const cause = this.failure?.message ?? `The disk that holds ${this.#options.folder} does not answer.`;
    throw new HowdahError("ERR_DISK", `The change is not stored yet, and may or may not last. ${cause}`);
  }

  /** Moves the journal's position on, and waits until that is on disk. */
  async mark(): Promise<void> {
    while (this.pause) await this.pause;
    this.make({ counters: { ...this.namespace.counters } });
    return this.durable();
  }

  /** Writes a checkpoint of all edits made so far. */
  async checkpoint(): Promise<void> {
    while (this.#checkpointing || this.pause) await (this.#checkpointing ?? this.pause);
    this.#isCheckpointWanted = true;
    await this.mark();
    const failure = await this.#checkpointing;
    if (failure) throw failure;
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    await this.#writing;
    await this.#checkpointing;
    await this.#journal.close();
  }

  async #writeAll(): Promise<void> {
    while (this.#unwritten.length > 0) {
      const edits = this.#unwritten.splice(0);
      // Only now is the namespace in memory exactly what the journal will hold after this batch.
      const checkpoint = this.#isCheckpointDue() ? this.#encodeCheckpoint() : undefined;
      // After a batch that was given up, no later one may be written: `#writing` stays set.
      if (!(await this.#append(EditBatch.encode({ version: VERSION, edits })))) return;
      this.#durableCount += edits.length;
      this.#progress.notify();
      if (checkpoint) this.#checkpointing = this.#writeCheckpoint(checkpoint);
    }
    this.#writing = undefined;
  }

  /** Tries until the disk takes the batch, since later edits build on it. False if the log closes first. */
  async #append(batch: Buffer): Promise<boolean> {
    for (;;) {
      try {
        await this.#journal.append(batch);
        this.failure = undefined;
        return true;
      } catch (error) {
        if (!this.failure) this.#options.warn(`The NameNode takes no changes for now. ${messageOf(error)}`);
        this.failure = error as HowdahError;
        this.#progress.notify();
        if (this.#isClosing) return false;
        await sleep(RETRY_MS);
      }
    }
  }

  #isCheckpointDue(): boolean {
    const { position, bytes } = this.#checkpoint;
    const threshold = Math.max(this.#options.checkpointBytes ?? CHECKPOINT_BYTES, bytes / 4);
    return !this.#checkpointing && (this.#isCheckpointWanted || this.position - position >= threshold);
  }

  #encodeCheckpoint(): Promise<Buffer[]> {
    this.#isCheckpointWanted = false;
    const encoding = encodeCheckpoint(this.namespace).finally(() => {
      this.pause = undefined;
    });
    this.pause = encoding;
    return encoding;
  }

  async #writeCheckpoint(encoding: Promise<Buffer[]>): Promise<HowdahError | undefined> {
    const { files, folder, warn } = this.#options;
    const { position } = this;
    const records = await encoding;
    this.#checkpoint = { position, bytes: byteLengthOf(records) };
    try {
      await writeSnapshot(files, join(folder, "checkpoint"), position, records);
      await this.#journal.dropBefore(position);
      return undefined;
    } catch (error) {
      const failure = writeFailure(folder, error);
      warn(`A checkpoint failed, so the journal is kept. ${failure.message}`);
      return failure;
    } finally {
      this.#checkpointing = undefined;
    }
  }
}

function replay(namespace: Namespace, record: Buffer, folder: string): void {
  const { version, edits } = EditBatch.decode(record);
  requireVersion(folder, version, VERSION);
  try {
    for (const edit of edits) namespace.apply(edit);
  } catch (cause) {
    const message = `The edits in ${folder} do not fit together: ${messageOf(cause)}. Restore the whole folder from one copy.`;
    throw new HowdahError("ERR_DAMAGED", message, { cause });
  }
}

/** Takes turns with the calls that only read, and with heartbeats. */
async function encodeCheckpoint(namespace: Namespace): Promise<Buffer[]> {
  const records: Buffer[] = [];
  const edits: Edit[] = [];
  const flush = (): number => records.push(EditBatch.encode({ version: VERSION, edits: edits.splice(0) }));
  for (const edit of namespace.asEdits()) {
    if (edits.push(edit) < EDITS_PER_CHECKPOINT_RECORD) continue;
    if (flush() % CHECKPOINT_RECORDS_PER_TURN === 0) await new Promise(setImmediate);
  }
  flush();
  return records;
}
