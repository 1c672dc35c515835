import { expect, test } from "vitest";
import { startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { startJavaShell } from "../../harness/peers/java-shell.ts";
import { startMainJob, startOurAgent } from "../../harness/peers/main-job.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

const bytes = seededBytes(2_500_001);

test("our client writes, fails over and reads on Hadoop 2.10", async () => {
  await using hdfs = await startJavaHdfs({ peer: "hadoop2", ha: true });
  await using fs = await connect(undefined, { confDir: hdfs.confDir, conf: { "dfs.blocksize": "1m" } });
  await fs.mkdir("/logs");
  await fs.writeFile("/logs/first", bytes);
  await hdfs.transitionToStandby(0);
  await hdfs.transitionToActive(1);
  await fs.rename("/logs/first", "/logs/second");
  expect(await fs.readdir("/logs")).toEqual(["second"]);
  expect((await fs.readFile("/logs/second")).equals(bytes)).toBe(true);
  await expect(fs.writeFile("/logs/second", "", { flag: "wx" })).rejects.toMatchObject({ code: "EEXIST" });
});

test("the main job stores each line once on Hadoop 2.10, across a kill of the collector", async () => {
  await using hdfs = await startJavaHdfs({ peer: "hadoop2" });
  const launches = [];
  const start = (launch) => launches.push(launch) && startOurAgent(launch);
  await using job = await startMainJob(start, hdfs, tempDir(), "file");
  await job.ship(20_000);
  await job.agents[1].stop("SIGKILL");
  job.agents[1] = await startOurAgent(launches[0]);
  await job.ship(20_000);
  await job.finishAndCheck();
});

test("Hadoop 2.10's client writes, lists and reads on our servers", async () => {
  await using cluster = await startCluster();
  await using shell = await startJavaShell({ peer: "hadoop2" });
  const { confDir } = cluster;
  await shell.output(["-D", "dfs.blocksize=1048576", "-put", "-", "/first"], { confDir, input: bytes });
  await shell.output(["-mv", "/first", "/second"], { confDir });
  expect(String(await shell.output(["-ls", "/"], { confDir }))).toMatch(/ 2500001 .* \/second\n$/);
  expect((await shell.output(["-cat", "/second"], { confDir })).equals(bytes)).toBe(true);
  expect(await shell.run(["-mkdir", "-p", "/second/below/it"], { confDir })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not a directory"),
  });
});
