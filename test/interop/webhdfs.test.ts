import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { howdah } from "../../harness/process.ts";
import { namespaceSuite } from "../hdfs/namespace-suite.ts";
import { webHdfsSuite } from "../hdfs/webhdfs/suite.ts";
import { tempDir } from "../support/temp.ts";

async function hadoop() {
  const { confDir, httpPorts } = await sharedHdfs();
  return { confDir, webhdfsUri: `webhdfs://127.0.0.1:${httpPorts[0]}` };
}

describe("files", () => webHdfsSuite(hadoop));
describe("names and attributes", () => namespaceSuite(hadoop));

test("the shell needs only the address", async () => {
  const [folder, local] = [`${(await hadoop()).webhdfsUri}/shell-${randomUUID()}`, join(tempDir(), "local")];
  writeFileSync(local, "one\ntwo\n");
  async function dfs(...args) {
    const { code, stdout, stderr } = await howdah(["dfs", ...args]);
    expect(code, stderr).toBe(0);
    return stdout;
  }
  await dfs("-mkdir", folder);
  await dfs("-put", local, folder);
  await dfs("-truncate", "-w", "4", `${folder}/local`);
  expect(await dfs("-cat", `${folder}/*`)).toBe("one\n");
  expect(await dfs("-ls", "-C", folder)).toBe(`${folder}/local\n`);
  expect(await dfs("-rm", "-r", folder)).toBe(`Deleted ${folder}\n`);
});
