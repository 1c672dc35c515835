import type { Reporter } from "../contracts/reporter.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import type { Settings } from "../keys/keys.ts";
import { portClaims, portKey } from "./streams/keys.ts";
import { type DatagramReader, listenOnUdp } from "./streams/udp.ts";
import { eventsOf, type SentMessage } from "./syslog/events.ts";
import { endOfText, senderHeaders, startOfText, syslogKeys } from "./syslog/message.ts";
import { checkFormat, formatKeys, formatKeysInUse, patternParser } from "./syslog/pattern-parser.ts";

const keys = { port: portKey, ...syslogKeys, ...formatKeys };

export default defineSource({
  summary: "Receives syslog messages, one to a datagram.",
  keys,
  keysInUse: formatKeysInUse,
  check: (settings, section) => checkFormat(settings, section),
  claims: ({ host, port }) => portClaims("UDP", host, [port]),
  previewSource: async (settings, report) =>
    (await import("./streams/preview.ts")).datagramPreview(messageReader(settings, report)),
  open(settings, context): Promise<Source> {
    return listenOnUdp(settings, messageReader(settings, context.report), context);
  },
});

function messageReader(settings: Settings<typeof keys>, report: Reporter): DatagramReader {
  const parse = patternParser(settings);
  const headersOf = senderHeaders(settings);
  return async (datagrams) => {
    const sent: SentMessage[] = [];
    for (const { bytes, address, sender: name } of datagrams) {
      const message = bytes.subarray(startOfText(bytes), endOfText(bytes));
      if (message.length === 0) continue;
      sent.push({ message, isIncomplete: false, sender: { name, headers: await headersOf(address) } });
    }
    return eventsOf(sent, parse, report);
  };
}
