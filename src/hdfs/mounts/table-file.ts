import { readdir, stat } from "node:fs/promises";
import { posix } from "node:path";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { configText } from "../../formats/config-file.ts";
import type { Configuration } from "../conf/configuration.ts";
import { loadSiteFile } from "../conf/load.ts";
import { FileSystem } from "../file-system.ts";
import { fsAddressOf, splitUri } from "../paths.ts";
import { TABLE_KEYS } from "./table.ts";
import type { OpenTarget } from "./targets.ts";

const PATH_KEY = `${TABLE_KEYS}.path`;

/**
 * Adds the keys of the overload scheme's table file, if one is named. It is `NAME.VERSION.xml`, or the highest
 * version in a folder.
 */
export async function withTableFile(conf: Configuration, open: OpenTarget): Promise<Configuration> {
  const location = conf.get(PATH_KEY);
  if (!location) return conf;
  const address = fsAddressOf(splitUri(location).prefix, conf.get("fs.defaultFS"));
  const { path } = splitUri(location);
  try {
    if (address.scheme === "file") {
      const names = (await stat(path)).isDirectory() ? await readdir(path) : [""];
      return conf.with(await loadSiteFile(latest(path, names)));
    }
    await using fs = new FileSystem(await open(address));
    const file = latest(path, (await fs.stat(path)).isDirectory() ? await fs.readdir(path) : [""]);
    return conf.with(await loadSiteFile(fs.uri + file, await configText(fs.createReadStream(file))));
  } catch (cause) {
    const message = `Cannot read the mount table at ${location}, which ${PATH_KEY} names: ${messageOf(cause)}`;
    throw new HowdahError("ERR_CONFIG", message, { cause });
  }
}

/** Java goes on with no table when it finds none, and so writes past every link. */
function latest(folder: string, names: string[]): string {
  const versionOf = (file: string): number => Number(/[./](\d+)\.[^./]+$/.exec(file)?.[1] ?? -1);
  const [file] = names
    .map((name) => posix.join(folder, name))
    .sort((one, other) => versionOf(other) - versionOf(one));
  if (file && versionOf(file) >= 0) return file;
  throw new Error("no file there has a name like mount-table.1.xml.");
}
