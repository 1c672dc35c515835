/** The addresses of S3 and of the token service. */
import { isIP } from "node:net";
import { HowdahError } from "../../base/errors.ts";
import { invalidSetting } from "../../hdfs/conf/configuration.ts";

export const DEFAULT_REGION = "us-east-1";
export const REGION: RegExp = /^[\w-]{1,64}$/;

/** Reads `host`, `host:port` or a URL. `usesTls` is what a key of its own says, if that is set. */
export function parseEndpoint(
  name: string,
  value: string | undefined,
  usesTls?: boolean,
  defaultScheme: "http" | "https" = "https",
): URL | undefined {
  if (!value) return undefined;
  const scheme = usesTls === undefined ? defaultScheme : usesTls ? "https" : "http";
  const text = value.includes("://") ? value : `${scheme}://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The value stays out of the message, since a wrong one may hold a password.
  if (!url || !/^https?:$/.test(url.protocol) || value.includes("@") || url.search || url.hash) {
    throw new HowdahError(
      "ERR_CONFIG",
      `${name} must be host, host:port or an http or https URL, with no user.`,
    );
  }
  if (usesTls && url.protocol === "http:") {
    throw new HowdahError(
      "ERR_CONFIG",
      `${name} starts with http://, but its ssl.enabled key is true. Change one.`,
    );
  }
  return url;
}

export function parseRegion(name: string, value: string | undefined): string | undefined {
  if (value && !REGION.test(value)) throw invalidSetting(name, value, "Write a region, such as eu-west-1");
  return value || undefined;
}

export function amazonHost(service: string, region: string): string {
  return `${service}.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
}

/** The region that one of Amazon's host names holds. */
export function regionIn(endpoint: URL | undefined): string | undefined {
  return /[.-]([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?$/.exec(
    endpoint?.hostname ?? "",
  )?.[1];
}

/** The URL of a bucket, with a final slash. Its name goes in the path wherever it cannot be a part of the host's. */
export function bucketUrl(endpoint: URL, bucket: string, usesPathStyle: boolean): URL {
  const url = new URL(endpoint);
  const isBareHost = isIP(url.hostname) !== 0 || !url.hostname.includes(".");
  const fitsHost = !usesPathStyle && !isBareHost && /^[a-z\d][a-z\d-]*$/.test(bucket);
  url.pathname = url.pathname.replace(/\/*$/, fitsHost ? "/" : `/${bucket}/`);
  if (fitsHost) url.hostname = `${bucket}.${url.hostname}`;
  return url;
}
