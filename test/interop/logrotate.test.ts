/** The real logrotate, with a pattern that names only the live file. */
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { fileChannel, nextBodies, takeBodies } from "../agent/sources/source-rig.ts";
import { logs } from "../agent/sources/tail/support.ts";
import { numbered } from "../agent/support.ts";

const DATED = "dateext\ndateformat -%Y%m%d-%s";
const ways = ["create", "copytruncate"].flatMap((how) =>
  ["", "compress", "compress\ndelaycompress"].flatMap((packing) =>
    ["", DATED].map((naming) => [how, packing, naming].filter(Boolean).join("\n")),
  ),
);

test.each(ways)("logrotate with %j repeats and loses nothing, whether or not the agent runs", async (way) => {
  const [{ at, log, append, follow, drain }, channel] = [logs({}, "app[.]log"), await fileChannel(2000)];
  let written = 0;
  let rotations = 0;
  async function writeAndRotate() {
    append(numbered(1500, written));
    written += 1500;
    // A date is good for one rotation only, so each gets a number of its own after it.
    fs.writeFileSync(
      at("rotate.conf"),
      `${log} {\nrotate 20\n${way.replace("%s", String(rotations++))}\n}\n`,
    );
    await promisify(execFile)("/usr/sbin/logrotate", [
      "--force",
      "--state",
      at("rotate.state"),
      at("rotate.conf"),
    ]);
  }
  append([]);
  const first = await follow(channel);
  await writeAndRotate();
  const bodies = await nextBodies(channel, 1500);
  // The channel fills.
  for (let left = 3; left > 0; left--) await writeAndRotate();
  await first.stop();
  for (let left = 3; left > 0; left--) await writeAndRotate();
  const second = await follow(channel);
  await writeAndRotate();
  bodies.push(...(await nextBodies(channel, written - bodies.length)));
  await second.stop();
  const third = await drain(channel);
  expect([...bodies, ...(await takeBodies(channel))].sort().join()).toBe(numbered(written).sort().join());
  expect([first, second, third].flatMap(({ troubles }) => troubles())).toEqual([]);
});
