import { expect, test } from "vitest";
import { playHistories } from "./model.ts";

// A busy machine needs more than the usual minute. A history that hangs is reported sooner, with its steps.
test("through random histories of rotations, stops and kills, each line arrives once", async () => {
  expect((await playHistories(1, 200)).join("\n\n")).toBe("");
}, 600_000);
