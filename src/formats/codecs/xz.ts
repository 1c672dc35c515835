/**
 *     | header | blocks | index: 0, a count, and each block's packed and plain length | footer, with the index's length |
 */
import { ReadableStream } from "node:stream/web";
import { messageOf } from "../../base/errors.ts";
import { type Chunks, Cursor, checkLength, damaged, expand, type Input } from "../input.ts";

const FOOTER_BYTES = 12;

/** A stream whose index puts it over the limit is refused before any of it is decompressed. */
export async function expandXz(stream: Buffer): Promise<Buffer> {
  checkLength(statedLength(stream));
  return expand(stream, xz);
}

async function* xz(input: Input): Chunks {
  if (!(await input.has(1))) throw damaged("its xz data is empty");
  const library = await import("xz-decompress");
  // It is CommonJS, which only some loaders give a default export.
  const { XzReadableStream } = library.default ?? library;
  try {
    for await (const chunk of new XzReadableStream(ReadableStream.from(input.rest()))) {
      yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    }
  } catch (error) {
    throw damaged(`it is not in the xz format (${messageOf(error)})`);
  }
}

/** Gives 0 if there is no index, and leaves it to the decoder to say what is wrong. */
function statedLength(stream: Buffer): number {
  const end = stream.length - FOOTER_BYTES;
  if (end < 0 || stream.toString("latin1", stream.length - 2) !== "YZ") return 0;
  const start = end - 4 * (stream.readUInt32LE(end + 4) + 1);
  if (stream[start] !== 0) return 0;
  const index = new Cursor(stream.subarray(start + 1, end));
  let length = 0;
  for (let blocks = varint(index); blocks > 0; blocks--) {
    varint(index);
    length += varint(index);
  }
  return length;
}

function varint(cursor: Cursor): number {
  for (let value = 0, worth = 1; ; worth *= 128) {
    const byte = cursor.byte();
    value += (byte & 0x7f) * worth;
    if (byte < 0x80) return value;
  }
}
