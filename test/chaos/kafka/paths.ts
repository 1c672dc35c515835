/** The configs of the Kafka chaos run. One agent writes a topic, and each other path reads all of it. */
import { join } from "node:path";
import type { Make } from "../agents.ts";
import type { Keys } from "../topology.ts";

export const TOPIC = "logs";
export const DELIVERY_TIMEOUT_MS = 12_000;
export const SMALL_CAPACITY = 20_000;

export interface Places {
  servers: string;
  hdfs: string;
  /** The agent's own folder. */
  dir: string;
  /** For `file_roll`. */
  localOutput: string;
  collectorPort: number;
}

const under = (prefix: string, keys: Keys): Keys =>
  Object.fromEntries(Object.entries(keys).map(([key, value]) => [`${prefix}.${key}`, value]));

function flow(source: Keys | undefined, channel: Keys, sink: Keys): Keys {
  return {
    ...(source && { sources: "r", ...under("sources.r", { ...source, channels: "c" }) }),
    channels: "c",
    ...under("channels.c", channel),
    sinks: "k",
    ...under("sinks.k", { ...sink, channel: "c" }),
  };
}

const consumer = ({ servers }: Places, group: string): Keys => ({
  "kafka.bootstrap.servers": servers,
  ...under("kafka.consumer", {
    "group.id": group,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 1000,
    "metadata.max.age.ms": 5000,
  }),
});

const kafkaSource = (places: Places, group: string): Keys => ({
  type: "org.apache.flume.source.kafka.KafkaSource",
  "kafka.topics": TOPIC,
  // Flume's consumer joins its group only while it polls, so its pauses must be well within the session.
  maxBackoffSleep: 500,
  ...consumer(places, group),
});

const fileChannel = ({ dir }: Places, capacity = 1_000_000): Keys => ({
  type: "file",
  capacity,
  dataDirs: join(dir, "data"),
  checkpointDir: join(dir, "checkpoint"),
  minimumRequiredSpace: 2 ** 20,
});

const hdfsSink = ({ hdfs }: Places, folder: string): Keys => ({
  type: "hdfs",
  ...under("hdfs", {
    path: `${hdfs}/${folder}`,
    fileType: "DataStream",
    batchSize: 1000,
    rollInterval: 30,
    rollSize: 0,
    rollCount: 0,
  }),
});

/** Flume 1.11's sink has no transactions, and can send nothing if it is given an id for them. */
export const writer = (places: Places, make: Make): Keys =>
  flow({ type: "spooldir", spoolDir: join(places.dir, "spool"), batchSize: 1000 }, fileChannel(places), {
    type: "org.apache.flume.sink.kafka.KafkaSink",
    "kafka.bootstrap.servers": places.servers,
    "kafka.topic": TOPIC,
    flumeBatchSize: 10_000,
    ...under("kafka.producer", {
      acks: "all",
      ...(make === "howdah" && { "transactional.id": "writer" }),
      "request.timeout.ms": 8000,
      "delivery.timeout.ms": DELIVERY_TIMEOUT_MS,
      "metadata.max.age.ms": 5000,
    }),
  });

export const collector = (places: Places): Keys =>
  flow(
    { type: "avro", bind: "127.0.0.1", port: places.collectorPort },
    fileChannel(places),
    hdfsSink(places, "hop"),
  );

/** By the name of its group and of its output's folder. */
export const readers = {
  hdfs: (places: Places) =>
    flow(
      {
        ...kafkaSource(places, "hdfs"),
        interceptors: "drop change",
        ...under("interceptors.drop", { type: "regex_filter", regex: "^noise", excludeEvents: true }),
        ...under("interceptors.change", {
          type: "search_replace",
          searchPattern: "^line",
          replaceString: "LINE",
        }),
      },
      fileChannel(places, SMALL_CAPACITY),
      hdfsSink(places, "hdfs"),
    ),
  file_roll: (places: Places) =>
    flow(kafkaSource(places, "file_roll"), fileChannel(places), {
      type: "file_roll",
      "sink.directory": places.localOutput,
      "sink.batchSize": 1000,
    }),
  hop: (places: Places) =>
    flow(kafkaSource(places, "hop"), fileChannel(places), {
      type: "avro",
      hostname: "127.0.0.1",
      port: places.collectorPort,
      "batch-size": 1000,
    }),
  channel: (places: Places) =>
    flow(
      undefined,
      {
        type: "org.apache.flume.channel.kafka.KafkaChannel",
        "kafka.topic": TOPIC,
        parseAsFlumeEvent: false,
        ...consumer(places, "channel"),
      },
      hdfsSink(places, "channel"),
    ),
};

export type ReaderName = keyof typeof readers;
