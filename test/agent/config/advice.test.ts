import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { tempDir } from "../../support/temp.ts";
import { avroSource, runFlow } from "../support.ts";
import { flowWith, hdfsSink, problemsOf, taildir } from "./support.ts";

beforeEach(() => void vi.stubEnv("HADOOP_CONF_DIR", "").stubEnv("HADOOP_HOME", ""));
afterEach(() => void vi.unstubAllEnvs());

const bare = { sink: { ...hdfsSink, "hdfs.path": "/logs" } };

test.each([
  [bare, "go to the local disk", ["a.sinks.k.hdfs.path = hdfs://NAMENODE:8020/logs"]],
  [
    { channel: { type: "file", dataDirs: "/data, more" } },
    "is a relative path",
    [`a.channels.c.dataDirs = /data,${resolve("more")}`],
  ],
  [
    { source: { ...taildir, positionFile: "at.json" } },
    "sends every file again",
    [`a.sources.r.positionFile = ${resolve("at.json")}`],
  ],
  [
    { sink: { type: "hdfs", "hdfs.path": "file:///logs" } },
    "after 10 events or 1024 bytes",
    ["a.sinks.k.hdfs.rollCount = 0", "a.sinks.k.hdfs.rollSize = 134217728"],
  ],
  [
    { sink: { ...hdfsSink, "hdfs.rollSize": "" } },
    "after 1024 bytes",
    ["a.sinks.k.hdfs.rollSize = 134217728"],
  ],
  [
    { source: { ...taildir, "selector.type": "multiplexing", "selector.mapping.x": "c" } },
    "are dropped",
    ["a.sources.r.selector.default = c"],
  ],
  [
    { source: avroSource, channel: {} },
    "source r cannot read its events again",
    ["a.channels.c.type = file", "a.channels.c.dataDirs = ~/.flume/a.c"],
  ],
])("%j gets a warning, and its lines end it", async (parts, harm, lines) => {
  const problems = await problemsOf(parts);
  expect(problems).toEqual([expect.stringMatching(new RegExp(`^warning: .*${harm}`))]);
  expect(problems[0].split("Write: ")[1]).toBe(lines.join(" and "));
  expect(await problemsOf([flowWith(parts), ...lines].join("\n"))).toEqual([]);
});

test("a bare path is fine with an fs.defaultFS, and a memory channel behind a source of files", async () => {
  expect(await problemsOf(bare, { hadoopConf: { "fs.defaultFS": "file:///" } })).toEqual([]);
  const site = "<configuration><property name='fs.defaultFS' value='hdfs://127.0.0.1'/></configuration>";
  vi.stubEnv("HADOOP_CONF_DIR", tempDir());
  writeFileSync(join(process.env.HADOOP_CONF_DIR, "core-site.xml"), site);
  expect(await problemsOf(bare)).toEqual([]);
  for (const source of [taildir, { type: "spooldir", spoolDir: "/x" }])
    expect(await problemsOf({ source, channel: {} })).toEqual([]);
});

test("the start logs the warnings, where its state is, and whether that is new", async () => {
  const [logs, state] = [tempDir(), tempDir()];
  writeFileSync(join(logs, "app"), "line\n");
  const parts = {
    source: { ...taildir, "filegroups.g": `${logs}/app`, positionFile: `${state}/at.json` },
    channel: { type: "file", dataDirs: `${state}/data`, minimumRequiredSpace: 0 },
    sink: { type: "hdfs", "hdfs.path": `file://${state}/out` },
  };
  for (const age of ["is new", "it has used before"]) {
    const { agent, log } = await runFlow(parts, { drain: true });
    await agent.stopped;
    expect(log).toContain(`info channel c: Keeps its events in ${state}/data, which ${age}.`);
    expect(log).toContain(`info source r: Keeps its positions in ${state}/at.json, which ${age}.`);
    expect(log[0]).toMatch(/^warn .*Write: a.sinks.k.hdfs.rollCount = 0/);
  }
});
