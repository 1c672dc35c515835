import { chmod, mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startHowdah } from "../../harness/process.ts";

async function newHome() {
  const home = await mkdtemp(join(tmpdir(), "howdah-home-"));
  onTestFinished(() => rm(home, { recursive: true }));
  const env = { HOME: home, XDG_CACHE_HOME: undefined, NODE_DISABLE_COMPILE_CACHE: undefined };
  async function run() {
    const { code, stdout, stderr } = await startHowdah(["dfs", "-usage", "ls"], { env }).exited;
    expect({ code, stdout, stderr }).toEqual({ code: 0, stdout: expect.stringContaining("-ls"), stderr: "" });
  }
  return { home, run };
}

test("a command's bytecode is saved once, and again if it was damaged", async () => {
  const { home, run } = await newHome();
  await run();
  const folder = join(home, ".cache/howdah/code");
  const file = join(folder, (await readdir(folder))[0]);
  const saved = await stat(file);
  expect(saved.mode & 0o777).toBe(0o600);
  await run();
  expect((await stat(file)).mtimeMs).toBe(saved.mtimeMs);

  const damaged = (await readFile(file)).fill(0, 1000, 9000);
  await writeFile(file, damaged);
  await run();
  expect((await readFile(file)).equals(damaged)).toBe(false);
});

test("no cache is kept where another user could change it", async () => {
  const { home, run } = await newHome();
  await chmod(home, 0o777);
  await run();
  expect(await readdir(home)).toEqual([]);
});
