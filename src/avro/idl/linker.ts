import { HowdahError } from "../../base/errors.ts";
import type { Protocol } from "../schema/protocol.ts";
import { type IdlFile, TypeReference } from "./parser.ts";

type Json = Record<string, unknown>;

const invalid = (problem: string): HowdahError =>
  new HowdahError("ERR_AVRO_PROTOCOL", `Invalid Avro IDL: ${problem}. Rename one of them.`);

const fullName = (name: string, namespace: unknown): string =>
  name.includes(".") || !namespace ? name : `${namespace}.${name}`;

/**
 * Joins a file of IDL and its imports into the JSON of one protocol. IDL may use a type before its definition, and
 * JSON may not, so each type is defined where it is first used.
 */
export class IdlLinker {
  /** From imported JSON, which stays as it is. */
  readonly #imported: unknown[] = [];
  readonly #declared = new Map<string, Json>();
  /** The full names that the JSON has defined so far. */
  readonly #defined = new Set<string>();
  readonly #messages = new Map<string, unknown>();

  addFile({ types, messages }: IdlFile): void {
    for (const type of types) {
      const name = fullName(type.name as string, type.namespace);
      if (this.#declared.has(name)) throw invalid(`two types are named ${name}`);
      this.#declared.set(name, type);
    }
    for (const [name, message] of messages) this.#addMessage(name, message);
  }

  addProtocol({ protocol, namespace, types = [], messages = {} }: Protocol): void {
    const own = /^(.*)\./.exec(protocol)?.[1] ?? namespace ?? "";
    for (const type of types) this.#imported.push(this.#qualified(type, own));
    for (const [name, { request, response, errors, ...rest }] of Object.entries(messages)) {
      this.#addMessage(name, {
        ...rest,
        request: this.#qualifiedFields(request, own),
        response: this.#qualified(response ?? "null", own),
        ...(errors && { errors: this.#qualified(errors, own) }),
      });
    }
  }

  /** `root` was added last. A file of schemas gives a protocol with no messages, whose last type is its main one. */
  link(root: IdlFile): Protocol {
    const types = [...this.#imported];
    for (const [name, type] of this.#declared)
      if (!this.#defined.has(name)) types.push(this.#define(name, type));
    if (root.main !== undefined && !(root.main instanceof TypeReference))
      types.push(this.#resolved(root.main));
    const messages = Object.fromEntries(
      [...this.#messages].map(([name, each]) => [name, this.#resolved(each)]),
    );
    return { protocol: "", ...root.head, types, messages } as Protocol;
  }

  #addMessage(name: string, message: unknown): void {
    if (this.#messages.has(name)) throw invalid(`two messages are named ${name}`);
    this.#messages.set(name, message);
  }

  #define(name: string, type: Json): unknown {
    this.#defined.add(name);
    return this.#resolved(type);
  }

  #resolved(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((each) => this.#resolved(each));
    if (typeof value !== "object" || value === null) return value;
    if (!(value instanceof TypeReference))
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.#resolved(each)]));
    for (const name of [fullName(value.name, value.namespace), value.name]) {
      const type = this.#declared.get(name);
      if (this.#defined.has(name)) return name;
      if (type) return this.#define(name, type);
    }
    throw value.undefinedError();
  }

  /** Imported JSON with its own namespace written out, as it will stand in a protocol that has another. */
  #qualified(schema: unknown, namespace: string): unknown {
    if (Array.isArray(schema)) return schema.map((branch) => this.#qualified(branch, namespace));
    if (typeof schema === "string")
      return this.#defined.has(fullName(schema, namespace)) ? fullName(schema, namespace) : schema;
    const json: Json = { ...(schema as Json) };
    let inner = namespace;
    if (typeof json.name === "string") {
      inner = /^(.*)\./.exec(json.name)?.[1] ?? String(json.namespace ?? namespace);
      json.namespace = inner;
      this.#defined.add(fullName(json.name, inner));
    }
    if (Array.isArray(json.fields)) json.fields = this.#qualifiedFields(json.fields, inner);
    for (const key of ["type", "items", "values"])
      if (key in json) json[key] = this.#qualified(json[key], inner);
    return json;
  }

  #qualifiedFields(fields: readonly unknown[], namespace: string): unknown[] {
    return (fields as Json[]).map((field) => ({ ...field, type: this.#qualified(field.type, namespace) }));
  }
}
