import { type AvroReader, malformed } from "../../avro/wire/binary.ts";
import { MAX_HEADERS } from "./event.ts";

// An event is its headers (an Avro map), the body's length, and the body. It has three marks, which are
// offsets into the buffer. One more mark follows the last event's, so each event ends at the next start.
export const START = 0;
export const HEADERS_END = 1;
export const BODY_START = 2;
export const END = 3;
export const MARKS = 3;

/** No headers and an empty body. */
export const MIN_EVENT_BYTES = 2;

/** Checks `length` events and finds their boundaries, decoding nothing. */
export function readMarks(reader: AvroReader, length: number): Uint32Array {
  if (length * MIN_EVENT_BYTES > reader.remaining) {
    throw malformed(`${length} events in ${reader.remaining} bytes`);
  }
  const marks = new Uint32Array(length * MARKS + 1);
  marks[START] = reader.position;
  for (let at = 0; at < length * MARKS; at += MARKS) {
    skipHeaders(reader);
    marks[at + HEADERS_END] = reader.position;
    marks[at + BODY_START] = reader.skipBytes();
    marks[at + END] = reader.position;
  }
  return marks;
}

function skipHeaders(reader: AvroReader): void {
  let total = 0;
  for (let count = reader.blockCount(2); count > 0; count = reader.blockCount(2)) {
    total += count;
    if (total > MAX_HEADERS) throw malformed(`an event has more than ${MAX_HEADERS} headers`);
    for (let strings = count * 2; strings > 0; strings--) reader.skipBytes();
  }
}
