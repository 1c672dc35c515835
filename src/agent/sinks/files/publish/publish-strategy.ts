/**
 * Stores each event once in files that cannot be truncated: Parquet, and anything on S3.
 *
 * Such a file counts only once it is complete, minutes after its first event. Holding the events in a channel
 * transaction for that long would fill the channel, and holding them in memory would take a row group for each open
 * bucket. So they are appended to a staged file, by the append strategy, whose cursor commits them together with the
 * name of the file that they will go into. After the roll, that file is written from the staged one (`publisher.ts`).
 *
 * The invariant: an event that has left the channel is in the committed part of exactly one staged file, which is
 * deleted only once its published file exists.
 */
import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import { untilAborted } from "../../../../base/deadline.ts";
import { HowdahError } from "../../../../base/errors.ts";
import { type Reporter, sentence } from "../../../contracts/reporter.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import { AppendStrategy, type AppendStrategyOptions } from "../append/append-strategy.ts";
import type { FilePlan, PlannedBucket } from "../append/sink-file.ts";
import type { CommitStrategy, FileTransaction } from "../commit-strategy.ts";
import type { Bucket } from "../routing/bucket.ts";
import { type Destination, OWNER_ONLY, type StagingStore } from "../stores/store.ts";
import { stagedName, watchForOrphans } from "./orphans.ts";
import type { Publisher } from "./publisher.ts";
import { encodeHeader, inRecords } from "./staged-file.ts";

export interface PublishStrategyOptions extends AppendStrategyOptions {
  readonly publisher: Publisher;
  readonly destination: Destination;
  readonly staging: { readonly store: StagingStore; readonly folder: string };
  /** The `settings` of the sink's whole-file format, if it has one. */
  readonly format: unknown;
  /** Whether dead letters are staged too, because the store cannot append. */
  readonly stagesDeadLetters: boolean;
  readonly maxStagedBytes: number;
}

const ROOM_TIMEOUT_MS = 60_000;
/** With a memory channel, a staged file must roll before another sink may take it for a dead one's. */
const LONGEST_CLAIM_MS = 3_600_000;

export class PublishStrategy implements CommitStrategy {
  readonly #options: PublishStrategyOptions;
  readonly #report: Reporter;
  readonly #staged: AppendStrategy;
  /** How long a new staged file is written to, if no durable cursor will say whose it is. */
  readonly #claimMs: number | undefined;
  readonly #closing = new AbortController();
  readonly #watching: Promise<void>;

  constructor(context: SinkContext, options: PublishStrategyOptions) {
    const { channel, report } = context;
    const { rollRules, destinationUri, staging, asideFolder } = options;
    this.#options = options;
    this.#report = report;
    this.#claimMs = channel.persistsCursors ? undefined : Math.min(rollRules.maxAgeMs, LONGEST_CLAIM_MS);
    const maxAgeMs = this.#claimMs ?? rollRules.maxAgeMs;
    this.#staged = new AppendStrategy(context, { ...options, rollRules: { ...rollRules, maxAgeMs } });
    const place = { ...staging, destinationUri, root: posix.dirname(asideFolder) };
    this.#watching = watchForOrphans(place, this.#staged, report, this.#closing.signal);
    report.count("FilePublishedCount", 0);
    report.gauge("StagedBytes", () => this.#stagedBytes);
  }

  get #stagedBytes(): number {
    return this.#staged.openBytes + this.#options.publisher.waitingBytes;
  }

  begin(): FileTransaction {
    const transaction = this.#staged.begin();
    return { ...transaction, write: (bucket, events) => transaction.write(this.#staging(bucket), events) };
  }

  /** Open files get half of the room, so that events can be staged while the other half is published. */
  async untilRoom(): Promise<void> {
    const { publisher, maxStagedBytes } = this.#options;
    this.#staged.untilRoom();
    if (this.#staged.openBytes > maxStagedBytes / 2) this.#staged.rollAll();
    const hasRoom = (): boolean => this.#stagedBytes <= maxStagedBytes || publisher.waitingBytes === 0;
    const isSettled = (): boolean => hasRoom() || publisher.latestFailure !== undefined;
    await publisher.changed.until(isSettled, { timeoutMs: ROOM_TIMEOUT_MS });
    if (hasRoom()) return;
    const cause = publisher.latestFailure === undefined ? "" : ` ${sentence(publisher.latestFailure)}`;
    const message = `Its staged files have reached hdfs.maxStagedBytes (${maxStagedBytes}), so it takes no events until some are published.`;
    throw new HowdahError("ERR_BACKLOG", message + cause);
  }

  rollWhere(isDue: (key: string) => boolean): void {
    this.#staged.rollWhere(isDue);
  }

  flush(signal: AbortSignal): Promise<void> {
    this.#staged.rollAll();
    return untilAborted(this.#staged.untilFinished(), signal);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#watching;
    await this.#staged.close();
  }

  #staging(bucket: Bucket): PlannedBucket {
    if (bucket.isSetAside && !this.#options.stagesDeadLetters) return bucket;
    // A staging folder that cannot be made is no fault of the bucket's events.
    const onRefused = (): void => {};
    return { ...bucket, onRefused, format: inRecords(bucket.format), plan: () => this.#plan(bucket) };
  }

  async #plan(bucket: Bucket): Promise<FilePlan> {
    const { destinationUri, destination, staging, format } = this.#options;
    const tag = randomBytes(4).toString("hex");
    const { target } = bucket.nextName(tag);
    await destination.prepare(target).catch((error: unknown) => {
      this.#report.count("ConnectionFailedCount");
      bucket.onRefused?.(error);
      throw error;
    });
    return {
      store: staging.store,
      path: await this.#stagedPath(stagedName(tag, this.#claimMs), posix.dirname(target)),
      mode: OWNER_ONLY,
      cursor: { store: destinationUri, target, staging: staging.store.uri, length: 0 },
      preamble: encodeHeader(bucket.isSetAside ? { target, isSetAside: true } : { target, format }),
    };
  }

  /** Events that are bound for an encryption zone must not lie in the clear meanwhile. */
  async #stagedPath(name: string, targetFolder: string): Promise<string> {
    const { store, folder } = this.#options.staging;
    const wouldLeaveZone =
      (await store.isEncrypted?.(targetFolder)) && !(await store.isEncrypted?.(posix.dirname(folder)));
    return wouldLeaveZone ? posix.join(targetFolder, `_${name}.tmp`) : posix.join(folder, name);
  }
}
