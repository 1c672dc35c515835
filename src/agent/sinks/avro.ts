import { messageOf } from "../../base/errors.ts";
import { readClientProperties } from "../../flume/client/client-properties.ts";
import { createRpcClient, type RpcClientOptions } from "../../flume/index.ts";
import { formatAddress } from "../../net/address.ts";
import { defineSink, type Sink } from "../contracts/sink.ts";
import { AvroSink } from "../hop/avro-sink.ts";
import { IN_DOUBT_TIMEOUT_MS } from "../hop/doubts.ts";
import { choice, flag, integer, limit, names, noEffect, type Settings, text } from "../keys/keys.ts";
import { clientTlsKeys, renewalLogger } from "../keys/tls-keys.ts";

const keys = {
  hostname: text("The receiver's host. Required, unless `hosts` is set.").optional(),
  port: integer("The receiver's port. Required, unless `hosts` is set.", { min: 1, max: 65_535 }).optional(),
  "batch-size": integer("The most events in one call.", { min: 1, orDefault: true }).default(100),
  "connect-timeout": integer("Milliseconds to wait for a connection; below 1000 means the default.", {
    orDefault: true,
  }).default(20_000),
  "request-timeout": integer("Milliseconds to wait for an answer; below 1000 means the default.", {
    orDefault: true,
  }).default(20_000),
  "in-doubt-timeout": integer(
    "Milliseconds that a batch with no answer waits for its receiver, before it may go to another.",
  ).default(IN_DOUBT_TIMEOUT_MS),
  "reset-connection-interval": limit("Seconds after which it connects anew; 0 for never.").default(0),
  "max-batches-in-flight": integer("Lets this many batches overlap, in any order.", { min: 1 }).optional(),
  "client.type": choice("How it uses `hosts`.", ["default", "default_failover", "default_loadbalance"], {
    aliases: {
      "org.apache.flume.api.NettyAvroRpcClient": "default",
      "org.apache.flume.api.FailoverRpcClient": "default_failover",
      "org.apache.flume.api.LoadBalancingRpcClient": "default_loadbalance",
    },
    notBuilt: true,
  }).default("default"),
  hosts: names("Aliases of receivers, in place of `hostname` and `port`.").optional(),
  "hosts.*": text("An alias's host:port."),
  "max-attempts": integer("For failover, how often a batch is sent; by default once per host.", {
    min: 1,
    orDefault: true,
  }).optional(),
  "host-selector": choice("For load balancing, the order of hosts.", ["round_robin", "random"], {
    notBuilt: true,
  }).default("round_robin"),
  backoff: flag("For load balancing, whether to back off from a host that fails.").default(false),
  maxBackoff: integer("The longest such backoff, in milliseconds.").default(30_000),
  maxIoWorkers: noEffect("connections share the event loop"),
  "compression-type": choice("Compression, which the receiver must match.", ["none", "deflate"]).default(
    "none",
  ),
  "compression-level": integer("From 0, for none, to 9, for the most.", { max: 9, orDefault: true }).default(
    6,
  ),
  ...clientTlsKeys,
};

export default defineSink({
  summary: "Sends events over Avro RPC to an Avro source, of howdah or of Flume.",
  keys,
  batchSizeKey: "batch-size",
  keysInUse: ({ "client.type": type, "compression-type": compression, ssl }) => ({
    "max-attempts": type === "default_failover",
    "host-selector": type === "default_loadbalance",
    backoff: type === "default_loadbalance",
    maxBackoff: type === "default_loadbalance",
    "compression-level": compression === "deflate",
    "trust-all-certs": ssl,
    "verify-hostname": ssl,
  }),
  check(settings, section): void {
    const missing = settings.hosts ? [] : (["hostname", "port"] as const).filter((key) => !settings[key]);
    for (const key of missing) section.error(key, `is missing. ${keys[key].spec.help}`);
    if (missing.length > 0) return;
    try {
      // A client opens nothing until its first call.
      createRpcClient(clientOptionsOf(settings));
    } catch (error) {
      section.error("hosts", `cannot be used. ${messageOf(error)}`);
    }
  },
  async open(settings, context): Promise<Sink> {
    const options = clientOptionsOf(settings);
    if (typeof options.tls === "object") {
      options.tls.onRenewal = renewalLogger(context.report);
      await (await import("../../net/tls/context.ts")).loadClientTls(options.tls);
    }
    context.report.info(`Sending to ${options.hosts.join(", ")}.`);
    const resetMs = settings["reset-connection-interval"] * 1000 || Infinity;
    return new AvroSink({ ...options, resetMs, inDoubtTimeoutMs: settings["in-doubt-timeout"] }, context);
  },
});

/** As in Flume, the sink's keys are the client's properties, and `hostname` and `port` make the alias h1. */
function clientOptionsOf(settings: Settings<typeof keys>): RpcClientOptions {
  const { hostname: host, port, hosts = ["h1"] } = settings;
  return readClientProperties([
    ...Object.entries({ ...settings, hosts, "hosts.h1": host && port && formatAddress({ host, port }) }),
    ...[...settings["hosts.*"]].map(([alias, address]) => [`hosts.${alias}`, address] as const),
  ]);
}
