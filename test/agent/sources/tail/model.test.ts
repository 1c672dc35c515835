import { expect, test, vi } from "vitest";
import { playHistories } from "./model.ts";

// Each of the hundreds of starts would run the flock command. The socket still locks the position file.
vi.mock("../../../../src/journal/flock.ts", async () => ({
  flockFolder: (await import("node:fs/promises")).opendir,
}));

test("through random histories of rotations, stops and kills, each line arrives once", async () => {
  expect((await playHistories(1, 200)).join("\n\n")).toBe("");
});
