import type { Abortable } from "../../../base/deadline.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { KafkaCluster } from "../../kafka/cluster.ts";
import type { FirstOffsets } from "../../kafka/consumer/first-offsets.ts";
import type { Generation } from "../../kafka/consumer/generation.ts";
import { commitOffsets, fetchCommitted } from "../../kafka/consumer/offsets.ts";
import type { GroupOptions } from "../../kafka/options.ts";
import { partitionName } from "../../kafka/partitions.ts";
import { newEpoch } from "../rules.ts";
import { type OffsetCalls, type PartitionCheckpoint, ShareCheckpoints } from "./checkpoints.ts";
import { KafkaShare } from "./share.ts";

interface ShareParts {
  readonly cluster: KafkaCluster;
  readonly firstOffsets: FirstOffsets;
  readonly group: GroupOptions;
  readonly report: Reporter;
  onLost(error: unknown): void;
}

/** Reads the checkpoints of a generation's partitions, and commits them as one. It gives nothing if there are none. */
export async function openShare(
  generation: Generation,
  { cluster, firstOffsets, group, report, onLost }: ShareParts,
  { signal }: Abortable,
): Promise<KafkaShare | undefined> {
  // By the end of this time, the group has given up a member that cannot reach its coordinator.
  const retrying = <T>(attempt: () => Promise<T>, options: Abortable = {}): Promise<T> =>
    cluster.retrying(attempt, { ...options, timeoutMs: group.sessionTimeoutMs });
  // A commit is never cut short: the sinks commit on through a rebalance, and need to know the outcome.
  const calls: OffsetCalls = {
    commit: (offsets) => retrying(() => generation.commit(offsets, {})),
    commitTo: (other, offset) => retrying(() => commitOffsets(cluster, { group: other }, [offset], {})),
    metadataOf: async (other, of, options) =>
      (await retrying(() => fetchCommitted(cluster, other, options), options)).get(partitionName(of))
        ?.metadata,
  };
  const epoch = newEpoch();
  const store = new ShareCheckpoints(calls, `${group.id}-howdah-${epoch.slice(0, 12)}`);
  const offsets = await retrying(() => fetchCommitted(cluster, group.id, { signal }), { signal });
  const checkpoints: PartitionCheckpoint[] = [];
  for (const of of generation.assigned) {
    const name = partitionName(of);
    const topic = await retrying(() => cluster.topic(of.topic, { signal }), { signal });
    const committed = offsets.get(name);
    const onExpired = (): void =>
      report.gaveUp(
        `Kafka no longer has the cursors that go with the offset of ${name}. Files that their agent had open stay unfinished, and some events may be repeated.`,
      );
    const found = committed && (await store.load(committed, onExpired, { signal }));
    const isOfThisTopic = found && (!found.topicId || !topic.id || found.topicId === topic.id);
    const first = (): Promise<number> => firstOffsets.find(of, topic, found !== undefined, { signal });
    const start = isOfThisTopic ? found : { offset: await retrying(first, { signal }), delivered: [] };
    const checkpoint = { ...of, ...start, topicId: topic.id, cursors: found?.cursors ?? new Map() };
    if (checkpoints.push(checkpoint) === 1)
      await store.measureLimit(committed ?? { ...of, offset: start.offset, metadata: "" });
  }
  if (checkpoints.length === 0) return undefined;
  const share = new KafkaShare({
    epoch,
    checkpoints,
    onLost,
    async save(all): Promise<void> {
      const start = performance.now();
      await store.save(all);
      report.count("KafkaCommitTimer", Math.round(performance.now() - start));
    },
  });
  await share.save();
  return share;
}
