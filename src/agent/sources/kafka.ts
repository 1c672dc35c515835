import { defineSource, type Source } from "../contracts/source.ts";
import { brokers, openClusterOptions, topics, zooKeeper } from "../kafka/config/client-keys.ts";
import {
  checkConsumer,
  consumerKeys,
  consumerSettingsOf,
  fetchOptionsOf,
  groupOptionsOf,
} from "../kafka/config/consumer-keys.ts";
import type { ClusterOptions, GroupOptions } from "../kafka/options.ts";
import { flag, integer, noEffect, type Settings, text, wholePattern } from "../keys/keys.ts";
import type { EventFormat } from "./kafka/options.ts";

const keys = {
  "kafka.bootstrap.servers": brokers(
    "Some of the brokers. Required, unless `zookeeperConnect` is set.",
  ).optional(),
  "kafka.topics": topics("The topics to read. Required, unless `kafka.topics.regex` is set.").optional(),
  "kafka.topics.regex": wholePattern("Reads every topic whose whole name matches, instead.").optional(),
  batchSize: integer("The most events in one put, within the channels' `transactionCapacity`.", {
    min: 1,
  }).default(1000),
  batchDurationMillis: noEffect("records are stored as they arrive"),
  backoffSleepIncrement: noEffect("a fetch waits at the broker for records"),
  maxBackoffSleep: noEffect("a fetch waits at the broker for records"),
  useFlumeEventFormat: flag("Whether each value is a whole event in Avro, and not just a body.").default(
    false,
  ),
  setTopicHeader: flag("Whether a header names the record's topic.").default(true),
  topicHeader: text("That header.").default("topic"),
  "header.*": text("The record's header that gives the event's header of this name."),
  "in-doubt-timeout": integer(
    "Milliseconds that a partition waits for an agent that was killed while it read it.",
  ).default(120_000),
  zookeeperConnect: zooKeeper(
    "Where to look up the brokers, and the group's offsets from before Kafka 0.9.",
  ).optional(),
  migrateZookeeperOffsets: flag("Whether a group with no offsets in Kafka starts from those.").default(true),
  topic: topics("The old name of `kafka.topics`.").optional(),
  groupId: text("The old name of `kafka.consumer.group.id`.").optional(),
  ...consumerKeys,
};

export default defineSource({
  summary: "Reads Kafka topics as a member of a consumer group, and stores each record once.",
  keys,
  canReadAgain: true,
  async check(settings, section): Promise<void> {
    if (!settings["kafka.bootstrap.servers"] && !settings.zookeeperConnect)
      section.error("kafka.bootstrap.servers", "is missing. Give the host:port of some brokers.");
    if (!settings["kafka.topics.regex"] && !settings["kafka.topics"] && !settings.topic)
      section.error("kafka.topics", "is missing. List the topics, or set kafka.topics.regex.");
    await checkConsumer(settings, section);
  },
  async previewSource(settings) {
    const subscription = subscriptionOf(settings);
    const topic = "test" in subscription ? "TOPIC" : (subscription[0] as string);
    return (await import("./kafka/preview.ts")).previewRecords(topic, formatOf(settings));
  },
  readsTopic(settings, topic) {
    const subscription = subscriptionOf(settings);
    return "test" in subscription ? subscription.test(topic) : subscription.includes(topic);
  },
  async open(settings, context): Promise<Source> {
    const consumer = consumerSettingsOf(settings);
    const bootstrap = (settings["kafka.bootstrap.servers"] ??
      settings.zookeeperConnect) as ClusterOptions["bootstrap"];
    const createsTopics = consumer["allow.auto.create.topics"];
    const { KafkaSource } = await import("./kafka/kafka-source.ts");
    return new KafkaSource(context, {
      cluster: await openClusterOptions(consumer, { bootstrap, createsTopics }, context.report),
      group: groupOptionsOf(consumer, {
        subscription: subscriptionOf(settings),
        oldGroupId: settings.groupId,
      }),
      fetch: fetchOptionsOf(consumer),
      startAt: consumer["auto.offset.reset"] ?? "latest",
      oldOffsets: settings.migrateZookeeperOffsets ? settings.zookeeperConnect : undefined,
      inDoubtTimeoutMs: settings["in-doubt-timeout"],
      batchSize: settings.batchSize,
      format: formatOf(settings),
    });
  },
});

function subscriptionOf(settings: Settings<typeof keys>): GroupOptions["subscription"] {
  return (settings["kafka.topics.regex"] ??
    settings["kafka.topics"] ??
    settings.topic) as GroupOptions["subscription"];
}

function formatOf(settings: Settings<typeof keys>): EventFormat {
  return {
    isFlumeEvent: settings.useFlumeEventFormat,
    topicHeader: settings.setTopicHeader ? settings.topicHeader : undefined,
    headerNames: settings["header.*"],
  };
}
