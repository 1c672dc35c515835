import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { byPath, itemSpool } from "../../src/cli/dfs/item-spool.ts";
import { Spool } from "../../src/cli/dfs/spool.ts";
import { Stats } from "../../src/hdfs/stats.ts";
import { tempDir } from "../support/temp.ts";

/** Several runs, and a part of one. */
const COUNT = 45_001;
const values = Array.from({ length: COUNT }, (_, at) => [(at * 7919) % 1000, `é\n${at}`]);
const same = (value) => value;

function spoolOf(compare) {
  const spool = new Spool({ compare, pack: same, unpack: same });
  for (const value of values) spool.add(value);
  return spool;
}

afterEach(() => vi.unstubAllEnvs());

test("values come back as they were added, or sorted with equals in that order, and no file is left", () => {
  const folder = tempDir();
  vi.stubEnv("TMPDIR", folder);
  const compare = (one, other) => one[0] - other[0];
  const [plain, sorted] = [spoolOf(undefined), spoolOf(compare)];
  expect(readdirSync(folder)).toEqual([]);
  expect([plain.length, [...plain].join() === values.join()]).toEqual([COUNT, true]);
  expect([...sorted].join() === values.toSorted(compare).join()).toBe(true);
});

test("with nowhere to write, the error says what to do", () => {
  vi.stubEnv("TMPDIR", join(tempDir(), "missing"));
  expect(() => spoolOf(undefined)).toThrow(/ENOENT.*Set TMPDIR/);
});

test("an item is the same after its time on disk", () => {
  const status = { length: 2 ** 40, owner: "a", group: "b", modificationTime: 5, accessTime: 6, flags: 1 };
  const itemAt = (path, fileType) => {
    const stats = new Stats(path, { ...status, fileType, permission: { perm: 0o1750 }, blocksize: 7 });
    return { fs: { uri: fileType }, path, shown: `hdfs://x${path}`, policy: "XOR", stats };
  };
  const items = [itemAt("/a b", "IS_DIR"), itemAt("/a!", "IS_FILE"), itemAt("/a+", "IS_SYMLINK")];
  const spool = itemSpool(byPath);
  for (const item of items) spool.add(item);
  for (let count = 0; count < COUNT / 2; count++) spool.add(items[2]);
  const view = ({ stats, ...item }) => {
    const { path, name, size, mode, owner, group, mtime, atime, blockSize, hasAcl } = stats;
    return [
      item,
      path,
      name,
      size,
      mode,
      owner,
      group,
      mtime,
      atime,
      blockSize,
      hasAcl,
      stats.isFile(),
      stats.isDirectory(),
    ];
  };
  const [first, second, third] = spool;
  expect(first.stats).not.toBeInstanceOf(Stats);
  // As in a URI, a blank is %20, which comes after the !.
  expect([first, second, third].map(view)).toEqual([items[1], items[0], items[2]].map(view));
});
