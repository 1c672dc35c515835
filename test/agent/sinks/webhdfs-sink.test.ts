import { afterAll, expect, test } from "vitest";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { crashBeforeCommit, NO_ROLLS, startSink, text } from "./support.ts";

const cluster = await startCluster({ httpPort: 0 });
const fs = await connect(cluster.uri, { conf: cluster.conf });
afterAll(() => fs.close().then(cluster.stop));

const keysFor = (folder) => ({
  ...NO_ROLLS,
  "hdfs.path": cluster.webhdfsUri + folder,
  "hdfs.fileType": "DataStream",
});

async function published(folder) {
  const names = (await fs.readdir(folder)).filter((name) => name !== "_staging");
  const texts = await Promise.all(names.map((name) => fs.readFile(`${folder}/${name}`, "utf8")));
  return texts.sort().join("");
}

test("a crash before a commit repeats nothing", async () => {
  await crashBeforeCommit(keysFor("/crash"));
  expect(await published("/crash")).toBe(text(20));
});

test("a memory channel's events are staged in private, and nothing is left once they are published", async () => {
  const sink = await startSink(keysFor("/memory"), { inMemory: true });
  await sink.put(10);
  await sink.deliver(10);
  const [staged] = await fs.readdir("/memory/_staging", { withFileTypes: true });
  expect(await fs.readdir(staged.path, { withFileTypes: true })).toMatchObject([{ mode: 0o600 }]);
  expect(await published("/memory")).toBe("");
  await sink.close();
  expect([await published("/memory"), await fs.readdir("/memory/_staging")]).toEqual([text(10), []]);
});

test("a mount that leads to WebHDFS is not appended to", async () => {
  const hadoopConf = { "fs.viewfs.mounttable.t.link./m": `${cluster.webhdfsUri}/mounted` };
  const sink = await startSink({ ...keysFor(""), "hdfs.path": "viewfs://t/m" }, { hadoopConf });
  await sink.put(1);
  await expect(sink.deliver(1)).rejects.toThrow(/webhdfs:\/\/ address/);
  await sink.close();
});
