/**
 * The schema of an Avro container, read as Java's reader reads it: with comments, and with no rules for names or
 * defaults. avsc refuses many files that Java writes, such as those of Scala classes or of database columns.
 */
import { messageOf } from "../../base/errors.ts";
import { damaged, overLimit } from "../input.ts";

export const MAX_SCHEMA_BYTES: number = 4 * 1024 * 1024;
const MAX_JSON_DEPTH = 1000;
const MAX_JSON_PARTS = 200_000;

const PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"] as const;

/** A `name` is a full name. */
export type AvroSchema =
  | { readonly type: (typeof PRIMITIVES)[number] }
  | { readonly type: "array"; readonly items: AvroSchema }
  | { readonly type: "map"; readonly values: AvroSchema }
  | { readonly type: "union"; readonly branches: AvroSchema[] }
  | { readonly type: "record"; readonly name: string; readonly fields: { name: string; type: AvroSchema }[] }
  | { readonly type: "enum"; readonly name: string; readonly symbols: string[] }
  | { readonly type: "fixed"; readonly name: string; readonly size: number };

type JsonObject = Record<string, unknown>;

export function parseAvroSchema(text: string): AvroSchema {
  const named = new Map<string, AvroSchema>();
  function define<Named extends AvroSchema & { name: string }>(schema: Named): Named {
    if (named.has(schema.name)) throw invalid(`it defines ${shown(schema.name)} twice`);
    named.set(schema.name, schema);
    return schema;
  }

  function parse(json: unknown, space: string): AvroSchema {
    if (Array.isArray(json)) return { type: "union", branches: json.map((branch) => parse(branch, space)) };
    if (typeof json === "string") {
      const primitive = PRIMITIVES.find((type) => type === json);
      const schema = primitive ? { type: primitive } : (named.get(fullName(json, space)) ?? named.get(json));
      if (!schema) throw invalid(`it does not define ${shown(json)}`);
      return schema;
    }
    const type = textAt(json, "type");
    const { items, values, namespace, size } = json as JsonObject;
    if (type === "array") return { type, items: parse(items, space) };
    if (type === "map") return { type, values: parse(values, space) };
    if (type !== "record" && type !== "error" && type !== "enum" && type !== "fixed")
      return parse(type, space);
    const name = fullName(textAt(json, "name"), typeof namespace === "string" ? namespace : space);
    if (type === "enum") return define({ type, name, symbols: listAt(json, "symbols").map(symbolOf) });
    if (type === "fixed") {
      if (!Number.isInteger(size) || (size as number) < 0) throw invalid(`${shown(name)} has no size`);
      return define({ type, name, size: size as number });
    }
    const record = define({ type: "record", name, fields: [] as { name: string; type: AvroSchema }[] });
    const inner = name.slice(0, Math.max(name.lastIndexOf("."), 0));
    for (const field of listAt(json, "fields")) {
      record.fields.push({ name: textAt(field, "name"), type: parse((field as JsonObject).type, inner) });
    }
    return record;
  }
  return parse(firstJsonValue(text), "");
}

const MAX_NAME_LENGTH = 1024;

function fullName(name: string, space: string): string {
  const dot = name.lastIndexOf(".");
  const full = dot === 0 ? name.slice(1) : dot > 0 || space === "" ? name : `${space}.${name}`;
  // A namespace is repeated in each name within it.
  if (full.length > MAX_NAME_LENGTH) throw overLimit("a name in its schema", "1,024 characters");
  return full;
}

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|[[\]{}]/g;

function firstJsonValue(text: string): unknown {
  let [json, from, end, depth, parts] = ["", 0, 0, 0, 0];
  for (const { 0: token, index } of text.matchAll(JSON_TOKEN)) {
    const isComment = token.startsWith("/");
    end = index + token.length;
    if (isComment) [json, from] = [`${json}${text.slice(from, index)} `, end];
    if (token === "[" || token === "{") [depth, parts] = [depth + 1, parts + 1];
    if (token === "]" || token === "}") depth--;
    if (depth > MAX_JSON_DEPTH) throw overLimit("a schema", "1,000 levels of nesting");
    if (parts > MAX_JSON_PARTS) throw overLimit("a schema", "200,000 objects and lists");
    if (depth === 0 && !isComment) break;
  }
  try {
    return JSON.parse(json + text.slice(from, end));
  } catch (error) {
    throw invalid(messageOf(error).slice(0, 200));
  }
}

function textAt(json: unknown, key: string): string {
  const value = (json as JsonObject | null | undefined)?.[key];
  if (typeof value !== "string") throw invalid(`a ${key} is missing`);
  return value;
}

function listAt(json: unknown, key: string): unknown[] {
  const value = (json as JsonObject)[key];
  if (!Array.isArray(value)) throw invalid(`a list of ${key} is missing`);
  return value;
}

const symbolOf = (json: unknown): string => (typeof json === "string" ? json : "null");
const shown = (name: string): string => JSON.stringify(name.slice(0, 200));
const invalid = (problem: string): Error => damaged(`its schema cannot be read (${problem})`);

const CRC_64_AVRO = 0xc15d213aa4d7a795n;
const CRC_64_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let sum = BigInt(byte);
  for (let bit = 0; bit < 8; bit++) sum = (sum >> 1n) ^ (sum & 1n ? CRC_64_AVRO : 0n);
  return sum;
});

/** The 64-bit Rabin fingerprint of the Parsing Canonical Form, in hex with the low byte first, as Flume gives it. */
export function fingerprintOf(root: AvroSchema): string {
  let sum = CRC_64_AVRO;
  let length = 0;
  function add(text: string): void {
    length += text.length;
    if (length > MAX_SCHEMA_BYTES) throw overLimit("a schema", "4 MiB with its names in full");
    for (const byte of Buffer.from(text))
      sum = (sum >> 8n) ^ (CRC_64_TABLE[Number(sum & 255n) ^ byte] as bigint);
  }
  function addList<T>(items: T[], addItem: (item: T) => void): void {
    add("[");
    for (const [index, item] of items.entries()) {
      if (index > 0) add(",");
      addItem(item);
    }
    add("]");
  }
  function addWithin(start: string, schema: AvroSchema): void {
    add(start);
    addSchema(schema);
    add("}");
  }
  // Java escapes nothing in a name.
  const seen = new Set<AvroSchema>();
  function addSchema(schema: AvroSchema): void {
    if (schema.type === "union") addList(schema.branches, addSchema);
    else if (schema.type === "array") addWithin('{"type":"array","items":', schema.items);
    else if (schema.type === "map") addWithin('{"type":"map","values":', schema.values);
    else if (!("name" in schema)) add(`"${schema.type}"`);
    else if (seen.has(schema)) add(`"${schema.name}"`);
    else {
      seen.add(schema);
      const key = { record: "fields", enum: "symbols", fixed: "size" }[schema.type];
      add(`{"name":"${schema.name}","type":"${schema.type}","${key}":`);
      if (schema.type === "fixed") add(String(schema.size));
      else if (schema.type === "enum") addList(schema.symbols, (symbol) => add(`"${symbol}"`));
      else addList(schema.fields, ({ name, type }) => addWithin(`{"name":"${name}","type":`, type));
      add("}");
    }
  }
  addSchema(root);
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(sum);
  return bytes.toString("hex");
}
