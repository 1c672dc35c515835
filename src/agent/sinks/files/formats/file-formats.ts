import { Semaphore } from "../../../../base/semaphore.ts";
import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { CompressionCodec } from "../../../../formats/codecs/compress.ts";
import { type AvroCodec, AvroContainerWriter } from "../../../../formats/containers/avro-container-writer.ts";
import {
  SequenceFileWriter,
  type SequenceRecord,
  type ValueClass,
} from "../../../../formats/containers/sequence-file-writer.ts";
import { formatHeaders } from "../../header-text.ts";
import type { FileFormat } from "./encoder.ts";

export interface AvroOptions {
  readonly codec: AvroCodec;
  readonly blockBytes: number;
}

const NO_BYTES: Buffer = Buffer.alloc(0);
const NEWLINE = Buffer.from("\n");

/** Each compression holds a few hundred kilobytes, and a batch may touch thousands of files. */
const compressors = new Semaphore(4);

async function throttled(compress: () => Promise<Buffer>): Promise<Buffer> {
  // No deadline: a slot is held only for a computation in memory, which always ends.
  await compressors.acquire({ timeoutMs: Infinity, onTimeout: () => undefined });
  return compress().finally(() => compressors.release());
}

export function bodyText(newline: boolean): FileFormat {
  return () => ({ header: NO_BYTES, encode: (events) => events.joinBodies({ newline }) });
}

export function headerAndText(newline: boolean): FileFormat {
  function encode(events: EventBatch): Buffer {
    const parts: Buffer[] = [];
    let start = NO_BYTES;
    for (let index = 0; index < events.length; index++) {
      if (!events.sameHeadersAsPrevious(index))
        start = Buffer.from(`${formatHeaders(events.headers(index))} `);
      parts.push(start, events.body(index), newline ? NEWLINE : NO_BYTES);
    }
    return Buffer.concat(parts);
  }
  return () => ({ header: NO_BYTES, encode });
}

/** Each batch is a compressed stream of its own. */
export function compressed(format: FileFormat, codec: CompressionCodec): FileFormat {
  return () => {
    const plain = format();
    let waiting = plain.header;
    return {
      header: NO_BYTES,
      async encode(events): Promise<Buffer> {
        const header = waiting;
        waiting = NO_BYTES;
        const bytes = await plain.encode(events);
        return throttled(() => codec.compress(header.length > 0 ? Buffer.concat([header, bytes]) : bytes));
      },
    };
  };
}

export function sequenceFile(valueClass: ValueClass, codec: CompressionCodec | undefined): FileFormat {
  return () => {
    const writer = new SequenceFileWriter(valueClass, codec);
    return { header: writer.header, encode: (events) => throttled(() => writer.block(keyedByTime(events))) };
  };
}

function keyedByTime(events: EventBatch): SequenceRecord[] {
  const now = BigInt(Date.now());
  let key = now;
  return Array.from({ length: events.length }, (_, index) => {
    if (!events.sameHeadersAsPrevious(index)) {
      const stamp = events.headers(index).get("timestamp") ?? "";
      key = /^[+-]?\d{1,18}$/.test(stamp) ? BigInt(stamp) : now;
    }
    return { key, value: events.body(index) };
  });
}

const EVENT_SCHEMA = JSON.stringify({
  type: "record",
  name: "Event",
  fields: [
    { name: "headers", type: { type: "map", values: "string" } },
    { name: "body", type: "bytes" },
  ],
});

/** A batch is already in this schema's encoding. */
export function avroEvents(options: AvroOptions): FileFormat {
  return avroContainer(EVENT_SCHEMA, options, (events) => events.bytes);
}

/** Each body is a record in `schema`'s encoding. */
export function avroBodies(schema: string, options: AvroOptions): FileFormat {
  return avroContainer(schema, options, (events) => events.joinBodies({ newline: false }));
}

function avroContainer(
  schema: string,
  options: AvroOptions,
  recordsOf: (events: EventBatch) => Buffer,
): FileFormat {
  return () => {
    const writer = new AvroContainerWriter(schema, options.codec);
    const block = (events: EventBatch): Promise<Buffer> =>
      throttled(() => writer.block(recordsOf(events), events.length));
    return {
      header: writer.header,
      encode: async (events) => Buffer.concat(await Promise.all(cut(events, options.blockBytes).map(block))),
    };
  };
}

/** Ends a part with the event whose body takes it to `size`. */
function cut(events: EventBatch, size: number): EventBatch[] {
  const parts: EventBatch[] = [];
  for (let start = 0, end = 0; start < events.length; start = end) {
    for (let bytes = 0; end < events.length && bytes < size; end++) bytes += events.bodyLength(end);
    parts.push(events.slice(start, end));
  }
  return parts;
}
