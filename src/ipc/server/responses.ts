import { messageOf } from "../../base/errors.ts";
import { JavaClass, RemoteError } from "../errors.ts";
import type { RpcRequestHeader } from "../proto/headers.gen.ts";
import { CallId, encodeResponse, type Frame, IPC_VERSION, NO_RETRY_COUNT, responseFrame } from "../wire.ts";

/** What a response repeats from its request. */
export type ReplyTo = Pick<RpcRequestHeader, "callId" | "clientId" | "retryCount">;

export function successFrame({ callId, clientId, retryCount }: ReplyTo, result: Uint8Array): Frame {
  return responseFrame(
    { callId, clientId, retryCount, serverIpcVersionNum: IPC_VERSION, status: "SUCCESS" },
    result,
  );
}

/** What another server told this one, in a call that a handler made, is no reason to close this connection. */
export function isFatal(error: unknown): boolean {
  return error instanceof RemoteError && error.fatal && error.address === undefined;
}

/** Any error but a `RemoteError` goes out as an `IOException`, which every Java caller can unwrap. */
export function encodeFailure({ callId, clientId, retryCount }: ReplyTo, thrown: unknown): Buffer {
  const error = thrown instanceof RemoteError ? thrown : new RemoteError(JavaClass.io, messageOf(thrown));
  return encodeResponse({
    callId,
    clientId,
    retryCount,
    serverIpcVersionNum: IPC_VERSION,
    status: isFatal(error) ? "FATAL" : "ERROR",
    errorDetail: error.address === undefined ? error.detail : "ERROR_APPLICATION",
    exceptionClassName: error.className,
    errorMsg: error.text,
  });
}

export function refuseHttp(): Buffer {
  return Buffer.from(
    "HTTP/1.1 404 Not Found\r\nContent-type: text/plain\r\nConnection: close\r\n\r\n" +
      "This is a Hadoop IPC port, and it does not serve HTTP. Point a Hadoop client at it, with an hdfs:// address.\r\n",
  );
}

/** A version mismatch, in the layout that a client of that version reads. */
export function refuseVersion(version: number): Buffer | undefined {
  const message = `Server IPC version ${IPC_VERSION} cannot communicate with client version ${version}`;
  if (version >= IPC_VERSION) {
    const error = new RemoteError(JavaClass.versionMismatch, message, {
      detail: "FATAL_VERSION_MISMATCH",
      fatal: true,
    });
    return encodeFailure(
      { callId: CallId.unknown, clientId: Buffer.alloc(0), retryCount: NO_RETRY_COUNT },
      error,
    );
  }
  if (version < 2) return undefined;
  // Version 2 has call id 0 and an error flag; 3 to 8 have call id -1 and status -1. Two strings follow.
  const start = version === 2 ? Buffer.of(0, 0, 0, 0, 1) : Buffer.alloc(8, 0xff);
  const strings = [JavaClass.versionMismatch, message].map((text) => [
    Buffer.of(0, 0, 0, text.length),
    Buffer.from(text),
  ]);
  return Buffer.concat([start, ...strings.flat()]);
}
