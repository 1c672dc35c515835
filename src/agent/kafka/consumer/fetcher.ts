/**
 * Fetches partitions from their leaders. Each leader has one fetch under way or waiting to be taken, and its next starts
 * as that one is taken. So the network works while the caller does, and a caller that stops taking stops the fetches.
 * An answer's memory is used again for a later one, so the caller copies whatever it keeps.
 */

import { Condition } from "../../../base/condition.ts";
import { HowdahError } from "../../../base/errors.ts";
import type { Address } from "../../../net/address.ts";
import { backoffMs } from "../../../net/retry.ts";
import type { KafkaCluster } from "../cluster.ts";
import { type FetchAnswer, fetchApi, type PartitionOffset } from "../data-calls.ts";
import { checkAnswer, errorId, KafkaError } from "../errors.ts";
import type { FetchOptions } from "../options.ts";
import { groupBy, partitionName, type TopicPartition } from "../partitions.ts";
import { type FetchedBatch, splitFetch } from "../records/fetched.ts";
import { findEnd } from "./offsets.ts";

const LEADER_NOT_AVAILABLE = 5;
/** The memory of a larger answer is not kept for another. */
const MAX_SPARE_BYTES = 8 * 1024 * 1024;

/** What a partition has from offset `from` up to `end`. */
export interface Fetched extends TopicPartition {
  readonly from: number;
  readonly end: number;
  /** Checked against their CRCs, and without aborted transactions. */
  readonly batches: readonly FetchedBatch[];
  /** Set if the partition lacks `from`. `end` is then its earliest offset, which may be the lower of the two. */
  readonly isOutOfRange?: true;
}

export interface FetchListener {
  /** A partition has failed several times in a row. It is tried again, and the others go on. */
  failing(error: unknown): void;
  /** None is failing any longer. */
  working(): void;
}

interface Position extends TopicPartition {
  readonly topicId: string | undefined;
  offset: number;
  isBusy: boolean;
  failures: number;
  restsUntil: number;
  /** Since when its leader has said that the offset lies beyond its end. */
  beyondSince?: number | undefined;
}

export class Fetcher {
  readonly #cluster: KafkaCluster;
  readonly #options: FetchOptions;
  readonly #listener: FetchListener;
  readonly #signal: AbortSignal;
  /** Those that have waited longest come first, since a broker fills its answer in the order of the request. */
  readonly #positions = new Set<Position>();
  readonly #failing = new Set<Position>();
  readonly #busyLeaders = new Set<Address>();
  readonly #ready: { results: Fetched[]; memory: Buffer | undefined; release(): void }[] = [];
  readonly #spares: Buffer[] = [];
  /** The memory of the answer that the caller has. */
  #lent: Buffer | undefined;
  readonly #changed = new Condition();
  #hasWork = false;

  /** It fetches until the signal aborts. */
  constructor(cluster: KafkaCluster, options: FetchOptions, listener: FetchListener, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#options = options;
    this.#listener = listener;
    this.#signal = signal;
    this.#run().catch(() => {});
  }

  /** If the topic is made anew, and so gets another id, the partition is fetched no further. */
  add({ topic, partition, offset }: PartitionOffset, topicId: string | undefined): void {
    this.#positions.add({ topic, partition, topicId, offset, isBusy: false, failures: 0, restsUntil: 0 });
    this.#wake();
  }

  /**
   * One leader's answer, or nothing when the time is up. Each partition's results come in order, with no gap.
   * Their bytes last until the next call.
   */
  async next(timeoutMs: number): Promise<Fetched[]> {
    this.#keep(this.#lent);
    this.#lent = undefined;
    await this.#changed.until(() => this.#ready.length > 0, { signal: this.#signal, timeoutMs });
    const answer = this.#ready.shift();
    this.#lent = answer?.memory;
    answer?.release();
    return answer?.results ?? [];
  }

