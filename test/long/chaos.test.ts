import { describe, expect, test } from "vitest";
import { CLEAN, LONGEST_STALL_MS, runChaos } from "../chaos/chaos.ts";
import { clusters } from "../chaos/clusters.ts";
import { KILLS } from "../chaos/faults.ts";
import { chain } from "../chaos/topology.ts";
import { tempDir } from "../support/temp.ts";

describe.each([
  ["embedded", 1],
  ["hadoop", 2],
])("on the %s cluster", (kind, seed) => {
  test("each line is stored or set aside once through one of every fault, and the flow goes on", async () => {
    await using cluster = await clusters[kind]();
    const outcome = await runChaos({ cluster, dir: tempDir(), seed, lines: 100_000, times: 1 });
    expect(outcome).toMatchObject({ verdict: CLEAN, afterReplay: CLEAN });
    expect(outcome.setAside).toBeGreaterThan(10);
    expect(outcome.longestStall.ms, outcome.longestStall.fault).toBeLessThan(LONGEST_STALL_MS);
  });
});

test("the same checker fails Flume", async () => {
  await using cluster = await clusters.embedded();
  const topology = chain({ rotations: ["never", "never", "never"] });
  const options = { seed: 1, lines: 300_000, times: 2, faults: KILLS, topology, make: "flume" };
  const { duplicated, tmpFiles } = (await runChaos({ cluster, dir: tempDir(), ...options })).verdict;
  expect(duplicated + tmpFiles).toBeGreaterThan(0);
});
