import { expect, test } from "vitest";
import { howdah, projectRoot, run } from "../../harness/process.ts";

test("types follow from a protocol literal and from `howdah avro-types`, and the mail example has no type error", async () => {
  for (const file of ["shop.avdl", "names.avsc"]) {
    const out = `test/avro/types/${file.replace(/\w+$/, "gen.ts")}`;
    const written = await howdah(["avro-types", `test/avro/idl/files/${file}`, "--out", out], {
      cwd: projectRoot,
    });
    expect(written).toMatchObject({ code: 0, stderr: "" });
  }
  const outcome = await run("npx", ["tsc", "--project", "test/avro/types"], { cwd: projectRoot });
  expect(outcome).toMatchObject({ code: 0, stdout: "" });
});
