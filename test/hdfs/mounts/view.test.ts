import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { writeSiteFile } from "../../../harness/peers/java-hdfs.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect, type FileSystem } from "../../../src/hdfs/index.ts";
import { tempDir } from "../../support/temp.ts";

const OVERLOAD = { "fs.hdfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme" };
let clusters = [];
let one: FileSystem;
let two: FileSystem;

const keysOf = (table: string, links: Record<string, string>) =>
  Object.fromEntries(
    Object.entries(links).map(([key, value]) => [`fs.viewfs.mounttable.${table}.${key}`, value]),
  );
const view = (links: Record<string, string>, more = {}) =>
  connect("viewfs://Main", { conf: { "dfs.replication": 1, ...keysOf("Main", links), ...more } });
const codeOf = (work: Promise<unknown>) =>
  work.then(
    () => "done",
    ({ code }) => code,
  );

beforeAll(async () => {
  clusters = await Promise.all([startCluster(), startCluster()]);
  [one, two] = await Promise.all(clusters.map(({ uri }) => connect(uri, { conf: { "dfs.replication": 1 } })));
  for (const path of ["/logs", "/other", "/with blank", "/rest/deep"])
    await one.mkdir(path, { recursive: true });
  await two.mkdir("/archive");
});

afterAll(async () => {
  for (const each of [one, two, ...clusters]) await each?.[Symbol.asyncDispose]();
});

test("a path goes to the longest mount point over it, by whole names, and keeps the view's name", async () => {
  await using fs = await view({
    "link./logs": `${one.uri}/logs`,
    "link./logs/2020.old/": `${two.uri}/archive/`,
    "link./blank": `${one.uri}/with%20blank`,
    "link./lake": "s3a://bucket/lake",
    homedir: "/home",
  });
  expect(fs.home).toBe(`/home/${one.home.slice("/user/".length)}`);
  expect(fs.storedAt("viewfs://Main/logs/2020.older")).toBe(`${one.uri}/logs/2020.older`);
  expect(fs.storedAt("/logs/2020.old/../../blank/a")).toBe(`${one.uri}/with blank/a`);
  const file = await fs.open("/logs/2020.old/a", "wx");
  await file.write("text");
  await file.close();
  expect([file.path, file.size, await two.readFile("/archive/a", "utf8")]).toEqual([
    "/logs/2020.old/a",
    4,
    "text",
  ]);
  expect(await fs.stat("/logs/2020.old")).toMatchObject({ path: "/logs/2020.old", name: "2020.old" });
  expect((await fs.glob("/logs/2020.old/*").next()).value).toBe("/logs/2020.old/a");
  await expect(fs.chmod("/logs/2020.old/b", 0)).rejects.toMatchObject({
    code: "ENOENT",
    path: "/logs/2020.old/b",
  });
  expect(await codeOf(fs.stat("/lake/a"))).toBe("ENOTSUP");
  expect(() => fs.resolve(`${one.uri}/logs`)).toThrow(/not on viewfs:\/\/Main/);
});

test("the table's own folders and mount points cannot be changed, and hide nothing that is stored", async () => {
  await using fs = await view({ "link./a/logs": `${one.uri}/logs` }, { "fs.trash.interval": 1 });
  const changes = [
    fs.rm("/a/logs", { recursive: true }),
    fs.moveToTrash("/a/logs"),
    fs.rm("/a", { recursive: true, force: true }),
    fs.rename("/a/logs", "/a/logs/b"),
    fs.mkdir("/a/new"),
    fs.writeFile("/new/file", "", { createParents: true }),
    fs.chmod("/a", 0o777),
    fs.access("/a", 2),
  ];
  expect(new Set(await Promise.all(changes.map(codeOf)))).toEqual(new Set(["EROFS"]));
  const others = [
    fs.stat("/b"),
    fs.readdir("/b"),
    fs.readFile("/a"),
    fs.mkdir("/a"),
    fs.rm("/b", { force: true }),
  ];
  expect(await Promise.all(others.map(codeOf))).toEqual(["ENOENT", "ENOENT", "EISDIR", "EEXIST", "done"]);
  await fs.writeFile("/a/logs/old", "");
  expect(await fs.moveToTrash("/a/logs/old")).toBe(`${one.uri}${one.home}/.Trash/Current/logs/old`);
  await fs.expungeTrash({ immediate: true });
  expect(await one.readdir(".Trash")).toEqual([]);
});

