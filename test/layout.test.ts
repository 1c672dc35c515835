/** The type check covers only src/, and `npm test` loads no interop test, long test or benchmark. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../harness/process.ts";

const filesIn = (folder: string) =>
  readdirSync(join(projectRoot, folder), { recursive: true, encoding: "utf8" })
    .map((name) => join(folder, name))
    .filter((file) => /\.(ts|mjs)$/.test(file) && !file.startsWith("test/fixtures/"));

/** Imports, and paths that start at the file's folder. One with a variable in it counts as far as its last slash. */
const RELATIVE = [
  /^(?:import |(?:import|export|\}).* from )"(\.[^"]*)"/gm,
  /\b(?:import|vi\.mock)\("(\.\.[^"]*)"/g,
  /new URL\(\s*["`]([^"`$]*)(?:["`]|(?<=\/)\$[^`]*`),\s*import\.meta\.url/g,
  /join\(import\.meta\.dirname, "([^"]*)"/g,
];
const FROM_ROOT = [/join\(projectRoot, "([^"]*)"/g, /\$\{projectRoot\}([\w./-]+)/g];

const references = ["test", "bench", "harness"].flatMap(filesIn).flatMap((file) => {
  const text = readFileSync(join(projectRoot, file), "utf8");
  const paths = (patterns: RegExp[], from: string) =>
    patterns.flatMap((pattern) => [...text.matchAll(pattern)].map(([, path]) => join(from, path)));
  return [...paths(RELATIVE, dirname(file)), ...paths(FROM_ROOT, "")].map((target) => ({ file, target }));
});

test("each relative import and fixture path leads to a file", () => {
  expect(references).toContainEqual({ file: "test/layout.test.ts", target: "harness/process.ts" });
  const written = references.filter(({ target }) => !target.endsWith(".gen.ts"));
  expect(written.filter(({ target }) => !existsSync(join(projectRoot, target)))).toEqual([]);
});

test("the benchmarks and the harness use nothing in test/", () => {
  const outside = references.filter(({ file }) => !file.startsWith("test/"));
  expect(outside.filter(({ target }) => target.startsWith("test/"))).toEqual([]);
});

test("no unit test mocks a module, which would outlast its file", () => {
  const files = filesIn("test").filter((file) => !/^test\/(interop|long)\//.test(file));
  const mocks = (file) => /\bvi\.(mock|doMock)\(/.test(readFileSync(join(projectRoot, file), "utf8"));
  expect(files.filter(mocks)).toEqual([]);
});

test("each folder of unit tests has its twin in src/", () => {
  const folders = filesIn("test")
    .filter((file) => file.endsWith(".test.ts"))
    .map((file) => relative("test", dirname(file)))
    .filter((folder) => !/^(chaos|docs|fuzz|interop|long)\b/.test(folder));
  expect([...new Set(folders)].filter((folder) => !existsSync(join(projectRoot, "src", folder)))).toEqual([]);
});
