import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { howdah, projectRoot } from "../../harness/process.ts";
import manifest from "../../package.json" with { type: "json" };
import { pages } from "./manual.ts";

/** Each import's values and types, and each command's flags. */
const surface = new Map<string, string[]>();

function exportsOf(source: string) {
  const listed = [...source.matchAll(/^export (type )?\{([^}]*)\}/gm)].flatMap(([, type = "", names]) =>
    names.match(/\w[\w ]*/g).map((name) => type + name.trim().replace(/\w+ as /, "")),
  );
  const declared = [...source.matchAll(/^export (function|const|class|type|interface) (\w+)/gm)].map(
    ([, kind, name]) => (kind === "type" || kind === "interface" ? `type ${name}` : name),
  );
  return [...listed, ...declared];
}

/** The names that a help text lists, each at the start of a line. */
async function listedBy(args: string[], pattern: RegExp) {
  const { stdout } = await howdah(args);
  return [...new Set(stdout.match(pattern)?.flatMap((names) => names.split(", ")))];
}

beforeAll(async () => {
  for (const [path, { default: built }] of Object.entries(manifest.exports)) {
    if (!built) continue;
    const source = readFileSync(join(projectRoot, built.replace("dist", "src").replace(/js$/, "ts")), "utf8");
    expect(source).not.toMatch(/^export (type )?\*/m);
    surface.set(`howdah${path.slice(1)}`, exportsOf(source));
  }
  for (const command of await listedBy(["--help"], /(?<=^ {2})[a-z-]+/gm)) {
    const flags = await listedBy([command, "--help"], /(?<=^\s{1,2}\[?)-[\w-]+(, -[\w-]+)*/gm);
    surface.set(
      `howdah ${command}`,
      flags.filter((flag) => flag !== "-h" && flag !== "--help"),
    );
  }
});

test("the exports and flags are those that are promised", async () => {
  const lines = [...surface].flatMap(([owner, names]) => [
    owner,
    ...names.toSorted().map((name) => `  ${name}`),
  ]);
  await expect(`${lines.join("\n")}\n`).toMatchFileSnapshot("public-names.txt");
});

test("the user docs show each exported name and each flag, as code", () => {
  const code = pages
    .filter(({ path }) => !["docs/architecture.md", "docs/testing.md"].includes(path))
    .flatMap(({ text, blocks }) => [
      ...blocks.map((block) => block.text),
      ...(text.match(/`[^`\n]+`/g) ?? []),
    ]);
  const words = new Set(code.join(" ").match(/-*\w[\w-]*/g));
  const names = [...surface.values()].flat().map((name) => name.replace("type ", ""));
  expect(names.filter((name) => !words.has(name))).toEqual([]);
});
