import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { howdahScript, run, startHowdah } from "../../../harness/process.ts";
import { seeded } from "../../../harness/seeded.ts";
import { flumePositionFile } from "../../../src/agent/sources/tail/position-file.ts";
import taildir from "../../../src/agent/sources/taildir.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSink, configFile, eventually, flow, numbered, receiver } from "../support.ts";
import {
  drainSource,
  failing,
  fileChannel,
  memoryChannel,
  nextBodies,
  nextEvents,
  takeBodies,
} from "./source-rig.ts";
import { logs, text } from "./tail/support.ts";

test("gives each line once, however the writes and restarts fall", async () => {
  const piece = fc.string({ unit: fc.constantFrom("a", "é", "\r", "\n", "x".repeat(700)) });
  const property = fc.asyncProperty(fc.array(piece, { maxLength: 4 }), async (pieces) => {
    const [{ log, drainAndCrash }, channel] = [logs({ batchSize: 2 }), memoryChannel()];
    for (const written of pieces) {
      fs.appendFileSync(log, written);
      await drainAndCrash(channel);
    }
    expect(await takeBodies(channel)).toEqual(pieces.join("").split(/\r?\n/).slice(0, -1));
  });
  await fc.assert(property, { ...seeded, numRuns: 25 });
});

test("follows new lines and new files, with headers", async () => {
  const keys = { fileHeader: true, byteOffsetHeader: true, "headers.g.a.b": "c", backoffSleepIncrement: 1e6 };
  const [{ at, log, append, follow }, channel] = [logs({ ...keys, maxBackoffSleep: 1e6 }), memoryChannel()];
  append(["one"]);
  await follow(channel);
  await nextEvents(channel, 1);
  append(["two"]);
  expect((await nextEvents(channel, 1))[0].headers).toEqual({ file: log, byteoffset: "4", "a.b": "c" });
  append(["no"], "other.log");
  append(["three"], "app2");
  expect((await nextEvents(channel, 1))[0].headers.file).toBe(at("app2"));
});

test("finds lines that nothing announces, and a folder that comes later", async () => {
  const [{ at, append, follow }, channel] = [logs({ maxBackoffSleep: 20 }, "later/app"), memoryChannel()];
  const source = await follow(channel);
  expect(source.troubles()).toEqual([expect.stringMatching(/ENOENT.*later.*keeps looking/)]);
  append(["one"], "target");
  fs.mkdirSync(at("later"));
  fs.symlinkSync(at("target"), at("later/app"));
  expect(await nextBodies(channel, 1)).toEqual(["one"]);
  append(["two"], "target");
  expect(await nextBodies(channel, 1)).toEqual(["two"]);
});

test("keeps a long line whole, and splits one of over 8 MiB", async () => {
  const [{ append, drain }, channel] = [logs(), memoryChannel()];
  append(["x".repeat(3e6), "y".repeat(2 ** 23 + 5), "z"]);
  const { troubles } = await drain(channel);
  expect((await takeBodies(channel)).map(({ length }) => length)).toEqual([3e6, 2 ** 23, 5, 1]);
  expect(troubles()).toEqual([expect.stringMatching(/reaches 8 MiB/)]);
});

test("maxBatchCount gives other files a turn", async () => {
  const [{ at, append, drain }, channel] = [logs({ batchSize: 1, maxBatchCount: 2 }), memoryChannel()];
  append(["a1", "a2", "a3"], "app-a");
  append(["b1"], "app-b");
  fs.utimesSync(at("app-a"), 1, 1);
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["a1", "a2", "b1", "a3"]);
});

test("skipToEnd skips at the first start, but not a file that replaced a known one", async () => {
  const [{ at, log, append, drain }, channel] = [logs({ skipToEnd: true }), memoryChannel()];
  append(["old"]);
  await drain(channel);
  append(["one"]);
  fs.renameSync(log, at("app.log.1"));
  append(["two"]);
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["one", "two"]);
});

test("a last line with no line end waits until its file is idle", async () => {
  const [{ log, drain }, channel] = [logs(), memoryChannel()];
  fs.writeFileSync(log, "one\ntw");
  expect((await drain(channel)).troubles()).toEqual([expect.stringMatching(/no line end yet/)]);
  expect(await takeBodies(channel)).toEqual(["one"]);
  fs.appendFileSync(log, "o");
  fs.utimesSync(log, 1, 1);
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["two"]);
});

