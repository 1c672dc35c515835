import { defineSource, type Source } from "../contracts/source.ts";
import { portClaims, portKey } from "./streams/keys.ts";
import { type DatagramReader, listenOnUdp } from "./streams/udp.ts";
import { eventsOf, type SentMessage } from "./syslog/events.ts";
import { endOfText, senderHeaders, startOfText, syslogKeys } from "./syslog/message.ts";
import { checkFormat, formatKeys, formatKeysInUse, patternParser } from "./syslog/pattern-parser.ts";

export default defineSource({
  summary: "Receives syslog messages, one to a datagram.",
  keys: { port: portKey, ...syslogKeys, ...formatKeys },
  keysInUse: formatKeysInUse,
  check: (settings, section) => checkFormat(settings, section),
  claims: ({ host, port }) => portClaims("UDP", host, [port]),
  open(settings, context): Promise<Source> {
    const parse = patternParser(settings);
    const headersOf = senderHeaders(settings);
    const read: DatagramReader = async (datagrams) => {
      const sent: SentMessage[] = [];
      for (const { bytes, address, sender: name } of datagrams) {
        const message = bytes.subarray(startOfText(bytes), endOfText(bytes));
        if (message.length === 0) continue;
        sent.push({ message, isIncomplete: false, sender: { name, headers: await headersOf(address) } });
      }
      return eventsOf(sent, parse, context.report);
    };
    return listenOnUdp(settings, read, context);
  },
});
