import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { type Kdc, REALM, startKdc } from "../../harness/peers/kdc.ts";
import {
  avroSink,
  avroSource,
  flow,
  hdfsSink,
  spoolSource,
  startOurAgent,
} from "../../harness/peers/main-job.ts";
import {
  AES,
  protectedBy,
  type SecureHdfs,
  SUITES_KEY,
  startSecureClient,
  startSecureHdfs,
} from "../../harness/peers/secure-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import { howdah, projectRoot, run } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { readTokenFile, writeTokenFile } from "../../src/hdfs/index.ts";
import { decodeIdentifier, encodeIdentifier } from "../../src/ipc/tokens/identifier.ts";
import { LEVELS } from "../ipc/protected-link.ts";
import { published } from "../support/published.ts";
import { tempDir } from "../support/temp.ts";

let kdc: Kdc;
let hdfs: SecureHdfs;
let java: Awaited<ReturnType<typeof startSecureClient>>;
let alice: { principal: string; keytab: string };
let flume: typeof alice;

// The servers take every level, so each client gets the one that it asks for.
beforeAll(async () => {
  kdc = await startKdc();
  [alice, flume] = [await kdc.addPrincipal("alice"), await kdc.addPrincipal("flume/localhost")];
  hdfs = await startSecureHdfs(
    kdc,
    { ...protectedBy("privacy,integrity,authentication"), ...AES },
    { dataNodes: 2 },
  );
  java = await startSecureClient(kdc, hdfs, alice);
});
afterAll(async () => {
  await Promise.all([java?.[Symbol.asyncDispose](), hdfs?.stop()]);
  await kdc?.stop();
});

const patiently = { timeout: 120_000, interval: 200 };
const SMALL_BLOCKS = { "dfs.blocksize": 128 * 1024 };
const error = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });
const lines = (count: number, tag = "") =>
  Array.from({ length: count }, (_, at) => `${tag}${at} ${"x".repeat(99)}\n`).join("");
const dfs = (args: string[], env = {}) =>
  howdah(["dfs", ...args], { env: { HADOOP_CONF_DIR: hdfs.confDir, ...env } });
const sinkAs = ({ principal, keytab }, path: string) => ({
  ...hdfsSink(path),
  "hdfs.kerberosPrincipal": principal,
  "hdfs.kerberosKeytab": keytab,
});

/** A spool folder that takes whole files. */
function newSpool() {
  const dir = tempDir();
  mkdirSync(join(dir, "spool"));
  let files = 0;
  function add(text: string) {
    writeFileSync(join(dir, "next"), text);
    renameSync(join(dir, "next"), join(dir, "spool", `${files++}.log`));
  }
  return { dir, add, source: spoolSource(join(dir, "spool")) };
}

test.each(LEVELS)("the main job stores a file of several blocks, at %s", async (level) => {
  const [{ dir, add, source }, port, text] = [newSpool(), await freePort(), lines(4000)];
  const confDir = await writeSiteFiles(join(dir, "conf"), {
    ...hdfs.clientConfig,
    ...protectedBy(level),
    ...SMALL_BLOCKS,
  });
  const sink = { ...sinkAs(flume, `/job-${level}`), "hdfs.proxyUser": "bob" };
  const config = flow(avroSource(port), sink);
  await using collector = await startOurAgent({
    config,
    dir: join(dir, "collector"),
    confDir,
    ports: [port],
  });
  add(text);
  await using sender = await startOurAgent(
    { config: flow(source, avroSink(port)), dir: join(dir, "sender") },
    ["--drain"],
  );
  expect((await sender.exited).code).toBe(0);
  const stored = () => java.read(`/job-${level}/*`);
  await expect.poll(async () => (await stored()).bytes.length, patiently).toBe(text.length);
  expect((await collector.stop()).code).toBe(0);
  const { owner, blocks, bytes } = await stored();
  expect({ owner, blocks, isWhole: String(bytes) === text }).toEqual({
    owner: "bob",
    blocks: 4,
    isWhole: true,
  });
});

test.each([
  ["authentication", {}],
  ["integrity", {}],
  ["privacy", AES],
  ["privacy", { [SUITES_KEY]: "" }],
])("the client writes, appends, reads and lists, at %s with %j", async (level, suites) => {
  const conf = { ...protectedBy(level), ...suites, ...SMALL_BLOCKS };
  await using fs = await hdfs.connect({ kerberos: alice, conf });
  const [path, bytes] = [`/client-${level}-${suites[SUITES_KEY]?.length}`, seededBytes(400_000)];
  await fs.writeFile(path, bytes.subarray(0, 300_000));
  const writer = await fs.open(path, "a");
  await writer.write(bytes.subarray(300_000));
  await writer.hflush();
  // The length of an open file comes from a DataNode's IPC port, which takes the block's token.
  expect((await fs.readFile(path)).equals(bytes)).toBe(true);
  await writer.close();
  expect((await java.read(path)).bytes.equals(bytes)).toBe(true);
  expect(await fs.checksum(path)).toMatchObject({ algorithm: expect.stringContaining("MD5") });
  expect(fs.home).toBe("/user/alice");
});

