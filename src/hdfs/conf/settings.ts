import type { IpcClientOptions } from "../../ipc/index.ts";
import { readIpcOptions } from "../ha/keys.ts";
import type { Checksum } from "../proto/data-transfer.gen.ts";
import { readSecuritySettings, type SecuritySettings } from "../security/settings.ts";
import { type Configuration, invalidSetting } from "./configuration.ts";

const COMBINE_MODES = ["MD5MD5CRC", "COMPOSITE_CRC"] as const;
export type CombineMode = (typeof COMBINE_MODES)[number];

/** All that the client takes from Hadoop's configuration, but for the NameNodes' addresses. */
export interface Settings {
  readonly conf: Configuration;
  readonly blockSize: number;
  readonly replication: number;
  readonly checksum: Checksum;
  readonly combineMode: CombineMode;
  readonly packetSize: number;
  /** How often other DataNodes are asked for when a block cannot be started. */
  readonly setupRetries: number;
  /** The longest that a node which has failed is left out of new pipelines. */
  readonly exclusionMs: number;
  readonly datanodeRestartMs: number;
  /** When a node that left a pipeline is replaced, and how many must be left to go on if it cannot be. */
  readonly replacement: { readonly policy: "NEVER" | "DEFAULT" | "ALWAYS"; readonly leastReplicas: number };
  /** How often a block's locations are fetched again when no replica answers, and the step between the waits. */
  readonly reads: { readonly retries: number; readonly waitMs: number };
  readonly socketTimeoutMs: number;
  /** How long a transfer may be silent before its DataNodes are probed, and how long each has to answer. */
  readonly probeMs: number;
  /** For one request to one host of a KMS. */
  readonly kmsTimeoutMs: number;
  readonly useDatanodeHostname: boolean;
  readonly umask: number;
  readonly homePrefix: string;
  readonly trashMinutes: number;
  readonly ipc: IpcClientOptions;
  readonly security: SecuritySettings;
}

const MIB = 1024 * 1024;
const DAY_MS = 86_400_000;
const PROBE_MS = { least: 500, most: 20_000 };

/** A silent node is dropped, and a restarting one given up, within two thirds of `callerTimeoutMs`. */
export function readSettings(conf: Configuration, callerTimeoutMs = Infinity): Settings {
  const within = (kind: "size" | "integer", key: string, min: number, max: number): number | undefined => {
    const value = conf[kind](key);
    if (value === undefined || (value >= min && value <= max)) return value;
    throw invalidSetting(key, conf.get(key), `It must be from ${min} to ${max}`);
  };
  // Zero is Hadoop's "never".
  const socketTimeoutMs = (within("integer", "dfs.client.socket-timeout", 0, 7 * DAY_MS) ?? 60_000) || DAY_MS;
  return {
    conf,
    blockSize: within("size", "dfs.blocksize", 1, Number.MAX_SAFE_INTEGER) ?? 128 * MIB,
    replication: within("integer", "dfs.replication", 1, 32_767) ?? 3,
    checksum: {
      type: `CHECKSUM_${conf.choice("dfs.checksum.type", ["CRC32C", "CRC32", "NULL"]) ?? "CRC32C"}`,
      bytesPerChecksum: within("size", "dfs.bytes-per-checksum", 1, MIB) ?? 512,
    },
    combineMode: conf.choice("dfs.checksum.combine.mode", COMBINE_MODES) ?? "MD5MD5CRC",
    setupRetries: within("integer", "dfs.client.block.write.retries", 0, 1000) ?? 3,
    exclusionMs:
      conf.duration("dfs.client.write.exclude.nodes.cache.expiry.interval.millis", "ms") ?? 600_000,
    datanodeRestartMs: Math.min(
      conf.duration("dfs.client.datanode-restart.timeout", "s") ?? 30_000,
      (2 * callerTimeoutMs) / 3,
    ),
    replacement: replacement(conf),
    reads: {
      retries: within("integer", "dfs.client.max.block.acquire.failures", 0, 1000) ?? 3,
      waitMs: conf.duration("dfs.client.retry.window.base", "ms") ?? 3000,
    },
    // Four times Java's default: much of a write's cost is per packet, at both ends.
    packetSize: within("size", "dfs.client-write-packet-size", 1, 16 * MIB) ?? MIB / 4,
    socketTimeoutMs,
    probeMs: Math.min(
      Math.max(Math.min(socketTimeoutMs / 6, callerTimeoutMs / 3), PROBE_MS.least),
      PROBE_MS.most,
    ),
    kmsTimeoutMs: Math.min(
      conf.duration("hadoop.security.kms.client.timeout", "s") || 60_000,
      callerTimeoutMs / 3,
    ),
    useDatanodeHostname: conf.boolean("dfs.client.use.datanode.hostname") ?? false,
    umask: umask(conf),
    homePrefix: conf.get("dfs.user.home.dir.prefix") ?? "/user",
    trashMinutes: trashMinutes(conf),
    ipc: readIpcOptions(conf),
    security: readSecuritySettings(conf),
  };
}

function replacement(conf: Configuration): Settings["replacement"] {
  const prefix = "dfs.client.block.write.replace-datanode-on-failure";
  const policy = conf.choice(`${prefix}.policy`, ["NEVER", "DEFAULT", "ALWAYS"]) ?? "DEFAULT";
  const least = conf.integer(`${prefix}.min-replication`) || undefined;
  // Java's default is false, which ends every flushed file on a cluster of three as soon as one node is down.
  const isBestEffort = conf.boolean(`${prefix}.best-effort`) ?? least === undefined;
  return {
    policy: conf.boolean(`${prefix}.enable`) === false ? "NEVER" : policy,
    leastReplicas: isBestEffort ? 1 : (least ?? Infinity),
  };
}

/** The symbolic form names what is allowed. As in Java, it starts from nothing, and a class's last clause wins. */
function umask(conf: Configuration): number {
  const key = "fs.permissions.umask-mode";
  const value = conf.get(key) ?? "022";
  if (/^\+?0*[0-7]{1,3}$/.test(value)) return Number.parseInt(value, 8);
  let allowed = 0;
  for (const clause of conf.list(key)) {
    const [, who, operator, rights = ""] = /^([ugoa]*)([-+=])([rwx]*)$/.exec(clause) ?? [];
    if (who === undefined) throw invalidSetting(key, value, "Write it as 022, or as u=rwx,g=rx,o=rx");
    const classes = bitsOf(who, { u: 0o700, g: 0o070, o: 0o007 }) || 0o777;
    const granted = operator === "-" ? 0 : bitsOf(rights, { r: 0o444, w: 0o222, x: 0o111 });
    allowed = (allowed & ~classes) | (granted & classes);
  }
  return ~allowed & 0o777;
}

function bitsOf(letters: string, meanings: Record<string, number>): number {
  return [...letters].reduce((bits, letter) => bits | (meanings[letter] ?? 0), 0);
}

/** A value that cannot be read must not turn the trash off. */
function trashMinutes(conf: Configuration): number {
  const key = "fs.trash.interval";
  const minutes = Number(conf.get(key) ?? 0);
  if (Number.isFinite(minutes)) return Math.max(minutes, 0);
  throw invalidSetting(key, conf.get(key), "Write a number of minutes");
}
