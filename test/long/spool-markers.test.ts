import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import spooldir from "../../src/agent/sources/spooldir.ts";
import { fileChannel, nextBodies, runSource } from "../agent/sources/source-rig.ts";
import { spoolFile } from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

test("among 20,000 finished files under tracker_dir, a new one is read at once", async () => {
  const [spoolDir, channel] = [tempDir(), await fileChannel()];
  mkdirSync(join(spoolDir, ".flumespool"));
  for (let index = 0; index < 20_000; index++) {
    writeFileSync(join(spoolDir, `${index}.log`), "old\n");
    const { size, mtimeNs } = statSync(join(spoolDir, `${index}.log`), { bigint: true });
    const marker = JSON.stringify({ version: 1, stamp: `${size}:${mtimeNs}` });
    writeFileSync(join(spoolDir, `.flumespool/${index}.log.COMPLETED`), `${marker}\n`);
  }
  await runSource(spooldir, { spoolDir, trackingPolicy: "tracker_dir" }, [channel]);
  for (const name of ["at the start", "soon after", "later"]) {
    const started = performance.now();
    spoolFile(spoolDir, name, name);
    expect(await nextBodies(channel, 1)).toEqual([name]);
    expect(performance.now() - started).toBeLessThan(3000);
  }
  spoolFile(spoolDir, "77.log", "a name used again");
  expect(await nextBodies(channel, 1)).toEqual(["a name used again"]);
  // Writing in place leaves the folder's own time as it was.
  for (const name of ["5.log", "10000.log", "19999.log"]) {
    const started = performance.now();
    writeFileSync(join(spoolDir, name), `${name} anew\n`, { flag: "r+" });
    expect(await nextBodies(channel, 1)).toEqual([`${name} anew`]);
    expect(performance.now() - started).toBeLessThan(3000);
  }
});
