import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { type HaCluster, startHaCluster } from "../../harness/peers/ha-cluster.ts";
import { runJava } from "../../harness/peers/java.ts";
import { howdah } from "../../harness/process.ts";
import { loseReplyTo } from "../../harness/proxy-faults.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { connect } from "../../src/hdfs/index.ts";
import { published } from "../support/published.ts";

const PATIENCE = { timeout: 120_000 };

let cluster: HaCluster;

beforeAll(async () => {
  cluster = await startHaCluster({ dataNodes: 1 });
});
afterAll(() => cluster?.stop());

/** Short pauses and many attempts, so that a loaded machine neither slows the test down nor fails it. */
async function client(provider = "ConfiguredFailoverProxyProvider", more = {}) {
  const conf = {
    "dfs.client.failover.proxy.provider.pair": `org.apache.hadoop.hdfs.server.namenode.ha.${provider}`,
    "dfs.client.failover.sleep.max.millis": 500,
    "dfs.client.failover.max.attempts": 500,
    "dfs.client.retry.max.attempts": 500,
    ...more,
  };
  const fs = await connect(undefined, { confDir: cluster.confDir, conf });
  onTestFinished(() => fs.close());
  return fs;
}

const haadmin = (...args: string[]) =>
  howdah(["haadmin", ...args], { env: { HADOOP_CONF_DIR: cluster.confDir } });
const states = () => Promise.all(cluster.nameNodes.map(async (node) => (await node.status()).state));

test("haadmin drives the pair", async () => {
  const [a, b] = cluster.nameNodes;
  const silent = { code: 0, stdout: "", stderr: "" };
  expect(await haadmin("-getServiceState", "nn2")).toMatchObject({ code: 0, stdout: "standby\n" });
  expect(await haadmin("-checkHealth", "nn1")).toMatchObject(silent);
  expect(await haadmin("-transitionToActive", "nn2")).toMatchObject({
    code: 255,
    stderr: expect.stringContaining("nn1 is already active"),
  });
  expect(await haadmin("-failover", "nn1", "nn2")).toMatchObject({
    code: 0,
    stdout: "Failover from nn1 to nn2 successful\n",
  });
  expect(await states()).toEqual(["standby", "active"]);
  expect((await haadmin("-getAllServiceState")).stdout).toMatch(
    new RegExp(`^127.0.0.1:${a.port} +standby +\n127.0.0.1:${b.port} +active +\n$`),
  );

  expect(await haadmin("-transitionToStandby", "nn2")).toMatchObject(silent);
  expect(await haadmin("-transitionToObserver", "nn2")).toMatchObject(silent);
  expect(await haadmin("-ns", "pair", "-transitionToActive", "nn1")).toMatchObject(silent);
  expect(await states()).toEqual(["active", "observer"]);
  await b.become("standby");
});

test("haadmin lists the states as Java's does", async () => {
  const main = "org.apache.hadoop.hdfs.tools.DFSHAAdmin";
  const [theirs, ours] = await Promise.all([
    runJava({ peer: "hadoop", main, args: ["-getAllServiceState"], confDir: cluster.confDir }),
    haadmin("-getAllServiceState"),
  ]);
  // Java looks up the address's name, which is as long.
  expect(ours).toMatchObject({ code: 0, stdout: theirs.stdout.replaceAll("localhost", "127.0.0.1") });
});

test("a client at a NameNode's web port is told so", async () => {
  const web = cluster.nameNodes[0].config["dfs.namenode.http-address.pair.nn1"];
  await using fs = await connect(`hdfs://${web}`);
  await expect(fs.stat("/")).rejects.toThrow("replied with HTTP, not Hadoop IPC");
});

