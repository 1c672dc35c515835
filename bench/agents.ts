/** What the rows about agents share. */
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { untilListening } from "../harness/listening.ts";
import { type AgentLaunch, startOurAgent } from "../harness/peers/main-job.ts";
import { freePort } from "../harness/ports.ts";
import { startFlume } from "./flume.ts";

/** Both compilers, and the collector that is built for throughput. */
export const tuning = ["-Xmx512m", "-XX:+UseParallelGC"];

/** The `dist/cli/main.cjs` of another build to compare with. */
export const baseline = process.env.HOWDAH_BASELINE && resolve(process.env.HOWDAH_BASELINE);

export const agents = {
  howdah: (launch: AgentLaunch, flags: string[] = []) => startOurAgent(launch, flags),
  flume: (launch: AgentLaunch, jvmFlags: string[] = []) => startFlume({ ...launch, tuning, jvmFlags }),
};

export type Make = keyof typeof agents;
export const makes = Object.keys(agents) as Make[];

const PATIENCE_MS = 600_000;

/** An agent with channel `c`, and a way to read that channel's counters. */
export async function monitoredAgent(make: Make, launch: AgentLaunch) {
  const port = await freePort();
  const flags = ["type=http", "host=127.0.0.1", `port=${port}`].map(
    (setting) => `-Dflume.monitoring.${setting}`,
  );
  const agent = await agents[make](launch, flags);
  await untilListening(port, agent);

  async function counter(name: string): Promise<number> {
    return Number((await (await fetch(`http://127.0.0.1:${port}/metrics`)).json())["CHANNEL.c"]?.[name] ?? 0);
  }
  /** Waits until a counter has reached `count`, and fails if it has gone past. */
  async function reaches(name: string, count: number, everyMs = 25): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    while ((await counter(name)) < count && Date.now() < deadline) await setTimeout(everyMs);
    const found = await counter(name);
    if (found !== count) throw new Error(`${name} is ${found}, not ${count}:\n${agent.stderr.slice(-2000)}`);
  }
  return Object.assign(agent, { counter, reaches });
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}
