/** What the rows about Kafka share. */
import { setTimeout } from "node:timers/promises";
import { startJavaKafka } from "../harness/peers/java-kafka.ts";
import { startKafka } from "../harness/peers/kafka.ts";
import { type AgentLaunch, flow, startOurAgent } from "../harness/peers/main-job.ts";
import type { Process } from "../harness/process.ts";
import { tuning } from "./agents.ts";
import { startFlume } from "./flume.ts";
import type { Stage } from "./row.ts";

/** Larger than in the other rows, since Flume pays for each transaction with a sync or a round trip. */
export const BATCH_SIZE = 5000;

export const kafkaAgents = {
  howdah: (launch: AgentLaunch) => startOurAgent(launch),
  flume: (launch: AgentLaunch) => startFlume({ ...launch, peer: "flume-kafka", tuning }),
};

export async function startBroker({ use }: Stage) {
  const kafka = use(await startKafka({ tuning }));
  return { servers: kafka.servers, java: use(await startJavaKafka(kafka)) };
}

export function kafkaFlow(...parts: Parameters<typeof flow>): string {
  return flow(...parts).replace(/(transactionCapacity = )\d+/, `$1${BATCH_SIZE}`);
}

const STALL_LIMIT_MS = 120_000;
/** The wait for the first byte may include a JVM's start, and that of its Kafka and Hadoop clients. */
const START_LIMIT_MS = 300_000;

/** Gives the seconds from when `progress` leaves 0 until it reaches `goal`, so that no idle agent's pause counts. */
export async function timeProgress(
  agent: Process,
  progress: () => number | Promise<number>,
  goal: number,
): Promise<number> {
  let [done, startedAt, grewAt] = [0, 0, performance.now()];
  while (done < goal) {
    if (done === 0) startedAt = performance.now();
    await setTimeout(20);
    const now = await progress();
    if (now > done) [done, grewAt] = [now, performance.now()];
    if (performance.now() - grewAt > (done === 0 ? START_LIMIT_MS : STALL_LIMIT_MS))
      throw new Error(
        `The job stalled at ${done} of ${goal}:\n${(agent.stdout + agent.stderr).slice(-3000)}`,
      );
  }
  return (grewAt - startedAt) / 1000;
}
