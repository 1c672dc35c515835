import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FolderLock } from "../../src/journal/folder-lock.ts";
import { Process, projectRoot } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";

test("a folder has one holder, by whatever path, and the holder's note can be asked for", async () => {
  const dir = tempDir();
  const alias = join(tempDir(), "alias");
  symlinkSync(dir, alias);
  const lock = await FolderLock.acquire(dir);
  await expect(FolderLock.acquire(alias)).rejects.toMatchObject({ code: "ERR_LOCKED" });
  await expect(FolderLock.ask(dir, { timeoutMs: 1 })).rejects.toThrow("gave no answer");
  const asked = FolderLock.ask(alias, { timeoutMs: 30_000 });
  lock.announce("hello");
  expect(await asked).toBe("hello");
  await lock.release();
  expect(await FolderLock.ask(dir, { timeoutMs: 30_000 })).toBeUndefined();
  await (await FolderLock.acquire(alias)).release();
});

test("kill -9 frees the lock", async () => {
  const dir = tempDir();
  const script = `import { FolderLock } from "./src/journal/folder-lock.ts";
    globalThis.lock = await FolderLock.acquire(process.argv[1]); console.log("held"); process.stdin.resume();`;
  const args = ["--import", "tsx", "--input-type=module", "--eval", script, dir];
  await using holder = new Process(process.execPath, args, { cwd: projectRoot });
  await holder.printed(/^held/);
  await expect(FolderLock.acquire(dir)).rejects.toMatchObject({ code: "ERR_LOCKED" });
  await holder.stop("SIGKILL");
  await (await FolderLock.acquire(dir)).release();
});
