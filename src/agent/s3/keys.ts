/** Which of Hadoop's `fs.s3a.*` keys howdah acts on, and what a user is told about the others. */
import { HowdahError } from "../../base/errors.ts";
import type { Configuration } from "../../hdfs/conf/configuration.ts";

const PREFIX = "fs.s3a.";

const SUPPORTED = [
  "access.key",
  "secret.key",
  "session.token",
  "aws.credentials.provider",
  "assumed.role.arn",
  "assumed.role.credentials.provider",
  "assumed.role.external.id",
  "assumed.role.policy",
  "assumed.role.session.duration",
  "assumed.role.session.name",
  "assumed.role.sts.endpoint",
  "assumed.role.sts.endpoint.region",
  "endpoint",
  "endpoint.fips",
  "endpoint.region",
  "path.style.access",
  "connection.ssl.enabled",
  "connection.establish.timeout",
  "connection.maximum",
  "connection.timeout",
  "proxy.host",
  "proxy.port",
  "proxy.username",
  "proxy.password",
  "proxy.ssl.enabled",
  "retry.limit",
  "retry.interval",
  "retry.throttle.limit",
  "retry.throttle.interval",
  "multipart.size",
  "encryption.algorithm",
  "encryption.key",
  "encryption.context",
  "server-side-encryption-algorithm",
  "server-side-encryption.key",
  "acl.default",
  "create.storage.class",
  "requester.pays.enabled",
  "user.agent.prefix",
] as const;

export type S3aKey = (typeof SUPPORTED)[number];

/** Keys that decide who writes, or how the data is protected. To go on without one would be unsafe. */
const SECURITY =
  /encrypt|credential|secret|passw|token|sign(er|ing)|\bacl\b|ssl|tls|\brole\b|proxy|access\.?(key|point|grants)|client\.factory|create\.header/i;

/** Values with which a key asks for just what howdah does. */
const AS_BUILT: Record<string, RegExp> = {
  impl: /\.S3AFileSystem$/,
  "ssl.channel.mode": /^(default|openssl)/i,
  "signing-algorithm": /^AWS(S3V4|4)Signer(Type)?$/,
};

/** The keys that apply to one bucket: `fs.s3a.bucket.NAME.KEY` where that is set, and otherwise `fs.s3a.KEY`. */
export class BucketKeys {
  readonly conf: Configuration;
  /** Each key's full name. */
  readonly #names = new Map<string, string>();
  readonly #ownPrefix: string;

  constructor(conf: Configuration, bucket: string) {
    this.conf = conf;
    this.#ownPrefix = `${PREFIX}bucket.${bucket}.`;
    for (const name of conf.keys()) {
      if (name.startsWith(PREFIX) && !name.startsWith(`${PREFIX}bucket.`))
        this.#names.set(name.slice(PREFIX.length), name);
    }
    for (const name of conf.keys()) {
      if (!name.startsWith(this.#ownPrefix)) continue;
      const key = name.slice(this.#ownPrefix.length).replace(/^fs\.s3a\./, "");
      // Bucket names may hold dots: for the bucket `logs`, `eu.access.key` is a key of the bucket `logs.eu`.
      const isOfLongerName = !isSupported(key) && SUPPORTED.some((known) => key.endsWith(`.${known}`));
      if (!isOfLongerName) this.#names.set(key, name);
    }
  }

  /** The full name under which a key is set. Of a key and its older spelling, the bucket's own wins. */
  nameOf(key: S3aKey, older: S3aKey = key): string {
    const names = [key, older].flatMap((each) => this.#names.get(each) ?? []);
    const own = names.find((name) => name.startsWith(this.#ownPrefix));
    return own ?? names.find((name) => this.conf.get(name)) ?? PREFIX + key;
  }

  get(key: S3aKey): string | undefined {
    return this.conf.get(this.nameOf(key));
  }

  isOn(key: S3aKey): boolean | undefined {
    return this.conf.boolean(this.nameOf(key));
  }

  /** The full names of the keys that are set and have no effect. Throws if one of them is about security. */
  unsupported(): string[] {
    const ignored = [...this.#names].filter(([key, name]) => {
      const value = this.conf.get(name);
      return value !== undefined && !isSupported(key) && !AS_BUILT[key]?.test(value);
    });
    const unsafe = ignored.filter(([key, name]) => SECURITY.test(key) && this.conf.get(name) !== "false");
    if (unsafe.length === 0) return ignored.map(([, name]) => name);
    throw new HowdahError(
      "ERR_CONFIG",
      `howdah does not support ${unsafe.map(([, name]) => name).join(" or ")}, and does not ignore a security setting. Check the spelling, or remove it.`,
    );
  }
}

function isSupported(key: string): boolean {
  return (SUPPORTED as readonly string[]).includes(key);
}
