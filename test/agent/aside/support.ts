import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../support/temp.ts";
import { keysOf } from "../support.ts";

export function moduleFile(code) {
  const file = join(tempDir(), "module.mjs");
  writeFileSync(file, code);
  return file;
}

/** An interceptor module that throws on the bodies that match. */
export const failingOn = (pattern) =>
  moduleFile(`export default () => (event) => {
    if (${pattern}.test(event.body.toString())) throw new Error("Unable to mask " + event.body);
    return event;
  };`);

/** The lines of a config that give source `r` these interceptors. */
export const intercepting = (interceptors) =>
  `\na.sources.r.interceptors = ${Object.keys(interceptors).join(" ")}${Object.entries(interceptors)
    .map(([name, keys]) => keysOf(`sources.r.interceptors.${name}`, keys))
    .join("")}`;

export const fileChannelIn = (dir) => ({
  type: "file",
  dataDirs: dir,
  checkpointDir: dir,
  minimumRequiredSpace: 2 ** 20,
});

export const bodiesOf = (records) => records.map(({ event }) => event.body.toString());
