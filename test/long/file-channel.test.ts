import { expect, test } from "vitest";
import { checkPowerCuts } from "../agent/channels/power-cuts.ts";

test("after a power cut at any write, the channel holds what was acknowledged, and cursors agree", async () => {
  expect(await checkPowerCuts(30)).toBeGreaterThan(1000);
});
