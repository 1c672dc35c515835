import { HowdahError } from "../../base/errors.ts";
import { type Address, parseAddress } from "../../net/address.ts";
import { authorityOf, DEFAULT_PORT } from "../paths.ts";
import { type Configuration, invalidSetting } from "./configuration.ts";

export interface Nameservice {
  /** `hdfs://` and the authority, with no path. */
  readonly uri: string;
  readonly namenodes: readonly Address[];
  /** Absent for a lone NameNode. `provider` is the Java class's name without its package. */
  readonly failover?: { readonly name: string; readonly provider: string };
}

/** These stand before one address that moves between machines, so the URI's host is a real one. */
const VIRTUAL_ADDRESS_PROVIDERS = ["IPFailoverProxyProvider", "RouterObserverReadProxyProvider"];

export function providerKey(name: string): string {
  return `dfs.client.failover.proxy.provider.${name}`;
}

/** Finds the NameNodes behind `uri`, which defaults to `fs.defaultFS`. */
export function findNameservice(conf: Configuration, given?: string): Nameservice {
  const authority = authorityOf(given) || authorityOf(conf.get("fs.defaultFS"));
  if (!authority) {
    throw new HowdahError(
      "ERR_CONFIG",
      "No NameNode is named. Give an hdfs://host:port address, or set HADOOP_CONF_DIR to the folder of core-site.xml.",
    );
  }
  const uri = `hdfs://${authority}`;
  const address = parseAddress(authority, DEFAULT_PORT);
  const name = address.host;
  // As in Java, it is the provider's key that makes a name logical.
  const provider = conf.get(providerKey(name))?.split(".").at(-1);
  if (provider === undefined) return { uri, namenodes: [address] };

  const failover = { name, provider };
  if (VIRTUAL_ADDRESS_PROVIDERS.includes(provider)) return { uri, namenodes: [address], failover };
  if (address.port !== DEFAULT_PORT) {
    throw new HowdahError("ERR_CONFIG", `${name} is a nameservice, which has no port. Write hdfs://${name}.`);
  }
  return { uri, namenodes: namenodeIds(conf, name).map((id) => rpcAddress(conf, name, id)), failover };
}

export function namenodeIds(conf: Configuration, nameservice: string): string[] {
  const key = `dfs.ha.namenodes.${nameservice}`;
  const ids = conf.list(key);
  if (ids.length === 0) throw invalidSetting(key, "", "List the ids of the nameservice's NameNodes");
  return ids;
}

export function rpcAddress(conf: Configuration, nameservice: string, id: string): Address {
  const key = `dfs.namenode.rpc-address.${nameservice}.${id}`;
  const address = conf.get(key);
  if (!address) throw invalidSetting(key, "", "Give that NameNode's host:port");
  return parseAddress(address, DEFAULT_PORT);
}