describe("a request and a reply above 64 KiB", () => {
  const names = Array.from({ length: 300 }, (_, at) => `${at}`.padStart(250, "0"));
  beforeAll(async () => {
    await using fs = await hdfs.connect({ kerberos: alice });
    await Promise.all(names.map((name) => fs.mkdir(`/wide/${name}`, { recursive: true })));
  });

  test.each(LEVELS)("pass by Kerberos and by token, at %s", async (level) => {
    await using byKerberos = await hdfs.connect({ kerberos: alice, conf: protectedBy(level) });
    await using byToken = await hdfs.connect({
      tokens: [await byKerberos.getDelegationToken()],
      conf: protectedBy(level),
    });
    for (const fs of [byKerberos, byToken]) {
      expect(await fs.readdir("/wide")).toEqual(names);
      await expect(fs.stat(`/${names.join("/")}`)).rejects.toMatchObject({ code: "ENOENT" });
    }
  });
});

test("an agent keeps writing across its ticket's expiry", async () => {
  const brief = await kdc.addPrincipal("brief", { ticketSeconds: 6 });
  const { dir, add, source } = newSpool();
  const conf = { ...hdfs.clientConfig, ...SMALL_BLOCKS, "ipc.client.connection.maxidletime": 500 };
  const confDir = await writeSiteFiles(join(dir, "conf"), conf);
  await using agent = await startOurAgent({ config: flow(source, sinkAs(brief, "/expiry")), dir, confDir });
  const stored = async () => String((await java.read("/expiry/*")).bytes);
  const [before, after] = [lines(10, "before"), lines(2000, "after")];
  add(before);
  await expect.poll(stored, patiently).toBe(before);
  await setTimeout(7_000);
  // These need another block, and so a new connection to the NameNode.
  add(after);
  await expect.poll(async () => (await stored()) === before + after, patiently).toBe(true);
  const { code, stdout, stderr } = await agent.stop();
  expect(code).toBe(0);
  expect(stdout + stderr).not.toMatch(/warn|error/i);
  const loginTimes = [...kdc.server.stderr.matchAll(/AS_REQ.*ISSUE: authtime (\d+).*brief@/g)].map(([, at]) =>
    Number(at),
  );
  expect(Math.max(...loginTimes) - Math.min(...loginTimes)).toBeGreaterThanOrEqual(6);
});

test("an agent that has lost its ticket says so, and goes on after kinit", async () => {
  const { dir, add, source } = newSpool();
  const cache = await kdc.kinit(alice, kdc.env.KRB5CCNAME);
  const destroy = () => rmSync(cache.replace("FILE:", ""), { force: true });
  onTestFinished(destroy);
  await using agent = await startOurAgent({
    config: flow(source, hdfsSink("/kinit")),
    dir,
    confDir: hdfs.confDir,
  });
  await agent.printed(/Writing to/);
  destroy();
  add("kept\n");
  await agent.printed(/no valid Kerberos ticket.*Run kinit/);
  await kdc.kinit(alice, cache);
  await expect.poll(async () => String((await java.read("/kinit/*")).bytes), patiently).toBe("kept\n");
});

test("a reader outlives its block token", async () => {
  await using fs = await hdfs.connect({
    kerberos: alice,
    conf: { "dfs.replication": 1, "dfs.client.max.block.acquire.failures": 0 },
  });
  await fs.writeFile("/patient", "still here");
  await hdfs.setBlockTokenLifetime(1);
  const readers = [await fs.open("/patient"), await fs.open("/patient")];
  await hdfs.setBlockTokenLifetime(600_000);
  await setTimeout(10);
  const calls = published("call");
  // The first is refused in the handshake. The second takes over its connection, and is refused in the request.
  for (const reader of readers) expect(String(await reader.readFile())).toBe("still here");
  expect(calls.map(({ method }) => method)).toEqual(["getBlockLocations", "getBlockLocations"]);
});

