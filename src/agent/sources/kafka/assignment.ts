import { setMaxListeners } from "node:events";
import { type Abortable, sleep, untilAborted, watchSignal } from "../../../base/deadline.ts";
import type { SourceContext } from "../../contracts/source.ts";
import type { KafkaCluster } from "../../kafka/cluster.ts";
import { Fetcher } from "../../kafka/consumer/fetcher.ts";
import { type Generation, isRebalance } from "../../kafka/consumer/generation.ts";
import { type CommittedOffset, fetchCommitted, findEnd } from "../../kafka/consumer/offsets.ts";
import { isTransient } from "../../kafka/errors.ts";
import { partitionName, type TopicPartition } from "../../kafka/partitions.ts";
import { topicCursorName } from "../../kafka/topic-cursors.ts";
import { cursorName, cursorPrefix } from "./checkpoint.ts";
import { RecordFeed } from "./feed.ts";
import type { KafkaSourceOptions } from "./options.ts";
import { PartitionProgress } from "./partition-progress.ts";
import type { StartingPoints } from "./starting-points.ts";

/** The pause between two commits, and between two looks at a partition that another agent left open. */
const PAUSE_MS = 250;
const CATCH_UP_PAUSE_MS = 2000;

export interface AssignmentParts {
  readonly cluster: KafkaCluster;
  readonly starts: StartingPoints;
  readonly context: SourceContext;
  readonly options: KafkaSourceOptions;
}

/** Reads the partitions that one generation of the group gave this source, and hands them back with nothing in doubt. */
export class Assignment {
  readonly #parts: AssignmentParts;
  readonly #generation: Generation;
  readonly #partitions = new Map<string, PartitionProgress>();
  /** For a source that stops at the end: where each partition that is not read yet ended. */
  readonly #ends = new Map<string, number>();
  readonly #ending = new AbortController();
  readonly #feed: RecordFeed;
  #committing: Promise<unknown> = Promise.resolve();
  #caughtUpAt = -Infinity;
  #isCatchingUp = false;
  #failure: { error: unknown } | undefined;

  constructor(generation: Generation, parts: AssignmentParts) {
    const { signal } = this.#ending;
    setMaxListeners(0, signal);
    this.#parts = parts;
    this.#generation = generation;
    this.#feed = new RecordFeed(parts.context, parts.options, { signal, fail: (error) => this.#fail(error) });
  }

