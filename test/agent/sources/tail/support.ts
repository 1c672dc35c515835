import * as fs from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { LogSet } from "../../../../src/agent/sources/tail/log-set.ts";
import taildir from "../../../../src/agent/sources/taildir.ts";
import { tempDir } from "../../../support/temp.ts";
import { eventually } from "../../support.ts";
import { drainSource, runSource } from "../source-rig.ts";

export const text = (lines) => lines.map((line) => `${line}\n`).join("");

/** A folder of logs, and a source for them that keeps its state there too. */
export function logs(more = {}, pattern = "app.*") {
  const dir = tempDir();
  const at = (name) => join(dir, name);
  const keys = {
    filegroups: "g",
    "filegroups.g": at(pattern),
    positionFile: at("positions.json"),
    writePosInterval: 1e9,
    ...more,
  };
  return {
    at,
    keys,
    log: at("app.log"),
    append: (lines, name = "app.log") => fs.appendFileSync(at(name), text(lines)),
    follow: (...channels) => runSource(taildir, keys, channels),
    drain: (...channels) => drainSource(taildir, keys, channels),
    drainAndCrash: (...channels) => drainSource(taildir, keys, channels, "crash"),
  };
}

/** A source that has looked at its folder once, and reads nothing. Its further looks are made by hand. */
export async function openedIdle(keys, channel) {
  const start = vi.spyOn(LogSet.prototype, "start");
  onTestFinished(() => start.mockRestore());
  const idle = { ...taildir, open: async (...args) => ({ ...(await taildir.open(...args)), run() {} }) };
  const source = await runSource(idle, keys, [channel]);
  return { source, logSet: start.mock.contexts.at(-1) };
}

/** Waits until this process has the file open that is at that path now. */
export function untilOpen(path) {
  const target = (fd) => fs.promises.readlink(`/proc/self/fd/${fd}`).catch(() => "");
  return eventually(async () => {
    if (!(await Promise.all(fs.readdirSync("/proc/self/fd").map(target))).includes(path))
      throw new Error("Not open");
  });
}
