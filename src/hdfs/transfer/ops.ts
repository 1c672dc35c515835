/**
 * Requests and replies on a DataNode's data port.
 *
 *     request:  | int16 version | op byte | delimited message |
 *     reply:    | delimited message |                            acks and read statuses too
 *
 * Each `take` function removes one value from the queue, or gives undefined until all of it has arrived.
 */

import type { ByteQueue } from "../../base/byte-queue.ts";
import { HowdahError } from "../../base/errors.ts";
import type { Message } from "../../formats/protobuf/message.ts";
import { Writer } from "../../formats/protobuf/writer.ts";
import {
  OpBlockChecksum,
  OpBlockGroupChecksum,
  OpReadBlock,
  OpTransferBlock,
  OpWriteBlock,
} from "../proto/data-transfer.gen.ts";

export const TRANSFER_VERSION = 28;

/** Three bytes of length, which is far more than any of these messages needs. */
const MAX_LENGTH_BYTES = 3;

interface Requests {
  writeBlock: OpWriteBlock;
  readBlock: OpReadBlock;
  blockChecksum: OpBlockChecksum;
  transferBlock: OpTransferBlock;
}

export type OpName = keyof Requests;
export type Op = { [Name in OpName]: { name: Name; request: Requests[Name] } }[OpName];

const OPS: { [Name in OpName]: { code: number; codec: Message<Requests[Name]> } } = {
  writeBlock: { code: 80, codec: OpWriteBlock },
  readBlock: { code: 81, codec: OpReadBlock },
  blockChecksum: { code: 85, codec: OpBlockChecksum },
  transferBlock: { code: 86, codec: OpTransferBlock },
};

export function encodeOp<Name extends OpName>(name: Name, request: Requests[Name]): Buffer {
  const { code, codec } = OPS[name];
  return encodeRequest(code, codec, request);
}

/** Only a client has this one, as the embedded DataNode stores no block groups. */
export function encodeGroupChecksumOp(request: OpBlockGroupChecksum): Buffer {
  return encodeRequest(90, OpBlockGroupChecksum, request);
}

function encodeRequest<T>(code: number, codec: Message<T>, request: T): Buffer {
  return new Writer()
    .raw(Uint8Array.of(0, TRANSFER_VERSION, code))
    .message(codec, request)
    .finish();
}

export function takeOp(queue: ByteQueue): Op | undefined {
  if (queue.length < 3) return undefined;
  const start = queue.peek(3);
  const version = start.readUInt16BE();
  if (version !== TRANSFER_VERSION) {
    throw new HowdahError(
      "ERR_WRONG_PROTOCOL",
      `The peer sent data-transfer version ${version}, not ${TRANSFER_VERSION}.`,
    );
  }
  const name = (Object.keys(OPS) as OpName[]).find((name) => OPS[name].code === start[2]);
  if (!name)
    throw new HowdahError("ERR_UNSUPPORTED", `Data-transfer operation ${start[2]} is not supported.`);
  const bytes = takeDelimitedBytes(queue, start.length);
  return bytes && ({ name, request: OPS[name].codec.decode(bytes) } as Op);
}

export function encodeDelimited<T>(codec: Message<T>, value: T): Buffer {
  return new Writer().message(codec, value).finish();
}

export function takeDelimited<T>(queue: ByteQueue, codec: Message<T>): T | undefined {
  const bytes = takeDelimitedBytes(queue, 0);
  return bytes && codec.decode(bytes);
}

function takeDelimitedBytes(queue: ByteQueue, prefixLength: number): Buffer | undefined {
  const head = queue.peek(Math.min(queue.length, prefixLength + MAX_LENGTH_BYTES));
  let length = 0;
  for (let index = 0; index < MAX_LENGTH_BYTES; index++) {
    const byte = head[prefixLength + index];
    if (byte === undefined) return undefined;
    length |= (byte & 0x7f) << (7 * index);
    if (byte >= 0x80) continue;
    const start = prefixLength + index + 1;
    return queue.length < start + length ? undefined : queue.take(start + length).subarray(start);
  }
  throw new HowdahError("ERR_TOO_LARGE", "A data-transfer message is over the limit of 2 MiB.");
}
