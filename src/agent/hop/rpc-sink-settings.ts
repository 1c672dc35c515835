/** What the `avro` and `thrift` sinks have in common: their keys, and the way from those to a running sink. */

import { messageOf } from "../../base/errors.ts";
import { readClientProperties } from "../../flume/client/client-properties.ts";
import type { RpcClientOptions } from "../../flume/client/options.ts";
import { createRpcClient } from "../../flume/client/rpc-client.ts";
import { formatAddress, toAddress } from "../../net/address.ts";
import type { CheckedSection } from "../contracts/component.ts";
import type { DestinationPreview } from "../contracts/preview.ts";
import type { Sink, SinkContext } from "../contracts/sink.ts";
import { choice, flag, integer, limit, names, noEffect, type Settings, text } from "../keys/keys.ts";
import { clientTlsKeys, renewalLogger } from "../keys/tls-keys.ts";
import { AvroSink } from "./avro-sink.ts";
import { IN_DOUBT_TIMEOUT_MS } from "./doubts.ts";

export const rpcSinkKeys = {
  hostname: text("The receiver's host. Required, unless `hosts` is set.").optional(),
  port: integer("The receiver's port. Required, unless `hosts` is set.", { min: 1, max: 65_535 }).optional(),
  "batch-size": integer("The most events in one call, but for a backlog on its way to a howdah agent.", {
    min: 1,
    orDefault: true,
  }).default(100),
  "connect-timeout": integer("Milliseconds to wait for a connection; below 1000 means the default.", {
    orDefault: true,
  }).default(20_000),
  "request-timeout": integer("Milliseconds to wait for an answer; below 1000 means the default.", {
    orDefault: true,
  }).default(20_000),
  "reset-connection-interval": limit("Seconds after which it connects anew; 0 for never.").default(0),
  "max-batches-in-flight": integer("Lets this many batches overlap, in any order.", { min: 1 }).optional(),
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
  ...clientTlsKeys,
};

type RpcSinkSettings = Settings<typeof rpcSinkKeys> & {
  readonly "client.type": string;
  readonly "in-doubt-timeout"?: number;
};

export function rpcSinkKeysInUse({
  "client.type": type,
  ssl,
}: Partial<RpcSinkSettings>): Record<string, boolean | undefined> {
  const isBalancing = type?.endsWith("_loadbalance");
  return {
    "max-attempts": type?.endsWith("_failover"),
    "host-selector": isBalancing,
    backoff: isBalancing,
    maxBackoff: isBalancing,
    "trust-all-certs": ssl,
    "verify-hostname": ssl,
  };
}

export function checkRpcSink(settings: RpcSinkSettings, section: CheckedSection): void {
  const missing = settings.hosts ? [] : (["hostname", "port"] as const).filter((key) => !settings[key]);
  for (const key of missing) section.error(key, `is missing. ${rpcSinkKeys[key].spec.help}`);
  if (missing.length > 0) return;
  try {
    // A client opens nothing until its first call.
    createRpcClient(clientOptionsOf(settings));
  } catch (error) {
    section.error("hosts", `cannot be used. ${messageOf(error)}`);
  }
}

export function previewRpcSink(settings: RpcSinkSettings): DestinationPreview {
  const receivers = clientOptionsOf(settings).hosts.map((host) => formatAddress(toAddress(host)));
  return () => ({ where: receivers.join(" or "), receivers });
}

export async function openRpcSink(settings: RpcSinkSettings, context: SinkContext): Promise<Sink> {
  const options = clientOptionsOf(settings);
  if (typeof options.tls === "object") {
    options.tls.onRenewal = renewalLogger(context.report);
    await (await import("../../net/tls/context.ts")).loadClientTls(options.tls);
  }
  context.report.info(`Sending to ${options.hosts.join(", ")}.`);
  const resetMs = settings["reset-connection-interval"] * 1000 || Infinity;
  const inDoubtTimeoutMs = settings["in-doubt-timeout"] ?? IN_DOUBT_TIMEOUT_MS;
  return new AvroSink({ ...options, resetMs, inDoubtTimeoutMs }, context);
}

/** As in Flume, the sink's keys are the client's properties, and `hostname` and `port` make the alias h1. */
function clientOptionsOf(settings: RpcSinkSettings): RpcClientOptions {
  const { hostname: host, port, hosts = ["h1"] } = settings;
  return readClientProperties([
    ...Object.entries({ ...settings, hosts, "hosts.h1": host && port && formatAddress({ host, port }) }),
    ...[...settings["hosts.*"]].map(([alias, address]) => [`hosts.${alias}`, address] as const),
  ]);
}
