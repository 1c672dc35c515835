import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { defaultUser } from "../../src/base/user.ts";
import { IpcClient } from "../../src/ipc/index.ts";

test("a process whose user has no name is told to set one", () => {
  const userInfo = vi.spyOn(os, "userInfo").mockImplementation(() => {
    throw new Error("uv_os_get_passwd returned ENOENT");
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    userInfo.mockRestore();
    syncBuiltinESMExports();
  });
  vi.stubEnv("HADOOP_USER_NAME", "");
  expect(() => new IpcClient()).toThrow("Set HADOOP_USER_NAME");
  vi.stubEnv("HADOOP_USER_NAME", " alice\r");
  expect(defaultUser()).toBe("alice");
});
