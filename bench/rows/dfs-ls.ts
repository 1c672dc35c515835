import assert from "node:assert/strict";
import { startJava } from "../../harness/peers/java.ts";
import { writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { type Process, startHowdah } from "../../harness/process.ts";
import { cpuSecondsOfEndedChildren } from "../../harness/usage.ts";
import { javaCluster } from "../hadoop/contests.ts";
import type { Contender, Row } from "../row.ts";

const args = ["-ls", "/"];

function shell(name: string, start: () => Promise<Process>): Contender {
  async function round(size: number) {
    const cpuBefore = cpuSecondsOfEndedChildren();
    let seconds = 0;
    for (let left = size; left > 0; left--) {
      const command = await start();
      const started = performance.now();
      const { stdout, stderr } = await command.exited;
      seconds += (performance.now() - started) / 1000;
      assert.match(
        stdout,
        /^Found 2 items\ndrwx.* \/logs\ndrwx.* \/user\n$/,
        `${name} printed:\n${stdout}${stderr}`,
      );
    }
    return { seconds, cpuSeconds: cpuSecondsOfEndedChildren() - cpuBefore };
  }
  return { name, processes: [], round };
}

export default {
  title: "dfs -ls / on real HDFS, from the start of the process to its end",
  unit: "commands",
  size: 10,
  targets: [{ work: "dfs -ls /, the whole process", times: 15 }],
  async start(stage) {
    const { fs } = await javaCluster(stage);
    for (const folder of ["/logs", "/user"]) await fs.mkdir(folder);
    const confDir = await writeSiteFiles(stage.dir, { "fs.defaultFS": fs.uri });
    const env = { HADOOP_CONF_DIR: confDir };
    const main = "org.apache.hadoop.fs.FsShell";
    return [
      shell("howdah", async () => startHowdah(["dfs", ...args], { env })),
      { ...shell("hdfs dfs", () => startJava({ peer: "hadoop", main, args, confDir })), share: 0.1 },
    ];
  },
} satisfies Row;
