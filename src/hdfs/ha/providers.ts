import { randomInt } from "node:crypto";
import type { IpcClient } from "../../ipc/client/client.ts";
import { configuredProvider, type FailoverProvider, hedgingProvider } from "../../ipc/client/providers.ts";
import { type Address, parseAddress } from "../../net/address.ts";
import { type Configuration, invalidSetting } from "../conf/configuration.ts";
import { providerKey } from "../conf/nameservice.ts";
import { authorityOf, DEFAULT_PORT } from "../paths.ts";
import { period, timeLimit } from "./keys.ts";
import { ObserverReads } from "./observer-reads.ts";

export interface Members {
  readonly conf: Configuration;
  /** The nameservice's. */
  readonly name: string;
  readonly namenodes: readonly Address[];
  readonly ipc: IpcClient;
}

const PREFIX = "dfs.client.failover";

const PROVIDERS = new Map<string, (members: Members) => FailoverProvider>([
  ["ConfiguredFailoverProxyProvider", oneAtATime],
  ["RequestHedgingProxyProvider", ({ namenodes }) => hedgingProvider(namenodes)],
  ["IPFailoverProxyProvider", oneAtATime],
  ["ObserverReadProxyProvider", (members) => observerReads(members, oneAtATime(members))],
  ["ObserverReadProxyProviderWithIPFailover", (members) => observerReads(members, virtualAddress(members))],
  // A router that is sent no state ids reads from the active NameNodes.
  ["RouterObserverReadProxyProvider", oneAtATime],
  ["RouterObserverReadConfiguredFailoverProxyProvider", oneAtATime],
]);

/** Our counterpart of the Java class with this simple name. */
export function providerNamed(className: string, members: Members): FailoverProvider {
  const create = PROVIDERS.get(className);
  if (create) return create(members);
  const key = providerKey(members.name);
  const advice =
    "Only Hadoop's own providers are known, such as ConfiguredFailoverProxyProvider. A program can pass its own as failoverProvider";
  throw invalidSetting(key, members.conf.get(key), advice);
}

function oneAtATime({ conf, name, namenodes }: Members): FailoverProvider {
  const key = `${PREFIX}.random.order`;
  const isRandom = conf.boolean(`${key}.${name}`) ?? conf.boolean(key) ?? true;
  return configuredProvider(isRandom ? shuffled(namenodes) : namenodes);
}

function shuffled<T>(items: readonly T[]): T[] {
  const left = [...items];
  return items.flatMap(() => left.splice(randomInt(left.length), 1));
}

function virtualAddress({ conf, name }: Members): FailoverProvider {
  const key = `${PREFIX}.ipfailover.virtual-address.${name}`;
  const authority = authorityOf(conf.get(key));
  if (!authority)
    throw invalidSetting(key, "", "Give the address that follows the active, as hdfs://host:port");
  return configuredProvider([parseAddress(authority, DEFAULT_PORT)]);
}

function observerReads({ conf, name, namenodes, ipc }: Members, active: FailoverProvider): FailoverProvider {
  return new ObserverReads({
    ipc,
    namenodes,
    active,
    msyncPeriodMs: period(conf, `${PREFIX}.observer.auto-msync-period.${name}`) ?? Infinity,
    probePeriodMs: conf.duration(`${PREFIX}.observer.probe.retry.period`, "ms") ?? 600_000,
    probeTimeoutMs: timeLimit(conf, `${PREFIX}.namenode.ha-state.probe.timeout`) ?? 5_000,
  });
}
