import { expect, test } from "vitest";
import { checkConfig } from "../../../src/agent/index.ts";
import exec from "../../../src/agent/sources/exec.ts";
import { drainSource, memoryChannel, nextBodies, runSource, takeBodies } from "../sources/source-rig.ts";
import { configFile } from "../support.ts";

const shell = "/bin/sh -c";

test("exec joins lines, and sends the last event when the command ends", async () => {
  const channel = memoryChannel();
  const keys = { shell, command: String.raw`printf '1 a\r\nb\n2 c\nd'`, "multiline.startPattern": "^[0-9]" };
  await drainSource(exec, { ...keys, "multiline.timeout": 600_000 }, [channel]);
  expect(await takeBodies(channel)).toEqual(["1 a\nb", "2 c\nd"]);
});

test("exec sends an event after the timeout, while the command runs on", async () => {
  const channel = memoryChannel();
  const command = String.raw`printf 'failed\n\tat a\n'; exec sleep 600`;
  await runSource(exec, { shell, command, multiline: "java", "multiline.timeout": 10 }, [channel]);
  expect(await nextBodies(channel, 1)).toEqual(["failed\n\tat a"]);
});

test("exec sets aside a line on which the pattern runs out of time, with its offset", async () => {
  const channel = memoryChannel();
  const keys = {
    shell,
    command: `echo a; echo ${"a".repeat(60)}b; echo aa`,
    "multiline.startPattern": "^(a+)+$",
  };
  const { setAside } = await drainSource(exec, keys, [channel]);
  expect(await takeBodies(channel)).toEqual(["a", "aa"]);
  expect(await setAside()).toMatchObject([{ origin: { file: "standard output", offset: 2 } }]);
});

test.each([
  ["multiline = JAVA\na.sources.r.multiline.startPattern = x", /startPattern cannot be used with multiline/],
  ["multiline.timeout = 5", /timeout has no effect without/],
])("check names the fault in %j", async (line, message) => {
  const config = [
    "sources = r",
    "channels = c",
    "channels.c.type = memory",
    "sources.r.channels = c",
    "sources.r.type = exec",
    "sources.r.command = true",
    `sources.r.${line}`,
  ];
  const { problems } = await checkConfig({ file: configFile(config.map((each) => `a.${each}`).join("\n")) });
  expect(problems.map((problem) => problem.message)).toContainEqual(expect.stringMatching(message));
});
