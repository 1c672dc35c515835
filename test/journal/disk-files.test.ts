import { constants, readdirSync, readFileSync, readlinkSync, realpathSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { diskFiles } from "../../src/journal/files.ts";
import { tempDir } from "../support/temp.ts";

function flagsOf(path) {
  const isOpenOn = (fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`) === realpathSync(path);
    } catch {
      return false;
    }
  };
  const info = readFileSync(`/proc/self/fdinfo/${readdirSync("/proc/self/fd").find(isOpenOn)}`, "utf8");
  return Number.parseInt(/^flags:\s*(\d+)/m.exec(info)[1], 8);
}

test.runIf(process.platform === "linux")(
  "the kernel syncs a log's writes, and we sync its cuts",
  async () => {
    const path = join(tempDir(), "log");
    writeFileSync(path, "");
    const probe = await open(path);
    const datasync = vi.spyOn(Object.getPrototypeOf(probe), "datasync");
    await probe.close();
    const file = await diskFiles.open(path, "log");
    onTestFinished(() => file.close().finally(() => datasync.mockRestore()));
    expect(flagsOf(path) & constants.O_DSYNC).toBe(constants.O_DSYNC);
    await file.truncate(0);
    await file.sync();
    expect(datasync).toHaveBeenCalledOnce();
  },
);
