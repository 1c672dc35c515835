import { expect, test } from "vitest";
import { LINE_BYTES } from "../../harness/generated-log.ts";
import { startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { startMainJob, startOurAgent } from "../../harness/peers/main-job.ts";
import { usageOf } from "../../harness/usage.ts";
import { tempDir } from "../support/temp.ts";

test("a log of 1 GB reaches real HDFS line for line, through two agents of under 250 MB each", async () => {
  await using hdfs = await startJavaHdfs({ tuning: ["-Xmx1g"] });
  await using job = await startMainJob(startOurAgent, hdfs, tempDir());
  await job.ship(Math.ceil(2 ** 30 / LINE_BYTES));
  const [sender, collector] = job.agents.map((agent) => usageOf(agent).peakMegabytes);
  await job.finishAndCheck();
  expect.soft(sender, "the sender's peak").toBeLessThan(250);
  expect.soft(collector, "the collector's peak").toBeLessThan(250);
});
