/** Writes `x.gen.ts` beside each `x.proto`. `src/formats/protobuf/message.ts` describes the result. */
import { writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import {
  type DescEnum,
  type DescField,
  type DescFile,
  type DescMessage,
  type DescService,
  ScalarType,
} from "@bufbuild/protobuf";
import { nestedTypes } from "@bufbuild/protobuf/reflect";
import { FieldOptions_JSType as JsType, FieldDescriptorProto_Label as Label } from "@bufbuild/protobuf/wkt";
import { compileProtos } from "./proto-registry.ts";

const RUNTIME = fileURLToPath(new URL("../src/formats/protobuf/message.ts", import.meta.url));
const [VARINT, EIGHT_BYTES, DELIMITED, FOUR_BYTES] = [0, 1, 2, 5];

const SCALARS: Record<ScalarType, [type: string, wireType: number, write: string, read?: string]> = {
  [ScalarType.BOOL]: ["boolean", VARINT, "bool"],
  [ScalarType.STRING]: ["string", DELIMITED, "string"],
  [ScalarType.BYTES]: ["Buffer", DELIMITED, "bytes"],
  [ScalarType.FLOAT]: ["number", FOUR_BYTES, "float"],
  [ScalarType.DOUBLE]: ["number", EIGHT_BYTES, "double"],
  [ScalarType.INT32]: ["number", VARINT, "int32"],
  [ScalarType.UINT32]: ["number", VARINT, "uint32", "int32"],
  [ScalarType.SINT32]: ["number", VARINT, "sint32"],
  [ScalarType.INT64]: ["number", VARINT, "int64"],
  [ScalarType.UINT64]: ["number", VARINT, "int64"],
  [ScalarType.SINT64]: ["number", VARINT, "sint64"],
  [ScalarType.FIXED32]: ["number", FOUR_BYTES, "fixed32"],
  [ScalarType.SFIXED32]: ["number", FOUR_BYTES, "fixed32"],
  [ScalarType.FIXED64]: ["number", EIGHT_BYTES, "fixed64"],
  [ScalarType.SFIXED64]: ["number", EIGHT_BYTES, "fixed64"],
};

/** How one value of a field is typed, written and read. */
interface Value {
  type: string;
  wireType: number;
  write(expression: string): string;
  read: string;
}

export function nameOf(type: DescMessage | DescEnum): string {
  return (type.parent ? nameOf(type.parent) : "") + type.name.replace(/Proto$/, "");
}

function describeValue(field: DescField): Value {
  if (field.fieldKind === "map") throw new Error(`${field}: maps are not supported; repeat an entry message`);
  if (field.message) {
    const type = nameOf(field.message);
    return { type, wireType: DELIMITED, write: (v) => `message(${type}, ${v})`, read: `r.message(${type})` };
  }
  if (field.enum) {
    const type = nameOf(field.enum);
    const read = `${type}.names.get(r.int32())`;
    return { type, wireType: VARINT, write: (v) => `int32(${type}.numbers[${v}])`, read };
  }
  const [type, wireType, write, read = write] = SCALARS[field.scalar];
  const isBig = field.proto.options?.jstype === JsType.JS_STRING;
  return {
    type: isBig ? "bigint" : type,
    wireType,
    write: (v) => `${write}(${v})`,
    read: `r.${read}${isBig ? "Big" : ""}()`,
  };
}

/** A field's line in the interface, in the writer, in the reader's switch and in the reader's result. */
function fieldCode(field: DescField): Record<"declare" | "write" | "local" | "read" | "result", string> {
  const { type, wireType, write, read } = describeValue(field);
  const name = field.localName;
  const local = `f${field.number}`;
  const [tag, packedTag] = [wireType, DELIMITED].map((wire) => field.number * 8 + wire);

  if (field.fieldKind === "list") {
    const push = field.enum
      ? `{ const v = ${read}; if (v) r.add(${local}, v); }`
      : `{ r.add(${local}, ${read}); }`;
    const each = `for (const v of m.${name})`;
    return {
      declare: `${name}: ${type}[];`,
      write: field.packed
        ? `if (m.${name}.length > 0) { const at = w.uint32(${packedTag}).begin(); ${each} w.${write("v")}; w.end(at); }`
        : `${each} w.uint32(${tag}).${write("v")};`,
      local: `const ${local}: ${type}[] = [];`,
      read: `case ${tag}: ${push} break;${tag === packedTag ? "" : ` case ${packedTag}: r.packed(() => ${push}); break;`}`,
      result: `${name}: ${local},`,
    };
  }
  const isRequired = field.proto.label === Label.REQUIRED;
  const put = `w.uint32(${tag}).${write(`m.${name}`)};`;
  return {
    declare: isRequired ? `${name}: ${type};` : `${name}?: ${type} | undefined;`,
    write: isRequired ? put : `if (m.${name} !== undefined) ${put}`,
    local: `let ${local}: ${type} | undefined;`,
    read: `case ${tag}: ${local} = ${read}; break;`,
    result: `${name}: ${local}${isRequired ? ` ?? missing("${nameOf(field.parent)}.${name}")` : ""},`,
  };
}

function messageCode(type: DescMessage): string {
  const name = nameOf(type);
  const fields = type.fields.toSorted((a, b) => a.number - b.number).map(fieldCode);
  const lines = (part: keyof (typeof fields)[0]): string =>
    fields.map((code) => `\n    ${code[part]}`).join("");
  return `export interface ${name} {${lines("declare")}
}
export const ${name}: Message<${name}> = /* @__PURE__ */ message<${name}>(
  (w, m) => {${lines("write")}
  },
  (r) => {${lines("local")}
    while (r.remaining > 0) { const tag = r.int32(); switch (tag) {${lines("read")}
    default: r.skip(tag); } }
    return {${lines("result")}
    };
  },
);`;
}

function enumCode(type: DescEnum): string {
  const name = nameOf(type);
  const numbers = type.values.map((value) => `${value.name}: ${value.number}`).join(", ");
  return `export type ${name} = ${type.values.map((value) => `"${value.name}"`).join(" | ")};
export const ${name} = /* @__PURE__ */ enumeration<${name}>({ ${numbers} });`;
}

function serviceCode(service: DescService): string {
  const rows = service.methods.map(
    ({ name, input, output }) => `  ${name}: { request: ${nameOf(input)}, response: ${nameOf(output)} },\n`,
  );
  return `export const ${service.name} = {\n${rows.join("")}};`;
}

function fileCode(root: string, file: DescFile): string {
  const outputOf = ({ name }: DescFile): string => resolve(root, `${name}.gen.ts`);
  const importOf = (names: Iterable<string>, path: string): string =>
    `import { ${[...names].join(", ")} } from "./${relative(dirname(outputOf(file)), path).replaceAll(sep, "/")}";`;

  const types = [...nestedTypes(file)];
  const used = [
    ...types.flatMap((type) =>
      type.kind === "message" ? type.fields.flatMap((f) => f.message ?? f.enum ?? []) : [],
    ),
    ...file.services.flatMap(({ methods }) => methods.flatMap(({ input, output }) => [input, output])),
  ];
  return [
    `// Generated from ${file.name}.proto by scripts/generate-protobuf.ts.`,
    importOf(["enumeration", "type Message", "message", "missing"], RUNTIME),
    ...file.dependencies.map((other) =>
      importOf(new Set(used.filter((type) => type.file === other).map(nameOf)), outputOf(other)),
    ),
    ...types.flatMap((type) =>
      type.kind === "message" ? messageCode(type) : type.kind === "enum" ? enumCode(type) : [],
    ),
    ...file.services.map(serviceCode),
    "",
  ].join("\n");
}

export function generateProtobuf(root: string): void {
  for (const file of compileProtos(root).files) {
    writeFileSync(join(root, `${file.name}.gen.ts`), fileCode(root, file));
  }
}
