/** Our WebHDFS client against HttpFS, and against an HA pair with Kerberos and TLS. */
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FOR_HTTPFS, startHttpFs } from "../../harness/peers/httpfs.ts";
import {
  clientConfigOf,
  type JavaHdfs,
  NAMESERVICE,
  startJavaHdfs,
  writeSiteFile,
} from "../../harness/peers/java-hdfs.ts";
import { startKdc } from "../../harness/peers/kdc.ts";
import { protectedBy, startSecureHdfs } from "../../harness/peers/secure-hdfs.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { connect } from "../../src/hdfs/index.ts";
import { codeOf, webHdfsSuite } from "../hdfs/webhdfs/suite.ts";
import { tempDir } from "../support/temp.ts";
import { password, tlsFile } from "../support/tls.ts";

describe("through HttpFS", () => {
  let hdfs: JavaHdfs;
  let httpfs: Awaited<ReturnType<typeof startHttpFs>>;
  beforeAll(async () => {
    hdfs = await startJavaHdfs({ dataNodes: 3, config: FOR_HTTPFS });
    httpfs = await startHttpFs(hdfs);
  }, 600_000);
  afterAll(() => Promise.all([hdfs?.stop(), httpfs?.stop()]));

  webHdfsSuite(() => ({ confDir: hdfs.confDir, webhdfsUri: httpfs.webhdfsUri }));

  test("a file takes its folder's erasure coding, there and at the NameNode", async () => {
    await using direct = await connect(`webhdfs://127.0.0.1:${hdfs.httpPorts[0]}`);
    await using gateway = await connect(httpfs.webhdfsUri);
    const name = "XOR-2-1-1024k";
    await direct.mkdir("/cold");
    await direct.enableErasureCodingPolicy(name);
    await direct.setErasureCodingPolicy("/cold", name);
    expect(await direct.listErasureCodingPolicies()).toContainEqual(
      expect.objectContaining({ name, state: "ENABLED" }),
    );
    expect(await direct.getErasureCodingPolicy("/")).toBeUndefined();
    const bytes = seededBytes(2_500_000);
    for (const fs of [direct, gateway]) {
      await fs.writeFile("/cold/file", bytes);
      expect((await fs.readFile("/cold/file")).equals(bytes)).toBe(true);
      expect(await fs.getErasureCodingPolicy("/cold/file")).toMatchObject({ name });
    }
    await direct.appendFile("/cold/log", "a").then(() => direct.appendFile("/cold/log", "b"));
    expect(await direct.stat("/cold/log")).toMatchObject({ size: 2, isErasureCoded: false });
  });
});

test("Kerberos, tokens and proxy users work over TLS, and through a failover", async () => {
  await using kdc = await startKdc();
  const [http, alice, flume] = [
    await kdc.addPrincipal("HTTP/localhost"),
    await kdc.addPrincipal("alice"),
    await kdc.addPrincipal("flume"),
  ];
  const serverDir = tempDir();
  await writeSiteFile(join(serverDir, "ssl-server.xml"), {
    "ssl.server.keystore.location": tlsFile("server.jks"),
    "ssl.server.keystore.password": password,
  });
  const config = {
    ...Object.fromEntries(
      Object.entries(clientConfigOf([0, 0], 1)).filter(([key]) => key.includes("provider")),
    ),
    "dfs.http.policy": "HTTPS_ONLY",
    "dfs.namenode.https-address": "127.0.0.1:0",
    [`dfs.namenode.https-address.${NAMESERVICE}.nn1`]: "127.0.0.1:0",
    [`dfs.namenode.https-address.${NAMESERVICE}.nn2`]: "127.0.0.1:0",
    "dfs.datanode.https.address": "127.0.0.1:0",
    "dfs.web.authentication.kerberos.principal": http.principal,
    "dfs.web.authentication.kerberos.keytab": http.keytab,
    "hadoop.http.authentication.type": "kerberos",
    "hadoop.http.authentication.kerberos.principal": http.principal,
    "hadoop.http.authentication.kerberos.keytab": http.keytab,
    "dfs.webhdfs.rest-csrf.enabled": true,
    "dfs.webhdfs.rest-csrf.browser-useragents-regex": ".*",
  };
  await using hdfs = await startSecureHdfs(kdc, protectedBy("privacy"), {
    ha: true,
    config,
    confDir: serverDir,
  });
  const conf = {
    ...Object.fromEntries(
      hdfs.httpPorts.map((port, at) => [
        `dfs.namenode.https-address.${NAMESERVICE}.nn${at + 1}`,
        `localhost:${port}`,
      ]),
    ),
  };
  await writeSiteFile(join(hdfs.confDir, "ssl-client.xml"), {
    "ssl.client.truststore.location": tlsFile("trust.jks"),
    "ssl.client.truststore.password": password,
  });
  const as = (who) => connect(`swebhdfs://${NAMESERVICE}`, { confDir: hdfs.confDir, conf, ...who });

  await using byKerberos = await as({ kerberos: alice });
  const token = await byKerberos.getDelegationToken();
  expect(token).toMatchObject({ kind: "SWEBHDFS delegation", service: `ha-swebhdfs:${NAMESERVICE}` });
  await using byToken = await as({ tokens: [token] });
  await using byProxy = await as({ kerberos: flume, proxyUser: "bob" });
  const bytes = seededBytes(300_000);
  async function roundTrips(name) {
    for (const [index, [fs, owner]] of [
      [byKerberos, "alice"],
      [byToken, "alice"],
      [byProxy, "bob"],
    ].entries()) {
      await fs.writeFile(`/${name}-${index}`, bytes, { mode: 0o600 });
      expect((await fs.readFile(`/${name}-${index}`)).equals(bytes)).toBe(true);
      expect(await fs.stat(`/${name}-${index}`)).toMatchObject({ owner });
    }
  }
  await roundTrips("first");
  await hdfs.transitionToStandby(0);
  await hdfs.transitionToActive(1);
  await roundTrips("second");
  await hdfs.stopNameNode(0);

  await using stranger = await as({ kerberos: flume, proxyUser: "alice" });
  await using anonymous = await as({ conf: { ...conf, "hadoop.security.authentication": "simple" } });
  expect(await byKerberos.renewDelegationToken(token)).toSatisfy((date) => date > new Date());
  await byKerberos.cancelDelegationToken(token);
  const refused = [byProxy.readFile("/first-0"), stranger.stat("/"), anonymous.stat("/"), byToken.stat("/")];
  expect(await Promise.all(refused.map(codeOf))).toEqual([
    "EACCES",
    "EACCES",
    "ERR_AUTHENTICATION",
    "ERR_INVALID_TOKEN",
  ]);
});
