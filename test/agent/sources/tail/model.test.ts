import { expect, test } from "vitest";
import { seedsFrom, simulateHistories } from "./model.ts";

test("through random histories of rotations, stops and kills, each line arrives once", async () => {
  expect(await simulateHistories(seedsFrom(1, 200))).toBe("");
});
