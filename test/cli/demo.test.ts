import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { howdah, projectRoot, run } from "../../harness/process.ts";
import { configFile, flow, spoolFile } from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

const npmStart = (cwd, demoDir, files = []) =>
  run("npm", ["start", "--silent", "--prefix", projectRoot, "--", ...files], {
    cwd,
    env: { HOWDAH_DEMO_DIR: demoDir },
  });

test("npm start ships the sample, then a user's awkward logs, which it leaves untouched", async () => {
  const [home, demoDir] = [tempDir(), tempDir()];
  const sample = await npmStart(home, demoDir);
  expect(sample).toMatchObject({ code: 0, stderr: "" });
  expect(sample.stdout).toMatch(/sample.log: 50,000 lines ->( \/logs\/\S+)+ \(read back: identical\)/);

  mkdirSync(join(home, "old"));
  const logs = {
    "app.log": Buffer.from("crlf\r\n\r\nno final newline"),
    "old/app.log": Buffer.from(`${"x".repeat(5000)}\ncaf\xe9 \xff\x00\n`, "latin1"),
    ".a: b.COMPLETED": Buffer.from("odd name\n"),
    empty: Buffer.alloc(0),
  };
  for (const [name, bytes] of Object.entries(logs)) writeFileSync(join(home, name), bytes);
  const own = await npmStart(home, demoDir, Object.keys(logs));
  expect(own).toMatchObject({ code: 0, stderr: "" });
  expect([...own.stdout.matchAll(/^(.*) -> .*identical/gm)].map(([, start]) => start)).toEqual([
    "app.log: 3 lines",
    "old/app.log: 2 lines",
    ".a: b.COMPLETED: 1 line",
  ]);
  expect(own.stdout).toContain("empty is empty");
  for (const [name, bytes] of Object.entries(logs)) expect(readFileSync(join(home, name))).toEqual(bytes);
  expect(readdirSync(demoDir)).toEqual(["hdfs"]);
});

test("npm start names a missing file", async () => {
  const { code, stderr } = await npmStart(tempDir(), tempDir(), ["absent.log"]);
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/^howdah: Cannot read absent.log: .*no such file.*\n$/),
  ]);
});

test("--drain and --embedded-hdfs store a folder's lines and exit", async () => {
  const [spoolDir, dir] = [tempDir(), tempDir()];
  spoolFile(spoolDir, "a", "one\ntwo\n");
  const sink = { type: "hdfs", "hdfs.path": "/logs", "hdfs.fileType": "DataStream" };
  const file = configFile(flow({ source: { type: "spooldir", spoolDir }, sink }));
  expect(await howdah(["agent", "-n", "a", "-f", file, "--drain", "--embedded-hdfs", dir])).toMatchObject({
    code: 0,
  });
  expect((await howdah(["dfs", "--embedded-hdfs", dir, "-cat", "/logs/*[0-9]"])).stdout).toBe("one\ntwo\n");
});
