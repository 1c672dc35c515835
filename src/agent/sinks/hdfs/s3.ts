/** An `hdfs` sink's way to its S3 bucket. The client is loaded only for a sink that has one. */
import { messageOf } from "../../../base/errors.ts";
import { loadConfiguration } from "../../../hdfs/conf/load.ts";
import type { CheckedSection } from "../../contracts/component.ts";
import { freeText, type Key } from "../../keys/keys.ts";
import type { S3Settings } from "../../s3/settings.ts";
import type { ObjectStore } from "../files/stores/object-store.ts";
import type { StoreCalls } from "../files/stores/store-calls.ts";
import { type SinkLocation, splitLocation } from "./location.ts";

export const s3Keys: { "fs.s3a.*": Key<string> } = {
  "fs.s3a.*": freeText("A setting of Hadoop's for s3a://, which wins over core-site.xml."),
};

export interface S3Access {
  readonly bucket: string;
  /** The sink's own `fs.s3a.*`. */
  readonly keys: ReadonlyMap<string, string> | undefined;
  readonly hadoopConf: Readonly<Record<string, string>>;
}

/** Gives nothing for a location that is not on S3, by its own scheme or by `fs.defaultFS`. */
export async function s3AccessOf(
  location: SinkLocation,
  keys: S3Access["keys"],
  hadoopConf: S3Access["hadoopConf"],
): Promise<S3Access | undefined> {
  const defaultFs = location.scheme
    ? ""
    : ((await loadConfiguration({ conf: hadoopConf })).get("fs.defaultFS") ?? "");
  const { scheme, authority } = /^s3a:/i.test(defaultFs) ? splitLocation(defaultFs) : location;
  return scheme === "s3a" && authority ? { bucket: authority, keys, hadoopConf } : undefined;
}

export async function checkS3(access: S3Access, section: CheckedSection): Promise<void> {
  try {
    for (const warning of (await settingsOf(access)).warnings)
      section.warn("hdfs.path", `is on S3. ${warning}`);
  } catch (error) {
    section.error("hdfs.path", `is on S3. ${messageOf(error)}`);
  }
}

export async function openS3Store(access: S3Access, calls: StoreCalls): Promise<ObjectStore> {
  const [{ S3Client }, { S3Store }] = await Promise.all([
    import("../../s3/client.ts"),
    import("../files/stores/s3-store.ts"),
  ]);
  return new S3Store(await S3Client.open(await settingsOf(access), process.env), calls);
}

async function settingsOf({ bucket, keys = new Map(), hadoopConf }: S3Access): Promise<S3Settings> {
  const { s3SettingsOf } = await import("../../s3/settings.ts");
  const own = Object.fromEntries([...keys].map(([key, value]) => [`fs.s3a.${key}`, value]));
  return s3SettingsOf(await loadConfiguration({ conf: { ...hadoopConf, ...own } }), bucket);
}
