/** Flows for the tests against real brokers. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { startHowdah } from "../../harness/process.ts";
import { configFile, flow, receiver, runFlow } from "../agent/support.ts";
import { recordsIn } from "../support/aside.ts";
import { tempDir } from "../support/temp.ts";

export const eventually = (check) => vi.waitFor(check, { timeout: 120_000, interval: 50 });

export const under = (prefix: string, keys: object) =>
  Object.fromEntries(Object.entries(keys).map(([key, value]) => [prefix + key, value]));

/** A source that Flume takes too. Its group has its topic's name, unless `consumer` gives another. */
export const kafkaSource = (servers: string, topic: string, consumer = {}) => ({
  type: "org.apache.flume.source.kafka.KafkaSource",
  "kafka.bootstrap.servers": servers,
  "kafka.topics": topic,
  ...under("kafka.consumer.", {
    "group.id": topic,
    "auto.offset.reset": "earliest",
    "heartbeat.interval.ms": 100,
    "session.timeout.ms": 3000,
    "metadata.max.age.ms": 300,
    "retry.backoff.ms": 20,
    ...consumer,
  }),
});

export const kafkaSink = (servers: string, topic: string, producer = {}) => ({
  type: "org.apache.flume.sink.kafka.KafkaSink",
  "kafka.bootstrap.servers": servers,
  "kafka.topic": topic,
  ...under("kafka.producer.", { "retry.backoff.ms": 20, ...producer }),
});

export function fileChannel() {
  const dir = tempDir();
  const keys = { type: "file", dataDirs: join(dir, "data"), checkpointDir: join(dir, "checkpoint") };
  return { keys: { ...keys, minimumRequiredSpace: 1 }, setAside: () => recordsIn(dir) };
}

export function fileSink() {
  const dir = tempDir();
  const lines = () =>
    readdirSync(dir, { withFileTypes: true })
      .filter((entry) => entry.isFile() && !entry.name.startsWith("."))
      .flatMap(({ name }) => readFileSync(join(dir, name), "utf8").split("\n").slice(0, -1));
  return { keys: { type: "file_roll", "sink.directory": dir, "sink.rollInterval": 0 }, lines };
}

/** Runs a source into a file channel, and keeps the events that come out. */
export async function readWith(source, options = {}) {
  const [got, channel] = [await receiver(), fileChannel()];
  const sink = { type: "avro", hostname: "127.0.0.1", port: got.port };
  return { ...got, ...channel, ...(await runFlow({ source, channel: channel.keys, sink }, options)) };
}

/** An agent in a process of its own, to be killed. */
export function spawnAgent(parts, flags: string[] = []) {
  const agent = startHowdah(["agent", "-n", "a", "-f", configFile(flow(parts)), ...flags]);
  onTestFinished(async () => void (await agent.stop("SIGKILL")));
  return agent;
}

/** A channel that Flume takes too. Its group has its topic's name. */
export function kafkaChannel(servers: string, topic: string, keys = {}) {
  const { "kafka.topics": _, ...consumer } = kafkaSource(servers, topic);
  return { ...consumer, type: "org.apache.flume.channel.kafka.KafkaChannel", "kafka.topic": topic, ...keys };
}

/** Like `flow`, for an agent that may lack its source or its sink. Dead letters go to `asideDir`. */
export function halfFlow({ source = undefined, channel, sink = undefined }, asideDir = tempDir()) {
  const lacking = [!source && "a.sources", !sink && "a.sinks"].filter(Boolean);
  const lines = flow({ source: source ?? {}, channel, sink: sink ?? {} }).split("\n");
  const kept = lines.filter((line) => !lacking.some((start) => line.startsWith(start)));
  return [...kept, `a.aside.dir = ${asideDir}`].join("\n");
}