  /** For each partition that it reads, the offset before which the records are safe. */
  get offsets(): CommittedOffset[] {
    return Array.from(this.#partitions.values(), (progress) => progress.toCommit(false));
  }

  /** The ends of the partitions are looked up only while somebody asks this. */
  caughtUpAt(): number {
    if (!this.#isCatchingUp && this.#partitions.size === this.#generation.assigned.length) {
      this.#isCatchingUp = true;
      // The fetcher reports a broker that is away.
      void this.#catchUp()
        .catch(() => {})
        .finally(() => {
          this.#isCatchingUp = false;
        });
    }
    return this.#caughtUpAt;
  }

  /** Resolves at a rebalance or a stop, with no put under way. It gives true if it has drained its partitions. */
  async read(stopping: AbortSignal): Promise<boolean> {
    const { cluster, context, options } = this.#parts;
    const { signal } = this.#ending;
    const startedAt = Date.now();
    const causes = [stopping, this.#generation.ended];
    const unwatch = causes.map((each) => watchSignal(each, () => this.#ending.abort()));
    if (causes.some(({ aborted }) => aborted)) this.#ending.abort();
    const listener = {
      failing: (error: unknown) => context.report.failing(error, "It keeps trying."),
      working: () => context.report.working("Reading again."),
    };
    const fetcher = new Fetcher(cluster, options.fetch, listener, signal);
    if (context.drain)
      for (const each of this.#generation.assigned) this.#ends.set(partitionName(each), Infinity);
    const tasks = [this.#takeUp(fetcher), this.#keepCommitting()].map((task) =>
      task.catch((error: unknown) => this.#fail(error)),
    );
    await this.#store(fetcher).catch((error: unknown) => this.#fail(error));
    const isDrained = !signal.aborted;
    if (isDrained) this.#caughtUpAt = startedAt;
    this.#ending.abort();
    await Promise.all([this.#feed.settled(), ...tasks]);
    for (const stop of unwatch) stop();
    if (this.#failure) throw this.#failure.error;
    return isDrained;
  }

  /** Waits a while for the sinks of a memory channel, since the next reader would repeat what they have not had. */
  async delivered(options: Abortable & { timeoutMs: number }): Promise<void> {
    let isDelivered = false;
    this.#parts.context.output.whenSafe(() => {
      isDelivered = true;
      this.#feed.changed.notify();
    });
    await this.#feed.changed.until(() => isDelivered, options);
  }

  /** Commits the last offsets, and marks them as final. If the group has moved on, the next join does that. */
  async handOver({ signal, timeoutMs }: Abortable & { timeoutMs: number }): Promise<void> {
    await untilAborted(this.#committing, signal);
    const { offsets } = this;
    await this.#parts.cluster.retrying(() => this.#generation.commit(offsets, { signal }), {
      signal,
      timeoutMs,
    });
  }

  async #catchUp(): Promise<void> {
    const { signal } = this.#ending;
    const askedAt = Date.now();
    const partitions = [...this.#partitions.values()];
    signal.throwIfAborted();
    const ends = await Promise.all(
      partitions.map((each) => findEnd(this.#parts.cluster, each, "latest", { signal })),
    );
    const hasReached = (): boolean => partitions.every(({ safe }, index) => safe >= (ends[index] as number));
    // A backlog takes as long as it takes. A rebalance or a stop ends the wait.
    await this.#feed.changed.until(hasReached, { signal, timeoutMs: Infinity });
    this.#caughtUpAt = askedAt;
    await sleep(CATCH_UP_PAUSE_MS, { signal });
  }

  #fail(error: unknown): void {
    if (!this.#ending.signal.aborted && !isRebalance(error)) this.#failure = { error };
    this.#ending.abort();
  }

  async #store(fetcher: Fetcher): Promise<void> {
    const { drain } = this.#parts.context;
    const isAtEnd = ([name, end]: [string, number]): boolean =>
      (this.#partitions.get(name)?.position ?? -1) >= end;
    while (!drain || ![...this.#ends].every(isAtEnd)) {
      for (const fetched of await fetcher.next(drain ? PAUSE_MS : Infinity))
        await this.#feed.store(this.#partitions.get(partitionName(fetched)) as PartitionProgress, fetched);
    }
    await this.#feed.settled();
  }

  /** Starts each partition as soon as no other agent can have stored records past the group's offset. */
  async #takeUp(fetcher: Fetcher): Promise<void> {
    const { cluster, starts, options, context } = this.#parts;
    const { signal } = this.#ending;
    const readOffsets = (): Promise<Map<string, CommittedOffset>> =>
      this.#retrying(() => fetchCommitted(cluster, options.group.id, { signal }));
    let offsets = await readOffsets();
    await this.#letGoOfOthers(offsets);
    if (this.#generation.assigned.length === 0) context.report.working("In the group again.");
    for (let waiting = this.#generation.assigned; ; offsets = await readOffsets()) {
      const begun: PartitionProgress[] = [];
      for (const each of waiting) {
        const start = await this.#retrying(() =>
          starts.find(each, offsets.get(partitionName(each)), { signal }),
        );
        if (start) begun.push(new PartitionProgress(start));
      }
      await this.#begin(begun, fetcher);
      waiting = waiting.filter((each) => !this.#partitions.has(partitionName(each)));
      if (waiting.length === 0) return;
      await sleep(PAUSE_MS, { signal });
    }
  }

  /** Closes the partitions that this source left open and that are now another's, and drops their cursors. */
  async #letGoOfOthers(offsets: Map<string, CommittedOffset>): Promise<void> {
    const { cluster, starts, context } = this.#parts;
    const { assigned } = this.#generation;
    const { signal } = this.#ending;
    const nameOf = (each: TopicPartition): string => cursorName(context.name, each);
    const kept = new Set(assigned.map(nameOf));
    const closing = [...offsets.values()].flatMap((each) =>
      kept.has(nameOf(each)) ? [] : (starts.closing(each) ?? []),
    );
    await this.#retrying(() => this.#commit(closing));
    const clusterId = await this.#retrying(() => cluster.id({ signal }));
    const prefix = cursorPrefix(context.name);
    await context.output.setCursors((current) => [
      ...[...current.keys()]
        .filter((name) => name.startsWith(prefix) && !kept.has(name))
        .map((name) => [name, undefined] as const),
      ...[...new Set(assigned.map(({ topic }) => topic))].map(
        (topic) => [topicCursorName(clusterId, topic), "1"] as const,
      ),
    ]);
  }

  /** The mark goes into the cursors before the group has it, so that this source always knows its own. */
  async #begin(partitions: readonly PartitionProgress[], fetcher: Fetcher): Promise<void> {
    const { cluster, context } = this.#parts;
    const { signal } = this.#ending;
    await Promise.all(partitions.map((progress) => this.#feed.mark(progress)));
    for (const progress of partitions) this.#partitions.set(partitionName(progress), progress);
    await this.#retrying(() => this.#commitOpen(partitions));
    for (const progress of partitions) {
      const { topic, partition, position, topicId } = progress;
      if (context.drain)
        this.#ends.set(
          partitionName(progress),
          await this.#retrying(() => findEnd(cluster, progress, "latest", { signal })),
        );
      fetcher.add({ topic, partition, offset: position }, topicId);
    }
  }

  async #keepCommitting(): Promise<void> {
    const { signal } = this.#ending;
    const behind = (): PartitionProgress[] =>
      [...this.#partitions.values()].filter(({ safe, committed }) => safe !== committed);
    for (;;) {
      await sleep(PAUSE_MS, { signal });
      // The fetches go on through a coordinator's outage, which the heartbeats put an end to.
      await this.#commitOpen(behind()).catch((error: unknown) =>
        isTransient(error) ? undefined : Promise.reject(error),
      );
    }
  }

  async #commitOpen(partitions: readonly PartitionProgress[]): Promise<void> {
    const { output, report } = this.#parts.context;
    if (partitions.length === 0) return;
    // What only a memory channel has is gone with its agent, so nobody need wait for that.
    const offsets = partitions.map((progress) => progress.toCommit(output.persistsCursors));
    const start = performance.now();
    await this.#commit(offsets);
    report.count("KafkaCommitTimer", Math.round(performance.now() - start));
    for (const [index, progress] of partitions.entries())
      progress.committed = (offsets[index] as CommittedOffset).offset;
  }

  /** Commits take turns and are never cut short, since one that arrived late would move the group's offset back. */
  #commit(offsets: readonly CommittedOffset[]): Promise<void> {
    const { signal } = this.#ending;
    const commit = this.#committing.then(() =>
      signal.aborted ? undefined : this.#generation.commit(offsets, {}),
    );
    this.#committing = commit.catch(() => {});
    return untilAborted(commit, signal);
  }

  #retrying<T>(attempt: () => Promise<T>): Promise<T> {
    const { cluster, options } = this.#parts;
    return cluster.retrying(attempt, {
      signal: this.#ending.signal,
      timeoutMs: options.group.rebalanceTimeoutMs,
    });
  }
}
