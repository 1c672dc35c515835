/** Flume ignores a `keystore` with no `ssl = true`, and so leaves open a link that its owner believes is protected. */

export interface IdleKey {
  /** The key that is set, and would have no effect. */
  readonly key: string;
  /** The key that it needs. */
  readonly missing: string;
  /** Completes a sentence that starts with the missing key. */
  readonly message: string;
}

/** A key's value as the user gave it, with no default. */
type Written = (key: string) => string | undefined;

const TLS_KEYS = [
  "keystore",
  "keystore-password",
  "keystorePassword",
  "private-key",
  "truststore",
  "truststore-password",
  "require-client-cert",
  "trust-all-certs",
  "verify-hostname",
  "include-protocols",
  "exclude-protocols",
  "excludeProtocols",
  "include-cipher-suites",
  "exclude-cipher-suites",
];

const KERBEROS_KEYS = [
  "agent-principal",
  "agent-keytab",
  "client-principal",
  "client-keytab",
  "server-principal",
];

const OTHER_KEYS = [
  "kerberos",
  "ssl",
  "enableSSL",
  "tls",
  "ipFilter",
  "ipFilterRules",
  "kerberosPrincipal",
  "kerberosKeytab",
];

const plain = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");

/** However it is spelt, and under whatever prefix: `hdfs.kerberosKeytab`, `SSL`, `ssl.keyStore`. */
export function isSecurityKey(key: string): boolean {
  // Kafka's keys, under a prefix that no client reads.
  if (/(^|\.)(security\.protocol$|sasl\.|ssl\.(key|trust)store\.)/i.test(key)) return true;
  const name = plain(key.slice(key.lastIndexOf(".") + 1));
  return [...TLS_KEYS, ...KERBEROS_KEYS, ...OTHER_KEYS].some((each) => plain(each) === name);
}

/** Finds the security keys that would have no effect. A switch that is written as `false` is the user's choice. */
export function idleSecurityKeys(written: Written, end: "server" | "client"): IdleKey[] {
  const idle: IdleKey[] = [];
  const isOn = (key: string): boolean => !/^false$/i.test(written(key) ?? "false");
  function need(missing: string, keys: string[], harm: string): void {
    const key = written(missing) === undefined ? keys.find(isOn) : undefined;
    if (key === undefined) return;
    const advice = missing.endsWith("store")
      ? `Set it, or remove ${key}`
      : `Set ${missing} = true, or false if that is meant`;
    idle.push({ key, missing, message: `is missing, so ${key} would have no effect${harm}. ${advice}.` });
  }
  need("ipFilter", ["ipFilterRules"], " and every sender would be admitted");
  need("kerberos", KERBEROS_KEYS, " and nobody would be authenticated");
  if (written("enableSSL") === undefined) need("ssl", TLS_KEYS, " and events would travel in plain text");
  if (!isOn("ssl") && !isOn("enableSSL")) return idle;
  if (end === "server") {
    need("require-client-cert", ["truststore", "truststore-password"], " and every sender would be admitted");
  } else {
    need("keystore", ["private-key", "keystore-password"], "");
    if (!process.env.FLUME_SSL_TRUSTSTORE_PATH && !isOn("trust-all-certs"))
      need("truststore", ["truststore-password"], "");
  }
  return idle;
}
