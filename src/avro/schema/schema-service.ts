import { createHash } from "node:crypto";
import type { Type } from "avsc";
import { HowdahError, messageOf, quote } from "../../base/errors.ts";
import { DeclaredError } from "../errors.ts";
import type { AvroService, MessageCodec } from "../service.ts";
import { type AvroReader, encodeInt, malformed } from "../wire/binary.ts";
import type { Protocol } from "./protocol.ts";
import { type Read, resolve, targetAmong } from "./resolution.ts";
import { type MessageTypes, parsePeerProtocol, parseProtocol } from "./schemas.ts";
import { skipValue } from "./value-guard.ts";

/** A service whose codecs come from the schemas of a protocol, given as an object or as its JSON. */
export class SchemaService implements AvroService {
  readonly text: string;
  readonly hash: Buffer;
  readonly messages = new Map<string, SchemaCodec>();
  readonly #types: Map<string, MessageTypes>;

  constructor(protocol: Protocol | string) {
    // `trim` also drops a byte order mark.
    this.text = typeof protocol === "string" ? protocol.trim() : JSON.stringify(protocol);
    this.#types = parseProtocol(this.text);
    this.hash = createHash("md5").update(this.text).digest();
    for (const [name, own] of this.#types) this.messages.set(name, new SchemaCodec(name, own, own));
  }

  async resolve(peerText: string): Promise<Map<string, SchemaCodec | Error>> {
    const peerTypes = parsePeerProtocol(peerText);
    const messages = new Map<string, SchemaCodec | Error>();
    for (const [name, own] of this.#types) {
      const peer = peerTypes.get(name);
      if (peer?.oneWay === own.oneWay) messages.set(name, new SchemaCodec(name, own, peer));
      else messages.set(name, incompatible(name, peer ? "only one has it as one-way" : "only one has it"));
    }
    return messages;
  }
}

export class SchemaCodec implements MessageCodec {
  readonly oneWay: boolean;
  readonly #name: string;
  readonly #own: MessageTypes;
  readonly #peer: MessageTypes;
  /** Made on first use: a client never reads a request, so it does not matter there whether it could. */
  readonly #reads = new Map<string, Read>();

  constructor(name: string, own: MessageTypes, peer: MessageTypes) {
    this.oneWay = own.oneWay;
    this.#name = name;
    this.#own = own;
    this.#peer = peer;
  }

  /** Whether the peer writes requests exactly as we do. */
  get hasSameRequest(): boolean {
    return this.#own.request.equals(this.#peer.request);
  }

  encodeRequest(request: unknown): Uint8Array[] {
    // avsc would look for the parameters on a string or a number, and send their defaults.
    if (typeof (request ?? {}) !== "object" || Array.isArray(request) || request instanceof Map) {
      const message = `Invalid request for ${this.#name}: give its parameters by name, in a plain object.`;
      throw new HowdahError("ERR_AVRO_VALUE", message);
    }
    return [this.#encode("request", this.#own.request, request ?? {})];
  }

  decodeRequest(reader: AvroReader): unknown {
    return this.#decode("request", reader, this.#own.request, this.#peer.request);
  }

  encodeResponse(response: unknown): Uint8Array[] {
    return [this.#encode("response", this.#own.response, response ?? null)];
  }

  decodeResponse(reader: AvroReader): unknown {
    return this.#decode("response", reader, this.#own.response, this.#peer.response);
  }

  encodeError(error: unknown): Uint8Array[] | undefined {
    if (!(error instanceof DeclaredError)) return undefined;
    const index = this.#own.errors.findIndex(({ name }) => `.${name}`.endsWith(`.${error.type}`));
    const type = this.#own.errors[index];
    return type && [encodeInt(index + 1), this.#encode("error", type, error.value)];
  }

  decodeError(branch: number, reader: AvroReader): Error {
    const written = this.#peer.errors[branch - 1];
    if (!written) throw malformed("an error that the message does not declare");
    const own = targetAmong(this.#own.errors, written) ?? written;
    const value = this.#decode(`error ${branch}`, reader, own, written) as object;
    return new DeclaredError(own.name ?? own.typeName, { ...value });
  }

  #encode(part: string, type: Type, value: unknown): Buffer {
    try {
      return type.toBuffer(value);
    } catch (cause) {
      let problem = messageOf(cause);
      type.isValid(value, {
        errorHook: (path, _value, expected) => {
          problem = `${path.join(".") || "it"} must be ${expected.name ?? expected.toString()}`;
        },
      });
      throw new HowdahError("ERR_AVRO_VALUE", `Invalid ${part} for ${this.#name}: ${problem}.`, { cause });
    }
  }

  #decode(part: string, reader: AvroReader, own: Type, written: Type): unknown {
    const read =
      this.#reads.get(part) ??
      resolve(own, written, (problem) => incompatible(this.#name, `in the ${part}, ${quote(problem)}`));
    this.#reads.set(part, read);
    const start = reader.position;
    skipValue(reader, written);
    reader.position = start;
    return read(reader);
  }
}

function incompatible(name: string, problem: string): HowdahError {
  const message = `The client's and the server's protocols disagree on the message ${name}: ${problem}.`;
  return new HowdahError("ERR_AVRO_INCOMPATIBLE", message);
}
