import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { seededBytes } from "../../../harness/seeded.ts";
import { connect, type FileSystem } from "../../../src/hdfs/index.ts";

export const codeOf = (promise) =>
  promise.then(
    () => "success",
    (error) => error.code,
  );

/** What the client must do on any WebHDFS. `cluster` gives a `confDir` for RPC, which is the judge, and a `webhdfsUri`. */
export function webHdfsSuite(cluster) {
  const root = `/webhdfs-${randomUUID()}`;
  let web: FileSystem;
  let rpc: FileSystem;

  beforeAll(async () => {
    const { confDir, webhdfsUri } = await cluster();
    rpc = await connect(undefined, { confDir });
    web = await connect(webhdfsUri, { confDir });
    await web.mkdir(root);
  }, 120_000);
  afterAll(() => Promise.all([web?.close(), rpc?.close()]));

  test.each([0, 1, 1_300_001])("a file of %i bytes is written and read", async (size) => {
    const [path, bytes] = [`${root}/size-${size}`, seededBytes(size)];
    await web.writeFile(path, bytes, { blockSize: 1 << 20, mode: 0o440, replication: 1 });
    expect((await rpc.readFile(path)).equals(bytes)).toBe(true);
    expect((await web.readFile(path)).equals(bytes)).toBe(true);
    const range = await buffer(web.createReadStream(path, { start: 1_000_000, end: 1_100_000 }));
    expect(range.equals(bytes.subarray(1_000_000, 1_100_001))).toBe(true);
    expect(await web.stat(path)).toMatchObject({ size, blockSize: 1 << 20, mode: 0o440, replication: 1 });
    expect(await web.stat(path)).toEqual(await rpc.stat(path));
    expect(await web.checksum(path)).toEqual(await rpc.checksum(path));
    expect(await web.blockLocations(path)).toEqual(await rpc.blockLocations(path));
    expect(await web.isFileClosed(path)).toBe(true);
  });

  test("names stay as they are", async () => {
    const names = [
      "a b+c",
      "100%",
      "%41%2F",
      "q?op=DELETE&x#y",
      "semi;colon=1",
      "é日本😀",
      "back\\slash'\"<>",
    ];
    await web.mkdir(`${root}/names`);
    await Promise.all(
      names.map(async (name) => {
        await web.writeFile(`${root}/names/${name}.tmp`, name);
        await web.rename(`${root}/names/${name}.tmp`, `${root}/names/${name}`);
        expect(await web.readFile(`${root}/names/${name}`, "utf8")).toBe(name);
      }),
    );
    expect((await rpc.readdir(`${root}/names`)).sort()).toEqual(names.sort());
    expect(await web.readdir(`${root}/names`)).toEqual(await rpc.readdir(`${root}/names`));
  });

  test("a flush stores what came before it, and a file is appended to and cut", async () => {
    const path = `${root}/flushed`;
    const file = await web.open(path, "wx", { replication: 1 });
    await Promise.all([file.write("one "), file.hflush(), file.write("two ")]);
    expect(await rpc.readFile(path, "utf8")).toBe("one ");
    await file.close();
    expect(file).toMatchObject({ size: 8, acknowledgedLength: 8, ino: (await rpc.stat(path)).ino });
    await web.appendFile(path, "three");
    expect(await web.truncate(path, 10)).toBe(true);
    expect(await rpc.isFileClosed(path)).toBe(true);
    expect(await web.readFile(path, "utf8")).toBe("one two th");
  });

  test("all that an RPC writer has flushed is read", async () => {
    const path = `${root}/open`;
    await using file = await rpc.open(path, "wx");
    for (const piece of ["first ", "second"]) await file.write(piece).then(() => file.hflush());
    expect(await web.readFile(path, "utf8")).toBe("first second");
    expect(String(await buffer(web.createReadStream(path, { start: 8 })))).toBe("cond");
    expect([await web.isFileClosed(path), await codeOf(web.appendFile(path, "x"))]).toEqual([false, "EBUSY"]);
  });

  test("a file that is replaced is neither read on nor written on", async () => {
    const path = `${root}/replaced`;
    const writer = await web.open(path, "wx");
    await writer.write("old").then(() => writer.hflush());
    const reader = await web.open(path);
    await rpc.writeFile(path, "new");
    expect([await codeOf(reader.readFile()), await codeOf(writer.write("er"))]).toEqual(["ENOENT", "ENOENT"]);
    expect(await rpc.readFile(path, "utf8")).toBe("new");
  });

  test("failures, and renames onto what exists, end as they do over RPC", async () => {
    async function outcomes(fs: FileSystem, at: string) {
      for (const folder of ["empty", "full/in", "moved"])
        await rpc.mkdir(`${at}/${folder}`, { recursive: true });
      for (const file of ["a", "b"]) await rpc.writeFile(`${at}/${file}`, file);
      const steps = [
        () => fs.stat(`${at}/missing`),
        () => fs.readFile(`${at}/missing`),
        () => fs.readFile(at),
        () => fs.readdir(`${at}/a`),
        () => fs.readdir(`${at}/missing`),
        () => fs.mkdir(`${at}/missing/in`),
        () => fs.mkdir(`${at}/a/in`, { recursive: true }),
        () => fs.open(`${at}/a`, "wx"),
        () => fs.open(`${at}/missing/in`, "w"),
        () => fs.open(`${at}/empty`, "w"),
        () => fs.rmdir(`${at}/full`),
        () => fs.rm(`${at}/missing`),
        () => fs.rename(`${at}/missing`, `${at}/a`),
        () => fs.rename(`${at}/a`, `${at}/missing/in`),
        () => fs.rename(`${at}/a`, `${at}/b`, { overwrite: false }),
        () => fs.rename(`${at}/a`, `${at}/empty`),
        () => fs.rename(`${at}/moved`, `${at}/a`),
        () => fs.rename(`${at}/moved`, `${at}/full`),
        () => fs.rename(`${at}/full`, `${at}/full/in`),
        () => fs.rename(`${at}/moved`, `${at}/empty`),
        () => fs.rename(`${at}/a`, `${at}/b`),
      ];
      const codes = [];
      for (const step of steps) codes.push([String(step), await codeOf(step())]);
      const left = await Readable.from(rpc.glob(`${at}/{*,*/*}`)).toArray();
      return [codes, left.map((path) => path.slice(at.length)), await rpc.readFile(`${at}/b`, "utf8")];
    }
    expect(await outcomes(web, `${root}/by-web`)).toEqual(await outcomes(rpc, `${root}/by-rpc`));
  });
}
