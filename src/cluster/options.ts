import { isIP } from "node:net";
import { HowdahError } from "../base/errors.ts";
import type { AccessRule } from "../ipc/server/access-rules.ts";
import { isWildcard, LOOPBACK } from "../net/listen.ts";
import type { Protection } from "../net/sasl/options.ts";
import type { TlsOptions } from "../net/tls/options.ts";
import type { Timing } from "./namenode/settings.ts";

export interface ClusterOptions {
  /** Where the cluster keeps its files. Default: a temporary folder, which is removed when it stops. */
  dir?: string | undefined;
  /** The NameNode's port for clients. Default: 0, which takes a free one. */
  port?: number | undefined;
  /** The NameNode's port for DataNodes, which has a queue of its own. Default: 0, which takes a free one. */
  servicePort?: number | undefined;
  /** Serves WebHDFS and a file browser on this port; 0 takes a free one. Default: no HTTP. */
  httpPort?: number | undefined;
  /** Makes `httpPort` speak HTTPS. */
  httpTls?: Pick<TlsOptions, "keystore" | "keystorePassword" | "privateKey"> | undefined;
  /** Default: as many as the folder holds, and 1 in a new one. */
  datanodes?: number | undefined;
  /** The first of the DataNodes' ports, which take two each. Default: 0, which takes free ones. */
  datanodePort?: number | undefined;
  /** Runs an active and a standby NameNode. The second takes the ports after those of the first. */
  ha?: boolean | undefined;
  /** The address to listen on. Default: 127.0.0.1. */
  bind?: string | undefined;
  /** The host that clients are told to connect to. Default: `bind`, or for 0.0.0.0 this machine's name. */
  hostname?: string | undefined;
  /** Shorter waits, for tests of recovery. Default: Hadoop's. */
  timing?: Partial<Timing> | undefined;
  /** Default: true. With false, every user is a superuser. */
  permissions?: boolean | undefined;
  /** The groups of each user. Members of `supergroup` are superusers. Default: nobody is in a group. */
  groups?: Readonly<Record<string, readonly string[]>> | undefined;
  /** Makes every client authenticate, by Kerberos or by token. Default: clients are who they say they are. */
  security?: SecurityOptions | undefined;
  /** Ends the start, and undoes it. A cluster that has started pays no heed to it. */
  signal?: AbortSignal | undefined;
  /** How long the start may take. Default: 30 minutes, and 2 for `openCluster`'s wait for another process. */
  startTimeoutMs?: number | undefined;
}

export interface SecurityOptions {
  /** The principal of all nodes, as `service/host@REALM`. The user `service` is the superuser. */
  kerberos: { principal: string; keytab: string };
  /** The levels that clients may use, for calls and for data. Default: `["privacy"]`. */
  protection?: readonly Protection[] | undefined;
  /** Who may call, besides the superuser. Default: all who can authenticate. */
  allow?: AccessRule | undefined;
  /** For each user who may act for others, for whom and from where. Default: nobody may. */
  proxyUsers?: Readonly<Record<string, AccessRule>> | undefined;
  /** How long a delegation token lasts from its issue or its last renewal. Default: a day. */
  tokenRenewMs?: number | undefined;
  /** No renewal takes it past this age. Default: a week. */
  tokenMaxLifeMs?: number | undefined;
  /** How long a block token lasts. Default: 10 hours. */
  blockTokenMs?: number | undefined;
}

/** Each is `host:port`. */
export interface NameNodeAddresses {
  readonly address: string;
  /** For DataNodes and administration. */
  readonly serviceAddress: string;
  /** With `httpPort`. This one is a URL. */
  readonly httpUrl?: string;
}

export interface ClusterAddress {
  /** Such as `hdfs://127.0.0.1:8020`. That of an HA pair is `hdfs://howdah`, which a client needs `conf` for. */
  readonly uri: string;
  /** With `httpPort`: the first NameNode's, such as `http://127.0.0.1:9870`. */
  readonly httpUrl?: string;
  /** With `httpPort`: as `uri`, for clients that take `webhdfs://` or `swebhdfs://`. */
  readonly webhdfsUri?: string;
  /** The settings that a client needs: `fs.defaultFS`, `dfs.replication`, and the keys of HA and of security. */
  readonly conf: Readonly<Record<string, string>>;
  /** Holds them as `core-site.xml` and `hdfs-site.xml`, and so can be `HADOOP_CONF_DIR`. */
  readonly confDir: string;
  readonly namenodes: readonly NameNodeAddresses[];
}

type Rule = [what: string, holds: (value: unknown) => boolean];

const TIMES: readonly string[] = ["softLeaseMs", "hardLeaseMs", "deadAfterMs"] satisfies (keyof Timing)[];
const PORT = wholeNumber(0, 65_535);
const SWITCH: Rule = ["true or false", (value) => typeof value === "boolean"];

const OBJECT: Rule = ["an object", (value) => everyEntry(value, () => true)];
const LIFETIME = wholeNumber(1, 10 ** 13);

