import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Configuration } from "../../../src/hdfs/conf/configuration.ts";
import { loadConfiguration } from "../../../src/hdfs/conf/load.ts";
import { findNameservice } from "../../../src/hdfs/conf/nameservice.ts";
import { readSettings } from "../../../src/hdfs/conf/settings.ts";
import { tempDir } from "../../support/temp.ts";

const property = (name, value, more = "") =>
  `<property><name>${name}</name><value>${value}</value>${more}</property>`;
const site = (...parts) =>
  `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">\n${parts.join("\n")}\n</configuration>`;
const withEntities = (subset) => `<!DOCTYPE configuration [${subset}]>${site(property("a", "&e;"))}`;
const variable = (name) => `\${${name}}`;
const confOf = (values, env = {}) => new Configuration(Object.entries(values), env);

function load(files, conf) {
  const dir = tempDir();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  return loadConfiguration({ conf }, { HADOOP_CONF_DIR: dir });
}

test("later files win unless a value is final or theirs is empty, and overrides win over all", async () => {
  const final = "<final>true</final>";
  const files = {
    "core-site.xml": site(
      property("a", 1),
      property("b", 1, final),
      property("c", 1),
      property("d", 1, final),
    ),
    "hdfs-site.xml": site(
      '<xi:include href="more.xml"/>',
      '<xi:include href="gone.xml"><xi:fallback/></xi:include>',
    ),
    "more.xml": site('<property name="a" value="2"/>', property("b", 2), property("c", "")),
  };
  const conf = await load(files, { d: 3 });
  expect([..."abcd"].map((key) => conf.get(key))).toEqual(["2", "1", "1", "3"]);
});

test("a BOM, CRLF, blanks, capitals and an old key change nothing", async () => {
  const text = site(property(" fs.default.name\n", "\n HDFS://nn/ \n"), property("dfs.block.size", " 64M "));
  const conf = await load({
    "core-site.xml": `\uFEFF<?xml version="1.0"?>\n${text}`.replaceAll("\n", "\r\n"),
  });
  expect(findNameservice(conf)).toEqual({ uri: "hdfs://nn", namenodes: [{ host: "nn", port: 8020 }] });
  expect(readSettings(conf).blockSize).toBe(64 << 20);
});

test.each([
  ["<configuration><property>", /core-site.xml: .*line 1/],
  [site('<xi:include href="gone.xml"/>'), /includes gone.xml/],
  [site('<xi:include href="core-site.xml"/>'), /cycle/],
  [Buffer.from(`\uFEFF${site()}`, "utf16le"), /UTF-8/],
  [site(property("a", 1, "<final> TRUE</final>"), property("a", 2)), /changes a after .*" TRUE"/],
  [withEntities('<!ENTITY e SYSTEM "more.xml">'), /&e; is an external entity/],
  [withEntities('<!ENTITY e "&e;">'), /cycle/],
  [withEntities(`<!ENTITY e "${"&f;".repeat(2000)}"><!ENTITY f "${"x".repeat(2000)}">`), /over 1 MiB/],
])("a broken file is named: %#", async (text, message) => {
  await expect(load({ "core-site.xml": text })).rejects.toThrow(message);
});

test("entities expand, and a doubtful final or letter is no error until it matters", async () => {
  const more = site(property("b", 1, "<final>TRUE</final>"), property("b", 1), property("c", "é"));
  const conf = await load({
    "core-site.xml": withEntities('<!ENTITY e "&f;&amp;"><!ENTITY f "x">'),
    "hdfs-site.xml": Buffer.from(more, "latin1"),
  });
  expect([conf.get("a"), conf.get("b")]).toEqual(["x&", "1"]);
  expect(() => conf.get("c")).toThrow(/UTF-8/);
});

test("sizes, times and umasks take Hadoop's forms", () => {
  const conf = confOf({ size: "2G", hex: "0x10", time: "2m", bare: "3" });
  expect([conf.size("size"), conf.size("hex"), conf.integer("hex")]).toEqual([2 ** 31, 16, 16]);
  expect([conf.duration("time", "s"), conf.duration("bare", "s")]).toEqual([120_000, 3000]);
  expect(readSettings(confOf({ "fs.permissions.umask-mode": "u=rwx,g=rx,o=" })).umask).toBe(0o027);
});

test("variables expand from other keys and the environment", () => {
  const values = {
    host: variable("env.H"),
    url: `${variable("host")}:${variable("env.P:-9")}/${variable("none")}`,
  };
  expect(confOf(values, { H: "$&", P: "" }).get("url")).toBe(`$&:9/${variable("none")}`);
  expect(() => confOf({ a: variable("b"), b: variable("a") }).get("a")).toThrow(/cycle/);
});

test("a name is logical only when it has a failover provider", () => {
  const ha = {
    "dfs.ha.namenodes.NS": "a, b",
    "dfs.namenode.rpc-address.NS.a": "x:1",
    "dfs.namenode.rpc-address.NS.b": "y",
  };
  expect(findNameservice(confOf(ha), "hdfs://NS").namenodes).toEqual([{ host: "NS", port: 8020 }]);
  const conf = confOf({ ...ha, "dfs.client.failover.proxy.provider.NS": "any" });
  expect(findNameservice(conf, "hdfs://NS/logs").namenodes).toEqual([
    { host: "x", port: 1 },
    { host: "y", port: 8020 },
  ]);
  expect(() => findNameservice(conf, "viewfs://NS")).toThrow(/viewfs/);
});

test.each([
  ["dfs.blocksize", "128MB"],
  ["dfs.replication", "0"],
  ["dfs.checksum.type", "md5"],
  ["dfs.client.use.datanode.hostname", "yes"],
  ["fs.permissions.umask-mode", "099"],
  ["hadoop.security.authentication", "ldap"],
  ["hadoop.rpc.protection", "privacy,auth-int"],
  ["dfs.encrypt.data.transfer.cipher.suites", "SM4/CTR/NoPadding"],
])("%s=%s is refused by name", (key, value) => {
  expect(() => readSettings(confOf({ [key]: value }))).toThrow(`${key} is "${value}"`);
});

test.each([
  ["over 4 MiB, which", { "core-site.xml": " ".repeat(4 * 2 ** 20 + 1) }],
  [
    "add up to over 4 MiB",
    { "core-site.xml": site('<xi:include href="a"/>'.repeat(5)), a: site(`<!--${"x".repeat(2 ** 20)}-->`) },
  ],
  ["over 200,000 elements", { "core-site.xml": site("<a/>".repeat(200_000)) }],
  ["nest over 100 deep", { "core-site.xml": site("<a>".repeat(100) + "</a>".repeat(100)) }],
  ["nest over 100 deep", { "core-site.xml": site("<a>".repeat(100_000)) }],
])("site files past a limit are refused: %s", async (message, files) => {
  await expect(load(files)).rejects.toThrow(message);
});
