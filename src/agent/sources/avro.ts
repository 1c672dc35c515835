import { messageOf } from "../../base/errors.ts";
import { type BatchContext, createEventServer, IpFilter } from "../../flume/event-server.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import { decodeIdentities, markAsAgent } from "../../flume/identities.ts";
import { formatAddress } from "../../net/address.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import { HopIntake } from "../hop/intake.ts";
import { noteWatermark } from "../hop/watermarks.ts";
import { choice, flag, integer, Key, noEffect, text } from "../keys/keys.ts";
import { checkServerTls, serverTlsKeys, serverTlsOptions } from "../keys/tls-keys.ts";
import { portClaims } from "./streams/keys.ts";

const APPEND_COUNTERS = { received: "AppendReceivedCount", accepted: "AppendAcceptedCount" };
const BATCH_COUNTERS = { received: "AppendBatchReceivedCount", accepted: "AppendBatchAcceptedCount" };

export default defineSource({
  summary: "Receives events over Avro RPC, from Avro sinks and Flume's RPC clients.",
  keys: {
    bind: text("The address to listen on: 0.0.0.0 for all of this machine's."),
    port: integer("The port to listen on; 0 takes a free one.", { max: 65_535 }),
    threads: noEffect("connections share the event loop"),
    "compression-type": choice("Compression, which senders must match.", ["none", "deflate"]).default("none"),
    ...serverTlsKeys,
    ipFilter: flag("Whether to apply `ipFilterRules`.").default(false),
    ipFilterRules: new Key({
      ...text("Rules such as `allow:ip:10.*, deny:ip:*`. The first match decides.").spec,
      escapes: "wildcards",
    }).optional(),
  },
  keysInUse: ({ ipFilter }) => ({ ipFilterRules: ipFilter }),
  check(settings, section): void {
    checkServerTls(settings, section);
    const { ipFilter, ipFilterRules } = settings;
    if (ipFilterRules === undefined) {
      if (ipFilter) section.error("ipFilterRules", "is missing, and ipFilter needs it.");
    } else if (ipFilter) {
      try {
        new IpFilter(ipFilterRules);
      } catch (error) {
        section.error("ipFilterRules", messageOf(error).replace(/^ipFilterRules /, ""));
      }
    }
  },
  claims: ({ bind, port }) => portClaims("TCP", bind, [port]),
  async open(settings, context): Promise<Source> {
    const { report } = context;
    const intake = new HopIntake(context);
    async function onBatch(batch: EventBatch, call: BatchContext): Promise<void> {
      const sender = noteWatermark(call, context);
      if (sender !== undefined && batch.length === 0) return;
      const counters = call.message === "append" ? APPEND_COUNTERS : BATCH_COUNTERS;
      report.count(counters.received);
      const identities = decodeIdentities(call.metadata);
      if (identities) markAsAgent(call.replyMetadata, context.output.catchUpSize);
      await intake.put(batch, identities, { signal: call.signal, link: call.link, peer: call.peer, sender });
      report.count(counters.accepted);
      report.working("Accepting events again.");
    }
    const server = await createEventServer({
      host: settings.bind,
      port: settings.port,
      compression: settings["compression-type"],
      tls: serverTlsOptions(settings, report),
      ipFilterRules: settings.ipFilter ? settings.ipFilterRules : undefined,
      onBatch,
      onError: (error) => report.refused(error, "The sender's events were not accepted."),
    });
    report.gauge("OpenConnectionCount", () => server.connections);
    report.info(`Listening on ${formatAddress(server.address)}.`);
    return { address: server.address, stop: () => server.close() };
  },
});
