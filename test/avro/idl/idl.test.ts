import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { withoutIdl } from "../../../src/avro/idl/read.ts";
import {
  createClient,
  createServer,
  declaredError,
  readProtocol,
  typeScriptOf,
} from "../../../src/avro/index.ts";
import { tempDir } from "../../support/temp.ts";

const SHOP = join(import.meta.dirname, "files/shop.avdl");
const GREETER = `protocol Greeter {
  error Rude { string why; }
  string greet(string name, string? title = "Dr") throws Rude;
}`;

function filesOf(texts) {
  const dir = tempDir();
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(dir, name), text);
  return join(dir, Object.keys(texts)[0]);
}

test("a client and a server take IDL, and a declared error's class knows it on arrival", async () => {
  const [Rude, Other] = [declaredError("Rude"), declaredError("Other")];
  await using server = await createServer(GREETER, {
    greet({ name, title }) {
      if (name === "") throw new Rude({ why: "no name" });
      return `${title} ${name}`;
    },
  });
  await using client = createClient(GREETER, server.address);
  expect(await client.methods.greet({ name: "Who" })).toBe("Dr Who");
  const error = await client.methods.greet({ name: "" }).catch((caught) => caught);
  expect([error instanceof Rude, error instanceof Other, error.value]).toEqual([
    true,
    false,
    { why: "no name" },
  ]);
});

test("IDL as Windows saves it gives the same protocol", async () => {
  const text = `/**\n * Two\n * lines.\n */\n${GREETER}`;
  const saved = `\ufeff${text.replaceAll("\n", " \r\n").replace("Two ", "Two")}`;
  expect(await readProtocol(filesOf({ "a.avdl": saved }))).toEqual(withoutIdl(text));
});

test("files that import each other are each read once", async () => {
  const path = filesOf({
    "a.avdl": 'import idl "b.avdl"; record A { B? b; }',
    "b.avdl": 'import idl "a.avdl"; record B { A a; }',
  });
  expect(typeScriptOf(await readProtocol(path))).toMatch(/interface A \{\n {2}b: null \| B;/);
});

test("a file of JSON may have comments, as in Java", async () => {
  const text =
    '/* A "licence" */\n{"type": "enum", // why\n"name": "E", "doc": "http://a/*", "symbols": ["A"]}';
  expect((await readProtocol(filesOf({ "a.avsc": text }))).types).toEqual([
    { type: "enum", name: "E", doc: "http://a/*", symbols: ["A"] },
  ]);
});

test("a schema that has no name is given one", async () => {
  const path = filesOf({ "a.avsc": '{"type": "array", "items": "long"}' });
  expect(typeScriptOf(await readProtocol(path))).toContain("export type Value = bigint[];");
});

test.each([
  ["protocol P {\n  record R { strin a; }\n}", /line 2, column 14 of .*a\.avdl: no type is named strin\./],
  ["protocol P { int f() }", /expected ;, and found "}"/],
  ["protocol P { /* open", /this text or comment has no end/],
  ["protocol P { enum E {} enum E {} }", /two types are named E/],
  ['protocol P { import idl "none.avdl"; }', /Cannot read .*none\.avdl/],
  ["protocol P { int f() oneway; }", /one-way message f has a response/],
  [`protocol P { record R { ${"array<".repeat(5000)}`, /nested over 200 deep/],
  ['{"protocol": "P",}', /a\.avdl is not valid JSON/],
  ["", /declares no protocol and no type/],
])("%j is refused with its cause", async (text, message) => {
  await expect(readProtocol(filesOf({ "a.avdl": text }))).rejects.toMatchObject({
    code: "ERR_AVRO_PROTOCOL",
    message: expect.stringMatching(message),
  });
});

test("damaged IDL gives a protocol or a clear error", () => {
  const text = readFileSync(SHOP, "utf8").replace(/import .*|example[.](geo|common)[.]\w+/g, (part) =>
    part.startsWith("import") ? "" : "Line",
  );
  const place = fc.nat(text.length);
  const property = fc.property(place, fc.nat(20), place, (start, length, from) => {
    try {
      withoutIdl(text.slice(0, start) + text.slice(from, from + 5) + text.slice(start + length));
    } catch (error) {
      expect(error.code).toBe("ERR_AVRO_PROTOCOL");
    }
  });
  expect(Object.keys(withoutIdl(text).messages)).toEqual(["place", "find", "cancel", "error"]);
  fc.assert(property, seeded);
});
