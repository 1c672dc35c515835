import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startJava } from "./java.ts";
import type { Kafka } from "./kafka.ts";

export interface TestRecord {
  key?: string;
  value?: string;
  partition?: number;
  offset?: number;
  timestamp?: number;
  headers?: Record<string, string>;
}

export type JavaKafka = Awaited<ReturnType<typeof startJavaKafka>>;

/** Kafka's Java clients as Flume 1.11 has them, and any number of Flume agents, in one JVM. */
export async function startJavaKafka(kafka: Pick<Kafka, "servers" | "dir">) {
  const java = await startJava({
    peer: "flume-kafka",
    main: "KafkaPeer",
    args: [kafka.servers],
    sources: ["SinkFileReader.java", "FlumeAgents.java", "KafkaPeer.java"],
    logLevel: "error",
  });
  const json = async (command: string, name: string) =>
    JSON.parse(String((await java.ask(command, [name]))[0]));
  const stop = async () => void (await java.stop("SIGKILL"));
  let agents = 0;

  return {
    createTopic: (topic: string, partitions = 1, settings = {}, replicas = 1) =>
      java.ask("createTopic", [topic, partitions, replicas, settings]),
    deleteTopic: (topic: string) => java.ask("deleteTopic", [topic]),
    growTopic: (topic: string, partitions: number) => java.ask("growTopic", [topic, partitions]),
    deleteRecords: (topic: string, partition: number, before: number) =>
      java.ask("deleteRecords", [topic, partition, before]),
    addScramUser: (user: string, mechanism: string, password: string) =>
      java.ask("addScramUser", [user, mechanism, password]),
    /** A text stands for a record with that value. `outcome` is for a producer with a transactional id. */
    produce(
      topic: string,
      records: (string | TestRecord)[],
      settings = {},
      outcome: "commit" | "abort" = "commit",
    ) {
      const items = records.map((each) => (typeof each === "string" ? { value: each } : each));
      return java.ask("produce", [topic, settings, outcome, JSON.stringify(items)]);
    },
    /** The committed records, by partition and then by offset. */
    consume: (topic: string): Promise<TestRecord[]> => json("consume", topic),
    /** Sends each line of a file, all in one transaction. */
    load: (topic: string, file: string) => java.ask("load", [topic, file]),
    /** Writes each committed record's value to a file, as a line. */
    dump: (topic: string, file: string) => java.ask("dump", [topic, file]),
    /** The end of the first partition. */
    endOf: (topic: string): Promise<number> => json("endOf", topic),
    /** For each partition, its leader's id and how many replicas are in sync. */
    replicas: (topic: string): Promise<{ leader: number; inSync: number }[]> => json("replicas", topic),
    /** For each group, how many offsets it has ever committed, and how many of those went backwards. */
    commitHistory: (): Promise<Record<string, { commits: number; backwards: number }>> =>
      json("commitHistory", "__consumer_offsets"),
    /** For each partition, such as `logs-0`, the group's offset and its metadata. */
    offsets: (group: string): Promise<Record<string, [number, string]>> => json("offsets", group),
    setOffset: (group: string, topic: string, partition: number, offset: number, metadata = "") =>
      java.ask("setOffset", [group, topic, partition, offset, metadata]),
    /** How many partitions each member of a group has. */
    shares: async (group: string) => (await java.ask("shares", [group])).map(Number).sort(),

    /** Runs a config of agent `a` in Flume. */
    async startFlume(config: string) {
      const file = join(kafka.dir, `flume-${agents++}.conf`);
      await writeFile(file, config);
      await java.ask("flume", ["start", file, "a"]);
      async function stopFlume() {
        await java.ask("flume", ["stop", file]);
        const hasStopped = async () => String((await java.ask("flume", ["hasStopped", file]))[0]) === "true";
        for (const deadline = Date.now() + 60_000; !(await hasStopped()); await setTimeout(50))
          if (Date.now() > deadline) throw new Error("Flume does not stop.");
      }
      return { stop: stopFlume };
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
