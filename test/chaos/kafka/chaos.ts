import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startJavaKafka } from "../../../harness/peers/java-kafka.ts";
import { startKafka } from "../../../harness/peers/kafka.ts";
import { freePort } from "../../../harness/ports.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { type ChaosAgent, chaosAgent, type Make, until } from "../agents.ts";
import { diceOf } from "../dice.ts";
import type { Keys } from "../topology.ts";
import { BROKERS, FAULTS, type Scene, SURGES } from "./faults.ts";
import { collector, type Places, type ReaderName, readers, TOPIC, writer } from "./paths.ts";
import { Spooler, Tally } from "./tally.ts";

export interface KafkaChaosOptions {
  make: Make;
  dir: string;
  lines: number;
  seed: number;
  faults: (keyof typeof FAULTS)[];
  paths: ReaderName[];
  log(message: string): void;
}

/** Between surges, so that every path always has something to show that it works. */
const TRICKLE = { lines: 100, everyMs: 500 };

export async function runKafkaChaos({ make, dir, lines, seed, faults, paths, log }: KafkaChaosOptions) {
  // The log cleaner would remove the earlier commits, which are checked at the end.
  const properties = { "log.cleaner.backoff.ms": 2 ** 30, "offsets.topic.segment.bytes": 2 ** 30 };
  await using kafka = await startKafka({ brokers: BROKERS.length, properties });
  await using java = await startJavaKafka(kafka);
  await using hdfs = await startCluster();
  await java.createTopic(TOPIC, 4, {}, BROKERS.length);
  const collectorPort = await freePort();
  const started: ChaosAgent[] = [];
  await using _agents = {
    [Symbol.asyncDispose]: async () => void (await Promise.all(started.map((each) => each.kill()))),
  };

  async function start(name: string, keysOf: (places: Places) => Keys) {
    const own = join(dir, name);
    const places = {
      servers: kafka.servers,
      hdfs: hdfs.uri,
      dir: own,
      localOutput: join(own, "out"),
      collectorPort,
    };
    for (const folder of ["spool", "out"]) mkdirSync(join(own, folder), { recursive: true });
    started.push(await chaosAgent(make, own, hdfs.confDir, () => keysOf(places)));
    return started.at(-1);
  }

  const first = await start("writer", (places) => writer(places, make));
  const last = paths.includes("hop") ? [await start("collector", collector)] : [];
  const firsts = new Map<ReaderName, ChaosAgent>();
  for (const name of paths) firsts.set(name, await start(name, readers[name]));
  const seconds: ChaosAgent[] = [];
  const spooler = new Spooler(join(dir, "writer", "spool"));
  const surges = faults.reduce((sum, name) => sum + (SURGES[name] ?? 1), 0);
  const dice = diceOf(seed);
  const scene: Scene = {
    ...{ kafka, java, dice, readers: firsts, agents: [...started] },
    async startSeconds() {
      for (const name of paths) seconds.push(await start(`${name}-second`, readers[name]));
      return seconds;
    },
    async surge() {
      spooler.write(Math.ceil(lines / surges));
      // A spooldir source looks for new files twice a second.
      await setTimeout(500);
      await dice.pause(1500);
    },
    async withoutHdfs(during) {
      await hdfs.stopDataNode(0);
      await during();
      await hdfs.restartDataNode(0);
    },
  };

  async function isInSync() {
    // The brokers make the last of these only for a producer with transactions.
    for (const topic of [TOPIC, "__consumer_offsets", ...(make === "howdah" ? ["__transaction_state"] : [])])
      if ((await java.replicas(topic)).some(({ inSync }) => inSync < BROKERS.length)) return false;
    return true;
  }

  const trickle = setInterval(() => spooler.write(TRICKLE.lines), TRICKLE.everyMs);
  try {
    const untilWell = async () => {
      await until("all replicas to be in sync", () => isInSync().catch(() => false));
      await Promise.all(scene.agents.map((agent) => agent.untilDelivering()));
    };
    await untilWell();
    for (const name of dice.shuffle(faults)) {
      log(`${name}, after ${spooler.written} lines`);
      await FAULTS[name](scene);
      await untilWell();
      // Or the faults would be over before most lines are under way.
      await until("the writer", async () => (await first.counter("CHANNEL.", "ChannelSize")) < 100_000);
    }
  } finally {
    clearInterval(trickle);
  }
  log("The faults are over");
  spooler.write(lines - spooler.written);
  await first.finish();
  await Promise.all(seconds.map((agent) => agent.finish()));
  await Promise.all(Array.from(firsts.values(), (agent) => agent.finish()));
  for (const agent of last) await agent.finish();

  const inTopic = new Tally(spooler.written);
  await java.dump(TOPIC, join(dir, "topic"));
  inTopic.add(readFileSync(join(dir, "topic")));
  const results: Record<string, Record<string, number>> = { "file channel → Kafka": inTopic.verdict() };
  const commits = await java.commitHistory();
  await using fs = await connect(hdfs.uri, { confDir: hdfs.confDir });
  for (const name of paths) {
    const tally = new Tally(spooler.written, { isIntercepted: name === "hdfs" });
    let names: string[] = [];
    if (name === "file_roll") {
      for (const { dir: own } of started)
        for (const file of readdirSync(join(own, "out"))) tally.add(readFileSync(join(own, "out", file)));
    } else {
      names = await fs.readdir(`/${name}`);
      for (const file of names) tally.add(await fs.readFile(`/${name}/${file}`));
    }
    const tmpFiles = names.filter((file) => file.endsWith(".tmp")).length;
    results[name] = { ...tally.verdict(inTopic), tmpFiles, ...commits[name] };
  }
  return { written: spooler.written, results };
}
