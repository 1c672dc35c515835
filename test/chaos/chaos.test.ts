import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { tempDir } from "../support/temp.ts";
import { CLEAN, runChaos } from "./chaos.ts";
import { Checker } from "./checker.ts";
import { clusters } from "./clusters.ts";
import { linesOf, storedAs } from "./events.ts";
import { QUICK_FAULTS } from "./faults.ts";
import { chain } from "./topology.ts";

test("each line is stored once and in order through one of every quick fault", {
  timeout: 300_000,
}, async () => {
  await using cluster = await clusters.embedded();
  const topology = chain({ rotations: ["rename", "rename", "kubelet"], traces: true });
  const options = { seed: 1, lines: 200_000, times: 1, faults: QUICK_FAULTS, topology };
  expect((await runChaos({ cluster, dir: tempDir(), ...options })).verdict).toEqual(CLEAN);
});

const mix = { traces: true, badEvents: false };
const text = (...numbers) => Buffer.from(numbers.map((number) => `${storedAs(number, mix)}\n`).join(""));

test("the checker sees each kind of failure", async () => {
  const checker = new Checker(mix, () => 0);
  await checker.read("1", Buffer.concat([text(0, 1, 1, 5, 2), text(3).subarray(9)]));
  await checker.read("2.tmp", text(6, 7).subarray(0, -1));
  await checker.read("3.gz", gzipSync(text(8)).subarray(0, 15));
  await checker.excuse("4.tmp", text(9));
  expect(checker.verdict(10)).toEqual({ lost: 4, duplicated: 1, torn: 3, outOfOrder: 1, tmpFiles: 1 });
});

test("the checker sees a stack trace that was split", async () => {
  const checker = new Checker(mix);
  const [first, ...trace] = linesOf(0, mix);
  await checker.read("1", Buffer.from(`${first}\n${trace.join("|")}\n`));
  expect(checker.verdict(1)).toMatchObject({ lost: 1, torn: 2 });
});
