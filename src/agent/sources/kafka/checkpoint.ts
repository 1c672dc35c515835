/**
 * A partition's position is kept twice: in a cursor, which a channel commits with the events, and as the group's offset,
 * which follows a moment later. After a crash the cursor is ahead, and must win. But it must lose if someone else has
 * read the partition since, or an operator has reset the offset, and the two numbers alone cannot tell which it is.
 *
 * So before a source reads a partition, it stores a random mark in both: in the cursor, and as the offset's metadata.
 * The cursor counts only while the group's offset has the same mark. The metadata also says whether the partition is
 * open, which means that the cursor may be ahead, so that another agent knows to wait for this one.
 */
import { isCount, parseJsonCursor } from "../../common/cursor-json.ts";
import type { TopicPartition } from "../../kafka/partitions.ts";

const VERSION = 1;

export interface PartitionCursor {
  readonly group: string;
  /** Brokers before 2.8 give none. */
  readonly topicId: string | undefined;
  readonly mark: string;
  /** The next to read. */
  readonly offset: number;
}

export function cursorPrefix(source: string): string {
  return `kafka/${source}/`;
}

export function cursorName(source: string, { topic, partition }: TopicPartition): string {
  return `${cursorPrefix(source)}${topic}/${partition}`;
}

export function encodeCursor({ group, topicId, mark, offset }: PartitionCursor): string {
  return JSON.stringify({ version: VERSION, group, topicId, mark, offset });
}

export function decodeCursor(name: string, text: string | undefined): PartitionCursor | undefined {
  if (text === undefined) return undefined;
  const isWhole = ({ group, mark, offset }: Partial<PartitionCursor>): boolean =>
    isCount(offset) && [group, mark].every((each) => typeof each === "string");
  return parseJsonCursor(`The cursor ${name}`, text, VERSION, isWhole);
}

export interface OffsetMark {
  readonly mark: string;
  readonly isOpen: boolean;
  /** Fetches and commits go by name, so an offset of a deleted topic can reach one that was made anew. */
  readonly topicId: string | undefined;
}

export function encodeMark({ mark, isOpen, topicId = "-" }: OffsetMark): string {
  return `howdah.${VERSION} ${mark} ${isOpen ? "open" : "closed"} ${topicId}`;
}

/** Gives nothing for the metadata of Flume or of any other client. */
export function decodeMark(metadata: string | undefined): OffsetMark | undefined {
  const [, mark, state, id] =
    /^howdah\.1 ([\w-]{1,64}) (open|closed) ([\w-]{1,64})$/.exec(metadata ?? "") ?? [];
  return mark === undefined
    ? undefined
    : { mark, isOpen: state === "open", topicId: id === "-" ? undefined : id };
}
