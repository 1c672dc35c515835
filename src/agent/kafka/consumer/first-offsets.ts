import type { Abortable } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import type { KafkaCluster, Topic } from "../cluster.ts";
import type { GroupOptions, ZooKeeperAddress } from "../options.ts";
import { partitionName, type TopicPartition } from "../partitions.ts";
import { offsetsInZooKeeper } from "../zookeeper.ts";
import { fetchCommitted, findEnd } from "./offsets.ts";

export interface StartOptions {
  readonly group: GroupOptions;
  readonly startAt: "earliest" | "latest" | "none";
  readonly oldOffsets: ZooKeeperAddress | undefined;
}

/** Decides where to start a partition for which the group has no offset. */
export class FirstOffsets {
  readonly #cluster: KafkaCluster;
  readonly #options: StartOptions;
  /** The topics for which the group had offsets before the last join. Afterwards other members may have added some. */
  #groupTopics = new Set<string>();
  /** The partitions of each topic that there was at the first join. */
  #firstTopics: readonly Topic[] | undefined;

  constructor(cluster: KafkaCluster, options: StartOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  async beforeJoin(options: Abortable): Promise<void> {
    const offsets = await fetchCommitted(this.#cluster, this.#options.group.id, options);
    this.#groupTopics = new Set(Array.from(offsets.values(), ({ topic }) => topic));
  }

  afterJoin(topics: readonly Topic[]): void {
    this.#firstTopics ??= topics;
  }

  /**
   * `auto.offset.reset` is for a topic that is new to the group. A partition or topic that has been added or made anew
   * since is read from its start, or the records that came before this member noticed it would be lost.
   */
  async find(of: TopicPartition, topic: Topic, wasRead: boolean, options: Abortable): Promise<number> {
    const { startAt, oldOffsets, group } = this.#options;
    const isKnown = this.#groupTopics.has(of.topic);
    if (oldOffsets && !isKnown && !wasRead) {
      const offsets = await offsetsInZooKeeper(oldOffsets, { group: group.id, topic: of.topic }, options);
      const old = offsets.get(of.partition);
      if (old !== undefined) return old;
    }
    if (startAt === "none") {
      const message = `Group ${group.id} has no offset for ${partitionName(of)}, and auto.offset.reset is none.`;
      throw new HowdahError("ERR_KAFKA", `${message} Give it one with kafka-consumer-groups.`);
    }
    const first = this.#firstTopics?.find(({ name, id }) => name === topic.name && id === topic.id);
    const isAdded = isKnown || wasRead || of.partition >= (first?.leaders.length ?? 0);
    return findEnd(this.#cluster, of, isAdded ? "earliest" : startAt, options);
  }
}
