/** Flume at its best. */
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import type { JavaProcess } from "../harness/peers/java.ts";
import { type JavaAgentOptions, startJavaAgent } from "../harness/peers/java-flume.ts";

const START_LIMIT_MS = 60_000;

/**
 * Flume's HDFS sink hands each event to a pool's thread, and waits for it. Where the kernel puts the two on different
 * cores, each event has to wake an idle core twice. So the pool has one thread, and it shares a core with the sink's.
 */
export async function startFlume(options: JavaAgentOptions): Promise<JavaProcess> {
  const hasHdfsSink = options.config.includes("a1.sinks.k.type = hdfs");
  const config = options.config + (hasHdfsSink ? "\na1.sinks.k.hdfs.threadsPoolSize = 1" : "");
  const agent = await startJavaAgent({ ...options, config, logLevel: "warn" });
  if (hasHdfsSink) {
    const [, core] = /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"));
    // The pool's thread is started at the first event, by this one, and inherits its core.
    execFileSync("taskset", ["--cpu-list", "--pid", core, await threadOf(agent, "SinkRunner")]);
  }
  return agent;
}

async function threadOf({ child }: JavaProcess, name: string): Promise<string> {
  const tasks = `/proc/${child.pid}/task`;
  for (const deadline = Date.now() + START_LIMIT_MS; Date.now() < deadline; await setTimeout(50)) {
    for (const id of readdirSync(tasks)) {
      const title = await readFile(`${tasks}/${id}/comm`, "utf8").catch(() => "");
      if (title.startsWith(name)) return id;
    }
  }
  throw new Error(`Flume started no thread named ${name}.`);
}
