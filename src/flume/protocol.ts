import type { Protocol } from "../avro/schema/protocol.ts";
import type { AvroService, MessageCodec, PeerMessages } from "../avro/service.ts";
import { type AvroReader, encodeInt, ZERO } from "../avro/wire/binary.ts";
import { HowdahError } from "../base/errors.ts";
import { EventBatch, MIN_EVENT_BYTES, readEvents } from "./events/batch.ts";
import type { EventInput } from "./events/event.ts";

const STATUSES = ["OK", "FAILED", "UNKNOWN"] as const;
export type Status = (typeof STATUSES)[number];

const ENCODED_STATUSES = STATUSES.map((_, index) => Buffer.from(encodeInt(index)));

export const MAX_BATCH_EVENTS = 1_000_000;

export const flumeProtocol = {
  protocol: "AvroSourceProtocol",
  namespace: "org.apache.flume.source.avro",
  types: [
    { type: "enum", name: "Status", symbols: STATUSES },
    {
      type: "record",
      name: "AvroFlumeEvent",
      fields: [
        { name: "headers", type: { type: "map", values: "string" } },
        { name: "body", type: "bytes" },
      ],
    },
  ],
  messages: {
    append: { request: [{ name: "event", type: "AvroFlumeEvent" }], response: "Status" },
    appendBatch: {
      request: [{ name: "events", type: { type: "array", items: "AvroFlumeEvent" } }],
      response: "Status",
    },
  },
} satisfies Protocol;

// Both messages take an `EventBatch` here. These codecs are by hand so that events stay encoded.
const statusCodec = {
  oneWay: false,
  isRefusal: (status: Status) => status !== "OK",
  encodeResponse: (status: Status) => [ENCODED_STATUSES[STATUSES.indexOf(status)] as Buffer],
  decodeResponse: (reader: AvroReader) => STATUSES[reader.index(STATUSES.length)],
};

const append: MessageCodec = {
  ...statusCodec,
  encodeRequest: (batch: EventBatch) => [batch.bytes],
  decodeRequest: (reader) => readEvents(reader, 1),
};

const appendBatch: MessageCodec = {
  ...statusCodec,
  encodeRequest: (batch: EventBatch) =>
    batch.length === 0 ? [ZERO] : [encodeInt(batch.length), batch.bytes, ZERO],
  decodeRequest: readEventArray,
};

function readEventArray(reader: AvroReader): EventBatch {
  const joined: EventBatch[] = [];
  const blocks: EventBatch[] = [];
  for (let total = 0; ; ) {
    const count = reader.blockCount(MIN_EVENT_BYTES);
    if (count === 0) return EventBatch.concat(joined.length > 0 ? [...joined, ...blocks] : blocks);
    total += count;
    if (total > MAX_BATCH_EVENTS) {
      throw new HowdahError(
        "ERR_TOO_LARGE",
        `A batch has over ${MAX_BATCH_EVENTS} events. Lower batch-size.`,
      );
    }
    // A sender may give each event a block of its own, and a batch takes far more memory than a small event.
    if (blocks.push(readEvents(reader, count)) === 1024) joined.push(EventBatch.concat(blocks.splice(0)));
  }
}

export const flumeService: AvroService = {
  text: JSON.stringify(flumeProtocol),
  // The hash of Flume 1.4 to 1.11, whose text differs from ours only by a licence in `doc`. Java takes a hash
  // as a name and never checks it, so with this one the first call succeeds and no schema is parsed.
  hash: Buffer.from("86aadae2c45474c0fe93ffd0f2350a65", "hex"),
  messages: new Map([
    ["append", append],
    ["appendBatch", appendBatch],
  ]),
  resolve: resolveOtherProtocol,
};

/** Only a peer with another hash makes us load the schema library, which is slow to load. */
async function resolveOtherProtocol(peerText: string): Promise<PeerMessages> {
  const { SchemaService } = await import("../avro/schema/schema-service.ts");
  const messages = new Map<string, MessageCodec | Error>();
  for (const [name, resolved] of await new SchemaService(flumeProtocol).resolve(peerText)) {
    if (resolved instanceof Error) {
      messages.set(name, resolved);
      continue;
    }
    const own = flumeService.messages.get(name) as MessageCodec;
    const transcode = (reader: AvroReader): EventBatch => {
      const request = resolved.decodeRequest(reader) as { event: EventInput } | { events: EventInput[] };
      return EventBatch.from("event" in request ? [request.event] : request.events);
    };
    messages.set(name, {
      ...own,
      decodeRequest: resolved.hasSameRequest ? own.decodeRequest : transcode,
      decodeResponse: (reader) => resolved.decodeResponse(reader),
    });
  }
  return messages;
}
