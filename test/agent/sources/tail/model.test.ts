import { expect, test } from "vitest";
import { playHistories } from "./model.ts";

test("through random histories of rotations, stops and kills, each line arrives once", async () => {
  expect((await playHistories(1, 200)).join("\n\n")).toBe("");
});
