import type { Type, types } from "avsc";
import type { AvroReader } from "../wire/binary.ts";

// Avro's schema resolution. As in Java, a mismatch is an error only for a value that meets it, so a peer whose
// enum or union has grown can still send the old choices. avsc's own refuses such a pair of schemas outright,
// and takes the first branch of a union that a value can be promoted to, even where a later one is exact.

/** Reads one value, which `skipValue` has found to be well formed. */
export type Read = (reader: AvroReader) => unknown;

/** Makes the error for a value that our schema has no place for. */
type Mismatch = (problem: string) => Error;

const PROMOTIONS: Record<string, (value: never) => unknown> = {
  "int to long": BigInt,
  "int to float": Math.fround,
  "int to double": Number,
  "long to float": (value: bigint) => Math.fround(Number(value)),
  "long to double": Number,
  "float to double": Number,
  "string to bytes": (value: string) => Buffer.from(value),
  "bytes to string": String,
};

/** Reads values that were written with the schema `written` as values of the schema `own`. */
export function resolve(ownRoot: Type, writtenRoot: Type, mismatch: Mismatch): Read {
  const records = new Map<Type, Map<Type, Read>>();

  function refuse(problem: string): Read {
    return () => {
      throw mismatch(problem);
    };
  }

  function readerOf(own: Type, written: Type): Read {
    if (kindOf(written) === "union") {
      const branches = branchesOf(written).map((branch) => readerOf(own, branch));
      return (reader) => (branches[reader.int()] as Read)(reader);
    }
    const target = targetAmong(kindOf(own) === "union" ? branchesOf(own) : [own], written);
    if (!target) return refuse(`${nameOf(written)} cannot be read as ${nameOf(own)}`);
    const read = readerOfMatch(target, written);
    const { branchName = "" } = target;
    const isWrapped = own.typeName === "union:wrapped" && branchName !== "null";
    return isWrapped ? (reader) => ({ [branchName]: read(reader) }) : read;
  }

  function readerOfMatch(own: Type, written: Type): Read {
    switch (kindOf(own)) {
      case "record":
        return cachedRecordReader(own as types.RecordType, written as types.RecordType);
      case "enum":
        return enumReader(own as types.EnumType, written as types.EnumType);
      case "array": {
        const read = readerOf((own as types.ArrayType).itemsType, (written as types.ArrayType).itemsType);
        return (reader) => readItems(reader, read);
      }
      case "map": {
        const read = readerOf(valuesOf(own), valuesOf(written));
        const readEntry = (reader: AvroReader): [string, unknown] => [reader.string(), read(reader)];
        return (reader) => Object.fromEntries(readItems(reader, readEntry));
      }
      default:
        return scalarReader(own, written);
    }
  }

  /** It is made on first use, since a record may contain itself. */
  function cachedRecordReader(own: types.RecordType, written: types.RecordType): Read {
    const known = records.get(own) ?? new Map<Type, Read>();
    let read: Read | undefined;
    const cached: Read =
      known.get(written) ??
      ((reader) => {
        read ??= recordReader(own, written);
        return read(reader);
      });
    records.set(own, known.set(written, cached));
    return cached;
  }

  function recordReader(own: types.RecordType, written: types.RecordType): Read {
    const steps = written.fields.map(({ name, type }) => {
      const field = own.field(name) ?? own.fields.find(({ aliases }) => aliases.includes(name));
      return { field, read: readerOf(field?.type ?? type, type) };
    });
    const absent = own.fields.filter((field) => !steps.some((step) => step.field === field));
    const required = absent.find((field) => field.defaultValue() === undefined);
    if (required) return refuse(`the field ${required.name} is missing, and has no default`);
    // With every key in place, assigning to one called `__proto__` sets no prototype.
    const blank = Object.fromEntries(own.fields.map(({ name }) => [name, undefined]));
    return (reader) => {
      const record: Record<string, unknown> = { ...blank };
      for (const { field, read } of steps) {
        const value = read(reader);
        if (field) record[field.name] = value;
      }
      for (const field of absent) record[field.name] = field.defaultValue();
      return record;
    };
  }

  function enumReader(own: types.EnumType & { default?: string }, written: types.EnumType): Read {
    const known = new Set(own.symbols);
    return (reader) => {
      const symbol = written.symbols[reader.int()] as string;
      if (known.has(symbol)) return symbol;
      if (own.default !== undefined) return own.default;
      throw mismatch(`${own.name} has no symbol ${symbol}, and no default`);
    };
  }

  return readerOf(ownRoot, writtenRoot);
}

function scalarReader(own: Type, written: Type): Read {
  const promote = PROMOTIONS[`${kindOf(written)} to ${kindOf(own)}`];
  return (reader) => {
    const { value, offset } = written.decode(reader.buffer, reader.position);
    reader.position = offset;
    return promote ? promote(value as never) : value;
  };
}

function readItems<Item>(reader: AvroReader, read: (reader: AvroReader) => Item): Item[] {
  const items: Item[] = [];
  for (let count = reader.blockCount(0); count > 0; count = reader.blockCount(0)) {
    while (count-- > 0) items.push(read(reader));
  }
  return items;
}

/** The best home for a written value: the same type, else its namesake, else one that it is promoted to. */
export function targetAmong(choices: readonly Type[], written: Type): Type | undefined {
  const kind = kindOf(written);
  const alike = choices.filter((one) => kindOf(one) === kind && sizeOf(one) === sizeOf(written));
  return (
    alike.find(({ name }) => name === written.name) ??
    alike.find(({ aliases }) => aliases?.includes(written.name as string)) ??
    alike.find((one) => shortNameOf(one) === shortNameOf(written)) ??
    choices.find((one) => `${kind} to ${kindOf(one)}` in PROMOTIONS)
  );
}

function kindOf({ typeName }: Type): string {
  return typeName === "error" ? "record" : typeName.replace(/^abstract:|:.*wrapped$/, "");
}

const nameOf = (type: Type): string =>
  kindOf(type) === "union" ? branchesOf(type).map(nameOf).join(" or ") : (type.name ?? kindOf(type));
const shortNameOf = ({ name }: Type): string | undefined => name?.slice(name.lastIndexOf(".") + 1);
const branchesOf = (union: Type): Type[] => (union as types.UnwrappedUnionType).types;
const valuesOf = (map: Type): Type => (map as types.MapType).valuesType as Type;
const sizeOf = (type: Type): number | undefined => (type as types.FixedType).size;
