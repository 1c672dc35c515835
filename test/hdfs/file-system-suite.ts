import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { finished, pipeline } from "node:stream/promises";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { seededBytes } from "../../harness/seeded.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";
import { published } from "../support/published.ts";
import { mixReads } from "./mixed-reads.ts";

/** What the client must do on any HDFS. `cluster` gives a `confDir`; small blocks must be allowed there. */
export function fileSystemSuite(cluster) {
  const root = `/client-${randomUUID()}`;
  let fs: FileSystem;
  const connectAs = async (options = {}) =>
    connect(undefined, { confDir: (await cluster()).confDir, ...options });
  const codeOf = (promise) =>
    promise.then(
      () => "success",
      (error) => error.code,
    );
  const collect = (iterable) => Readable.from(iterable).toArray();

  beforeAll(async () => {
    fs = await connectAs();
    await fs.mkdir(root);
  }, 120_000);
  afterAll(() => fs?.close());

  test.each([0, 1, 512, 4096, 50_001])("a file of %i bytes in 4 kB blocks reads back", async (size) => {
    const path = `${root}/size-${size}`;
    await fs.writeFile(path, seededBytes(size), { blockSize: 4096 });
    expect((await fs.readFile(path)).equals(seededBytes(size))).toBe(true);
    expect(await fs.stat(path)).toMatchObject({ size, blockSize: 4096, mode: 0o644, name: `size-${size}` });
  });

  test("streams carry more than the write window, and ranges cross blocks", async () => {
    const path = `${root}/stream`;
    const bytes = seededBytes(20_000_000);
    await pipeline(Readable.from([bytes]), fs.createWriteStream(path, { blockSize: 5 << 20 }));
    expect(await fs.isFileClosed(path)).toBe(true);
    expect((await buffer(fs.createReadStream(path))).equals(bytes)).toBe(true);
    const [start, end] = [(5 << 20) - 700, (5 << 20) + 3];
    expect(await buffer(fs.createReadStream(path, { start, end }))).toEqual(bytes.subarray(start, end + 1));
    await using file = await fs.open(path);
    expect((await file.read(Buffer.alloc(10), 0, 10, bytes.length - 3)).bytesRead).toBe(3);
    await file.read(Buffer.alloc(7));
    expect((await file.read(Buffer.alloc(5))).buffer).toEqual(bytes.subarray(7, 12));
  });

  test("reads that use their buffers again give the same bytes, and spare those of other reads", () =>
    mixReads(fs, `${root}/reused`));

  test.each(["CRC32", "NULL"])("checksums of type %s work", async (type) => {
    await using other = await connectAs({ conf: { "dfs.checksum.type": type } });
    await other.writeFile(`${root}/${type}`, seededBytes(3000));
    expect(await fs.readFile(`${root}/${type}`)).toEqual(seededBytes(3000));
  });

  test("flushed bytes can be read at once, inside a chunk and across blocks", async () => {
    const path = `${root}/flushed`;
    const bytes = seededBytes(5000);
    await using file = await fs.open(path, "wx", { blockSize: 2048, syncBlocks: true });
    await file.hflush();
    for (const end of [3, 10, 512, 700, 2048, 2049, 5000]) {
      await file.write(bytes.subarray(file.bytesWritten, end));
      await file.hflush();
      expect(await fs.readFile(path)).toEqual(bytes.subarray(0, end));
      await file.hsync();
    }
  });

  test("flushes overlap with later writes, a rename and the close", async () => {
    const file = await fs.open(`${root}/overlap.tmp`, "wx", { blockSize: 2048 });
    await fs.rename(`${root}/overlap.tmp`, `${root}/overlap`);
    const lines = Array.from({ length: 60 }, (_, index) => `${index} ${"x".repeat(100)}\n`);
    await Promise.all([...lines.flatMap((line) => [file.write(line), file.hflush()]), file.close()]);
    expect(await fs.readFile(`${root}/overlap`, "utf8")).toBe(lines.join(""));
    expect(await codeOf(file.write("late"))).toBe("EBADF");
  });

  test("an abandoned file keeps what was flushed, and is never reported as closed", async () => {
    const path = `${root}/abandoned`;
    const file = await fs.open(path, "wx");
    await file.write("kept");
    await file.hflush();
    await file.write("dropped");
    file.abandon();
    expect(await codeOf(file.close())).toBe("EBADF");
    expect(await fs.isFileClosed(path)).toBe(false);
    expect(await fs.readFile(path, "utf8")).toBe("kept");
  });

  test("heartbeats pass between writes, and lease recovery closes an abandoned file", async () => {
    await using fs = await connectAs({ conf: { "dfs.client.socket-timeout": 20 } });
    const file = await fs.open(`${root}/idle`, "wx");
    for (const word of ["one", "two"]) {
      await file.write(word);
      await file.hflush();
      await setTimeout(100);
    }
    file.abandon();
    await fs.recoverLease(`${root}/idle`);
    await expect.poll(() => fs.isFileClosed(`${root}/idle`), { timeout: 60_000 }).toBe(true);
    expect((await fs.stat(`${root}/idle`)).size).toBe(6);
  });

  test("a file is appended to and cut, inside a chunk and at a block's end", async () => {
    const path = `${root}/edited`;
    const bytes = seededBytes(3000);
    await fs.appendFile(path, bytes.subarray(0, 5), { blockSize: 1024 });
    for (const length of [5, 1024, 700]) {
      await fs.truncate(path, length);
      expect(await fs.readFile(path)).toEqual(bytes.subarray(0, length));
      await using file = await fs.open(path, "a", { newBlock: length === 700 });
      await file.write(bytes.subarray(length));
      await file.close();
      expect(file).toMatchObject({ size: 3000, acknowledgedLength: 3000, bytesWritten: 3000 - length });
      expect(await fs.readFile(path)).toEqual(bytes);
    }
    expect((await fs.blockLocations(path)).map(({ length }) => length)).toEqual([700, 1024, 1024, 252]);
  });

  test("strings take an encoding, and what is not data replaces no file", async () => {
    const path = `${root}/encoded`;
    await finished(fs.createWriteStream(path, { encoding: "hex" }).end("c3"));
    await fs.appendFile(path, "qQ==", "base64");
    await expect(fs.writeFile(path, 7 as never)).rejects.toMatchObject({ code: "EINVAL" });
    expect(await fs.createReadStream(path, "utf8").toArray()).toEqual(["é"]);
  });

  test("a write that failed unseen is reported when the file is disposed of", async () => {
    const file = await fs.open(`${root}/unseen`, "wx", { blockSize: 512 });
    await fs.rm(file.path);
    const calls = published("call");
    await file.write(seededBytes(512));
    await expect.poll(() => calls.some(({ error }) => error), { timeout: 60_000 }).toBe(true);
    expect(await codeOf(file[Symbol.asyncDispose]())).toBe("ENOENT");
  });

  test("a write to a file that was deleted fails", async () => {
    const file = await fs.open(`${root}/deleted`, "wx");
    await fs.rm(`${root}/deleted`);
    await file.write("lost");
    expect(await codeOf(file.hflush())).toBe("ENOENT");
    expect(await codeOf(file.close())).toBe("ENOENT");
  });

  test("folders are made, listed, matched, renamed and removed", async () => {
    const dir = `${root}/tree`;
    await fs.mkdir(`${dir}/a/é ü`, { recursive: true });
    await fs.writeFile(`${dir}/b/1.log`, "one", { createParents: true });
    await fs.writeFile(`${dir}/b/2.log`, "two");
    expect(await fs.readdir(`${fs.uri}${dir}/a/`)).toEqual(["é ü"]);
    expect(await collect(fs.glob(`${dir}/{a,b}/[1-9].*`))).toEqual([`${dir}/b/1.log`, `${dir}/b/2.log`]);
    expect(await collect(fs.glob(`${dir}/{,b}`))).toEqual([`${dir}/b`]);
    const overlapping = `${dir}/{b/2.log,*/[12].log,b/1.log,b/*.log}`;
    expect(await collect(fs.glob(overlapping))).toEqual([`${dir}/b/2.log`, `${dir}/b/1.log`]);
    await fs.rename(`${dir}/b/1.log`, `${dir}/b/2.log`);
    expect(await fs.readFile(`${dir}/b/2.log`, "utf8")).toBe("one");
    await fs.rm(`${dir}/a`, { recursive: true });
    expect(await fs.readdir(dir)).toEqual(["b"]);
  });

  test("modes and encodings are taken in the forms of node:fs", async () => {
    const dir = `${root}/forms`;
    await fs.mkdir(dir, 0o700);
    await fs.writeFile(`${dir}/text`, "", { mode: "600" });
    await (await fs.open(`${dir}/bare`, "wx", 0o640)).close();
    const stats = await Promise.all([dir, `${dir}/text`, `${dir}/bare`].map((path) => fs.stat(path)));
    expect(stats.map(({ mode }) => mode)).toEqual([0o700, 0o600, 0o640]);
    await pipeline(Readable.from(["6162"]), fs.createWriteStream(`${dir}/hex`, "hex"));
    expect(await codeOf(fs.writeFile(`${dir}/hex`, "", { mode: "rw" }))).toBe("EINVAL");
    expect(await fs.readFile(`${dir}/hex`, "utf8")).toBe("ab");
    expect(await codeOf(fs.readdir(dir, { recursive: true }))).toBe("ENOTSUP");
  });

  test("reads that overlap follow each other, and one that fails skips nothing", async () => {
    await fs.writeFile(`${root}/reads`, "abcde");
    await using file = await fs.open(`${root}/reads`);
    await expect(file.read(Buffer.alloc(2), 0, 2, null, { signal: AbortSignal.abort() })).rejects.toThrow();
    await expect(file.read(Buffer.alloc(2), { position: 2 })).rejects.toThrow(/as arguments/);
    const reads = await Promise.all([1, 2, 3, 4].map(() => file.read(Buffer.alloc(2))));
    const pieces = reads.map(({ buffer, bytesRead }) => buffer.toString("utf8", 0, bytesRead));
    expect(pieces).toEqual(["ab", "cd", "e", ""]);
  });

  test("a listing goes on past its first page", async () => {
    const names = Array.from({ length: 1003 }, (_, index) => String(index).padStart(4, "0"));
    await Promise.all(names.map((name) => fs.mkdir(`${root}/many/${name}`, { recursive: true })));
    expect(await fs.readdir(`${root}/many`)).toEqual(names);
  });

  test("failures have the codes of node:fs", async () => {
    const [file, other, missing] = ["file", "other", "missing"].map((name) => `${root}/${name}`);
    await Promise.all([fs.writeFile(file, "x"), fs.writeFile(other, "y")]);
    const cases = [
      ["ENOENT", () => fs.stat(missing)],
      ["ENOENT", () => fs.readFile(missing)],
      ["ENOENT", () => buffer(fs.createReadStream(missing))],
      ["ENOENT", () => fs.readdir(missing)],
      ["ENOENT", () => fs.rm(missing)],
      ["success", () => fs.rm(missing, { force: true })],
      ["ENOENT", () => fs.rename(missing, `${missing}2`)],
      ["ENOENT", () => fs.mkdir(`${missing}/child`)],
      ["ENOENT", () => pipeline(Readable.from(["x"]), fs.createWriteStream(`${missing}/child`))],
      ["EEXIST", () => fs.mkdir(root)],
      ["EEXIST", () => fs.open(file, "wx")],
      ["EEXIST", () => fs.rename(file, other, { overwrite: false })],
      ["EISDIR", () => fs.readFile(root)],
      ["EISDIR", () => fs.writeFile(root, "x")],
      ["EISDIR", () => fs.rm(root)],
      ["ENOTDIR", () => fs.readdir(file)],
      ["ENOTDIR", () => fs.mkdir(`${file}/child`, { recursive: true })],
      ["EINVAL", () => fs.open(missing, "w", { blockSize: 1000 })],
      ["EINVAL", () => fs.stat("hdfs://elsewhere.invalid/x")],
    ];
    for (const [code, attempt] of cases) expect.soft(await codeOf(attempt()), String(attempt)).toBe(code);
  });
}
