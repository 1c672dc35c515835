import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { startJava } from "../../harness/peers/java.ts";
import { startKdc } from "../../harness/peers/kdc.ts";
import { Process, projectRoot } from "../../harness/process.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { decodeTokens, encodeTokens } from "../../src/hdfs/security/token-file.ts";
import { decodeIdentifier, encodeIdentifier } from "../../src/ipc/tokens/identifier.ts";
import { LEVELS } from "../ipc/protected-link.ts";

const kdc = await startKdc();
const java = await startJava({ peer: "hadoop", main: "SecuredClient", jvmFlags: kdc.jvmFlags });
const nn = await kdc.addPrincipal("nn/localhost");
const alice = await kdc.addPrincipal("alice");
const yarn = await kdc.addPrincipal("yarn/localhost");
const oozie = await kdc.addPrincipal("oozie");
afterAll(async () => {
  await java.stop("SIGKILL");
  await kdc.stop();
});

/** A secured cluster whose root anyone may write to, and its superuser's client. */
async function secured(security = {}, options = {}) {
  const cluster = await startCluster({ ...options, security: { kerberos: nn, ...security } });
  const fs = await connect(cluster.uri, { conf: cluster.conf, kerberos: nn });
  onTestFinished(() => fs.close().then(cluster.stop));
  await fs.chmod("/", 0o777);
  return { ...cluster, fs };
}

/** Java's client, set up by the cluster's site files. */
async function login({ confDir }, who, config = {}) {
  const { principal = "", keytab = "", proxyUser = "", tokens = "" } = who;
  const settings = { "dfs.blocksize": 131_072, ...config };
  const [id] = await java.ask("login", [confDir, settings, principal, keytab, proxyUser, tokens]);
  return (command: string, ...fields) => java.ask(command, [id, ...fields]);
}

const data = randomBytes(400_000);

async function expectRoundTrip(client, { fs }, path: string, owner: string) {
  const [whileOpen, checksum] = await client("write", path, data);
  expect(whileOpen.equals(data.subarray(0, data.length / 2))).toBe(true);
  expect(String(checksum)).toContain("CRC32C");
  expect((await client("read", path))[0].equals(data)).toBe(true);
  expect((await fs.readFile(path)).equals(data)).toBe(true);
  expect(await fs.stat(path)).toMatchObject({ owner });
}

