import { expect, test } from "vitest";
import { FolderLock } from "../../../../src/journal/folder-lock.ts";
import { memoryChannel } from "../source-rig.ts";
import { logs } from "./support.ts";

test("a position file has one agent at a time", async () => {
  const { keys, follow } = logs();
  const lock = () => FolderLock.acquire(`${keys.positionFile}.howdah.d`);
  const first = await follow(memoryChannel());
  await expect(follow(memoryChannel())).rejects.toThrow("a positionFile of its own");
  await expect(lock()).rejects.toMatchObject({ code: "ERR_LOCKED" });
  await first.stop();

  const otherProcess = await lock();
  await expect(follow(memoryChannel())).rejects.toThrow("a positionFile of its own");
  await otherProcess.release();
  await (await follow(memoryChannel())).stop();
});
