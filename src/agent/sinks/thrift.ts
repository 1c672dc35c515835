import { isBinaryInOtherCase } from "../../flume/client/client-properties.ts";
import { defineSink } from "../contracts/sink.ts";
import {
  checkRpcSink,
  openRpcSink,
  previewRpcSink,
  rpcSinkKeys,
  rpcSinkKeysInUse,
} from "../hop/rpc-sink-settings.ts";
import { choice, flag, Key, limit, noEffect, type Settings, text } from "../keys/keys.ts";

const protocol = choice("Thrift's encoding, which a Flume source must match.", ["compact", "binary"]).spec;
const noCompression = noEffect("Flume's Thrift has no compression");

const keys = {
  ...rpcSinkKeys,
  "client.type": choice("How it uses `hosts`.", ["thrift", "thrift_failover", "thrift_loadbalance"], {
    aliases: {
      default: "thrift",
      default_failover: "thrift_failover",
      default_loadbalance: "thrift_loadbalance",
      "org.apache.flume.api.ThriftRpcClient": "thrift",
    },
    notBuilt: true,
  }).default("thrift"),
  protocol: new Key<string>({
    ...protocol,
    parse: (value) => (isBinaryInOtherCase(value) ? value : protocol.parse(value)),
  }).default("compact"),
  kerberos: flag("Whether to log in with Kerberos.").default(false),
  "client-principal": text("Who it logs in as; by default the keytab's first principal.").optional(),
  "client-keytab": text("That principal's keytab; by default it uses the tickets of `kinit`.").optional(),
  "server-principal": text("Who the receiver must be. `_HOST` stands for the receiver's host.").optional(),
  maxConnections: noEffect("as in Flume, a sink has one connection"),
  "connection-reset-interval": limit(
    "The name that Flume's guide has for `reset-connection-interval`.",
  ).default(0),
  "compression-type": noCompression,
  "compression-level": noCompression,
};

function normalized(settings: Settings<typeof keys>): Settings<typeof keys> {
  return {
    ...settings,
    // A Flume source with the same spelling speaks the compact protocol, so the sink must too.
    protocol: isBinaryInOtherCase(settings.protocol) ? "compact" : settings.protocol,
    "reset-connection-interval":
      settings["reset-connection-interval"] || settings["connection-reset-interval"],
  };
}

export default defineSink({
  summary: "Sends events over Thrift to a Thrift source, of howdah or of Flume.",
  keys,
  batchSizeKey: "batch-size",
  keysInUse: rpcSinkKeysInUse,
  check(settings, section): void {
    if (isBinaryInOtherCase(settings.protocol))
      section.warn(
        "protocol",
        `is ${settings.protocol}, which means compact, as in Flume. Write compact or binary.`,
      );
    if (settings.kerberos && !settings["server-principal"])
      section.error("server-principal", "is missing, and kerberos needs it.");
    else checkRpcSink(normalized(settings), section);
  },
  previewDestination: (settings) => previewRpcSink(normalized(settings)),
  open: (settings, context) => openRpcSink(normalized(settings), context),
});
