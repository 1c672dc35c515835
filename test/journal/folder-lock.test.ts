import { spawnSync } from "node:child_process";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Process, projectRoot } from "../../harness/process.ts";
import { FolderLock } from "../../src/journal/folder-lock.ts";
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

const CONTAINER = ["unshare", "--map-root-user", "--net", "--pid", "--mount", "--ipc", "--kill-child"];
const hasContainers = spawnSync(CONTAINER[0], [...CONTAINER.slice(1), "true"]).status === 0;

const holders = [
  { where: "beside us", prefix: [], runs: true },
  { where: "in a container", prefix: CONTAINER, runs: hasContainers },
  {
    where: "in a container with no flock command",
    prefix: [...CONTAINER, "env", "PATH="],
    runs: hasContainers,
  },
];

test.for(holders)(
  "a holder $where waits its turn, and kill -9 frees its lock",
  async ({ prefix, runs }, { skip }) => {
    skip(!runs, "This machine gives users no namespaces.");
    const dir = tempDir();
    const script = `import { FolderLock } from "./src/journal/folder-lock.ts";
    const refused = (error) => void console.log(error.code);
    while (!(globalThis.lock = await FolderLock.acquire(process.argv[1]).catch(refused)))
      await new Promise((resolve) => setTimeout(resolve, 20));
    console.log("held");
    process.stdin.resume();`;
    const [command, ...args] = [
      ...prefix,
      process.execPath,
      "--import",
      "tsx",
      "--input-type=module",
      "--eval",
      script,
      dir,
    ];
    const first = await FolderLock.acquire(dir);
    await using holder = new Process(command, args, { cwd: projectRoot });
    await holder.printed(/^ERR_LOCKED/);
    await first.release();
    await holder.printed(/^held/m);
    await expect(FolderLock.acquire(dir)).rejects.toMatchObject({ code: "ERR_LOCKED" });
    await holder.stop("SIGKILL");
    // A container's first process is killed just after the one that we started.
    await (await vi.waitFor(() => FolderLock.acquire(dir), 30_000)).release();
    expect(readdirSync(dir)).toEqual([]);
  },
);
