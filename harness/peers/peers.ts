/** A Java class path, as Maven coordinates: `group:artifact:version`, or `group:artifact:version:type`. */
export interface Peer {
  artifacts: string[];
  /** Bills of materials that pin versions. */
  boms?: string[];
  /** `group:artifact` of dependencies to leave out. */
  without?: string[];
}

const hadoop = (version: string): string[] => [
  `org.apache.hadoop:hadoop-common:${version}`,
  `org.apache.hadoop:hadoop-hdfs:${version}`,
  `org.apache.hadoop:hadoop-hdfs-client:${version}`,
  `org.apache.hadoop:hadoop-common:${version}:test-jar`,
  `org.apache.hadoop:hadoop-hdfs:${version}:test-jar`,
];

const simpleLogger = ["org.slf4j:slf4j-api:1.7.36", "org.slf4j:slf4j-simple:1.7.36"];

const flume = (version: string): Peer => ({
  artifacts: [
    ...simpleLogger,
    `org.apache.flume:flume-ng-node:${version}`,
    `org.apache.flume.flume-ng-sources:flume-taildir-source:${version}`,
    `org.apache.flume:flume-ng-environment-variable-config-filter:${version}`,
    // Hadoop's shaded client, because Flume and Hadoop need different releases of Guava.
    "org.apache.hadoop:hadoop-client-api:3.4.2",
    "org.apache.hadoop:hadoop-client-runtime:3.4.2",
  ],
  // Without it, Maven mixes three releases of Netty.
  boms: ["io.netty:netty-bom:4.1.72.Final"],
  without: ["org.slf4j:slf4j-log4j12", "org.apache.logging.log4j:log4j-slf4j-impl"],
});

/** A peer is fetched when it is first used, so an entry costs nothing until then. */
export const peers = {
  hadoop: {
    artifacts: [
      ...hadoop("3.5.0"),
      "org.junit.jupiter:junit-jupiter:5.13.3",
      "org.junit.platform:junit-platform-launcher:1.13.3",
      "org.mockito:mockito-core:4.11.0",
      "org.assertj:assertj-core:3.12.2",
    ],
  },
  hadoop2: {
    artifacts: [...hadoop("2.10.2"), ...simpleLogger, "junit:junit:4.13.2", "org.mockito:mockito-all:1.8.5"],
    without: ["org.slf4j:slf4j-log4j12", "org.slf4j:slf4j-reload4j"],
  },
  // Maven has no later release of these two.
  kms: { artifacts: ["org.apache.hadoop:hadoop-kms:3.4.3"] },
  httpfs: { artifacts: [...hadoop("3.4.2").slice(0, 3), "org.apache.hadoop:hadoop-hdfs-httpfs:3.4.2"] },
  router: {
    artifacts: [
      ...hadoop("3.4.2").slice(0, 3),
      "org.apache.hadoop:hadoop-hdfs-rbf:3.4.2",
      "org.apache.hadoop:hadoop-federation-balance:3.4.2",
    ],
  },
  "avro-idl": { artifacts: [...simpleLogger, "org.apache.avro:avro-idl:1.12.0"] },
  flume: flume("1.11.0"),
  "flume-http-sink": {
    ...flume("1.11.0"),
    artifacts: [...flume("1.11.0").artifacts, "org.apache.flume.flume-ng-sinks:flume-http-sink:1.11.0"],
  },
  "flume-1.9": {
    artifacts: [...simpleLogger, "org.apache.flume:flume-ng-node:1.9.0"],
    without: ["org.slf4j:slf4j-log4j12"],
  },
  "flume-kafka": {
    ...flume("1.11.0"),
    artifacts: [
      ...flume("1.11.0").artifacts,
      "org.apache.flume.flume-ng-sources:flume-kafka-source:1.11.0",
      "org.apache.flume.flume-ng-sinks:flume-ng-kafka-sink:1.11.0",
      "org.apache.flume.flume-ng-channels:flume-kafka-channel:1.11.0",
    ],
  },
  kafka: { artifacts: [...simpleLogger, "org.apache.kafka:kafka_2.13:4.4.0"] },
  "kafka-2.1": {
    artifacts: [...simpleLogger, "org.apache.zookeeper:zookeeper:3.5.9", "org.apache.kafka:kafka_2.12:2.1.1"],
    without: ["org.slf4j:slf4j-log4j12"],
  },
  "hadoop-codecs": { artifacts: ["org.apache.hadoop:hadoop-client:3.5.0", "at.yawk.lz4:lz4-java:1.10.4"] },
  // Hadoop's zstd is native code. Apache has no build of that in Maven, and this jar holds Trino's.
  libhadoop: { artifacts: ["io.trino.hadoop:hadoop-apache:3.2.0-18"] },
  hive: {
    artifacts: [
      "org.apache.hive:hive-exec:4.0.1",
      "org.apache.hive:hive-standalone-metastore-server:4.0.1",
      "org.apache.hadoop:hadoop-client:3.3.6",
      "org.apache.hadoop:hadoop-hdfs:3.3.6",
      "org.apache.tez:tez-dag:0.10.4",
      "org.apache.tez:tez-mapreduce:0.10.4",
    ],
    without: ["org.apache.hadoop:hadoop-client-api"],
  },
} satisfies Record<string, Peer>;

export type PeerName = keyof typeof peers;
