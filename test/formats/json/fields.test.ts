import fc from "fast-check";
import { expect, test } from "vitest";
import { appendQuoted } from "../../../src/formats/json/escapes.ts";
import { JsonFields } from "../../../src/formats/json/fields.ts";
import { ByteBuilder } from "../../../src/formats/spans/builder.ts";
import { ByteSpan } from "../../../src/formats/spans/span.ts";

const RUNS = { seed: 21, numRuns: 300 };

/** The text lies between bytes that would complete it, if they were read. */
function read(text, paths = []) {
  const json = new JsonFields();
  const fields = paths.map((path) => json.want(path));
  const bytes = Buffer.from(`{"${text}0"}}`);
  if (!json.scan(new ByteSpan().set(bytes, 2, bytes.length - 4))) return undefined;
  return fields.map((field) => json.textOf(field)?.toString());
}

test.each([
  [
    '{"a":"x","b":{"c":{"d":1}}}',
    ["a", "b.c.d", "b.c", "b.d", "c"],
    ["x", "1", '{"d":1}', undefined, undefined],
  ],
  ['{"a.b":1,"k":{"app.io/name":"n"}}', ["a.b", "k.app.io/name"], ["1", "n"]],
  ['{"id":18446744073709551615,"x":1.50e+3}', ["id", "x"], ["18446744073709551615", "1.50e+3"]],
  ['{"a":null,"b":"null","c":false,"d":""}', ["a", "b", "c", "d"], [undefined, "null", "false", ""]],
  ['{"a":1,"a":2}', ["a", "a"], ["2", "2"]],
  ['{"l":[{"a":1}],"o":{"a":2}}', ["a", "l.a", "l"], [undefined, undefined, '[{"a":1}]']],
  ['{"\\u0061":"\\ud83d\\ude00\\n\\u00e9\\u20ac\\/"}', ["a"], ["😀\né€/"]],
  ['\ufeff { "a" : "raw\ttab" } \r\n', ["a"], ["raw\ttab"]],
])("%s", (text, paths, values) => expect(read(text, paths)).toEqual(values));

test("a field is not carried over from an earlier text, or from a broken one", () => {
  const json = new JsonFields();
  const field = json.want("a");
  for (const text of ['{"b":1}', '{"a":1,']) {
    json.scan(ByteSpan.of('{"a":1}'));
    json.scan(ByteSpan.of(text));
    expect(json.textOf(field)).toBeUndefined();
  }
});

test("nesting past 500 levels is refused, however deep", () => {
  const nested = (depth) => `{"a":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
  expect([500, 501, 200_000].map((depth) => read(nested(depth)))).toEqual([[], undefined, undefined]);
});

test("it takes what JSON.parse takes, with a character changed or cut off", () => {
  const character = fc.constantFrom("", ...'{}[]",:\\u0-+.eEtn ');
  const property = fc.property(
    fc.jsonValue({ maxDepth: 2 }),
    fc.nat(),
    character,
    fc.boolean(),
    (value, place, other, cuts) => {
      const whole = JSON.stringify({ value });
      const at = place % whole.length;
      const text = whole.slice(0, at) + other + (cuts ? "" : whole.slice(at + 1));
      let isObject = false;
      try {
        isObject = JSON.parse(text)?.constructor === Object;
      } catch {}
      expect(read(text) !== undefined, text).toBe(isObject);
    },
  );
  fc.assert(property, { ...RUNS, numRuns: 1000 });
});

test("any string is written as JSON.stringify does, and read back, also with every character escaped", () => {
  const property = fc.property(
    fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: "binary-ascii" })),
    (text) => {
      const out = new ByteBuilder();
      appendQuoted(out, ByteSpan.of(text));
      expect(out.content().toString()).toBe(JSON.stringify(text));
      const escaped = text.replace(
        /[\s\S]/g,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
      );
      expect(read(`{"a":${out.content()},"b":"${escaped}"}`, ["a", "b"])).toEqual([text, text]);
    },
  );
  fc.assert(property, RUNS);
});
