import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { integer, type Settings, text } from "../keys/keys.ts";
import { withHome } from "../keys/paths.ts";

export const asideKeys = {
  "aside.dir": text(
    "The folder for events that are set aside. The default is `aside` in the first file channel's `dataDirs`, or with no file channel a folder in `~/.flume/aside`.",
  ).optional(),
  "aside.maxBytes": integer("The most disk space that they take. When it is used up, the flow waits.", {
    min: 1,
  }).default(2 ** 30),
  "aside.maxFailuresInARow": integer(
    "A module that fails on this many events in a row stalls the flow, since the module is then probably broken.",
    { min: 1 },
  ).default(100),
};

export interface AsideSettings {
  readonly folder: string;
  readonly maxBytes: number;
  readonly maxFailuresInARow: number;
}

interface AgentFacts {
  readonly name: string;
  readonly configFile: string;
  /** The data folder of its first file channel. */
  readonly dataDir: string | undefined;
}

export function asideSettings(keys: Settings<typeof asideKeys>, agent: AgentFacts): AsideSettings {
  const written = keys["aside.dir"];
  return {
    folder: written === undefined ? defaultFolder(agent) : resolve(withHome(written)),
    maxBytes: keys["aside.maxBytes"],
    maxFailuresInARow: keys["aside.maxFailuresInARow"],
  };
}

/** Many agents are called `a1`, and one must never replay another's events. */
function defaultFolder({ name, configFile, dataDir }: AgentFacts): string {
  if (dataDir !== undefined) return join(dataDir, "aside");
  const config = /^https?:/i.test(configFile) ? configFile : resolve(configFile);
  return join(homedir(), ".flume", "aside", `${encodeURIComponent(name)}-${shortHash(config)}`);
}

export function shortHash(value: string): string {
  return createHash("sha256").update(value).digest("hex").slice(0, 16);
}
