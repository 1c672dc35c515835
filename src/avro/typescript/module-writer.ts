import type { Type } from "avsc";
import type { Protocol, ProtocolMessage } from "../schema/protocol.ts";
import type { Direction } from "../schema/protocol-types.ts";
import { type MessageTypes, parseProtocolTypes } from "../schema/schemas.ts";
import { type Definition, docOf, indented, isRecord, keyOf, TypeWriter } from "./type-writer.ts";

const WAYS: Direction[] = ["read", "write"];

/** A TypeScript module with a type for each of a protocol's schemas, a class for each error, and the protocol itself. */
export function typeScriptOf(protocol: Protocol): string {
  const { types, messages } = parseProtocolTypes(JSON.stringify(protocol));
  const writer = new TypeWriter();
  const schemas = types.map((type, index) =>
    WAYS.map((way) => writer.typeOf(protocol.types?.[index], type, way)),
  );
  const signatures = Object.entries(protocol.messages ?? {}).flatMap(([name, message]) =>
    signatureOf(writer, name, message, messages.get(name) as MessageTypes),
  );
  const parts = [...writer.definitions.values()].flatMap((definition) => declarationsOf(writer, definition));
  const [read, write] = schemas.at(-1) ?? [];
  if (protocol.protocol) {
    // In an object literal, only a computed `__proto__` is an ordinary key.
    const literal = JSON.stringify(protocol, undefined, 2).replace(/^( *)"__proto__":/gm, '$1["__proto__"]:');
    parts.push(
      `export interface Messages {\n${indented(signatures)}\n}`,
      [
        ...docOf(protocol),
        `export const protocol: avro.TypedProtocol<Messages> = avro.typedProtocol(${literal});`,
      ].join("\n"),
    );
  } else if (!types.at(-1)?.name)
    parts.push(`export type Value = ${read};`, `export type ValueInput = ${write};`);
  const body = parts.join("\n\n");
  const isRunning = Boolean(protocol.protocol) || body.includes("= avro.declaredError<");
  const imports = body.includes("avro.")
    ? `import ${isRunning ? "" : "type "}* as avro from "howdah/avro";\n`
    : "";
  return `// Written by \`howdah avro-types\`. Do not edit it.\n${imports}\n${body}\n`;
}

function declarationsOf(writer: TypeWriter, { json, type, names }: Definition): string[] {
  const declarations = (isRecord(type) ? WAYS : WAYS.slice(0, 1)).map((way) => {
    const body = writer.bodyOf(json, type, way);
    const declaration = body.startsWith("{")
      ? `interface ${names[way]} ${body}`
      : `type ${names[way]} = ${body};`;
    return [...docOf(json), `export ${declaration}`].join("\n");
  });
  if (type.typeName !== "error") return declarations;
  const { read, write } = names;
  // A class and an interface may share a name, so the error is thrown and caught by the name that the schema gives it.
  return [...declarations, `export const ${read} = avro.declaredError<${read}, ${write}>("${type.name}");`];
}

function signatureOf(
  writer: TypeWriter,
  name: string,
  message: ProtocolMessage,
  types: MessageTypes,
): string[] {
  const inBothWays = (part: string, typeOf: (way: Direction) => string): string =>
    `${part}: {\n${indented(WAYS.map((way) => `${way}: ${typeOf(way)};`))}\n};`;
  const parts = [
    inBothWays("request", (way) => writer.bodyOf({ fields: message.request as [] }, types.request, way)),
    inBothWays("response", (way) =>
      types.oneWay ? "undefined" : writer.typeOf(message.response, types.response, way),
    ),
  ];
  const errors = types.errors.map((type, index) =>
    writer.typeOf(message.errors?.[index], type as Type, "read"),
  );
  const doc = [message.doc ?? "", ...errors.map((error) => `@throws {@link ${error}}`)].join("\n");
  return [...docOf({ doc }), `${keyOf(name)}: {\n${indented(parts)}\n};`];
}
