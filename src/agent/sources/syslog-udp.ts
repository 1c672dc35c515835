import { encodeHeaders } from "../../flume/event-batch.ts";
import { defineSource, type Source } from "../component.ts";
import { portClaims, portKey } from "./streams/keys.ts";
import { type DatagramReader, listenOnUdp } from "./streams/udp.ts";
import { STATUS, senderHeaders, syslogKeys } from "./syslog/message.ts";
import { checkFormat, formatKeys, formatKeysInUse, patternParser } from "./syslog/pattern-parser.ts";

const NEWLINE = 0x0a;

export default defineSource({
  summary: "Receives syslog messages, one to a datagram.",
  keys: { port: portKey, ...syslogKeys, ...formatKeys },
  keysInUse: formatKeysInUse,
  check: (settings, section) => checkFormat(settings, section),
  claims: ({ host, port }) => portClaims("UDP", host, [port]),
  open(settings, context): Promise<Source> {
    const parse = patternParser(settings);
    const headersOf = senderHeaders(settings);
    const read: DatagramReader = async (datagram, sender, events) => {
      const start = datagram.findIndex((byte) => byte !== NEWLINE);
      if (start < 0) return;
      const message = datagram.subarray(start, datagram.findLastIndex((byte) => byte !== NEWLINE) + 1);
      const firstLine = message.includes(NEWLINE) ? message.subarray(0, message.indexOf(NEWLINE)) : message;
      const { headers, body } = parse(firstLine, false);
      if (headers.has(STATUS)) context.report.count("EventReadFail");
      for (const [name, value] of await headersOf(sender.address)) headers.set(name, value);
      events.append(encodeHeaders(headers), Buffer.concat([body, message.subarray(firstLine.length)]));
    };
    return listenOnUdp(settings, read, context);
  },
});
