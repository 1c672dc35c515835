/** What a data-port connection's bytes go through once SASL has ended. */
import { createCipheriv } from "node:crypto";
import { IpcFrameDecoder } from "../../ipc/wire.ts";
import { type SecurityLayer, wrapAll } from "../../net/sasl/layer.ts";
import type { StreamCipher } from "./connection.ts";

/** Java wraps each write as it comes, and the largest is a packet of 16 MiB. */
const MAX_WRAPPED_BYTES = 17 * 1024 * 1024;

/** Each wrapped message follows its length, an int32. */
export function wrapped(layer: SecurityLayer): StreamCipher {
  const frames = new IpcFrameDecoder(MAX_WRAPPED_BYTES);
  return {
    keepsChunks: true,
    seal: (bytes) =>
      Buffer.concat(
        [...wrapAll(layer, Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length))].flatMap((message) => {
          const length = Buffer.allocUnsafe(4);
          length.writeInt32BE(message.length);
          return [length, message];
        }),
      ),
    open(chunk, into) {
      frames.bytes.push(chunk);
      for (let frame = frames.next(); frame; frame = frames.next()) into.push(layer.unwrap(frame));
    },
  };
}

export interface AesKey {
  readonly key: Buffer;
  readonly iv: Buffer;
}

/** Counter mode, with no framing and no signature. It is its own inverse. */
export function aes(outgoing: AesKey, incoming: AesKey): StreamCipher {
  const start = ({ key, iv }: AesKey) => createCipheriv(`aes-${8 * key.length}-ctr`, key, iv);
  const [encrypt, decrypt] = [start(outgoing), start(incoming)];
  return {
    keepsChunks: false,
    seal: (bytes) => encrypt.update(bytes),
    open: (chunk, into) => into.push(decrypt.update(chunk)),
  };
}
