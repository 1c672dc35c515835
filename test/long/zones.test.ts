import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startJava } from "../../harness/peers/java.ts";
import { writeSiteFile } from "../../harness/peers/java-hdfs.ts";
import { type Kdc, startKdc } from "../../harness/peers/kdc.ts";
import { createZones, type Kms, PROVIDER_KEY, startKms } from "../../harness/peers/kms.ts";
import { avroSource, flow, hdfsSink, startOurAgent } from "../../harness/peers/main-job.ts";
import {
  protectedBy,
  type SecureHdfs,
  startSecureClient,
  startSecureHdfs,
} from "../../harness/peers/secure-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import { howdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { type FileSystem, readTokenFile, writeTokenFile } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";
import { password, tlsFile } from "../support/tls.ts";

const BYTES = seededBytes(300_001);
const TRUST = {
  "ssl.client.truststore.location": tlsFile("trust.jks"),
  "ssl.client.truststore.password": password,
};
const started: AsyncDisposable[] = [];
const keep = <T extends AsyncDisposable>(peer: T) => started[started.push(peer) - 1] as T;
let kdc: Kdc;
let kms: Kms;
let hdfs: SecureHdfs;
let flume: { principal: string; keytab: string };
let fs: FileSystem;
let java: Awaited<ReturnType<typeof startSecureClient>>;

beforeAll(async () => {
  kdc = keep(await startKdc());
  flume = await kdc.addPrincipal("flume/localhost");
  const ssl = {
    "ssl.server.keystore.location": tlsFile("server.jks"),
    "ssl.server.keystore.password": password,
  };
  const keys = { key: [128], sm4: [128, "SM4/CTR/NoPadding"] };
  kms = keep(await startKms({ kdc, ssl, keys, acls: { "hadoop.kms.blacklist.DECRYPT_EEK": "hdfs" } }));
  const config = { [PROVIDER_KEY]: kms.uri, ...TRUST };
  hdfs = keep(await startSecureHdfs(kdc, protectedBy("authentication"), { config }));
  await writeSiteFile(join(hdfs.confDir, "ssl-client.xml"), TRUST);
  await using superuser = await hdfs.connect({ kerberos: hdfs.service });
  for (const zone of ["/zone", "/sm4"]) {
    await superuser.mkdir(zone);
    await superuser.chmod(zone, 0o777);
  }
  await createZones({}, { "/zone": "key", "/sm4": "sm4" }, await javaAs(hdfs.service));
  fs = keep(await hdfs.connect({ kerberos: flume }));
  java = keep(await startSecureClient(kdc, hdfs, flume));
  await fs.writeFile("/zone/ours", BYTES, { blockSize: 65_536 });
});

afterAll(async () => {
  for (const peer of started.reverse()) await peer[Symbol.asyncDispose]();
});

async function javaAs(user) {
  return { confDir: hdfs.confDir, env: { KRB5CCNAME: await kdc.kinit(user) }, jvmFlags: kdc.jvmFlags };
}

const isWhole = async (reader: FileSystem) => (await reader.readFile("/zone/ours")).equals(BYTES);

test("with Kerberos and TLS, each side reads what the other wrote, and the superuser gets only cipher text", async () => {
  expect((await java.read("/zone/ours")).bytes.equals(BYTES)).toBe(true);
  await using client = await startJava({ peer: "hadoop", main: "HdfsClient", ...(await javaAs(flume)) });
  for (const [path, config] of [
    ["/zone/theirs", {}],
    ["/sm4/theirs", { "hadoop.security.crypto.jce.provider": "BC" }],
  ]) {
    await client.ask("create", [config, path]);
    await client.ask("hflush", [config, path, BYTES.subarray(0, 1001)]);
    await client.ask("close", [config, path]);
    await fs.appendFile(path, BYTES.subarray(1001));
    expect((await fs.readFile(path)).equals(BYTES), path).toBe(true);
    expect((await client.ask("read", [config, path]))[0].equals(BYTES), path).toBe(true);
  }
  await using superuser = await hdfs.connect({ kerberos: hdfs.service });
  await expect(isWhole(superuser)).rejects.toMatchObject({ code: "EACCES" });
  const raw = await superuser.readFile("/.reserved/raw/zone/ours");
  expect([raw.length, raw.includes(BYTES.subarray(0, 16))]).toEqual([BYTES.length, false]);
});

