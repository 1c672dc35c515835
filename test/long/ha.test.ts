import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { type HaCluster, startHaCluster } from "../../harness/peers/ha-cluster.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { connect } from "../../src/hdfs/index.ts";
import { published } from "../support/published.ts";

const PATIENCE = { timeout: 120_000, interval: 200 };
const bytes = seededBytes(300_001);

let cluster: HaCluster;

beforeAll(async () => {
  cluster = await startHaCluster({ nameNodes: 3 });
});
afterAll(() => cluster?.stop());

async function client(conf = {}) {
  const fs = await connect(undefined, { confDir: cluster.confDir, conf });
  onTestFinished(() => fs.close());
  return fs;
}

test("a client that reads from an observer outlives a failover and the observer's death", async () => {
  const [, second, observer] = cluster.nameNodes;
  await observer.become("observer");
  const fs = await client({ "dfs.client.failover.proxy.provider.pair": "ObserverReadProxyProvider" });
  const calls = published("call");
  async function writeAndAsk(path: string) {
    await fs.mkdir(path);
    await fs.stat(path);
    return calls.findLast(({ method, error }) => method === "getFileInfo" && !error).address.port;
  }

  expect(await writeAndAsk("/before")).toBe(observer.port);
  await cluster.failOverTo(second);
  expect(await writeAndAsk("/between")).toBe(observer.port);
  await observer.kill();
  expect(await writeAndAsk("/after")).toBe(second.port);
});

test("a file and an abandoned write outlive a kill of every node", async () => {
  const { journalNode, dataNodes } = cluster;
  const [first, second] = cluster.nameNodes;
  const fs = await client();
  await fs.writeFile("/kept", bytes);
  const writer = await client();
  const file = await writer.open("/abandoned", "wx");
  await file.write(bytes);
  await file.hflush();
  await writer.close();

  const nodes = [journalNode, first, second, ...dataNodes];
  await Promise.all(nodes.map((node) => node.kill()));
  await Promise.all(nodes.map((node) => node.start()));
  await first.become("active");
  await vi.waitUntil(async () => (await fs.blockLocations("/kept"))[0].replicas.length === 3, PATIENCE);

  // Only now: if a lease ends before any DataNode has reported, Hadoop drops the file's last block.
  await first.setLeasePeriod(1_000, 2_000);
  await vi.waitUntil(() => fs.isFileClosed("/abandoned"), PATIENCE);
  await Promise.all(dataNodes.slice(1).map((node) => node.kill()));
  for (const path of ["/kept", "/abandoned"])
    expect((await fs.readFile(path)).equals(bytes), path).toBe(true);
});
