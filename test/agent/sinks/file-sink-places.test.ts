/** Files that are moved from under a sink, and files whose sink or channel is not the one that wrote them. */
import { readdirSync } from "node:fs";
import * as local from "node:fs/promises";
import { homedir } from "node:os";
import { describe, expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { EventBatch } from "../../../src/flume/index.ts";
import { cluster, hdfs, shareCluster } from "../../support/shared-cluster.ts";
import { tempDir } from "../../support/temp.ts";
import { eventually, numbered } from "../support.ts";
import { crashWithTail, folderOn, restart, startSink, text } from "./support.ts";

shareCluster();

const NO_IN_USE_NAME = { "hdfs.emptyInUseSuffix": true };
const copyOf = (disk) => disk.afterPowerCut(undefined, 4096);

describe.each([
  ["HDFS", () => folderOn(hdfs, cluster.uri)],
  ["a local folder", () => folderOn(local, "file://", `${tempDir()}/logs`)],
])("in %s", (_, newFolder) => {
  test.each([
    ["its folder is deleted", ({ fs, dir }) => fs.rm(dir, { recursive: true }), []],
    ["it is deleted", ({ fs }, path) => fs.rm(path), []],
    ["its folder is moved", ({ fs, dir }) => fs.rename(dir, `${dir}-old`), []],
    ["it is moved", ({ fs }, path) => fs.rename(path, `${path}.1`), [["N.tmp.1", text(5)]]],
    [
      "it is replaced",
      ({ fs, dir }, path) => fs.writeFile(`${dir}/x`, "theirs").then(() => fs.rename(`${dir}/x`, path)),
      [["N.tmp", "theirs"]],
    ],
  ])("later events go to a new file when %s", async (_, disturb, others) => {
    const folder = newFolder();
    const sink = await startSink(folder.keys);
    await sink.put(10);
    await sink.deliver(5);
    await disturb(folder, (await folder.paths())[0]);
    await expect(sink.deliver(5)).rejects.toThrow();
    await sink.deliver(5);
    await sink.close();
    expect(await folder.files()).toEqual([...others, ["N", text(5, 5)]]);
    expect([sink.troubles(), sink.unfinished()]).toEqual([[expect.stringMatching(/was moved/)], []]);
  });

  test.each([0, 10])("a batch is cut out of a file that is moved under it (rollCount %i)", async (count) => {
    const { fs, dir, keys, files } = newFolder();
    const sink = await startSink({ ...keys, "hdfs.rollCount": count });
    await sink.put(10);
    // A new file is not looked for before its first write, which waits for the record of its inode.
    sink.disk.beforeChange = async (operation) => {
      if (operation !== "write" || (await files()).length === 0) return;
      sink.disk.beforeChange = () => {};
      await fs.rename(dir, `${dir}-old`);
    };
    await expect(sink.deliver(10)).rejects.toMatchObject({ code: "ERR_FILE_MOVED" });
    await sink.deliver(10);
    await sink.close();
    expect(await folderOn(fs, "", `${dir}-old`).files()).toEqual([["N.tmp", ""]]);
    expect(await files()).toEqual([["N", text(10)]]);
  });

  test("no file of a folder that is moved keeps events that are stored again", async () => {
    const { fs, dir, keys, files } = newFolder();
    const sink = await startSink({ ...keys, "hdfs.filePrefix": "%{app}" });
    const events = numbered(40).map((body, at) => ({ headers: { app: `${at % 20}-` }, body }));
    await sink.channel.put(EventBatch.from(events));
    await sink.deliver(20);
    await fs.rename(dir, `${dir}-old`);
    await eventually(() => sink.deliver(20));
    await sink.close();
    const linesOf = (found) => found.flatMap(([, lines]) => lines.trim().split("\n")).sort();
    expect(linesOf(await folderOn(fs, "", `${dir}-old`).files())).toEqual(numbered(20).sort());
    expect(linesOf(await files())).toEqual(numbered(20, 20));
  });

  test.each([
    ["an in-use name", {}],
    ["none", NO_IN_USE_NAME],
  ])("a restored copy of the channel cuts no file that was finished since, with %s", async (_, naming) => {
    const { fs, keys, files, paths } = newFolder();
    const sink = await startSink({ ...keys, ...naming });
    await sink.put(10);
    const copies = [];
    for (const count of [4, 6]) {
      await sink.deliver(count, () => copies.push(copyOf(sink.disk)));
      copies.push(copyOf(sink.disk));
    }
    await sink.close();
    for (const copy of copies) expect((await restart({ ...keys, ...naming }, copy)).troubles()).toEqual([]);
    expect(await files()).toEqual([["N", text(10)]]);
    expect((await fs.stat((await paths())[0])).mode & 0o1000).toBe(0);
  });

  test("nor one that grew after the copy, and was left in use", async () => {
    const { keys, files } = newFolder();
    const sink = await startSink(keys);
    await sink.put(5);
    await sink.deliver(5);
    const copy = copyOf(sink.disk);
    await sink.put(10, 5);
    await sink.deliver(5);
    await sink.crashInCommit(5);
    expect((await restart(keys, copy)).troubles()).toEqual([expect.stringMatching(/It is not cut/)]);
    expect(await files()).toEqual([["N", text(15)]]);
  });

  test.each([
    [
      "keeps what it cuts from a file in use",
      ".tmp",
      [
        ["N", text(4)],
        ["N.tmp.cut", text(6, 4)],
      ],
    ],
    ["cuts no file that may be finished", "", [["N", text(10)]]],
  ])("a cursor of release 0.1.0 %s", async (_, suffix, expected) => {
    const { fs, dir, keys, files } = newFolder();
    const target = `${dir}/FlumeData.1700000000000`;
    await fs.mkdir(dir);
    await fs.writeFile(target + suffix, text(10));
    const { ino: id } = await fs.stat(target + suffix);
    const store = keys["hdfs.path"].slice(0, -dir.length);
    const cursor = JSON.stringify({ version: 1, store, target, length: text(4).length, id });
    const { channel, disk, close } = await startSink(keys);
    await channel.setCursors(() => [[`sink k file ${target}${suffix}`, cursor]]);
    await close();
    expect((await restart(keys, disk)).troubles()).toEqual([expect.stringMatching(/^warn/)]);
    expect(await files()).toEqual(expected);
  });

  test("a start makes the files that were set aside private, and no others", async () => {
    const { fs, dir, keys } = newFolder();
    const paths = [`${dir}/FlumeData.1`, `${dir}/_set-aside/FlumeData.1`, `${dir}/_set-aside/FlumeData.2`];
    await fs.mkdir(`${dir}/_set-aside`, { recursive: true });
    for (const path of paths) await fs.writeFile(path, "x").then(() => fs.chmod(path, 0o644));
    await startSink(keys);
    const modes = () => Promise.all(paths.map(async (path) => (await fs.stat(path)).mode & 0o777));
    await expect.poll(modes, { timeout: 30_000 }).toEqual([0o644, 0o600, 0o600]);
  });

  test("a file with no in-use name is still cut back after a crash", async () => {
    const { keys, files } = newFolder();
    await restart(keys, await crashWithTail({ ...keys, ...NO_IN_USE_NAME }));
    expect(await files()).toEqual([["N", text(10)]]);
  });

  test("a sink finishes the files of one that has left the config, and of no other", async () => {
    const { keys, files } = newFolder();
    const disk = await crashWithTail(keys);
    const beside = await startSink(keys, { disk, name: "new", sinksOfChannel: ["k", "new"] });
    await beside.close();
    expect(await files()).toEqual([["N.tmp", text(20)]]);
    const renamed = await restart(keys, disk, { name: "new" });
    expect([await files(), [...renamed.channel.cursors]]).toEqual([[["N", text(10)]], []]);
  });

  describe("with a memory channel", () => {
    /** Commits ten lines, and is killed when ten more are written. */
    async function killed(naming = {}) {
      const folder = newFolder();
      const keys = { ...folder.keys, "hdfs.recoveryDir": tempDir(), ...naming };
      const sink = await startSink(keys, { inMemory: true });
      await sink.put(20);
      await sink.deliver(10);
      const die = () => {
        sink.kill();
        throw new Error("Killed");
      };
      await expect(sink.deliver(10, die)).rejects.toThrow("Killed");
      await sink.close();
      expect(await folder.files()).toEqual([["N.tmp", text(20)]]);
      return { ...folder, keys };
    }

    test.each([true, false])(
      "the next start finishes a file, uncut (still in memory: %s)",
      async (inMemory) => {
        const { keys, files } = await killed();
        const sink = await restart(keys, undefined, { inMemory, name: "renamed" });
        expect([await files(), sink.troubles()]).toEqual([[["N", text(20)]], []]);
        expect(readdirSync(keys["hdfs.recoveryDir"])).toEqual([]);
      },
    );

    test.each([
      ["app", "/__app."],
      ["host=a", "/..host=a."],
    ])(
      "half a batch is moved out of %s, and kept under a name that Spark passes over",
      async (prefix, start) => {
        const { fs, keys, files, paths } = await killed({ "hdfs.filePrefix": prefix });
        const [path] = await paths();
        await fs.recoverLease?.(path);
        await eventually(() => fs.truncate(path, text(10).length + 11));
        await restart(keys, undefined, { inMemory: true });
        expect((await files()).sort()).toEqual([
          ["N", text(10)],
          ["N.tmp.torn", "line 10\nlin"],
        ]);
        expect((await paths()).find((each) => each.endsWith(".torn"))).toContain(start);
      },
    );

    test("the file of a sink that lives is left alone", async () => {
      const { keys, files } = newFolder();
      const shared = { ...keys, "hdfs.recoveryDir": tempDir() };
      const living = await startSink(shared, { inMemory: true });
      await living.put(10);
      await living.deliver(5);
      await restart(shared, undefined, { inMemory: true });
      await living.deliver(5);
      expect(await files()).toEqual([["N.tmp", text(10)]]);
    });
  });
});

test("a local file that is emptied where it stands gets no more events", async () => {
  const { keys, files, paths } = folderOn(local, "file://", tempDir());
  const sink = await startSink(keys);
  await sink.put(10);
  await sink.deliver(5);
  await local.truncate((await paths())[0]);
  await eventually(() => sink.deliver(5));
  await sink.close();
  expect(await files()).toEqual([
    ["N.tmp", ""],
    ["N", text(5, 5)],
  ]);
});

test("a recoveryDir that cannot be made is reported once, and events are stored", async () => {
  const { keys, files } = folderOn(local, "file://", tempDir());
  const blocked = `${tempDir()}/file`;
  await local.writeFile(blocked, "");
  const sink = await startSink({ ...keys, "hdfs.recoveryDir": `${blocked}/below` }, { inMemory: true });
  await sink.put(4);
  for (const count of [2, 2]) await sink.deliver(count);
  await sink.close();
  expect([await files(), sink.troubles()]).toEqual([
    [["N", text(4)]],
    [expect.stringMatching(/recoveryDir/)],
  ]);
});

test("a stop with the NameNode down reports no file that was never written", async () => {
  const sink = await startSink({ "hdfs.path": `hdfs://127.0.0.1:${await freePort()}/logs` });
  await sink.put(1);
  const failed = expect(sink.deliver(1)).rejects.toThrow();
  await expect.poll(sink.unfinished, { timeout: 30_000, interval: 5 }).toHaveLength(1);
  await Promise.all([sink.kill(), failed]);
  expect(sink.troubles()).toEqual([]);
});

test("the default recoveryDir is in the test run's own home", () => {
  expect(homedir()).toMatch(/howdah-home-/);
});
