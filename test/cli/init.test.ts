import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { howdah } from "../../harness/process.ts";
import { checkConfig, startAgent } from "../../src/agent/index.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

const AWKWARD = 'é ${env:X} #1 %H \\d "q" $$';

test("its configs have no warning and store each line, whatever the paths hold", async () => {
  const root = join(tempDir(), AWKWARD);
  mkdirSync(root);
  const name = `${AWKWARD}(a)[b]+^`;
  writeFileSync(join(root, `${name}-1.log`), "one\ntwo\n");
  writeFileSync(join(root, `${name}-1xlog`), "not a log\n");
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const flags = {
    "--logs": join(root, `${name}-*.log`),
    "--state-dir": join(root, "state"),
    "--collector": `127.0.0.1:${await freePort()}`,
    "--hdfs": `${cluster.uri}/${AWKWARD.replace(":", "")}`,
  };
  expect(await howdah(["init", root, ...Object.entries(flags).flat()])).toMatchObject({
    code: 0,
    stderr: "",
  });
  const start = async (agent, drain) => {
    const file = join(root, `${agent}.conf`);
    expect((await checkConfig({ file })).problems).toEqual([]);
    return startAgent({ name: agent, file, drain, hadoopConf: cluster.conf, log() {} });
  };
  const collector = await start("collector", false);
  await (await start("edge", true)).stopped;
  await collector.stop();
  await (await start("collector", true)).stopped;

  await using fs = await connect(cluster.uri, { conf: cluster.conf });
  let path = `/${AWKWARD.replace(":", "")}`;
  for (const level of [/^dt=\d{4}-\d\d-\d\d$/, /^hr=\d\d$/, /\.\d+\.gz$/]) {
    const names = await fs.readdir(path);
    expect(names).toEqual([expect.stringMatching(level)]);
    path += `/${names[0]}`;
  }
  expect(String(gunzipSync(await fs.readFile(path)))).toBe("one\ntwo\n");
  expect(readdirSync(join(root, "state")).sort()).toEqual(["collector", "edge"]);
  expect(readFileSync(join(root, "howdah-edge.service"), "utf8")).toContain(
    '/é $${env:X} #1 %%H \\\\d \\"q\\" $$$$/edge.conf" ',
  );
});

test("it overwrites nothing, and then writes nothing", async () => {
  const dir = tempDir();
  const path = join(dir, "howdah-collector.service");
  writeFileSync(path, "mine");
  expect(await howdah(["init", dir])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`${path} exists`),
  });
  expect([readdirSync(dir).length, readFileSync(path, "utf8")]).toEqual([1, "mine"]);
});
