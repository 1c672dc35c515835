/** Finds the `_set-aside/` of a file sink from its settings, for `howdah aside`. It opens no sink. */
import { createReadStream, existsSync } from "node:fs";
import { join, posix, resolve } from "node:path";
import { codecs } from "../../formats/codecs/compress.ts";
import type { FileSystem } from "../../hdfs/index.ts";
import { namesIn, removeDurably, renameDurably, unlessMissing } from "../aside/folder.ts";
import { holdsRecords } from "../aside/record.ts";
import type { SinkFolder } from "../aside/sink-folder.ts";
import { fillHostNames, PathTemplate } from "./files/routing/path-template.ts";
import { objectFolder } from "./files/stores/object-folder.ts";
import { StoreCalls } from "./files/stores/store-calls.ts";
import { connectIfHdfs, type SinkLocation, splitLocation } from "./hdfs/location.ts";
import { openS3Store, type S3Access, s3AccessOf } from "./hdfs/s3.ts";

const FOLDER = "_set-aside";
const S3_TIMEOUT_MS = 60_000;

type Files = Omit<SinkFolder, "bareFormat" | "isInUse">;
type Value = <T = string>(key: string) => T;
type HadoopConf = Readonly<Record<string, string>>;

/** The sink's present folder, if its type has one. Or the one in or at `elsewhere`, as that sink would reach it. */
export async function openSetAsideFolder(
  { type, settings }: { type: string; settings: Readonly<Record<string, unknown>> },
  hadoopConf: HadoopConf,
  elsewhere?: string,
): Promise<SinkFolder | undefined> {
  const value = <T = string>(key: string): T => settings[key] as T;
  const location = elsewhere === undefined ? await presentLocation(type, value) : splitLocation(elsewhere);
  if (!location) return undefined;
  const prefix = type === "hdfs" ? "" : "sink.";
  const codec = value<keyof typeof codecs | undefined>("hdfs.codeC");
  const inUseSuffix = value("hdfs.inUseSuffix");
  return {
    ...(await filesAt(location, value, hadoopConf)),
    bareFormat: {
      codecExtension: codec && codecs[codec].extension,
      hasHeaders: value(`${prefix}serializer`) === "header_and_text",
      hasNewlines: value<boolean | undefined>(`${prefix}serializer.appendNewline`) !== false,
    },
    isInUse: (name) =>
      name.endsWith(".tmp") ||
      (holdsRecords(name) && /^[_.]/.test(name)) ||
      (type === "hdfs" &&
        (!name.startsWith("FlumeData.") || (inUseSuffix !== "" && name.endsWith(inUseSuffix)))),
  };
}

async function presentLocation(type: string, value: Value): Promise<SinkLocation | undefined> {
  if (type === "file_roll")
    return { scheme: "file", authority: undefined, folder: resolve(value("sink.directory"), FOLDER) };
  if (type !== "hdfs") return undefined;
  const location = value<SinkLocation>("hdfs.path");
  const template = new PathTemplate(await fillHostNames(`${location.folder}/${value("hdfs.filePrefix")}`));
  return { ...location, folder: template.fixedStart.replace(/[^/]*$/, FOLDER) };
}

async function filesAt(location: SinkLocation, value: Value, conf: HadoopConf): Promise<Files> {
  const { folder } = location;
  // A replay removes what it reads, so it must never take a sink's output for events that were set aside.
  const path = posix.join(posix.basename(folder) === FOLDER ? posix.dirname(folder) : folder, FOLDER);
  const s3 = await s3AccessOf(location, value<S3Access["keys"]>("fs.s3a.*"), conf);
  if (s3) return objectFolder(await openS3Store(s3, new StoreCalls(S3_TIMEOUT_MS)), posix.resolve("/", path));
  const keytab = value("hdfs.kerberosKeytab");
  const fs = await connectIfHdfs(location, {
    conf,
    kerberos: keytab ? { principal: value("hdfs.kerberosPrincipal"), keytab } : undefined,
    proxyUser: value("hdfs.proxyUser"),
  });
  return fs ? hdfsFiles(fs, fs.resolve(path)) : localFiles(resolve(path));
}

function localFiles(folder: string): Files {
  return {
    uri: folder,
    exists: async () => existsSync(folder),
    names: () => namesIn(folder),
    read: (name) => createReadStream(join(folder, name)),
    rename: (from, to) => renameDurably(join(folder, from), join(folder, to)),
    remove: (name) => removeDurably(join(folder, name)),
    close: async () => {},
  };
}

function hdfsFiles(fs: FileSystem, folder: string): Files {
  return {
    uri: fs.uri + folder,
    exists: () => fs.stat(folder).then(() => true, unlessMissing(false)),
    names: () => fs.readdir(folder).catch(unlessMissing([])),
    read: (name) => fs.createReadStream(posix.join(folder, name)),
    rename: (from, to) => fs.rename(posix.join(folder, from), posix.join(folder, to)),
    remove: (name) => fs.rm(posix.join(folder, name), { force: true }),
    close: () => fs.close(),
  };
}
