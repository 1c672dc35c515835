import type { Socket } from "node:net";
import { defineSource, type Source } from "../contracts/source.ts";
import { charset } from "../keys/charset.ts";
import { integer, Key, noEffect, type Settings, text } from "../keys/keys.ts";
import { checkServerTls, openServerTls, serverTlsKeys } from "../keys/tls-keys.ts";
import { peerOf } from "./streams/connections.ts";
import { StreamIntake } from "./streams/intake.ts";
import { portClaims, portKey } from "./streams/keys.ts";
import { type Conversation, listenOnTcp } from "./streams/tcp.ts";
import { senderHeaders, syslogKeys } from "./syslog/message.ts";
import { eventSizeKey, type StreamOptions, syslogStream } from "./syslog/stream.ts";
import { strictParser } from "./syslog/strict-parser.ts";

const systemSized = noEffect("the system sizes the buffers");

const keys = {
  ports: new Key({
    help: "The ports to listen on.",
    expects: "whole numbers, with blanks between",
    parse: (value) => [...new Set(value.split(/\s+/).map(portKey.spec.parse))],
  }),
  ...syslogKeys,
  eventSize: eventSizeKey,
  batchSize: integer("The most messages in one batch.", { min: 1 }).default(100),
  portHeader: text("The name of a header for the port that a message came to.").optional(),
  "charset.default": charset("The charset of the messages, and of the events.").default("UTF-8"),
  "charset.port.*": charset("The charset on one port."),
  readBufferBytes: systemSized,
  readBufferSize: systemSized,
  numProcessors: noEffect("connections share the event loop"),
  ...serverTlsKeys,
};

export default defineSource({
  summary: "Receives syslog messages over TCP on several ports, each on a line or after its length.",
  keys,
  batchSizeKey: "batchSize",
  check(settings, section): void {
    checkServerTls(settings, section);
    for (const port of settings["charset.port.*"].keys()) {
      if (!settings.ports.includes(Number(port)))
        section.warn(`charset.port.${port}`, "is for none of the ports.");
    }
  },
  claims: ({ host, ports }) => portClaims("TCP", host, ports, "ports"),
  async previewSource(settings, report) {
    const { connectionPreview, SAMPLE_SENDER } = await import("./streams/preview.ts");
    const options = await streamOptions(settings)(
      String(settings.ports[0]),
      SAMPLE_SENDER.name,
      SAMPLE_SENDER.address,
    );
    return connectionPreview((intake) => syslogStream({ ...options, intake, report }));
  },
  async open(settings, context): Promise<Source> {
    const { host, ports } = settings;
    const intake = new StreamIntake(context, { batchSize: settings.batchSize });
    const streamOf = streamOptions(settings);
    async function converse(socket: Socket): Promise<Conversation> {
      const options = await streamOf(String(socket.localPort), peerOf(socket), socket.remoteAddress ?? "");
      return syslogStream({ ...options, intake, report: context.report });
    }
    return listenOnTcp(
      { host, ports, tls: await openServerTls(settings, context.report), intake, converse },
      context,
    );
  },
});

/** How to read what one sender sends to one port. */
function streamOptions(
  settings: Settings<typeof keys>,
): (port: string, name: string, address: string) => Promise<Omit<StreamOptions, "intake" | "report">> {
  const { eventSize, portHeader, keepFields } = settings;
  const headersOf = senderHeaders(settings);
  return async (port, name, address) => {
    const charset = settings["charset.port.*"].get(port) ?? settings["charset.default"];
    const sender = { name, headers: await headersOf(address) };
    if (portHeader !== undefined) sender.headers.push([portHeader, port]);
    return { eventSize, charset, parse: strictParser(charset, keepFields), sender };
  };
}
