import { Reader } from "../../formats/protobuf/reader.ts";
import { type SecurityLayer, tampered, wrapAll } from "../../net/sasl/layer.ts";
import { RpcRequestHeader, RpcResponseHeader, RpcSasl } from "../proto/headers.gen.ts";
import {
  CallId,
  encodeFrame,
  encodeRequest,
  encodeResponse,
  type Frame,
  IpcFrameDecoder,
  NO_RETRY_COUNT,
} from "../wire.ts";

const callId = CallId.sasl;

const SIDES = {
  client: {
    encode: (body: Buffer) =>
      encodeRequest({ callId, clientId: Buffer.alloc(0), retryCount: NO_RETRY_COUNT }, body),
    readHeader: (reader: Reader) => reader.message(RpcResponseHeader),
  },
  server: {
    encode: (body: Buffer) => encodeResponse({ callId, status: "SUCCESS" }, body),
    readHeader: (reader: Reader) => reader.message(RpcRequestHeader),
  },
};

/** A stream of ordinary frames, carried in SASL frames. One of those may hold several frames, or part of one. */
export class Wrapping {
  readonly #layer: SecurityLayer;
  readonly #side: (typeof SIDES)[keyof typeof SIDES];
  readonly #inner = new IpcFrameDecoder(0);

  constructor(layer: SecurityLayer, side: keyof typeof SIDES) {
    this.#layer = layer;
    this.#side = SIDES[side];
  }

  /** Unwrapped bytes that wait for the rest of their frame. */
  get heldBytes(): number {
    return this.#inner.bytes.length;
  }

  wrap(frame: Frame): Buffer {
    const encode = (token: Buffer): Buffer =>
      this.#side.encode(RpcSasl.encode({ state: "WRAP", token, auths: [] }));
    return Buffer.concat(Array.from(wrapAll(this.#layer, encodeFrame(frame)), encode));
  }

  /** The next frame inside those of `outer`, and under the same limit. */
  next(outer: IpcFrameDecoder): Buffer | undefined {
    this.#inner.maxFrameBytes = outer.maxFrameBytes;
    for (;;) {
      const frame = this.#inner.next();
      if (frame) return frame;
      const wrapped = outer.next();
      if (!wrapped) return undefined;
      const reader = new Reader(wrapped);
      if (this.#side.readHeader(reader).callId !== callId) throw tampered();
      const { state, token } = reader.message(RpcSasl);
      if (state !== "WRAP" || !token) throw tampered();
      this.#inner.bytes.push(this.#layer.unwrap(token));
    }
  }
}
