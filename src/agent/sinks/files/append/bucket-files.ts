import type { EventBatch } from "../../../../flume/events/batch.ts";
import { RollMeter, type RollRules } from "../roll-meter.ts";
import { OpenFileLimit } from "./open-file-limit.ts";
import { type PlannedBucket, SinkFile, type SinkFileContext } from "./sink-file.ts";

export interface BucketFilesOptions {
  readonly rollRules: RollRules;
  readonly maxOpenFiles: number;
}

/** Some events on their way into one file. */
export interface PendingAppend {
  readonly file: SinkFile;
  readonly events: number;
  /** The file's path, and its length with them. */
  readonly stored: Promise<[string, number]>;
}

interface CurrentFile {
  readonly file: SinkFile;
  readonly meter: RollMeter;
}

/** Dead letters can be replayed only from a finished file, so theirs roll soon. */
const SET_ASIDE_AGE_MS = 30_000;

/** Keeps one open file for each bucket, and rolls it. All of this is synchronous, so events keep their order. */
export class BucketFiles {
  /** By the bucket's key, with the least recently used first. */
  readonly #entries = new Map<string, CurrentFile>();
  readonly limit: OpenFileLimit;
  readonly #context: SinkFileContext;
  readonly #options: BucketFilesOptions;
  readonly #onRoll: (file: SinkFile) => void;

  /** `onRoll` is given each file that is to be closed. */
  constructor(
    context: Omit<SinkFileContext, "openSlots">,
    options: BucketFilesOptions,
    onRoll: (file: SinkFile) => void,
  ) {
    this.limit = new OpenFileLimit(options.maxOpenFiles, () => this.#entries.size, context.report);
    this.#context = { ...context, openSlots: this.limit.slots };
    this.#options = options;
    this.#onRoll = onRoll;
  }

  get openBytes(): number {
    let sum = 0;
    for (const { file } of this.#entries.values()) sum += file.length;
    return sum;
  }

  *append(bucket: PlannedBucket, batch: EventBatch): Generator<PendingAppend> {
    const { key } = bucket;
    if (this.#entries.get(key)?.file.hasLostReplicas) this.#roll(key);
    for (let rest = batch; rest.length > 0; ) {
      const entry = this.#entries.get(key) ?? this.#open(bucket);
      this.#entries.delete(key);
      this.#entries.set(key, entry);
      const events = entry.meter.admit(rest);
      yield { file: entry.file, events: events.length, stored: entry.file.append(events) };
      if (entry.meter.isFull) this.#roll(key);
      rest = rest.slice(events.length);
    }
  }

  rollAll(): void {
    this.rollWhere(() => true);
  }

  rollWhere(isDue: (key: string) => boolean): void {
    for (const key of this.#entries.keys()) if (isDue(key)) this.#roll(key);
  }

  /** Does nothing if the file has rolled already. */
  roll(file: SinkFile): void {
    if (this.#entries.get(file.key)?.file === file) this.#roll(file.key);
  }

  /** Sends no more events to a file. */
  forget(file: SinkFile): void {
    const entry = this.#entries.get(file.key);
    if (entry?.file !== file) return;
    entry.meter.stop();
    this.#entries.delete(file.key);
  }

  #open(bucket: PlannedBucket): CurrentFile {
    const most = this.limit.update();
    for (const idlest of this.#entries.keys()) {
      if (this.#entries.size < most) break;
      this.#roll(idlest);
    }
    const { rollRules } = this.#options;
    const maxAgeMs = Math.min(rollRules.maxAgeMs, bucket.isSetAside ? SET_ASIDE_AGE_MS : Infinity);
    const meter = new RollMeter({ ...rollRules, maxAgeMs }, () => this.#roll(bucket.key));
    return { file: new SinkFile(bucket, this.#context), meter };
  }

  #roll(key: string): void {
    const { file } = this.#entries.get(key) as CurrentFile;
    this.forget(file);
    this.#onRoll(file);
  }
}
