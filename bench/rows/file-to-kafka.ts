import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { isGeneratedLog, writeGeneratedLog } from "../../harness/generated-log.ts";
import { BATCH_SIZE, kafkaAgents, kafkaFlow, startBroker, timeProgress } from "../kafka.ts";
import type { Contender, Row } from "../row.ts";

/** taildir and a memory channel are Flume's cheapest way, and its producer gets batches as large as howdah's. */
export default {
  title: "taildir through a memory channel to a topic, with acks = all",
  unit: "lines",
  size: 1_000_000,
  targets: [
    { work: "File to topic: CPU per line", figure: "cpu", times: 4 },
    { work: "Peak memory, file to topic", figure: "memory", times: 3 },
  ],
  async start(stage) {
    const { dir, use } = stage;
    const { servers, java } = await startBroker(stage);
    const contenders: Contender[] = [];
    for (const [name, startAgent] of Object.entries(kafkaAgents)) {
      const logs = join(dir, name, "logs");
      await mkdir(logs, { recursive: true });
      await java.createTopic(name);
      const source = {
        type: "TAILDIR",
        filegroups: "f",
        "filegroups.f": join(logs, ".*log"),
        positionFile: join(dir, name, "positions.json"),
        batchSize: BATCH_SIZE,
        maxBackoffSleep: 100,
        cachePatternMatching: false,
      };
      const sink = {
        type: "org.apache.flume.sink.kafka.KafkaSink",
        flumeBatchSize: BATCH_SIZE,
        "kafka.bootstrap.servers": servers,
        "kafka.topic": name,
        "kafka.producer.acks": "all",
        "kafka.producer.batch.size": 500_000,
        "kafka.producer.linger.ms": 100,
      };
      const agent = use(await startAgent({ config: kafkaFlow(source, sink), dir: join(dir, name) }));
      const file = join(dir, "lines");
      let sent = 0;
      contenders.push({
        name,
        share: name === "flume" ? 0.5 : 1,
        processes: [agent],
        async round(lines) {
          const before = sent;
          await writeGeneratedLog(file, lines, before);
          await rename(file, join(logs, `${before}.log`));
          sent += lines;
          return timeProgress(agent, async () => (await java.endOf(name)) - before, lines);
        },
        async check() {
          await java.dump(name, file);
          if (!(await isGeneratedLog(file, sent)))
            throw new Error(`${name} sent other lines than it was given.`);
        },
      });
    }
    return contenders;
  },
} satisfies Row;
