/**
 * Keeps a share's checkpoint in its group's offsets.
 *
 * A sink's cursors must change atomically with the offsets, and only while this agent owns the partitions. One
 * OffsetCommit does both: the coordinator writes all its partitions as one batch, and refuses an old generation. So the
 * cursors ride in the metadata of the share's first partition, and whoever gets that partition next inherits them.
 *
 * The brokers limit that metadata, by default to 4,096 characters, and refuse only the partition that is over. That
 * would move the other offsets without the cursors, so the limit is measured first. What does not fit is compressed.
 * What still does not fit is written beforehand to the offsets of other groups, in two alternating sets, and the
 * commit names the set. docs/formats.md has the format.
 */
import { createHash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Abortable } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import { isCount } from "../../common/cursor-json.ts";
import type { Cursors, Span } from "../../contracts/cursors.ts";
import type { CommittedOffset } from "../../kafka/consumer/offsets.ts";
import type { PartitionOffset } from "../../kafka/data-calls.ts";
import { isKafkaError } from "../../kafka/errors.ts";
import { partitionName, type TopicPartition } from "../../kafka/partitions.ts";

const HEAD = "howdah.channel.1";
const LIMITS = [4096, 2048, 1024, 512, 256];
const MAX_INFLATED_BYTES = 64 * 1024 * 1024;

export interface PartitionCheckpoint extends PartitionOffset {
  /** Tells an offset of a deleted topic from one of the topic that has its name now. */
  readonly topicId: string | undefined;
  /** The offsets past `offset` that are delivered too, since takes can be committed in any order. */
  readonly delivered: readonly Span[];
  readonly cursors: Cursors;
}

/** The calls to Kafka. Each is repeated through transient failures. */
export interface OffsetCalls {
  /** For the share's own group, as its member. */
  commit(offsets: readonly CommittedOffset[]): Promise<void>;
  commitTo(group: string, offset: CommittedOffset): Promise<void>;
  metadataOf(group: string, partition: TopicPartition, options: Abortable): Promise<string | undefined>;
}

export class ShareCheckpoints {
  readonly #calls: OffsetCalls;
  readonly #overflowPrefix: string;
  #limit = 0;
  #saves = 0;

  /** No other share may have the same `overflowPrefix`, since commits to those groups are not fenced. */
  constructor(calls: OffsetCalls, overflowPrefix: string) {
    this.#calls = calls;
    this.#overflowPrefix = overflowPrefix;
  }

  /** The metadata of Flume, or of any other client, gives no cursors. `onLost` hears of overflow that has expired. */
  async load(
    committed: CommittedOffset,
    onLost: () => void,
    options: Abortable,
  ): Promise<PartitionCheckpoint> {
    const { topic, partition, offset, metadata } = committed;
    const bare = { topic, partition, offset, topicId: undefined, delivered: [], cursors: new Map() };
    if (!metadata.startsWith("howdah.channel.")) return bare;
    try {
      const [, id, form, text = ""] = /^howdah\.channel\.1 (\S+) (\w+) (.*)$/s.exec(metadata) as string[];
      const topicId = id === "-" ? undefined : id;
      const packed = form === "overflow" ? await this.#readOverflow(committed, text, options) : text;
      if (packed === undefined) {
        onLost();
        return { ...bare, topicId };
      }
      const { delivered = [], cursors = [] } = JSON.parse(form === "json" ? text : inflate(packed));
      if (
        !delivered.flat().every(isCount) ||
        !cursors.flat().every((each: unknown) => typeof each === "string")
      )
        throw new TypeError("Wrong types");
      const spans = (delivered as [number, number][]).map(([start, end]) => ({ start, end }));
      return { ...bare, topicId, delivered: spans, cursors: new Map(cursors) };
    } catch (cause) {
      if (cause instanceof HowdahError || options.signal?.aborted) throw cause;
      throw new HowdahError(
        "ERR_MALFORMED",
        `The checkpoint in the offset of ${partitionName(committed)} is not one that this release writes. Upgrade howdah, or set the offset with kafka-consumer-groups.`,
        { cause },
      );
    }
  }

  /** Commits an offset again as it is, padded with blanks, to find how much metadata the brokers take. */
  async measureLimit(committed: CommittedOffset): Promise<void> {
    for (const limit of LIMITS) {
      try {
        await this.#calls.commit([{ ...committed, metadata: committed.metadata.trimEnd().padEnd(limit) }]);
        this.#limit = limit;
        return;
      } catch (error) {
        if (!isKafkaError(error, "OFFSET_METADATA_TOO_LARGE") || limit === LIMITS.at(-1)) throw error;
      }
    }
  }

  /** One at a time, and none after a failure. */
  async save(checkpoints: readonly PartitionCheckpoint[]): Promise<void> {
    const offsets = await Promise.all(checkpoints.map((each) => this.#encode(each)));
    await this.#calls.commit(offsets);
    this.#saves++;
  }

  async #encode(checkpoint: PartitionCheckpoint): Promise<CommittedOffset> {
    const { topic, partition, offset, topicId = "-", delivered, cursors } = checkpoint;
    const withMetadata = (metadata: string): CommittedOffset => ({ topic, partition, offset, metadata });
    const inForm = (form: string, text: string): CommittedOffset =>
      withMetadata(`${HEAD} ${topicId} ${form} ${text}`);
    const json = JSON.stringify({
      ...(delivered.length > 0 && { delivered: delivered.map(({ start, end }) => [start, end]) }),
      ...(cursors.size > 0 && { cursors: [...cursors] }),
    });
    const plain = inForm("json", json);
    if (Buffer.byteLength(plain.metadata) <= this.#limit) return plain;
    const packed = deflateRawSync(json).toString("base64");
    const deflated = inForm("deflate", packed);
    if (deflated.metadata.length <= this.#limit) return deflated;
    const set = `${this.#overflowPrefix}-${this.#saves % 2}`;
    const count = Math.ceil(packed.length / this.#limit);
    const reference = inForm("overflow", JSON.stringify({ set, count, hash: hashOf(packed) }));
    if (Buffer.byteLength(reference.metadata) > this.#limit)
      throw new HowdahError(
        "ERR_KAFKA",
        "The group's name leaves its cursors no room. Raise the brokers' offset.metadata.max.bytes.",
      );
    const pieces = Array.from({ length: count }, (_, at) =>
      packed.slice(at * this.#limit, (at + 1) * this.#limit),
    );
    await Promise.all(pieces.map((piece, at) => this.#calls.commitTo(`${set}-${at}`, withMetadata(piece))));
    return reference;
  }

  async #readOverflow(
    of: TopicPartition,
    reference: string,
    options: Abortable,
  ): Promise<string | undefined> {
    const { set, count, hash } = JSON.parse(reference);
    let packed = "";
    for (let at = 0; at < count; at++) {
      const piece = await this.#calls.metadataOf(`${set}-${at}`, of, options);
      if (piece === undefined) return undefined;
      packed += piece;
    }
    return hashOf(packed) === hash ? packed : undefined;
  }
}

function inflate(packed: string): string {
  return inflateRawSync(Buffer.from(packed, "base64"), { maxOutputLength: MAX_INFLATED_BYTES }).toString();
}

function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
