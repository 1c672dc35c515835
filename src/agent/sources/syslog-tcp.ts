import type { Socket } from "node:net";
import { defineSource, type Source } from "../contracts/source.ts";
import { checkServerTls, openServerTls, serverTlsKeys } from "../keys/tls-keys.ts";
import { peerOf } from "./streams/connections.ts";
import { StreamIntake } from "./streams/intake.ts";
import { portClaims, portKey } from "./streams/keys.ts";
import { type Conversation, listenOnTcp } from "./streams/tcp.ts";
import { senderHeaders, syslogKeys } from "./syslog/message.ts";
import { checkFormat, formatKeys, formatKeysInUse, patternParser } from "./syslog/pattern-parser.ts";
import { eventSizeKey, syslogStream } from "./syslog/stream.ts";

export default defineSource({
  summary: "Receives syslog messages over TCP, each on a line or after its length.",
  keys: { port: portKey, ...syslogKeys, eventSize: eventSizeKey, ...formatKeys, ...serverTlsKeys },
  keysInUse: formatKeysInUse,
  check(settings, section): void {
    checkFormat(settings, section);
    checkServerTls(settings, section);
  },
  claims: ({ host, port }) => portClaims("TCP", host, [port]),
  async previewSource(settings, report) {
    const { connectionPreview, SAMPLE_SENDER } = await import("./streams/preview.ts");
    const sender = {
      name: SAMPLE_SENDER.name,
      headers: await senderHeaders(settings)(SAMPLE_SENDER.address),
    };
    const options = { eventSize: settings.eventSize, parse: patternParser(settings), sender, report };
    return connectionPreview((intake) => syslogStream({ ...options, intake }));
  },
  async open(settings, context): Promise<Source> {
    const { host, port, eventSize } = settings;
    const intake = new StreamIntake(context);
    const parse = patternParser(settings);
    const headersOf = senderHeaders(settings);
    async function converse(socket: Socket): Promise<Conversation> {
      const sender = { name: peerOf(socket), headers: await headersOf(socket.remoteAddress ?? "") };
      return syslogStream({ eventSize, parse, sender, intake, report: context.report });
    }
    return listenOnTcp(
      { host, ports: [port], tls: await openServerTls(settings, context.report), intake, converse },
      context,
    );
  },
});
