import { expect, test } from "vitest";
import { keyReference } from "../../../scripts/key-reference.ts";

test("docs/keys.md lists the keys that the components have", async () => {
  await expect(await keyReference()).toMatchFileSnapshot("../../../docs/keys.md");
});
