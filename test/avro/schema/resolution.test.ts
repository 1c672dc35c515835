import { expect, test } from "vitest";
import { SchemaService } from "../../../src/avro/schema/schema-service.ts";
import { AvroReader } from "../../../src/avro/wire/binary.ts";

/** A protocol whose one message has these parameters. */
const withFields = (request) =>
  JSON.stringify({ protocol: "P", messages: { put: { request, response: "null" } } });
const withType = (type) => withFields([{ name: "value", type }]);

async function carry(request, from: string, to: string) {
  const bytes = Buffer.concat(new SchemaService(from).messages.get("put").encodeRequest(request));
  const codec = (await new SchemaService(to).resolve(from)).get("put");
  return codec.decodeRequest(new AvroReader(bytes));
}

const colours = (symbols, more = {}) => ({ type: "enum", name: "Colour", symbols: [...symbols], ...more });
const record = (name, fields = [{ name: "id", type: "int" }], more = {}) => ({
  type: "record",
  name,
  fields,
  ...more,
});
const link = record("Link", [{ name: "next", type: ["null", "Link"] }]);
const BIG = 2n ** 62n + 1n;

test.each([
  [
    ["null", "double", "long", "string"],
    [null, 5, 0.5, BIG, "text"],
  ],
  [
    ["long", "int"],
    [5, 5n],
  ],
  [
    ["bytes", "string"],
    ["text", Buffer.of(255)],
  ],
  [
    ["null", "double", "int", "long"],
    [null, { int: 5 }, { double: 5 }, { long: BIG }],
  ],
  [[record("a.R"), record("b.R")], [{ "b.R": { id: 1 } }]],
  [{ type: "array", items: { type: "map", values: "boolean" } }, [[], [{}, { a: true, b: false }]]],
  [{ type: "fixed", name: "Pair", size: 2 }, [Buffer.of(1, 2)]],
  [link, [{ next: { next: { next: null } } }]],
])("values of %j keep their branch and their precision", async (type, values) => {
  for (const value of values)
    expect(await carry({ value }, withType(type), withType(type))).toStrictEqual({ value });
});

test.each([
  ["int", "long", 5, 5n],
  ["int", ["null", "double"], 5, 5],
  ["long", "double", 5n, 5],
  ["string", "bytes", "é", Buffer.from("é")],
  ["bytes", "string", Buffer.from("é"), "é"],
  [["null", "long"], "long", BIG, BIG],
  [["null", "int", "string"], ["string", "null"], "text", "text"],
  [colours("RGB"), colours("GR"), "G", "G"],
  [colours("RGB"), colours("GR", { default: "R" }), "B", "R"],
  [record("a.R"), record("b.R"), { id: 1 }, { id: 1 }],
  [
    record("Old"),
    record("New", [{ name: "key", type: "long", aliases: ["id"] }], { aliases: ["Old"] }),
    { id: 1 },
    { key: 1n },
  ],
  [
    record("R"),
    record("R", [{ name: "other", type: ["null", "int"], default: null }]),
    { id: 1 },
    { other: null },
  ],
  [{ type: "map", values: "int" }, { type: "map", values: "long" }, new Map([["a", 1]]), { a: 1n }],
])("%j is read as %j", async (from, to, value, read) => {
  expect(await carry({ value }, withType(from), withType(to))).toStrictEqual({ value: read });
});

test.each([
  [["null", "long"], "long", null, "null cannot be read as long"],
  ["long", ["null", "int"], 1, "long cannot be read as null or int"],
  [colours("RGB"), colours("RG"), "B", "Colour has no symbol B"],
  [record("Old"), record("New"), { id: 1 }, "Old cannot be read as New"],
  [record("R", []), record("R"), {}, "the field id is missing"],
])("%j is refused as %j", async (from, to, value, problem) => {
  await expect(carry({ value }, withType(from), withType(to))).rejects.toMatchObject({
    code: "ERR_AVRO_INCOMPATIBLE",
    message: expect.stringContaining(problem),
  });
});

test.each([
  ["long", "9223372036854775807", 2n ** 63n - 1n],
  ["long", "-9223372036854775808", -(2n ** 63n)],
  [["long", "null"], "9223372036854775807", 2n ** 63n - 1n],
  ["double", '"NaN"', Number.NaN],
])("a %j may default to %s", async (type, json, value) => {
  const protocol = withFields([{ name: "value", type, default: "?" }]).replace('"?"', json);
  expect(await carry({}, protocol, protocol)).toEqual({ value });
  expect(await carry({}, withFields([]), protocol)).toEqual({ value });
});

test("a peer's default need not fit its type", async () => {
  const peer = withFields([{ name: "value", type: "string", default: null }]);
  const codec = (await new SchemaService(withType("string")).resolve(peer)).get("put");
  expect(codec.decodeRequest(new AvroReader(Buffer.of(2, 97)))).toEqual({ value: "a" });
});

test("a parameter given without its name is refused, and not replaced by its default", async () => {
  const protocol = withFields([{ name: "value", type: "string", default: "" }]);
  await expect(carry("text", protocol, protocol)).rejects.toThrow("parameters by name");
});
