/** Our client and Java's, on the same files and the same configuration. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type JavaProcess, startJava } from "../../harness/peers/java.ts";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { loadConfiguration } from "../../src/hdfs/conf/load.ts";
import { connect, type FileSystem } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

const root = "/both-clients";
const env = { HOWDAH_SET: "set", HOWDAH_EMPTY: "" };
let java: JavaProcess;
let fs: FileSystem;

beforeAll(async () => {
  const { confDir } = await sharedHdfs();
  java = await startJava({ peer: "hadoop", main: "HdfsClient", confDir, env });
  fs = await connect(undefined, { confDir });
  await fs.mkdir(root);
});
afterAll(() => Promise.all([fs?.close(), java?.stop("SIGKILL")]));

const ask = (command, path, ...fields) => java.ask(command, [{}, path, ...fields]);
const javaReads = async (path) => (await ask("read", path))[0];

async function javaWrites(path, bytes, conf = {}) {
  await java.ask("create", [conf, path]);
  await ask("hflush", path, bytes);
  await ask("close", path);
}

test("each sees the other's flushed bytes at once, as they take turns to append", async () => {
  const path = `${root}/turns`;
  const bytes = seededBytes(5000);
  await using file = await fs.open(path, "wx", { blockSize: 2048 });
  let size = 0;
  const upTo = (end) => {
    const part = bytes.subarray(size, end);
    size = end;
    return part;
  };
  for (const end of [3, 512, 700, 2048, 2100]) {
    await file.write(upTo(end));
    await file.hflush();
    expect(await javaReads(path)).toEqual(bytes.subarray(0, end));
  }
  await file.close();

  await ask("append", path);
  for (const end of [2101, 2560, 4096, 4100]) {
    await ask("hflush", path, upTo(end));
    expect(await fs.readFile(path)).toEqual(bytes.subarray(0, end));
  }
  await expect(fs.appendFile(path, "rival")).rejects.toMatchObject({ code: "EBUSY" });
  await ask("close", path);
  await fs.appendFile(path, upTo(5000));
  expect(await javaReads(path)).toEqual(bytes);
});

test("300 appends of 4 bytes, across chunks and blocks", async () => {
  const path = `${root}/appends`;
  const bytes = seededBytes(1200);
  for (let at = 0; at < bytes.length; at += 4) {
    await fs.appendFile(path, bytes.subarray(at, at + 4), { blockSize: 1024 });
  }
  expect(await javaReads(path)).toEqual(bytes);
});

test("an append to a file with another kind of checksum", async () => {
  const path = `${root}/crc32`;
  const bytes = seededBytes(2000);
  await javaWrites(path, bytes.subarray(0, 700), { "dfs.checksum.type": "CRC32" });
  await fs.appendFile(path, bytes.subarray(700));
  expect(await javaReads(path)).toEqual(bytes);
});

test.each(["MD5MD5CRC", "COMPOSITE_CRC"] as const)("%s checksums equal Java's", async (combineMode) => {
  for (const type of ["CRC32C", "CRC32"]) {
    await using writer = await connect(fs.uri, { conf: { "dfs.checksum.type": type } });
    for (const size of [0, 1, 2048, 2049, 5000, 11_000]) {
      const path = `${root}/${combineMode}-${type}-${size}`;
      await writer.writeFile(path, seededBytes(size), { blockSize: 2048 });
      const [algorithm, bytes] = await java.ask("checksum", [
        { "dfs.checksum.combine.mode": combineMode },
        path,
      ]);
      expect
        .soft(await fs.checksum(path, { combineMode }), path)
        .toEqual({ algorithm: String(algorithm), bytes });
    }
  }
});

test("site files give the values that Hadoop takes from them", async () => {
  const confDir = tempDir();
  const variable = (name) => `\${${name}}`;
  const values = {
    entity: "&host;:&port;",
    cdata: "<![CDATA[a&host;<b]]>",
    split: "a<!-- comment -->b&amp;&#x41;",
    nested: variable(`part.${variable("which")}`),
    unknown: `${variable("which")}${variable("none")}${variable("which")}`,
    self: `a${variable("self")}`,
    user: variable("user.name"),
    environment: ["SET", "EMPTY:-a", "EMPTY-b", "UNSET-c"]
      .map((name) => variable(`env.HOWDAH_${name}`))
      .join(),
    "fs.default.name": "hdfs://old",
    "dfs.block.size": "\n  64m\n",
    which: "two",
    "part.two": "2",
    emptied: "first",
    included: "first",
  };
  const properties = (entries) =>
    Object.entries(entries)
      .map(([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`)
      .join("\n");
  const files = {
    "core-site.xml": `<!DOCTYPE configuration [<!ENTITY port "8020"><!ENTITY host 'nn-&port;'>]>
      <configuration>${properties(values)}<property name="fixed" value="first" final="true"/></configuration>`,
    "hdfs-site.xml": `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
      ${properties({ fixed: "second", emptied: "" })}
      <xi:include href="more.xml"/>
      <xi:include href="gone.xml"><xi:fallback>${properties({ fallback: "used" })}</xi:fallback></xi:include>
      </configuration>`,
    "more.xml": `<configuration>${properties({ included: "second" })}</configuration>`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(confDir, name), text);

  const keys = [...Object.keys(values), "fixed", "fallback", "fs.defaultFS", "dfs.blocksize"];
  const conf = await loadConfiguration({ confDir }, env);
  expect(keys.map((key) => conf.get(key))).toEqual((await ask("settings", confDir, ...keys)).map(String));
});
