/** Warnings of Flume's defaults for this sink, which few users want. */

import { messageOf } from "../../../base/errors.ts";
import { loadConfiguration } from "../../../hdfs/conf/load.ts";
import type { CheckContext, CheckedSection } from "../../contracts/component.ts";
import { linesToWrite } from "../../keys/advice.ts";
import type { SinkLocation } from "./location.ts";

const ROLL_KEYS = [
  { key: "hdfs.rollCount", byDefault: "10 events", better: 0 },
  { key: "hdfs.rollSize", byDefault: "1024 bytes", better: 128 * 2 ** 20 },
];

export function warnOfRollDefaults(section: CheckedSection): void {
  const unset = ROLL_KEYS.filter(({ key }) => !section.has(key));
  if (!unset[0]) return;
  const limits = unset.map(({ byDefault }) => byDefault).join(" or ");
  const lines = linesToWrite(section, Object.fromEntries(unset.map(({ key, better }) => [key, better])));
  section.warn(unset[0].key, `is not set, and Flume's default starts a new file after ${limits}. ${lines}`);
}

export async function warnOfLocalDisk(
  { scheme, folder }: SinkLocation,
  section: CheckedSection,
  conf: CheckContext["hadoopConf"],
): Promise<void> {
  if (scheme) return;
  try {
    if ((await loadConfiguration({ conf })).get("fs.defaultFS")) return;
  } catch (error) {
    return section.error("hdfs.path", `needs fs.defaultFS. ${messageOf(error)}`);
  }
  const line = linesToWrite(section, { "hdfs.path": `hdfs://NAMENODE:8020${folder.replace(/^\/?/, "/")}` });
  section.warn(
    "hdfs.path",
    `names no file system and no fs.defaultFS is set, so files go to the local disk. If that is meant, start it with file://. If not, set HADOOP_CONF_DIR, or name the NameNode. ${line}`,
  );
}
