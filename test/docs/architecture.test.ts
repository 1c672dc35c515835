import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { projectRoot } from "../../harness/process.ts";
import { sinkTypes } from "../../src/agent/config/catalog.ts";
import { eventually, runFlow } from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";
import { page, textOf } from "./manual.ts";

const paths = page("docs/architecture.md").text.match(/(?<=`)(?!howdah\/)[a-z]+\/[\w./-]*(?=`)/g);

test("each path that the page names exists", () => {
  expect(paths).toContain("src/hdfs/lease.ts");
  expect(paths.filter((path) => !existsSync(join(projectRoot, path)))).toEqual([]);
});

test.each(["src", "src/agent"])("the page names each folder of %s", (parent) => {
  const folders = readdirSync(join(projectRoot, parent), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => `${parent}/${name}/`);
  expect(folders.filter((folder) => !paths.includes(folder))).toEqual([]);
});

test("the page's sink works, given a row in the catalog", async () => {
  const file = join(tempDir(), "stdout.ts");
  const code = textOf("architecture.md#adding-a-sink ts");
  writeFileSync(file, code.replaceAll('"../', `"${join(projectRoot, "src/agent")}/`));
  sinkTypes.types.push({ alias: "stdout", load: () => import(file) });
  onTestFinished(() => void sinkTypes.types.pop());
  let printed = "";
  const write = vi.spyOn(process.stdout, "write").mockImplementation((bytes, done) => {
    printed += bytes;
    done();
    return true;
  });
  onTestFinished(() => write.mockRestore());

  await runFlow({ source: { type: "seq", totalEvents: 3 }, sink: { type: "stdout" } });
  await eventually(() => expect(printed).toBe("0\n1\n2\n"));
});