describe.each(["app.*", "app[.]log"])("rotation, with the pattern %s", (pattern) => {
  test("a rename repeats nothing, and the old file comes first", async () => {
    const [{ at, log, append, follow }, channel] = [logs({ batchSize: 10 }, pattern), memoryChannel(10)];
    append(numbered(5000));
    const source = await follow(channel);
    const first = await nextBodies(channel, 10);
    fs.renameSync(log, at("app.log.1"));
    append(numbered(100, 5000), "app.log.1");
    append(numbered(100, 5100));
    expect([...first, ...(await nextBodies(channel, 5190))]).toEqual(numbered(5200));
    await source.stop();
    expect(channel.size).toBe(0);
  });

  test("a rename while the agent is down loses nothing", async () => {
    const [{ at, log, append, drainAndCrash }, channel] = [logs({}, pattern), await fileChannel()];
    append(["one"]);
    await drainAndCrash(channel);
    append(["two"]);
    fs.renameSync(log, at("app.log.1"));
    append(["three"]);
    await drainAndCrash(channel);
    expect(await takeBodies(channel)).toEqual(["one", "two", "three"]);
  });

  test("copy and truncate repeats nothing", async () => {
    const [{ at, log, append, follow, drain }, channel] = [logs({}, pattern), memoryChannel()];
    append(numbered(500));
    const source = await follow(channel);
    await nextBodies(channel, 500);
    fs.copyFileSync(log, at("app.log.1"));
    append(["between"]);
    expect(await nextBodies(channel, 1)).toEqual(["between"]);
    fs.truncateSync(log);
    append(["after"]);
    expect(await nextBodies(channel, 1)).toEqual(["after"]);
    await source.stop();
    await drain(channel);
    expect(await takeBodies(channel)).toEqual([]);
  });
});

test("lines that were copied and cut while the agent was down are read from the copy", async () => {
  const [{ at, log, append, drain }, channel] = [logs(), memoryChannel()];
  append(["one"]);
  await drain(channel);
  append(["two"]);
  fs.copyFileSync(log, at("app-0131.log"));
  fs.writeFileSync(log, "three\n");
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["one", "two", "three"]);
});

test("the hole that a writer leaves in a file that was cut is not a line", async () => {
  const [{ log, drain }, channel] = [logs(), memoryChannel()];
  fs.writeFileSync(log, Buffer.concat([Buffer.alloc(2.5e6), Buffer.from("after\n")]));
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["after"]);
});

test.runIf(process.platform === "linux")("reads a deleted file out, and then lets go of it", async () => {
  const [{ log, append, follow, drain }, channel] = [logs(), memoryChannel()];
  append(["one"]);
  const source = await follow(channel);
  await nextBodies(channel, 1);
  fs.appendFileSync(log, "two\nend");
  fs.rmSync(log);
  expect(await nextBodies(channel, 2)).toEqual(["two", "end"]);
  const target = (fd) => fs.promises.readlink(`/proc/self/fd/${fd}`).catch(() => "");
  await eventually(async () => {
    expect((await Promise.all(fs.readdirSync("/proc/self/fd").map(target))).join()).not.toContain(log);
  });
  await source.stop();
  await drain(channel);
  expect(channel.cursors.size).toBe(0);
});

test("follows more files than it may have open", async () => {
  const [{ keys, append }, sent] = [logs(), await receiver()];
  for (const line of numbered(150)) append([line], `app ${line}`);
  const config = configFile(flow({ source: { type: "taildir", ...keys }, sink: avroSink(sent.port) }));
  const command = [process.execPath, howdahScript, "agent", "-n", "a", "-f", config, "--drain"];
  const { stderr } = await run("/bin/sh", ["-c", 'ulimit -n 100; exec "$@"', "sh", ...command]);
  expect(stderr).not.toMatch(/WARN|ERROR/);
  expect(sent.bodies().sort()).toEqual(numbered(150).sort());
});

