/**
 * The bytes of a staged file. Integers are big-endian.
 *
 *   file    "HWDS" | a record with a `StagedHeader` as JSON | a record for each batch
 *   record  payload length u32 | CRC-32 of the length | CRC-32 of the payload | payload
 *
 * With a `format` in the header, a batch's payload is a count u32 and that many events in Avro's encoding. With none,
 * the payloads are the bytes of the file that is to be published.
 */
import { ByteQueue } from "../../../../base/byte-queue.ts";
import { EventBatch } from "../../../../flume/events/batch.ts";
import { crc } from "../../../../formats/crc/crc.ts";
import { parseJsonCursor } from "../../../common/cursor-json.ts";
import type { FileFormat, FormatChooser } from "../formats/encoder.ts";
import type { WholeFileFormat } from "../formats/whole-file.ts";

export interface StagedHeader {
  readonly target: string;
  readonly isSetAside?: boolean;
  /** The `settings` of a whole-file format. */
  readonly format?: unknown;
}

const VERSION = 1;
const MAGIC = Buffer.from("HWDS");
const FRAME_BYTES = 12;
const NO_BYTES: Buffer = Buffer.alloc(0);

function record(payload: Buffer): Buffer {
  const frame = Buffer.allocUnsafe(FRAME_BYTES);
  frame.writeUInt32BE(payload.length, 0);
  frame.writeUInt32BE(crc("crc32", frame.subarray(0, 4)), 4);
  frame.writeUInt32BE(crc("crc32", payload), 8);
  return Buffer.concat([frame, payload]);
}

export function encodeHeader(header: StagedHeader): Buffer {
  return Buffer.concat([MAGIC, record(Buffer.from(JSON.stringify({ version: VERSION, ...header })))]);
}

/** Puts all that a format writes into records. */
export function inRecords(format: FileFormat): FileFormat {
  return () => {
    const encoder = format();
    return {
      header: encoder.header.length > 0 ? record(encoder.header) : NO_BYTES,
      encode: async (events) => record(await encoder.encode(events)),
    };
  };
}

/** Stands in for a whole-file format until the roll: it stages the events that pass that format's check. */
export function checkedEvents(whole: WholeFileFormat): FormatChooser {
  function encode(events: EventBatch): Buffer {
    const count = Buffer.allocUnsafe(4);
    count.writeUInt32BE(events.length);
    return Buffer.concat([count, events.bytes]);
  }
  const chosen = { format: (): ReturnType<FileFormat> => ({ header: NO_BYTES, encode }) };
  return async (batch, afterCommit) =>
    whole.check(batch, afterCommit).map(([reason, events]) => [reason ?? chosen, events]);
}

export async function* decodeEvents(payloads: AsyncIterable<Buffer>): AsyncGenerator<EventBatch> {
  for await (const payload of payloads)
    yield EventBatch.fromBytes(payload.subarray(4), payload.readUInt32BE());
}

/** Reads a staged file once. It passes over damage, and goes on at the next intact record. */
export class StagedFileReader {
  /** The bytes that were passed over so far, but for a record that the file's end cuts short. */
  damagedBytes = 0;
  readonly #path: string;
  readonly #records: AsyncGenerator<Buffer>;

  constructor(path: string, bytes: AsyncIterable<Buffer>) {
    this.#path = path;
    this.#records = this.#read(bytes);
  }

  /** Gives nothing if the header is damaged or cut short. */
  async header(): Promise<StagedHeader | undefined> {
    const { value } = await this.#records.next();
    if (!value || this.damagedBytes > 0) return undefined;
    const isWhole = ({ target }: Partial<StagedHeader>): boolean => typeof target === "string";
    return parseJsonCursor(`The staged file ${this.#path}`, value.toString(), VERSION, isWhole);
  }

  /** The payloads after the header, or nothing if there are none. */
  async payloads(): Promise<AsyncIterable<Buffer> | undefined> {
    const records = this.#records;
    const first = await records.next();
    if (first.done) return undefined;
    return (async function* (): AsyncGenerator<Buffer> {
      yield first.value;
      yield* records;
    })();
  }

  async close(): Promise<void> {
    await this.#records.return(undefined);
  }

  async *#read(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    const queue = new ByteQueue();
    let isPastMagic = false;
    for await (const chunk of bytes) {
      queue.push(chunk);
      if (!isPastMagic && queue.length >= MAGIC.length) {
        if (!queue.take(MAGIC.length).equals(MAGIC)) this.damagedBytes += MAGIC.length;
        isPastMagic = true;
      }
      while (queue.length >= FRAME_BYTES) {
        const frame = queue.peek(FRAME_BYTES);
        if (crc("crc32", frame.subarray(0, 4)) !== frame.readUInt32BE(4)) {
          queue.skip(1);
          this.damagedBytes++;
          continue;
        }
        const size = FRAME_BYTES + frame.readUInt32BE(0);
        if (queue.length < size) break;
        const payload = queue.take(size).subarray(FRAME_BYTES);
        if (crc("crc32", payload) === frame.readUInt32BE(8)) yield payload;
        else this.damagedBytes += size;
      }
    }
  }
}
