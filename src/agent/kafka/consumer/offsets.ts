/** A group's committed offsets, and the ends of partitions. Each function makes one attempt. */
import { listOffsetsV4, offsetCommitV6, offsetFetchV5, offsetFetchV7 } from "#kafka-library";
import { type Abortable, withDeadline } from "../../../base/deadline.ts";
import type { KafkaCluster } from "../cluster.ts";
import type { BrokerConnection } from "../connection.ts";
import { NONE, type PartitionOffset, READ_COMMITTED } from "../data-calls.ts";
import { checkAnswer } from "../errors.ts";
import { byTopic, flatten, partitionName, type TopicPartition } from "../partitions.ts";

const LAG_TIMEOUT_MS = 2000;
const END_TIMESTAMPS = { earliest: -2n, latest: -1n };

export interface CommittedOffset extends PartitionOffset {
  /** Up to 4,096 characters, unless the brokers allow more. */
  readonly metadata: string;
}

/** All of a group's offsets, by `partitionName`. From Kafka 2.5 on, it fails while a transaction is changing one. */
export function fetchCommitted(
  cluster: KafkaCluster,
  group: string,
  options: Abortable,
): Promise<Map<string, CommittedOffset>> {
  async function ask(connection: BrokerConnection): Promise<Map<string, CommittedOffset>> {
    const { api } = (await connection.supports(offsetFetchV7.api, options)) ? offsetFetchV7 : offsetFetchV5;
    const answer = await connection.call(api, [[{ groupId: group, topics: null }], true], options);
    const all = flatten(answer.topics);
    for (const each of [answer, ...all]) checkAnswer(each, `read the offsets of group ${group}`);
    return new Map(
      all
        .filter(({ committedOffset }) => committedOffset >= 0)
        .map(({ topic, partition, committedOffset, metadata }) => [
          partitionName({ topic, partition }),
          { topic, partition, offset: Number(committedOffset), metadata: metadata ?? "" },
        ]),
    );
  }
  return cluster.withCoordinator({ type: "group", key: group }, ask, options);
}

/** A group that has members takes commits only from those, which name themselves and their generation. */
export function commitOffsets(
  cluster: KafkaCluster,
  { group, generationId = NONE, memberId = "" }: { group: string; generationId?: number; memberId?: string },
  offsets: readonly CommittedOffset[],
  options: Abortable,
): Promise<void> {
  async function commit(connection: BrokerConnection): Promise<void> {
    const { topics } = await connection.call(
      offsetCommitV6.api,
      [group, generationId, memberId, null, toCommit(offsets)],
      options,
    );
    for (const each of flatten(topics))
      checkAnswer(each, `commit the offset of ${partitionName(each)} for group ${group}`);
  }
  return cluster.withCoordinator({ type: "group", key: group }, commit, options);
}

/** Offsets as both OffsetCommit and TxnOffsetCommit take them. */
export function toCommit(offsets: readonly CommittedOffset[]) {
  return byTopic(offsets, ({ partition, offset, metadata }) => ({
    partitionIndex: partition,
    committedOffset: BigInt(offset),
    committedLeaderEpoch: NONE,
    committedMetadata: metadata,
  }));
}

/** The first offset that a partition still has, or the one after the last that a reader may see. */
export async function findEnd(
  cluster: KafkaCluster,
  of: TopicPartition,
  end: keyof typeof END_TIMESTAMPS,
  options: Abortable,
): Promise<number> {
  const asked = byTopic([of], ({ partition }) => ({
    partitionIndex: partition,
    currentLeaderEpoch: NONE,
    timestamp: END_TIMESTAMPS[end],
  }));
  try {
    const connection = cluster.connection(await cluster.leader(of, options), "metadata");
    const { topics } = await connection.call(listOffsetsV4.api, [NONE, READ_COMMITTED, asked], options);
    const found = flatten(topics)[0] as listOffsetsV4.ListOffsetResponsePartition;
    checkAnswer(found, `find the ${end} offset of ${partitionName(of)}`);
    return Number(found.offset);
  } catch (error) {
    cluster.forget(of.topic);
    throw error;
  }
}

/** How many offsets a reader has yet to pass from these, or nothing if the brokers do not say soon. */
export function lagOf(
  cluster: KafkaCluster,
  offsets: readonly PartitionOffset[],
): Promise<number | undefined> {
  // These calls get no signal, since one that is given up closes its connection, which the reading shares.
  const lags = offsets.map(async (each) =>
    Math.max((await findEnd(cluster, each, "latest", {})) - each.offset, 0),
  );
  return withDeadline(Promise.all(lags), { timeoutMs: LAG_TIMEOUT_MS, onTimeout: () => undefined }).then(
    (all) => all.reduce((sum, lag) => sum + lag, 0),
    () => undefined,
  );
}
