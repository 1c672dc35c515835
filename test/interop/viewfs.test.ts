import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { type JavaShell, startJavaShell } from "../../harness/peers/java-shell.ts";
import { flow, hdfsSink, spoolSource, startOurAgent } from "../../harness/peers/main-job.ts";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { howdah } from "../../harness/process.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

let java: JavaShell;
let fs: FileSystem;

beforeAll(async () => {
  [java, fs] = await Promise.all([startJavaShell(), sharedHdfs().then(({ uri }) => connect(uri))]);
});
afterAll(() => Promise.all([java.stop(), fs.close()]));

/** Makes the targets under `root`, and gives the site files of a view of them. */
async function viewOf(root: string, table: string, config: object, hasFallback: boolean) {
  for (const path of [
    "logs/today/a",
    "data/b",
    "nested/c",
    "rest/loose",
    "rest/sys/data/hidden",
    "rest/sys/seen",
  ])
    await fs.writeFile(`${root}/${path}`, path, { createParents: true });
  const links = {
    "link./logs": "logs",
    "link./sys/data": "data",
    "link./logs/in": "nested",
    ...(hasFallback && { linkFallback: "rest" }),
  };
  const keys = Object.entries(links).map(([key, to]) => [
    `fs.viewfs.mounttable.${table}.${key}`,
    `${fs.uri}${root}/${to}`,
  ]);
  return writeSiteFiles(tempDir(), { ...Object.fromEntries(keys), "fs.trash.interval": 60, ...config });
}

const COMMANDS = [
  "-ls -R /",
  "-ls -d /logs /sys /logs/in",
  "-cat /logs/*/a /sys/data/b /logs/in/c /loose",
  "-ls /*/today",
  "-du /logs /sys",
  "-count / /sys /logs",
  "-mkdir /sys/new /logs/new",
  "-touchz /logs/in/made",
  "-mkdir -p /far/away",
  "-mv /logs/today/a /sys/data",
  "-mv /logs/today/a /logs/new",
  "-cp /logs/new/a /sys/data/copy",
  "-chmod 700 /sys",
  "-rm -r -skipTrash /logs",
  "-getfacl /sys/data/copy",
];

test.each([
  ["a plain table", "Main", () => ({ "fs.defaultFS": "viewfs://Main" }), false],
  ["a fallback link", "default", () => ({ "fs.defaultFS": "viewfs:///" }), true],
  [
    "the overload scheme",
    "127.0.0.1",
    () => ({
      "fs.defaultFS": fs.uri,
      "fs.hdfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
      "fs.viewfs.overload.scheme.target.hdfs.impl": "org.apache.hadoop.hdfs.DistributedFileSystem",
    }),
    true,
  ],
])("the shell prints and stores what Java's does, with %s", async (_, table, config, hasFallback) => {
  const runners = {
    java: (args, confDir) => java.run(args, { confDir }),
    ours: (args, confDir) => howdah(["dfs", ...args], { env: { HADOOP_CONF_DIR: confDir } }),
  };
  const transcripts = await Promise.all(
    Object.entries(runners).map(async ([name, run]) => {
      const root = `/viewfs-${table}-${name}`;
      const confDir = await viewOf(root, table, config(), hasFallback);
      // The table's own entries have no real group or time, and Java lists them in no order.
      const plain = (text: string) =>
        text
          .replaceAll(root, "")
          .replace(/\S+( +\d+) \d{4}-\S+ \S+/g, "$1")
          .replace(/ +/g, " ")
          .split("\n")
          .sort();
      const transcript = [];
      // Under the overload scheme, Java looks for the target's path in the view again, and cannot trash it.
      const removal = table === "127.0.0.1" ? "-rm -skipTrash /sys/data/b" : "-rm /sys/data/b";
      // With no fallback, Java's shell ends with 255 on a new file in one of the table's own folders.
      const creations = hasFallback ? ["-touchz /sys/made"] : [];
      for (const command of [...COMMANDS, ...creations, removal]) {
        const { code, stdout } = await run(command.split(" "), confDir);
        transcript.push({ command, code, stdout: plain(stdout) });
      }
      const stored = [];
      for (const base of [root, `.Trash/Current${root}`])
        for await (const path of fs.glob(`${base}/{*,*/*,*/*/*}`)) stored.push(path.replace(root, ""));
      return { transcript, stored };
    }),
  );
  expect(transcripts[1]).toEqual(transcripts[0]);
});

test("the sink writes through a view", async () => {
  const confDir = await viewOf("/viewfs-sink", "Main", {}, false);
  const spool = tempDir();
  writeFileSync(join(spool, "app.log"), "one\ntwo\n");
  const config = flow(spoolSource(spool), { ...hdfsSink("viewfs://Main/logs/in/app"), "hdfs.rollCount": 2 });
  await using agent = await startOurAgent({ config, dir: tempDir(), confDir });
  const finished = async () => (await fs.glob("/viewfs-sink/nested/app/*[0-9]").next()).value;
  await expect.poll(finished, { timeout: 60_000 }).toBeDefined();
  expect(await fs.readFile(await finished(), "utf8")).toBe("one\ntwo\n");
  expect((await agent.stop()).code, agent.stderr).toBe(0);
});
