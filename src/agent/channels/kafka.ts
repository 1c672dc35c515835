import { type Address, formatAddress } from "../../net/address.ts";
import { defineChannel } from "../contracts/channel.ts";
import type { ReassignedChannel } from "../contracts/reassignment.ts";
import { brokers, MAX_INT, openClusterOptions, TOPIC_RULE, zooKeeper } from "../kafka/config/client-keys.ts";
import {
  checkConsumer,
  consumerKeys,
  consumerSettingsOf,
  fetchOptionsOf,
  groupOptionsOf,
} from "../kafka/config/consumer-keys.ts";
import {
  checkProducer,
  producerKeys,
  producerOptionsOf,
  producerSettingsOf,
} from "../kafka/config/producer-keys.ts";
import { isTopicName } from "../kafka/partitions.ts";
import { flag, integer, Key, noEffect, refuse, type Settings, text } from "../keys/keys.ts";
import { KEEP_ALIVE_SECONDS } from "./rules.ts";

const TRANSACTIONAL_ID = "kafka.producer.transactional.id";

function topic(help: string): Key<string | undefined> {
  const parse = (name: string): string => (isTopicName(name) ? name : refuse(`but ${TOPIC_RULE}`));
  return new Key({ help, expects: "a topic", parse }).optional();
}

const waitsAtBroker = noEffect("a fetch waits at the broker for records");

const keys = {
  "kafka.bootstrap.servers": brokers(
    "Some of the brokers. Required, unless `zookeeperConnect` is set.",
  ).optional(),
  "kafka.topic": topic("The topic that holds its events. The default is `flume-channel`."),
  parseAsFlumeEvent: flag(
    "Whether each value is a whole event in Avro. If not, it is a body, and only the `key` header is kept.",
  ).default(true),
  partitionIdHeader: text("A header that names the partition.").optional(),
  defaultPartitionId: integer("The partition of other events. Without it, the `key` header decides.", {
    max: MAX_INT,
  }).optional(),
  "keep-alive": integer("Seconds that a sender's batch waits for its turn before it is refused.").default(
    KEEP_ALIVE_SECONDS,
  ),
  zookeeperConnect: zooKeeper(
    "Where to look up the brokers, and the group's offsets from before Kafka 0.9.",
  ).optional(),
  migrateZookeeperOffsets: flag("Whether a group with no offsets in Kafka starts from those.").default(true),
  "kafka.pollTimeout": waitsAtBroker,
  pollTimeout: waitsAtBroker,
  timeout: waitsAtBroker,
  capacity: noEffect("as in Flume, the topic's retention limits what it holds"),
  transactionCapacity: noEffect("as in Flume, it takes a batch of any size"),
  brokerList: brokers("The old name of `kafka.bootstrap.servers`.").optional(),
  topic: topic("The old name of `kafka.topic`."),
  groupId: text("The old name of `kafka.consumer.group.id`.").optional(),
  readSmallestOffset: flag(
    "False is the old way to say `kafka.consumer.auto.offset.reset = latest`.",
  ).default(true),
  ...consumerKeys,
  ...producerKeys,
};

export default defineChannel({
  summary: "Holds events in a Kafka topic, which other agents can share. File sinks store each event once.",
  keys,
  isShared: true,
  async check(settings, section): Promise<void> {
    if (!settings["kafka.bootstrap.servers"] && !settings.brokerList && !settings.zookeeperConnect)
      section.error("kafka.bootstrap.servers", "is missing. Give the host:port of some brokers.");
    if (settings[TRANSACTIONAL_ID])
      section.warn(TRANSACTIONAL_ID, "has no effect. Use a file channel and a Kafka sink for transactions.");
    await checkConsumer(settings, section);
    await checkProducer({ ...settings, [TRANSACTIONAL_ID]: undefined }, section);
  },
  async previewDestination(settings) {
    const { recordsOfEvents } = await import("./kafka/records.ts");
    const puts = { partitionHeader: settings.partitionIdHeader, partition: settings.defaultPartitionId };
    const options = { topic: topicOf(settings), isFlumeEvent: settings.parseAsFlumeEvent, puts };
    return (event) => {
      const headers = new Map(
        [...event.headers(0)].filter(([name]) => options.isFlumeEvent || name === "key"),
      );
      const [rejected] = recordsOfEvents([event], options).rejected;
      return rejected?.[1] ?? { where: `topic ${options.topic}`, kept: { headers, body: event.body(0) } };
    };
  },
  async open(settings, context): Promise<ReassignedChannel> {
    const [consumer, producer] = [consumerSettingsOf(settings), producerSettingsOf(settings)];
    const servers = settings["kafka.bootstrap.servers"] ?? settings.brokerList;
    const bootstrap = (servers ?? settings.zookeeperConnect) as Address[];
    const name = topicOf(settings);
    const createsTopics = consumer["allow.auto.create.topics"];
    const { report } = context;
    const { KafkaChannel } = await import("./kafka/kafka-channel.ts");
    report.info(
      `Keeps its events in topic ${name}${servers ? ` at ${servers.map(formatAddress).join(", ")}` : ""}.`,
    );
    return new KafkaChannel(context, {
      topic: name,
      isFlumeEvent: settings.parseAsFlumeEvent,
      puts: {
        cluster: await openClusterOptions(producer, { bootstrap, createsTopics: true }, report),
        producer: { ...producerOptionsOf(producer), transactionalId: undefined },
        partitionHeader: settings.partitionIdHeader,
        partition: settings.defaultPartitionId,
        keepAliveMs: settings["keep-alive"] * 1000,
      },
      takes: {
        cluster: await openClusterOptions(consumer, { bootstrap, createsTopics }, report),
        group: groupOptionsOf(consumer, { subscription: [name], oldGroupId: settings.groupId }),
        fetch: fetchOptionsOf(consumer),
        startAt: consumer["auto.offset.reset"] ?? (settings.readSmallestOffset ? "earliest" : "latest"),
        oldOffsets: settings.migrateZookeeperOffsets ? settings.zookeeperConnect : undefined,
      },
    });
  },
});

function topicOf(settings: Settings<typeof keys>): string {
  return settings["kafka.topic"] ?? settings.topic ?? "flume-channel";
}
