/**
 * Reads one file of Avro IDL, as of Avro 1.12. avsc has a parser too, but it knows no `T?`, `decimal(9, 2)`, `uuid` or
 * file of schemas, gives `time_ms` another type than Java does, and takes every `void` message for one-way.
 */
import { IdlTokens } from "./tokens.ts";

type Json = Record<string, unknown>;

/** The use of a named type, which may be defined later or in another file. */
export class TypeReference {
  readonly name: string;
  /** That of the declaration around it. */
  readonly namespace: string;
  readonly undefinedError: () => Error;

  constructor(name: string, namespace: string, undefinedError: () => Error) {
    this.name = name;
    this.namespace = namespace;
    this.undefinedError = undefinedError;
  }
}

export interface IdlImport {
  readonly kind: string;
  readonly path: string;
}

/** Its schemas are JSON with a `TypeReference` for each name. */
export interface IdlFile {
  /** The protocol's name, namespace, doc and annotations. A file of schemas has none. */
  head?: Json;
  /** What a file of schemas gives after the word `schema`. */
  main?: unknown;
  readonly imports: IdlImport[];
  /** Each has its `namespace`. */
  readonly types: Json[];
  readonly messages: [name: string, message: Json][];
}

const PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
const LOGICAL_TYPES = new Map<string, Json>([
  ["date", { type: "int", logicalType: "date" }],
  ["time_ms", { type: "int", logicalType: "time-millis" }],
  ["timestamp_ms", { type: "long", logicalType: "timestamp-millis" }],
  ["local_timestamp_ms", { type: "long", logicalType: "local-timestamp-millis" }],
  ["uuid", { type: "string", logicalType: "uuid" }],
]);
const NAMED_KINDS = ["record", "error", "enum", "fixed"];

export function parseIdlFile(text: string, origin: string): IdlFile {
  return new IdlParser(new IdlTokens(text, origin)).parse();
}

class IdlParser {
  readonly #tokens: IdlTokens;
  readonly #file: IdlFile = { imports: [], types: [], messages: [] };
  /** The unions that were written as `T?`. */
  readonly #optionals = new Set<unknown>();
  #namespace = "";

  constructor(tokens: IdlTokens) {
    this.#tokens = tokens;
  }

