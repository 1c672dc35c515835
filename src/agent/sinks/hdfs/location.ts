import { loadConfiguration } from "../../../hdfs/conf/load.ts";
import { type ConnectOptions, connect } from "../../../hdfs/index.ts";
import { refuse } from "../../keys/keys.ts";
import { PathTemplate } from "../files/routing/path-template.ts";
import { HdfsStore, type HdfsStoreOptions } from "../files/stores/hdfs-store.ts";
import { LocalStore } from "../files/stores/local-store.ts";
import type { AppendStore } from "../files/stores/store.ts";
import type { StoreCalls } from "../files/stores/store-calls.ts";

/** The value of `hdfs.path`. What it leaves out comes from `fs.defaultFS`. */
export interface SinkLocation {
  readonly scheme: string | undefined;
  readonly authority: string | undefined;
  readonly folder: string;
}

export function parseLocation(value: string): SinkLocation {
  const location = splitLocation(value);
  return { ...location, folder: parseTemplate(location.folder) };
}

/** The same for a path that has no escapes. */
export function splitLocation(value: string): SinkLocation {
  const [, written, authority, folder = value] =
    /^([a-z][\w+.-]*):(?=\/)(?:\/\/([^/]*))?(.*)$/is.exec(value) ?? [];
  const scheme = written?.toLowerCase();
  if (scheme && scheme !== "hdfs" && scheme !== "file") {
    refuse(`but howdah does not support ${written}:// yet. Use hdfs:// or file://`);
  }
  if (scheme === "file" && authority)
    refuse("but a folder on this machine has three slashes: file:///folder");
  if (authority?.includes("%")) refuse("but the NameNode's address cannot hold an escape");
  return { scheme, authority, folder: folder || "/" };
}

export function parseTemplate(value: string): string {
  if (/:|%c/.test(value.replaceAll("%%", "")))
    refuse("which gives a name with a colon, and Hadoop allows none");
  return new PathTemplate(value).text;
}

export async function openStore(
  { scheme, authority }: SinkLocation,
  connectOptions: ConnectOptions,
  calls: StoreCalls,
  options: HdfsStoreOptions,
): Promise<AppendStore> {
  const fileSystem = scheme ? `${scheme}:` : (await loadConfiguration(connectOptions)).get("fs.defaultFS");
  if (/^\s*file:/i.test(fileSystem ?? "file:")) return new LocalStore(calls, options);
  return new HdfsStore(
    await connect(authority ? `hdfs://${authority}` : undefined, connectOptions),
    calls,
    options,
  );
}
