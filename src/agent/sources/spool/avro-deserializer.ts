import { crc32 } from "node:zlib";
import { BatchBuilder, encodeHeaders } from "../../../flume/events/batch.ts";
import { MAX_EVENT_BYTES } from "../../../flume/events/event.ts";
import { gzip, isGzip } from "../../../formats/codecs/decompress.ts";
import { AvroBlock } from "../../../formats/containers/avro-block.ts";
import { type AvroContainer, openAvroContainer } from "../../../formats/containers/avro-container.ts";
import { fingerprintOf } from "../../../formats/containers/avro-schema.ts";
import { damaged, Input } from "../../../formats/input.ts";
import type { Origin, Reason, Rejection } from "../../contracts/rejection.ts";
import { chunksOf } from "../files/gzip-content.ts";
import type { Position, ReadableFile } from "../files/position.ts";
import type { Deserializer, Reading, SpooledEvents } from "./deserializer.ts";

/** Each event may carry a long schema, so the count of events does not bound a batch's size. */
const FULL_BATCH_BYTES = 8 * 1024 * 1024;
const BODY_LENGTH_BYTES = 5;
const TOO_LARGE: Reason = {
  code: "ERR_TOO_LARGE",
  message: `The record and its headers are over the ${MAX_EVENT_BYTES} bytes that an event may have.`,
};

/**
 * An event for each record of an Avro container. A position's offset counts records, as a block may hold
 * several batches, and its fingerprint is of the file's sync marker.
 */
export class AvroDeserializer implements Deserializer {
  readonly #batchSize: number;
  readonly #schemaType: "HASH" | "LITERAL";

  constructor(batchSize: number, schemaType: "HASH" | "LITERAL") {
    this.#batchSize = batchSize;
    this.#schemaType = schemaType;
  }

  async confirm(file: ReadableFile, position: Position): Promise<Position | undefined> {
    return position.offset === 0 || position.head === crc32((await open(file)).sync) ? position : undefined;
  }

  async *read({ file, from, headers: own, boundary }: Reading): AsyncGenerator<[SpooledEvents, Position]> {
    const { schema, schemaText, sync, blocks } = await open(file);
    const schemaHeader: [string, string] =
      this.#schemaType === "HASH"
        ? ["flume.avro.schema.hash", fingerprintOf(schema)]
        : ["flume.avro.schema.literal", schemaText];
    const headers = new Map([schemaHeader, ...own]);
    const encodedHeaders = encodeHeaders(headers);
    const builder = new BatchBuilder();
    let offset = 0;
    for await (const { count, records } of blocks) {
      const end = offset + count;
      if (end <= from.offset) {
        offset = end;
        continue;
      }
      const bytes = await records();
      const block = new AvroBlock(bytes);
      for (let limit = boundary(); offset < end; ) {
        const start = block.position;
        block.skipValue(schema);
        if (++offset <= from.offset) continue;
        const rejected: Rejection[] = [];
        if (encodedHeaders.length + BODY_LENGTH_BYTES + block.position - start > MAX_EVENT_BYTES) {
          const event = { headers, body: bytes.subarray(start, block.position) };
          rejected.push({ event, reason: TOO_LARGE, origin: { file: from.path, offset: offset - 1 } });
        } else builder.append(encodedHeaders, bytes, start, block.position);
        const isFull = builder.length >= this.#batchSize || builder.byteLength >= FULL_BATCH_BYTES;
        if (!isFull && rejected.length === 0 && offset < end && offset !== limit) continue;
        const origin = originsFrom(from.path, offset - rejected.length - builder.length);
        yield [
          { batch: builder.build(), origin, rejected },
          { ...from, offset, head: crc32(sync) },
        ];
        limit = boundary();
      }
      if (block.remaining > 0) throw damaged("a block is longer than its records");
    }
  }
}

/**
 * Flume notes the byte offset of the sync marker before the block that it is reading. This gives the same place as a
 * count of records, or nothing if no marker is there.
 */
export async function placeOfMarker(
  file: ReadableFile,
  marker: number,
): Promise<Pick<Position, "offset" | "head"> | undefined> {
  let bytesRead = 0;
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of chunksOf(file)) {
      bytesRead += chunk.length;
      yield chunk;
    }
  }
  const input = new Input(counted());
  const { sync, blocks } = await openAvroContainer(input);
  let offset = 0;
  for await (const { count } of blocks) {
    offset += count;
    const at = bytesRead - input.queue.length - sync.length;
    if (at >= marker) return at === marker ? { offset, head: crc32(sync) } : undefined;
  }
  return undefined;
}

function originsFrom(file: string, first: number): (index: number) => Origin {
  return (index) => ({ file, offset: first + index });
}

async function open(file: ReadableFile): Promise<AvroContainer> {
  const stored = new Input(chunksOf(file));
  const input = isGzip(await stored.peek(3)) ? new Input(gzip(stored)) : stored;
  if (String(await input.peek(3)) !== "Obj") throw damaged("it does not start as an Avro container does");
  return openAvroContainer(input);
}