  parse(): IdlFile {
    const tokens = this.#tokens;
    if (tokens.takes("namespace")) this.#namespace = this.#ended(tokens.name());
    if (tokens.takes("schema")) this.#file.main = this.#ended(this.#type());
    while (tokens.next.kind !== "end") {
      if (this.#file.head) throw tokens.unexpected("nothing after the protocol");
      const notes = this.#notes();
      if (tokens.takes("protocol")) this.#protocol(notes);
      else if (!this.#declaration(notes)) throw tokens.unexpected("protocol, record, enum, fixed or import");
    }
    return this.#file;
  }

  #protocol(notes: Json): void {
    const tokens = this.#tokens;
    const { name, ...head } = this.#named(notes);
    this.#file.head = { protocol: name, ...head };
    this.#namespace = head.namespace;
    tokens.expect("{");
    while (!tokens.takes("}")) {
      const own = this.#notes();
      if (!this.#declaration(own)) this.#message(own);
    }
  }

  /** Reads an import or a named type, if one is next. */
  #declaration(notes: Json): boolean {
    const tokens = this.#tokens;
    if (tokens.takes("import")) {
      const kind = ["idl", "protocol", "schema"].find((each) => tokens.takes(each));
      if (!kind) throw tokens.unexpected("idl, protocol or schema");
      this.#file.imports.push({ kind, path: this.#ended(tokens.string()) });
      return true;
    }
    const type = NAMED_KINDS.find((each) => tokens.takes(each));
    if (!type) return false;
    const [head, outer] = [this.#named(notes), this.#namespace];
    this.#namespace = head.namespace;
    const body = type === "enum" ? this.#symbols() : type === "fixed" ? this.#size() : this.#fields();
    this.#namespace = outer;
    this.#file.types.push({ type, ...head, ...body });
    return true;
  }

  #named(notes: Json): { name: string; namespace: string } {
    const [, qualifier, name = ""] = /^(?:(.*)\.)?(.*)$/.exec(this.#tokens.name()) ?? [];
    return { ...notes, name, namespace: qualifier ?? String(notes.namespace ?? this.#namespace) };
  }

  #symbols(): Json {
    const tokens = this.#tokens;
    tokens.expect("{");
    const symbols = tokens.list("}", () => {
      this.#notes();
      return tokens.name();
    });
    return tokens.takes("=") ? { symbols, default: this.#ended(tokens.name()) } : { symbols };
  }

  #size(): Json {
    this.#tokens.expect("(");
    const size = this.#tokens.number();
    this.#tokens.expect(")");
    return { size: this.#ended(size) };
  }

  #fields(): Json {
    const tokens = this.#tokens;
    const fields: Json[] = [];
    tokens.expect("{");
    while (!tokens.takes("}")) {
      const [{ doc }, type] = [tokens.next, this.#type()];
      do fields.push(this.#variable(type, doc));
      while (tokens.takes(","));
      tokens.expect(";");
    }
    return { fields };
  }

  #variable(type: unknown, doc: string | undefined): Json {
    const notes = this.#notes();
    const field: Json = { name: this.#tokens.name(), type, ...(doc && { doc }), ...notes };
    if (typeof field.order === "string") field.order = field.order.toLowerCase();
    if (this.#tokens.takes("=")) field.default = this.#tokens.json();
    // A union's default is of its first branch.
    if (this.#optionals.has(type) && (field.default ?? null) !== null)
      field.type = (type as unknown[]).toReversed();
    return field;
  }

  #message(notes: Json): void {
    const tokens = this.#tokens;
    const response = tokens.takes("void") ? "null" : this.#plainType({});
    const name = tokens.name();
    tokens.expect("(");
    const request = tokens.list(")", () => {
      const { doc } = tokens.next;
      return this.#variable(this.#type(), doc);
    });
    const message: Json = { ...notes, request, response };
    if (tokens.takes("oneway")) message["one-way"] = true;
    if (tokens.takes("throws")) message.errors = tokens.list(";", () => this.#reference());
    else tokens.expect(";");
    this.#file.messages.push([name, message]);
  }

  #type(): unknown {
    return this.#tokens.nested(() => this.#plainType(this.#annotations()));
  }

  #plainType(annotations: Json): unknown {
    const tokens = this.#tokens;
    const collection = ["array", "map"].find((each) => tokens.takes(each));
    if (collection) {
      tokens.expect("<");
      const inner = this.#type();
      tokens.expect(">");
      return { type: collection, [collection === "map" ? "values" : "items"]: inner, ...annotations };
    }
    if (tokens.takes("union")) {
      tokens.expect("{");
      return tokens.list("}", () => this.#type());
    }
    const type = this.#simpleType(annotations);
    if (!tokens.takes("?")) return type;
    const union = ["null", type];
    this.#optionals.add(union);
    return union;
  }

  #simpleType(annotations: Json): unknown {
    const tokens = this.#tokens;
    const { text } = tokens.next;
    const isAnnotated = Object.keys(annotations).length > 0;
    if (PRIMITIVES.includes(text) && tokens.advance())
      return isAnnotated ? { type: text, ...annotations } : text;
    if (LOGICAL_TYPES.has(text) && tokens.advance()) return { ...LOGICAL_TYPES.get(text), ...annotations };
    if (tokens.takes("decimal")) {
      tokens.expect("(");
      const [precision, scale = 0] = tokens.list(")", () => tokens.number());
      return { type: "bytes", logicalType: "decimal", precision, scale, ...annotations };
    }
    if (isAnnotated)
      throw tokens.error("the use of a named type takes no annotation. Put it before the field's name");
    return this.#reference();
  }

  #reference(): TypeReference {
    const tokens = this.#tokens;
    const { at, kind } = tokens.next;
    if (kind !== "word") throw tokens.unexpected("a type");
    const name = tokens.name();
    return new TypeReference(name, this.#namespace, () => tokens.error(`no type is named ${name}`, at));
  }

  /** The doc and the annotations before a declaration. */
  #notes(): Json {
    const { doc } = this.#tokens.next;
    return { ...(doc && { doc }), ...this.#annotations() };
  }

  #annotations(): Json {
    const tokens = this.#tokens;
    const entries: [string, unknown][] = [];
    while (tokens.takes("@")) {
      const name = tokens.name();
      tokens.expect("(");
      entries.push([name, tokens.json()]);
      tokens.expect(")");
    }
    return Object.fromEntries(entries);
  }

  #ended<Value>(value: Value): Value {
    this.#tokens.expect(";");
    return value;
  }
}
