const PREFIX = "kafka-topic/";

/**
 * A Kafka source notes in its channels which topics feed them. A Kafka sink of such a channel then knows a `topic` header
 * that says where an event came from, and not where it should go. The note outlives a restart, as the events do.
 */
export function topicCursorName(clusterId: string, topic: string): string {
  return `${PREFIX}${clusterId}/${topic}`;
}

export function isTopicCursorName(name: string): boolean {
  return name.startsWith(PREFIX);
}
