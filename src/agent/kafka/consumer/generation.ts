import { heartbeatV2 } from "#kafka-library";
import { type Abortable, sleep } from "../../../base/deadline.ts";
import type { KafkaCluster, Topic } from "../cluster.ts";
import type { BrokerConnection } from "../connection.ts";
import { checkAnswer, isKafkaError, isTransient } from "../errors.ts";
import type { TopicPartition } from "../partitions.ts";
import { type CommittedOffset, commitOffsets } from "./offsets.ts";

export interface Membership {
  readonly group: string;
  readonly memberId: string;
  readonly generationId: number;
  readonly sessionTimeoutMs: number;
  readonly heartbeatMs: number;
  readonly assigned: readonly TopicPartition[];
  /** The subscribed topics that existed at the join. */
  readonly topics: readonly Topic[];
  /** How often to ask `haveTopicsChanged`. */
  readonly watchMs: number;
  haveTopicsChanged(options: Abortable): Promise<boolean>;
}

/** Whether the group has moved on, so that the member must join again. */
export function isRebalance(error: unknown): boolean {
  return isKafkaError(error, "REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID");
}

/**
 * A member's share of the partitions between two rebalances. When `ended` aborts, the group waits for this member to
 * join again, and the heartbeats go on. So its owner has time to finish its work and commit first.
 */
export class Generation {
  readonly assigned: readonly TopicPartition[];
  readonly topics: readonly Topic[];
  readonly #cluster: KafkaCluster;
  readonly #membership: Membership;
  readonly #ended = new AbortController();
  readonly #stopping = new AbortController();
  readonly #running: Promise<unknown>;

  constructor(cluster: KafkaCluster, membership: Membership) {
    this.assigned = membership.assigned;
    this.topics = membership.topics;
    this.#cluster = cluster;
    this.#membership = membership;
    const { signal } = this.#stopping;
    const tasks = [this.#beat(signal), this.#watchTopics(signal)];
    this.#running = Promise.all(tasks.map((task) => task.finally(() => this.#ended.abort()).catch(() => {})));
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Makes one attempt. A member may commit any partition, also one that is not assigned to it. */
  async commit(offsets: readonly CommittedOffset[], options: Abortable): Promise<void> {
    if (offsets.length === 0) return;
    await this.#endingAtRebalance(commitOffsets(this.#cluster, this.#membership, offsets, options));
  }

  /** Ends the heartbeats. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  async #endingAtRebalance(call: Promise<void>): Promise<void> {
    try {
      await call;
    } catch (error) {
      if (isRebalance(error)) this.#ended.abort();
      throw error;
    }
  }

  /** It returns once the coordinator has given this member up, or must have. The next join says why. */
  async #beat(stopping: AbortSignal): Promise<void> {
    const { group, generationId, memberId, heartbeatMs, sessionTimeoutMs } = this.#membership;
    const beat = async (connection: BrokerConnection): Promise<void> => {
      const answer = await connection.call(heartbeatV2.api, [group, generationId, memberId], {
        signal: stopping,
      });
      checkAnswer(answer, `keep this member in group ${group}`);
    };
    let [pauseMs, expiresAt] = [heartbeatMs, performance.now() + sessionTimeoutMs];
    for (;;) {
      await sleep(pauseMs, { signal: stopping });
      const leftMs = expiresAt - performance.now();
      if (leftMs <= 0) return;
      const expiry = setTimeout(() => this.#ended.abort(), leftMs);
      try {
        await this.#endingAtRebalance(
          this.#cluster.withCoordinator({ type: "group", key: group }, beat, { signal: stopping }),
        );
      } catch (error) {
        if (!isKafkaError(error, "REBALANCE_IN_PROGRESS")) {
          if (!isTransient(error)) return;
          pauseMs = this.#cluster.options.backoff.baseMs;
          continue;
        }
      } finally {
        clearTimeout(expiry);
      }
      [pauseMs, expiresAt] = [heartbeatMs, performance.now() + sessionTimeoutMs];
    }
  }

  /** It returns once there are new topics or partitions to share out. The fetches report an outage. */
  async #watchTopics(signal: AbortSignal): Promise<void> {
    const { watchMs, haveTopicsChanged } = this.#membership;
    do await sleep(watchMs, { signal });
    while (!(await haveTopicsChanged({ signal }).catch(() => false)));
  }
}
