/** The clients that share no code with Java's or ours. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cachedFolder } from "../../harness/peers/cache.ts";
import { run } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

async function output(command, args, env = {}) {
  const { code, stdoutBytes, stderr } = await run(command, args, { env });
  if (code !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${stderr}`);
  return stdoutBytes;
}

/** Each installs a client, and gives its command, its environment, and its words for a long listing and a removal. */
const clients = {
  async "colinmarc/hdfs"() {
    const inputs = "github.com/colinmarc/hdfs/v2/cmd/hdfs@v2.9.0";
    const folder = await cachedFolder({ name: "go-hdfs", inputs }, async (GOBIN) => {
      await output("go", ["install", inputs], { GOBIN });
    });
    return {
      command: join(folder, "hdfs"),
      env: { HADOOP_NAMENODE: undefined },
      ls: ["ls", "-l"],
      rm: ["rm"],
    };
  },
  async "hdfs-native"() {
    const inputs = "hdfs-native==0.14.7";
    const folder = await cachedFolder({ name: "hdfs-native", inputs }, async (target) => {
      await output("python3", ["-m", "pip", "install", "--target", target, inputs]);
    });
    return {
      command: join(folder, "bin/hdfsn"),
      env: { PYTHONPATH: folder },
      ls: ["ls"],
      rm: ["rm", "--skip-trash"],
    };
  },
};

test.each(Object.keys(clients))("%s writes, lists and reads, before and after a failover", async (name) => {
  const { command, env, ls, rm } = await clients[name]();
  await using cluster = await startCluster({ ha: true, datanodes: 3 });
  await using fs = await connect(undefined, { conf: cluster.conf });
  const hdfs = (...args) => output(command, args, { ...env, HADOOP_CONF_DIR: cluster.confDir });
  const [local, bytes] = [join(tempDir(), "local"), seededBytes(3_000_001)];
  writeFileSync(local, bytes);

  await hdfs("mkdir", "-p", "/a/b");
  await hdfs("put", local, "/a/theirs");
  expect((await fs.readFile("/a/theirs")).equals(bytes)).toBe(true);
  await expect
    .poll(async () => (await fs.blockLocations("/a/theirs"))[0].replicas.length, { timeout: 60_000 })
    .toBe(3);
  await fs.writeFile("/a/ours", bytes, { blockSize: 1 << 20 });

  await cluster.failover();
  await hdfs("mv", "/a/theirs", "/a/moved");
  await hdfs("chmod", "600", "/a/moved");
  expect(String(await hdfs(...ls, "/a"))).toMatch(/^drwx.*b *\n-rw------- .*3000001 .*moved *\n.*ours *\n/m);
  expect((await hdfs("cat", "/a/moved")).equals(bytes)).toBe(true);
  await hdfs("get", "/a/ours", `${local}-copy`);
  expect(readFileSync(`${local}-copy`).equals(bytes)).toBe(true);
  await expect(hdfs("cat", "/absent")).rejects.toThrow(/not exist|NotFound/);
  await hdfs(...rm, "-r", "/a");
  expect(await fs.readdir("/")).toEqual([]);
});
