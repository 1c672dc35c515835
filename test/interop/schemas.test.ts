import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  createFileRegistry,
  type DescEnum,
  type DescField,
  type DescMessage,
  type DescMethod,
  type DescService,
  type FileRegistry,
  fromBinary,
} from "@bufbuild/protobuf";
import {
  FileDescriptorSetSchema,
  FieldDescriptorProto_Label as Label,
  FieldDescriptorProto_Type as Type,
} from "@bufbuild/protobuf/wkt";
import { beforeAll, expect, test } from "vitest";
import { runJava } from "../../harness/peers/java.ts";
import { projectRoot } from "../../harness/process.ts";
import { compileProtos } from "../../scripts/proto-registry.ts";
import { tempDir } from "../support/temp.ts";

let hadoop: FileRegistry;

beforeAll(async () => {
  const { code, stdoutBytes, stderr } = await runJava({ peer: "hadoop", main: "HadoopSchemas" });
  expect(code, stderr).toBe(0);
  hadoop = createFileRegistry(fromBinary(FileDescriptorSetSchema, stdoutBytes));
});

function declareField({ proto, packed, oneof, enum: values }: DescField) {
  const type = proto.typeName.slice(1) || Type[proto.type].toLowerCase();
  const implied = values ? [values.values[0].name] : type === "string" ? [] : ["0", "false"];
  const hasDefault = proto.defaultValue !== "" && !implied.includes(proto.defaultValue);
  const notes = [hasDefault && `default ${proto.defaultValue}`, packed && "packed", oneof && "one of"];
  const declaration = `${Label[proto.label].toLowerCase()} ${type} = ${proto.number}`;
  return [declaration, ...notes.filter(Boolean)].join(", ");
}

const declareMethod = ({ input, output }: DescMethod) => `${input.typeName} to ${output.typeName}`;

/** Each member's declaration, by its name. */
function membersOf(type: DescMessage | DescEnum | DescService): Map<string, string> {
  if (type.kind === "message") return new Map(type.fields.map((field) => [field.name, declareField(field)]));
  if (type.kind === "enum") return new Map(type.values.map((value) => [value.name, String(value.number)]));
  return new Map(type.methods.map((method) => [method.name, declareMethod(method)]));
}

/** Our schemas may leave out whatever Hadoop does not require. The rest must be the same. */
function differences(schemas: FileRegistry): string[] {
  return [...schemas].flatMap((type) => {
    // Our formats on disk have no counterpart.
    if (type.typeName.startsWith("howdah.")) return [];
    const counterpart = hadoop.get(type.typeName);
    if (counterpart?.kind !== type.kind) return `${type.typeName}: Hadoop has no such ${type.kind}`;
    const [ours, theirs] = [membersOf(type), membersOf(counterpart)];
    const required = [...theirs.keys()].filter((name) => theirs.get(name).startsWith("required"));
    return [...new Set([...ours.keys(), ...required])]
      .filter((name) => ours.get(name) !== theirs.get(name))
      .map((name) => `${type.typeName}.${name}: ours is <${ours.get(name)}>, Hadoop's <${theirs.get(name)}>`);
  });
}

test("our protobuf schemas agree with those in Hadoop's jars", () => {
  const ours = compileProtos(join(projectRoot, "src"));
  expect(ours.getService("hadoop.hdfs.ClientNamenodeProtocol")).toBeDefined();
  expect(differences(ours)).toEqual([]);
});

test("the comparison finds each kind of mistake", () => {
  const dir = tempDir();
  writeFileSync(
    join(dir, "wrong.proto"),
    `syntax = "proto2";
    package hadoop.hdfs;
    message ExtendedBlockProto {
      optional string poolId = 1;
      required int64 blockId = 2;
      optional uint64 numBytes = 4 [default = 1];
      optional string invented = 5;
    }
    message DeleteResponseProto { required bool result = 2; }
    message Invented {}
    enum ChecksumTypeProto { CHECKSUM_NULL = 0; CHECKSUM_CRC32 = 2; }
    service ClientNamenodeProtocol { rpc delete(Invented) returns (DeleteResponseProto); }`,
  );
  const named = differences(compileProtos(dir)).map((line) => line.match(/^hadoop\.hdfs\.([\w.]+):/)[1]);
  expect(named.sort()).toEqual([
    "ChecksumTypeProto.CHECKSUM_CRC32",
    "ClientNamenodeProtocol.delete",
    "DeleteResponseProto.result",
    "ExtendedBlockProto.blockId",
    "ExtendedBlockProto.generationStamp",
    "ExtendedBlockProto.invented",
    "ExtendedBlockProto.numBytes",
    "ExtendedBlockProto.poolId",
    "Invented",
  ]);
});