describe("a delegation token", () => {
  test.each(["writable", "protobuf"] as const)("travels both ways in a %s file", async (format) => {
    await using fs = await hdfs.connect({ kerberos: alice });
    const [path, ours, javas] = [`/private-${format}`, join(tempDir(), "ours"), join(tempDir(), "javas")];
    await fs.writeFile(path, "for alice", { mode: 0o600 });
    await writeTokenFile(ours, [await fs.getDelegationToken()], { format });
    expect(statSync(ours).mode & 0o777).toBe(0o600);
    expect(String((await java.read(path, ours)).bytes)).toBe("for alice");

    await java.fetchTokens(javas, format);
    const [{ identifier }] = await readTokenFile(javas);
    expect(decodeIdentifier(identifier)).toMatchObject({ owner: alice.principal, renewer: "yarn" });
    expect(encodeIdentifier(decodeIdentifier(identifier))).toEqual(identifier);
    // With addons off, the native library cannot load.
    const env = { HADOOP_TOKEN_FILE_LOCATION: javas, NODE_OPTIONS: "--no-addons" };
    expect(await dfs(["-cat", path], env)).toMatchObject({ code: 0, stdout: "for alice" });
  });

  test("is renewed by its renewer, and refused once it is cancelled", async () => {
    await using fs = await hdfs.connect({ kerberos: alice });
    await using renewer = await hdfs.connect({ kerberos: flume });
    const token = await fs.getDelegationToken({ renewer: "flume" });
    expect((await renewer.renewDelegationToken(token)).getTime()).toBeGreaterThan(Date.now());
    await expect(fs.renewDelegationToken(token)).rejects.toMatchObject({ code: "EACCES" });
    await fs.cancelDelegationToken(token);
    await using holder = await hdfs.connect({ tokens: [token] });
    await expect(holder.stat("/")).rejects.toMatchObject(
      error("ERR_INVALID_TOKEN", /cancelled.*Get a new one/),
    );
    await expect(renewer.renewDelegationToken(token)).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN" });
  });

  test("is refused if it is forged, and cannot get another", async () => {
    await using fs = await hdfs.connect({ kerberos: alice });
    const token = await fs.getDelegationToken();
    const identifier = encodeIdentifier({ ...decodeIdentifier(token.identifier), owner: "hdfs" });
    for (const forgery of [{ identifier }, { password: seededBytes(20) }]) {
      await using forger = await hdfs.connect({ tokens: [{ ...token, ...forgery }] });
      await expect(forger.stat("/")).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN" });
    }
    await using holder = await hdfs.connect({ tokens: [token] });
    await expect(holder.getDelegationToken()).rejects.toMatchObject({ code: "EACCES" });
  });
});

test("a proxy user who is not allowed is refused", async () => {
  for (const caller of [
    { kerberos: flume, proxyUser: "hdfs" },
    { kerberos: alice, proxyUser: "bob" },
  ]) {
    await using fs = await hdfs.connect(caller);
    await expect(fs.stat("/")).rejects.toMatchObject(error("EACCES", /is not allowed to impersonate/));
  }
});

test("the NameNode's principal is checked, by name or by pattern", async () => {
  const key = "dfs.namenode.kerberos.principal";
  async function outcome(conf) {
    await using fs = await hdfs.connect({
      kerberos: alice,
      conf: { "fs.defaultFS": `hdfs://localhost:${hdfs.nameNodePorts[0]}`, ...conf },
    });
    return await fs.stat("/").then(
      () => "ok",
      (error) => error.code,
    );
  }
  expect(await outcome({ [key]: `hdfs/_HOST@${REALM}` })).toBe("ok");
  expect(await outcome({ [key]: `nn/_HOST@${REALM}` })).toBe("ERR_SERVER_PRINCIPAL");
  expect(await outcome({ [key]: "", [`${key}.pattern`]: "*" })).toBe("ok");
  expect(await outcome({ [`${key}.pattern`]: "hdfs/*@ELSEWHERE" })).toBe("ERR_SERVER_PRINCIPAL");
});

test("a client that leaves out data-transfer protection is told what to set", async () => {
  await using fs = await hdfs.connect({ kerberos: alice, conf: { "dfs.data.transfer.protection": "" } });
  await expect(fs.writeFile("/bare", "x")).rejects.toThrow(/Set dfs.data.transfer.protection/);
});

test("the shell takes a ticket or a keytab, and says what is missing", async () => {
  const ticket = { KRB5CCNAME: await kdc.kinit(alice) };
  const [byTicket, byKeytab, noTicket, unsecured, noLibrary] = await Promise.all([
    dfs(["-mkdir", "/by-ticket"], ticket),
    dfs(["-test", "-d", "/"], { KRB5KEYTAB: alice.keytab }),
    dfs(["-ls", "/"]),
    dfs(["-D", "hadoop.security.authentication=simple", "-ls", "/"]),
    dfs(["-ls", "/"], { ...ticket, NODE_OPTIONS: "--no-addons" }),
  ]);
  expect([byTicket, byKeytab]).toMatchObject([
    { code: 0, stderr: "" },
    { code: 0, stderr: "" },
  ]);
  expect(noTicket.stderr).toMatch(/^ls: There is no valid Kerberos ticket.*Run kinit/);
  expect(unsecured.stderr).toMatch(/^ls: .* has security on.*HADOOP_CONF_DIR/);
  expect(noLibrary.stderr).toMatch(/^ls: Kerberos needs the optional package koffi/);
});

test("the manual's example runs", async () => {
  const cwd = tempDir();
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync(join(projectRoot, "docs/security.md"), "utf8"));
  copyFileSync(alice.keytab, join(cwd, "alice.keytab"));
  const input = example.replace("howdah/hdfs", join(projectRoot, "dist/hdfs/index.js"));
  const outcome = await run(process.execPath, ["--input-type=module"], {
    cwd,
    input,
    env: { HADOOP_CONF_DIR: hdfs.confDir },
  });
  expect(outcome).toMatchObject({ code: 0, stdout: "alice\n", stderr: "" });
});
