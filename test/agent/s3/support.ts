import { onTestFinished } from "vitest";
import { S3Client } from "../../../src/agent/s3/client.ts";
import { s3SettingsOf } from "../../../src/agent/s3/settings.ts";
import { Configuration } from "../../../src/hdfs/conf/configuration.ts";

export const settingsOf = (keys: Record<string, string | undefined>, bucket = "lake") =>
  s3SettingsOf(new Configuration(Object.entries(keys).filter(([, value]) => value !== undefined)), bucket);

/** A client that sees only `env`. Unless that says otherwise, no service is in reach but those that the keys name. */
export async function openClient(keys: Record<string, string | undefined>, env = {}, bucket = "lake") {
  const { HOME, AWS_ENDPOINT_URL = "no address" } = process.env;
  const client = await S3Client.open(settingsOf(keys, bucket), {
    HOME,
    AWS_ENDPOINT_URL,
    AWS_EC2_METADATA_DISABLED: "true",
    ...env,
  });
  onTestFinished(() => client.close());
  return client;
}
