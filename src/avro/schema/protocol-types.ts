// The TypeScript types of a protocol's messages, worked out from a protocol literal. Whatever a literal does
// not show, such as a name that was widened to `string`, is `unknown`.

/** Values are read in one form, and may be written in more: a long as a number, a field with a default not at all. */
export type Direction = "read" | "write";

interface Primitives<Way extends Direction> {
  null: null;
  boolean: boolean;
  int: number;
  long: Way extends "read" ? bigint : bigint | number;
  float: number;
  double: number;
  bytes: Buffer;
  string: string;
}

type Named = { type: "record" | "error" | "enum" | "fixed"; name: string };
type ItemOf<List> = List extends readonly (infer Item)[] ? Item : never;
type ShortName<Name> = Name extends `${string}.${infer Rest}` ? ShortName<Rest> : Name;

/** The named schemas that a schema defines, at any depth. */
type Definitions<Schema> = Schema extends readonly unknown[]
  ? Definitions<Schema[number]>
  : Schema extends { fields: infer Fields }
    ? Schema | Definitions<Fields>
    : Schema extends Named
      ? Schema
      : Schema extends { items: infer Inner } | { values: infer Inner }
        ? Definitions<Inner>
        : Schema extends { type: infer Inner }
          ? Definitions<Inner>
          : never;

type Find<Defined, Name> = Defined extends { name: infer Own }
  ? ShortName<Own> extends ShortName<Name>
    ? Defined
    : never
  : never;

/** A schema with its reference looked up, or its `{ type }` wrapper taken off. */
type Resolve<Schema, Source> = Schema extends keyof Primitives<Direction>
  ? Schema
  : Schema extends string
    ? Find<Definitions<Source extends { types: infer Types } ? Types : never>, Schema>
    : Schema extends Named | { type: "array" | "map" }
      ? Schema
      : Schema extends { type: infer Inner }
        ? Resolve<Inner, Source>
        : Schema;

type Value<Schema, Source, Way extends Direction> = string extends Schema
  ? unknown
  : [Resolve<Schema, Source>] extends [never]
    ? unknown
    : ResolvedValue<Resolve<Schema, Source>, Source, Way>;

type ResolvedValue<Schema, Source, Way extends Direction> = Schema extends keyof Primitives<Way>
  ? Primitives<Way>[Schema]
  : Schema extends readonly unknown[]
    ? Union<Schema, Source, Way>
    : Schema extends { fields: infer List }
      ? Fields<List, Source, Way>
      : Schema extends { symbols: infer Symbols }
        ? ItemOf<Symbols>
        : Schema extends { items: infer Item }
          ? Way extends "read"
            ? Value<Item, Source, Way>[]
            : readonly Value<Item, Source, Way>[]
          : Schema extends { values: infer Item }
            ? { [key: string]: Value<Item, Source, Way> }
            : Schema extends { type: "fixed" }
              ? Buffer
              : unknown;

type Field = { name: string; type: unknown };
type FieldsOf<List> = Extract<ItemOf<List>, Field>;
type Omissible<Way> = Way extends "write" ? { default: unknown } : never;

type Fields<List, Source, Way extends Direction> = string extends FieldsOf<List>["name"]
  ? Record<string, unknown>
  : {
      [One in Exclude<FieldsOf<List>, Omissible<Way>> as One["name"]]: Value<One["type"], Source, Way>;
    } & {
      [One in Extract<FieldsOf<List>, Omissible<Way>> as One["name"]]?: Value<One["type"], Source, Way>;
    };

/** The kinds of branch that look alike in JavaScript. */
interface LookAlikes {
  int: "number";
  float: "number";
  double: "number";
  enum: "string";
  fixed: "bytes";
  record: "map";
  error: "map";
}
type KindOf<Schema> = Schema extends { type: infer Kind } ? Kind : Schema;
type LookOf<Schema> = KindOf<Schema> extends keyof LookAlikes ? LookAlikes[KindOf<Schema>] : KindOf<Schema>;

type IsAmbiguous<Branches, Source, Seen = never> = Branches extends readonly [infer First, ...infer Rest]
  ? LookOf<Resolve<First, Source>> extends Seen
    ? true
    : IsAmbiguous<Rest, Source, Seen | LookOf<Resolve<First, Source>>>
  : false;

type NamespaceOf<Source> = Source extends { namespace: infer Space extends string } ? Space : never;
type Qualified<Name extends string, Space extends string> = [Space] extends [never]
  ? Name
  : `${Space}.${Name}`;
type BranchName<Schema, Source> = Schema extends Named
  ? Schema["name"] extends `${string}.${string}`
    ? Schema["name"]
    : Qualified<Schema["name"], NamespaceOf<Schema extends { namespace: string } ? Schema : Source>>
  : KindOf<Schema> & string;

type Branch<Schema, Source, Way extends Direction, IsWrapped> = Schema extends unknown
  ? [IsWrapped, Schema] extends [false, unknown] | [true, "null"]
    ? Value<Schema, Source, Way>
    : { [Name in BranchName<Resolve<Schema, Source>, Source>]: Value<Schema, Source, Way> }
  : never;

type Union<Branches, Source, Way extends Direction> = Branch<
  ItemOf<Branches>,
  Source,
  Way,
  IsAmbiguous<Branches, Source>
>;

type MessageOf<Source, Name> = Source extends { messages: infer Messages }
  ? Messages[Name & keyof Messages]
  : unknown;

/** The names of a protocol's messages, where its type shows them. */
export type MessageName<Source> = Source extends { "~messages": infer Typed }
  ? keyof Typed & string
  : Source extends { messages: infer Messages }
    ? keyof Messages & string
    : string;

/** The type that `howdah avro-types` has written for a part of a message. */
type Written<Messages, Name, Part extends string, Way extends Direction> =
  Messages[Name & keyof Messages] extends Record<Part, Record<Way, infer Type>> ? Type : never;

/** A message's parameters by name: as a handler reads them, or as a caller may write them. */
export type RequestOf<
  Source,
  Name extends MessageName<Source>,
  Way extends Direction = "read",
> = Source extends { "~messages": infer Messages }
  ? Written<Messages, Name, "request", Way>
  : MessageOf<Source, Name> extends { request: infer List }
    ? unknown extends ItemOf<List>
      ? Record<string, unknown>
      : Fields<List, Source, Way>
    : Record<string, unknown>;

/** A message's response: as a caller reads it, or as a handler may write it. */
export type ResponseOf<
  Source,
  Name extends MessageName<Source>,
  Way extends Direction = "read",
> = Source extends { "~messages": infer Messages }
  ? Written<Messages, Name, "response", Way>
  : MessageOf<Source, Name> extends { "one-way": true }
    ? undefined
    : MessageOf<Source, Name> extends { response: infer Schema }
      ? Value<Schema, Source, Way>
      : unknown;
