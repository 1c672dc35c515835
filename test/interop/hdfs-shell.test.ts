import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { runJava } from "../../harness/peers/java.ts";
import { startJavaShell } from "../../harness/peers/java-shell.ts";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { connect } from "../../src/hdfs/index.ts";
import { ourShell, replay, SHELL_ENV } from "../cli/dfs-replay.ts";
import { DFS_TABLE } from "../cli/dfs-table.ts";
import { oddFiles } from "../support/avro-files.ts";
import { tempDir } from "../support/temp.ts";

const javaDir = mkdtempSync(join(tmpdir(), "howdah-test-"));
const [hdfs, java] = await Promise.all([sharedHdfs(), startJavaShell({ cwd: javaDir, env: SHELL_ENV })]);
afterAll(async () => {
  await java.stop();
  rmSync(javaDir, { recursive: true });
});

test.each(Object.keys(DFS_TABLE))(
  "%s: both shells give the same output, exit codes and files",
  async (section) => {
    for (const name of readdirSync(javaDir)) rmSync(join(javaDir, name), { recursive: true });
    const ourDir = tempDir();
    const [theirs, ours] = await Promise.all([
      replay(section, java.run, javaDir, hdfs),
      replay(section, ourShell(ourDir), ourDir, hdfs),
    ]);
    for (const [index, outcome] of ours.outcomes.entries()) {
      expect.soft(outcome, outcome.line).toEqual(theirs.outcomes[index]);
    }
    expect(ours.localFiles).toEqual(theirs.localFiles);
  },
);

test("files that Java wrote, in each format and codec, give the same text", async () => {
  const dir = tempDir();
  expect(await runJava({ peer: "hadoop", main: "TextSamples", args: [dir] })).toMatchObject({ code: 0 });
  await using fs = await connect(undefined, { confDir: hdfs.confDir });
  const names = readdirSync(dir).filter((name) => !name.endsWith(".crc"));
  expect(names).toHaveLength(22);
  const files = [
    ...names.map((name) => [name, readFileSync(join(dir, name))]),
    ...Object.entries(oddFiles()),
  ];
  for (const [name, content] of files) {
    const path = `/shell-text/${name}`;
    await fs.writeFile(path, content, { createParents: true });
    const theirs = String(await java.output(["-text", path], hdfs)).split("\n");
    const ours = String(await buffer(fs.readAsText(path))).split("\n");
    const firstDifference = Math.max(
      0,
      ours.findIndex((line, index) => line !== theirs[index]),
    );
    expect.soft([ours.length, ours[firstDifference]], name).toEqual([theirs.length, theirs[firstDifference]]);
  }
});
