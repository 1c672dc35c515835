import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../harness/ports.ts";
import { howdah, howdahScript, run, startHowdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { host, httpServer } from "../../harness/servers.ts";
import { formatMode, formatSize } from "../../src/cli/dfs/format.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

const env = { HADOOP_CONF_DIR: undefined, HADOOP_HOME: undefined };
const dfs = (...args) => howdah(["dfs", ...args], { env });

test.each([
  ["a refused port", freePort, /^ls: .*connection refused.*\n$/],
  ["a web server", httpServer, /^ls: .*HTTP.*\n$/],
])("%s gives one line, however many paths", async (_, port, stderr) => {
  const outcome = await dfs("-fs", `hdfs://${host}:${await port()}`, "-ls", "/a", "/b");
  expect(outcome).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(stderr) });
});

test.each([
  [["-ls", "/a", "/b"], 1, /^ls: No NameNode is named.*\n$/],
  [["-ls", "file:///"], 1, /^ls: .*not supported.*\n$/],
  [["-put", "-z", "a", "b"], 255, /^-put: Illegal option -z\nUsage: /],
  [["-D", "key", "-ls"], 255, /key=value/],
  [["-fs"], 255, /-fs needs a value/],
])("%j is refused", async (args, code, stderr) => {
  expect(await dfs(...args)).toMatchObject({ code, stderr: expect.stringMatching(stderr) });
});

test("the shell loads no package or other file before it needs one", async () => {
  const probe = join(tempDir(), "probe.cjs");
  writeFileSync(
    probe,
    `const vm = require("node:vm"), compiled = [];
    vm.Script = class extends vm.Script {
      constructor(source, options) {
        super(source, options);
        compiled.push(options.filename);
      }
    };
    process.on("exit", () => console.error([...Object.keys(require.cache), ...compiled].join()));`,
  );
  const { stderr } = await run(process.execPath, ["-r", probe, howdahScript, "dfs", "-usage", "ls"]);
  const loaded = stderr.trim().split(",");
  expect(loaded.map((path) => basename(path))).toEqual(["probe.cjs", "main.cjs", "dfs.cjs"]);
});

test("sizes and modes are written as Java writes them", () => {
  expect([1023, 1024, 1025, 1536, 2 ** 20 - 1, 2 ** 30].map(formatSize)).toEqual([
    "1023",
    "1 K",
    "1.0 K",
    "1.5 K",
    "1.0 M",
    "1 G",
  ]);
  expect([0o640, 0o1777, 0o1770].map(formatMode)).toEqual(["rw-r-----", "rwxrwxrwt", "rwxrwx--T"]);
});

test("files go in and out of an embedded cluster that is started for each command", async () => {
  const cwd = tempDir();
  const embedded = (...args) => howdah(["dfs", "--embedded-hdfs", "store", ...args], { env, cwd });
  writeFileSync(join(cwd, "a.bin"), seededBytes(9000));
  await embedded("-mkdir", "/logs");
  expect(await embedded("-D", "dfs.blocksize=4k", "-put", "a.bin", "/logs")).toMatchObject({
    code: 0,
    stderr: "",
  });
  expect((await embedded("-ls", "/logs")).stdout).toMatch(
    /^Found 1 items\n-rw-r--r-- {3}1 .* 9000 .* \/logs\/a.bin\n$/,
  );
  await embedded("-get", "/logs/*", "b.bin");
  expect(readFileSync(join(cwd, "b.bin"))).toEqual(seededBytes(9000));
  expect(await embedded("-rm", "-r", "/logs", "/missing")).toMatchObject({
    code: 1,
    stdout: "Deleted /logs\n",
    stderr: "rm: `/missing': No such file or directory\n",
  });
});

test("-cat uses the cluster that is running on the folder, and ends quietly when its pipe closes", async () => {
  const dir = tempDir();
  await using cluster = await startCluster({ dir });
  await using fs = await connect(undefined, { confDir: cluster.confDir });
  await fs.writeFile("/long", "line\n".repeat(1_000_000));
  await using cat = startHowdah(["dfs", "--embedded-hdfs", dir, "-cat", "/long"], { env });
  await once(cat.child.stdout, "data");
  cat.child.stdout.destroy();
  expect(await cat.exited).toMatchObject({ code: 0, stderr: "" });
});

test("-w waits for a change, and gives up on one that cannot end", async () => {
  await using cluster = await startCluster();
  await using fs = await connect(cluster.uri);
  await fs.writeFile("/a", "some text");
  const hasty = (...args) => dfs("-fs", cluster.uri, "-D", "howdah.shell.wait.timeout.ms=50", ...args);
  expect(await dfs("-fs", cluster.uri, "-truncate", "-w", "6", "/a")).toMatchObject({
    code: 0,
    stdout: "Waiting for /a ...\nTruncated /a to length: 6\n",
  });
  expect(await hasty("-setrep", "-w", "1", "/a")).toMatchObject({
    code: 0,
    stdout: "Replication 1 set: /a\nWaiting for /a ... done\n",
  });
  expect(await hasty("-setrep", "-w", "2", "/a")).toMatchObject({
    code: 1,
    stdout: "Replication 2 set: /a\nWaiting for /a ....\n",
    stderr: expect.stringMatching(/^setrep: `\/a': Not done after 50 ms.* 2 or more, or raise howdah.*\n$/),
  });
  await cluster.stopDataNode();
  expect(await hasty("-truncate", "-w", "4", "/a")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^truncate: `\/a': Not done after 50 ms.*last block.*\n$/),
  });
});
