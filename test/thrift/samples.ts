import { appendBatch } from "../../src/flume/thrift/protocol.ts";
import { encodeMessage, readRest } from "../../src/thrift/wire/messages.ts";
import { readerOf } from "../../src/thrift/wire/reader.ts";
import { MessageKind } from "../../src/thrift/wire/types.ts";

/** Bytes from hex digits, with text in quotes. */
export const bytes = (text) =>
  Buffer.concat(
    text
      .split("'")
      .map((part, at) => (at % 2 ? Buffer.from(part) : Buffer.from(part.replace(/\s/g, ""), "hex"))),
  );

export function framed(...parts) {
  const frame = Buffer.concat([Buffer.alloc(4), ...parts]);
  frame.writeInt32BE(frame.length - 4);
  return frame;
}

/** How a compact call of `appendBatch` starts, up to its list. */
export const BATCH_CALL = "82 21 01 0b 'appendBatch' 19";

/** Calls with one event, whose header is k=v and whose body is hi. */
export const calls = {
  compact: bytes(`${BATCH_CALL} 1c 1b 01 88 01 'k' 01 'v' 18 02 'hi' 00 00`),
  binary: bytes(`80010001 0000000b 'appendBatch' 00000001 0f 0001 0c 00000001
    0d 0001 0b 0b 00000001 00000001 'k' 00000001 'v' 0b 0002 00000002 'hi' 00 00`),
  "binary with no version": bytes(`0000000b 'appendBatch' 01 00000001 0f 0001 0c 00000001
    0d 0001 0b 0b 00000001 00000001 'k' 00000001 'v' 0b 0002 00000002 'hi' 00 00`),
  "compact with the body first": bytes(`${BATCH_CALL} 1c 28 02 'hi' 0b 02 01 88 01 'k' 01 'v' 00 00`),
  "compact with unknown fields": bytes(`${BATCH_CALL} 1c 1b 01 88 01 'k' 01 'v' 18 02 'hi'
    11 13 07 16 ffffffffffffffffff01 17 0000000000000000 19 21 01 02 1b 01 5c 02 12 00 1b 00 00 00`),
  "binary with unknown fields": bytes(`80010001 0000000b 'appendBatch' 00000001 0f 0001 0c 00000001
    02 0009 01 0d 0001 0b 0b 00000001 00000001 'k' 00000001 'v' 0e 0007 0a 00000001 0000000000000001
    0b 0002 00000002 'hi' 0c 0003 06 0001 0001 00 00 00`),
};

export const encodeCall = (protocol, batch) =>
  encodeMessage(
    protocol,
    { name: "appendBatch", kind: MessageKind.call, serial: 1 },
    appendBatch.args,
    batch,
  );

export function decodeCall(message) {
  const reader = readerOf(message);
  reader.header();
  return readRest(reader, appendBatch.args);
}
