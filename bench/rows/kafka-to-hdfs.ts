import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { connect } from "howdah/hdfs";
import { isGeneratedLog, LINE_BYTES, writeGeneratedLog } from "../../harness/generated-log.ts";
import { startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { hdfsSink, watchBlocks } from "../../harness/peers/main-job.ts";
import { tuning } from "../agents.ts";
import { BATCH_SIZE, kafkaAgents, kafkaFlow, startBroker, timeProgress } from "../kafka.ts";
import type { Contender, Row } from "../row.ts";

export default {
  title: "a topic through a file channel to HDFS: howdah exactly once, and Flume at least once",
  unit: "records",
  size: 1_000_000,
  targets: [
    { work: "Topic to HDFS through a file channel", times: 15 },
    { work: "Peak memory, topic to HDFS", figure: "memory", times: 3 },
  ],
  async start(stage) {
    const { dir, use } = stage;
    const { servers, java } = await startBroker(stage);
    const hdfs = use(await startJavaHdfs({ tuning, fsync: true }));
    const fs = use(await connect(hdfs.uri, { confDir: hdfs.confDir }));
    const contenders: Contender[] = [];
    for (const [name, startAgent] of Object.entries(kafkaAgents)) {
      await java.createTopic(name);
      const source = {
        type: "org.apache.flume.source.kafka.KafkaSource",
        batchSize: BATCH_SIZE,
        batchDurationMillis: 200,
        maxBackoffSleep: 100,
        "kafka.bootstrap.servers": servers,
        "kafka.topics": name,
        "kafka.consumer.group.id": name,
        "kafka.consumer.auto.offset.reset": "earliest",
        "kafka.consumer.isolation.level": "read_committed",
        "kafka.consumer.max.poll.records": BATCH_SIZE,
      };
      const sink = { ...hdfsSink(`${hdfs.uri}/${name}`), "hdfs.batchSize": BATCH_SIZE };
      // With room for a whole round, Flume's source never backs off from a full channel.
      const config = kafkaFlow(source, sink, "file").replace(
        /(\.capacity = )\d+/,
        (_, key) => `${key}1000000`,
      );
      const agent = use(await startAgent({ config, dir: join(dir, name), confDir: hdfs.confDir }));
      const file = join(dir, "lines");
      let sent = 0;
      contenders.push({
        name,
        share: name === "flume" ? 0.15 : 1,
        processes: [agent],
        async round(records) {
          await writeGeneratedLog(file, records, sent);
          sent += records;
          const arrivedBytes = watchBlocks(hdfs.dataNodeDirs[0]);
          // One transaction, so that the agent sees no record until the producer is done.
          await java.load(name, file);
          return timeProgress(agent, arrivedBytes, records * (LINE_BYTES + 1));
        },
        async check() {
          await agent.stop();
          const [stored] = await fs.readdir(`/${name}`);
          await pipeline(fs.createReadStream(`/${name}/${stored}`), createWriteStream(file));
          if (!(await isGeneratedLog(file, sent)))
            throw new Error(`${name} stored other lines than were sent.`);
        },
      });
    }
    return contenders;
  },
} satisfies Row;
