import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { howdah, run, startHowdah } from "../../harness/process.ts";
import { ProgressBar } from "../../src/cli/dfs/copy/progress.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { ClientProtocol } from "../../src/hdfs/protocols.ts";
import { createIpcServer, implement } from "../../src/ipc/index.ts";
import { tempDir } from "../support/temp.ts";

const cluster = await startCluster();
const fs = await connect(undefined, { confDir: cluster.confDir });
afterAll(() => fs.close().then(() => cluster.stop()));

const env = { HADOOP_CONF_DIR: cluster.confDir };
const dfs = (cwd, ...args) => howdah(["dfs", ...args], { env, cwd });
const patiently = { timeout: 30_000 };

test("the password in a URI is printed neither in a listing nor in an error", async () => {
  await fs.mkdir("/with-password");
  await fs.writeFile("/with-password/f", "text");
  const operands = ["hdfs:", ""].flatMap((scheme) =>
    ["", "/f", "/*", "/none", "/none*"].map(
      (rest) => `${fs.uri.replace("hdfs://", `${scheme}//carol:hunter2@`)}/with-password${rest}`,
    ),
  );
  const { stdout, stderr } = await dfs(undefined, "-ls", ...operands);
  expect(stdout).toContain(`${fs.uri.replace("//", "//carol@")}/with-password/f`);
  expect(stderr).toContain("No such file");
  expect(stdout + stderr).not.toContain("hunter2");
});

test.each(["..", "../escaped"])(
  "a NameNode that lists %j cannot lead -get out of its folder",
  async (name) => {
    const status = (path) => ({
      fileType: "IS_DIR",
      path: Buffer.from(path),
      length: 0,
      permission: { perm: 0o755 },
      owner: "a",
      group: "a",
      modificationTime: 0,
      accessTime: 0,
    });
    const handlers = {
      getFileInfo: () => ({ fs: status("") }),
      getListing: ({ src }) => ({
        dirList: { partialListing: src === "/folder" ? [status(name)] : [], remainingEntries: 0 },
      }),
    };
    await using server = await createIpcServer({ services: [implement(ClientProtocol, handlers)] });
    const cwd = tempDir();
    const outcome = await dfs(cwd, "-get", `hdfs://127.0.0.1:${server.address.port}/folder`, "target");
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining("impossible name") });
    expect(readdirSync(cwd, { recursive: true })).toEqual(["target"]);
  },
);

test("links are not written through, and moving one leaves what it leads to", async () => {
  const cwd = tempDir();
  mkdirSync(join(cwd, "real"));
  writeFileSync(join(cwd, "real/file"), "precious");
  symlinkSync("real", join(cwd, "link"));
  symlinkSync("real/file", join(cwd, "copy._COPYING_"));
  await fs.writeFile("/other", "other");
  expect(await dfs(cwd, "-get", "/other", "copy")).toMatchObject({ code: 0 });
  expect(await dfs(cwd, "-moveFromLocal", "link", "/linked")).toMatchObject({ code: 0 });
  expect(readdirSync(cwd)).toEqual(["copy", "real"]);
  expect(readFileSync(join(cwd, "real/file"), "utf8")).toBe("precious");
  expect(await fs.readFile("/linked/file", "utf8")).toBe("precious");
});

test("-get -f does not replace a named pipe", async () => {
  const cwd = tempDir();
  await run("mkfifo", ["pipe"], { cwd });
  await fs.writeFile("/piped", "x");
  expect(await dfs(cwd, "-get", "-f", "/piped", "pipe")).toMatchObject({
    stderr: "get: `pipe': File exists\n",
  });
});

test("many files go up at once, each whole, and are listed as JSON", async () => {
  const cwd = tempDir();
  const names = Array.from({ length: 20 }, (_, index) => `file "${index}"`).sort();
  for (const name of names) writeFileSync(join(cwd, name), name);
  expect(await dfs(cwd, "-put", ".", "/many")).toMatchObject({ code: 0, stderr: "" });
  const { stdout } = await dfs(cwd, "-ls", "--json", "/many");
  expect(JSON.parse(`[${stdout.trim().split("\n")}]`)).toMatchObject(
    names.map((name) => ({ path: `/many/${name}`, type: "file", mode: "644", size: name.length })),
  );
  expect(await Promise.all(names.map((name) => fs.readFile(`/many/${name}`, "utf8")))).toEqual(names);
});

