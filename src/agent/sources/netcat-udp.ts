import { BatchBuilder, encodeHeaders } from "../../flume/events/batch.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import { LineScanner } from "../framing/lines.ts";
import { text } from "../keys/keys.ts";
import { addressKey, portClaims, portKey } from "./streams/keys.ts";
import { type DatagramReader, listenOnUdp } from "./streams/udp.ts";

export default defineSource({
  summary: "Receives datagrams, with an event for each line in them.",
  keys: {
    bind: addressKey.default("0.0.0.0"),
    port: portKey,
    remoteAddress: text("The name of a header for the sender, as `/address:port`.").optional(),
    remoteAddressHeader: text("The same, under the name that Flume's guide gives it.").optional(),
  },
  claims: ({ bind, port }) => portClaims("UDP", bind, [port]),
  async previewSource({ remoteAddress, remoteAddressHeader }) {
    return (await import("./streams/preview.ts")).datagramPreview(
      lineReader(remoteAddress ?? remoteAddressHeader),
    );
  },
  open({ bind, port, remoteAddress, remoteAddressHeader }, context): Promise<Source> {
    return listenOnUdp({ host: bind, port }, lineReader(remoteAddress ?? remoteAddressHeader), context);
  },
});

/** `header` gets the sender. */
function lineReader(header: string | undefined): DatagramReader {
  const events = new BatchBuilder();
  return (datagrams) => {
    const senders: string[] = [];
    for (const { bytes, sender } of datagrams) {
      const headers = encodeHeaders(new Map(header === undefined ? [] : [[header, `/${sender}`]]));
      const { ranges } = new LineScanner(bytes, { lineEnd: "lf" }, { isLast: true }).take();
      // As in Flume, an empty datagram is an empty event.
      events.appendRanges(headers, bytes, ranges.length > 0 ? ranges : [0, 0]);
      while (senders.length < events.length) senders.push(sender);
    }
    return { batch: events.build(), originOf: (index) => ({ sender: senders[index] as string }) };
  };
}
