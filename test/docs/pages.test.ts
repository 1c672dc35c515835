import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join, posix } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../../harness/process.ts";
import { page, pages } from "./manual.ts";

function resolves(from: string, link: string) {
  const [file, anchor] = link.split("#");
  const target = file === "" ? from : posix.join(posix.dirname(from), file);
  return anchor === undefined
    ? existsSync(join(projectRoot, target))
    : page(target)?.anchors.includes(anchor);
}

test("each link leads to a file of the project, and to a heading that it has", () => {
  const links = pages.flatMap(({ path, links }) => links.map((link) => [path, link] as const));
  expect(links.length).toBeGreaterThan(pages.length);
  expect(links.filter(([path, link]) => !resolves(path, link))).toEqual([]);
});

test("each path in the project that a page names exists", () => {
  const paths = pages.flatMap(
    ({ text }) => text.match(/(?<=`)(src|test|examples|scripts|bench|harness)\/[\w./-]*(?=`)/g) ?? [],
  );
  expect(paths).toContain("test/fixtures/");
  expect(paths.filter((path) => !existsSync(join(projectRoot, path)))).toEqual([]);
});

test("the README's table lists each page", () => {
  const listed = page("README.md").text.match(/(?<=^\| \[.*\]\()docs\/[\w-]+\.md/gm);
  expect(["README.md", ...listed].sort()).toEqual(pages.map(({ path }) => path).sort());
});

test("formats.md names each versioned fixture, and a test opens each that it names", () => {
  const table = /^\| Format \|[\s\S]*?\n\n/m.exec(page("docs/formats.md").text)[0];
  const rows = table.trim().split("\n").slice(2);
  const named = rows.flatMap((row) => row.split("|")[3].replaceAll("`", "").trim().split(", "));
  const fixtures = readdirSync(join(projectRoot, "test/fixtures"), { recursive: true });
  expect(fixtures).toEqual(expect.arrayContaining(named));
  expect(fixtures.filter((path) => /-v\d+(\.\w+)?$/.test(path) && !named.includes(path))).toEqual([]);

  const tests = readdirSync(join(projectRoot, "test"), { recursive: true })
    .filter((path) => path.endsWith(".test.ts") && !path.startsWith("docs"))
    .map((path) => readFileSync(join(projectRoot, "test", path), "utf8"))
    .join("\n");
  const isOpened = (path) => new RegExp(`fixture.*\\b${basename(path)}`).test(tests);
  expect(named.filter((path) => !isOpened(path))).toEqual([]);
});