test("a KMS whose certificate nothing vouches for is asked for no key", async () => {
  await using doubter = await hdfs.connect({
    kerberos: flume,
    conf: { "hadoop.ssl.client.conf": "none.xml" },
  });
  await expect(isWhole(doubter)).rejects.toThrow(/KMS at localhost:\d+: its certificate is not trusted/);
});

test("tokens pass both ways, and are renewed and cancelled", async () => {
  const [ours, theirs] = [join(tempDir(), "ours"), join(tempDir(), "theirs")];
  const tokens = await fs.getDelegationTokens();
  expect(tokens.map(({ kind }) => kind)).toEqual(["HDFS_DELEGATION_TOKEN", "kms-dt"]);
  await writeTokenFile(ours, tokens);
  await java.fetchTokens(theirs, "writable");
  expect((await java.read("/zone/ours", ours)).bytes.equals(BYTES)).toBe(true);
  const env = { HADOOP_CONF_DIR: hdfs.confDir, HADOOP_TOKEN_FILE_LOCATION: theirs };
  const { stdoutBytes, stderr } = await howdah(["dfs", "-cat", "/zone/ours"], { env });
  expect(stdoutBytes.equals(BYTES), stderr).toBe(true);

  await using holder = await hdfs.connect({ tokens: await readTokenFile(ours) });
  await using lacking = await hdfs.connect({ tokens: tokens.slice(0, 1) });
  expect(await isWhole(holder)).toBe(true);
  await expect(isWhole(lacking)).rejects.toMatchObject({ code: "ERR_NO_CREDENTIALS" });
  expect((await fs.renewDelegationToken(tokens[1])).getTime()).toBeGreaterThan(Date.now());
  await fs.cancelDelegationToken(tokens[1]);
  await expect(isWhole(holder)).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN" });
});

test("a host that is silent, and one that hangs up, are left for the one that works", async () => {
  let visits = 0;
  for (const [host, greet] of [
    ["127.0.0.2", () => {}],
    ["127.0.0.3", (socket) => socket.destroy()],
  ]) {
    const server = createServer((socket) => greet(socket.on("error", () => {}).resume(), visits++));
    await once(server.listen(kms.port, host), "listening");
    onTestFinished(() => void server.close());
  }
  const conf = {
    [PROVIDER_KEY]: kms.uri.replace("localhost", "127.0.0.2;127.0.0.3;localhost"),
    "dfs.client.ignore.namenode.default.kms.uri": true,
    "hadoop.security.kms.client.timeout": 5,
  };
  // Each client starts at a host of its own choice.
  while (visits < 3) {
    await using reader = await hdfs.connect({ kerberos: flume, conf });
    expect(await isWhole(reader)).toBe(true);
  }
});

test("a sink that acts for another user waits out the KMS, and leaves no stray file", async () => {
  const [port, dir] = [await freePort(), tempDir()];
  const sink = {
    ...hdfsSink("/zone/logs"),
    "hdfs.rollCount": 1,
    "hdfs.kerberosPrincipal": flume.principal,
    "hdfs.kerberosKeytab": flume.keytab,
    "hdfs.proxyUser": "bob",
  };
  const config = flow(avroSource(port), sink, "file");
  await using agent = await startOurAgent({ config, dir, confDir: hdfs.confDir, ports: [port] });
  await using client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${port}` });
  const finished = async () =>
    (await fs.readdir("/zone/logs").catch(() => [])).filter((name) => !name.endsWith(".tmp"));
  const untilFinished = (count: number) =>
    expect.poll(finished, { timeout: 300_000, interval: 200 }).toHaveLength(count);
  await client.append({ body: "before" });
  await untilFinished(1);
  await kms.away(async () => {
    await client.append({ body: "during" });
    await agent.printed(/Cannot connect to the KMS/);
  });
  await untilFinished(2);
  expect((await agent.stop()).code, agent.stderr).toBe(0);
  const files = await fs.readdir("/zone/logs", { withFileTypes: true });
  const stored = await Promise.all(
    files.map(async ({ path, owner }) => `${owner}: ${await fs.readFile(path)}`),
  );
  expect(stored).toEqual(["bob: before\n", "bob: during\n"]);
  // The client's cookie is from before the restart.
  expect(await isWhole(fs)).toBe(true);
});
