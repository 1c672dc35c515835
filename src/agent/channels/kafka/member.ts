import { setMaxListeners } from "node:events";
import { Condition } from "../../../base/condition.ts";
import { type Abortable, sleep, watchSignal } from "../../../base/deadline.ts";
import type { ChannelContext, TakeOptions } from "../../contracts/channel.ts";
import type { CursorTake } from "../../contracts/cursors.ts";
import type { ShareListener } from "../../contracts/reassignment.ts";
import { KafkaCluster } from "../../kafka/cluster.ts";
import { describeShare, reportJump } from "../../kafka/consumer/announcements.ts";
import { type Fetched, Fetcher } from "../../kafka/consumer/fetcher.ts";
import { FirstOffsets } from "../../kafka/consumer/first-offsets.ts";
import { type Generation, isRebalance } from "../../kafka/consumer/generation.ts";
import { ConsumerGroup } from "../../kafka/consumer/group.ts";
import { findEnd, lagOf } from "../../kafka/consumer/offsets.ts";
import { openShare } from "./open-share.ts";
import type { KafkaChannelOptions } from "./options.ts";
import { eventsOfFetch } from "./records.ts";
import type { KafkaShare } from "./share.ts";

/** How long a rebalance waits for the sinks to finish their batches and files. */
const REVOKE_MS = 30_000;
/** How long a stop waits for the group's coordinator. */
const LEAVE_MS = 5000;
/** An idle share commits this often, since the overflow of its cursors would expire. */
const REFRESH_MS = 3_600_000;

/** A generation whose sinks are open. It has no share if the group has more members than partitions. */
interface Lending {
  readonly share: KafkaShare | undefined;
  readonly ended: AbortSignal;
}

/** The channel's member of its consumer group. For each generation it opens a share, and feeds it until the next. */
export class ChannelMember {
  readonly #context: ChannelContext;
  readonly #options: KafkaChannelOptions;
  readonly #sinks: ShareListener;
  readonly #cluster: KafkaCluster;
  readonly #group: ConsumerGroup;
  readonly #firstOffsets: FirstOffsets;
  readonly #changed = new Condition();
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  #share: KafkaShare | undefined;
  #lending: Lending | undefined;
  #announced: string | undefined;

  constructor(context: ChannelContext, options: KafkaChannelOptions, sinks: ShareListener) {
    this.#context = context;
    this.#options = options;
    this.#sinks = sinks;
    this.#cluster = new KafkaCluster(options.takes.cluster, (error) => this.#failing(error));
    this.#group = new ConsumerGroup(this.#cluster, options.takes.group);
    this.#firstOffsets = new FirstOffsets(this.#cluster, options.takes);
    this.#running = this.#run(this.#stopping.signal);
  }

  get share(): KafkaShare | undefined {
    return this.#share;
  }

