/** Watches `howdah try` with strace, and gives the units of `howdah init` to systemd. */

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { howdah, howdahScript, run } from "../../harness/process.ts";
import { configFile, flow } from "../agent/support.ts";
import { blocks } from "../docs/manual.ts";
import { stageFor } from "../docs/stage.ts";
import { tempDir } from "../support/temp.ts";

const kafka = { type: "kafka", "kafka.bootstrap.servers": "127.0.0.1:1" };
const CHANGES =
  /\b(socket|bind|listen|connect|mkdir|rename|unlink|link|symlink|creat|truncate|chmod|utime)\w*\(|O_WRONLY|O_RDWR|O_CREAT/;

test.each([
  [
    (dir) => ({ type: "taildir", filegroups: "g", "filegroups.g": `${dir}/app[.]log` }),
    { type: "hdfs", "hdfs.path": "hdfs://127.0.0.1:1/x" },
  ],
  [
    (spoolDir) => ({ type: "spooldir", spoolDir, trackingPolicy: "tracker_dir" }),
    { type: "file_roll", "sink.directory": "out" },
  ],
  [() => ({ type: "exec", command: "touch ran" }), { type: "avro", hostname: "127.0.0.1", port: 1 }],
  [
    () => ({ type: "syslogtcp", host: "127.0.0.1", port: 0 }),
    { type: "http", endpoint: "http://127.0.0.1:1/" },
  ],
  [() => ({ type: "http", bind: "127.0.0.1", port: 0 }), kafka, kafka],
  [
    () => ({ ...kafka, "kafka.topics": "in" }),
    {
      type: "hdfs",
      "hdfs.path": "s3a://bucket/x",
      "hdfs.fileType": "Parquet",
      "fs.s3a.endpoint": "http://127.0.0.1:1",
      "fs.s3a.access.key": "id",
      "fs.s3a.secret.key": "not-a-key",
    },
  ],
])("try opens no socket and changes no file: %#", async (source, sink, channel = { type: "file" }) => {
  const [cwd, trace] = [tempDir(), join(tempDir(), "trace")];
  writeFileSync(join(cwd, "app.log"), "a \x1b[2J line\n");
  const args = ["try", "-n", "a", "-f", configFile(flow({ source: source(cwd), channel, sink })), "app.log"];
  const strace = ["-f", "-o", trace, "-e", "trace=%file,%network", process.execPath, howdahScript];
  const { code, stdout, stderr } = await run("strace", [...strace, ...args], { cwd, env: { HOME: cwd } });
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("a \\u001b[2J line");
  expect(stdout).toContain("1 event: 1 delivered");
  const calls = readFileSync(trace, "utf8").split("\n");
  expect(calls.some((call) => call.includes("app.log"))).toBe(true);
  expect(calls.filter((call) => CHANGES.test(call))).toEqual([]);
  expect(readdirSync(cwd)).toEqual(["app.log"]);
});

test.each(["etc", 'a b "c" \\d %H $X ${Y};'])("systemd accepts the units for the folder %s", async (name) => {
  const dir = join(tempDir(), name);
  expect(await howdah(["init", dir, "--hadoop-conf", dir])).toMatchObject({ code: 0, stderr: "" });
  const cwd = tempDir();
  const units = ["howdah-edge.service", "howdah-collector.service"];
  for (const unit of units) writeFileSync(join(cwd, unit), readFileSync(join(dir, unit)));
  expect(await run("systemd-analyze", ["verify", ...units.map((unit) => join(cwd, unit))])).toMatchObject({
    code: 0,
    stderr: "",
  });
});

test.each([
  ["--logs", "/a\nedge.sinks = x"],
  ["--user", "a\nExecStartPre=/bin/true"],
  ["--collector", "a b"],
  ["--state-dir", "/a,b"],
  ["--hdfs", "/logs"],
  ["--hdfs", "ftp://host/logs"],
])("init refuses %s %j, and leaves no file", async (...flag) => {
  const dir = tempDir();
  expect((await howdah(["init", dir, ...flag])).code).toBeGreaterThan(0);
  expect(readdirSync(dir)).toEqual([]);
});

test("the README leads from a folder of logs to their lines in HDFS", async () => {
  const project = tempDir();
  mkdirSync(join(project, "bin"));
  writeFileSync(
    join(project, "bin/howdah"),
    `#!/bin/sh\nexec "${process.execPath}" "${howdahScript}" "$@"\n`,
    { mode: 0o755 },
  );
  const { text, swap, write, command, stop } = await stageFor(
    blocks.find(({ id }) => id === "README.md#your-own-logs sh"),
    project,
  );
  swap("/var/log/shop/", "shop/ --collector 127.0.0.1:4141 --hdfs hdfs://127.0.0.1:8020/logs");
  write("shop/app.log", "one\ntwo\n");
  const [init, trial, cluster, collector, edge, read] = text.trim().split("\n");
  await command(init, /^Wrote/);
  await command(trial, /2 events: 2 delivered, 0 dropped, 0 set aside, 0 with a warning/);
  await command(cluster, { staysUp: /^hdfs:/ });
  for (const agent of [collector, edge]) await command(agent, { staysUp: /Started\./ });
  await vi.waitFor(() => command(read, /^one\ntwo\n$/), { timeout: 60_000, interval: 3000 });
  await stop();
});
