import { defineSink } from "../contracts/sink.ts";
import { IN_DOUBT_TIMEOUT_MS } from "../hop/doubts.ts";
import {
  checkRpcSink,
  openRpcSink,
  previewRpcSink,
  rpcSinkKeys,
  rpcSinkKeysInUse,
} from "../hop/rpc-sink-settings.ts";
import { choice, integer } from "../keys/keys.ts";

export default defineSink({
  summary: "Sends events over Avro RPC to an Avro source, of howdah or of Flume.",
  keys: {
    ...rpcSinkKeys,
    "client.type": choice("How it uses `hosts`.", ["default", "default_failover", "default_loadbalance"], {
      aliases: {
        "org.apache.flume.api.NettyAvroRpcClient": "default",
        "org.apache.flume.api.FailoverRpcClient": "default_failover",
        "org.apache.flume.api.LoadBalancingRpcClient": "default_loadbalance",
      },
      notBuilt: true,
    }).default("default"),
    "in-doubt-timeout": integer(
      "Milliseconds that a batch with no answer waits for its receiver, before it may go to another.",
    ).default(IN_DOUBT_TIMEOUT_MS),
    "compression-type": choice("Compression, which the receiver must match.", ["none", "deflate"]).default(
      "none",
    ),
    "compression-level": integer("From 0, for none, to 9, for the most.", {
      max: 9,
      orDefault: true,
    }).default(6),
  },
  batchSizeKey: "batch-size",
  keysInUse: (settings) => ({
    ...rpcSinkKeysInUse(settings),
    "compression-level": settings["compression-type"] === "deflate",
  }),
  check: checkRpcSink,
  previewDestination: previewRpcSink,
  open: openRpcSink,
});