  #keep(memory: Buffer | undefined): void {
    if (memory && memory.length <= MAX_SPARE_BYTES) this.#spares.push(memory);
  }

  #memoryFor(bytes: number): Buffer {
    const spare = this.#spares.pop();
    return spare && spare.length >= bytes ? spare : Buffer.allocUnsafeSlow(bytes);
  }

  #wake(): void {
    this.#hasWork = true;
    this.#changed.notify();
  }

  async #run(): Promise<void> {
    for (;;) {
      const { baseMs, maxMs } = this.#cluster.options.backoff;
      const isResting = [...this.#positions].some(({ failures }) => failures > 0);
      await this.#changed.until(() => this.#hasWork, {
        signal: this.#signal,
        timeoutMs: isResting ? baseMs : maxMs,
      });
      this.#hasWork = false;
      const leaders = await this.#findLeaders();
      for (const [leader, positions] of groupBy(leaders.keys(), (each) => leaders.get(each) as Address))
        if (!this.#busyLeaders.has(leader)) void this.#fetch(leader, positions);
    }
  }

  async #findLeaders(): Promise<Map<Position, Address>> {
    const now = performance.now();
    const due = [...this.#positions].filter(({ isBusy, restsUntil }) => !isBusy && restsUntil <= now);
    const leaders = new Map<Position, Address>();
    for (const [name, positions] of groupBy(due, ({ topic }) => topic)) {
      try {
        const topic = await this.#cluster.topic(name, { signal: this.#signal });
        for (const position of positions) {
          const leader = topic.leaders[position.partition];
          if (topic.id && position.topicId && topic.id !== position.topicId) continue;
          if (leader) leaders.set(position, leader);
          else this.#rest(position, new KafkaError(LEADER_NOT_AVAILABLE, `fetch ${partitionName(position)}`));
        }
      } catch (error) {
        for (const position of positions) this.#rest(position, error);
      }
    }
    return leaders;
  }

  async #fetch(leader: Address, positions: Position[]): Promise<void> {
    const setBusy = (isBusy: boolean): void => {
      this.#busyLeaders[isBusy ? "add" : "delete"](leader);
      for (const position of positions) position.isBusy = isBusy;
    };
    setBusy(true);
    const results: Fetched[] = [];
    let memory: Buffer | undefined;
    const allocate = (bytes: number): Buffer => {
      memory = this.#memoryFor(bytes);
      return memory.subarray(0, bytes);
    };
    try {
      const wait = { signal: this.#signal, waitMs: this.#options.maxWaitMs, allocate };
      const all = await this.#cluster
        .connection(leader, "fetch")
        .call(fetchApi, [this.#options, positions], wait);
      const answers = new Map(all.map((answer) => [partitionName(answer), answer]));
      for (const position of positions) {
        const answer = answers.get(partitionName(position));
        if (answer) await this.#read(position, answer, results).catch((error) => this.#rest(position, error));
      }
    } catch (error) {
      for (const position of positions) this.#rest(position, error);
    }
    const release = (): void => {
      setBusy(false);
      this.#wake();
    };
    // The memory of an answer with no records is dropped, so an idle consumer holds none.
    if (results.length === 0) return release();
    this.#ready.push({ results, memory, release });
    this.#changed.notify();
  }

  async #read(position: Position, answer: FetchAnswer, results: Fetched[]): Promise<void> {
    const { topic, partition, offset: from } = position;
    const name = partitionName(position);
    if (errorId(answer.errorCode) === "OFFSET_OUT_OF_RANGE" && !this.#options.stopsOutOfRange) {
      position.offset = await this.#earliestInsteadOf(position);
      results.push({ topic, partition, from, end: position.offset, batches: [], isOutOfRange: true });
    } else {
      checkAnswer(answer, `fetch ${name} at offset ${from}`);
      const { batches, end, isDamaged } = splitFetch(answer.batches, from, answer.aborted);
      position.offset = end;
      if (end > from) {
        results.push({ topic, partition, from, end, batches });
        this.#positions.delete(position);
        this.#positions.add(position);
      }
      if (isDamaged) {
        const advice =
          "If this lasts, make another replica the leader, or move the group's offset past the batch";
        throw new HowdahError(
          "ERR_INTEGRITY",
          `The batch at offset ${end} of ${name} fails its CRC. ${advice}.`,
        );
      }
    }
    [position.failures, position.beyondSince] = [0, undefined];
    this.#failing.delete(position);
    if (this.#failing.size === 0) this.#listener.working();
  }

  /** A broker that has not yet heard that it lost the leadership has a short log too, so that answer has to last. */
  async #earliestInsteadOf(position: Position): Promise<number> {
    const earliest = await findEnd(this.#cluster, position, "earliest", { signal: this.#signal });
    if (earliest > position.offset) return earliest;
    position.beyondSince ??= performance.now();
    if (performance.now() - position.beyondSince >= this.#cluster.options.requestTimeoutMs) return earliest;
    throw new HowdahError("ERR_KAFKA", `${partitionName(position)} ends before offset ${position.offset}.`);
  }

  #rest(position: Position, error: unknown): void {
    if (this.#signal.aborted) return;
    const { backoff } = this.#cluster.options;
    const restMs = backoffMs(backoff, position.failures++);
    position.restsUntil = performance.now() + restMs;
    this.#cluster.forget(position.topic);
    if (restMs < backoff.maxMs) return;
    this.#failing.add(position);
    this.#listener.failing(error);
  }
}
