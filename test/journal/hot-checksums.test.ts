import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { run } from "../../harness/process.ts";
import { tempDir } from "../support/temp.ts";

test("checksums stay right once the bundled code is hot", async () => {
  const outfile = join(tempDir(), "hot.cjs");
  const entryPoints = [new URL("hot-checksums.ts", import.meta.url).pathname];
  await build({ entryPoints, outfile, bundle: true, platform: "node", minifySyntax: true });
  expect(await run(process.execPath, [outfile])).toMatchObject({ code: 0, stdout: "0\n" });
});
