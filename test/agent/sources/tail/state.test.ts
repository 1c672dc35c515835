import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import spooldir from "../../../../src/agent/sources/spooldir.ts";
import { TailState } from "../../../../src/agent/sources/tail/tail-state.ts";
import taildir from "../../../../src/agent/sources/taildir.ts";
import { tempDir } from "../../../support/temp.ts";
import { eventually, numbered } from "../../support.ts";
import { fileChannel, memoryChannel, nextBodies, runSource, takeBodies } from "../source-rig.ts";
import { logs, text } from "./support.ts";

async function drainAs(name, component, keys, channel, options = {}) {
  const source = await runSource(component, keys, [channel], { name, drain: true, ...options });
  await source.ended;
  await source.stop();
}

describe("a renamed source", () => {
  test("goes on at the former one's cursors, also with a new position file", async () => {
    const [{ at, keys, append }, channel] = [logs(), await fileChannel()];
    append(["one"]);
    await drainAs("old", taildir, keys, channel);
    append(["two"]);
    await drainAs("new", taildir, { ...keys, positionFile: at("other.json") }, channel);
    expect(await takeBodies(channel)).toEqual(["one", "two"]);
    expect([...channel.cursors.keys()]).toEqual([expect.stringMatching(/^source\/new\//)]);
  });

  test("leaves alone the cursors of a source that is in the config, and those of other files", async () => {
    const [{ at, keys, append }, channel] = [logs(), await fileChannel()];
    append(["one"]);
    await drainAs("a", taildir, keys, channel);
    await drainAs("b", taildir, { ...keys, positionFile: at("b.json") }, channel, {
      sourceNames: ["a", "b"],
    });
    await drainAs(
      "c",
      taildir,
      { ...keys, positionFile: at("c.json"), "filegroups.g": at("other") },
      channel,
    );
    expect(await takeBodies(channel)).toEqual(["one", "one"]);
    expect([...channel.cursors.keys()].map((name) => name.split("/")[1])).toEqual(["a", "b"]);
  });

  test("reads what the former one kept of a deleted file", async () => {
    const [{ log, keys, append }, channel] = [logs({ batchSize: 1 }), await fileChannel(1)];
    append(["one", "two"]);
    const source = await runSource(taildir, keys, [channel], { name: "old" });
    await eventually(() => expect(channel.size).toBe(1));
    fs.rmSync(log);
    await source.stop();
    await runSource(taildir, keys, [channel], { name: "new" });
    expect(await nextBodies(channel, 2)).toEqual(["one", "two"]);
  });

  test.each(["file", "memory"])(
    "of type spooldir goes on in a half-read file, with a %s channel",
    async (type) => {
      const keys = { spoolDir: tempDir(), batchSize: 1 };
      const channel = type === "file" ? await fileChannel(1) : memoryChannel(1);
      fs.writeFileSync(join(keys.spoolDir, "a"), text(numbered(30)));
      const source = await runSource(spooldir, keys, [channel], { name: "old" });
      const first = await nextBodies(channel, 10);
      await source.crash();
      first.push(...(await takeBodies(channel)));
      if (type === "memory") await source.stop();
      const next = type === "file" ? channel : memoryChannel();
      await runSource(spooldir, keys, [next], { name: "new" });
      expect([...first, ...(await nextBodies(next, 30 - first.length))]).toEqual(numbered(30));
    },
  );
});

test("sources that take turns with one position file keep each other's positions", async () => {
  const { at, keys, append } = logs();
  const bodies = [];
  for (const name of ["a", "b", "a", "b"]) {
    const channel = memoryChannel();
    append([`${name} ${bodies.length}`], name);
    const source = await runSource(taildir, { ...keys, "filegroups.g": at(name) }, [channel], {
      drain: true,
    });
    await source.ended;
    bodies.push(...(await takeBodies(channel)));
    await source.stop();
  }
  expect(bodies).toEqual(["a 0", "b 1", "a 2", "b 3"]);
});

test("a new value of reread sends the files again, once", async () => {
  const [{ keys, append }, channel] = [logs(), await fileChannel()];
  append(["one"]);
  const counts = [];
  for (const reread of [undefined, "a", "a", undefined, "a", "b"]) {
    await drainAs("r", taildir, { ...keys, reread }, channel);
    counts.push((await takeBodies(channel)).length);
  }
  expect(counts).toEqual([1, 1, 0, 0, 0, 1]);
});

test("only their owner can read the position files, also those that an earlier release made", async () => {
  const [{ at, keys, append, drain, follow }, channel] = [logs(), await fileChannel()];
  append(["one"]);
  await drain(channel);
  const files = ["", ".howdah", ".howdah.d/source-r/logs.json"].map((suffix) => keys.positionFile + suffix);
  const modes = () => [...files, at("positions.json.howdah.d")].map((file) => fs.statSync(file).mode & 0o777);
  expect(modes()).toEqual([0o600, 0o600, 0o600, 0o700]);
  for (const file of files.slice(0, 2)) fs.chmodSync(file, 0o644);
  await follow(channel);
  expect(modes()).toEqual([0o600, 0o600, 0o600, 0o700]);
});

test("with no more than an earlier release stored, a log that has been rotated since goes on", async () => {
  const [{ at, log, keys, append, drain }, channel] = [logs({}, "app[.]log"), await fileChannel()];
  append(["one"]);
  await drain(channel);
  fs.rmSync(`${keys.positionFile}.howdah.d`, { recursive: true });
  fs.utimesSync(keys.positionFile, 1, 1);
  append(["two"]);
  fs.renameSync(log, at("app.log.2"));
  append(["three"], "app.log.1");
  append(["four"]);
  await drain(channel);
  expect(await takeBodies(channel)).toEqual(["one", "two", "three", "four"]);
});

test("the notes on logs open in version 1", async () => {
  const {
    since,
    reread,
    logs: known,
  } = await TailState.load(join(import.meta.dirname, "../../../fixtures/agent/taildir-notes-v1"));
  const [log] = known.values();
  expect([[...since.keys()], reread]).toEqual([["/tmp/logs/app[.]log"], "first"]);
  expect(log).toMatchObject({ home: "/tmp/logs/app.log", last: { real: "/tmp/logs/app.log", size: 14 } });
  expect(log.trail.upTo(14).map(([offset]) => offset)).toEqual([4, 8, 14]);
});
