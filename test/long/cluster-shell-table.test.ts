import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { startJavaShell } from "../../harness/peers/java-shell.ts";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { replay, SHELL_ENV } from "../cli/dfs-replay.ts";
import { DFS_TABLE } from "../cli/dfs-table.ts";

const cwd = mkdtempSync(join(tmpdir(), "howdah-test-"));
const [real, embedded, java] = await Promise.all([
  sharedHdfs(),
  startCluster({ datanodes: 3 }),
  startJavaShell({ cwd, env: SHELL_ENV }),
]);
afterAll(async () => {
  await Promise.all([java.stop(), embedded.stop()]);
  rmSync(cwd, { recursive: true });
});

function replayOn(cluster, section) {
  for (const name of readdirSync(cwd)) rmSync(join(cwd, name), { recursive: true });
  return replay(section, java.run, cwd, cluster);
}

test.each(Object.keys(DFS_TABLE).filter((section) => !["acls", "snapshots"].includes(section)))(
  "%s: Java's shell does the same on our cluster as on real HDFS",
  async (section) => {
    const theirs = await replayOn(real, section);
    const ours = await replayOn(embedded, section);
    for (const [index, outcome] of ours.outcomes.entries()) {
      expect.soft(outcome, outcome.line).toEqual(theirs.outcomes[index]);
    }
    expect(ours.localFiles).toEqual(theirs.localFiles);
  },
);
