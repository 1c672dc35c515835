import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { createEventServer } from "../../src/flume/index.ts";
import { freePort } from "../ports.ts";
import { startHowdah } from "../process.ts";
import { type JavaOptions, type JavaProcess, startJava } from "./java.ts";

const PATIENCE_MS = 120_000;

/** A body has a character for each byte, so that a comparison is exact and its failure readable. */
export interface SeenEvent {
  headers: Record<string, string>;
  body: string;
}

/** What one of the two agents has to itself. */
export interface Side {
  readonly name: "java" | "howdah";
  /** An empty folder. In a result, its path reads `$DIR`. */
  readonly dir: string;
  /** Three free loopback ports. */
  readonly ports: number[];
  /** The lines of a config for a memory channel and an Avro sink, which sends to `events[sink]`. */
  collect(sink?: string, channel?: string): string;
  readonly events: Record<string, SeenEvent[]>;
  /** Waits until `holds` gives true. */
  until(holds: () => unknown): Promise<void>;
}

export interface Scenario<Fed = unknown, Left = unknown> {
  /** The config of agent `a`. */
  config(side: Side): string;
  /** The sinks that `collect` is used for, and how many events to wait for from each. */
  expect?: Record<string, number>;
  /** Runs before the agent starts. */
  prepare?(side: Side): unknown;
  /** Runs once the agent listens. */
  feed?(side: Side): Fed | Promise<Fed>;
  /** Runs after the agent has stopped in order, to look at the files that it left. */
  inspect?(side: Side): Left | Promise<Left>;
}

export interface Result<Fed, Left> {
  events: Record<string, SeenEvent[]>;
  fed: Fed;
  left: Left;
}

/** One JVM that runs Flume's side of any number of scenarios, also at the same time. `env` is for both sides. */
export async function startSideBySide(options: JavaOptions = {}) {
  const sources = ["SinkFileReader.java", "FlumeAgents.java"];
  const java = await startJava({ peer: "flume", ...options, main: "FlumeAgents", sources });
  const starters = {
    java: (file: string) => startInJvm(java, file),
    howdah: (file: string) => startInProcess(file, options.env),
  };
  return {
    java,
    /** Gives one config and one input to Flume and to howdah. */
    async run<Fed, Left>(scenario: Scenario<Fed, Left>) {
      const [java, howdah] = await Promise.all([
        runSide("java", starters.java, scenario),
        runSide("howdah", starters.howdah, scenario),
      ]);
      return { java, howdah };
    },
    /** Starts agent `a` of a config file on one side, for a test with steps of its own. */
    start: starters,
    stop: async () => void (await java.stop("SIGKILL")),
  };
}

export type SideBySide = Awaited<ReturnType<typeof startSideBySide>>;

interface Running {
  stop(): Promise<void>;
  log(): string;
}

async function startInJvm(java: JavaProcess, file: string): Promise<Running> {
  const log = () => java.stderr;
  await java.ask("start", [file, "a"]).catch((error) => {
    throw new Error(`${error.message}\n${log().slice(-4000)}`);
  });
  async function stop() {
    await java.ask("stop", [file]);
    await until(async () => String(await java.ask("hasStopped", [file])) === "true", log);
  }
  return { stop, log };
}

async function startInProcess(file: string, env: JavaOptions["env"]): Promise<Running> {
  const agent = startHowdah(["agent", "-n", "a", "-f", file], { env });
  await agent.printed(/Started\./);
  return { stop: async () => void (await agent.stop()), log: () => agent.stderr };
}

async function runSide<Fed, Left>(
  name: Side["name"],
  start: (file: string) => Promise<Running>,
  scenario: Scenario<Fed, Left>,
): Promise<Result<Fed, Left>> {
  const dir = await realpath(await mkdtemp(join(tmpdir(), `howdah-${name}-side-`)));
  const expected = Object.entries(scenario.expect ?? {});
  const events = Object.fromEntries(expected.map(([sink]): [string, SeenEvent[]] => [sink, []]));
  const servers = new Map();
  let agent: Running | undefined;
  const side: Side = {
    name,
    dir,
    events,
    ports: [await freePort(), await freePort(), await freePort()],
    collect: (sink = "k", channel = "c") => collecting(sink, channel, servers.get(sink).address.port),
    until: (holds) => until(holds, () => `${name}: ${JSON.stringify(events).slice(-2000)}\n${agent?.log()}`),
  };
  try {
    for (const [sink] of expected) servers.set(sink, await collectInto(events[sink]));
    await scenario.prepare?.(side);
    await writeFile(`${dir}.conf`, scenario.config(side));
    agent = await start(`${dir}.conf`);
    let fed: Fed;
    try {
      fed = await scenario.feed?.(side);
      await side.until(() => expected.every(([sink, count]) => events[sink].length >= count));
    } finally {
      await agent.stop();
    }
    const left = await scenario.inspect?.(side);
    return JSON.parse(JSON.stringify({ events, fed, left }).replaceAll(dir, "$DIR"));
  } finally {
    await Promise.all([...servers.values()].map((server) => server.close()));
    await Promise.all([dir, `${dir}.conf`].map((path) => rm(path, { recursive: true, force: true })));
  }
}

/** An Avro source that appends what it is sent to `events`. */
export function collectInto(events: SeenEvent[]) {
  return createEventServer({
    port: 0,
    onBatch(batch) {
      for (const { headers, body } of batch) {
        events.push({ headers: Object.fromEntries(headers), body: body.toString("latin1") });
      }
    },
  });
}

/** With no keep-alive, Flume's sink does not wait for a batch to fill. */
export const collecting = (sink: string, channel: string, port: number) => `
  a.channels.${channel}.type = memory
  a.channels.${channel}.capacity = 100000
  a.channels.${channel}.keep-alive = 0
  a.sinks.${sink}.type = avro
  a.sinks.${sink}.channel = ${channel}
  a.sinks.${sink}.hostname = 127.0.0.1
  a.sinks.${sink}.port = ${port}
`;

async function until(holds: () => unknown, log: () => string): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`Waited in vain for ${holds}\n${log().slice(-6000)}`);
    await setTimeout(20);
  }
}
