import { readFileSync, writeFileSync } from "node:fs";
import { connect as dial } from "node:net";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { seeded, seededBytes } from "../../../harness/seeded.ts";
import { host, tcpProxy, tcpServer } from "../../../harness/servers.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { vlong, WritableReader } from "../../../src/formats/java/writable.ts";
import { Configuration } from "../../../src/hdfs/conf/configuration.ts";
import { connect, readTokenFile } from "../../../src/hdfs/index.ts";
import { authToLocal } from "../../../src/hdfs/security/auth-to-local.ts";
import { readSecuritySettings } from "../../../src/hdfs/security/settings.ts";
import { decodeTokens, encodeTokens } from "../../../src/hdfs/security/token-file.ts";
import { selectToken } from "../../../src/hdfs/security/token-service.ts";
import { TransferSecurity } from "../../../src/hdfs/security/transfer.ts";
import { TransferConnection } from "../../../src/hdfs/transfer/connection.ts";
import { secureAsClient, secureAsServer, tokenLogin } from "../../../src/hdfs/transfer/sasl.ts";
import { AuthenticationError } from "../../../src/ipc/index.ts";
import { encodeIdentifier } from "../../../src/ipc/tokens/identifier.ts";
import { tempDir } from "../../support/temp.ts";

const confOf = (values) => new Configuration(Object.entries(values));
const token = {
  identifier: Buffer.from("who"),
  password: Buffer.from("secret"),
  kind: "HDFS_DELEGATION_TOKEN",
  service: "ha-hdfs:ns",
};

describe("token files", () => {
  const bytes = fc.uint8Array({ maxLength: 300, size: "max" }).map((array) => Buffer.from(array));
  const tokens = fc.array(
    fc.record({ identifier: bytes, password: bytes, kind: fc.string(), service: fc.string() }),
    { maxLength: 3 },
  );

  test.each(["writable", "protobuf"] as const)(
    "in the %s format keep any tokens, and the bytes of the fixture",
    (format) => {
      fc.assert(
        fc.property(
          tokens,
          (tokens) => void expect(decodeTokens(encodeTokens(tokens, { format }))).toEqual(tokens),
        ),
        seeded,
      );
      const fixture = readFileSync(new URL(`../../fixtures/tokens/${format}`, import.meta.url));
      expect(decodeTokens(fixture)).toMatchObject([{ kind: "HDFS_DELEGATION_TOKEN" }]);
      expect(encodeTokens(decodeTokens(fixture), { format })).toEqual(fixture);
    },
  );

  test("that are cut short, or claim more than they hold, are refused by name", async () => {
    const path = join(tempDir(), "tokens");
    const whole = encodeTokens([token], {});
    for (const bytes of [
      "",
      "text",
      whole.subarray(0, 30),
      Buffer.concat([whole.subarray(0, 5), vlong(2 ** 40)]),
    ]) {
      writeFileSync(path, bytes);
      await expect(readTokenFile(path)).rejects.toMatchObject({
        code: "ERR_TOKEN_FILE",
        message: expect.stringContaining(path),
      });
    }
  });

  test("have integers of any size and sign", () => {
    const property = fc.property(
      fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
      (value) => new WritableReader(vlong(value)).bigint() === value,
    );
    fc.assert(property, { ...seeded, examples: [[-113n], [-112n], [127n], [128n]] });
  });
});

test.each([
  ["ha-hdfs:ns", true],
  ["localhost:8020", true],
  ["127.0.0.1:8020", true],
  ["ha-hdfs:other", false],
  ["localhost:9000", false],
])("whether a token for %s is for the nameservice: %s", async (service, isFor) => {
  const nameservice = {
    uri: "hdfs://ns",
    namenodes: [{ host: "localhost", port: 8020 }],
    failover: { name: "ns", provider: "" },
  };
  const tokens = [
    { ...token, service },
    { ...token, kind: "RM_DELEGATION_TOKEN" },
  ];
  expect(await selectToken(tokens, nameservice)).toBe(isFor ? tokens[0] : undefined);
});

describe("auth_to_local", () => {
  const rules =
    "RULE:[2:$1@$0]([nd]n@A)s/.*/hdfs/\r\n RULE:[1:$1@$0](.*@AD)s/@.*///L RULE:[2:$1.$2](x.*)s/\\./-/g\nDEFAULT";
  test.each([
    ["nn/host@A", "hdfs"],
    ["Carol@AD", "carol"],
    ["x/a.b@B", "x-a-b"],
    ["flume/host@A", "flume"],
    ["eve@B", undefined],
    ["bob", "bob"],
  ])("maps %s to %s", (principal, user) => {
    expect(authToLocal(confOf({ "hadoop.security.auth_to_local": rules }), "A")(principal)).toBe(user);
  });

  test("names the rule that it cannot read", () => {
    expect(() => authToLocal(confOf({ "hadoop.security.auth_to_local": "DEFAULT RULE:1" }))).toThrow(
      'is "RULE:1"',
    );
  });
});

test("security keys are read however they are typed", () => {
  const conf = confOf({
    "hadoop.security.authentication": " Kerberos\r\n",
    "hadoop.rpc.protection": "PRIVACY , integrity,",
  });
  expect(readSecuritySettings(conf)).toMatchObject({
    isKerberos: true,
    rpcProtection: ["privacy", "integrity"],
  });
});