describe("Java's client on a secured cluster", () => {
  test.each(LEVELS)("works by Kerberos and by token, at %s", async (level) => {
    const cluster = await secured({ protection: [level] }, { datanodes: 2 });
    const names = Array.from({ length: 300 }, (_, index) => `/many/${String(index).padStart(250, "x")}`);
    await Promise.all(names.map((name) => cluster.fs.mkdir(name, { recursive: true })));
    const byKerberos = await login(cluster, alice);
    const [tokens] = await byKerberos("getToken", "yarn");
    const byToken = await login(cluster, { tokens });
    for (const [name, client] of Object.entries({ byKerberos, byToken })) {
      await expectRoundTrip(client, cluster, `/${name}`, "alice");
      // A reply of over 64 KiB.
      expect(String(await client("count", "/many"))).toBe("300");
    }
  });

  test("has privacy without AES too, and is refused with less or with no login", async () => {
    const cluster = await secured();
    const withoutAes = await login(cluster, alice, { "dfs.encrypt.data.transfer.cipher.suites": "" });
    await expectRoundTrip(withoutAes, cluster, "/file", "alice");
    const weak = await login(cluster, alice, { "hadoop.rpc.protection": "integrity" });
    await expect(weak("count", "/")).rejects.toThrow("No common protection layer");
    const simple = await login(cluster, {}, { "hadoop.security.authentication": "simple" });
    await expect(simple("count", "/")).rejects.toThrow("SIMPLE authentication is not enabled");
  });

  test("keeps a token through a failover and a restart, until its renewer cancels it", async () => {
    const cluster = await secured({}, { ha: true });
    const owner = await login(cluster, alice);
    const renewer = await login(cluster, yarn);
    const [tokens] = await owner("getToken", yarn.principal);
    expect(decodeTokens(tokens)).toMatchObject([{ service: "ha-hdfs:howdah" }]);
    await cluster.failover();
    await expectRoundTrip(await login(cluster, { tokens }), cluster, "/file", "alice");
    await expect(owner("renew", tokens)).rejects.toThrow("alice may not renew");
    expect(Number(String(await renewer("renew", tokens)))).toBeGreaterThan(Date.now() + 80_000_000);
    await cluster.restartNameNode(1);
    expect(String(await (await login(cluster, { tokens }))("count", "/"))).toBe("1");

    await renewer("cancel", tokens);
    await cluster.failover();
    await expect((await login(cluster, { tokens }))("count", "/")).rejects.toThrow(/InvalidToken.*cancelled/);
  });

  test("is refused with a forged token, and with one that has expired", async () => {
    const cluster = await secured({ tokenRenewMs: 1 });
    const [tokens] = await (await login(cluster, alice))("getToken", "yarn");
    const [token] = decodeTokens(tokens);
    const using = async (changes) =>
      (await login(cluster, { tokens: encodeTokens([{ ...token, ...changes }], {}) }))("mkdir", "/made");
    const identifier = encodeIdentifier({ ...decodeIdentifier(token.identifier), owner: "nn" });
    await expect(using({ identifier })).rejects.toThrow(/InvalidToken.*not issued here/);
    await expect(using({})).rejects.toThrow(/InvalidToken.*has expired/);
    expect(await cluster.fs.readdir("/")).toEqual([]);
  });

  test("is refused with a live token's identifier and a guessed password", async () => {
    const cluster = await secured();
    const token = { ...(await cluster.fs.getDelegationToken()), password: randomBytes(32) };
    const forger = await login(cluster, { tokens: encodeTokens([token], {}) });
    await expect(forger("mkdir", "/made")).rejects.toThrow(/password/);
    expect(await cluster.fs.readdir("/")).toEqual([]);
  });

  test.each([
    ["integrity", "Kerberos"],
    ["integrity", "token"],
    ["privacy", "Kerberos"],
    ["privacy", "token"],
  ])("has no effect through a replayed or altered frame, at %s by %s", async (level, method) => {
    const cluster = await secured({ protection: [level] });
    const proxy = await tcpProxy(Number(new URL(cluster.uri).port));
    const service = `127.0.0.1:${proxy.port}`;
    const tokens = encodeTokens([{ ...(await cluster.fs.getDelegationToken()), service }], {});
    const who = method === "token" ? { tokens } : alice;
    const open = async () => {
      const client = await login(cluster, who, { "fs.defaultFS": `hdfs://${service}` });
      await client("count", "/");
      return client;
    };

    const client = await open();
    const recorded = [];
    let server: Socket;
    proxy.toServer = (chunk, link) => {
      recorded.push(chunk);
      server = link.server;
      return chunk;
    };
    await client("mkdir", "/replayed");
    await cluster.fs.rmdir("/replayed");
    const heard = server.bytesRead;
    server.write(Buffer.concat(recorded));
    await once(server, "close");
    expect(server.bytesRead).toBe(heard);

    const other = await open();
    proxy.toServer = (chunk) =>
      Buffer.from(chunk.map((byte, at) => (at === chunk.length - 30 ? byte ^ 1 : byte)));
    await expect(other("mkdir", "/altered")).rejects.toThrow("EOFException");
    expect(await cluster.fs.readdir("/")).toEqual([]);
  });

  test("acts for others, and is let in, only as the rules allow", async () => {
    const proxyUsers = { oozie: { groups: ["staff"], hosts: ["127.0.0.0/8"] } };
    const allow = { users: ["alice"], groups: ["staff"] };
    const cluster = await secured({ proxyUsers, allow }, { groups: { bob: ["staff"] } });
    const forBob = await login(cluster, { ...oozie, proxyUser: "bob" });
    await expectRoundTrip(forBob, cluster, "/direct", "bob");
    const [tokens] = await forBob("getToken", "yarn");
    expect(decodeIdentifier(decodeTokens(tokens)[0].identifier)).toMatchObject({
      owner: "bob",
      realUser: "oozie",
    });
    await expectRoundTrip(await login(cluster, { tokens }), cluster, "/by-token", "bob");

    for (const [who, refusal] of [
      [{ ...oozie, proxyUser: "nn" }, "oozie is not allowed to impersonate nn"],
      [{ ...alice, proxyUser: "bob" }, "alice is not allowed to impersonate bob"],
      [yarn, "User yarn is not authorized for protocol"],
    ]) {
      await expect((await login(cluster, who))("mkdir", "/made")).rejects.toThrow(refusal);
    }
    expect(await cluster.fs.readdir("/")).toEqual(["by-token", "direct"]);
  });
});

test("howdah cluster is secured by its flags, and closes its folders to other users", async () => {
  const flags = `--temporary --port 0 --json --until-stdin-closes --principal ${nn.principal} --keytab ${nn.keytab}`;
  const rules = ["--protection", "Integrity, privacy", "--allow", "bob", "--proxy-user", "oozie=bob"];
  const main = join(projectRoot, "dist/cli/main.cjs");
  const command = new Process(process.execPath, [main, "cluster", ...flags.split(" "), ...rules]);
  onTestFinished(async () => void (await command.stop("SIGTERM")));
  await expect.poll(() => command.stdout, { timeout: 60_000 }).toContain("\n");
  const cluster = JSON.parse(command.stdout);
  expect(cluster.conf).toMatchObject({ "dfs.data.transfer.protection": "integrity,privacy" });
  expect(String(await (await login(cluster, { ...oozie, proxyUser: "bob" }))("count", "/"))).toBe("0");
  await expect((await login(cluster, alice))("count", "/")).rejects.toThrow("not authorized");
  for (const name of ["namenode", "datanode-0"])
    expect(statSync(join(cluster.confDir, "..", name)).mode & 0o777).toBe(0o700);
});

test("a keytab that lacks the principal stops the start", async () => {
  const kerberos = { ...nn, keytab: alice.keytab };
  await expect(startCluster({ security: { kerberos } })).rejects.toMatchObject({ code: "ERR_KEYTAB" });
});
