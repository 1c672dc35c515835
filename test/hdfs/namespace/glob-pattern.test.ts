import { expect, test } from "vitest";
import { compileName, expandBraces } from "../../../src/hdfs/namespace/glob-pattern.ts";

test("braces expand, nested and across folders", () => {
  expect(expandBraces("/{a,b/{c,}}x,[{]\\{")).toEqual(["/ax,[{]\\{", "/b/cx,[{]\\{", "/b/x,[{]\\{"]);
});

test.each([
  ["/logs/{,old}", ["/logs/old"]],
  ["/logs/{.,..,old}/x", ["/logs/old/x"]],
  ["{,}", []],
  ["/logs{,.old}/", ["/logs/", "/logs.old/"]],
  ["../{a/,/b}", ["../a/", "..//b"]],
])("no choice in %s stands for the folder above it", (pattern, expanded) => {
  expect(expandBraces(pattern)).toEqual(expanded);
});

test.each(["{a", "[a", "a\\", "{a,b}".repeat(30)])("%s is refused", (pattern) => {
  expect(() => expandBraces(pattern)).toThrow(/Illegal file pattern/);
});

test.each([
  ["*", ".hidden", true],
  ["*.log", "a.log.tmp", false],
  ["a*b*", "aXbb", true],
  ["?", "😀", true],
  ["[a-c][!0-9]", "bx", true],
  ["[^a]", "a", false],
  ["(a)+\\**", "(a)+*z", true],
  [`${"*a".repeat(40)}b`, "a".repeat(200), false],
])("%s against %s", (pattern, name, matches) => {
  expect(compileName(pattern)(name)).toBe(matches);
});

test("a name with no wildcard needs no listing", () => {
  expect(compileName("a\\*b")).toBe("a*b");
});