test("a proxy user has that user's home", async () => {
  await using fs = await connect(`hdfs://${host}:1`, { user: "flume", proxyUser: "bob" });
  expect(fs.home).toBe("/user/bob");
});

test("a token's holder goes on with a NameNode that has security off only if told to", async () => {
  await using cluster = await startCluster();
  const names = { owner: "bob", renewer: "", realUser: "" };
  const identifier = encodeIdentifier({
    ...names,
    issueDate: 1,
    maxDate: 2,
    sequenceNumber: 3,
    masterKeyId: 4,
  });
  const tokens = [{ ...token, identifier, service: new URL(cluster.uri).host }];
  await using wary = await connect(cluster.uri, { tokens, conf: { "hadoop.rpc.protection": "privacy" } });
  await expect(wary.readdir("/")).rejects.toMatchObject({ code: "ERR_DOWNGRADE" });
  const conf = { "ipc.client.fallback-to-simple-auth-allowed": true };
  await using told = await connect(cluster.uri, { tokens, conf });
  expect(await told.readdir("/")).toEqual([]);
});

describe("data-transfer SASL", () => {
  const options = { peer: "the peer", address: host, timeoutMs: 30_000 };
  const take = (count: number) => (queue) => (queue.length < count ? undefined : queue.take(count));
  const data = Buffer.concat([Buffer.from("in the clear"), seededBytes(200_000)]);

  /** A server that sends back what it gets, and a way to it through a proxy. */
  async function echoServer(serverOptions) {
    const port = await tcpServer(async (socket) => {
      const connection = new TransferConnection(socket, options);
      await secureAsServer(connection, { aes: true, passwordOf: () => token.password, ...serverOptions })
        .then(async () => connection.send(await connection.receive(take(data.length))))
        .catch(() => connection.end());
    });
    const proxy = await tcpProxy(port);
    async function open() {
      const connection = new TransferConnection(dial(proxy.port, host), options);
      onTestFinished(() => connection.destroy());
      return connection;
    }
    return { proxy, open };
  }

  test.each([
    ["authentication", true, 0],
    ["integrity", true, 4],
    ["privacy", false, 4],
    ["privacy", true, 0],
  ])("carries data at %s, with AES %s", async (level, aes, wrappings) => {
    const { proxy, open } = await echoServer({ protection: [level] });
    const connection = await open();
    await secureAsClient(connection, tokenLogin(token, [level]), { aes });
    const chunks = [];
    proxy.toServer = (chunk) => chunks.push(chunk) && chunk;
    connection.send(data);
    expect((await connection.receive(take(data.length))).equals(data)).toBe(true);
    const wire = Buffer.concat(chunks);
    expect(wire.includes("in the clear")).toBe(level !== "privacy");
    expect(wire.length - data.length).toBeGreaterThanOrEqual(20 * wrappings);
    expect(wire.length - data.length).toBeLessThanOrEqual(28 * wrappings);
  });

  test("refuses altered data, and a wrong password", async () => {
    const { proxy, open } = await echoServer({ protection: ["integrity"] });
    const forged = tokenLogin({ ...token, password: Buffer.from("guess") }, ["integrity"]);
    await expect(secureAsClient(await open(), forged, { aes: false })).rejects.toMatchObject({
      code: "ERR_INVALID_TOKEN",
    });
    const connection = await open();
    await secureAsClient(connection, tokenLogin(token, ["integrity"]), { aes: false });
    proxy.toClient = (chunk) => Buffer.from(chunk.toString("latin1").replace("clear", "cloud"), "latin1");
    connection.send(data);
    await expect(connection.receive(take(1))).rejects.toMatchObject({ code: "ERR_INTEGRITY" });
  });

  test("fetches a new encryption key, once, when a DataNode does not know the old one", async () => {
    const passwordOf = (username: string) => {
      if (username.startsWith("2 ")) return token.password;
      throw new AuthenticationError("ERR_INVALID_TOKEN", "No such key");
    };
    const { open } = await echoServer({ protection: ["privacy"], passwordOf });
    async function connectWith(...keyIds: number[]) {
      const key = {
        blockPoolId: "pool",
        nonce: Buffer.of(1),
        encryptionKey: token.password,
        expiryDate: Infinity,
      };
      const security = new TransferSecurity({
        settings: readSecuritySettings(confOf({})),
        serverDefaults: async () => ({ encryptDataTransfer: true }),
        fetchKey: async () => ({ ...key, keyId: keyIds.shift() }),
      });
      await security.prepare(undefined);
      return security.open({ address: host, port: 9866, token, dial: open });
    }
    await expect(connectWith(1, 2)).resolves.toBeInstanceOf(TransferConnection);
    await expect(connectWith(1, 1, 2)).rejects.toThrow("No such key");
  });

  test("is not dropped in silence for a privileged port", async () => {
    const open = (levels: string) =>
      new TransferSecurity({
        settings: readSecuritySettings(confOf({ "dfs.data.transfer.protection": levels })),
        rpc: {},
      }).open({ address: "node:1004", port: 1004, token, dial: async () => "bare" });
    await expect(open("privacy")).rejects.toMatchObject({ code: "ERR_DOWNGRADE" });
    expect(await open("privacy,authentication")).toBe("bare");
  });
});
