import { expect, test } from "vitest";
import { projectRoot, run } from "../../harness/process.ts";

test("types follow from a protocol literal, and the mail example has no type error", async () => {
  const outcome = await run("npx", ["tsc", "--project", "test/avro/types"], { cwd: projectRoot });
  expect(outcome).toMatchObject({ code: 0, stdout: "" });
});
