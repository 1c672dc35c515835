/**
 * The formats from before Kafka 0.11, which a broker up to 3.9 still serves from old segments and old topics.
 *
 *     | offset | length | CRC-32 | magic 0 or 1 | attributes | timestamp, if magic is 1 | key | value |
 *
 * A compressed message wraps others in its value, and has the offset of the last.
 */
import { crc32 } from "node:zlib";
import { decompress } from "./codecs.ts";
import { At, Attribute, badBatch, checkRecordCount, readLong } from "./layout.ts";
import type { FetchedRecord } from "./record.ts";

const CRC_AT = 12;
const ATTRIBUTES_AT = 17;
export const MIN_MESSAGE_BYTES = 26;

export function isIntactMessage(message: Buffer): boolean {
  return crc32(message.subarray(At.magic)) === message.readUInt32BE(CRC_AT);
}

export async function readMessage(message: Buffer): Promise<FetchedRecord[]> {
  const outer = recordAt(message, 0);
  const attributes = message.readUInt8(ATTRIBUTES_AT);
  if (!(attributes & Attribute.codec)) return [outer];
  const bytes = await decompress(attributes & Attribute.codec, message.subarray(outer.valueStart));
  const inner: FetchedRecord[] = [];
  for (let at = 0; at < bytes.length; at = (inner.at(-1) as FetchedRecord).valueEnd) {
    const record = recordAt(bytes, at);
    if (record.offset <= (inner.at(-1)?.offset ?? -1)) throw badBatch("its offsets are out of order");
    checkRecordCount(inner.push(record));
  }
  // With magic 1 the inner offsets are relative.
  const shift = outer.offset - (inner.at(-1)?.offset ?? 0);
  return inner.map((record) => ({
    ...record,
    offset: record.offset + shift,
    timestamp: attributes & Attribute.appendTime ? outer.timestamp : record.timestamp,
  }));
}

function recordAt(bytes: Buffer, start: number): FetchedRecord {
  const hasTime = bytes[start + At.magic] === 1;
  let at = start + ATTRIBUTES_AT + (hasTime ? 9 : 1);
  function skipNullable(): number {
    const length = at + 4 <= bytes.length ? bytes.readInt32BE(at) : Infinity;
    at += 4 + Math.max(length, 0);
    if (at > bytes.length) throw badBatch("it ends inside a message");
    return length < 0 ? -1 : at - length;
  }
  const [keyStart, keyEnd, valueStart, valueEnd] = [skipNullable(), at, skipNullable(), at];
  return {
    offset: readLong(bytes, start),
    timestamp: hasTime ? readLong(bytes, start + ATTRIBUTES_AT + 1) : -1,
    bytes,
    keyStart,
    keyEnd,
    valueStart: valueStart < 0 ? valueEnd : valueStart,
    valueEnd,
    headerCount: 0,
    headersStart: valueEnd,
  };
}
