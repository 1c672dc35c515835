import { RemoteError } from "../errors.ts";
import type { AvroService, MessageCodec } from "../service.ts";
import { type AvroReader, encodeBytes, encodeInt, encodeMap, malformed, ZERO } from "./binary.ts";

// A call is [handshake], metadata, the message's name, the parameters. An empty name is a ping.
// A reply is [handshake], metadata, an error flag, then the response or a union whose branch 0 is a string.

export type Metadata = ReadonlyMap<string, Uint8Array>;

export const PING = "";
const ONE = encodeInt(1);
const TRUE = Buffer.of(1);
const HASH_BYTES = 16;
const MAX_PROTOCOL_BYTES = 1024 * 1024;
const MAX_METADATA_ENTRIES = 1024;

/** BOTH: each knows the other's protocol. CLIENT: only the server does. NONE: it does not, and ran nothing. */
const MATCHES = ["BOTH", "CLIENT", "NONE"] as const;
export type Match = (typeof MATCHES)[number];

export interface HandshakeRequest {
  readonly clientHash: Buffer;
  readonly clientText: string | undefined;
  readonly serverHash: Buffer;
}

export interface HandshakeResponse {
  readonly match: Match;
  readonly serverText: string | undefined;
  readonly serverHash: Buffer | undefined;
}

export function encodeHandshakeRequest({ clientHash, clientText, serverHash }: HandshakeRequest): Buffer {
  const text = clientText === undefined ? [ZERO] : [ONE, encodeBytes(clientText)];
  return Buffer.concat([clientHash, ...text, serverHash, ZERO]);
}

export function readHandshakeRequest(reader: AvroReader): HandshakeRequest {
  const clientHash = readHash(reader);
  const clientText = readOptional(reader, readProtocolText);
  const serverHash = readHash(reader);
  readOptional(reader, readMetadata);
  return { clientHash, clientText, serverHash };
}

export function encodeHandshakeResponse(match: Match, { text, hash }: AvroService): Buffer {
  const protocol = match === "BOTH" ? [ZERO, ZERO] : [ONE, encodeBytes(text), ONE, hash];
  return Buffer.concat([encodeInt(MATCHES.indexOf(match)), ...protocol, ZERO]);
}

export function readHandshakeResponse(reader: AvroReader): HandshakeResponse {
  const match = MATCHES[reader.index(MATCHES.length)] as Match;
  const serverText = readOptional(reader, readProtocolText);
  const serverHash = readOptional(reader, readHash);
  readOptional(reader, readMetadata);
  return { match, serverText, serverHash };
}

export function encodeCall(
  name: string,
  metadata: Metadata | undefined,
  request: Uint8Array[],
): Uint8Array[] {
  return [encodeMap(metadata ?? []), encodeBytes(name), ...request];
}

export function readMetadata(reader: AvroReader): Map<string, Buffer> {
  return reader.map(() => reader.bytes(), MAX_METADATA_ENTRIES);
}

/** What follows a reply's metadata. */
export const outcomes = {
  response: (parts: Uint8Array[]): Uint8Array[] => [ZERO, ...parts],
  declaredError: (parts: Uint8Array[]): Uint8Array[] => [TRUE, ...parts],
  systemError: (text: string): Uint8Array[] => [TRUE, ZERO, encodeBytes(text)],
};

export type Outcome = { readonly response: unknown } | { readonly error: Error };

export function readOutcome(reader: AvroReader, codec: MessageCodec, address: string): Outcome {
  if (!reader.boolean()) return { response: codec.decodeResponse(reader) };
  const branch = reader.int();
  if (branch === 0) return { error: new RemoteError(address, reader.string()) };
  if (!codec.decodeError) throw malformed("an error that the message does not declare");
  return { error: codec.decodeError(branch, reader) };
}

/** A howdah server sets this key in its replies when it hands over each connection's calls in order. */
export const KEEPS_ORDER = "howdah.ordered";
/** In a call, the name of its chain. In a reply, says that the call was skipped because that chain is broken. */
export const CHAIN = "howdah.chain";

function readOptional<Value>(reader: AvroReader, read: (reader: AvroReader) => Value): Value | undefined {
  return reader.index(2) === 0 ? undefined : read(reader);
}

function readHash(reader: AvroReader): Buffer {
  // A copy, since a hash outlives its frame.
  return Buffer.from(reader.fixed(HASH_BYTES));
}

function readProtocolText(reader: AvroReader): string {
  const text = reader.bytes();
  if (text.length > MAX_PROTOCOL_BYTES) throw malformed(`a protocol of over ${MAX_PROTOCOL_BYTES} bytes`);
  return text.toString();
}
