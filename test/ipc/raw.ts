import { once } from "node:events";
import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { Reader } from "../../src/formats/protobuf/reader.ts";
import { IpcConnectionContext, RequestHeader, RpcResponseHeader } from "../../src/ipc/proto/headers.gen.ts";
import { encodePreamble, encodeRequest, IpcFrameDecoder } from "../../src/ipc/wire.ts";

/** The pieces that a client sends, for tests that put them together wrongly or read no reply. */
export const clientId = Buffer.alloc(16, 1);
export const preamble = encodePreamble(0);
export const context = (effectiveUser = "alice") =>
  encodeRequest({ callId: -3, clientId }, IpcConnectionContext.encode({ userInfo: { effectiveUser } }));
export const call = (callId: number, methodName: string, body: string, header = {}) =>
  encodeRequest(
    { callId, clientId, retryCount: 0, ...header },
    RequestHeader.encode({ methodName, declaringClassProtocolName: "test.Echo", clientProtocolVersion: 1 }),
    Buffer.from(body),
  );

export function frame(bytes: Buffer) {
  const length = Buffer.alloc(4);
  length.writeInt32BE(bytes.length);
  return Buffer.concat([length, bytes]);
}

export async function send({ host, port }, ...pieces: Buffer[]) {
  const socket = connect(port, host).on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  socket.write(Buffer.concat(pieces));
  return socket;
}

/** All that the server sends until it closes the connection. */
export async function answerTo(address, ...pieces: Buffer[]) {
  const socket = await send(address, ...pieces);
  const chunks = [];
  await new Promise((resolve) => socket.on("data", (chunk) => chunks.push(chunk)).on("close", resolve));
  return Buffer.concat(chunks);
}

export async function* repliesOn(chunks: AsyncIterable<Buffer> | Buffer[]) {
  const frames = new IpcFrameDecoder(2 ** 30);
  for await (const chunk of chunks) {
    frames.bytes.push(chunk);
    for (let next = frames.next(); next; next = frames.next()) {
      const reader = new Reader(next);
      const header = reader.message(RpcResponseHeader);
      yield { ...header, body: reader.remaining > 0 ? reader.bytes().toString() : undefined };
    }
  }
}

export async function firstReplies(count: number, chunks: AsyncIterable<Buffer> | Buffer[]) {
  const replies = [];
  for await (const reply of repliesOn(chunks)) if (replies.push(reply) === count) break;
  return replies;
}
