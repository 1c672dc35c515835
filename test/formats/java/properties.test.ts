import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseProperties, readProperties } from "../../../src/formats/java/properties.ts";
import { tempDir } from "../../support/temp.ts";

const text = "a = 1\n# no\n! no\nb:2 # kept\n\nc one \\\n   two\n__proto__=\\u00e9\\d\na=";
const entries = [
  { key: "a", value: "1", line: 1 },
  { key: "b", value: "2 # kept", line: 4 },
  { key: "c", value: "one two", line: 6 },
  { key: "__proto__", value: "éd", line: 8 },
  { key: "a", value: "", line: 9 },
];

test.each([
  ["LF", text],
  ["CRLF", text.replaceAll("\n", "\r\n")],
  ["CR", text.replaceAll("\n", "\r")],
  ["a BOM", `\ufeff${text}`],
])("reads entries and their lines from a file with %s", (_, content) => {
  expect(parseProperties(content)).toMatchObject(entries);
});

test("names the file that is missing or has a broken escape", async () => {
  const path = join(tempDir(), "flume.conf");
  await expect(readProperties(path)).rejects.toThrow(/Cannot read .*flume.conf.*no such file/);
  writeFileSync(path, "dir = C:\\users");
  await expect(readProperties(path)).rejects.toThrow(/Cannot read .*flume.conf.*unicode/i);
});
