import { HowdahError } from "../../../base/errors.ts";
import type { OutputOptions } from "../../contracts/source.ts";
import type { CommittedOffset } from "../../kafka/consumer/offsets.ts";
import type { TopicPartition } from "../../kafka/partitions.ts";
import { encodeCursor, encodeMark, type PartitionCursor } from "./checkpoint.ts";

export interface PartitionStart extends TopicPartition, Omit<PartitionCursor, "offset"> {
  readonly cursorName: string;
  /** The group's offset, or the one to give it. */
  readonly committed: number;
  /** For each channel, its cursor as it is stored, and the next offset that it needs. */
  readonly channels: readonly { readonly cursor: string | undefined; readonly offset: number }[];
}

type CursorChange = Required<Pick<OutputOptions, "cursors" | "alreadyHeld">>;

/** How far one partition has got in each of a source's channels, counting the puts that are under way. */
export class PartitionProgress implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  readonly topicId: string | undefined;
  /** The events before this offset would outlive the process. */
  safe: number;
  /** What the group was last told. */
  committed: number;
  readonly #start: PartitionStart;
  readonly #channels: { cursor: string | undefined; offset: number }[];

  constructor(start: PartitionStart) {
    this.topic = start.topic;
    this.partition = start.partition;
    this.topicId = start.topicId;
    this.safe = start.committed;
    this.committed = start.committed;
    this.#start = start;
    this.#channels = start.channels.map((channel) => ({ ...channel }));
  }

  /** The next offset that some channel needs. */
  get position(): number {
    return Math.min(...this.#channels.map(({ offset }) => offset));
  }

  /** The next offset at which a channel that is ahead joins in. A put must not reach across it. */
  get boundary(): number {
    const { position } = this;
    return Math.min(...this.#channels.map(({ offset }) => (offset > position ? offset : Infinity)));
  }

  /** For a put of the events up to `end`, into the channels that lack them. */
  advance(end: number): CursorChange {
    return this.#change(end, ({ offset }) => offset < end);
  }

  /** For a put with no events, which moves every channel, also backwards. */
  moveTo(offset: number): CursorChange {
    return this.#change(offset, () => true);
  }

  /** For puts with no events, which give every channel a cursor with this partition's mark. */
  markChannels(): CursorChange[] {
    const offsets = new Set(this.#channels.map(({ offset }) => offset));
    return Array.from(offsets, (offset) => {
      const cursor = encodeCursor({ ...this.#start, offset });
      return this.#change(offset, (channel) => channel.offset === offset && channel.cursor !== cursor);
    });
  }

  toCommit(isOpen: boolean): CommittedOffset {
    const { topic, partition, safe } = this;
    return { topic, partition, offset: safe, metadata: encodeMark({ ...this.#start, isOpen }) };
  }

  #change(
    offset: number,
    isChanged: (channel: { cursor: string | undefined; offset: number }) => boolean,
  ): CursorChange {
    const { cursorName } = this.#start;
    const cursor = encodeCursor({ ...this.#start, offset });
    const changed = this.#channels.filter(isChanged);
    const expected = changed.map((channel) => channel.cursor);
    for (const channel of changed) Object.assign(channel, { cursor, offset });
    return {
      alreadyHeld: this.#channels.map((channel) => !changed.includes(channel)),
      // Several puts are under way at once. If one fails, the next must not carry the cursor past its events.
      cursors: (current) => {
        if (expected.includes(current.get(cursorName))) return [[cursorName, cursor]];
        throw new HowdahError("ERR_OUT_OF_TURN", "An earlier batch of the same partition was not stored.");
      },
    };
  }
}
