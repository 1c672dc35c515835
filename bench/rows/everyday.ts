import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { connect } from "howdah/hdfs";
import { type HdfsLocation, startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { avroSource, flow } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { agents, type Make, makes, monitoredAgent, tuning } from "../agents.ts";
import { EverydayLog, filteringSource, gzipSink } from "../everyday-log.ts";
import type { Contender, Row, Stage } from "../row.ts";

const TAKEN = "EventTakeSuccessCount";
/** A compressing sink may wait for its last batch to fill, so the clock stops this many lines before the end. */
const LAST_BATCH = 100;
const STALL_MS = 120_000;

const interceptors = {
  interceptors: "keep time host",
  "interceptors.time.type": "regex_extractor",
  "interceptors.time.regex": String.raw`^(\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d\\.\\d{3})`,
  "interceptors.time.serializers": "t",
  "interceptors.time.serializers.t.name": "timestamp",
  "interceptors.time.serializers.t.type":
    "org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer",
  "interceptors.time.serializers.t.pattern": "yyyy-MM-dd HH:mm:ss.SSS",
  "interceptors.host.type": "host",
};

async function contender(make: Make, hdfs: HdfsLocation, { dir, use, sample }: Stage): Promise<Contender> {
  const [port, logs, log] = [await freePort(), join(dir, make, "logs"), new EverydayLog(sample)];
  await mkdir(logs, { recursive: true });
  const sink = gzipSink(`${hdfs.uri}/${make}/dt=%Y-%m-%d/hr=%H/%{host}`);
  const collector = use(
    await monitoredAgent(make, {
      config: flow(avroSource(port), sink, { type: "file" }),
      dir: join(dir, make, "collector"),
      confDir: hdfs.confDir,
      ports: [port],
    }),
  );
  const source = { ...filteringSource(logs), ...interceptors };
  const sender = use(
    await agents[make]({
      config: flow(source, { type: "avro", hostname: "127.0.0.1", port }, { type: "file" }),
      dir: join(dir, make, "sender"),
    }),
  );
  let rounds = 0;

  async function round(lines: number): Promise<number> {
    const [before, next] = [log.kept, join(dir, "next")];
    log.write(next, lines);
    await rename(next, join(logs, `${rounds++}.log`));
    let [taken, startedAt, grewAt] = [0, 0, performance.now()];
    while (taken <= log.kept - LAST_BATCH) {
      if (taken <= before) startedAt = performance.now();
      await setTimeout(25);
      const count = await collector.counter(TAKEN);
      if (count > taken) [taken, grewAt] = [count, performance.now()];
      if (performance.now() - grewAt > STALL_MS)
        throw new Error(`The flow stalled:\n${sender.stderr.slice(-2000)}${collector.stderr.slice(-2000)}`);
    }
    return (grewAt - startedAt) / 1000;
  }

  async function check(): Promise<number> {
    await collector.reaches(TAKEN, log.kept);
    for (const agent of [sender, collector]) await agent.stop();
    await using fs = await connect(hdfs.uri, { confDir: hdfs.confDir });
    let bytes = 0;
    async function* stored(): AsyncGenerator<Buffer> {
      for await (const { path, size } of fs.glob(`/${make}/*/*/*/*`, { withFileTypes: true })) {
        const text = gunzipSync(await fs.readFile(path));
        const hour = /dt=(.*)\/hr=(\d\d)/.exec(path)?.slice(1).join(" ");
        for (const start of [0, text.lastIndexOf("\n", -2) + 1])
          if (text.toString("latin1", start, start + 13) !== hour)
            throw new Error(`${path} has another hour.`);
        bytes += size;
        yield text;
      }
    }
    await log.check(make, stored());
    return bytes / log.kept;
  }

  return { name: make, share: make === "flume" ? 0.1 : 1, processes: [sender, collector], round, check };
}

export default {
  title: "the everyday flow: tail, filter and parse, file channels, Avro, and hourly gzip files on HDFS",
  unit: "lines",
  size: 2_000_000,
  targets: [
    { work: "The everyday flow: rate", times: 20 },
    { work: "The everyday flow: CPU", figure: "cpu", times: 20 },
    { work: "The everyday flow: size of the files", figure: "size", times: 0.9 },
    { work: "The everyday flow: peak memory of each agent", figure: "memory", times: 3.5 },
  ],
  async start(stage) {
    const hdfs = stage.use(await startJavaHdfs({ tuning, fsync: true }));
    const contenders = [];
    for (const make of makes) contenders.push(await contender(make, hdfs, stage));
    return contenders;
  },
} satisfies Row;
