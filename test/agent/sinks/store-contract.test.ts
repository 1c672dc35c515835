/** What the append strategy relies on. Every store must pass it. */
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { HdfsStore } from "../../../src/agent/sinks/files/stores/hdfs-store.ts";
import { LocalStore } from "../../../src/agent/sinks/files/stores/local-store.ts";
import { IN_USE_BIT, OWNER_ONLY } from "../../../src/agent/sinks/files/stores/store.ts";
import { StoreCalls } from "../../../src/agent/sinks/files/stores/store-calls.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { cluster, hdfs, shareCluster } from "../../support/shared-cluster.ts";
import { tempDir } from "../../support/temp.ts";

let folders = 0;

shareCluster();

/** `fs` reaches the same files from outside the store. */
const kinds = {
  local: () => ({
    dir: tempDir(),
    fs: { mkdir, readFile, rename, rm, writeFile },
    open: async (calls) => new LocalStore(calls, { syncs: true }),
  }),
  HDFS: () => ({
    dir: `/store-${folders++}`,
    fs: hdfs,
    open: async (calls) => new HdfsStore(await connect(cluster.uri), calls, { syncs: true }),
  }),
};

describe.each(Object.keys(kinds))("the %s store", (kind) => {
  /** A store, and in it a file that is open and has `text` flushed. */
  async function withFile(text, mode = 0o666) {
    const { dir, fs, open } = kinds[kind]();
    async function openStore() {
      const store = await open(new StoreCalls(20_000));
      onTestFinished(() => store.close());
      return store;
    }
    const store = await openStore();
    const folder = `${dir}/new/folder`;
    const path = `${folder}/file`;
    const writer = await store.create(path, mode);
    onTestFinished(() => writer.abandon().catch(() => {}));
    if (text) await writer.write(Buffer.from(text));
    await writer.flush();
    return { store, openStore, writer, fs, folder, path, read: (at = path) => fs.readFile(at, "utf8") };
  }

  test("creates a file with its folders, and shows what is flushed while it is open", async () => {
    const { store, writer, path, read } = await withFile("one\n");
    expect(await read()).toBe("one\n");
    expect((await store.stat(path)).ino).toBe(writer.id);
    await writer.write(Buffer.from("two\n"));
    await writer.close();
    expect(await read()).toBe("one\ntwo\n");
  });

  test("refuses to create a file whose name is taken, and tells that from a timeout", async () => {
    const { store, writer, path, read } = await withFile("one\n");
    await writer.close();
    const error = await store.create(path, 0o666).catch((error) => error);
    expect([error.code, store.isRefusal(error), await read()]).toEqual(["EEXIST", true, "one\n"]);
    const timeout = await new StoreCalls(1).wait("create", new Promise(() => {})).catch((error) => error);
    expect(store.isRefusal(timeout)).toBe(false);
  });

  test("finds no file at a missing path, or below a file", async () => {
    const { store, path } = await withFile("");
    expect([await store.stat(`${path}.x`), await store.stat(`${path}/x`)]).toEqual([undefined, undefined]);
  });

  test("knows whether an open file is empty", async () => {
    const { store, writer, path } = await withFile("");
    expect(await store.isEmpty(path)).toBe(true);
    await writer.write(Buffer.from("one\n"));
    await writer.flush();
    expect(await store.isEmpty(path)).toBe(false);
  });

  test("recovers and truncates the file of a writer that is gone, and can do both again", async () => {
    const { openStore, writer, path, read } = await withFile("one\ntwo\n");
    await writer.abandon();
    const next = await openStore();
    for (const length of [8, 4]) {
      expect(await next.recover(path, 4)).toBe(length);
      await next.truncate(path, 4);
      expect([await read(), (await next.stat(path)).ino]).toEqual(["one\n", writer.id]);
    }
  });

  test("copies a file's tail to a private file, also over an earlier copy", async () => {
    const { store, writer, path, read } = await withFile("one\ntwo\n");
    await writer.close();
    for (const start of [0, 4]) await store.copyTail(path, start, `${path}.tail`);
    expect([await read(), await read(`${path}.tail`)]).toEqual(["one\ntwo\n", "two\n"]);
    expect((await store.stat(`${path}.tail`)).mode & 0o777).toBe(OWNER_ONLY);
  });

  test("keeps a file's id through a rename, and overwrites nothing", async () => {
    const { store, writer, fs, path, read } = await withFile("one\n");
    await writer.close();
    await fs.writeFile(`${path}.taken`, "other\n");
    await expect(store.rename(path, `${path}.taken`)).rejects.toMatchObject({ code: "EEXIST" });
    await store.rename(path, `${path}.done`);
    expect(await store.stat(path)).toBeUndefined();
    expect([(await store.stat(`${path}.done`)).ino, await read(`${path}.taken`)]).toEqual([
      writer.id,
      "other\n",
    ]);
  });

  test("removes a file, and can do so again", async () => {
    const { store, writer, path } = await withFile("one\n");
    await writer.close();
    for (const _ of [1, 2]) await store.remove(path);
    expect(await store.stat(path)).toBeUndefined();
  });

  test("sets modes, and lists a folder's files without its folders", async () => {
    const { store, fs, folder, path } = await withFile("", OWNER_ONLY | IN_USE_BIT);
    await fs.mkdir(`${folder}/inner`);
    const listed = async () => (await store.filesIn(folder)).map(({ path, mode }) => [path, mode & 0o7777]);
    expect(await listed()).toEqual([[path, OWNER_ONLY | IN_USE_BIT]]);
    await store.chmod(path, 0o640);
    expect(await listed()).toEqual([[path, 0o640]]);
  });

  test.each([
    ["deleted", (fs, path) => fs.rm(path)],
    ["replaced", (fs, path) => fs.rm(path).then(() => fs.writeFile(path, "another file\n"))],
  ])("notices that an open file was %s", async (_, change) => {
    const { writer, fs, path } = await withFile("one\n");
    await writer.checkNotMoved();
    await change(fs, path);
    await expect(writer.checkNotMoved()).rejects.toMatchObject({ code: "ERR_FILE_MOVED" });
  });

  // Only Linux tells where an open local file is now.
  test.runIf(kind !== "local" || process.platform === "linux")(
    "finds an open file that was moved",
    async () => {
      const { store, writer, fs, path } = await withFile("one\n");
      await fs.rename(path, `${path}.moved`);
      await expect(writer.checkNotMoved()).rejects.toMatchObject({ code: "ERR_FILE_MOVED" });
      expect((await store.stat(await writer.abandon())).ino).toBe(writer.id);
    },
  );

  test("once interrupted, fails the calls under way and all later ones", async () => {
    const { store, writer, path } = await withFile("one\n");
    const reason = new Error("Stopped");
    const underWay = store.stat(path);
    store.interrupt(reason);
    await expect(underWay).rejects.toBe(reason);
    await expect(store.create(`${path}.next`, 0o666)).rejects.toBe(reason);
    await expect(writer.flush()).rejects.toBe(reason);
  });
});
