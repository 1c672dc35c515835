/**
 * Flume's Thrift service:
 *
 *     struct ThriftFlumeEvent { 1: required map<string, string> headers, 2: required binary body }
 *     Status append(1: ThriftFlumeEvent event)
 *     Status appendBatch(1: list<ThriftFlumeEvent> events)
 *
 * A batch holds its events in Avro's encoding, so these codecs copy bytes from one encoding to the other and
 * decode no text.
 */
import { AvroReader, writeInt } from "../../avro/wire/binary.ts";
import { HowdahError } from "../../base/errors.ts";
import type { StructCodec, ThriftMethod } from "../../thrift/wire/messages.ts";
import type { ThriftReader } from "../../thrift/wire/reader.ts";
import { malformed, Type } from "../../thrift/wire/types.ts";
import type { ThriftWriter } from "../../thrift/wire/writer.ts";
import { EventBatch } from "../events/batch.ts";
import { MAX_HEADERS } from "../events/event.ts";
import { MAX_BATCH_EVENTS } from "../protocol.ts";
import { mostThriftBytes } from "./call-size.ts";

const STATUSES = ["OK", "FAILED", "ERROR", "UNKNOWN"] as const;
export type ThriftStatus = (typeof STATUSES)[number];

/** A struct with one field, which is required. */
function structOf<Value>(
  id: number,
  type: number,
  name: string,
  codec: StructCodec<Value>,
): StructCodec<Value> {
  return {
    read(reader) {
      let value: Value | undefined;
      reader.struct((fieldId, fieldType) => {
        if (fieldId !== id || fieldType !== type) return false;
        // Each would get room for all the bytes that are left.
        if (value !== undefined) throw malformed(`the message has its ${name} twice`);
        value = codec.read(reader);
        return true;
      });
      if (value === undefined) throw malformed(`the message has no ${name}`);
      return value;
    },
    write(writer, value) {
      writer.field(id, type);
      codec.write(writer, value);
      writer.endStruct();
    },
  };
}

const result = structOf<ThriftStatus>(0, Type.i32, "status", {
  read: (reader) => STATUSES[reader.i32()] ?? "UNKNOWN",
  write: (writer, status) => writer.i32(STATUSES.indexOf(status)),
});

export const append: ThriftMethod<EventBatch, ThriftStatus> = {
  name: "append",
  args: structOf(1, Type.struct, "event", { read: (reader) => readEvents(reader, 1), write: writeEvents }),
  result,
};

export const appendBatch: ThriftMethod<EventBatch, ThriftStatus> = {
  name: "appendBatch",
  args: structOf(1, Type.list, "events", {
    read(reader) {
      const { count, type } = reader.list();
      if (count > 0 && type !== Type.struct) throw malformed("the events are not structs");
      if (count <= MAX_BATCH_EVENTS) return readEvents(reader, count);
      throw new HowdahError(
        "ERR_TOO_LARGE",
        `A batch has over ${MAX_BATCH_EVENTS} events. Lower batch-size.`,
      );
    },
    write(writer, batch) {
      writer.list(batch.length, Type.struct);
      writeEvents(writer, batch);
    },
  }),
  result,
};

function readEvents(reader: ThriftReader, count: number): EventBatch {
  // Avro takes a byte more than the compact protocol for some lengths of 64 and over, and less for all else.
  const avro = Buffer.allocUnsafe(reader.remaining + (reader.remaining >> 6) + 1);
  let size = 0;
  for (let index = 0; index < count; index++) size = readEvent(reader, avro, size);
  const bytes = avro.subarray(0, size);
  // A memory channel would keep the unused room alive.
  return EventBatch.fromBytes(size < avro.length / 2 ? Buffer.from(bytes) : bytes, count);
}

/** Copies an event to `avro` at `start`, and gives its end there. */
function readEvent(reader: ThriftReader, avro: Buffer, start: number): number {
  let headersEnd = -1;
  let bodyStart = -1;
  let bodyEnd = -1;
  reader.struct((id, type) => {
    if (id === 1 && type === Type.map) {
      headersEnd = readHeaders(reader, avro, start);
    } else if (id === 2 && type === Type.binary) {
      bodyStart = reader.skipBinary();
      bodyEnd = reader.position;
    } else return false;
    return true;
  });
  if (headersEnd < 0) throw malformed("an event has no headers field. For no headers, give an empty map");
  if (bodyEnd < 0) throw malformed("an event has no body");
  return copyBytes(reader.buffer, bodyStart, bodyEnd, avro, headersEnd);
}

function readHeaders(reader: ThriftReader, avro: Buffer, start: number): number {
  const { count, keyType, valueType } = reader.map();
  if (count === 0) return writeInt(avro, start, 0);
  if (keyType !== Type.binary || valueType !== Type.binary) throw malformed("a header is not text");
  if (count > MAX_HEADERS) throw malformed(`an event has more than ${MAX_HEADERS} headers`);
  let at = writeInt(avro, start, count);
  for (let strings = 2 * count; strings > 0; strings--)
    at = copyBytes(reader.buffer, reader.skipBinary(), reader.position, avro, at);
  return writeInt(avro, at, 0);
}

function copyBytes(source: Buffer, start: number, end: number, avro: Buffer, at: number): number {
  const contentAt = writeInt(avro, at, end - start);
  return contentAt + source.copy(avro, contentAt, start, end);
}

function writeEvents(writer: ThriftWriter, batch: EventBatch): void {
  writer.reserve(mostThriftBytes(batch));
  const avro = new AvroReader(batch.bytes);
  const copy = (): void => writer.binary(avro.buffer, avro.skipBytes(), avro.position);
  const skip = (): unknown => avro.skipBytes();
  for (let index = 0; index < batch.length; index++) {
    // Avro may have a map in several blocks, and Thrift needs the whole count first.
    const start = avro.position;
    writer.field(1, Type.map);
    writer.map(walkHeaders(avro, skip), Type.binary, Type.binary);
    avro.position = start;
    walkHeaders(avro, copy);
    writer.field(2, Type.binary, 1);
    copy();
    writer.endStruct();
  }
}

/** Has `passString` move past each name and value, and gives the number of headers. */
function walkHeaders(avro: AvroReader, passString: () => unknown): number {
  let total = 0;
  for (let count = avro.blockCount(2); count > 0; count = avro.blockCount(2)) {
    total += count;
    for (let strings = 2 * count; strings > 0; strings--) passString();
  }
  return total;
}