test("a file is not emptied by a direct copy onto itself", async () => {
  await fs.writeFile("/self", "bytes");
  expect(await dfs(tempDir(), "-cp", "-f", "-d", "/self", "/")).toMatchObject({ code: 1 });
  expect(await fs.readFile("/self", "utf8")).toBe("bytes");
});

test("what a copy left behind can be copied to its real name, and stays", async () => {
  await fs.writeFile("/left._COPYING_", "half");
  expect(await dfs(tempDir(), "-cp", "/left._COPYING_", "/left")).toMatchObject({ code: 0 });
  for (const path of ["/left._COPYING_", "/left"]) expect(await fs.readFile(path, "utf8")).toBe("half");
});

test("-getmerge leaves no checksums of the file that it replaced", async () => {
  const cwd = tempDir();
  await fs.writeFile("/merged", "new");
  writeFileSync(join(cwd, ".all.crc"), "old");
  expect(await dfs(cwd, "-getmerge", "/merged", "all")).toMatchObject({ code: 0 });
  expect(readdirSync(cwd)).toEqual(["all"]);
});

test("an interrupted -put leaves nothing behind", async () => {
  await fs.mkdir("/interrupted");
  await using put = startHowdah(["dfs", "-put", "-", "/interrupted/file"], { env });
  await expect.poll(() => fs.readdir("/interrupted"), patiently).toEqual(["file._COPYING_"]);
  expect(await put.stop("SIGINT")).toMatchObject({ code: 130 });
  expect(await fs.readdir("/interrupted")).toEqual([]);
});

test("-tail -f prints what is flushed to an open file, once", async () => {
  await using file = await fs.open("/followed", "wx");
  await using tail = startHowdah(["dfs", "-tail", "-f", "-s", "20", "/followed"], { env });
  for (const word of ["one ", "two ", "three"]) {
    await file.write(word);
    await file.hflush();
    await tail.printed(new RegExp(word));
  }
  expect(tail.stdout).toBe("one two three");
});

test("-ignoreCrc and verify: false save a file whose only replica is damaged", async () => {
  const dir = tempDir();
  await using own = await startCluster({ dir });
  await using client = await connect(undefined, { confDir: own.confDir });
  await client.writeFile("/file", "good bytes");
  const replica = readdirSync(dir, { recursive: true }).find((name) => name.endsWith(".data"));
  writeFileSync(join(dir, replica), "gold bytes");
  expect(await dfs(dir, "-cat", "-ignoreCrc", `${client.uri}/file`)).toMatchObject({
    code: 0,
    stdout: "gold bytes",
  });
  expect(await text(client.createReadStream("/file", { verify: false }))).toBe("gold bytes");
});

test("a terminal shows how far a copy has come, and is left clean", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const writes = [];
  {
    using progress = new ProgressBar({ isTTY: true, write: (text) => writes.push(text) });
    progress.expect(1024);
    progress.expect(3072);
    await Readable.from(progress.count([Buffer.alloc(1024)])).toArray();
    vi.advanceTimersToNextTimer();
  }
  expect(writes).toEqual([
    expect.stringMatching(/\[#{6} {18}\] 1 K of 4 K, .*\/s, 1 of 2 files$/),
    "\r\x1b[K",
  ]);
});

test("-put checks a local .crc, and stores nothing that fails it", async () => {
  const cwd = tempDir();
  const bytes = Buffer.alloc(1300, "abc");
  await fs.writeFile("/summed", bytes);
  await dfs(cwd, "-get", "-crc", "/summed", "good");
  const sums = readFileSync(join(cwd, ".good.crc"));
  const write = (name, data, crc = sums) => {
    writeFileSync(join(cwd, name), data);
    writeFileSync(join(cwd, `.${name}.crc`), crc);
  };
  write("changed", Buffer.from(bytes).fill("x", 600, 601));
  write("grown", Buffer.concat([bytes, bytes]));
  write("short-sums", bytes, sums.subarray(0, 12));
  write("no-header", bytes, "something else");
  await fs.mkdir("/checked");
  const { code, stderr } = await dfs(
    cwd,
    "-put",
    "good",
    "changed",
    "grown",
    "short-sums",
    "no-header",
    "/checked",
  );
  expect([code, stderr.match(/(?<=^put: Checksum error: )\S+ at \d+/gm).sort()]).toEqual([
    1,
    ["changed at 512", "grown at 1024", "short-sums at 512"],
  ]);
  expect(await fs.readdir("/checked")).toEqual(["good", "no-header"]);
  expect(await fs.readFile("/checked/good")).toEqual(bytes);
});
