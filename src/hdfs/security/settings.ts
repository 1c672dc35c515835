import type { Protection } from "../../net/sasl/options.ts";
import { type Configuration, invalidSetting } from "../conf/configuration.ts";

export interface SecuritySettings {
  readonly isKerberos: boolean;
  readonly rpcProtection: readonly Protection[];
  readonly allowSimple: boolean;
  /** Absent where the DataNodes take no SASL. */
  readonly transferProtection: readonly Protection[] | undefined;
  readonly aes: boolean;
}

export function readProtection(conf: Configuration, key: string): Protection[] | undefined {
  const levels = conf.list(key).map((level) => level.toLowerCase());
  if (levels.every((level) => level === "authentication" || level === "integrity" || level === "privacy"))
    return levels.length > 0 ? levels : undefined;
  throw invalidSetting(key, conf.get(key), "List one or more of authentication, integrity and privacy");
}

function readsAes(conf: Configuration): boolean {
  const key = "dfs.encrypt.data.transfer.cipher.suites";
  const suite = conf.get(key);
  if (!suite || suite.toUpperCase() === "AES/CTR/NOPADDING") return Boolean(suite);
  throw invalidSetting(key, suite, "Only AES/CTR/NoPadding is supported");
}

export function readSecuritySettings(conf: Configuration): SecuritySettings {
  return {
    isKerberos: conf.choice("hadoop.security.authentication", ["SIMPLE", "KERBEROS"]) === "KERBEROS",
    rpcProtection: readProtection(conf, "hadoop.rpc.protection") ?? ["authentication"],
    allowSimple: conf.boolean("ipc.client.fallback-to-simple-auth-allowed") ?? false,
    transferProtection: readProtection(conf, "dfs.data.transfer.protection"),
    aes: readsAes(conf),
  };
}

/** For a client with no Kerberos and no token, whose traffic is plain whatever level its settings ask for. */
export function refuseIdleProtection(conf: Configuration): void {
  if (conf.get("hadoop.security.authentication") !== undefined) return;
  for (const key of ["hadoop.rpc.protection", "dfs.data.transfer.protection"]) {
    if (readProtection(conf, key)?.includes("authentication") ?? true) continue;
    const advice =
      "It has no effect, as hadoop.security.authentication is missing. Set that to kerberos, or to simple if plain text is meant";
    throw invalidSetting(key, conf.get(key), advice);
  }
}
