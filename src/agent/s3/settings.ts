/** What the `fs.s3a.*` keys say about one bucket. Reading them looks at no file, variable or server. */
import { HowdahError } from "../../base/errors.ts";
import { type Configuration, invalidSetting } from "../../hdfs/conf/configuration.ts";
import type { Backoff } from "../../net/retry.ts";
import { type CredentialSettings, credentialSettingsOf } from "./credentials/settings.ts";
import { parseEndpoint, parseRegion } from "./endpoints.ts";
import type { HttpSettings } from "./http.ts";
import { BucketKeys, type S3aKey } from "./keys.ts";
import { type HeaderValues, type ObjectHeaders, objectHeadersOf } from "./object-headers.ts";

export interface RetrySettings extends Backoff {
  readonly limit: number;
}

export interface S3Settings {
  readonly bucket: string;
  readonly endpoint: URL | undefined;
  readonly region: string | undefined;
  readonly usesTls: boolean;
  readonly usesFips: boolean;
  readonly usesPathStyle: boolean;
  readonly http: HttpSettings;
  readonly retries: { readonly failure: RetrySettings; readonly throttle: RetrySettings };
  /** A larger object is uploaded in parts of this size. */
  readonly partBytes: number;
  /** For every request. */
  readonly headers: HeaderValues;
  readonly objectHeaders: ObjectHeaders;
  readonly credentials: CredentialSettings;
  readonly warnings: readonly string[];
}

const MIB = 2 ** 20;
const MAX_RETRY_DELAY_MS = 10_000;

/** Throws `ERR_CONFIG` for a key that is wrong, or that is about security and not supported. */
export function s3SettingsOf(conf: Configuration, bucket: string): S3Settings {
  const keys = new BucketKeys(conf, bucket);
  const ignored = keys.unsupported();
  const warnings = ignored[0] ? [`howdah does not act on ${ignored.join(", ")}.`] : [];
  const usesTls = keys.isOn("connection.ssl.enabled");
  const endpoint = parseEndpoint(keys.nameOf("endpoint"), keys.get("endpoint"), usesTls);
  const usesFips = keys.isOn("endpoint.fips") ?? false;
  if (usesFips && endpoint) {
    const both = `${keys.nameOf("endpoint.fips")} and ${keys.nameOf("endpoint")}`;
    throw new HowdahError("ERR_CONFIG", `${both} both choose the server. Remove one of them.`);
  }
  const agent = [keys.get("user.agent.prefix"), "howdah"].filter(Boolean).join(", ");
  return {
    bucket,
    endpoint,
    region: parseRegion(keys.nameOf("endpoint.region"), keys.get("endpoint.region")),
    usesTls: usesTls ?? true,
    usesFips,
    usesPathStyle: keys.isOn("path.style.access") ?? false,
    http: {
      connectTimeoutMs: conf.duration(keys.nameOf("connection.establish.timeout"), "ms") || 30_000,
      idleTimeoutMs: conf.duration(keys.nameOf("connection.timeout"), "ms") || 30_000,
      maxConnections: countOf(keys, "connection.maximum", 1) ?? 16,
      proxy: proxyOf(keys),
    },
    retries: {
      failure: retriesOf(keys, "retry", { limit: 7, baseMs: 500 }),
      throttle: retriesOf(keys, "retry.throttle", { limit: 20, baseMs: 100 }),
    },
    partBytes: partBytesOf(keys),
    headers: {
      "user-agent": agent,
      ...(keys.isOn("requester.pays.enabled") && { "x-amz-request-payer": "requester" }),
    },
    objectHeaders: objectHeadersOf(keys),
    credentials: credentialSettingsOf(keys, (warning) => warnings.push(warning)),
    warnings,
  };
}

function countOf(keys: BucketKeys, key: S3aKey, min: number): number | undefined {
  const count = keys.conf.integer(keys.nameOf(key));
  if (count !== undefined && count < min)
    throw invalidSetting(keys.nameOf(key), count, `Write ${min} or more`);
  return count;
}

/** A part is held in memory, so the default is an eighth of Hadoop's. */
function partBytesOf(keys: BucketKeys): number {
  const name = keys.nameOf("multipart.size");
  const bytes = keys.conf.size(name) ?? 8 * MIB;
  if (bytes >= 5 * MIB && bytes <= 1024 * MIB) return bytes;
  throw invalidSetting(name, keys.get("multipart.size"), "Write from 5M to 1G");
}

function retriesOf(
  keys: BucketKeys,
  prefix: "retry" | "retry.throttle",
  defaults: Omit<RetrySettings, "maxMs">,
): RetrySettings {
  const baseMs = keys.conf.duration(keys.nameOf(`${prefix}.interval`), "ms") ?? defaults.baseMs;
  const limit = countOf(keys, `${prefix}.limit`, 0) ?? defaults.limit;
  return { limit, baseMs, maxMs: Math.max(baseMs, MAX_RETRY_DELAY_MS) };
}

function proxyOf(keys: BucketKeys): URL | undefined {
  const name = keys.nameOf("proxy.host");
  const proxy = parseEndpoint(
    name,
    keys.get("proxy.host"),
    keys.isOn("proxy.ssl.enabled") || undefined,
    "http",
  );
  const port = countOf(keys, "proxy.port", 1);
  const [username = "", password = ""] = [keys.get("proxy.username"), keys.get("proxy.password")];
  if (!username !== !password) {
    const both = `${keys.nameOf("proxy.username")} and ${keys.nameOf("proxy.password")}`;
    throw new HowdahError("ERR_CONFIG", `Set both ${both}, or neither.`);
  }
  if (!proxy) {
    if (port || username)
      throw new HowdahError("ERR_CONFIG", `A proxy's port or user is set, but not ${name}.`);
    return undefined;
  }
  if (port && port > 65_535) throw invalidSetting(keys.nameOf("proxy.port"), port, "Write a port");
  if (port) proxy.port = String(port);
  proxy.username = encodeURIComponent(username);
  proxy.password = encodeURIComponent(password);
  return proxy;
}
