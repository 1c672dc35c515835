import type { AvroReader } from "./wire/binary.ts";

/** Writes a message by our schemas, and reads what one peer wrote by its own. */
export interface MessageCodec {
  readonly oneWay: boolean;
  encodeRequest(request: unknown): Uint8Array[];
  decodeRequest(reader: AvroReader): unknown;
  encodeResponse(response: unknown): Uint8Array[];
  decodeResponse(reader: AvroReader): unknown;
  /** Whether a response says that the call failed, as a status can. */
  isRefusal?(response: unknown): boolean;
  /** The branch of the error union and its value, if the message declares this error. */
  encodeError?(error: unknown): Uint8Array[] | undefined;
  /** Declared errors have the branches from 1. */
  decodeError?(branch: number, reader: AvroReader): Error;
}

/** For each of our messages, its codec for one peer, or why it cannot be exchanged with that peer. */
export type PeerMessages = ReadonlyMap<string, MessageCodec | Error>;

/** A protocol, as the client and the server need it. They know nothing of schemas. */
export interface AvroService {
  /** The JSON that the handshake sends, and the 16 bytes that stand for it. */
  readonly text: string;
  readonly hash: Buffer;
  /** The codecs for a peer with the same hash. */
  readonly messages: ReadonlyMap<string, MessageCodec>;
  resolve(peerText: string): Promise<PeerMessages>;
}
