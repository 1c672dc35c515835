import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { NAMESERVICE } from "../../harness/peers/java-hdfs.ts";
import { startKdc } from "../../harness/peers/kdc.ts";
import {
  AES,
  protectedBy,
  SUITES_KEY,
  startSecureClient,
  startSecureHdfs,
} from "../../harness/peers/secure-hdfs.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { connect, connectHaAdmin, readTokenFile, writeTokenFile } from "../../src/hdfs/index.ts";
import { tempDir } from "../support/temp.ts";

const error = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });
const bytes = seededBytes(3_000_000);

test("an HA pair that encrypts all transfer takes one token at both NameNodes", async () => {
  await using kdc = await startKdc();
  const alice = await kdc.addPrincipal("alice");
  const config = { "dfs.encrypt.data.transfer": true, "dfs.encrypt.data.transfer.algorithm": "rc4" };
  await using hdfs = await startSecureHdfs(
    kdc,
    { "hadoop.rpc.protection": "privacy", ...AES },
    { ha: true, config },
  );
  await using java = await startSecureClient(kdc, hdfs, alice);
  await using fs = await hdfs.connect({ kerberos: alice });
  const [ours, javas] = [join(tempDir(), "ours"), join(tempDir(), "javas")];
  const token = await fs.getDelegationToken();
  expect(token.service).toBe(`ha-hdfs:${NAMESERVICE}`);
  await writeTokenFile(ours, [token]);
  await java.fetchTokens(javas, "writable");

  await using admin = await connectHaAdmin({ confDir: hdfs.confDir, kerberos: hdfs.service });
  await admin.failover("nn1", "nn2");

  // With no suite, the NameNode's key names RC4.
  for (const [path, conf] of [
    ["/aes", {}],
    ["/rc4", { [SUITES_KEY]: "" }],
  ] as const) {
    await using holder = await hdfs.connect({ tokens: await readTokenFile(javas), conf });
    await holder.writeFile(path, bytes);
    expect((await holder.readFile(path)).equals(bytes)).toBe(true);
    expect((await java.read(path, ours)).bytes.equals(bytes)).toBe(true);
  }
});

test("an expired token and a mismatch of protection are named, and a write survives a DataNode", async () => {
  await using kdc = await startKdc();
  const alice = await kdc.addPrincipal("alice");
  const config = {
    "dfs.namenode.delegation.token.max-lifetime": 1000,
    "dfs.namenode.delegation.token.renew-interval": 1000,
  };
  await using hdfs = await startSecureHdfs(kdc, protectedBy("integrity"), { config, dataNodes: 4 });
  await using fs = await hdfs.connect({ kerberos: alice });

  await using holder = await hdfs.connect({ tokens: [await fs.getDelegationToken()] });
  await setTimeout(1500);
  await expect(holder.stat("/")).rejects.toMatchObject(
    error("ERR_INVALID_TOKEN", /has expired. Get a new one/),
  );

  const writer = await fs.open("/survivor", "w");
  await writer.write(bytes.subarray(0, 1_000_000));
  await writer.hflush();
  await hdfs.stopDataNode((await hdfs.pipelineOf("/survivor"))[0]);
  await writer.write(bytes.subarray(1_000_000));
  await writer.hflush();
  expect(writer.replicas).toBe(3);
  await writer.close();
  expect((await fs.readFile("/survivor")).equals(bytes)).toBe(true);

  await using wrongRpc = await hdfs.connect({
    kerberos: alice,
    conf: { "hadoop.rpc.protection": "privacy" },
  });
  await expect(wrongRpc.stat("/")).rejects.toMatchObject(
    error("ERR_PROTECTION_MISMATCH", /wants the protection integrity.*hadoop.rpc.protection/),
  );
  await using wrongData = await hdfs.connect({
    kerberos: alice,
    conf: { "dfs.data.transfer.protection": "privacy" },
  });
  await expect(wrongData.readFile("/survivor")).rejects.toThrow(
    /wants the protection integrity.*dfs.data.transfer.protection/,
  );
});

test("a client goes on after the NameNode's key is rolled, while the KDC is away for a moment", async () => {
  await using kdc = await startKdc();
  const [alice, carol] = [await kdc.addPrincipal("alice"), await kdc.addPrincipal("carol")];
  await using old = await startSecureHdfs(kdc, protectedBy("authentication"), { dataNodes: 0 });
  const proxy = await tcpProxy(old.nameNodePorts[0]);
  const clients = await Promise.all(
    [alice, { ticketCache: await kdc.kinit(carol) }].map((kerberos) =>
      connect(`hdfs://127.0.0.1:${proxy.port}`, { confDir: old.confDir, kerberos }),
    ),
  );
  for (const fs of clients) await fs.stat("/");

  // A JVM keeps the keys that it has read, so the new key takes a new one.
  await kdc.admin("delprinc", "-force", old.service.principal);
  await using rolled = await startSecureHdfs(kdc, protectedBy("authentication"), { dataNodes: 0 });
  proxy.targetPort = rolled.nameNodePorts[0];
  proxy.cut();
  let made: Promise<unknown>;
  await kdc.away(async () => {
    made = Promise.all(clients.map((fs) => fs.mkdir(`/${fs.home.split("/").at(-1)}`)));
    await setTimeout(5000);
  });
  await made;
  expect(rolled.java.stderr).toMatch(/GSS initiate failed/);
  expect(await clients[0].readdir("/")).toEqual(["alice", "carol"]);
  for (const fs of clients) await fs.close();
});
