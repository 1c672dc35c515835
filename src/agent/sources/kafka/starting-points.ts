import { randomUUID } from "node:crypto";
import type { Abortable } from "../../../base/deadline.ts";
import type { SourceContext } from "../../contracts/source.ts";
import type { KafkaCluster } from "../../kafka/cluster.ts";
import { FirstOffsets } from "../../kafka/consumer/first-offsets.ts";
import type { CommittedOffset } from "../../kafka/consumer/offsets.ts";
import { partitionName, type TopicPartition } from "../../kafka/partitions.ts";
import { cursorName, decodeCursor, decodeMark, encodeMark, type PartitionCursor } from "./checkpoint.ts";
import type { KafkaSourceOptions } from "./options.ts";
import type { PartitionStart } from "./partition-progress.ts";

/** Decides where to take up a partition, from the group's offset and the channels' cursors. See `checkpoint.ts`. */
export class StartingPoints {
  readonly firstOffsets: FirstOffsets;
  readonly #cluster: KafkaCluster;
  readonly #context: Pick<SourceContext, "name" | "output" | "report">;
  readonly #options: KafkaSourceOptions;
  /** When this source began to wait for each partition that another agent left open, by its mark. */
  readonly #waitsSince = new Map<string, number>();

  constructor(cluster: KafkaCluster, context: SourceContext, options: KafkaSourceOptions) {
    this.firstOffsets = new FirstOffsets(cluster, options);
    this.#cluster = cluster;
    this.#context = context;
    this.#options = options;
  }

  /** For a partition that is now another member's: the commit that closes it, if this source left it open. */
  closing(committed: CommittedOffset): CommittedOffset | undefined {
    const found = decodeMark(committed.metadata);
    const own = this.#cursorsOf(committed).map((cursor) =>
      cursor?.mark === found?.mark ? cursor : undefined,
    );
    if (!found?.isOpen || !own.some(Boolean)) return undefined;
    const offset = Math.min(...own.map((cursor) => Math.max(cursor?.offset ?? 0, committed.offset)));
    return { ...committed, offset, metadata: encodeMark({ ...found, isOpen: false }) };
  }

  /** Gives nothing while the partition waits for the agent that left it open. */
  async find(
    of: TopicPartition,
    groupOffset: CommittedOffset | undefined,
    options: Abortable,
  ): Promise<PartitionStart | undefined> {
    const { name: source, output } = this.#context;
    const group = this.#options.group.id;
    const topic = await this.#cluster.topic(of.topic, options);
    const idThen = decodeMark(groupOffset?.metadata)?.topicId;
    const committed = idThen && topic.id && idThen !== topic.id ? undefined : groupOffset;
    const found = decodeMark(committed?.metadata);
    const cursors = this.#cursorsOf(of);
    // A group that has no members forgets its offsets after a week. So does one whose topic is deleted, and only the
    // topic's id tells the two apart.
    const own = cursors.map((cursor) =>
      (committed ? cursor?.mark === found?.mark : topic.id && cursor?.topicId === topic.id)
        ? cursor
        : undefined,
    );
    const mark = own.find(Boolean)?.mark;
    if (found?.isOpen && mark === undefined && this.#waitsFor(found.mark, of)) return undefined;
    const offset =
      committed?.offset ??
      (mark === undefined
        ? await this.firstOffsets.find(of, topic, cursors.some(Boolean) || groupOffset !== undefined, options)
        : Math.min(...own.map((cursor) => cursor?.offset ?? Infinity)));
    const name = cursorName(source, of);
    return {
      ...{ topic: of.topic, partition: of.partition, group, topicId: topic.id },
      mark: mark ?? randomUUID(),
      cursorName: name,
      committed: offset,
      channels: output.cursors.map((all, index) => ({
        cursor: all.get(name),
        offset: Math.max(own[index]?.offset ?? 0, offset),
      })),
    };
  }

  /** Each channel's cursor, if it is of this group. */
  #cursorsOf(of: TopicPartition): (PartitionCursor | undefined)[] {
    const name = cursorName(this.#context.name, of);
    return this.#context.output.cursors
      .map((cursors) => decodeCursor(name, cursors.get(name)))
      .map((cursor) => (cursor?.group === this.#options.group.id ? cursor : undefined));
  }

  #waitsFor(mark: string, of: TopicPartition): boolean {
    const { inDoubtTimeoutMs } = this.#options;
    const { report } = this.#context;
    const since = this.#waitsSince.get(mark) ?? performance.now();
    const situation = `The agent that last read ${partitionName(of)} may have stored records that it did not commit`;
    if (performance.now() - since >= inDoubtTimeoutMs) {
      report.warn(`${situation}, and has not come back. They are read again.`);
      this.#waitsSince.delete(mark);
      return false;
    }
    if (!this.#waitsSince.has(mark))
      report.info(`${situation}. Waiting up to ${inDoubtTimeoutMs} ms for it.`);
    this.#waitsSince.set(mark, since);
    return true;
  }
}
