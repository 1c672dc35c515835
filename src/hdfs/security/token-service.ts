/** A token's `service` says which file system it is for: `ha-hdfs:` and a nameservice, or a NameNode's address. */
import { DELEGATION_TOKEN_KIND } from "../../ipc/tokens/identifier.ts";
import type { Address } from "../../net/address.ts";
import type { Configuration } from "../conf/configuration.ts";
import type { Nameservice } from "../conf/nameservice.ts";
import type { KmsAddress } from "../crypto/kms-address.ts";
import { splitUri } from "../paths.ts";
import type { Token } from "./token-file.ts";

export const KMS_TOKEN_KIND = "kms-dt";

/** A name that stands for one moving address is a real host's. */
function logicalService({ uri, failover, namenodes }: Nameservice): string | undefined {
  const isLogical = failover && namenodes[0]?.host !== failover.name;
  return isLogical ? `ha-${splitUri(uri).scheme}:${failover.name}` : undefined;
}

export function tokenKindOf({ uri }: Nameservice): string {
  const { scheme = "hdfs" } = splitUri(uri);
  return scheme === "hdfs" ? DELEGATION_TOKEN_KIND : `${scheme.toUpperCase()} delegation`;
}

function byName({ host, port }: Address): string {
  return `${host.toLowerCase()}:${port}`;
}

/** Java prefers IPv4. A host that cannot be found is left for the dial to report. */
async function byIp({ host, port }: Address): Promise<string[]> {
  const { lookup } = await import("node:dns/promises");
  const found = await lookup(host, { all: true }).catch(() => []);
  return found.sort((one, other) => one.family - other.family).map(({ address }) => `${address}:${port}`);
}

/** The service under which Java's clients, with the same settings, will look for a token. */
export async function serviceOf(nameservice: Nameservice, conf: Configuration): Promise<string> {
  const address = nameservice.namenodes[0] as Address;
  const usesIp = conf.boolean("hadoop.security.token.service.use_ip") ?? true;
  return logicalService(nameservice) ?? (usesIp ? (await byIp(address))[0] : undefined) ?? byName(address);
}

export async function selectToken(
  tokens: readonly Token[],
  nameservice: Nameservice,
): Promise<Token | undefined> {
  const ours = tokens.filter(({ kind }) => kind === tokenKindOf(nameservice));
  const find = (services: (string | undefined)[]): Token | undefined =>
    ours.findLast(({ service }) => services.includes(service));
  if (ours.length === 0) return undefined;
  const { namenodes } = nameservice;
  return (
    find([logicalService(nameservice)]) ??
    find(namenodes.map(byName)) ??
    find((await Promise.all(namenodes.map(byIp))).flat())
  );
}

/** Hadoop names a KMS by its whole address, and before 3.2 named one of its hosts. */
export async function selectKmsToken(tokens: readonly Token[], kms: KmsAddress): Promise<Token | undefined> {
  const ours = tokens.filter(({ kind }) => kind === KMS_TOKEN_KIND);
  const find = (services: string[]): Token | undefined =>
    ours.findLast(({ service }) => services.includes(service));
  if (ours.length === 0) return undefined;
  const alone = kms.hosts.map(({ host }) => kms.uri.replace(/@[^:/]*/, `@${host}`));
  return (
    find([kms.uri]) ??
    find([...alone, ...kms.hosts.map(byName)]) ??
    find((await Promise.all(kms.hosts.map(byIp))).flat())
  );
}
