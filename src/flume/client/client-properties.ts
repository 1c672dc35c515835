import { invalidOption } from "../../net/options.ts";
import type { RpcClientOptions } from "./options.ts";
import { Properties } from "./properties.ts";
import { idleSecurityKeys } from "./security-keys.ts";
import { clientTlsOf } from "./tls-properties.ts";

type Value = string | number | boolean | undefined;

/** The properties of Flume's `RpcClientFactory`. Keys that the client does not know are ignored. */
export type RpcClientProperties = ReadonlyMap<string, Value> | Readonly<Record<string, Value>>;

/** Reads a Java properties file, such as one for `createRpcClient`. Of two equal keys, the last counts. */
export async function readPropertiesFile(path: string): Promise<Map<string, string>> {
  const { readProperties } = await import("../../formats/java/properties.ts");
  return new Map((await readProperties(path)).map(({ key, value }) => [key, value]));
}

const CLIENT_TYPES = {
  default: ["avro", "default"],
  default_failover: ["avro", "failover"],
  default_loadbalance: ["avro", "loadbalance"],
  thrift: ["thrift", "default"],
  thrift_failover: ["thrift", "failover"],
  thrift_loadbalance: ["thrift", "loadbalance"],
  "org.apache.flume.api.NettyAvroRpcClient": ["avro", "default"],
  "org.apache.flume.api.FailoverRpcClient": ["avro", "failover"],
  "org.apache.flume.api.LoadBalancingRpcClient": ["avro", "loadbalance"],
  "org.apache.flume.api.ThriftRpcClient": ["thrift", "default"],
} as const;

export function readClientProperties(given: Iterable<readonly [string, unknown]>): RpcClientOptions {
  const properties = new Properties(given);
  // To ignore it, as other unknown keys are, would leave a link plain that its owner believes to be encrypted.
  if (properties.text("tls"))
    throw invalidOption("tls is not a Flume property. Set ssl, or give hosts as an array.");
  const [idle] = idleSecurityKeys((key) => properties.text(key), "client");
  if (idle) throw invalidOption(`${idle.missing} ${idle.message}`);
  const [rpc, type] = properties.choice("client.type", CLIENT_TYPES) ?? CLIENT_TYPES.default;
  if (rpc === "avro" && properties.flag("kerberos"))
    throw invalidOption("kerberos would have no effect: Flume has it for client.type = thrift alone.");
  const level = properties.integer("compression-level", 0);
  return {
    type,
    hosts: hostsOf(properties, type === "default" ? 1 : Infinity),
    batchSize: properties.integer("batch-size", 1),
    connectTimeoutMs: properties.integer("connect-timeout", 1000),
    requestTimeoutMs: properties.integer("request-timeout", 1000),
    maxBatchesInFlight: properties.integer("max-batches-in-flight", 1),
    maxAttempts: properties.integer("max-attempts", 0),
    hostSelector: properties.choice("host-selector", { round_robin: "round_robin", random: "random" }),
    backoff: properties.flag("backoff"),
    maxBackoffMs: properties.integer("maxBackoff", 1),
    compression: properties.choice("compression-type", { none: "none", deflate: "deflate" }),
    // Flume takes a level out of range as the default.
    compressionLevel: level !== undefined && level <= 9 ? level : undefined,
    tls: properties.flag("ssl") ? clientTlsOf(properties) : undefined,
    ...(rpc === "thrift" && thriftOptionsOf(properties)),
  };
}

/** Flume accepts `BINARY`, and then speaks the compact protocol. */
export const isBinaryInOtherCase = (protocol = ""): boolean =>
  protocol !== "binary" && protocol.toLowerCase() === "binary";

function thriftOptionsOf(properties: Properties): Partial<RpcClientOptions> {
  const written = properties.text("protocol");
  if (isBinaryInOtherCase(written))
    throw invalidOption(`protocol is ${written}, which Flume takes as compact. Write compact or binary.`);
  const protocol = properties.choice("protocol", { compact: "compact", binary: "binary" });
  const isSecure = properties.flag("kerberos");
  const serverPrincipal = properties.text("server-principal") ?? "";
  if (isSecure && !serverPrincipal)
    throw invalidOption("server-principal is missing, and kerberos needs it.");
  const login = { principal: properties.text("client-principal"), keytab: properties.text("client-keytab") };
  return {
    thrift: { protocol, kerberos: isSecure ? { ...login, serverPrincipal } : undefined },
    maxBatchesInFlight:
      properties.integer("max-batches-in-flight", 1) ?? properties.integer("maxConnections", 1),
    // As in Flume, Thrift ignores it.
    compression: undefined,
  };
}

const OPTION_FOR_PROPERTY = {
  "client.type": "type",
  "batch-size": "batchSize",
  "connect-timeout": "connectTimeoutMs",
  "request-timeout": "requestTimeoutMs",
  "max-batches-in-flight": "maxBatchesInFlight",
  "max-attempts": "maxAttempts",
  "host-selector": "hostSelector",
  maxBackoff: "maxBackoffMs",
  "compression-level": "compressionLevel",
  protocol: "thrift.protocol",
  kerberos: "thrift.kerberos",
};

/** Ignored among typed options, `client.type` would leave a client with no failover until the day it is needed. */
export function refuseClientProperties(options: object): void {
  for (const [property, option] of Object.entries(OPTION_FOR_PROPERTY)) {
    if (property in options)
      throw invalidOption(
        `${property} is a Flume property. With hosts as an array, the option is ${option}.`,
      );
  }
}

function hostsOf(properties: Properties, most: number): string[] {
  const aliases = properties.list("hosts")?.slice(0, most);
  if (!aliases) throw invalidOption("hosts is not set. Write hosts = h1 and hosts.h1 = host:port.");
  // As in Flume, an alias with no address is skipped.
  const hosts = aliases.flatMap((alias) => properties.text(`hosts.${alias}`) ?? []);
  if (hosts.length > 0) return hosts;
  const [alias] = aliases;
  if (alias?.includes(":")) {
    throw invalidOption(
      `hosts takes aliases, not addresses. Write hosts = h1 and hosts.h1 = ${alias}, or in code give an array.`,
    );
  }
  throw invalidOption(`hosts lists the alias ${alias}, but hosts.${alias} is not set. Set it to host:port.`);
}