describe("exactly once", () => {
  test("kill -9 while it reads and the file rotates neither loses nor repeats a line", async () => {
    const [{ at, log, keys, append }, sent] = [logs({ batchSize: 7 }), await receiver()];
    const channel = {
      type: "file",
      dataDirs: at("data"),
      checkpointDir: at("data"),
      minimumRequiredSpace: 2 ** 20,
    };
    const source = { type: "TAILDIR", ...keys };
    const filling = configFile(
      flow({ source, channel, sink: avroSink(await freePort()) }).replace("a.sinks = k", ""),
    );
    for (let round = 0; round < 2; round++) {
      append(numbered(20_000, round * 20_000));
      const agent = startHowdah(["agent", "-n", "a", "-f", filling]);
      await agent.printed(/Started/);
      const sizeOf = (name) => fs.statSync(at(`data/${name}`)).size;
      await eventually(() =>
        expect(Math.max(...fs.readdirSync(at("data")).map(sizeOf))).toBeGreaterThan(5e4),
      );
      await agent.stop("SIGKILL");
      fs.renameSync(log, at(`app.log.${round}`));
    }
    const draining = configFile(
      flow({ source, channel, sink: { ...avroSink(sent.port), "batch-size": 5000 } }),
    );
    expect((await startHowdah(["agent", "-n", "a", "-f", draining, "--drain"]).exited).code).toBe(0);
    expect(sent.bodies().join()).toBe(numbered(40_000).join());
  });

  const banner = ["#".repeat(2000)];
  test.each([
    ["start", ["old", ...banner], ["new", ...banner, "more"]],
    ["bytes before the offset", [...banner, "old"], [...banner, "new", "more"]],
  ])("a file with the same inode and another %s is a new file", async (_, before, after) => {
    const [{ log, append, drain }, channel] = [logs(), await fileChannel()];
    append(before);
    await drain(channel);
    fs.writeFileSync(log, text(after));
    await drain(channel);
    expect(await takeBodies(channel)).toEqual([...before, ...after]);
  });

  test("a file that is cut and grown again between two reads is read from its start", async () => {
    const [{ log, append, follow }, channel] = [logs(), memoryChannel()];
    append(["old"]);
    await follow(channel);
    await nextBodies(channel, 1);
    fs.writeFileSync(log, "new and longer\n");
    expect(await nextBodies(channel, 1)).toEqual(["new and longer"]);
  });

  test("a file that does not match and has a known inode is not read", async () => {
    const [{ at, log, append, drain }, channel] = [logs(), memoryChannel()];
    append(["one"]);
    await drain(channel);
    fs.renameSync(log, at("archive.gz"));
    fs.writeFileSync(at("archive.gz"), "not a log\n");
    await drain(channel);
    expect(await takeBodies(channel)).toEqual(["one"]);
  });

  test.each([
    ["memory", memoryChannel],
    ["file", fileChannel],
  ])("after a put fails on one of two channels (%s), each gets just what it lacks", async (_, open) => {
    const [{ keys, append, drainAndCrash }, ahead, behind] = [
      logs({ batchSize: 10 }),
      await fileChannel(),
      await open(),
    ];
    append(numbered(95));
    let batches = 0;
    const failingOnce = failing(behind, ({ length }) => length > 0 && ++batches === 3);
    expect((await drainAndCrash(ahead, failingOnce)).error.message).toBe("Refused");
    expect([ahead.size > 20, behind.size]).toEqual([true, 20]);
    append(numbered(5, 95));
    await drainSource(taildir, { ...keys, batchSize: 7 }, [ahead, behind]);
    expect([await takeBodies(ahead), await takeBodies(behind)]).toEqual([numbered(100), numbered(100)]);
  });

  test("what a memory channel lost is read again for it alone", async () => {
    const [{ append, drain }, durable, lost, fresh] = [
      logs(),
      await fileChannel(),
      memoryChannel(),
      memoryChannel(),
    ];
    append(["delivered"]);
    await drain(durable, lost);
    await takeBodies(lost);
    await drain(durable, lost);
    append(["in memory"]);
    await drain(durable, lost);
    await drain(durable, fresh);
    expect(await takeBodies(durable)).toEqual(["delivered", "in memory"]);
    expect(await takeBodies(fresh)).toEqual(["in memory"]);
  });
});

test("a rotated file that only the file channel remembers is read for the memory channel too", async () => {
  const [{ at, log, append, drainAndCrash }, durable, fresh] = [
    logs({}, "app.log"),
    await fileChannel(),
    memoryChannel(),
  ];
  append(["one"]);
  await drainAndCrash(durable, memoryChannel());
  append(["two"]);
  fs.renameSync(log, at("old"));
  await drainAndCrash(durable, fresh);
  expect([await takeBodies(durable), await takeBodies(fresh)].join(" ")).toBe("one,two one,two");
});

describe("the position file", () => {
  test("is Flume's, and outranks a cursor that Flume has overtaken", async () => {
    const [{ log, keys, append, drain }, channel] = [logs({}, ".*"), await fileChannel()];
    append(["one"]);
    await drain(channel);
    const entry = (pos) => `[{"inode":${fs.statSync(log).ino},"pos":${pos},"file":"${log}"}]`;
    expect(fs.readFileSync(keys.positionFile, "utf8")).toBe(entry(4));
    append(["by Flume", "two"]);
    fs.writeFileSync(keys.positionFile, entry(13));
    await drain(channel);
    expect(await takeBodies(channel)).toEqual(["one", "two"]);
  });

  test("that is damaged keeps the source from starting", async () => {
    const { keys, follow } = logs();
    fs.writeFileSync(keys.positionFile, '[{"inode":1,"po');
    await expect(follow(memoryChannel())).rejects.toThrow(/Cannot read .*positions.json.*Mend it/);
  });

  test("opens in version 1, and keeps inodes above 2^53", async () => {
    const fixture = join(import.meta.dirname, "../../fixtures/agent/taildir-v1.json");
    const positions = await flumePositionFile(fixture).load();
    expect(positions).toEqual([
      ["131@/var/log", { path: "/var/log/a", offset: 4, head: 4162300063, tail: 4162300063 }],
      ["18446744073709551613@/var/log", { path: "/var/log/b", offset: 9 }],
    ]);
    const copy = join(tempDir(), "copy.json");
    await flumePositionFile(copy).save(positions);
    expect(fs.readFileSync(copy, "utf8")).toBe(fs.readFileSync(fixture, "utf8"));
  });
});
