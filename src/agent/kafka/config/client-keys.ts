/** The keys that Flume hands to Kafka's Java client. Those that are declared work, and `check` reports every other. */
import { closest, distance } from "fastest-levenshtein";
import { HowdahError, messageOf } from "../../../base/errors.ts";
import { type Address, parseAddress } from "../../../net/address.ts";
import type { CheckedSection } from "../../contracts/component.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import { freeText, integer, Key, type Keys, refuse, type Settings, text } from "../../keys/keys.ts";
import { renewalLogger } from "../../keys/tls-keys.ts";
import type { ClusterOptions, ZooKeeperAddress } from "../options.ts";
import { isTopicName } from "../partitions.ts";
import { checkSecurity, saslOf, securityKeys, tlsOf } from "./security-keys.ts";

export const MAX_INT = 2 ** 31 - 1;

export const positive = (help: string): Key<number> => integer(help, { min: 1, max: MAX_INT });

export const clientKeys = {
  "client.id": text("The name by which brokers log this client and apply quotas.").default("howdah"),
  "request.timeout.ms": positive("How long to wait for an answer.").default(30_000),
  "socket.connection.setup.timeout.ms": positive("How long to wait for a connection.").default(10_000),
  "metadata.max.age.ms": positive("How often to look for new topics and partitions.").default(30_000),
  "retry.backoff.ms": integer("The first pause after a failure.").default(100),
  "retry.backoff.max.ms": positive("The longest such pause.").default(1000),
  ...securityKeys,
};

type ClientSettings = Settings<typeof clientKeys>;

/** Some keys under a prefix, and then all the others that have it. */
export type Prefixed<P extends string, K extends Keys> = {
  readonly [Name in keyof K & string as `${P}${Name}`]: K[Name];
} & { readonly [Name in `${P}*`]: Key<string> };

export function prefixed<const P extends string, K extends Keys>(prefix: P, keys: K): Prefixed<P, K> {
  const others = freeText("Any other key of Kafka's client has no effect, and is reported.");
  const entries = Object.entries({ ...keys, "*": others }).map(([name, key]) => [prefix + name, key]);
  return Object.fromEntries(entries);
}

export function withoutPrefix<K extends Keys>(prefix: string, keys: K, settings: object): Settings<K> {
  const entries = Object.keys(keys).map((name) => [name, Reflect.get(settings, prefix + name)]);
  return Object.fromEntries(entries);
}

/** A view of a section that takes the keys under `prefix` without it. */
export function sectionUnder(prefix: string, section: CheckedSection): CheckedSection {
  return {
    has: (key) => section.has(prefix + key),
    nameOf: (key) => section.nameOf(prefix + key),
    warn: (key, message) => section.warn(prefix + key, message),
    error: (key, message, at = key) => section.error(prefix + key, message, prefix + at),
  };
}

function listOf<T>(value: string, parse: (item: string) => T): T[] {
  const items = value.split(/[\s,]+/).filter(Boolean);
  return items.length > 0 ? items.map(parse) : refuse("which lists nothing");
}

