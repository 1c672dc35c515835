import { loadConfiguration } from "../../../hdfs/conf/load.ts";
import { type ConnectOptions, connect, type FileSystem } from "../../../hdfs/index.ts";
import { splitUri } from "../../../hdfs/paths.ts";
import { refuse } from "../../keys/keys.ts";
import { PathTemplate } from "../files/routing/path-template.ts";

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
  const { scheme: written, authority, path } = splitUri(value);
  if (written === undefined) return { scheme: undefined, authority: undefined, folder: value || "/" };
  const scheme = written.toLowerCase();
  if (scheme === "s3" || scheme === "s3n") refuse("but the scheme of S3 is s3a://");
  if (!["hdfs", "viewfs", "webhdfs", "swebhdfs", "s3a", "file"].includes(scheme)) {
    refuse(
      `but howdah does not support ${written}:// yet. Use hdfs://, viewfs://, webhdfs://, swebhdfs://, s3a:// or file://`,
    );
  }
  if (scheme === "s3a" && !/^\w[\w.-]*$/.test(authority ?? ""))
    refuse(
      "but s3a:// is followed by a bucket's name alone. The server and the keys go in fs.s3a.* settings",
    );
  if (isWebHdfs(`${scheme}:`) && /\?[\w.]+=/.test(value))
    refuse(
      "but it takes no query. Name a token's file in HADOOP_TOKEN_FILE_LOCATION, and a user in HADOOP_USER_NAME",
    );
  if (scheme === "file" && authority)
    refuse("but a folder on this machine has three slashes: file:///folder");
  if (authority?.includes("%")) refuse("but the NameNode's address cannot hold an escape");
  return { scheme, authority, folder: path || "/" };
}

export function parseTemplate(value: string): string {
  if (/:|%c/.test(value.replaceAll("%%", "")))
    refuse("which gives a name with a colon, and Hadoop allows none");
  return new PathTemplate(value).text;
}

export function isWebHdfs(uri: string): boolean {
  return /^s?webhdfs:/i.test(uri);
}

/** Gives nothing for a location on this machine's disk. */
export async function connectIfHdfs(
  { scheme, authority }: SinkLocation,
  options: ConnectOptions,
): Promise<FileSystem | undefined> {
  const defaultFs = scheme ? undefined : (await loadConfiguration(options)).get("fs.defaultFS");
  if ((scheme ?? splitUri(defaultFs?.trim() ?? "file:///").scheme?.toLowerCase()) === "file")
    return undefined;
  return connect(scheme && `${scheme}://${authority ?? ""}`, options);
}