test("the fallback takes the whole of an unmatched path, and is merged into listings in order", async () => {
  const links = {
    linkFallback: `${one.uri}/rest`,
    "link./deep/m": `${two.uri}/archive`,
    "link./x/y": `${one.uri}/other`,
  };
  await using fs = await view(links);
  for (const name of ["a", "m", "z"]) await one.writeFile(`/rest/deep/${name}`, "12");
  await fs.writeFile("/x/new", "345");
  expect(await one.readFile("/rest/x/new", "utf8")).toBe("345");
  const listed = await fs.readdir("/deep", { withFileTypes: true });
  expect(listed.map((entry) => [entry.path, entry.isSymbolicLink()])).toEqual([
    ["/deep/a", false],
    ["/deep/m", true],
    ["/deep/z", false],
  ]);
  expect(await fs.contentSummary("/x")).toMatchObject({ size: 3, files: 1, directories: 2 });
  await using plain = await view(links, { "fs.viewfs.mount.links.as.symlinks": false });
  expect((await plain.readdir("/deep", { withFileTypes: true }))[1].isDirectory()).toBe(true);
});

test("a rename stays under one mount point, unless the strategy allows more", async () => {
  const links = {
    "link./a": `${one.uri}/logs`,
    "link./b": `${one.uri}/other`,
    "link./c": `${two.uri}/archive`,
  };
  await using strict = await view(links);
  await using loose = await view(links, { "fs.viewfs.rename.strategy": "SAME_FILESYSTEM_ACROSS_MOUNTPOINT" });
  await strict.writeFile("/a/moving", "");
  expect(await codeOf(strict.rename("/a/moving", "/b/moved"))).toBe("EXDEV");
  expect(await codeOf(loose.rename("/a/moving", "/c/moved"))).toBe("EXDEV");
  await loose.rename("/a/moving", "/b/moved");
  expect(await one.readdir("/other")).toEqual(["moved"]);
});

test("a file that is moved while open is found by its number on its own cluster", async () => {
  await using fs = await view({ linkFallback: one.uri, "link./c": `${two.uri}/archive` });
  const file = await fs.open("/c/open", "wx");
  await file.write("seven b");
  await two.rename("/archive/open", "/elsewhere");
  await file.close();
  await fs.truncate(file.inodePath, 5);
  expect(await two.readFile("/elsewhere", "utf8")).toBe("seven");
});

test("the overload scheme puts the host's table before hdfs://, from the keys or the latest table file", async () => {
  const links = (path: string) => keysOf("127.0.0.1", { "link./in": two.uri + path, linkFallback: one.uri });
  const storedAt = async (conf, path = "/in/a") => {
    await using fs = await connect(one.uri, { conf: { ...OVERLOAD, ...conf } });
    return fs.storedAt(path);
  };
  expect(await storedAt({})).toBe(`${one.uri}/in/a`);
  expect(await storedAt(links("/archive"))).toBe(`${two.uri}/archive/a`);
  expect(await storedAt(links("/archive"), "/out")).toBe(`${one.uri}/out`);

  const folder = tempDir();
  const named = (location: string) => storedAt({ "fs.viewfs.mounttable.path": location });
  writeFileSync(join(folder, "notes.txt"), "");
  await expect(named(`file://${folder}`)).rejects.toThrow(/mount-table\.1\.xml/);
  for (const version of [9, 10])
    await writeSiteFile(join(folder, `mount-table.${version}.xml`), links(`/v${version}`));
  expect(await named(`file://${folder}`)).toBe(`${two.uri}/v10/a`);
  await one.writeFile("/table.1.xml", readFileSync(join(folder, "mount-table.9.xml")));
  expect(await named(`${one.uri}/table.1.xml`)).toBe(`${two.uri}/v9/a`);
});

test.each([
  [{}, /mount table Main is empty/],
  [{ "link./": "hdfs://127.0.0.1" }, /mounts the root/],
  [{ "Link./a": "hdfs://127.0.0.1" }, /not a key of a mount table/],
  [{ "link./a": "/folder" }, /whole address/],
  [{ "link./a": "hdfs://127.0.0.1", "link./a/": "hdfs://127.0.0.1" }, /second link at \/a/],
  [{ "link./a": "hdfs://127.0.0.1", linkMergeSlash: "hdfs://127.0.0.1" }, /no other link/],
  [{ "linkRegex.^/(\\w+)": "hdfs://127.0.0.1/$1" }, /linkRegex is not supported/],
  [{ "link./a": "viewfs://Main/a" }, /cannot link to another/],
])("the table %j is refused", async (links, message) => {
  await expect(view(links)).rejects.toThrow(message);
});