function addressOf(item: string, defaultPort?: number): Address {
  try {
    // Java lets a listener's name stand before the host.
    return parseAddress(item.replace(/^\w+:\/\//, ""), defaultPort);
  } catch {
    return refuse("but must be host:port, or several with commas between");
  }
}

export function brokers(help: string): Key<Address[]> {
  return new Key({
    help,
    expects: "host:port, …",
    parse: (value) => listOf(value, (item) => addressOf(item)),
  });
}

export function zooKeeper(help: string): Key<ZooKeeperAddress> {
  function parse(value: string): ZooKeeperAddress {
    const [servers = "", ...path] = value.split("/");
    const root = path.flatMap((name) => (name ? `/${name}` : [])).join("");
    return { servers: listOf(servers, (item) => addressOf(item, 2181)), root };
  }
  return new Key({ help, expects: "host:port, …/path", parse });
}

export const TOPIC_RULE = "a topic's name has up to 249 letters, digits, dots, dashes and underscores";

export function topics(help: string): Key<string[]> {
  const check = (name: string): string => (isTopicName(name) ? name : refuse(`but ${TOPIC_RULE}`));
  return new Key({ help, expects: "topic, …", parse: (value) => [...new Set(listOf(value, check))] });
}

/** Why a key of Java's client has no effect. The first that matches counts. */
const REASONS: [RegExp, string][] = [
  [/^bootstrap\.servers$/, "As in Flume, kafka.bootstrap.servers names the brokers"],
  [/^(enable\.)?auto\.commit/, "An offset is committed once its records are safe"],
  [/^(linger\.ms|batch\.size|buffer\.memory)$/, "Each batch of events is sent at once"],
  [/^max\.poll\.records$/, "batchSize limits a put"],
  [/^retries$/, "A batch is repeated until delivery.timeout.ms, and then stays in the channel"],
  [/^max\.in\.flight/, "Each partition has one batch under way"],
  [
    /serializer$|\.class(es)?$|\.reporters$/,
    "howdah runs no Java class. Keys are UTF-8, and values are bytes",
  ],
  [/^sasl\.kerberos\.(kinit|ticket|min\.time)/, "Tickets are renewed when half of their life has passed"],
  [/^ssl\.(protocol|provider|(key|trust)manager\.algorithm|secure\.random.*)$/, "TLS comes from Node"],
];

const isSecurity = (key: string): boolean => /^(ssl|sasl|security)\./i.test(key);

/** `section` takes the keys without their prefix. `others` are those that `keys` lacks. */
export async function checkClient(
  keys: Keys,
  settings: ClientSettings,
  others: Iterable<string>,
  section: CheckedSection,
): Promise<void> {
  for (const key of others) {
    const reason = REASONS.find(([pattern]) => pattern.test(key))?.[1];
    const lower = key.slice(0, 100).toLowerCase();
    const nearest = closest(lower, Object.keys(keys));
    const meant = !reason && distance(lower, nearest.toLowerCase()) <= 2 ? nearest : undefined;
    const guess = meant && `Did you mean ${meant}?`;
    const isHarmless = reason !== undefined && !key.endsWith(".class");
    if (isSecurity(meant ?? key) && !isHarmless)
      section.error(
        key,
        `would have no effect. ${guess ?? "howdah's Kafka client lacks it: remove the key."}`,
      );
    else
      section.warn(key, `has no effect. ${guess ?? `${reason ?? "howdah's Kafka client has no such key"}.`}`);
  }
  await checkSecurity(settings, section);
}

/** Reads the JAAS file and the TLS stores, so that an agent does not start without them. */
export async function openClusterOptions(
  settings: ClientSettings,
  { bootstrap, createsTopics }: Pick<ClusterOptions, "bootstrap" | "createsTopics">,
  report: Reporter,
): Promise<ClusterOptions> {
  const tls = tlsOf(settings);
  if (tls) {
    tls.onRenewal = renewalLogger(report);
    await (await import("../../../net/tls/context.ts")).loadClientTls(tls);
  }
  const sasl = await saslOf(settings).catch((error: unknown) => {
    throw new HowdahError("ERR_CONFIG", `sasl.jaas.config ${messageOf(error)}`);
  });
  const baseMs = Math.max(settings["retry.backoff.ms"], 1);
  return {
    ...{ bootstrap, createsTopics, tls, sasl },
    clientId: settings["client.id"],
    protocol: settings["security.protocol"],
    connectTimeoutMs: settings["socket.connection.setup.timeout.ms"],
    requestTimeoutMs: settings["request.timeout.ms"],
    metadataMaxAgeMs: settings["metadata.max.age.ms"],
    backoff: { baseMs, maxMs: Math.max(baseMs, settings["retry.backoff.max.ms"]) },
  };
}
