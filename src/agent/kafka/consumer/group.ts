import {
  decodeConsumerProtocolAssignment,
  decodeConsumerProtocolSubscription,
  encodeConsumerProtocolAssignment,
  encodeConsumerProtocolSubscription,
  joinGroupV3,
  joinGroupV4,
  leaveGroupV2,
  syncGroupV2,
} from "#kafka-library";
import type { Abortable } from "../../../base/deadline.ts";
import { NO_BYTES } from "../../../flume/events/encoding.ts";
import type { KafkaCluster, Topic } from "../cluster.ts";
import type { BrokerConnection } from "../connection.ts";
import { checkAnswer, errorId, isKafkaError } from "../errors.ts";
import type { GroupOptions } from "../options.ts";
import { byTopic } from "../partitions.ts";
import { type AssignorName, assign } from "./assignors.ts";
import { Generation, isRebalance } from "./generation.ts";

/** How often to look for a listed topic that does not exist yet. */
const MISSING_TOPIC_MS = 1000;

/** One member of a consumer group, in the classic protocol with eager rebalances, which Flume's client speaks too. */
export class ConsumerGroup {
  readonly #cluster: KafkaCluster;
  readonly #options: GroupOptions;
  #memberId = "";
  #generation: Generation | undefined;

  constructor(cluster: KafkaCluster, options: GroupOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  /** Gives up the last generation's partitions, and waits for the next. */
  async join({ signal }: Abortable): Promise<Generation> {
    await this.#generation?.stop();
    const deadline = { signal, timeoutMs: this.#options.rebalanceTimeoutMs };
    for (;;) {
      try {
        this.#generation = await this.#cluster.retrying(() => this.#join({ signal }), deadline);
        return this.#generation;
      } catch (error) {
        if (!isRebalance(error)) throw error;
        if (isKafkaError(error, "UNKNOWN_MEMBER_ID")) this.#memberId = "";
      }
    }
  }

  /** Lets the others rebalance now. Without it they do so after the session timeout. */
  async leave(options: Abortable): Promise<void> {
    await this.#generation?.stop();
    const memberId = this.#memberId;
    this.#memberId = "";
    if (!memberId) return;
    const leave = (connection: BrokerConnection): Promise<unknown> =>
      connection.call(leaveGroupV2.api, [this.#options.id, [{ memberId }]], options);
    await this.#cluster.withCoordinator({ type: "group", key: this.#options.id }, leave, options);
  }

  async #join(options: Abortable): Promise<Generation> {
    const {
      id: group,
      subscription,
      assignors,
      sessionTimeoutMs,
      rebalanceTimeoutMs,
      heartbeatMs,
    } = this.#options;
    const topics = await this.#subscribed(options);
    const names = "test" in subscription ? topics.map(({ name }) => name) : [...subscription];
    const metadata = encodeConsumerProtocolSubscription({ version: 0, topics: names, userData: NO_BYTES });
    const protocols = assignors.map((name) => ({ name, metadata }));
    const wait = { ...options, waitMs: rebalanceTimeoutMs };

    const joinAndSync = async (connection: BrokerConnection): Promise<Generation> => {
      // From Kafka 2.2 on, a member learns its id before it waits for the rebalance. Without the id, a stop or a lost
      // answer in that wait leaves a member behind, which holds up the group or its partitions for a session.
      const { api } = (await connection.supports(joinGroupV4.api, options)) ? joinGroupV4 : joinGroupV3;
      const join = (): Promise<joinGroupV3.JoinGroupResponse> =>
        connection.call(
          api,
          [group, sessionTimeoutMs, rebalanceTimeoutMs, this.#memberId, null, "consumer", protocols],
          wait,
        );
      let joined = await join();
      if (errorId(joined.errorCode) === "MEMBER_ID_REQUIRED") {
        this.#memberId = joined.memberId;
        joined = await join();
      }
      checkAnswer(joined, `add this member to group ${group}`);
      const { memberId, generationId } = joined;
      this.#memberId = memberId;
      const led = await this.#shareOut(joined, options);
      const synced = await connection.call(
        syncGroupV2.api,
        [group, generationId, memberId, null, null, null, led.assignments],
        wait,
      );
      checkAnswer(synced, `assign the partitions of group ${group}`);
      const assigned = decodeConsumerProtocolAssignment(synced.assignment).assignedPartitions.flatMap(
        ({ topic, partitions }) => partitions.map((partition) => ({ topic, partition })),
      );
      const { metadataMaxAgeMs } = this.#cluster.options;
      return new Generation(this.#cluster, {
        ...{ group, memberId, generationId, sessionTimeoutMs, heartbeatMs, assigned, topics },
        watchMs:
          topics.length < names.length ? Math.min(MISSING_TOPIC_MS, metadataMaxAgeMs) : metadataMaxAgeMs,
        haveTopicsChanged: async (abortable) =>
          differ(topics, await this.#subscribed(abortable)) ||
          (led.names.length > 0 && differ(led.topics, await this.#cluster.topics(led.names, abortable))),
      });
    };
    return this.#cluster.withCoordinator({ type: "group", key: group }, joinAndSync, options);
  }

  async #subscribed(options: Abortable): Promise<Topic[]> {
    const { subscription } = this.#options;
    if (!("test" in subscription)) return this.#cluster.topics(subscription, options);
    return (await this.#cluster.topics(undefined, options)).filter(({ name }) => subscription.test(name));
  }

  /** Only the group's leader is told of the members. It also watches their topics for them. */
  async #shareOut(
    { members, protocolName }: joinGroupV3.JoinGroupResponse,
    options: Abortable,
  ): Promise<{ names: string[]; topics: Topic[]; assignments: syncGroupV2.SyncGroupRequestAssignment[] }> {
    const subscriptions = new Map(
      members.map(({ memberId, metadata }) => [
        memberId,
        decodeConsumerProtocolSubscription(metadata).topics,
      ]),
    );
    const names = [...new Set([...subscriptions.values()].flat())];
    const topics = names.length === 0 ? [] : await this.#cluster.topics(names, options);
    const sizes = new Map(topics.map(({ name, leaders }) => [name, leaders.length]));
    const assignments = Array.from(
      assign(protocolName as AssignorName, subscriptions, sizes),
      ([memberId, share]) => {
        const assignedPartitions = byTopic(share, ({ partition }) => partition).map(
          ({ name, partitions }) => ({
            topic: name,
            partitions,
          }),
        );
        const assignment = encodeConsumerProtocolAssignment({
          version: 0,
          assignedPartitions,
          userData: NO_BYTES,
        });
        return { memberId, assignment };
      },
    );
    return { names, topics, assignments };
  }
}

function differ(before: readonly Topic[], now: readonly Topic[]): boolean {
  const shapeOf = (topics: readonly Topic[]): string =>
    topics
      .map(({ name, id, leaders }) => `${name} ${id} ${leaders.length}`)
      .sort()
      .join();
  return shapeOf(before) !== shapeOf(now);
}
