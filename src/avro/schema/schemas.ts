import avsc, { type ForSchemaOptions, type Schema, type Type } from "avsc";
import { HowdahError, messageOf, quote } from "../../base/errors.ts";
import type { Protocol } from "./protocol.ts";

export interface MessageTypes {
  /** The parameters, as the fields of a record. */
  readonly request: Type;
  readonly response: Type;
  readonly errors: readonly Type[];
  readonly oneWay: boolean;
}

export interface ProtocolTypes {
  /** For each of the protocol's `types`. */
  readonly types: readonly Type[];
  readonly messages: Map<string, MessageTypes>;
}

const MAX_LONG = 2n ** 63n - 1n;

/** avsc's own long is a number, and throws beyond 2^53. */
function bigintLong(takesNumber: (value: unknown) => boolean): Type {
  return avsc.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer: (value: bigint | number) => {
      const bytes = Buffer.allocUnsafe(8);
      bytes.writeBigInt64LE(BigInt(value));
      return bytes;
    },
    // JSON.parse rounds the largest long, a common default, up and out of range.
    fromJSON: (value: number | string) => (value === 2 ** 63 ? MAX_LONG : BigInt(value)),
    toJSON: String,
    isValid: (value: unknown) =>
      typeof value === "bigint" ? BigInt.asIntN(64, value) === value : takesNumber(value),
    compare: (left: bigint, right: bigint) => Math.sign(Number(left - right)),
  });
}

const long = bigintLong(Number.isSafeInteger);
/** For a union in which a number means another branch. */
const longBesideNumber = bigintLong(() => false);

const MapType = avsc.types.MapType as unknown as new (
  schema: unknown,
  options: unknown,
) => Type & { _write(tap: unknown, value: unknown): void };

/** avsc's own map would write a Map as an empty one. */
class AnyMapType extends MapType {
  override _write(tap: unknown, value: unknown): void {
    super._write(tap, value instanceof Map ? Object.fromEntries(value) : value);
  }
}

function isOneOf(schema: unknown, ...kinds: unknown[]): boolean {
  return kinds.includes((schema as { type?: unknown } | null)?.type ?? schema);
}

function typeHook(schema: unknown, options: Partial<ForSchemaOptions>): Type | undefined {
  if (!Array.isArray(schema)) {
    if (isOneOf(schema, "long")) return long;
    return typeof schema === "object" && isOneOf(schema, "map") ? new AnyMapType(schema, options) : undefined;
  }
  const has = (...kinds: string[]): boolean => schema.some((branch) => isOneOf(branch, ...kinds));
  if (!has("long") || !has("int", "float", "double")) return undefined;
  const branches = schema.map((branch) => (isOneOf(branch, "long") ? longBesideNumber : branch));
  return avsc.Type.forSchema(branches, options);
}

/** Reads the JSON of a protocol into the types of its messages. */
export function parseProtocol(text: string): Map<string, MessageTypes> {
  return parseProtocolTypes(text).messages;
}

export function parseProtocolTypes(text: string): ProtocolTypes {
  // JSON has no NaN or Infinity, so Java takes them as text.
  return parse(text, (value, field) =>
    typeof value === "string" && isOneOf(field.type, "float", "double") && /^(NaN|-?Infinity)$/.test(value)
      ? Number(value)
      : value,
  );
}

/** A peer's defaults are never used, so one that only Java tolerates must not fail the handshake. */
export function parsePeerProtocol(text: string): Map<string, MessageTypes> {
  return parse(text, () => undefined, peerLimits()).messages;
}

/** avsc compiles code for each record and message, and repeats a namespace in each name, all without a pause. */
function peerLimits(): (key: string, value: unknown) => void {
  let [objects, records] = [0, 0];
  return (key, value) => {
    if (typeof value === "object" && ++objects > 10_000)
      throw new Error("it has over 10,000 objects and lists");
    if ((key === "fields" || key === "request") && ++records > 2000)
      throw new Error("it has over 2,000 records and messages");
    if (/^(name|namespace|protocol)$/.test(key) && typeof value === "string" && value.length > 1024)
      throw new Error("it has a name of over 1,024 characters");
  };
}

function parse(
  text: string,
  defaultOf: (value: unknown, field: { type: unknown }) => unknown,
  count?: (key: string, value: unknown) => void,
): ProtocolTypes {
  function revive(this: { name?: unknown; type: unknown }, key: string, value: unknown): unknown {
    count?.(key, value);
    return key === "default" && typeof this.name === "string" ? defaultOf(value, this) : value;
  }
  try {
    return typesOf(JSON.parse(text, revive));
  } catch (cause) {
    throw new HowdahError("ERR_AVRO_PROTOCOL", `Invalid Avro protocol: ${problemOf(cause)}`, { cause });
  }
}

/** avsc trusts the layout of what it is given, and then fails in JavaScript's words. */
function problemOf(error: unknown): string {
  if (error instanceof RangeError) return "it is nested too deep.";
  if (error instanceof TypeError)
    return "a type, a field or a message lacks a part, or has one of the wrong kind.";
  return quote(messageOf(error));
}

function typesOf(protocol: Protocol): ProtocolTypes {
  if (typeof protocol?.protocol !== "string") throw new Error("it has no name under the key protocol");
  const namespace = /^(.*)\./.exec(protocol.protocol)?.[1] ?? protocol.namespace ?? "";
  const registry = Object.create(null);
  const typeOf = (schema: unknown): Type =>
    avsc.Type.forSchema(schema as Schema, { namespace, registry, typeHook, wrapUnions: "auto" });
  const types = (protocol.types ?? []).map(typeOf);

  const messages = new Map<string, MessageTypes>();
  for (const [name, message] of Object.entries(protocol.messages ?? {})) {
    const request = typeOf({ type: "record", fields: message.request });
    const response = typeOf(message.response ?? "null");
    const errors = (message.errors ?? []).map(typeOf);
    const oneWay = message["one-way"] === true;
    if (name === "") throw new Error("a message has an empty name");
    if (oneWay && (response.typeName !== "null" || errors.length > 0)) {
      throw new Error(`the one-way message ${name} has a response or errors`);
    }
    messages.set(name, { request, response, errors, oneWay });
  }
  return { types, messages };
}
