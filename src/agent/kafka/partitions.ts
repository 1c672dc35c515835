export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

/** A partition's name in Kafka's own logs and folders, such as `logs-0`. It also serves as a key in maps. */
export function partitionName({ topic, partition }: TopicPartition): string {
  return `${topic}-${partition}`;
}

export function isTopicName(name: string): boolean {
  return /^(?!\.\.?$)[\w.-]{1,249}$/.test(name);
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  let lastKey: K | undefined;
  let group: T[] | undefined;
  for (const item of items) {
    const key = keyOf(item);
    // Records come in long runs with one topic or partition.
    if (!group || key !== lastKey) {
      group = groups.get(key) ?? [];
      groups.set(key, group);
      lastKey = key;
    }
    group.push(item);
  }
  return groups;
}

/** Nests partitions under their topics, as every request does. */
export function byTopic<T extends TopicPartition, P>(
  items: Iterable<T>,
  convert: (item: T) => P,
): { name: string; partitions: P[] }[] {
  return Array.from(
    groupBy(items, ({ topic }) => topic),
    ([name, members]) => ({ name, partitions: members.map(convert) }),
  );
}

/** Undoes that nesting for an answer. */
export function flatten<P extends { partitionIndex: number }>(
  topics: readonly { name: string; partitions: readonly P[] }[],
): (P & TopicPartition)[] {
  return topics.flatMap(({ name, partitions }) =>
    partitions.map((each) => ({ ...each, topic: name, partition: each.partitionIndex })),
  );
}
