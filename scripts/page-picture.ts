/** Runs a small flow on the embedded HDFS until the live page's charts are full, and saves docs/live-page.png. */
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startAgent } from "howdah/agent";
import { startCluster } from "howdah/cluster";
import { startBrowser } from "../harness/browser.ts";
import { projectRoot } from "../harness/process.ts";

const [seconds, picture] = [
  Number(process.argv[2] ?? 305),
  process.argv[3] ?? `${projectRoot}docs/live-page.png`,
];
const dir = mkdtempSync(join(tmpdir(), "howdah-picture-"));
const cluster = await startCluster();

const tail = (name: string, channels: string) => ({
  [`sources.${name}`]: {
    type: "taildir",
    channels,
    filegroups: "log",
    "filegroups.log": join(dir, `${name}.log`),
    positionFile: join(dir, `${name}.json`),
  },
});
const hdfs = (name: string, channel: string) => ({
  [`channels.${channel}`]: { type: "file", dataDirs: join(dir, channel) },
  [`sinks.${name}`]: {
    type: "hdfs",
    channel,
    "hdfs.path": `${cluster.uri}/${name}`,
    "hdfs.fileType": "DataStream",
    "hdfs.rollCount": 0,
    "hdfs.rollSize": 0,
    "hdfs.minBlockReplicas": 1,
  },
});
const sections = {
  ...tail("nginx", "logs"),
  ...tail("app", "logs"),
  ...tail("payments", "audit logs"),
  "sources.app.interceptors.quiet": { type: "regex_filter", regex: "DEBUG", excludeEvents: true },
  ...hdfs("lake", "logs"),
  ...hdfs("archive", "audit"),
};
const lines = [
  "edge.sources = nginx app payments\nedge.channels = logs audit\nedge.sinks = lake archive",
  "edge.sources.app.interceptors = quiet",
  ...Object.entries(sections).flatMap(([section, keys]) =>
    Object.entries(keys).map(([key, value]) => `edge.${section}.${key} = ${value}`),
  ),
];
const file = join(dir, "flume.conf");
writeFileSync(file, lines.join("\n"));
const agent = await startAgent({
  name: "edge",
  file,
  monitoring: { port: 0 },
  hadoopConf: cluster.conf,
  log() {},
});

const linesPerSecond = {
  nginx: (second: number) => 420 + 170 * Math.sin(second / 37) + 60 * Math.sin(second / 5.3),
  app: (second: number) => 90 + (second % 70 < 12 ? 260 : 0) + 20 * Math.sin(second / 4),
  payments: (second: number) => 14 + second / 25 + 5 * Math.sin(second / 9),
};
let isWriting = true;
async function writeLogs(): Promise<void> {
  for (let second = 0; isWriting; second++) {
    for (const [name, rate] of Object.entries(linesPerSecond)) {
      const line = (_: unknown, index: number) =>
        `${index % 9 ? "INFO" : "DEBUG"} ${second} request ${index}\n`;
      appendFileSync(join(dir, `${name}.log`), Array.from({ length: rate(second) }, line).join(""));
    }
    await setTimeout(1000 - (performance.now() % 1000) + 200);
  }
}
const writing = writeLogs();
await setTimeout(1000 * seconds);

const browser = await startBrowser();
const page = await browser.newPage({ viewport: { width: 1100, height: 200 } });
await page.goto(`http://127.0.0.1:${agent.monitoringAddress?.port}/`);
await page.getByText("Healthy").waitFor();
await page.screenshot({ path: picture, fullPage: true });
isWriting = false;
await Promise.all([writing, browser.close(), agent.stop()]);
await cluster.stop();
rmSync(dir, { recursive: true });
