import { expect, test } from "vitest";
import { HowdahError } from "../../src/base/errors.ts";
import { fuzz } from "../fuzz/fuzz.ts";
import { judge } from "../fuzz/judge.ts";
import { targets } from "../fuzz/targets/index.ts";
import { tempDir } from "../support/temp.ts";

test.each(Object.entries(targets))(
  "the samples that %s is fuzzed from are valid",
  async (_, { samples, run }) => {
    expect(samples.length).toBeGreaterThan(0);
    for (const sample of samples) await run(Buffer.from(sample), tempDir());
  },
);

test("only an error of ours, in words of ours, counts as a refusal", async () => {
  const problemOf = async (error) =>
    (await judge({ run: () => Promise.reject(error) }, Buffer.of(0), "")).problem;
  expect(await problemOf(new HowdahError("ERR_X", "It is cut short."))).toBeUndefined();
  expect(await problemOf(new RangeError("No"))).toMatch(/RangeError/);
  expect(await problemOf(new HowdahError("ERR_X", "Bad: Maximum call stack size exceeded"))).toMatch(/stack/);
});

test("a seeded minute of fuzzing finds no crash, hang or unexplained error", async () => {
  const { counts, finds } = await fuzz({ seconds: 60, seed: 8020, names: Object.keys(targets) });
  expect(finds.map(({ target, problem }) => `${target}: ${problem}`)).toEqual([]);
  expect([...counts].filter(([, { inputs }]) => inputs === 0)).toEqual([]);
});
