import { expect, test } from "vitest";
import { startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { startJavaShell } from "../../harness/peers/java-shell.ts";
import { howdah } from "../../harness/process.ts";
import { connect } from "../../src/hdfs/index.ts";

const ENTRIES = 100_000;

test("a folder of 100,000 entries lists as in Java, in a heap too small to hold it", async () => {
  await using hdfs = await startJavaHdfs({ dataNodes: 0 });
  await using java = await startJavaShell();
  await using fs = await connect(undefined, { confDir: hdfs.confDir });
  let next = 0;
  const fill = async () => {
    while (next < ENTRIES) await fs.mkdir(`/large/${"long-name-".repeat(10)}${next++}`, { recursive: true });
  };
  await Promise.all(Array.from({ length: 32 }, fill));

  const env = { HADOOP_CONF_DIR: hdfs.confDir, NODE_OPTIONS: "--max-old-space-size=48" };
  for (const command of [
    "-ls /large",
    "-ls -C /large",
    "-ls -t -r /large",
    "-ls -d /large/*",
    "-du /large",
  ]) {
    const args = command.split(" ");
    const { code, stdout, stdoutBytes } = await howdah(["dfs", ...args], { env });
    expect(code, command).toBe(0);
    expect(stdout.split("\n").length, command).toBeGreaterThan(ENTRIES);
    expect(stdoutBytes.equals(await java.output(args, hdfs)), command).toBe(true);
  }
});