/** The lists and rules in it are checked by those who use them. */
const SECURITY_RULES: Record<keyof SecurityOptions, Rule> = {
  kerberos: OBJECT,
  protection: ['a list such as ["privacy"]', Array.isArray],
  allow: OBJECT,
  proxyUsers: OBJECT,
  tokenRenewMs: LIFETIME,
  tokenMaxLifeMs: LIFETIME,
  blockTokenMs: LIFETIME,
};

const STORE: Rule = [
  "a path, or a file's content",
  (value) => typeof value === "string" || value instanceof Uint8Array,
];
const TLS_RULES: Record<keyof NonNullable<ClusterOptions["httpTls"]>, Rule> = {
  keystore: STORE,
  keystorePassword: ["a string", (value) => typeof value === "string"],
  privateKey: STORE,
};

const RULES: Record<keyof ClusterOptions, Rule> = {
  dir: ["the path of a folder", (value) => typeof value === "string" && value !== ""],
  port: PORT,
  servicePort: PORT,
  httpPort: PORT,
  httpTls: OBJECT,
  datanodePort: PORT,
  datanodes: wholeNumber(1, 64),
  security: OBJECT,
  signal: ["an AbortSignal", (value) => value instanceof AbortSignal],
  startTimeoutMs: ["a positive number", (value) => typeof value === "number" && value > 0],
  ha: SWITCH,
  permissions: SWITCH,
  bind: ["a host name or an IP address, with no port", isHost],
  hostname: [
    "a host name or an IP address that clients can connect to, with no port",
    (value) => isHost(value) && !isWildcard(value),
  ],
  groups: ['like { alice: ["staff"] }', (value) => everyEntry(value, (_, each) => Array.isArray(each))],
  timing: [
    `an object with positive numbers for any of ${TIMES.join(", ")}`,
    (value) =>
      everyEntry(
        value,
        (key, ms) => TIMES.includes(key) && (ms === undefined || (typeof ms === "number" && ms > 0)),
      ),
  ],
};

/** Gives a plain copy, which but for its `signal` can be sent to a worker. */
export function checkOptions(options: ClusterOptions): ClusterOptions {
  const checked = checkAgainst(RULES, options, "The cluster");
  checkHttp(checked);
  if (!checked.security) return checked;
  const { principal, keytab } =
    checkAgainst(SECURITY_RULES, checked.security, "The cluster's security").kerberos ?? {};
  if ([principal, keytab].every((text) => typeof text === "string" && text !== "")) return checked;
  throw new HowdahError(
    "ERR_INVALID_OPTION",
    "The cluster's security needs kerberos: { principal, keytab }.",
  );
}

function checkHttp({ httpPort, httpTls, security, bind = LOOPBACK }: ClusterOptions): void {
  if (httpTls) checkAgainst(TLS_RULES, httpTls, "The cluster's httpTls");
  if (httpTls && httpPort === undefined)
    throw new HowdahError(
      "ERR_INVALID_OPTION",
      "The cluster has a keystore for HTTPS, but no HTTP port. Give it one.",
    );
  const isExposed = httpPort !== undefined && !httpTls && !/^(127(\.\d+){3}|::1|localhost)$/.test(bind);
  if (!(isExposed && security) || security.protection?.includes?.("authentication")) return;
  throw new HowdahError(
    "ERR_INVALID_OPTION",
    "Plain HTTP would show tokens and files to the network, which the cluster's protection forbids. Give it a keystore for HTTPS, or add authentication to its protection.",
  );
}

function checkAgainst<Options extends object>(
  rules: Record<keyof Options, Rule>,
  options: Options,
  whose: string,
): Options {
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(rules, name));
  if (unknown !== undefined) {
    const message = `${whose} has no option ${JSON.stringify(unknown)}. It has ${Object.keys(rules).join(", ")}.`;
    throw new HowdahError("ERR_INVALID_OPTION", message);
  }
  const checked = Object.entries<Rule>(rules).map(([name, [what, holds]]) => {
    const value = options[name as keyof Options];
    if (value === undefined || holds(value)) return [name, value];
    const message = `The cluster's ${name} must be ${what}, and not ${JSON.stringify(value)}.`;
    throw new HowdahError("ERR_INVALID_OPTION", message);
  });
  return Object.fromEntries(checked);
}

function wholeNumber(min: number, max: number): Rule {
  return [
    `a whole number from ${min} to ${max}`,
    (value) => typeof value === "number" && Number.isInteger(value) && value >= min && value <= max,
  ];
}

function isHost(value: unknown): value is string {
  return typeof value === "string" && (isIP(value) !== 0 || /^[\w.-]{1,253}$/.test(value));
}

function everyEntry(value: unknown, holds: (key: string, value: unknown) => boolean): boolean {
  return (
    typeof value === "object" && value !== null && Object.entries(value).every((entry) => holds(...entry))
  );
}
