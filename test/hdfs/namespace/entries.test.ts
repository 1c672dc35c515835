import { expect, test } from "vitest";
import { listPages } from "../../../src/hdfs/namespace/entries.ts";

async function listed(...names) {
  const partialListing = names.map((name) => ({ path: Buffer.from(name), permission: { perm: 0o644 } }));
  const namenode = { getListing: async () => ({ dirList: { partialListing, remainingEntries: 0 } }) };
  const paths = [];
  for await (const page of listPages({ namenode }, "/in", {})) paths.push(...page.map(({ path }) => path));
  return paths;
}

test("each name of a page is decoded as it would be alone", async () => {
  const names = ["\ufeffa", ".a", "...", "é", [0x61, 0xe2, 0x82], [0xac], "日本語🐘", "a\nb"];
  expect(await listed(...names)).toEqual(names.map((name) => `/in/${Buffer.from(name)}`));
  expect(await listed()).toEqual([]);
});

test.each([".", "..", "/", "a/b", "a\0"])("the name %j is refused among sound ones", async (name) => {
  await expect(listed("a", name, "z")).rejects.toThrow(`impossible name ${JSON.stringify(name)}`);
});
