/**
 * Hadoop IPC version 9. "Delimited" is a varint length, then a protobuf message.
 *
 *   preamble   "hrpc", version, service class, authentication protocol
 *   request    int32 length, delimited RpcRequestHeader, delimited RequestHeader, delimited parameter
 *   response   int32 length, delimited RpcResponseHeader, and on success a delimited result
 *
 * A request with a negative call id is about the connection, and has a body of its own or none.
 */

import { ByteQueue } from "../base/byte-queue.ts";
import { HowdahError } from "../base/errors.ts";
import type { Message } from "../formats/protobuf/message.ts";
import { Writer } from "../formats/protobuf/writer.ts";
import { RpcRequestHeader, RpcResponseHeader } from "./proto/headers.gen.ts";

export const MAGIC = "hrpc";
export const IPC_VERSION = 9;
export const PREAMBLE_BYTES = 7;
export const AuthProtocol = { none: 0, sasl: 0xdf } as const;
export const CallId = { unknown: -1, context: -3, ping: -4, sasl: -33 } as const;
export const NO_RETRY_COUNT = -1;
export const CLIENT_ID_BYTES = 16;

/** Java's default for both `ipc.maximum.data.length` and `ipc.maximum.response.length`. */
export const MAX_FRAME_BYTES = 128 * 1024 * 1024;

/** A frame that is still to be encoded, or bytes that are ready to go. */
export type Frame =
  | {
      readonly type: Pick<Message<unknown>, "write">;
      readonly header: unknown;
      readonly parts: readonly Uint8Array[];
    }
  | Buffer;

export function encodePreamble(authProtocol: number): Buffer {
  return Buffer.concat([Buffer.from(MAGIC), Buffer.of(IPC_VERSION, 0, authProtocol)]);
}

export function requestFrame(
  { callId, clientId, retryCount, stateId }: RpcRequestHeader,
  ...parts: Uint8Array[]
): Frame {
  const header: RpcRequestHeader = {
    rpcKind: "RPC_PROTOCOL_BUFFER",
    rpcOp: "RPC_FINAL_PACKET",
    callId,
    clientId,
    retryCount,
    stateId,
  };
  return { type: RpcRequestHeader, header, parts };
}

export function responseFrame(header: RpcResponseHeader, ...parts: Uint8Array[]): Frame {
  return { type: RpcResponseHeader, header, parts };
}

/** A frame that cannot be encoded leaves nothing behind, which would spoil those after it. */
export function writeFrame(writer: Writer, frame: Frame): void {
  if (!("parts" in frame)) return void writer.raw(frame);
  const start = writer.length;
  try {
    writer.fixed32(0).message(frame.type, frame.header);
    for (const part of frame.parts) writer.bytes(part);
    writer.endFrame(start);
  } catch (error) {
    writer.truncate(start);
    throw error;
  }
}

export function encodeFrame(frame: Frame): Buffer {
  const writer = new Writer();
  writeFrame(writer, frame);
  return writer.finish();
}

export function encodeRequest(header: RpcRequestHeader, ...parts: Uint8Array[]): Buffer {
  return encodeFrame(requestFrame(header, ...parts));
}

export function encodeResponse(header: RpcResponseHeader, ...parts: Uint8Array[]): Buffer {
  return encodeFrame(responseFrame(header, ...parts));
}

/** Cuts a byte stream into frames, and checks each length before it waits for the bytes. */
export class IpcFrameDecoder {
  readonly bytes = new ByteQueue();
  maxFrameBytes: number;

  constructor(maxFrameBytes: number) {
    this.maxFrameBytes = maxFrameBytes;
  }

  /** The next frame without its length, once all of it has arrived. */
  next(): Buffer | undefined {
    if (this.bytes.length < 4) return undefined;
    const length = this.bytes.peekInt32();
    if (length < 0) throw new HowdahError("ERR_MALFORMED", `A frame has the length ${length}.`);
    if (length > this.maxFrameBytes) {
      throw new HowdahError(
        "ERR_TOO_LARGE",
        `A frame of ${length} bytes is over the limit of ${this.maxFrameBytes}.`,
      );
    }
    if (this.bytes.length < 4 + length) return undefined;
    this.bytes.skip(4);
    return this.bytes.take(length);
  }
}
