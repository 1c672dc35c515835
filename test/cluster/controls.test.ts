import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { howdah, startHowdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { openCluster, startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

const patiently = { timeout: 30_000 };
const clientOf = ({ conf }, more = {}) => connect(undefined, { conf: { ...conf, ...more } });
const readiness = async (process) => JSON.parse((await process.printed(/\{.*\}(?=\n)/))[0]);

test("a write outlasts the loss of a DataNode, whose spare then holds all of it", async () => {
  await using cluster = await startCluster({ datanodes: 4 });
  await using fs = await clientOf(cluster);
  const bytes = seededBytes(300_001);
  await cluster.stopDataNode(3);
  const file = await fs.open("/f", "wx");
  await file.write(bytes.subarray(0, 100_001));
  await file.hsync();
  await cluster.restartDataNode(3);
  await cluster.stopDataNode(1);
  await file.write(bytes.subarray(100_001));
  await file.close();
  expect(file.replicas).toBe(3);
  await Promise.all([cluster.stopDataNode(0), cluster.stopDataNode(2), cluster.restartDataNode(1)]);
  expect((await fs.readFile("/f")).equals(bytes)).toBe(true);
});

test("the blocks of a DataNode that stays away are copied to another", async () => {
  await using cluster = await startCluster({ datanodes: 3, timing: { deadAfterMs: 1000 } });
  await using fs = await clientOf(cluster);
  await cluster.stopDataNode(2);
  await fs.writeFile("/f", "text", { replication: 2 });
  const holders = async () => (await fs.blockLocations("/f"))[0].replicas;
  await expect.poll(holders, patiently).toHaveLength(2);
  const before = await holders();
  await cluster.stopDataNode(0);
  await cluster.restartDataNode(2);
  await expect
    .poll(async () => new Set([...before, ...(await holders())].map(JSON.stringify)).size, patiently)
    .toBe(3);
  await cluster.stopDataNode(1);
  expect(await fs.readFile("/f", "utf8")).toBe("text");
});

test("a write outlasts a restart of the NameNode, and flushed bytes one of their DataNode", async () => {
  await using cluster = await startCluster();
  await using fs = await clientOf(cluster);
  const file = await fs.open("/f", "wx", { blockSize: 1024 });
  await file.write("a".repeat(1000));
  await file.hflush();
  await cluster.restartNameNode();
  await file.write("b".repeat(1000));
  await file.hflush();
  await cluster.stopNameNode();
  await cluster.restartDataNode();
  await cluster.restartNameNode();
  file.abandon();
  await fs.recoverLease("/f");
  await expect.poll(() => fs.isFileClosed("/f"), patiently).toBe(true);
  expect(await fs.readFile("/f", "utf8")).toBe("a".repeat(1000) + "b".repeat(1000));
});

test("an HA pair fails over under a write, and --embedded-hdfs finds the active", async () => {
  const dir = tempDir();
  await using cluster = await startCluster({ dir, ha: true });
  const states = async () => {
    const env = { HADOOP_CONF_DIR: cluster.confDir };
    return (await howdah(["haadmin", "-getAllServiceState"], { env })).stdout.match(/active|standby/g);
  };
  await using fs = await clientOf(await openCluster({ dir }));
  const file = await fs.open("/f", "wx", { blockSize: 1024 });
  const steps = [
    () => cluster.failover(),
    () => Promise.all([cluster.stopNameNode(1), cluster.failover()]),
    () => Promise.all([cluster.restartNameNode(1), cluster.failover()]),
  ];
  for (const step of steps) {
    await file.write("x".repeat(700));
    await file.hflush();
    await step();
  }
  await file.close();
  expect(await states()).toEqual(["standby", "active"]);
  expect((await howdah(["dfs", "--embedded-hdfs", dir, "-cat", "/f"])).stdout).toBe("x".repeat(2100));
});

test("a control that cannot be done says why", async () => {
  await using cluster = await startCluster();
  await expect(cluster.stopDataNode(1)).rejects.toThrow("There is no DataNode 1. The cluster has 1");
  await expect(cluster.failover()).rejects.toThrow("ha: true");
  await cluster.stop();
  await expect(cluster.restartNameNode()).rejects.toMatchObject({ code: "ERR_CLOSED" });
});

test.each([
  { dataNodes: 3 },
  { hostname: "a<b" },
  { hostname: "0.0.0.0" },
  { bind: "localhost:8020" },
  { timing: { softLease: 1 } },
  { ha: true, port: 65_535 },
])("%j is refused", async (options) => {
  await expect(startCluster(options)).rejects.toMatchObject({ code: "ERR_INVALID_OPTION" });
});

test("the command serves another program's test, and leaves nothing when its pipe closes", async () => {
  const flags = "--temporary --port 0 --json --hostname localhost --no-permissions --until-stdin-closes";
  await using command = startHowdah(["cluster", ...flags.split(" ")]);
  const { uri, confDir, pid } = await readiness(command);
  expect([uri, pid]).toEqual([expect.stringMatching(/^hdfs:\/\/localhost:\d+$/), command.child.pid]);
  await using fs = await connect(uri, { user: "stranger" });
  for (const path of ["/a", "/b"]) await fs.writeFile(path, "text", { replication: 3 });
  expect(JSON.stringify(await fs.blockLocations("/a"))).toMatch(/^(?!.*127\.0\.0\.1).*localhost/);
  await command.printed(/Set dfs.replication to 1/);
  command.child.stdin.end();
  const { code, stderr } = await command.exited;
  expect([code, stderr.trimEnd().split("\n").length, existsSync(confDir)]).toEqual([0, 1, false]);
});

// Only Linux answers on all of 127.0.0.0/8.
test.runIf(process.platform === "linux")(
  "every node listens on --bind alone, and on the ports asked for",
  async () => {
    const [port, servicePort, first] = [await freePort(), await freePort(), await freePort()];
    const host = "127.0.7.2";
    const flags = `--temporary --json --datanodes 2 --bind ${host} --port ${port} --service-port ${servicePort} --datanode-port ${first}`;
    await using command = startHowdah(["cluster", ...flags.split(" ")]);
    const cluster = await readiness(command);
    expect(cluster.namenodes).toEqual([
      { address: `${host}:${port}`, serviceAddress: `${host}:${servicePort}` },
    ]);
    await using fs = await clientOf(cluster);
    await fs.writeFile("/f", "text");
    await fs.truncate("/f", 2);
    expect(await fs.readFile("/f", "utf8")).toBe("te");
    const [{ replicas }] = await fs.blockLocations("/f");
    expect(replicas.map(({ ip, port }) => `${ip}:${port}`).sort()).toEqual([
      `${host}:${first}`,
      `${host}:${first + 2}`,
    ]);
    for (const each of [port, servicePort, first, first + 1, first + 2, first + 3]) {
      await expect(once(createServer().listen(each, host), "listening")).rejects.toThrow("EADDRINUSE");
      const beside = createServer().listen(each, "127.0.7.3");
      await once(beside, "listening");
      beside.close();
    }
  },
);