  lag(): Promise<number | undefined> {
    return lagOf(this.#cluster, this.#share?.checkpoints ?? []);
  }

  take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined> {
    return this.#withShare(options, async (share, signal) => {
      if (share) return share.take(maxEvents, { ...options, signal });
      await sleep(options.timeoutMs, { signal });
    });
  }

  async emptied(options: Abortable): Promise<void> {
    await this.#withShare({ ...options, timeoutMs: Infinity }, async (share, signal) => {
      const ends = new Map<number, number>();
      for (const each of share?.checkpoints ?? []) {
        const find = (): Promise<number> => findEnd(this.#cluster, each, "latest", { signal });
        ends.set(each.partition, await this.#cluster.retrying(find, { signal, timeoutMs: Infinity }));
      }
      await share?.reached(ends, { signal });
    });
  }

  async leave(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    await this.#group.leave({ signal: AbortSignal.timeout(LEAVE_MS) }).catch(() => {});
    this.#cluster.close();
  }

  /** Does `work` with the present share, and again with the next if a rebalance cuts it short. */
  async #withShare<T>(
    wait: Abortable & { timeoutMs: number },
    work: (share: KafkaShare | undefined, signal: AbortSignal) => Promise<T>,
  ): Promise<T | undefined> {
    const isLending = (): boolean => this.#lending?.ended.aborted === false;
    while (await this.#changed.until(isLending, wait)) {
      if (!isLending()) continue;
      const { share, ended } = this.#lending as Lending;
      const either = new AbortController();
      const unwatch = abortWith(either, [ended, wait.signal]);
      try {
        return await work(share, either.signal);
      } catch (error) {
        wait.signal?.throwIfAborted();
        if (!ended.aborted) throw error;
      } finally {
        unwatch();
      }
    }
    return undefined;
  }

  async #run(signal: AbortSignal): Promise<void> {
    const { group, cluster } = this.#options.takes;
    while (!signal.aborted) {
      try {
        const deadline = { signal, timeoutMs: group.sessionTimeoutMs };
        await this.#cluster.retrying(() => this.#firstOffsets.beforeJoin({ signal }), deadline);
        const generation = await this.#group.join({ signal });
        this.#firstOffsets.afterJoin(generation.topics);
        await this.#serve(generation);
      } catch (error) {
        if (signal.aborted || isRebalance(error)) continue;
        this.#failing(error);
        await sleep(cluster.backoff.maxMs, { signal }).catch(() => {});
      }
    }
  }

  /** Returns once the generation is over for this member, and its sinks are closed. */
  async #serve(generation: Generation): Promise<void> {
    const { report } = this.#context;
    const { group } = this.#options.takes;
    const ending = new AbortController();
    const { signal } = ending;
    setMaxListeners(0, signal);
    const unwatch = abortWith(ending, [generation.ended, this.#stopping.signal]);
    let failure: { error: unknown } | undefined;
    const fail = (error: unknown): void => {
      if (!signal.aborted) failure = { error };
      ending.abort();
    };
    const announcement = describeShare(generation.assigned, group.id);
    if (announcement !== this.#announced) report.info(announcement);
    this.#announced = announcement;
    let share: KafkaShare | undefined;
    try {
      const parts = { cluster: this.#cluster, firstOffsets: this.#firstOffsets, group, report };
      share = await openShare(generation, { ...parts, onLost: fail }, { signal });
      this.#share = share;
      if (share) await this.#sinks.assigned(share);
      this.#lending = { share, ended: signal };
      this.#changed.notify();
      report.working("Kafka works again.");
      await (share ? this.#feed(share, signal) : sleep(Infinity, { signal }));
    } catch (error) {
      fail(error);
    }
    [this.#share, this.#lending] = [undefined, undefined];
    const outOfTime = AbortSignal.timeout(Math.min(REVOKE_MS, group.rebalanceTimeoutMs >> 1));
    if (share) await this.#sinks.revoked(outOfTime);
    await share?.end();
    unwatch();
    if (failure) throw failure.error;
  }

  async #feed(share: KafkaShare, signal: AbortSignal): Promise<void> {
    const { checkpoints } = share;
    const listener = {
      failing: (error: unknown) => this.#failing(error),
      working: () => this.#context.report.working("Kafka works again."),
    };
    const fetcher = new Fetcher(this.#cluster, this.#options.takes.fetch, listener, signal);
    for (const each of checkpoints) fetcher.add(each, each.topicId);
    const delivered = new Map(checkpoints.map((each) => [each.partition, each.delivered]));
    const refresh = setInterval(() => share.save().catch(() => {}), REFRESH_MS);
    try {
      for (;;) {
        for (const fetched of await fetcher.next(Infinity)) {
          const { partition, from, end, isOutOfRange } = fetched;
          if (isOutOfRange) reportJump(this.#context.report, fetched);
          if (end < from) {
            delivered.delete(partition);
            share.rewind(partition, end);
          }
          const spans = delivered.get(partition)?.filter((span) => span.end > from) ?? [];
          const isDelivered = (offset: number): boolean =>
            spans.length > 0 && spans.some((span) => offset >= span.start && offset < span.end);
          await this.#offer(share, fetched, isDelivered, signal);
        }
      }
    } finally {
      clearInterval(refresh);
    }
  }

  async #offer(
    share: KafkaShare,
    fetched: Fetched,
    isDelivered: (offset: number) => boolean,
    signal: AbortSignal,
  ): Promise<void> {
    for await (const events of eventsOfFetch(fetched, this.#options.isFlumeEvent, isDelivered)) {
      await share.room({ signal });
      if (events.rejected.length > 0) await this.#context.setAside(events.rejected, { signal });
      share.offer(fetched.partition, events);
    }
  }

  #failing(error: unknown): void {
    this.#context.report.failing(error, "It keeps trying.");
  }
}

/** Unlike `AbortSignal.any`, leaves nothing behind on a signal that lives long. */
function abortWith(follower: AbortController, signals: readonly (AbortSignal | undefined)[]): () => void {
  if (signals.some((signal) => signal?.aborted)) follower.abort();
  const unwatch = signals.map((signal) => signal && watchSignal(signal, () => follower.abort()));
  return () => {
    for (const stop of unwatch) stop?.();
  };
}
