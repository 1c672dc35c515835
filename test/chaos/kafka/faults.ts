import { setTimeout } from "node:timers/promises";
import type { JavaKafka } from "../../../harness/peers/java-kafka.ts";
import type { Kafka } from "../../../harness/peers/kafka.ts";
import { type ChaosAgent, until } from "../agents.ts";
import type { Dice } from "../dice.ts";
import { DELIVERY_TIMEOUT_MS, type ReaderName, SMALL_CAPACITY, TOPIC } from "./paths.ts";

export const BROKERS = [1, 2, 3];

export interface Scene {
  kafka: Kafka;
  java: JavaKafka;
  dice: Dice;
  /** All but the second readers. */
  agents: ChaosAgent[];
  readers: Map<ReaderName, ChaosAgent>;
  /** Starts another agent in each reader's group. */
  startSeconds(): Promise<ChaosAgent[]>;
  /** Writes this fault's share of the lines at once, and resolves while they are on their way. */
  surge(): Promise<void>;
  withoutHdfs(during: () => Promise<unknown>): Promise<void>;
}

const all = <T>(items: Iterable<T>, act: (item: T) => unknown) => Promise.all(Array.from(items, act));

async function restart(agent: ChaosAgent) {
  await agent.kill();
  await agent.start();
}

/** Each is killed at a moment of its own. */
const killAll = ({ dice }: Scene, agents: Iterable<ChaosAgent>) =>
  all(agents, (agent) => dice.pause(500).then(() => restart(agent)));

/** The flows have to go on without the broker. */
const killLeaderOf = (topic: string) => async (scene: Scene) => {
  const [{ leader: id }] = await scene.java.replicas(topic);
  await scene.surge();
  await scene.kafka.kill(id);
  await setTimeout(2000);
  await all(scene.agents, (agent) => agent.untilDelivering());
  await scene.kafka.start(id);
};

/** Those that Flume is put through too. */
export const KILLS = {
  async "every agent killed"(scene: Scene) {
    for (let round = 0; round < 3; round++) {
      await scene.surge();
      await killAll(scene, scene.agents);
      await all(scene.agents, (agent) => agent.untilDelivering());
    }
  },
  "a leader killed": killLeaderOf(TOPIC),
  "the groups' coordinator killed": killLeaderOf("__consumer_offsets"),
  async "all brokers killed and restarted"({ kafka, surge }: Scene) {
    await surge();
    await all(BROKERS, kafka.kill);
    await all(BROKERS, kafka.start);
  },
};

export const FAULTS = {
  ...KILLS,
  "the transaction coordinator killed": killLeaderOf("__transaction_state"),
  async "an outage longer than delivery.timeout.ms"({ kafka, surge }: Scene) {
    await surge();
    for (const id of BROKERS) kafka.signal(id, "SIGSTOP");
    await setTimeout(2 * DELIVERY_TIMEOUT_MS);
    for (const id of BROKERS) kafka.signal(id, "SIGCONT");
  },
  async "a full channel behind interceptors"({ readers, surge, withoutHdfs }: Scene) {
    const agent = readers.get("hdfs");
    await withoutHdfs(async () => {
      await surge();
      await until(
        "a full channel",
        async () => (await agent.counter("CHANNEL.", "ChannelSize")) > SMALL_CAPACITY - 1000,
      );
      await restart(agent);
      await setTimeout(10_000);
    });
  },
  async "a second agent joins and leaves"(scene: Scene) {
    await scene.surge();
    const seconds = await scene.startSeconds();
    await all(seconds, (agent) => agent.untilDelivering());
    await scene.surge();
    await killAll(scene, seconds);
    await all(seconds, (agent) => agent.untilDelivering());
    await scene.surge();
    await all(seconds, (agent) => agent.stop());
  },
  async "new partitions"({ java, surge }: Scene) {
    await surge();
    await java.growTopic(TOPIC, (await java.replicas(TOPIC)).length + 2);
    await setTimeout(10_000);
  },
};

/** How often each fault calls `surge`, where that is not once. */
export const SURGES = { "every agent killed": 3, "a second agent joins and leaves": 3 };
