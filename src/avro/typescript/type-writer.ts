/**
 * Writes the TypeScript type of an Avro schema. It walks the schema's JSON, which has the docs and logical types,
 * beside the codec that was made of it, which knows full names and which unions wrap their values.
 */
import type { Type, types } from "avsc";
import type { Direction } from "../schema/protocol-types.ts";

interface SchemaJson {
  readonly type?: unknown;
  readonly name?: string;
  readonly doc?: unknown;
  readonly logicalType?: unknown;
  readonly items?: unknown;
  readonly values?: unknown;
  readonly fields?: readonly SchemaJson[];
}

export interface Definition {
  readonly type: Type;
  readonly json: SchemaJson;
  /** Its names in TypeScript. They are the same where values are read as they are written. */
  readonly names: Record<Direction, string>;
}

const SCALARS: Record<string, string | undefined> = {
  null: "null",
  boolean: "boolean",
  int: "number",
  float: "number",
  double: "number",
  string: "string",
  bytes: "Buffer",
  fixed: "Buffer",
};
const RESERVED = `avro protocol Messages Value ValueInput Buffer ReadonlyMap Record Object any as await bigint boolean break
  case catch class const continue debugger default delete do else enum export extends false finally for function if
  implements import in infer instanceof interface keyof let never new null number object package private protected public
  readonly return static string super switch symbol this throw true try typeof undefined unique unknown var void while with yield`;

export const isRecord = ({ typeName }: Type): boolean => typeName === "record" || typeName === "error";
export const keyOf = (name: string): string => (/^[A-Za-z_]\w*$/.test(name) ? name : JSON.stringify(name));
export const indented = (lines: readonly string[]): string => lines.join("\n").replace(/^/gm, "  ");

export function docOf({ doc }: { readonly doc?: unknown }): string[] {
  if (typeof doc !== "string" || doc.trim() === "") return [];
  const lines = doc
    .trim()
    .replaceAll("*/", "*\\/")
    .replace(/[^\P{Cc}\r\n]/gu, " ")
    .split(/\r\n?|[\n\u2028\u2029]/);
  return lines.length === 1
    ? [`/** ${lines[0]} */`]
    : ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */"];
}

export class TypeWriter {
  /** The named types that were met, by full name. */
  readonly definitions = new Map<string, Definition>();
  readonly #taken = new Set(RESERVED.split(/\s+/));

  /** Gives the first of the names that is free, or else the last with underscores after it. */
  claim(...wishes: string[]): string {
    let name = wishes.find((each) => !this.#taken.has(each)) ?? (wishes.at(-1) as string);
    while (this.#taken.has(name)) name += "_";
    this.#taken.add(name);
    return name;
  }

  typeOf(schema: unknown, type: Type, way: Direction, takesNumber = true): string {
    const json = (typeof schema === "object" ? schema : {}) as SchemaJson;
    if (typeof json.type === "object") return this.typeOf(json.type, type, way, takesNumber);
    if (type.name) return this.#definitionOf(json, type).names[way];
    if (Array.isArray(schema)) return this.#union(schema, type as types.UnwrappedUnionType, way);
    if (type.typeName === "array") {
      const item = this.typeOf(json.items, (type as types.ArrayType).itemsType, way);
      return `${way === "write" ? "readonly " : ""}${/^[\w.]+$/.test(item) ? item : `(${item})`}[]`;
    }
    if (type.typeName === "map") {
      const value = this.typeOf(json.values, (type as types.MapType).valuesType as Type, way);
      return `{ [key: string]: ${value} }${way === "write" ? ` | ReadonlyMap<string, ${value}>` : ""}`;
    }
    return withLogical(
      json,
      SCALARS[type.typeName] ?? (way === "write" && takesNumber ? "bigint | number" : "bigint"),
    );
  }

  /** The right side of a named type's declaration. */
  bodyOf(json: SchemaJson, type: Type, way: Direction): string {
    if (type.typeName === "fixed") return withLogical(json, "Buffer");
    if (type.typeName === "enum")
      return (type as types.EnumType).symbols.map((each) => `"${each}"`).join(" | ");
    const { fields } = type as types.RecordType;
    const lines = (json.fields ?? []).flatMap((field, index) => {
      const { name, type: own } = fields[index] as types.Field;
      const mark = way === "write" && "default" in field ? "?" : "";
      return [...docOf(field), `${keyOf(name)}${mark}: ${this.typeOf(field.type, own, way)};`];
    });
    return lines.length === 0 ? "Record<string, never>" : `{\n${indented(lines)}\n}`;
  }

  #definitionOf(json: SchemaJson, type: Type): Definition {
    const fullName = type.name as string;
    const known = this.definitions.get(fullName);
    if (known) return known;
    const read = this.claim(fullName.replace(/.*\./, ""), fullName.replaceAll(".", "_"));
    const definition = {
      type,
      json,
      names: { read, write: isRecord(type) ? this.claim(`${read}Input`) : read },
    };
    this.definitions.set(fullName, definition);
    // The types that it defines inside itself may be used by name next.
    this.bodyOf(json, type, "read");
    return definition;
  }

  #union(
    schemas: unknown[],
    { types: branches, typeName }: types.UnwrappedUnionType,
    way: Direction,
  ): string {
    const hasNumber = branches.some((branch) => SCALARS[branch.typeName] === "number");
    const written = branches.map((branch, index) => {
      const text = this.typeOf(schemas[index], branch, way, !hasNumber);
      const isWrapped = typeName === "union:wrapped" && branch.typeName !== "null";
      return isWrapped ? `{ ${keyOf(branch.branchName as string)}: ${text} }` : text;
    });
    return written.join(" | ");
  }
}

function withLogical({ logicalType }: SchemaJson, underlying: string): string {
  return typeof logicalType === "string"
    ? `avro.Logical<${JSON.stringify(logicalType)}, ${underlying}>`
    : underlying;
}
