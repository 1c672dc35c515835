import * as fs from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { flowWith, problemsOf, taildir } from "../../config/support.ts";
import { memoryChannel, nextBodies, nextEvents, takeBodies } from "../source-rig.ts";
import { logs } from "./support.ts";

function tree(pattern, keys = {}) {
  const rig = logs(keys, pattern);
  function write(path, lines = [path]) {
    fs.mkdirSync(dirname(rig.at(path)), { recursive: true });
    rig.append(lines, path);
  }
  return { ...rig, write };
}

test.each([
  ["*/x", ["a/x", "b(1)/x"]],
  ["*/*/x", ["a/c/x"]],
  ["b(*/x", ["b(1)/x"]],
  ["**/x", ["a/c/d/x", "a/c/x", "a/x", "b(1)/x", "x"]],
  ["**/c/**/**/x", ["a/c/d/x", "a/c/x"]],
])("the group %s has the files %j", async (pattern, expected) => {
  const [{ write, drain }, channel] = [tree(pattern), memoryChannel()];
  for (const path of ["x", "a/x", "a/y", "b(1)/x", "a/c/x", "a/c/d/x"]) write(path);
  await drain(channel);
  await drain(channel);
  expect((await takeBodies(channel)).sort()).toEqual(expected);
});

test("folders that come later are found, and one that goes is no trouble", async () => {
  const [{ at, write, follow }, channel] = [
    tree("*/*/x", { backoffSleepIncrement: 1e6, maxBackoffSleep: 1e6 }),
    memoryChannel(),
  ];
  const source = await follow(channel);
  write("a/b/x");
  expect(await nextBodies(channel, 1)).toEqual(["a/b/x"]);
  fs.rmSync(at("a"), { recursive: true });
  write("c/d/x");
  expect(await nextBodies(channel, 1)).toEqual(["c/d/x"]);
  expect(source.troubles()).toEqual([]);
});

test("links do not loop, and a file that several paths reach is read once, also after a move", async () => {
  const [{ at, write, drain }, channel] = [tree("**/.*"), memoryChannel()];
  write("a/x");
  fs.symlinkSync(at("."), at("a/up"));
  fs.symlinkSync(at("a"), at("again"));
  fs.symlinkSync(at("a/x"), at("soft"));
  fs.linkSync(at("a/x"), at("hard"));
  await drain(channel);
  for (const name of ["soft", "hard"]) fs.rmSync(at(name));
  write("archive/y");
  fs.renameSync(at("a/x"), at("archive/x"));
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["a/x", "archive/y"]);
});

test("a name on which the pattern runs out of time is passed over, with one warning", async () => {
  const [{ write, drain }, channel] = [tree("(a+)+b"), memoryChannel()];
  for (const name of ["ab", "a".repeat(60)]) write(name);
  const { troubles } = await drain(channel);
  expect(await takeBodies(channel)).toEqual(["ab"]);
  expect(troubles()).toEqual([expect.stringMatching(/a{60} is not read/)]);
});

test("a container's traces arrive whole, with the pod that the path gives", async () => {
  const keys = { format: "container", multiline: "java", "multiline.timeout": 30 };
  const [{ write, follow }, channel] = [tree("pods/*/*/.*[.]log", keys), memoryChannel()];
  const lines = ["stderr F java.lang.Error: x", "stdout P hel", "stderr F \tat A.b(A.java:1)", "stdout F lo"];
  write("pods/shop_web-1_0a/app/0.log", [
    "no record",
    ...lines.map((line) => `2026-01-31T10:00:00.5Z ${line}`),
  ]);
  const source = await follow(channel);
  const events = await nextEvents(channel, 2);
  expect(events.map(({ body }) => body.toString())).toEqual([
    "java.lang.Error: x\n\tat A.b(A.java:1)",
    "hello",
  ]);
  expect(events[1].headers).toEqual({
    namespace: "shop",
    pod: "web-1",
    container: "app",
    stream: "stdout",
    timestamp: "1769853600500",
  });
  await source.stop();
  expect(await source.setAside()).toMatchObject([
    { origin: { file: expect.stringMatching(/0[.]log$/), offset: 0 } },
  ]);
});

test("a kill in the middle of a trace neither splits nor repeats it", async () => {
  const [{ append, keys, follow, drain }, channel] = [
    logs({ multiline: "java", "multiline.timeout": 1e6 }),
    memoryChannel(),
  ];
  append(["before", "failed", "\tat A.b(A.java:1)"]);
  const source = await follow(channel);
  expect(await nextBodies(channel, 1)).toEqual(["before"]);
  await source.crash();
  append(["\tat A.c(A.java:2)"]);
  keys["multiline.timeout"] = 30;
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["failed\n\tat A.b(A.java:1)\n\tat A.c(A.java:2)"]);
});

test("inputCharset decodes a file that has no mark", async () => {
  const [{ log, drain }, channel] = [logs({ inputCharset: "ISO-8859-1" }), memoryChannel()];
  fs.writeFileSync(log, "café\n", "latin1");
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["café"]);
});

test.each([
  ["app-*.log", /^warning.*not a glob. Write \/logs\/app-\.\*\[\.\]log$/],
  ["app.log*", /^warning.*Write \/logs\/app\[\.\]log\.\*$/],
  ["*.log", /^error.*not a glob. Write \/logs\/\.\*\[\.\]log/],
  ["app-.*.log", /^$/],
  ["app[0-9]*[.]log", /^$/],
])("check says of the name %s: %s", async (name, expected) => {
  const problems = await problemsOf(flowWith({ source: { ...taildir, "filegroups.g": `/logs/${name}` } }));
  expect(problems.join("\n")).toMatch(expected);
});
