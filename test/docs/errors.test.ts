import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../../harness/process.ts";
import { page, pages } from "./manual.ts";

/** Node's own codes, which the source looks for and never raises. */
const NODE_CODES = ["ERR_INVALID_ARG_VALUE", "ERR_SCRIPT_EXECUTION_TIMEOUT", "ERR_TLS_CERT_ALTNAME_INVALID"];

const source = readdirSync(join(projectRoot, "src"), { recursive: true })
  .filter((path) => path.endsWith(".ts"))
  .map((path) => readFileSync(join(projectRoot, "src", path), "utf8"))
  .join("\n");
const codes = [...new Set(source.match(/(?<=")ERR_[A-Z0-9_]+(?=")/g))].filter(
  (code) => !NODE_CODES.includes(code),
);
const rows = page("docs/errors.md").text.match(/^\| `ERR_.*/gm);

test("errors.md has one row for each code in the source, and no other", () => {
  expect(rows.map((row) => /ERR_\w+/.exec(row)[0]).sort()).toEqual(codes.sort());
});

test("each row says what the code means and what to do", () => {
  expect(rows.filter((row) => !/^\| `\w+` \| [^|]+ \| [^|]+ \|$/.test(row))).toEqual([]);
});

test("no page names a code that does not exist", () => {
  const named = pages.flatMap(({ text }) => text.match(/\bERR_\w+/g) ?? []);
  expect(named.filter((code) => !codes.includes(code))).toEqual([]);
});
