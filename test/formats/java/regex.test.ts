import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { JavaPattern } from "../../../src/formats/java/regex/pattern.ts";
import { regexCases } from "./regex-cases.ts";

test.each(regexCases)("%j on %j", (pattern, text, marked) => {
  expect(new JavaPattern(pattern).replacer("<$0>")(text)).toBe(marked);
});

test("groups keep Java's numbers beside possessive quantifiers", () => {
  expect(new JavaPattern("(a)++(b)?+(c)").find("aac")).toEqual(["aac", "a", undefined, "c"]);
});

test("a replacement has Java's groups and quoting", () => {
  const pattern = new JavaPattern("(?<first>a)(b)");
  expect(pattern.replacer(`$2$\{first}$10\\$&`)("ab")).toBe("baa0$&");
  expect(() => pattern.replacer("$3")).toThrow("$3 is no group");
  expect(() => pattern.replacer("5 $")).toThrow("$ needs a backslash");
});

test.each([
  ["\\Ga", "the end of the last match"],
  ["\\N{DIGIT ONE}", "given by name"],
  ["\\p{InRunic}", "the class \\p{InRunic}"],
  ["*.log", "nothing to repeat"],
  ["(a", "a ( has no )"],
  ["[a", "a [ has no ]"],
  ["\\y", "\\y means nothing"],
  ["(".repeat(100_000), "nests more than"],
])("refuses bad pattern %#", (pattern, message) => {
  expect(() => new JavaPattern(pattern)).toThrow(message);
});

test("any text is a pattern or a clear error, and matches itself when quoted", () => {
  const syntax = fc.string({ unit: fc.constantFrom(..."ab1\\()[]{}?*+|^$.-&<>=!,:ikpQx😀") });
  fc.assert(
    fc.property(syntax, (text) => {
      expect(new JavaPattern(`\\Q${text}\\E`).matches(text)).toBe(true);
      try {
        new JavaPattern(text);
      } catch (error) {
        expect(error.code).toBe("ERR_PATTERN");
      }
    }),
    seeded,
  );
});

test.each(["(a)?\\1", "(?:(a)|b)\\1", "(a)|\\1", "(a\\1)", "(?!(a))\\1", "(a){0,2}\\1", "(a*)+\\1"])(
  "refuses %s, whose reference would not fail where Java's does",
  (pattern) => expect(() => new JavaPattern(pattern)).toThrow("a back reference to group 1"),
);

test.each(["(?:(a)|b)+", "(?:(a)?b){2}", "(a*)+b", "(a|)*b"])(
  "%s matches, but its group is refused",
  (text) => {
    const pattern = new JavaPattern(text);
    expect(pattern.test("abb")).toBe(true);
    expect(() => pattern.replacer("$1")).toThrow("group 1 is in a repeat");
  },
);

test.each([
  ["(?:(a|b)c)+", "acbc", "b"],
  ["(?:(a)\\1)*", "aa", "a"],
  ["(?:([^,]*),){2}", "a,,", ""],
  ["x(.*)?", "x", ""],
])("the group of %s is Java's", (text, input, group) => {
  const pattern = new JavaPattern(text);
  expect([pattern.problemOfGroups([1]), pattern.find(input)[1]]).toEqual([undefined, group]);
});

test.each(["(?:a*?)+", "(|a)*", "(a??b?){1,3}"])(
  "refuses %s, which Java ends at an empty round",
  (pattern) => {
    expect(() => new JavaPattern(pattern)).toThrow("tries an empty match first");
  },
);
