import fc from "fast-check";
import { expect, test } from "vitest";
import { lostBackslash } from "../../../src/agent/config/backslashes.ts";
import { parseProperties } from "../../../src/formats/java/properties.ts";
import { JavaPattern } from "../../../src/formats/java/regex/pattern.ts";
import { avroSource } from "../support.ts";
import { flowWith, intercepted, problemsOf, taildir } from "./support.ts";

const r = String.raw;

test.each([
  [r`\d{16}`, "error", r`\\d{16}`],
  [r`^\[\w+\]\s\/\\d`, "error", r`^\\[\\w+\]\\s\/\\d`],
  [r`a\|b\.c`, "error", r`a\\|b\\.c`],
  [r`[a\-z]`, "error", r`[a\\-z]`],
  [r`[\^a\]]`, "error", r`[\\^a\\]]`],
  [r`(a)\1`, "error", r`(a)\\1`],
  [r`\Qa.b\E`, "error", r`\\Qa.b\\E`],
  [r`\t`, "error", r`\\t`],
  [r`end\ `, "error", r`end\\x20`],
  [r`(?x)a\#`, "error", r`(?x)a\\#`],
  [r`app\.log`, "warning", r`app\\.log`],
])("%s is an %s, and should be %s", (written, severity, mended) => {
  expect(lostBackslash(written, "pattern")).toMatchObject({ severity, mended });
});

test.each([r`a\/b`, r`a\:b\=c\"\-\#`, r`\\d\\.`, r`a\tb`, "\\u00e9", r`[\.\*\(a\-]`, r`\\\.`])(
  "%s passes",
  (written) => {
    expect(lostBackslash(written, "pattern")).toBeUndefined();
  },
);

test("a pattern with single backslashes, once mended, matches what its writer meant", () => {
  const piece = fc.constantFrom(
    ...r`a 1 \d \s \. \/ \[ \] \( \) \* \- \| \$ [a\-c] [\.1] [^\]] \w+`.split(" "),
  );
  const text = fc.string({ unit: fc.constantFrom(..."abd1 ./[]()*-|$"), maxLength: 4 });
  const means = (pieces, texts) => {
    const meant = pieces.join("");
    const mended = lostBackslash(meant, "pattern")?.mended ?? meant;
    expect(lostBackslash(mended, "pattern")).toBeUndefined();
    const [read, wanted] = [new JavaPattern(parseProperties(`k=${mended}`)[0].value), new RegExp(meant)];
    expect(texts.map((each) => read.test(each))).toEqual(texts.map((each) => wanted.test(each)));
  };
  const pieces = fc.array(piece, { minLength: 1, maxLength: 3 });
  fc.assert(fc.property(pieces, fc.array(text, { minLength: 20, maxLength: 20 }), means), { seed: 1 });
});

test.each([
  ["interceptors.i.searchPattern", intercepted({ type: "search_replace", searchPattern: r`\d` })],
  ["interceptors.i.regex", intercepted({ type: "regex_filter", regex: r`\d` })],
  ["interceptors.i.matching", intercepted({ type: "remove_header", matching: r`\d` })],
  ["includePattern", { source: { type: "spooldir", spoolDir: "/x", includePattern: r`\d` } }],
  ["format.regex", { source: { type: "syslogudp", port: 0, "format.regex": r`\d` } }],
  ["ipFilterRules", { source: { ...avroSource, ipFilter: true, ipFilterRules: r`\d` } }],
  ["multiline.startPattern", { source: { type: "exec", command: "true", "multiline.startPattern": r`\d` } }],
  ["filegroups.g", { source: { ...taildir, "filegroups.g": r`\d` } }],
])("%s shows the line as it should be", async (key, parts) => {
  const name = `a.sources.r.${key}`;
  expect(await problemsOf(parts)).toEqual([
    r`error: ${name} loses the backslash of \d when the file is read, which changes its meaning. Write: ${name} = \\d`,
  ]);
});

test("it is found in a key that a pattern refers to, in a replacement, and where nothing is left", async () => {
  const referring = flowWith(intercepted({ type: "regex_filter", regex: "^${card}" }));
  expect(await problemsOf(`${referring}\ncard = \\d{16}`)).toEqual([
    expect.stringContaining(r`Write: card = \\d{16}`),
  ]);
  const dollar = intercepted({ type: "search_replace", searchPattern: "(a)", replaceString: r`\$1` });
  expect(await problemsOf(dollar)).toEqual([expect.stringMatching(/^error.*replaceString = \\\\\$1$/)]);
  const tab = intercepted({ type: "regex_filter", regex: r`\t`, excludeEvents: true });
  expect(await problemsOf(tab)).toEqual([expect.stringMatching(/^error.*regex = \\\\t$/)]);
});
