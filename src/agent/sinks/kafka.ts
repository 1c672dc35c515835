import type { Address } from "../../net/address.ts";
import { formatAddress } from "../../net/address.ts";
import { defineSink, type Sink } from "../contracts/sink.ts";
import { brokers, MAX_INT, openClusterOptions, TOPIC_RULE } from "../kafka/config/client-keys.ts";
import {
  acks,
  checkProducer,
  producerKeys,
  producerOptionsOf,
  producerSettingsOf,
} from "../kafka/config/producer-keys.ts";
import { isTopicName } from "../kafka/partitions.ts";
import { flag, integer, Key, refuse, type Settings, text } from "../keys/keys.ts";
import { fillHostNames, PathTemplate } from "./files/routing/path-template.ts";
import type { RecordFormat } from "./kafka/records.ts";

function topic(help: string): Key<string | undefined> {
  function parse(value: string): string {
    const sample = new PathTemplate(value).text.replace(/%(\w|\{[\w.-]+\}|\[\w+\])/g, "x");
    return isTopicName(sample) ? value : refuse(`but ${TOPIC_RULE}`);
  }
  return new Key({ help, expects: "a topic", parse }).optional();
}

const keys = {
  "kafka.bootstrap.servers": brokers("Some of the brokers. Required.").optional(),
  "kafka.topic": topic("The topic, with escapes as in `hdfs.path`. The default is `default-flume-topic`."),
  flumeBatchSize: integer(
    "The most events in one batch. The default is 1000, or 10000 with a transactional id.",
    { min: 1 },
  ).optional(),
  useFlumeEventFormat: flag("Whether each value is the whole event in Avro, and not just its body.").default(
    false,
  ),
  allowTopicOverride: flag("Whether a header may name another topic.").default(true),
  topicHeader: text("That header.").default("topic"),
  partitionIdHeader: text("A header that names the partition.").optional(),
  defaultPartitionId: integer("The partition of other events. Without it, the `key` header decides.", {
    max: MAX_INT,
  }).optional(),
  timestampHeader: text(
    "A header with the record's time in milliseconds. Without it, the time is now.",
  ).optional(),
  "header.*": text("The record's header that gets the event's header of this name."),
  brokerList: brokers("The old name of `kafka.bootstrap.servers`.").optional(),
  topic: topic("The old name of `kafka.topic`."),
  batchSize: integer("The old name of `flumeBatchSize`.", { min: 1 }).optional(),
  requiredAcks: acks("The old name of `kafka.producer.acks`."),
  ...producerKeys,
};

export default defineSink({
  summary: "Sends events to Kafka topics. With a transactional id, it stores each event once.",
  keys,
  claims(settings) {
    const key = "kafka.producer.transactional.id";
    const servers = (settings["kafka.bootstrap.servers"] ?? settings.brokerList)?.map(formatAddress);
    return settings[key]
      ? [{ key, what: `the transactional id ${settings[key]} at ${servers?.sort().join(", ")}` }]
      : [];
  },
  async check(settings, section): Promise<void> {
    if (!settings["kafka.bootstrap.servers"] && !settings.brokerList)
      section.error("kafka.bootstrap.servers", "is missing. Give the host:port of some brokers.");
    await checkProducer(settings, section, settings.requiredAcks);
  },
  previewDestination: async (settings, { isOrigin }) =>
    (await import("./kafka/preview.ts")).previewTopic(await formatOf(settings), isOrigin),
  async open(settings, context): Promise<Sink> {
    const producer = producerSettingsOf(settings);
    const bootstrap = (settings["kafka.bootstrap.servers"] ?? settings.brokerList) as Address[];
    const format = await formatOf(settings);
    const cluster = await openClusterOptions(producer, { bootstrap, createsTopics: true }, context.report);
    const { KafkaSink } = await import("./kafka/kafka-sink.ts");
    context.report.info(
      `Sending to topic ${format.topic.text} at ${bootstrap.map(formatAddress).join(", ")}.`,
    );
    return new KafkaSink(context, {
      cluster,
      producer: producerOptionsOf(producer, settings.requiredAcks),
      // A transaction takes five replicated writes in turn, whatever its size.
      batchSize:
        settings.flumeBatchSize ?? settings.batchSize ?? (producer["transactional.id"] ? 10_000 : 1000),
      format,
    });
  },
});

async function formatOf(settings: Settings<typeof keys>): Promise<RecordFormat> {
  const topicText = await fillHostNames(settings["kafka.topic"] ?? settings.topic ?? "default-flume-topic");
  return {
    topic: new PathTemplate(topicText),
    topicHeader: settings.allowTopicOverride ? settings.topicHeader : undefined,
    partitionHeader: settings.partitionIdHeader,
    partition: settings.defaultPartitionId,
    timestampHeader: settings.timestampHeader,
    headerNames: settings["header.*"],
    isFlumeEvent: settings.useFlumeEventFormat,
  };
}
