import { codeOf, HowdahError } from "../../base/errors.ts";
import type { Address } from "../../net/address.ts";
import type { Configuration } from "../conf/configuration.ts";
import type { Nameservice } from "../conf/nameservice.ts";

/** Under `resolve-needed`, a host name stands for all of its addresses, each a NameNode or a router. */
export async function resolveMembers(conf: Configuration, nameservice: Nameservice): Promise<Nameservice> {
  const { failover, namenodes } = nameservice;
  if (!failover || !conf.boolean(`dfs.client.failover.resolve-needed.${failover.name}`)) return nameservice;
  return { ...nameservice, namenodes: (await Promise.all(namenodes.map(allAddressesOf))).flat() };
}

async function allAddressesOf({ host, port }: Address): Promise<Address[]> {
  const { lookup } = await import("node:dns/promises");
  const found = await lookup(host, { all: true }).catch((cause: unknown) => {
    const message = `Cannot find the addresses of ${host} (${codeOf(cause)}). Check dfs.namenode.rpc-address.`;
    throw new HowdahError("ERR_CONNECT", message, { cause });
  });
  return found.map(({ address }) => ({ host: address, port }));
}