test.each([
  ["create", (fs) => fs.writeFile("/lost/new", "", { flag: "wx" }), ["new", "old"]],
  ["rename", (fs) => fs.rename("/lost/old", "/lost/new"), ["new"]],
  ["delete", (fs) => fs.rm("/lost/old"), []],
])("when the reply to %s is lost, its retry takes effect once", async (method, change, names) => {
  const proxy = await tcpProxy(cluster.nameNodes[0].port);
  const fs = await client(undefined, { "dfs.namenode.rpc-address.pair.nn1": `127.0.0.1:${proxy.port}` });
  await fs.rm("/lost", { recursive: true, force: true });
  await fs.mkdir("/lost");
  await fs.writeFile("/lost/old", "");

  const retries = published("retry");
  loseReplyTo(proxy, method);
  await change(fs);
  expect(retries[0]).toMatchObject({
    method: expect.stringContaining(method),
    error: { code: "ERR_CONNECTION_LOST" },
  });
  expect(await fs.readdir("/lost")).toEqual(names);
});

test("reads reach an observer and see the client's own writes, until it steps down", async () => {
  const [active, observer] = cluster.nameNodes;
  await observer.become("observer");
  const fs = await client("ObserverReadProxyProvider");
  const calls = published("call");
  const answeredBy = (name) =>
    calls.filter(({ method, error }) => method === name && !error).map(({ address }) => address.port);

  for (let number = 0; number < 30; number++) {
    await fs.mkdir(`/observed/${number}`, { recursive: true });
    expect((await fs.stat(`/observed/${number}`)).isDirectory()).toBe(true);
  }
  expect(answeredBy("getFileInfo")).toEqual(Array(30).fill(observer.port));
  expect(new Set(answeredBy("mkdirs"))).toEqual(new Set([active.port]));
  await fs.writeFile("/observed/file", "hello");
  expect(await fs.readFile("/observed/file", "utf8")).toBe("hello");

  const other = await client("ObserverReadProxyProvider", {
    "dfs.client.failover.observer.auto-msync-period.pair": 0,
  });
  for (let number = 0; number < 10; number++) {
    await fs.rm(`/observed/${number}`, { recursive: true });
    await expect(other.stat(`/observed/${number}`)).rejects.toMatchObject({ code: "ENOENT" });
  }
  expect([answeredBy("msync").length, answeredBy("getFileInfo").at(-1)]).toEqual([10, observer.port]);

  await observer.become("standby");
  await fs.stat("/observed");
  expect(answeredBy("getFileInfo").at(-1)).toBe(active.port);
});

test("64 callers run through failovers, a kill and a time with no active, and nothing happens twice", async () => {
  const [a, b] = cluster.nameNodes;
  const clients = [await client(), await client("RequestHedgingProxyProvider")];
  await clients[0].mkdir("/load");
  const failovers = published("failover");
  const rounds = Array(64).fill(0);
  const errors = [];
  let isOver = false;

  // Each of the three steps fails if it runs a second time, and so does the next if it did not run.
  async function work(caller: number) {
    const fs = clients[caller % 2];
    for (; !isOver; rounds[caller]++) {
      const round = rounds[caller];
      await fs.writeFile(`/load/${caller}.tmp`, "", { flag: "wx" });
      await fs.rename(`/load/${caller}.tmp`, `/load/${caller}-${round}`);
      if (round > 0) await fs.rm(`/load/${caller}-${round - 1}`);
    }
  }
  async function untilAllAdvance() {
    const before = [...rounds];
    await vi.waitUntil(() => errors.length > 0 || rounds.every((now, at) => now > before[at] + 1), PATIENCE);
    expect(errors).toEqual([]);
  }
  const callers = rounds.map((_, caller) => work(caller).catch((error) => errors.push(error)));

  await untilAllAdvance();
  for (const next of [b, a]) {
    await cluster.failOverTo(next);
    await untilAllAdvance();
  }
  await a.kill();
  expect(await haadmin("-failover", "nn1", "nn2")).toMatchObject({ code: 0 });
  await untilAllAdvance();
  await a.start();
  await b.become("standby");
  await setTimeout(5_000);
  await a.untilReady(1);
  await cluster.failOverTo(a);
  await untilAllAdvance();
  isOver = true;
  await Promise.all(callers);

  expect(errors).toEqual([]);
  expect(failovers.length).toBeGreaterThanOrEqual(8);
  const lastFiles = rounds.map((count, caller) => `${caller}-${count - 1}`);
  expect((await clients[0].readdir("/load")).sort()).toEqual(lastFiles.sort());
});
